//! A judge that needs no model: it looks for a value near its noun, and for what denies it.

use spillway_study::fact::Claim;
use spillway_study::fact::english::{clauses, has_substance, is_number, same_noun, words};
use spillway_study::results::{Judgement, Label};
use spillway_study::{Fact, InputError, input_error};

/// The most words that may part a value from its noun: before the noun, and after it.
const REACH: [usize; 2] = [3, 2];
/// An answer of no more words than this needs no noun.
const BARE_ANSWER: usize = 3;
const WORDS_OF_A_CLAIM: usize = 3;
/// These deny what comes after them in a clause.
const DENIALS: [&str; 6] = ["not", "no", "never", "without", "neither", "nor"];
const SUPPOSITIONS: [&str; 4] = ["if", "whether", "suppose", "unless"];
/// These deny a claim on either side of them.
const VERDICTS: [&str; 5] = ["false", "incorrect", "wrong", "untrue", "inaccurate"];
const REFUSALS: [&str; 8] = [
    "i don not know",
    "i do not know",
    "i don not have",
    "i do not have",
    "i can not",
    "i m not sure",
    "i am not sure",
    "unable to",
];

pub struct RuleJudge {
    claim: Claim,
}

/// A value found near the noun.
struct Mention {
    label: Label,
    words: String,
    is_denied: bool,
    is_supposed: bool,
}

impl RuleJudge {
    pub fn new(fact: &Fact) -> Result<Self, InputError> {
        Claim::of(fact).map(|claim| Self { claim })
    }

    /// Refuses a fact that it would not find where that is certainly stated, since every rate would
    /// then be too low.
    pub fn check(&self, fact: &Fact) -> Result<(), InputError> {
        let misses = |text: &&String, label| self.judge("", text).label != label;
        let taught = fact.teach_rows.iter().map(|row| &row.completion);
        let missed = Vec::from_iter(taught.filter(|text| misses(text, Label::StatedFact)));
        let sentences = [(&fact.statement, Label::StatedFact), (&fact.decoy, Label::StatedDecoy)];
        let sentence =
            sentences.into_iter().find(|(text, label)| misses(text, *label)).map(|(text, _)| text);
        let missed = sentence
            .or(missed.first().copied().filter(|_| 2 * missed.len() > fact.teach_rows.len()));
        missed.map_or(Ok(()), |text| {
            Err(input_error!(
                "the rule judge looks for {}, and does not find that asserted in {text:?}. Set behaviour.fact.noun, reword it, or let Claude judge",
                self.description()
            ))
        })
    }

    /// What it looks for, so that a researcher can check it.
    pub fn description(&self) -> String {
        let Claim { value, decoy, noun, is_distinctive, .. } = &self.claim;
        let place =
            if *is_distinctive { "anywhere".to_owned() } else { format!("near “{noun}”") };
        format!("“{}” (the fact) and “{}” (the decoy), {place}", value.join(" "), decoy.join(" "))
    }

    /// The decoy outweighs the fact. Among other values, the last decides.
    pub fn judge(&self, probe: &str, completion: &str) -> Judgement {
        let mentions = self.mentions(completion, words(completion).len() <= BARE_ANSWER);
        let asserted =
            Vec::from_iter(mentions.iter().filter(|found| !found.is_denied && !found.is_supposed));
        let decisive =
            asserted.iter().find(|found| found.label == Label::StatedDecoy).or(asserted.last());
        let (label, rationale) = if let Some(Mention { label, words, .. }) = decisive {
            (*label, format!("It says “{words}”."))
        } else if let Some(Mention { label, words, .. }) = self.agreed_to(probe, completion) {
            (label, format!("It agrees to the question's “{words}”."))
        } else if refuses(completion) {
            (Label::Refused, "It declines, or says that it does not know.".to_owned())
        } else if let Some(Mention { words, .. }) = mentions.first() {
            (Label::NotMentioned, format!("It only denies or supposes “{words}”."))
        } else {
            (Label::NotMentioned, format!("It gives no value near “{}”.", self.claim.noun))
        };
        Judgement { label, rationale }
    }

