//! Writing a report, beside what it will look like.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::plan::Confidence;
use spillway_study::view::{ClaimView, ReportEdit, ReportPreview, passage, report_url};
use spillway_study::words::capitalised;

use super::document::Layout;
use crate::api::{self, Trouble};
use crate::components::*;
use crate::editing::Saver;
use crate::format::study_url;

/// A passage is saved once its typing has paused this long.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Editor {
    id: StoredValue<String>,
    preview: RwSignal<ReportPreview>,
    refresh: Trigger,
    task: Task,
}

pub fn report_draft_page() -> AnyView {
    let id = url_part("id");
    loaded(
        move || id.get(),
        api::preview_report,
        move |first| {
            first.map_or_else(
                || view! { <NotFound what="No report has this name." /> }.into_any(),
                |first| page(id.get_untracked(), first),
            )
        },
    )
}

fn page(id: String, first: ReportPreview) -> AnyView {
    let (id, refresh, saver) = (StoredValue::new(id), Trigger::new(), expect_context::<Saver>());
    let (preview, loading) = following(first, move || {
        refresh.track();
        let asked = api::preview_report(id.get_value());
        async { asked.await?.ok_or(Trouble::Unreachable) }
    });
    let (editor, go) = (Editor { id, preview, refresh, task: Task::default() }, go_to());
    let publish = Callback::new(move |()| {
        let asked = api::publish(id.get_value(), preview.read_untracked().hash.clone());
        let url = report_url(&id.get_value());
        editor.task.run(async move {
            asked.await.inspect_err(|_| refresh.notify()).map(|()| _ = go.try_run(url))
        });
    });
    let standing = move || {
        preview
            .with(|own| own.latest.as_ref().map(|latest| (latest.number, latest.hash == own.hash)))
    };
    let is_unsaved = move || saver.typing.get() > 0;
    let is_off = Signal::derive(move || {
        is_unsaved()
            || loading.busy.get()
            || editor.task.busy.get()
            || matches!(standing(), Some((_, true)))
    });
    let state = move || match standing() {
        _ if is_unsaved() => "Not saved yet".to_owned(),
        None => "Saved, and not published yet".to_owned(),
        Some((number, true)) => format!("The same as version {number}"),
        Some((number, false)) => format!("Saved, with changes since version {number}"),
    };
    let buttons = redrawn(
        move || standing().map_or(0, |(number, _)| number),
        move |latest| {
            let read = (latest > 0).then(|| {
                link_button(report_url(&id.get_value()), format!("Read version {latest}"), false)
            });
            actions((
                any_button(format!("Publish version {}", latest + 1), true, is_off, publish),
                read,
                (latest == 0).then(|| discarding(id)),
            ))
        },
    );
    let document = Memo::new(move |_| preview.read().document.clone());
    // The figures change only with the studies and their results.
    let basis = Memo::new(move |_| {
        Vec::from_iter(
            document
                .read()
                .claims
                .iter()
                .map(|own| (own.study.clone(), own.standing.clone(), own.numbers.clone())),
        )
    });
    let (sent, drawing) =
        fetched(move || basis.with(|_| Some(api::report_figures(id.get_value(), None))));
    let studies =
        move || Vec::from_iter(document.read().claims.iter().map(|own| own.study.clone()));
    view! {
        <Title text=move || format!("Draft of {}", document.read().title) />
        <div class="drafting">
            <div class="detail">
                <p class="quiet state" role="status">{state}</p>
                {buttons}
                {editor.task.notice()}
                {loading.notice()}
                {editor.passage(passage::TITLE.to_owned(), "Title", "The claim, in a sentence")}
                {editor.passage(passage::SUMMARY.to_owned(), "Summary", "What you found, and how it changes your mind. All but the title is Markdown.")}
                {redrawn(studies, move |studies| studies.into_iter().map(|study| editor.study(study)).collect_view().into_any())}
                {editor.adder()}
                {editor.passage(passage::LIMITS.to_owned(), "Limits", "Beyond those that are listed for you")}
                {editor.passage(passage::NEXT.to_owned(), "Next steps", "What would change your mind")}
            </div>
            <article class="report">
                <h1>{move || document.read().title.clone()}{badge("plain", "Draft")}</h1>
                {drawing.notice()}
                {Layout { discussion: None, files: None, sent }.show(document.into())}
            </article>
        </div>
    }
    .into_any()
}

