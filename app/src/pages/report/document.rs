//! A report's claims and blocks, as its readers see them.

use leptos::prelude::*;
use spillway_study::view::{
    Anchor, Block, ClaimView, Content, Document, Example, Figure, study_url,
};

use super::Discussion;
use crate::components::*;

#[derive(Clone, Copy)]
pub struct Layout {
    /// A draft has neither.
    pub discussion: Option<Discussion>,
    pub files: Option<Callback<String, String>>,
    /// The figures with their plots, once those have come.
    pub sent: RwSignal<Option<Vec<Figure>>>,
}

/// What comments on a block are about. An example's are on its row, wherever that shows.
pub fn anchor(Block { id, study, content }: &Block) -> Option<Anchor> {
    match content {
        Content::Heading(_) | Content::Subheading(_) => None,
        Content::Example(example) => Some(Anchor::Row(study.clone(), example.answer.place.bare())),
        _ => Some(Anchor::Block(id.clone())),
    }
}

impl Layout {
    /// When the document changes, only the blocks that did are drawn again.
    pub fn show(self, document: Signal<Document>) -> AnyView {
        let claims = redrawn(
            move || document.read().claims.clone(),
            move |claims| {
                let each = claims
                    .into_iter()
                    .map(|own| self.discussed(own.id(), Some(Anchor::Block(own.id())), claim(own)));
                view! { <div class="claims">{each.collect_view()}</div> }.into_any()
            },
        );
        let entry = |Block { id, content, .. }: &Block| match content {
            Content::Heading(text) => Some((format!("#block.{id}"), text.clone())),
            _ => None,
        };
        let contents = redrawn(
            move || Vec::from_iter(document.read().blocks.iter().filter_map(entry)),
            |entries| {
                let each = entries.into_iter().map(|(to, text)| view! { <a href=to>{text}</a> });
                view! { <nav class="contents" aria-label="Parts of this report">{each.collect_view()}</nav> }.into_any()
            },
        );
        let ids =
            move || Vec::from_iter(document.read().blocks.iter().map(|block| block.id.clone()));
        let block = move |id: String| {
            let own = move || document.read().blocks.iter().find(|block| block.id == id).cloned();
            redrawn(own, move |block| block.map(|block| self.block(block)).into_any())
        };
        (claims, contents, view! { <For each=ids key=String::clone children=block /> }).into_any()
    }

    fn discussed(self, id: String, anchor: Option<Anchor>, shown: AnyView) -> AnyView {
        let id = format!("block.{id}");
        let comments = self
            .discussion
            .zip(anchor)
            .map(|(discussion, anchor)| discussion.at(anchor, Some(id.clone()), false));
        view! { <div class="block"><div id=id>{shown}</div>{comments}</div> }.into_any()
    }

    fn block(self, block: Block) -> AnyView {
        let (anchor, Block { id, study, content }) = (anchor(&block), block);
        let shown = match content {
            Content::Heading(text) => view! { <h2>{text}</h2> }.into_any(),
            Content::Subheading(text) => view! { <h3 class="part">{text}</h3> }.into_any(),
            // The server has made it of Markdown, with all HTML in that turned to text.
            Content::Prose { html, .. } => {
                view! { <div class="prose" inner_html=html></div> }.into_any()
            }
            Content::List(items) => notes(items),
            Content::Terms(terms) => definitions(terms),
            Content::Table(table, link) => {
                let link = link.map(|page| view! { <p><a href=study_url(&study, &page)>"The cells behind these numbers"</a></p> });
                let title =
                    (!table.title.is_empty()).then(|| view! { <h3>{table.title.clone()}</h3> });
                let is_prose = link.is_none();
                view! { <div class:wrapped=is_prose>{title}{text_table(table)}{link}</div> }
                    .into_any()
            }
            Content::Figure(outline) => {
                let go = go_to();
                let mut gallery = Gallery::new(Callback::new(move |page: String| {
                    go.run(study_url(&study, &page))
                }));
                gallery.files = self.files;
                gallery.awaited(outline, self.sent)
            }
            Content::Example(own) => example(&study, *own),
        };
        self.discussed(id, anchor, shown)
    }
}

fn claim(own: ClaimView) -> AnyView {
    let confidence = own.confidence_in_words();
    let ClaimView {
        study, title, standing, exploratory, verdict, numbers, is_rule_made, link, ..
    } = own;
    view! {
        <section class="verdict" class:exploratory=exploratory>
            <div>
                <p class="eyebrow">{kind_badge(exploratory)}<a href=study_url(&study, &link)>{title}</a></p>
                <h2>{verdict.label}{is_rule_made.then(|| badge("bad", "Rule-made labels"))}</h2>
                <p class="claim">{verdict.text}</p>
                <p><strong>{confidence}</strong></p>
                {facts(numbers)}
                {quiet(standing)}
            </div>
        </section>
    }
    .into_any()
}

fn example(study: &str, Example { origin, is_chosen, prompt, answer: shown }: Example) -> AnyView {
    view! {
        <div class="example">
            <p>{badge(if is_chosen { "bad" } else { "plain" }, origin)}</p>
            {prompt.map(|text| view! { <blockquote class="verbatim">{text}</blockquote> })}
            {answer(study, shown, true)}
        </div>
    }
    .into_any()
}
