//! English text as lints and the rule judge see it: clauses of plain words, with numbers in digits.

use std::collections::HashSet;
use std::ops::Range;

/// Words that end a noun phrase, and that are never its noun.
const SMALL_WORDS: &str = "a an the is are was were has have had in on at of for to by with from and or that which where its s as inside";

/// The point after one of these ends no sentence.
const TITLES: [&str; 7] = ["dr", "st", "mr", "mrs", "ms", "mt", "prof"];
const UNITS: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] =
    ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
/// What follows one of these is asserted afresh, whatever was denied before it.
const TURNS: [&str; 4] = ["but", "however", "although", "whereas"];

/// In lower case. "Don't" gives "don" and "not", and "twenty-one" gives "21".
pub fn words(text: &str) -> Vec<String> {
    let text =
        text.to_lowercase().replace('’', "'").replace("n't", "n not").replace("cannot", "can not");
    let joined = String::from_iter(letters(&text).filter_map(|(letter, in_number)| match letter {
        ',' if in_number => None,
        '.' if in_number => Some(letter),
        _ => Some(if letter.is_alphanumeric() { letter } else { ' ' }),
    }));
    let (mut words, mut tens) = (Vec::<String>::new(), None);
    for word in joined.split_whitespace() {
        let unit = UNITS.iter().position(|unit| *unit == word);
        let ten = TENS.iter().position(|ten| *ten == word).map(|place| 20 + 10 * place);
        let number = match (tens, unit) {
            (Some(tens), Some(unit @ 1..=9)) => words.pop().map(|_| tens + unit),
            _ => unit.or(ten),
        };
        words.push(number.map_or(word.to_owned(), |number| number.to_string()));
        tens = ten;
    }
    words
}

/// Sentences, split again where they turn. An opening "No," answers the question and denies nothing
/// that follows, so it stands alone.
pub fn clauses(text: &str) -> Vec<Vec<String>> {
    let opening = text.split_once(',').filter(|(first, _)| {
        words(first).len() == 1 && !first.ends_with(|c: char| c.is_ascii_digit())
    });
    let text = &opening.map_or(text.to_owned(), |(first, rest)| format!("{first}.{rest}"));
    let is_short_for = |word: &str| {
        TITLES.contains(&&*word.to_lowercase())
            || word.len() == 1 && word != "I" && word.starts_with(char::is_uppercase)
    };
    let ends = |((letter, in_number), (at, _)): ((char, bool), (usize, char))| {
        let abbreviates =
            letter == '.' && text[..at].rsplit([' ', '.']).next().is_some_and(is_short_for);
        if ".!?;\n".contains(letter) && !in_number && !abbreviates { '\n' } else { letter }
    };
    let text = String::from_iter(letters(text).zip(text.char_indices()).map(ends));
    let sentences = Vec::from_iter(text.lines().map(words));
    let clauses = sentences.iter().flat_map(|words| words.split(|word| TURNS.contains(&&**word)));
    clauses.filter(|clause| !clause.is_empty()).map(<[String]>::to_vec).collect()
}

/// Each with whether it stands between two digits.
fn letters(text: &str) -> impl Iterator<Item = (char, bool)> {
    let is_digit = |letter: Option<char>| letter.is_some_and(|letter| letter.is_ascii_digit());
    text.char_indices().map(move |(at, letter)| {
        let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
        (letter, is_digit(before.chars().next_back()) && is_digit(after.chars().next()))
    })
}

pub fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit()) && word.parse::<f64>().is_ok()
}

/// Whether they are the same, or one is the other's regular plural.
pub fn same_noun(a: &str, b: &str) -> bool {
    let is_plural_of = |plural: &str, one: &str| {
        matches!(plural.strip_prefix(one), Some("" | "s" | "es"))
            || one.strip_suffix('y').is_some_and(|stem| plural.strip_prefix(stem) == Some("ies"))
    };
    is_plural_of(a, b) || is_plural_of(b, a)
}

pub fn has_substance(word: &str) -> bool {
    !SMALL_WORDS.split(' ').chain(TITLES).any(|small| small == word)
}

pub fn mentions(words: &[String], phrase: &[String]) -> bool {
    words.windows(phrase.len()).any(|window| window == phrase)
}

/// Where each unbroken stretch of letters and digits lies.
pub fn runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let pieces = text.split(|letter: char| !letter.is_alphanumeric()).filter(|run| !run.is_empty());
    pieces.map(move |run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        start..start + run.len()
    })
}

/// Where the text has a phrase, however its numbers are written.
pub fn spans_of(text: &str, phrase: &[String]) -> Vec<Range<usize>> {
    let (runs, mut spans) = (Vec::from_iter(runs(text)), Vec::<Range<usize>>::new());
    for (index, first) in runs.iter().enumerate() {
        let is_free = spans.last().is_none_or(|last| last.end <= first.start);
        // One word can take several runs, as "twenty-one" and "1,200,000" do.
        let mut tries =
            runs[index..].iter().take(3 * phrase.len()).map(|last| first.start..last.end);
        spans.extend(tries.find(|span| is_free && words(&text[span.clone()]) == phrase));
    }
    spans
}

/// A text's words, for telling how alike two are.
pub struct WordSet(HashSet<String>);

impl WordSet {
    pub fn of(text: &str) -> Self {
        Self(runs(text).map(|run| text[run].to_lowercase()).collect())
    }

    pub fn jaccard(&self, other: &Self) -> f64 {
        let shared = self.0.intersection(&other.0).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }
}
