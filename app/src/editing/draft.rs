use leptos::ev;
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use serde_json::Value;
use spillway_study::view::DraftView;
use spillway_study::{Edit, Fault, Study, faults, require_identity};

use super::Saver;
use crate::api;
use crate::components::{Live, Shared, actions, any_button, asking, notice, update};

/// The page's copy of a study. It takes in edits from elsewhere whenever it has none under way.
#[derive(Clone, Copy)]
pub struct Draft {
    pub live: Live,
    pub saver: Saver,
    pub study: RwSignal<Study>,
    pub settings: Memo<Value>,
    pub faults: Memo<Vec<Fault>>,
    pub is_frozen: Memo<bool>,
    /// For what no round may change once the first is registered.
    pub is_fixed: Memo<bool>,
    /// The stored version that the copy builds on, or zero if it has strayed from that.
    version: RwSignal<i64>,
    /// Names its history, which outlives the visit.
    page: StoredValue<String>,
}

const UNDO: usize = 0;
const REDO: usize = 1;

impl Draft {
    pub fn new(live: Live, first: DraftView) -> Self {
        let page =
            format!("{} {}", use_location().pathname.get_untracked(), first.study.round_number());
        let (study, saver) = (RwSignal::new(first.study), expect_context::<Saver>());
        let draft = Self {
            live,
            saver,
            study,
            settings: Memo::new(move |_| study.read().settings()),
            faults: Memo::new(move |_| faults(&study.read())),
            is_frozen: live.part(|summary| summary.registered),
            is_fixed: live.part(|summary| summary.registered || summary.round > 1),
            version: RwSignal::new(first.version),
            page: StoredValue::new(page),
        };

        let is_idle = move || !saver.is_saving() && saver.typing.get() == 0;
        let is_behind = move || live.summary.read().version > draft.version.get();
        let adopt = move |stored: Option<DraftView>| {
            if let Some(stored) = stored.filter(|stored| {
                untrack(is_idle) && stored.version >= draft.version.get_untracked()
            }) {
                update(study, stored.study);
                draft.version.set(stored.version);
            }
        };
        asking(move |_| (is_behind() && is_idle()).then(|| api::draft(live.name())), adopt);
        Effect::watch(move || saver.answered.get(), move |_, _, _| live.refresh.notify(), false);
        draft
    }

    /// Changes the copy and saves that, unless the change or the study's identity fails.
    pub fn try_change(
        self,
        change: impl FnOnce(&mut Study) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut changed = self.study.get_untracked();
        change(&mut changed)?;
        require_identity(&changed).map_err(|error| error.0)?;
        let edits = self.study.read_untracked().edits_to(&changed);
        if !edits.is_empty() {
            self.study.set(changed);
            self.history(|history| history[REDO].clear());
            self.save(edits, UNDO);
        }
        Ok(())
    }

    /// For a change that adds or renames no context, and so cannot fail.
    pub fn change(self, change: impl FnOnce(&mut Study)) {
        let _ = self.try_change(|study| {
            change(study);
            Ok(())
        });
    }

    /// Does nothing once the page has gone.
    fn history<T>(self, change: impl FnOnce(&mut [Vec<Vec<Edit>>; 2]) -> T) -> Option<T> {
        let page = self.page.try_get_value()?;
        Some(change(self.saver.histories.write().entry(page).or_default()))
    }

    fn save(self, edits: Vec<Edit>, reversed_by: usize) {
        self.history(|history| {
            history[reversed_by].push(edits.iter().map(Edit::inverse).collect())
        });
        self.saver.send(self.live.name(), edits, Some(self));
    }

    fn step(self, way: usize) {
        let Some(edits) = self.history(|history| history[way].pop()).flatten() else { return };
        let stepped = self.study.read_untracked().edited(&edits);
        match stepped {
            Ok(study) => {
                self.study.set(study);
                self.save(edits, 1 - way);
            }
            // The server will find the same conflict, and the choice is then the researcher's.
            Err(_) => self.saver.send(self.live.name(), edits, None),
        }
    }

    /// `versions` are those before and after, if the edits were made.
    pub(super) fn answered(self, edits: &[Edit], versions: Option<[i64; 2]>) {
        self.version.try_update(|own| {
            *own = versions.filter(|[before, _]| before == own).map_or(0, |[_, after]| after)
        });
        if versions.is_none() {
            let inverse = Vec::from_iter(edits.iter().map(Edit::inverse));
            self.history(|history| {
                history.iter_mut().for_each(|steps| steps.retain(|step| *step != inverse))
            });
        }
    }

    /// Changes whenever the stored study may have, and is None while edits are on their way there.
    pub fn settled(self) -> Memo<Option<i64>> {
        Memo::new(move |_| {
            (!self.saver.is_saving())
                .then(|| self.version.get().max(self.live.summary.read().version))
        })
    }

    /// A part of the copy as the server has it, so that it changes only once an edit has arrived.
    pub fn stored<T: Shared>(
        self,
        part: impl Fn() -> T + Send + Sync + 'static,
    ) -> Memo<Option<T>> {
        let settled = self.settled();
        Memo::new(move |last| settled.get().map(|_| part()).or(last.cloned().flatten()))
    }

    /// Undo, redo, and whether all is saved. Outside a field, Ctrl-Z and Ctrl-Shift-Z work too.
    pub fn toolbar(self) -> AnyView {
        Effect::new(move || {
            let keys = window_event_listener(ev::keydown, move |key| {
                let in_field = event_target::<leptos::web_sys::Element>(&key)
                    .matches("textarea, input[type=text]");
                if (key.ctrl_key() || key.meta_key())
                    && key.key().eq_ignore_ascii_case("z")
                    && in_field != Ok(true)
                {
                    key.prevent_default();
                    self.step(if key.shift_key() { REDO } else { UNDO });
                }
            });
            on_cleanup(move || keys.remove());
        });
        let stepper = |label: &str, way: usize| {
            let is_off = Signal::derive(move || {
                self.saver
                    .histories
                    .read()
                    .get(&*self.page.read_value())
                    .is_none_or(|history| history[way].is_empty())
            });
            any_button(label.to_owned(), false, is_off, Callback::new(move |()| self.step(way)))
        };
        let status = move || match (
            self.saver.is_cut_off.get(),
            self.saver.is_saving(),
            self.saver.typing.get(),
        ) {
            (true, ..) => "Not saved yet; trying again",
            (_, true, _) => "Saving…",
            (.., 1..) => "Editing",
            _ => "Saved",
        };
        view! { <div class="history"><span class="quiet" role="status">{status}</span>{stepper("Undo", UNDO)}{stepper("Redo", REDO)}</div> }.into_any()
    }

    /// Says so if the study can no longer be edited freely.
    pub fn standing(self) -> AnyView {
        let (live, round) = (self.live, self.live.part(|summary| summary.round));
        let shown = move || match (self.is_frozen.get(), round.get()) {
            (true, round) => Some(notice(
                "",
                format!(
                    "Round {round} is registered, so this is frozen. A new round can add to it, and reuses every finished cell."
                ),
                actions(live.link("register#rounds", "Start a new round", false)),
            )),
            (false, round @ 2..) => Some(notice(
                "",
                format!(
                    "Round {round} can add contexts, probes, sources and values, widen the panel or change the analysis. What earlier rounds registered stays as it is."
                ),
                (),
            )),
            _ => None,
        };
        shown.into_any()
    }
}
