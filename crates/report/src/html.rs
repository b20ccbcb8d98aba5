//! A report as one file, which needs no script and no connection.

use std::iter::once;

use itertools::Itertools;
use pulldown_cmark::{Event, Tag, TagEnd};
use spillway_analysis::Drawing;
use spillway_study::view::{Document, Key, Version};

use crate::markdown::{FIGURES, markdown};
use crate::prose::{parse, tamed, to_html};

const STYLE: &str = include_str!("report.css");

fn escaped(text: &str) -> String {
    to_html(once(Event::Text(text.into())))
}

fn figure(drawing: &Drawing) -> String {
    let keys = drawing.legend().into_iter().map(|Key { glyph, colour, label }| {
        format!(r#"<span><span style="color: {colour}">{glyph}</span> {}</span>"#, escaped(&label))
    });
    let (keys, charts) = (keys.format(""), drawing.chart_images().concat());
    format!(
        r#"<span class="legend">{keys}</span><span class="charts of-{}" tabindex="0">{charts}</span>"#,
        drawing.columns()
    )
}

/// It is the Markdown, with each figure in its image's place.
pub fn html(document: &Document, version: &Version, drawings: &[Drawing]) -> String {
    let source = markdown(document, version);
    let mut events = parse(&source);
    let body = std::iter::from_fn(|| {
        let event = events.next()?;
        let Event::Start(Tag::Image { dest_url, .. }) = &event else { return Some(tamed(event)) };
        let Some(drawing) =
            drawings.iter().find(|own| **dest_url == format!("{FIGURES}/{}.svg", own.id))
        else {
            return Some(tamed(event));
        };
        events.find(|event| *event == Event::End(TagEnd::Image));
        Some(Event::InlineHtml(figure(drawing).into()))
    });
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title>
<style>{STYLE}</style>
<main>
{}</main>
</html>
"#,
        escaped(&document.title),
        // What scrolls on a narrow screen must be in reach of the keyboard.
        to_html(body).replace("<table>", r#"<table tabindex="0">"#)
    )
}
