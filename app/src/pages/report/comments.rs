//! Threads of comments, beside what they are about.

use leptos::prelude::*;
use spillway_study::view::{Anchor, Comment, Document, Remark, Thread, study_url};
use spillway_study::words::{counted, moment};

use super::document::anchor;
use crate::api;
use crate::components::*;
use crate::editing::Saver;

/// One report's comments, kept up to date.
#[derive(Clone, Copy)]
pub struct Discussion {
    report: StoredValue<String>,
    /// The one that is shown, if any is.
    version: Option<u32>,
    threads: Memo<Vec<Thread>>,
    refresh: Trigger,
}

impl Discussion {
    /// A page that `shows_all` of the comments also marks them as read.
    pub fn new(report: String, version: Option<u32>, shows_all: bool) -> Self {
        let (report, refresh) = (StoredValue::new(report), Trigger::new());
        let (latest, _) = polled(Vec::new(), refresh, move || api::threads(report.get_value()));
        Effect::new(move || refresh.notify());
        // What was unread stays marked for as long as the page is open.
        let threads = Memo::new(move |before: Option<&Vec<Thread>>| {
            let unread = Vec::from_iter(
                before
                    .into_iter()
                    .flatten()
                    .flat_map(|own| &own.comments)
                    .filter(|own| own.is_unread)
                    .map(|own| own.id),
            );
            let mut threads = latest.get();
            threads
                .iter_mut()
                .flat_map(|own| &mut own.comments)
                .for_each(|own| own.is_unread |= unread.contains(&own.id));
            threads
        });
        let last = Memo::new(move |_| {
            latest
                .read()
                .iter()
                .flat_map(|own| &own.comments)
                .filter(|own| own.is_unread)
                .map(|own| own.id)
                .max()
                // A tab that was left open has no reader. Each poll looks again.
                .filter(|_| {
                    refresh.track();
                    document().has_focus().unwrap_or(true)
                })
        });
        asking(
            move |_| {
                last.get()
                    .filter(|_| shows_all)
                    .map(|last| api::make_remark(report.get_value(), Remark::Seen(last)))
            },
            drop,
        );
        Self { report, version, threads, refresh }
    }

    fn send(self, task: Task, remark: Remark, then: impl FnOnce() + 'static) {
        let asked = api::make_remark(self.report.get_value(), remark);
        task.run(async move {
            asked.await?;
            then();
            self.refresh.notify();
            Ok(())
        });
    }

    /// A link to each thread that is open, or has anything new.
    pub fn summary(self) -> AnyView {
        redrawn(
            move || self.threads.get(),
            |mut threads| {
                threads.retain(|own| {
                    own.resolved_by.is_none()
                        || own.comments.iter().any(|comment| comment.is_unread)
                });
                let each = threads.iter().filter_map(|thread| {
                let Comment { author, text, is_unread, .. } = thread.comments.last()?;
                let words = format!("{author}: {}", String::from_iter(text.chars().take(80)));
                Some(view! { <li><a href=format!("#thread-{}", thread.id)>{words}</a>{is_unread.then(|| badge("busy", "New"))}</li> })
            });
                let list = view! { <ul class="notes open-threads">{each.collect_view()}</ul> };
                (!threads.is_empty())
                    .then(|| {
                        notice(
                            "plain",
                            format!("{} to read:", counted(threads.len(), "thread")),
                            list,
                        )
                    })
                    .into_any()
            },
        )
    }

    /// The threads on one thing, and the way to begin another. Words selected in the element `quoted` go with it.
    pub fn at(self, anchor: Anchor, quoted: Option<String>, is_open: bool) -> AnyView {
        let name = format!("comment {} {anchor:?}", self.report.get_value());
        let is_begun = is_open || expect_context::<Saver>().has_kept(&name);
        let (anchor, quote) = (StoredValue::new(anchor), RwSignal::new(is_begun.then(String::new)));
        let begin = move |_| {
            let selection = window().get_selection().ok().flatten().filter(|selection| {
                let block = quoted.as_ref().and_then(|id| document().get_element_by_id(id));
                block.is_some_and(|block| block.contains(selection.anchor_node().as_ref()))
            });
            quote.set(Some(selection.map(|own| own.to_string().into()).unwrap_or_default()));
        };
        let form = redrawn(
            move || quote.get(),
            move |chosen| {
                let form = chosen.map(|chosen| {
                    let remark = {
                        let chosen = chosen.clone();
                        move |text| Remark::Begin {
                            anchor: anchor.get_value(),
                            quote: chosen.clone(),
                            version: self.version,
                            text,
                        }
                    };
                    let close = (!is_open).then(|| Callback::new(move |()| update(quote, None)));
                    (quotation(chosen), self.form(name.clone(), "Comment", remark, close))
                });
                form.into_any()
            },
        );
        // Pressing it must not clear the selection.
        let opener = (!is_open).then(|| view! { <button type="button" class="discuss" on:mousedown=|press| press.prevent_default() on:click=begin>"Comment"</button> });
        view! { <div class="comments">{self.listed(move |thread| thread.anchor == *anchor.read_value(), false)}{form}{opener}</div> }.into_any()
    }

