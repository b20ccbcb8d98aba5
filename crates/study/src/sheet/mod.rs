//! A table in delimited text, as spreadsheets, pandas and R write it.

mod number;
mod write;

use csv::{ReaderBuilder, StringRecord};

use self::number::Decimal;
pub use self::write::{Field, to_csv};
use crate::{InputError, input_error, require};

pub const MOST_ROWS: usize = 200_000;
const MOST_COLUMNS: usize = 200;
const MOST_ROWS_ABOVE_HEADER: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// How a last row begins if it sums up the others.
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

pub struct Sheet {
    /// The file's name, for errors.
    pub name: String,
    /// As [`column_name`] gives them; empty for a column without one, such as an index.
    pub columns: Vec<String>,
    rows: Vec<StringRecord>,
    lines: Vec<usize>,
    decimal: Option<Decimal>,
    /// The header has a space after each separator, so such a space is no part of a field.
    is_spaced: bool,
}

/// In lower case, with underscores between the words.
pub fn column_name(heading: &str) -> String {
    let words = heading.split(|c: char| c.is_whitespace() || c == '-' || c == '_');
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_").to_lowercase()
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    // Text that is already valid, in rows of any length, cannot fail to parse.
    let records = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    records.filter(|record| record.iter().any(|field| !field.trim().is_empty()))
}

/// Each row that could be the header, under each separator and with its place among the rows.
fn top_rows(text: &str) -> impl Iterator<Item = (u8, usize, Vec<String>)> {
    SEPARATORS.into_iter().flat_map(move |separator| {
        let top = records(text, separator).take(MOST_ROWS_ABOVE_HEADER).enumerate();
        top.map(move |(index, row)| (separator, index, row.iter().map(column_name).collect()))
    })
}

impl Sheet {
    /// The header is the first row that has the `required` columns.
    pub fn read(name: &str, text: &str, required: &[&str]) -> Result<Self, InputError> {
        let sheet = Self::read_every_row(name, text, required)?;
        match sheet.summary_row() {
            Some((line, fault)) => Err(input_error!("{name}, line {line}: {fault}")),
            None => Ok(sheet),
        }
    }

    /// Whether a row near the top could be a header with this column.
    pub fn has_column(text: &str, column: &str) -> bool {
        top_rows(&text.replace('\r', "\n")).any(|(.., row)| row.iter().any(|name| name == column))
    }

    /// Like [`Self::read`], but a last row that looks like a total is kept.
    pub fn read_every_row(name: &str, text: &str, required: &[&str]) -> Result<Self, InputError> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let missing = |columns: &[String]| {
            Vec::from_iter(required.iter().filter(|&&wanted| !columns.iter().any(|c| c == wanted)))
        };
        let headers = top_rows(&text);
        let likeliest =
            headers.min_by_key(|(_, index, row)| (missing(row).len(), row.len() < 2, *index));
        let (separator, index, columns) = likeliest.ok_or(input_error!("{name} is empty"))?;
        if let Some(column) = missing(&columns).first() {
            let found: String = columns.join(", ").escape_debug().take(200).collect();
            return Err(input_error!("{name} has no `{column}` column; its header reads: {found}"));
        }
        require!(columns.len() <= MOST_COLUMNS, "{name} has more than {MOST_COLUMNS} columns");
        for (place, column) in columns.iter().enumerate().filter(|(_, c)| !c.is_empty()) {
            require!(!columns[..place].contains(column), "{name} has two columns named `{column}`");
        }

        let named =
            columns.iter().rposition(|column| !column.is_empty()).map_or(0, |last| last + 1);
        let (mut rows, mut lines) = (Vec::new(), Vec::new());
        for row in records(&text, separator).skip(index + 1) {
            // The reader's position is that of any blank lines before the row.
            let line = row.position().map_or(0, |start| {
                let blank = text[start.byte() as usize..].bytes().take_while(|&byte| byte == b'\n');
                start.line() as usize + blank.count()
            });
            require!(
                row.len() >= named
                    && row.iter().skip(columns.len()).all(|field| field.trim().is_empty()),
                "{name}, line {line}: the header has {} fields and this row has {}",
                columns.len(),
                row.len()
            );
            require!(rows.len() < MOST_ROWS, "{name} has more than {MOST_ROWS} rows");
            rows.push(row);
            lines.push(line);
        }
        require!(!rows.is_empty(), "{name} has no rows under its header");
        let decimal = Decimal::shown_by(rows.iter().flatten().map(str::trim));
        let header = records(&text, separator).nth(index).unwrap_or_default();
        let is_spaced =
            header.len() > 1 && header.iter().skip(1).all(|field| field.starts_with(' '));
        Ok(Self { name: name.to_owned(), columns, rows, lines, decimal, is_spaced })
    }

    /// The last row's line and what is wrong with it, if it seems to sum up the others.
    pub fn summary_row(&self) -> Option<(usize, String)> {
        let first = self.rows.last()?.iter().map(str::trim).find(|field| !field.is_empty())?;
        let fault = format!("remove the row {first:?}, which would be read as data");
        SUMMARIES.contains(&first.to_lowercase().as_str()).then_some((*self.lines.last()?, fault))
    }

    /// The line of the file on which each row starts.
    pub fn lines(&self) -> &[usize] {
        &self.lines
    }

    pub fn texts(&self, column: &str) -> Option<impl Iterator<Item = &str>> {
        Some(self.exact_texts(column)?.map(|field| write::unguarded(field).trim()))
    }

    /// With the spaces around them, which change a prompt's tokens.
    pub fn exact_texts(&self, column: &str) -> Option<impl Iterator<Item = &str>> {
        let index = self.columns.iter().position(|name| name == column)?;
        let padding = if self.is_spaced && index > 0 { " " } else { "" };
        Some(
            self.rows
                .iter()
                .map(move |row| row[index].strip_prefix(padding).unwrap_or(&row[index])),
        )
    }

    /// For a label that may be a number, such as a seed: 42 and 42.0 are then the same.
    pub fn label(&self, text: &str) -> Option<String> {
        let number = self.number(text).ok().flatten();
        let number = number.filter(|_| text.starts_with(|first: char| first.is_ascii_digit()));
        (!is_blank(text)).then(|| number.map_or(text.to_owned(), |number| number.to_string()))
    }

    /// A field of this sheet as a number, or why it is none. Yes and no read as 1 and 0.
    pub fn number(&self, text: &str) -> Result<Option<f64>, &'static str> {
        number::read(text, self.decimal)
    }

    /// A column that is absent gives no values.
    pub fn numbers(&self, column: &str) -> Result<Vec<Option<f64>>, InputError> {
        let texts = self.texts(column).into_iter().flatten().zip(&self.lines);
        let read = texts.map(|(text, line)| {
            self.number(text).map_err(|fault| self.fault(*line, column, text, fault))
        });
        read.collect()
    }

    pub fn fault(&self, line: usize, column: &str, text: &str, fault: &str) -> InputError {
        let text: String = text.chars().take(60).collect();
        input_error!("{}, line {line}: `{column}` is {text:?}, {fault}", self.name)
    }
}

/// How pandas, R and spreadsheets write that there is no value.
pub fn is_blank(text: &str) -> bool {
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null"].iter().any(|b| text.eq_ignore_ascii_case(b))
}
