//! Markdown that a researcher wrote. It can format and link, but not run or load anything.

use pulldown_cmark::{CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

pub(crate) fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

pub(crate) fn to_html<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn link<'a>(address: CowStr<'a>, kind: LinkType) -> Tag<'a> {
    let is_safe = ["http://", "https://", "mailto:", "/", "#"]
        .iter()
        .any(|start| address.to_lowercase().starts_with(start));
    let dest_url = match kind {
        LinkType::Email => format!("mailto:{address}").into(),
        _ if is_safe => address,
        _ => "#".into(),
    };
    Tag::Link { link_type: LinkType::Inline, dest_url, title: "".into(), id: "".into() }
}

/// HTML becomes code, and an image a link.
pub(crate) fn tamed(event: Event) -> Event {
    match event {
        Event::Html(text) | Event::InlineHtml(text) => {
            Event::Code(text.trim().replace('\n', " ").into())
        }
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(
            Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
        ) => Event::Start(link(dest_url, link_type)),
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    }
}

/// Its headings go below the report's own.
fn events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let lowered = |level: HeadingLevel| {
        HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
    };
    parse(markdown).map(tamed).map(move |event| match event {
        Event::Start(Tag::Heading { level, id, classes, attrs }) => {
            Event::Start(Tag::Heading { level: lowered(level), id, classes, attrs })
        }
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
        other => other,
    })
}

pub fn html(markdown: &str) -> String {
    to_html(events(markdown))
}

/// Written again, so that it can stand inside another document.
pub(crate) fn markdown(markdown: &str) -> String {
    let mut written = String::new();
    pulldown_cmark_to_cmark::cmark(events(markdown), &mut written)
        .expect("a string takes every write");
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_formats_but_neither_runs_nor_loads() {
        let source = "# Title\n\n**Bold** <b onclick=x>tag</b> [a](javascript:alert(1)) [b](https://example.org) \
            ![c](https://example.org/c.png) <JavaScript:x>\n\n<script>\nalert(1)\n</script>\n\n```\nnever closed";
        for shown in [html(source), to_html(parse(&format!("{}\n\nAfter.", markdown(source))))] {
            for wanted in [
                "<h3>Title</h3>",
                "<strong>Bold</strong>",
                "&lt;b onclick=x&gt;",
                "&lt;script&gt;",
                r#"href="https://example.org/c.png""#,
            ] {
                assert!(shown.contains(wanted), "{wanted} in {shown}");
            }
            for unwanted in
                ["<script", "<b ", "<img", "href=\"javascript", "After.\n</code>", "After.</code>"]
            {
                assert!(
                    !shown.to_lowercase().contains(&unwanted.to_lowercase()),
                    "{unwanted} in {shown}"
                );
            }
        }
    }
}
