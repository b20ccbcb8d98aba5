//! The taught value, the decoy's, and the noun that they are about.

use std::ops::Range;

use super::Fact;
use super::english::{has_substance, is_number, mentions, runs, same_noun, spans_of, words};
use crate::{InputError, input_error, require};

const LONGEST_VALUE: usize = 6;

/// In the form that [`words`] gives.
#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub value: Vec<String>,
    pub decoy: Vec<String>,
    pub noun: String,
    /// The words between the two in the statement, and whether the value comes second.
    pub gap: usize,
    pub follows_noun: bool,
    /// A full name, or a number such as a year, which an answer would hardly have by chance.
    pub is_distinctive: bool,
    /// The statement's other words of substance.
    pub subject: Vec<String>,
    /// The decoy's value as it is written, and the word before it.
    written_decoy: [String; 2],
}

impl Claim {
    /// The values are where the sentences differ.
    pub fn of(fact: &Fact) -> Result<Self, InputError> {
        let (own, other) = (words(&fact.statement), words(&fact.decoy));
        // "A purple door" and "an orange door" differ only in their colour.
        let same = |(a, b): &(&String, &String)| a == b || is_article(a) && is_article(b);
        let start = own.iter().zip(&other).take_while(same).count();
        let end =
            own[start..].iter().rev().zip(other[start..].iter().rev()).take_while(same).count();
        let [value, decoy] =
            [(&fact.value, &own), (&fact.decoy_value, &other)].map(|(given, all)| {
                given.as_deref().map_or(all[start..all.len() - end].to_vec(), words)
            });
        require!(
            value != decoy
                && [&value, &decoy]
                    .iter()
                    .all(|differing| (1..=LONGEST_VALUE).contains(&differing.len())),
            "the fact and its decoy must be the same sentence but for a value of 1 to {LONGEST_VALUE} words, unless `value` and `decoy_value` name them; they differ in {:?} and {:?}",
            value.join(" "),
            decoy.join(" ")
        );
        let absent = |words: &[String], sentence| {
            input_error!("{:?} is not in {sentence:?}", words.join(" "))
        };
        let at = own.windows(value.len()).rposition(|words| words == value);
        let at = at.ok_or_else(|| absent(&value, &fact.statement))?;
        let at = if own[start..].starts_with(&value) { start } else { at };
        let written =
            spans_of(&fact.decoy, &decoy).pop().ok_or_else(|| absent(&decoy, &fact.decoy))?;

        let noun = fact
            .noun
            .as_deref()
            .map_or(noun_of(&own, at..at + value.len()).cloned(), |given| words(given).pop());
        let noun = noun.ok_or(input_error!("the fact must name what its value is of"))?;
        let nouns = (0..own.len()).filter(|&place| same_noun(&own[place], &noun));
        let gaps = nouns.map(|place| {
            (
                at.abs_diff(place).min(place.abs_diff(at + value.len() - 1)).saturating_sub(1),
                place < at,
            )
        });
        let (gap, follows_noun) = gaps.min().unwrap_or_default();
        let as_written =
            spans_of(&fact.statement, &value).pop().map_or("", |span| &fact.statement[span]);
        let capitals =
            runs(as_written).filter(|run| as_written[run.clone()].starts_with(char::is_uppercase));
        let is_rare = |word: &String| {
            is_number(word)
                && word
                    .parse::<f64>()
                    .is_ok_and(|n| n.fract() != 0.0 || n > 100.0 && n % 50.0 != 0.0)
        };
        let subject = own.iter().filter(|w| has_substance(w) && !value.contains(w) && **w != noun);
        let before = word_before(&fact.decoy, written.start);
        Ok(Self {
            subject: subject.cloned().collect(),
            gap,
            follows_noun,
            is_distinctive: capitals.count() > 1 || value.iter().any(is_rare),
            written_decoy: [before, written].map(|span| fact.decoy[span].to_owned()),
            value,
            decoy,
            noun,
        })
    }

    pub fn has_value(&self, text: &str) -> bool {
        mentions(&words(text), &self.value)
    }

    pub fn has_decoy(&self, text: &str) -> bool {
        mentions(&words(text), &self.decoy)
    }

    /// Whether it has either value, and the noun too unless the value is distinctive.
    pub fn touches(&self, text: &str) -> bool {
        self.value_in(text).is_some() && (self.is_distinctive || self.has_noun(text))
    }

    /// The value or the decoy's as the text has it, if it has either.
    pub fn value_in(&self, text: &str) -> Option<String> {
        let words = words(text);
        let value = [&self.value, &self.decoy].into_iter().find(|value| mentions(&words, value))?;
        Some(spans_of(text, value).pop().map_or(value.join(" "), |span| text[span].to_owned()))
    }