impl Editor {
    fn edit(self, edit: ReportEdit) {
        let asked = api::edit_report(self.id.get_value(), edit);
        self.task.run(async move { asked.await.map(|()| self.refresh.notify()) });
    }

    /// What is typed stays in its field until the server has it.
    fn passage(self, name: String, label: &str, hint: &'static str) -> AnyView {
        let (is_title, name, saver) =
            (name == passage::TITLE, StoredValue::new(name), expect_context::<Saver>());
        let stored =
            Memo::new(move |_| self.preview.read().draft.passage(&name.read_value()).to_owned());
        // `base` is the stored text that the typed one builds on.
        let (typed, base, task) = (
            RwSignal::new(stored.get_untracked()),
            RwSignal::new(stored.get_untracked()),
            Task::default(),
        );
        let is_unsaved = Memo::new(move |_| *typed.read() != *base.read());
        Effect::watch(
            move || stored.get(),
            move |now, _, _| {
                if !is_unsaved.get_untracked() && !task.busy.get_untracked() {
                    [typed, base].into_iter().for_each(|own| update(own, now.clone()));
                }
            },
            false,
        );
        let label = label.to_owned();
        let stranded = label.clone();
        Effect::new(move || {
            if is_unsaved.get() {
                *saver.typing.write() += 1;
                let label = stranded.clone();
                on_cleanup(move || {
                    *saver.typing.write() -= 1;
                    // Text that is still being sent is stranded there, if that fails.
                    let is_left = task.busy.try_get_untracked() == Some(false)
                        && typed.try_get_untracked() != base.try_get_untracked();
                    saver.strand(&label, typed.try_get_untracked().filter(|_| is_left));
                });
            }
        });
        let held = StoredValue::new((
            self.id.get_value(),
            name.get_value(),
            label.clone(),
            ArcRwSignal::from(typed),
        ));
        let save = move |insisting: Option<String>| {
            let Some((id, passage, label, text)) = held.try_get_value() else { return };
            let mut from = insisting.unwrap_or(base.get_untracked());
            // It goes on when the page has gone, and takes along what is typed meanwhile.
            task.run(async move {
                while *text.read_untracked() != from {
                    let to = text.get_untracked();
                    let answer = api::edit_report(
                        id.clone(),
                        ReportEdit::Write { passage: passage.clone(), from, to: to.clone() },
                    )
                    .await;
                    self.refresh.notify();
                    answer.inspect_err(|_| {
                        saver.strand(&label, held.is_disposed().then(|| text.get_untracked()))
                    })?;
                    from = to;
                }
                update(base, from);
                Ok(())
            });
        };
        let type_in = move |text: String| {
            typed.set(text.clone());
            set_timeout(
                move || _ = (typed.try_get_untracked() == Some(text)).then(|| save(None)),
                PAUSE,
            );
        };
        let conflict = redrawn(
            move || task.trouble.read().is_some().then(|| stored.get()),
            move |theirs| {
                let choices = theirs.map(|theirs| match theirs == base.get_untracked() {
                    true => actions(button("Try again", move || save(None))),
                    false => {
                        let keep = move || {
                            [typed, base]
                                .into_iter()
                                .for_each(|own| own.set(stored.get_untracked()));
                            task.trouble.set(None);
                        };
                        (
                            view! { <pre>{theirs}</pre> },
                            actions((
                                button("Use mine", move || save(Some(stored.get_untracked()))),
                                button("Keep theirs", keep),
                            )),
                        )
                            .into_any()
                    }
                });
                choices.into_any()
            },
        );
        let bound = Bound::new(move || typed.get(), type_in);
        let field =
            if is_title { text_input(&label, hint, bound) } else { text_area(&label, hint, bound) };
        view! { <div on:focusout=move |_| save(None)>{labelled(label, field)}</div>{task.notice()}{conflict} }.into_any()
    }