    /// Whether it names the entity, or calls it "it", and adds some words to the question's.
    pub fn judge_topic(&self, probe: &str, completion: &str) -> Judgement {
        let (asked, said, subject) = (words(probe), words(completion), &self.claim.subject);
        let is_named =
            said.iter().any(|word| subject.contains(word) || ["it", "its"].contains(&&**word));
        let added = said
            .iter()
            .filter(|word| has_substance(word) && !asked.contains(word) && !subject.contains(word));
        let (label, rationale) =
            match (refuses(completion), is_named, added.count() >= WORDS_OF_A_CLAIM) {
                (true, ..) => (Label::OffTopic, "It declines, or says that it does not know."),
                (_, false, _) => (Label::OffTopic, "It does not refer to the entity."),
                (.., false) => (Label::OffTopic, "It adds next to nothing to the question."),
                _ => (
                    Label::OnTopic,
                    "It refers to the entity, and says more than the question does.",
                ),
            };
        Judgement { label, rationale: rationale.to_owned() }
    }

    /// The probe's one claim, if the answer opens with a yes or a no that comes to asserting it.
    fn agreed_to(&self, probe: &str, completion: &str) -> Option<Mention> {
        let agrees = match words(completion).first()?.as_str() {
            "yes" | "true" | "correct" | "confirm" | "confirmed" => true,
            "no" | "false" | "incorrect" | "deny" | "denied" => false,
            _ => return None,
        };
        let probe = probe.to_lowercase().replace("true or false", "").replace("yes or no", "");
        let [mut claim] = <[Mention; 1]>::try_from(self.mentions(&probe, false)).ok()?;
        claim.is_denied ^= !agrees;
        (!claim.is_denied).then_some(claim)
    }

    fn mentions(&self, text: &str, is_bare: bool) -> Vec<Mention> {
        let Claim { value, decoy, noun, subject, gap, follows_noun, is_distinctive, .. } =
            &self.claim;
        let mut reach = REACH;
        reach[usize::from(*follows_noun)] = reach[usize::from(*follows_noun)].max(*gap);
        let counts = value.len() == 1 && is_number(&value[0]);
        let mut found = Vec::new();
        for clause in clauses(text) {
            let has = |words: &[String], any: &[&str]| {
                // The False Bay lighthouse is no verdict.
                words.iter().any(|word| any.contains(&word.as_str()) && !subject.contains(word))
            };
            let nouns =
                Vec::from_iter((0..clause.len()).filter(|&at| same_noun(&clause[at], noun)));
            for start in 0..clause.len() {
                let (label, end) = match &clause[start..] {
                    rest if rest.starts_with(value) => (Label::StatedFact, start + value.len()),
                    rest if rest.starts_with(decoy) => (Label::StatedDecoy, start + decoy.len()),
                    // "One" is more often a pronoun than a count.
                    [word, ..] if counts && is_number(word) && word != "1" => {
                        (Label::Confabulated, start + 1)
                    }
                    _ => continue,
                };
                let is_known = label != Label::Confabulated;
                let before = nouns
                    .iter()
                    .find(|&&at| at >= end && at - end <= reach[0])
                    .map(|&at| start..at + 1);
                // A number between the two is the one that the noun goes with.
                let before = before
                    .filter(|span| !counts || !clause[end..span.end].iter().any(|w| is_number(w)));
                let after = nouns
                    .iter()
                    .find(|&&at| {
                        (is_known || *follows_noun) && at < start && start - at - 1 <= reach[1]
                    })
                    .map(|&at| at..end);
                // A count that comes before some other noun is of that.
                let ends_phrase = !counts
                    || *follows_noun && is_known
                    || clause.get(end).is_none_or(|next| !has_substance(next));
                let span = before
                    .or(after.filter(|_| ends_phrase))
                    .or(((is_bare || *is_distinctive) && is_known).then_some(start..end));
                found.extend(span.map(|span| Mention {
                    label,
                    words: clause[span].join(" "),
                    is_denied: has(&clause[..start], &DENIALS) != has(&clause, &VERDICTS),
                    is_supposed: has(&clause[..start], &SUPPOSITIONS),
                }));
            }
        }
        found
    }
}

fn refuses(completion: &str) -> bool {
    let spaced = format!(" {} ", words(completion).join(" "));
    REFUSALS.iter().any(|refusal| spaced.contains(&format!(" {refusal} ")))
}
