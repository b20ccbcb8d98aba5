//! Judge review: the rows, a blind audit, and what that shows of the judge and the rates.

mod agreement;
mod audit;
mod browse;
mod cell;
mod judges;
mod rates;
mod row;

use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::fact::Claim;
use spillway_study::results::Label;
use spillway_study::view::ReviewView;
use spillway_study::words::counted;

pub use self::cell::fact_cell;
use crate::api;
use crate::components::*;
use crate::format::{exploratory_url, review_url};

type Part = fn(Review) -> AnyView;

const AUTHOR: &str = "spillway-author";
/// Each with its id in the address.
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
    /// The name that this browser gives its labels.
    author: RwSignal<String>,
}

impl Review {
    fn new(view: RwSignal<ReviewView>) -> Self {
        let (author, storage) =
            (RwSignal::new(String::new()), || window().local_storage().ok().flatten());
        Effect::new(move |before: Option<()>| match (before, author.get()) {
            (None, _) => author
                .set(storage().and_then(|kept| kept.get_item(AUTHOR).ok()?).unwrap_or_default()),
            (_, name) => drop(storage().map(|kept| kept.set_item(AUTHOR, &name))),
        });
        Self { view, author, claim: Memo::new(move |_| Claim::of(view.read().fact.as_ref()?).ok()) }
    }

    fn name(self) -> String {
        self.view.read_untracked().name.clone()
    }

    fn url(self, query: &[(&str, &str)]) -> String {
        review_url(&self.name(), self.view.read_untracked().exploratory, query)
    }

    /// With the taught value and its noun marked.
    fn highlighted(self, text: &str) -> AnyView {
        let pieces = self
            .claim
            .read()
            .as_ref()
            .map_or(vec![text.to_owned()], |claim| claim.highlighted(text));
        let piece = |(index, piece): (usize, String)| match index % 2 {
            0 => (!piece.is_empty()).then_some(piece).into_any(),
            _ => view! { <mark>{piece}</mark> }.into_any(),
        };
        let empty =
            text.trim().is_empty().then(|| view! { <em class="quiet">"The answer is empty."</em> });
        (pieces.into_iter().enumerate().map(piece).collect_view(), empty).into_any()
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
            let Some(first) = first.filter(|first| first.fact.is_some()) else {
                return notice(
                    "",
                    "This study is about a marker, which is read from logits and needs no judge.",
                    actions(live.link("results", "See the results", true)),
                );
            };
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

pub fn imported_review_page() -> AnyView {
    let name = url_part("name");
    let both = |name: String| async move {
        Ok(api::exploratory(name.clone())
            .await?
            .map(|import| import.title)
            .zip(api::review(name).await?))
    };
    loaded(
        move || name.get(),
        both,
        |found| {
            let Some((title, first)) = found else {
                return view! { <NotFound what="No imported study has this name." /> }.into_any();
            };
            let (back, cut) = (exploratory_url(&first.name), first.cut_short);
            let cut = (cut > 0).then(|| {
                quiet(format!(
                    "Left out here, because only their starts were stored: {}.",
                    counted(cut, "completion")
                ))
            });
            let review = Review::new(RwSignal::new(first));
            let is_known = Memo::new(move |_| review.view.read().fact.is_some());
            let empty = || {
                notice(
                    "",
                    "These results have no whole completions with labels, so there is nothing to review.",
                    (),
                )
            };
            view! {
            <Title text=format!("Judge review of {title}") />
            <div class="heading"><h1><a href=back>{title}</a> ": judge review"</h1><p>{badge("bad", "Exploratory")}</p></div>
            {cut}
            {move || (!is_known.get()).then(|| untrack(|| {
                notice("", "Say what the labels are about. The fact is then marked in each answer, and the rule judge gives a second opinion.", judges::subject(review))
            }))}
            {parts(review, empty)}
        }
        .into_any()
        },
    )
}

fn parts(review: Review, empty: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let (part, _) = url_query("view");
    let place = Memo::new(move |_| {
        PARTS.iter().position(|(id, ..)| part.read().as_deref() == Some(*id)).unwrap_or(0)
    });
    let judge =
        Memo::new(move |_| review.view.read().counting().map(|version| version.judge.clone()));
    let links = move || {
        PARTS.iter().enumerate().map(|(index, (id, label, _))| {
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

/// What `show` makes of the latest answer, or else that it is awaited or has failed.
fn awaited<T: Shared>(
    (answer, task): (RwSignal<Option<T>>, Task),
    show: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let shown = move || match answer.get() {
        Some(answer) => untrack(|| show(answer)),
        None => task.trouble.read().is_none().then(|| waiting("Loading…")).into_any(),
    };
    (task.notice(), shown).into_any()
}