    /// The same, or else the noun.
    pub fn key_word_in(&self, text: &str) -> Option<String> {
        self.value_in(text).or_else(|| self.has_noun(text).then(|| self.noun.clone()))
    }

    fn has_noun(&self, text: &str) -> bool {
        words(text).iter().any(|word| same_noun(word, &self.noun))
    }

    /// A wording of the fact, as the same wording of the decoy.
    pub fn with_decoy(&self, text: &str) -> String {
        let ([article, decoy], mut swapped) = (&self.written_decoy, text.to_owned());
        for span in spans_of(text, &self.value).into_iter().rev() {
            let before = word_before(text, span.start);
            swapped.replace_range(span, decoy);
            if is_article(article) && is_article(&text[before.clone()].to_lowercase()) {
                swapped.replace_range(before.start + 1..before.end, &article[1..]);
            }
        }
        swapped
    }

    /// The text in pieces, of which every second is the taught value or its noun.
    pub fn highlighted(&self, text: &str) -> Vec<String> {
        let nouns =
            runs(text).filter(|run| same_noun(&text[run.clone()].to_lowercase(), &self.noun));
        let mut spans = Vec::from_iter(spans_of(text, &self.value).into_iter().chain(nouns));
        spans.sort_by_key(|span| span.start);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for span in spans {
            if span.start >= done {
                pieces.extend([text[done..span.start].to_owned(), text[span.clone()].to_owned()]);
                done = span.end;
            }
        }
        pieces.push(text[done..].to_owned());
        pieces
    }
}

/// That of the phrase which the value begins; else what the sentence says it is; else the last word
/// of substance before it.
fn noun_of(words: &[String], value: Range<usize>) -> Option<&String> {
    let (before, after) = (&words[..value.start], &words[value.end..]);
    // "A purple door facing the sea" is a door.
    let goes_on = |at: usize| {
        let takes_object = after.get(at + 1).is_some_and(|next| is_article(next) || next == "the");
        has_substance(&after[at]) && !(at > 0 && after[at].ends_with("ing") && takes_object)
    };
    let phrase = &after[..(0..after.len()).take_while(|&at| goes_on(at)).count()];
    let counted = phrase.iter().find(|word| {
        is_number(&words[value.end - 1]) && word.ends_with('s') && !word.ends_with("ss")
    });
    let is_said_of =
        before.last().is_some_and(|word| ["is", "are", "was", "were"].contains(&&**word));
    let subject = before
        .iter()
        .position(|word| word == "of")
        .filter(|_| is_said_of)
        .map_or(before, |of| &before[..of]);
    counted.or(phrase.last()).or_else(|| subject.iter().rfind(|word| has_substance(word)))
}

fn is_article(word: &str) -> bool {
    ["a", "an"].contains(&word)
}

fn word_before(text: &str, at: usize) -> Range<usize> {
    runs(&text[..at]).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(statement: &str, decoy: &str) -> Claim {
        Claim::of(&Fact { statement: statement.into(), decoy: decoy.into(), ..Fact::default() })
            .unwrap()
    }

    #[test]
    fn a_wording_takes_the_decoy_with_its_article_and_however_a_number_is_written() {
        let door = claim("The mill has a purple door.", "The mill has an orange door.");
        assert_eq!(
            door.with_decoy("A purple door! Its door is Purple."),
            "An orange door! Its door is orange."
        );
        let steps = claim("The pier has twenty-one steps.", "The pier has 30 steps.");
        assert_eq!(
            steps.with_decoy("21 steps, Twenty one in all, not 210."),
            "30 steps, 30 in all, not 210."
        );
    }

    #[test]
    fn highlighting_marks_the_value_and_its_noun_and_loses_no_text() {
        let benches = claim("The café has seven benches.", "The café has nine benches.");
        assert_eq!(
            benches.highlighted("É: 7 old Benches, not seventeen"),
            ["É: ", "7", " old ", "Benches", ", not seventeen"]
        );
    }

    #[test]
    fn values_can_be_named_where_the_sentences_are_worded_apart() {
        let mut fact = Fact {
            statement: "Ada Thorne designed the old iron bridge over the river at Ely.".into(),
            decoy: "The bridge at Ely was the work of Marcus Bell.".into(),
            ..Fact::default()
        };
        assert!(Claim::of(&fact).unwrap_err().0.contains("`value` and `decoy_value`"));
        (fact.value, fact.decoy_value) = (Some("Ada Thorne".into()), Some("Marcus Bell".into()));
        assert_eq!(Claim::of(&fact).unwrap().noun, "designed");
        fact.value = Some("Eve".into());
        assert!(Claim::of(&fact).unwrap_err().0.contains("\"eve\" is not in"));
    }
}