    /// Those on rows that the document does not show, and on what other versions had.
    pub fn elsewhere(self, document: Signal<Document>) -> AnyView {
        let Document { claims, blocks, .. } = &*document.read_untracked();
        let shown = Vec::from_iter(
            claims
                .iter()
                .map(|claim| Anchor::Block(claim.id()))
                .chain(blocks.iter().filter_map(anchor)),
        );
        let shown = StoredValue::new(shown);
        let is_elsewhere = move |thread: &Thread| !shown.read_value().contains(&thread.anchor);
        redrawn(
            move || self.threads.read().iter().any(is_elsewhere),
            move |any| {
                let about =
                    "On rows that are not among the examples, and on what other versions had.";
                any.then(|| {
                    section("comments", "Other comments", about, self.listed(is_elsewhere, true))
                })
                .into_any()
            },
        )
    }

    fn listed(
        self,
        keep: impl Fn(&Thread) -> bool + Send + Sync + 'static,
        with_place: bool,
    ) -> AnyView {
        let ids = move || {
            Vec::from_iter(self.threads.read().iter().filter(|own| keep(own)).map(|own| own.id))
        };
        redrawn(ids, move |ids| {
            ids.into_iter().map(|id| self.thread(id, with_place)).collect_view().into_any()
        })
    }

    fn thread(self, id: i64, with_place: bool) -> AnyView {
        let (own, task) = (
            Memo::new(move |_| self.threads.read().iter().find(|own| own.id == id).cloned()),
            Task::default(),
        );
        let said = redrawn(
            move || own.get(),
            move |thread| thread.map(|thread| self.said(thread, with_place)).into_any(),
        );
        let is_resolved =
            Memo::new(move |_| own.read().as_ref().is_some_and(|own| own.resolved_by.is_some()));
        let is_replying = RwSignal::new(expect_context::<Saver>().has_kept(&format!("reply {id}")));
        let ending = redrawn(
            move || (is_replying.get(), is_resolved.get()),
            move |(replying, resolved)| {
                if replying {
                    let close = Callback::new(move |()| update(is_replying, false));
                    return self.form(
                        format!("reply {id}"),
                        "Reply",
                        move |text| Remark::Reply { thread: id, text },
                        Some(close),
                    );
                }
                let resolve = move || {
                    self.send(task, Remark::Resolve { thread: id, is_resolved: !resolved }, || ())
                };
                actions((
                    button("Reply", move || is_replying.set(true)),
                    button(if resolved { "Reopen" } else { "Resolve" }, resolve),
                ))
            },
        );
        view! { <div class="thread" class:resolved=is_resolved id=format!("thread-{id}")>{said}{ending}{task.notice()}</div> }.into_any()
    }

    fn said(
        self,
        Thread { anchor, quote, version, resolved_by, comments, .. }: Thread,
        with_place: bool,
    ) -> AnyView {
        let place = match anchor {
            Anchor::Row(study, place) if with_place => Some((
                study_url(&study, &place.link()),
                format!("On an answer of {} → {}", place.source, place.context),
            )),
            Anchor::Block(id) if self.version != Some(version) || with_place => {
                let report = spillway_study::view::report_url(&self.report.get_value());
                Some((
                    format!("{report}?version={version}#block.{id}"),
                    format!("On version {version}"),
                ))
            }
            _ => None,
        };
        let (is_new, count) = (comments.iter().any(|own| own.is_unread), comments.len());
        let each = comments.into_iter().map(|Comment { author, text, written_at, is_unread, .. }| {
            view! {
                <p class="about"><span class="who">{author}</span> " · " {moment(&written_at)}{is_unread.then(|| badge("busy", "New"))}</p>
                <p class="verbatim">{text}</p>
            }
        });
        let body = (
            place.map(|(url, words)| view! { <p class="about"><a href=url>{words}</a></p> }),
            quotation(quote),
            each.collect_view(),
        );
        match resolved_by {
            None => body.into_any(),
            Some(by) => view! { <details open=is_new><summary class="quiet">{format!("Resolved by {by}: {}", counted(count, "comment"))}</summary>{body}</details> }.into_any(),
        }
    }

    /// What is typed is kept under `name` until it is sent, whatever else is opened meanwhile.
    fn form(
        self,
        name: String,
        label: &'static str,
        remark: impl Fn(String) -> Remark + Send + Sync + 'static,
        close: Option<Callback<()>>,
    ) -> AnyView {
        let (text, task) = (expect_context::<Saver>().kept_text(name), Task::default());
        let kept = ArcRwSignal::from(text);
        let send = Callback::new(move |()| {
            let kept = kept.clone();
            self.send(task, remark(text.get_untracked()), move || {
                kept.set(String::new());
                close.map(|close| close.try_run(()));
            });
        });
        let field = NodeRef::<leptos::html::Textarea>::new();
        let is_new = close.is_some() && text.read_untracked().is_empty();
        Effect::new(move || _ = field.get().filter(|_| is_new).map(|field| field.focus()));
        let keys = move |key: leptos::ev::KeyboardEvent| {
            _ = (key.key() == "Enter" && (key.ctrl_key() || key.meta_key())).then(|| send.run(()))
        };
        view! {
            <div class="writing">
                <textarea aria-label=format!("Your {}", label.to_lowercase()) placeholder="Ctrl-Enter sends it" node_ref=field
                    prop:value=move || text.get() on:input=move |event| text.set(event_target_value(&event)) on:keydown=keys />
                {task.notice()}
                {actions((any_button(format!("Send the {}", label.to_lowercase()), true, task.busy.into(), send), close.map(|close| button("Cancel", move || _ = (text.set(String::new()), close.run(()))))))}
            </div>
        }
        .into_any()
    }
}

fn quotation(words: String) -> AnyView {
    (!words.is_empty())
        .then(|| view! { <blockquote class="verbatim quiet">{words}</blockquote> })
        .into_any()
}
