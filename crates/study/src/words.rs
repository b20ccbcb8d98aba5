//! Numbers and lists as pages and the terminal show them.

use std::fmt::Display;

/// Stands for a value that is missing, which is never shown as zero.
pub const MISSING: &str = "–";
const MOST_LISTED: usize = 5;

pub fn number(value: impl Into<Option<f64>>, decimals: usize) -> String {
    let Some(value) = value.into() else { return MISSING.to_owned() };
    let size = format!("{:.decimals$}", value.abs());
    if value < 0.0 && size.contains(|c| ('1'..='9').contains(&c)) {
        format!("−{size}")
    } else {
        size
    }
}

pub fn percent(share: impl Into<Option<f64>>, decimals: usize) -> String {
    share.into().map_or(MISSING.to_owned(), |share| number(100.0 * share, decimals) + "%")
}

pub fn interval([low, high]: [f64; 2], decimals: usize) -> String {
    format!("[{}, {}]", number(low, decimals), number(high, decimals))
}

/// `is_bound` if it is the least that the resamples could show.
///
/// ```
/// use spillway_study::words::p_value;
/// assert_eq!([p_value(0.0312, false), p_value(1e-9, false)], ["0.031", "< 0.001"]);
/// assert_eq!([p_value(0.0044, true), p_value(0.0001, true)], ["≤ 0.005", "≤ 0.001"]);
/// ```
pub fn p_value(p: impl Into<Option<f64>>, is_bound: bool) -> String {
    match p.into() {
        Some(p) if is_bound => format!("≤ {:.3}", (1e3 * p - 1e-9).ceil() / 1e3),
        Some(p) if p < 0.001 => "< 0.001".to_owned(),
        p => number(p, 3),
    }
}

/// The first few, and how many more there are.
pub fn listing(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(MOST_LISTED).map(|item| item.to_string()));
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// For example "1 group" or "3 groups".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// From RFC 3339.
pub fn date(timestamp: &str) -> &str {
    timestamp.get(..10).unwrap_or(timestamp)
}

/// From RFC 3339 in UTC.
pub fn moment(timestamp: &str) -> String {
    format!("{} UTC", timestamp.get(..16).unwrap_or(timestamp).replace('T', " "))
}

/// An id or a fault as the start of a sentence. A dotted key stays as it is.
pub fn capitalised(text: &str) -> String {
    if text.split(' ').next().is_some_and(|word| word.trim_end_matches('.').contains('.')) {
        return text.to_owned();
    }
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Sums under a dollar keep a tenth of a cent.
pub fn dollars(amount: f64) -> String {
    let has_fraction = amount < 1.0 && (100.0 * amount - (100.0 * amount).round()).abs() > 1e-9;
    format!("${}", number(amount, if has_fraction { 3 } else { 2 }))
}

/// An id such as `prior_predicts`, as a label.
pub fn spelt_out(id: &str) -> String {
    capitalised(&id.replace('_', " "))
}
