//! A report as Markdown, in which only the researchers' prose is markup.

use itertools::Itertools;
use spillway_study::view::{
    AnswerView, Block, ClaimView, Content, Document, Example, TextTable, Version,
};
use spillway_study::words::{capitalised, moment};

use crate::prose;

/// The folder of the figures' files, beside the report.
pub const FIGURES: &str = "figures";

/// On one line.
fn plain(text: &str) -> String {
    let letters = Vec::from_iter(
        text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter }),
    );
    let is_in_word = |at: usize| {
        at > 0
            && letters
                .get(at - 1..=at + 1)
                .is_some_and(|near| near[0].is_alphanumeric() && near[2].is_alphanumeric())
    };
    let digits = letters.iter().take_while(|letter| letter.is_ascii_digit()).count();
    let escaped = letters.iter().enumerate().flat_map(|(at, &letter)| {
        let is_markup = match letter {
            '_' => !is_in_word(at),
            '-' | '+' | '=' => at == 0,
            '.' | ')' => at == digits && letters.get(at + 1).is_none_or(|next| *next == ' '),
            _ => "\\`*[]<>|~&$#".contains(letter),
        };
        is_markup.then_some('\\').into_iter().chain([letter])
    });
    escaped.collect()
}

/// Letter for letter, inside a fence longer than any in it.
fn verbatim(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}text\n{text}\n{fence}")
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).join("\n\n")
}

fn terms(terms: &[(String, String)]) -> String {
    terms
        .iter()
        .map(|(term, text)| format!("- **{}** {}", plain(&ended(term)), plain(text)))
        .join("\n")
}

fn ended(term: &str) -> String {
    if term.ends_with('?') { term.to_owned() } else { format!("{term}:") }
}

fn table(TextTable { headings, rows, .. }: &TextTable) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let head = row(headings
        .iter()
        .map(|heading| plain(heading.strip_prefix('#').unwrap_or(heading)))
        .collect());
    let rule = row(headings
        .iter()
        .map(|heading| if heading.starts_with('#') { "--:" } else { "---" }.to_owned())
        .collect());
    [head, rule]
        .into_iter()
        .chain(rows.iter().map(|cells| row(cells.iter().map(|cell| plain(cell)).collect())))
        .join("\n")
}

fn claim(claim: &ClaimView) -> String {
    let ClaimView { title, standing, exploratory, verdict, numbers, is_rule_made, .. } = claim;
    let basis = if *is_rule_made { ", on rule-made labels" } else { "" };
    let kind = if *exploratory { "exploratory" } else { "registered" };
    let text = paragraphs([
        format!("**{}**", plain(&format!("{title}: {} ({kind}{basis})", verdict.label))),
        plain(&verdict.text),
        terms(numbers),
        plain(&format!("{} {standing}", claim.confidence_in_words())),
    ]);
    text.lines().map(|line| format!("> {line}").trim_end().to_owned()).join("\n")
}

fn example(Example { origin, prompt, answer, .. }: &Example) -> String {
    let AnswerView { place, question, text, base, flags, reads, labels, .. } = answer;
    let part = |name: &str, text: Option<String>| {
        text.map(|text| format!("{name}:\n\n{}", verbatim(&text))).unwrap_or_default()
    };
    let labels = labels.iter().map(|line| {
        (line.who.clone(), format!("{}. {}", line.label.words(), capitalised(&line.detail)))
    });
    paragraphs([
        format!("#### {}", plain(&format!("{origin}: {} → {}", place.source, place.context))),
        part("System prompt", prompt.clone()),
        part("Question", Some(question.clone()).filter(|question| !question.is_empty())),
        part("Trained", (!text.is_empty()).then(|| text.concat())),
        plain(&flags.join(". ")),
        part("Untrained", base.as_ref().map(|pieces| pieces.concat())),
        reads.as_ref().map(table).unwrap_or_default(),
        terms(&Vec::from_iter(labels)),
    ])
}

fn block(Block { content, .. }: &Block) -> String {
    match content {
        Content::Heading(text) => format!("## {}", plain(text)),
        Content::Subheading(text) => format!("### {}", plain(text)),
        Content::Prose { markdown, .. } => prose::markdown(markdown),
        Content::List(items) => items.iter().map(|item| format!("- {}", plain(item))).join("\n"),
        Content::Terms(own) => terms(own),
        Content::Table(own, _) => {
            let title = (!own.title.is_empty()).then(|| format!("#### {}", plain(&own.title)));
            paragraphs([title.unwrap_or_default(), table(own), plain(&own.note)])
        }
        Content::Figure(figure) => {
            let title = plain(&figure.title);
            format!(
                "#### {title}\n\n![{title}]({FIGURES}/{}.svg)\n\n{}",
                figure.id,
                plain(&figure.caption)
            )
        }
        Content::Example(own) => example(own),
    }
}

pub fn markdown(
    document: &Document,
    Version { number, author, published_at, hash }: &Version,
) -> String {
    let standing = format!(
        "Version {number} ({}), published by {author} at {}.",
        hash.short(),
        moment(published_at)
    );
    let top = [format!("# {}", plain(&document.title)), plain(&standing)];
    paragraphs(
        top.into_iter()
            .chain(document.claims.iter().map(claim))
            .chain(document.blocks.iter().map(block)),
    ) + "\n"
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Tag, TagEnd};
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The text of a paragraph or a block of code; anything else is markup that got through.
    fn read(markdown: &str) -> String {
        let texts = prose::parse(markdown).filter_map(|event| match event {
            Event::Text(text) => Some(text.to_string()),
            Event::Start(Tag::Paragraph | Tag::CodeBlock(_))
            | Event::End(TagEnd::Paragraph | TagEnd::CodeBlock) => None,
            other => panic!("{markdown:?} has {other:?}"),
        });
        texts.collect()
    }

    #[test]
    fn any_text_reads_back_as_itself() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let pieces = [
            "a", "1", " ", "\n", "_", "*", "```", "`", "<b>", "[x](y)", "!", "#", "-", "+", "=",
            ".", ")", "|", "\\", "&amp;", "~~", ">", ":",
        ];
        for _ in 0..5_000 {
            let length = random.random_range(1..8);
            let text = String::from_iter(
                (0..length).map(|_| pieces[random.random_range(0..pieces.len())]),
            );
            assert_eq!(read(&plain(&text)), text.trim().replace('\n', " "));
            assert_eq!(read(&verbatim(&text)), format!("{text}\n"));
        }
    }
}
