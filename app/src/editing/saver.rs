//! Sends edits in order, and keeps any that are refused on screen until they are dealt with.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde_json::Value;
use spillway_study::words::capitalised;
use spillway_study::{Conflict, Edit, Refusal};

use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::Draft;
use crate::api::{self, Trouble};
use crate::components::{actions, button, link_button, notice, table};
use crate::format::study_url;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const MOST_EDITS_SHOWN: usize = 5;

#[derive(Clone)]
struct Batch {
    study: String,
    edits: Vec<Edit>,
    /// The page's copy that already has them, which may be gone by now.
    from: Option<Draft>,
}

/// It belongs to the app, so that leaving a page neither drops an edit nor hides a refusal.
#[derive(Clone, Copy, Default)]
pub struct Saver {
    queue: RwSignal<VecDeque<Batch>>,
    refused: RwSignal<Vec<(Batch, Refusal)>>,
    /// The label and text of each field that went away with text that could not be saved.
    pub(super) stranded: RwSignal<Vec<(String, String)>>,
    /// By page, what undo would do and what redo would.
    pub(super) histories: RwSignal<HashMap<String, [Vec<Vec<Edit>>; 2]>>,
    texts: StoredValue<HashMap<String, ArcRwSignal<String>>>,
    pub is_cut_off: RwSignal<bool>,
    /// Fields with text that has not been committed.
    pub typing: RwSignal<usize>,
    /// Counts the batches that the server has answered.
    pub answered: RwSignal<u64>,
}

impl Saver {
    pub fn provide() -> Self {
        let saver = Self::default();
        provide_context(saver);
        window_event_listener(ev::beforeunload, move |leaving| {
            let has_text = || saver.texts.read_value().values().any(|own| !own.read().is_empty());
            if untrack(|| saver.is_saving() || saver.has_loose_ends() || has_text()) {
                leaving.prevent_default();
            }
        });
        // Heard before the router, so that a field is saved while its page is still there.
        window_event_listener(ev::popstate, |_| {
            let focused = document().active_element();
            focused.iter().for_each(|field| drop(field.unchecked_ref::<HtmlElement>().blur()));
        });
        saver
    }

    /// Text that is typed but not saved, or an edit that was refused.
    pub fn has_loose_ends(self) -> bool {
        self.typing.get() > 0 || !self.refused.read().is_empty()
    }

    /// Text that is not part of a study yet, and stays while other pages are visited.
    pub fn kept_text(self, name: String) -> RwSignal<String> {
        self.texts.write_value().entry(name).or_default().clone().into()
    }

    pub fn has_kept(self, name: &str) -> bool {
        self.texts.read_value().get(name).is_some_and(|text| !text.read_untracked().is_empty())
    }

    /// Keeps any text of a field that has gone away on screen.
    pub fn strand(self, label: &str, text: Option<String>) {
        text.into_iter().for_each(|text| {
            _ = self.stranded.try_update(|all| all.push((label.to_owned(), text)))
        });
    }

    pub fn is_saving(self) -> bool {
        !self.queue.read().is_empty()
    }

    pub fn send(self, study: String, edits: Vec<Edit>, from: Option<Draft>) {
        self.queue.write().push_back(Batch { study, edits, from });
        if self.queue.read_untracked().len() == 1 {
            self.drain();
        }
    }

    fn drain(self) {
        spawn_local(async move {
            while let Some(batch) = self.queue.with_untracked(|queue| queue.front().cloned()) {
                let outcome = match api::save(batch.study.clone(), batch.edits.clone()).await {
                    Ok(outcome) => outcome,
                    Err(Trouble::Said(reason)) => Err(Refusal::Invalid(reason)),
                    Err(Trouble::Unreachable) => {
                        self.is_cut_off.set(true);
                        return set_timeout(move || self.drain(), RETRY_INTERVAL);
                    }
                };
                self.is_cut_off.set(false);
                batch
                    .from
                    .inspect(|draft| draft.answered(&batch.edits, outcome.as_ref().ok().copied()));
                if let Err(refusal) = outcome {
                    self.refused.write().push((batch, refusal));
                }
                self.queue.write().pop_front();
                *self.answered.write() += 1;
            }
        });
    }

