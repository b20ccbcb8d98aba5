//! Tables for spreadsheets and notebooks.

use csv::{QuoteStyle, WriterBuilder};

/// Without it, Excel takes the file for its local encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub enum Field {
    Text(String),
    Number(Option<f64>),
}

impl<T: AsRef<str> + ?Sized> From<&T> for Field {
    fn from(text: &T) -> Self {
        Self::Text(text.as_ref().to_owned())
    }
}

impl Field {
    /// Text that a spreadsheet would run as a formula gets an apostrophe before it.
    fn written(self) -> String {
        match self {
            Self::Text(text) if is_formula(&text) => {
                format!("'{text}")
            }
            Self::Text(text) => text,
            Self::Number(value) => value.map(|value| value.to_string()).unwrap_or_default(),
        }
    }
}

/// The first row is the header, and all are as long.
pub fn to_csv(rows: impl IntoIterator<Item = Vec<Field>>) -> String {
    let mut writer = WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(Vec::from(BYTE_ORDER_MARK));
    for row in rows {
        writer
            .write_record(row.into_iter().map(Field::written))
            .expect("the rows are as long as the header");
    }
    String::from_utf8(writer.into_inner().expect("memory takes every write"))
        .expect("the fields are text")
}

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// The text that was written as this field.
pub(super) fn unguarded(field: &str) -> &str {
    field.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(field)
}
