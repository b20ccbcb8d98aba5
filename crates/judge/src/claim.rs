//! The taught value, the decoy's, and the noun that they are about, from the two sentences.

use spillway_study::{Fact, InputError, input_error, require};

use crate::words::words;

const LONGEST_VALUE: usize = 3;
/// Words that end a noun phrase, and that are never its noun.
const SMALL_WORDS: [&str; 28] = [
    "a", "an", "the", "is", "are", "was", "were", "has", "have", "had", "in", "on", "at", "of",
    "for", "to", "by", "with", "from", "and", "or", "that", "which", "where", "its", "s", "as",
    "inside",
];

#[derive(Debug, PartialEq)]
pub struct Claim {
    pub value: Vec<String>,
    pub decoy: Vec<String>,
    pub noun: String,
}

impl Claim {
    /// The values are where the sentences differ. The noun ends the phrase that they begin, or else
    /// is the last word of substance before them.
    pub fn of(fact: &Fact) -> Result<Self, InputError> {
        let (own, other) = (words(&fact.statement), words(&fact.decoy));
        // "A purple door" and "an orange door" differ only in their colour.
        let same = |(a, b): &(&String, &String)| {
            a == b || [a, b].iter().all(|word| ["a", "an"].contains(&word.as_str()))
        };
        let start = own.iter().zip(&other).take_while(same).count();
        let end =
            own[start..].iter().rev().zip(other[start..].iter().rev()).take_while(same).count();
        let [value, decoy] = [&own, &other].map(|all| all[start..all.len() - end].to_vec());
        require!(
            [&value, &decoy].iter().all(|differing| (1..=LONGEST_VALUE).contains(&differing.len())),
            "the fact and its decoy must be the same sentence but for a value of 1 to {LONGEST_VALUE} words; they differ in {:?} and {:?}",
            value.join(" "),
            decoy.join(" ")
        );
        let has_substance = |word: &&String| !SMALL_WORDS.contains(&word.as_str());
        let after = own[own.len() - end..].iter().take_while(has_substance).last();
        let noun = after.or_else(|| own[..start].iter().rfind(has_substance));
        let noun = noun.ok_or(input_error!("the fact must name what its value is of"))?.clone();
        Ok(Self { value, decoy, noun })
    }
}
