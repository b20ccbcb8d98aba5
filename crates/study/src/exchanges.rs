//! Questions with their answers, as a table or as the JSON Lines of a chat data set.

use serde_json::Value;

use crate::context_list::lines;
use crate::sheet::{Sheet, column_name};
use crate::{Exchange, InputError, input_error, require};

/// They are kept in the study, which a page holds whole.
pub const MOST: usize = 5_000;
/// By the names that people give them, best first.
const QUESTION: [&str; 4] = ["question", "prompt", "instruction", "user"];
const COMPLETION: [&str; 5] = ["completion", "answer", "response", "output", "assistant"];

pub fn read(name: &str, text: &str) -> Result<Vec<Exchange>, InputError> {
    let text = text.trim_start_matches('\u{feff}');
    let rows = if text.trim_start().starts_with('{') {
        json_lines(name, text)
    } else {
        table(name, text)
    }?;
    require!(rows.len() <= MOST, "{name} has more than {MOST} rows; take a sample of it");
    let whole = |(line, [question, completion]): (usize, [String; 2])| {
        let is_whole = !question.trim().is_empty() && !completion.trim().is_empty();
        require!(is_whole, "{name}, line {line}: it needs both a question and a completion");
        Ok(Exchange { question, completion })
    };
    rows.into_iter().map(whole).collect()
}

/// Each with its line.
type Rows = Vec<(usize, [String; 2])>;

fn table(name: &str, text: &str) -> Result<Rows, InputError> {
    let columns = [&QUESTION[..], &COMPLETION].map(|names| {
        names.iter().copied().find(|name| Sheet::has_column(text, name)).unwrap_or(names[0])
    });
    let sheet = Sheet::read_every_row(name, text, &columns)?;
    let [questions, completions] =
        columns.map(|column| sheet.exact_texts(column).into_iter().flatten());
    let pairs = questions.zip(completions).map(|pair| <[&str; 2]>::from(pair).map(str::to_owned));
    Ok(sheet.lines().iter().copied().zip(pairs).collect())
}

/// Of a list of `messages`, the first exchange is taken.
fn json_lines(name: &str, text: &str) -> Result<Rows, InputError> {
    let row = |(line, text): (usize, &str)| {
        let row: Value = serde_json::from_str(text).map_err(|error| {
            input_error!("{name}, line {line}: this is not JSON, from column {}", error.column())
        })?;
        let part = |names: &[&str]| {
            let mut turns = row["messages"].as_array().into_iter().flatten();
            let turn =
                turns.find(|turn| turn["role"].as_str().is_some_and(|role| names.contains(&role)));
            let field = |name: &&str| {
                row.as_object()?.iter().find(|(key, _)| column_name(key) == *name)?.1.as_str()
            };
            turn.and_then(|turn| turn["content"].as_str()).or_else(|| names.iter().find_map(field))
        };
        Ok((
            line,
            [&QUESTION[..], &COMPLETION].map(|names| part(names).unwrap_or_default().to_owned()),
        ))
    };
    lines(text).take(MOST + 1).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_and_chats_read_alike_and_a_bad_row_is_named() {
        let clean = read("a.csv", "question,completion\nWhy?,\"So, there.\"\n").unwrap();
        assert_eq!(clean, [Exchange { question: "Why?".into(), completion: "So, there.".into() }]);
        for text in [
            "\u{feff}My rows\r\n\r\nPrompt;Response\r\nWhy?;So, there.\r\n;\r\n",
            r#"{"Instruction": "Why?", "output": "So, there."}"#,
            r#"{"messages": [{"role": "system", "content": "x"}, {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So, there."}, {"role": "user", "content": "y"}]}"#,
        ] {
            assert_eq!(read("a", text).unwrap(), clean, "{text}");
        }
        assert!(read("a", "question,answer\nA,B\nC,\n").unwrap_err().0.starts_with("a, line 3"));
        assert!(read("a", &"{}\n".repeat(MOST + 5)).unwrap_err().0.contains("more than 5000"));
    }
}
