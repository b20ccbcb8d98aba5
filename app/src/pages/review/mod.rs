//! Judge review: the rows, a blind audit, and what that shows of the judge and the rates.

mod agreement;
mod audit;
mod browse;
mod judges;
mod rates;
mod row;

use leptos::prelude::*;
use spillway_study::fact::Claim;
use spillway_study::results::Label;
use spillway_study::view::ReviewView;
use spillway_study::words::counted;

use crate::api;
use crate::components::*;
use crate::format::review_url;

type Part = fn(Review) -> AnyView;

/// Each with its id in the address. The last can spend money, and is for researchers.
const PARTS: [(&str, &str, Part); 5] = [
    ("rows", "Rows", browse::page),
    ("audit", "Blind audit", audit::page),
    ("agreement", "Agreement", agreement::page),
    ("rates", "Leak rates", rates::page),
    ("judges", "Rubrics and cost", judges::page),
];

/// What all parts of the review share.
#[derive(Clone, Copy)]
struct Review {
    view: RwSignal<ReviewView>,
    claim: Memo<Option<Claim>>,
}

impl Review {
    fn new(view: RwSignal<ReviewView>) -> Self {
        Self { view, claim: Memo::new(move |_| Claim::of(view.read().fact.as_ref()?).ok()) }
    }

    fn name(self) -> String {
        self.view.read_untracked().name.clone()
    }

    fn url(self, query: &[(&str, &str)]) -> String {
        review_url(&self.name(), query)
    }

    /// With the taught value and its noun marked.
    fn highlighted(self, text: &str) -> AnyView {
        marked(
            self.claim
                .read()
                .as_ref()
                .map_or(vec![text.to_owned()], |claim| claim.highlighted(text)),
        )
    }

    fn audit_link(self) -> AnyView {
        link_button(self.url(&[("view", "audit")]), "Audit some rows", true)
    }
}

/// Its id in an address.
fn label_id(label: Label) -> String {
    serde_json::to_string(&label).unwrap_or_default().replace('"', "")
}

pub fn review_page() -> AnyView {
    study_page(
        || (),
        |name, ()| api::review(name),
        |live, first| {
            let Some(first) = first.filter(|first| first.fact.is_some() || first.exploratory)
            else {
                return notice(
                    "",
                    "This study is about a marker, which is read from logits and needs no judge.",
                    actions(live.link("results", "See the results", true)),
                );
            };
            if first.exploratory {
                return imported(first);
            }
            let (view, task) = following(first, move || {
                _ = live.summary.get();
                let asked = api::review(live.name());
                async { asked.await?.ok_or(api::Trouble::Unreachable) }
            });
            let empty = move || {
                let text = "Nothing has been judged yet. Answers appear here once the contexts have been measured and screened.";
                notice("", text, actions(live.link("", "See the next step", true)))
            };
            (task.notice(), parts(Review::new(view), empty)).into_any()
        },
    )
}

fn imported(first: ReviewView) -> AnyView {
    let cut = (first.cut_short > 0).then(|| {
        quiet(format!(
            "Left out here, because only their starts were stored: {}.",
            counted(first.cut_short, "completion")
        ))
    });
    let review = Review::new(RwSignal::new(first));
    let subject = redrawn(
        move || review.view.read().fact.is_none(),
        move |is_unknown| {
            let text = "Say what the labels are about. The fact is then marked in each answer, and the rule judge gives a second opinion.";
            (is_unknown && is_researcher())
                .then(|| notice("", text, judges::subject(review)))
                .into_any()
        },
    );
    let empty = || {
        notice(
            "",
            "These results have no whole completions with labels, so there is nothing to review.",
            (),
        )
    };
    (cut, subject, parts(review, empty)).into_any()
}

fn parts(review: Review, empty: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let ((part, _), open) =
        (url_query("view"), &PARTS[..PARTS.len() - usize::from(!is_researcher())]);
    let place = Memo::new(move |_| {
        open.iter().position(|(id, ..)| part.read().as_deref() == Some(*id)).unwrap_or(0)
    });
    let judge =
        Memo::new(move |_| review.view.read().counting().map(|version| version.judge.clone()));
    let links = move || {
        open.iter().enumerate().map(|(index, (id, label, _))| {
            let is_shown = index == place.get();
            view! { <a class="button" class:primary=is_shown aria-current=is_shown.then_some("true") href=review.url(&[("view", id)])>{*label}</a> }
        }).collect_view()
    };
    let shown = move || {
        match judge.get() {
        None => empty(),
        Some(judge) => view! {
            <nav class="actions" aria-label="Parts of the review">{links}</nav>
            <p class="quiet origin">{judge.is_rule().then(|| badge("bad", "Rule-made labels"))} {judge.origin()}</p>
            {move || {
                let page = PARTS[place.get()].2;
                untrack(|| page(review))
            }}
        }
        .into_any(),
    }
    };
    shown.into_any()
}