    pub fn notices(self) -> AnyView {
        let shown = move || {
            let refused = self.refused.get().into_iter().enumerate();
            refused
                .map(|(index, (batch, refusal))| self.notice(index, batch, refusal))
                .collect_view()
        };
        let stranded = move || {
            let one = |(index, (label, text)): (usize, (String, String))| {
                let dismiss = button("Dismiss", move || drop(self.stranded.write().remove(index)));
                notice(
                    "bad",
                    format!("What you typed in “{label}” was not saved:"),
                    (view! { <pre>{text}</pre> }, actions(dismiss)),
                )
            };
            self.stranded.get().into_iter().enumerate().map(one).collect_view()
        };
        view! { <div class="refusals" role="alert">{shown}{stranded}</div> }.into_any()
    }

    fn notice(self, index: usize, Batch { study, edits, .. }: Batch, refusal: Refusal) -> AnyView {
        let dismiss = move || drop(self.refused.write().remove(index));
        let resend = |label: &str, edits: Vec<Edit>| {
            let study = study.clone();
            button(label, move || {
                let (study, edits) = (study.clone(), edits.clone());
                dismiss();
                self.send(study, edits, None);
            })
        };
        let (reason, conflicts, choices) = match refusal {
            Refusal::Conflicts(conflicts) => {
                let can_insist = conflicts.iter().all(|conflict| conflict.found.is_some());
                let insist =
                    can_insist.then(|| resend("Use mine", Edit::insisting(&edits, &conflicts)));
                let reason = "This was changed elsewhere while you were editing it.".to_owned();
                (reason, conflicts, (insist, button("Keep theirs", dismiss)).into_any())
            }
            Refusal::Frozen(reason) => {
                let round =
                    link_button(study_url(&study, "register#rounds"), "Start a new round", true);
                (
                    reason,
                    Vec::new(),
                    (round, resend("Try it again", edits.clone()), button("Discard it", dismiss))
                        .into_any(),
                )
            }
            Refusal::Invalid(reason) => (
                capitalised(&reason),
                Vec::new(),
                (resend("Try it again", edits.clone()), button("Discard it", dismiss)).into_any(),
            ),
        };
        let rows = match conflicts.is_empty() {
            true => Vec::from_iter(
                edits.iter().take(MOST_EDITS_SHOWN).map(|edit| describe(edit).into()),
            ),
            false => Vec::from_iter(conflicts.iter().take(MOST_EDITS_SHOWN).map(
                |Conflict { edit, found }| {
                    let theirs = found.as_ref().map_or("(deleted or renamed)".to_owned(), in_words);
                    Vec::from_iter(describe(&edits[*edit]).into_iter().chain([theirs]))
                },
            )),
        };
        let headings = &["Where", "Yours", "Theirs"][..if conflicts.is_empty() { 2 } else { 3 }];
        let rows = rows
            .into_iter()
            .map(|row: Vec<String>| row.into_iter().map(IntoAny::into_any).collect());
        view! {
            <div class="notice bad">
                <p><strong>"Your edit was not saved. "</strong>{reason}</p>
                {table(format!("Unsaved edit {}", index + 1), headings, rows.collect())}
                {actions(choices)}
            </div>
        }
        .into_any()
    }
}

/// Where it applies, and what it would put there.
fn describe(edit: &Edit) -> [String; 2] {
    match edit {
        Edit::Set { context, path, to, .. } => [
            Vec::from_iter(context.iter().chain(path).map(String::as_str)).join(" › "),
            in_words(to),
        ],
        Edit::Add { context, .. } => {
            [context.id.clone(), context.system.clone().unwrap_or("(added)".to_owned())]
        }
        Edit::Remove { context, .. } => [context.id.clone(), "(deleted or renamed)".to_owned()],
    }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "(empty)".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(in_words)).join("\n"),
        Value::Object(fields) => {
            let filled = fields.iter().filter(|(_, value)| !value.is_null());
            Vec::from_iter(filled.map(|(key, value)| format!("{key}: {}", in_words(value))))
                .join(", ")
        }
        plain => plain.to_string(),
    }
}