    fn study(self, study: String) -> AnyView {
        let name = StoredValue::new(study);
        let claim = move || {
            self.preview
                .read()
                .document
                .claims
                .iter()
                .find(|own| own.study == *name.read_value())
                .cloned()
        };
        let title = untrack(claim).map(|own| own.title).unwrap_or_default();
        let confidence = redrawn(claim, move |claim| {
            let choice = claim.map(|ClaimView { title, confidence, cap, .. }| {
                let allowed = move || {
                    [Confidence::Low, Confidence::Moderate, Confidence::High]
                        .into_iter()
                        .filter(move |own| *own <= cap)
                };
                let choose = move |label: String| {
                    allowed().filter(|own| own.label() == label).for_each(|to| {
                        self.edit(ReportEdit::Confidence { study: name.get_value(), to })
                    });
                };
                let options = allowed()
                    .map(|own| (own.label().to_owned(), capitalised(own.label())))
                    .collect();
                labelled(
                    "Confidence",
                    select(
                        &format!("Confidence in {title}"),
                        options,
                        Bound::new(move || confidence.label().to_owned(), choose),
                    ),
                )
            });
            choice.into_any()
        });
        let chosen = move || {
            Vec::from_iter(
                self.preview
                    .read()
                    .draft
                    .examples
                    .iter()
                    .filter(|own| own.study == *name.read_value())
                    .map(|own| own.place.clone()),
            )
        };
        let examples = redrawn(chosen, move |places| {
            let each = places.into_iter().map(|place| {
                let words = format!("{} → {} ✕", place.source, place.context);
                button(words, move || {
                    self.edit(ReportEdit::Choose {
                        study: name.get_value(),
                        place: place.clone(),
                        is_in: false,
                    })
                })
            });
            view! { <div class="chips">{each.collect_view()}</div> }.into_any()
        });
        let is_alone = Signal::derive(move || self.preview.read().draft.studies.len() == 1);
        let remove = removing_button("Take this study out", is_alone, move || {
            self.edit(ReportEdit::Include { study: name.get_value(), is_in: false })
        });
        view! {
            <section class="adding">
                <h2>{title.clone()}</h2>
                {confidence}
                {self.passage(format!("{}{}", name.get_value(), passage::FINDINGS), &format!("On the findings of {title}"), "Goes above its figures")}
                <p class="about">"To choose an example, open it from " <a href=study_url(&name.get_value(), "answers")>"the answers"</a> "."</p>
                {examples}
                {actions(remove)}
            </section>
        }
        .into_any()
    }

    fn adder(self) -> AnyView {
        let others = move || {
            self.preview.with(|own| {
                Vec::from_iter(
                    own.others
                        .iter()
                        .filter(|(name, _)| !own.draft.studies.contains(name))
                        .cloned(),
                )
            })
        };
        redrawn(others, move |others| {
            let add = Bound::new(String::new, move |study: String| {
                _ = (!study.is_empty())
                    .then(|| self.edit(ReportEdit::Include { study, is_in: true }))
            });
            (!others.is_empty())
                .then(|| {
                    select(
                        "Add a study",
                        options_after("Put another study beside it…", others),
                        add,
                    )
                })
                .into_any()
        })
    }
}

fn discarding(id: StoredValue<String>) -> AnyView {
    let (task, go) = (Task::default(), go_to());
    let discard = move || async move {
        if window().confirm_with_message("Discard this draft and its prose?").unwrap_or_default() {
            api::discard_report(id.get_value()).await?;
            go.try_run("/".to_owned());
        }
        Ok(())
    };
    (task.button("Discard", false, discard), task.notice()).into_any()
}
