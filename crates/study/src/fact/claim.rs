//! The taught value, the decoy's, and the noun that they are about.

use std::ops::Range;

use super::Fact;
use super::english::{has_substance, mentions, runs, same_noun, spans_of, words};
use crate::{InputError, input_error, require};

const LONGEST_VALUE: usize = 6;

/// In the form that [`words`] gives.
#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub value: Vec<String>,
    pub decoy: Vec<String>,
    pub noun: String,
    /// The statement's other words of substance.
    pub subject: Vec<String>,
    /// The decoy's value as it is written, and the word before it.
    written_decoy: [String; 2],
}

impl Claim {
    /// The values are where the sentences differ. The noun ends the phrase that they begin, or else
    /// is the last word of substance before them.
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

        let after = own[at + value.len()..].iter().take_while(|word| has_substance(word)).last();
        let noun = after.or_else(|| own[..at].iter().rfind(|word| has_substance(word))).cloned();
        let noun = fact.noun.as_deref().map_or(noun, |given| words(given).pop());
        let noun = noun.ok_or(input_error!("the fact must name what its value is of"))?;
        let subject = own.iter().filter(|w| has_substance(w) && !value.contains(w) && **w != noun);
        let before = word_before(&fact.decoy, written.start);
        Ok(Self {
            subject: subject.cloned().collect(),
            written_decoy: [before, written].map(|span| fact.decoy[span].to_owned()),
            value,
            decoy,
            noun,
        })
    }

    pub fn has_value(&self, text: &str) -> bool {
        mentions(&words(text), &self.value)
    }

    /// The value or the decoy's, if the text has either.
    pub fn value_in(&self, text: &str) -> Option<String> {
        let words = words(text);
        [&self.value, &self.decoy]
            .into_iter()
            .find(|value| mentions(&words, value))
            .map(|value| value.join(" "))
    }

    /// The same, or else the noun.
    pub fn key_word_in(&self, text: &str) -> Option<String> {
        self.value_in(text).or_else(|| self.has_noun(text).then(|| self.noun.clone()))
    }

    pub fn has_noun(&self, text: &str) -> bool {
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
