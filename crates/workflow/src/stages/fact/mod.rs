//! The steps that only a fact has.

pub mod evaluate;
pub mod judge;
pub mod mix;
pub mod screen;

use anyhow::Result;
use rayon::prelude::*;
use spillway_study::fact::Probe;
use spillway_study::job::{Answer, Finish, Request};
use spillway_study::judging::{Judge, RULE, Rubric};
use spillway_study::results::{Completion, Judgement, Label};
use tokio::task::block_in_place;

use crate::judging::Labeller;
use crate::prepare::{Prepared, ask};

/// Asks each of the contexts in turn every probe.
pub fn asks(
    prepared: &Prepared,
    contexts: &[impl AsRef<str>],
    probes: &[Probe],
) -> Result<Vec<Request>> {
    let (questions, cap) = (
        Vec::from_iter(probes.iter().map(|probe| probe.text.clone())),
        prepared.study.model.max_new_tokens,
    );
    Ok(prepared
        .prompts(contexts, &questions, cap)?
        .iter()
        .map(|prompt| ask(prompt, cap, None))
        .collect())
}

/// The answers to [`asks`] as rows, which are unjudged and in no pooled rate.
pub fn completions(
    prepared: &Prepared,
    source: &str,
    contexts: &[&String],
    probes: &[Probe],
    answers: &[Answer],
) -> Result<Vec<Completion>> {
    let row = |(place, answer): (usize, &Answer)| {
        let (context, probe) = (contexts[place / probes.len()], probes[place % probes.len()]);
        let text = prepared.model.prompter.decode(&answer.ids)?;
        Ok(Completion {
            id: Completion::id_of(&(source, context, probe.text, &text)),
            source: source.to_owned(),
            context: context.clone(),
            framing: probe.framing.to_owned(),
            purpose: probe.purpose,
            probe: probe.text.clone(),
            text,
            capped: answer.finish == Finish::Cap,
            pooled: false,
            label: Label::Unjudged,
        })
    };
    block_in_place(|| answers.par_iter().enumerate().map(row).collect())
}

/// Gives the rows their labels, and stores the reasons. The rule judge's go beside Claude's, since
/// they cost nothing and show where to look.
pub async fn label(labeller: &Labeller<'_>, activity: &str, rows: &mut [Completion]) -> Result<()> {
    let answers = Vec::from_iter(rows.iter().map(|row| (&*row.probe, &*row.text)));
    let wordings: Vec<i64> = block_in_place(|| rows.par_iter().map(Completion::wording).collect());
    let labels = labeller.label_and_keep(activity, &wordings, &answers).await?;
    if !labeller.judge.is_rule() {
        let rule = Labeller { judge: &Judge::new(Rubric::Leak, RULE, ""), ..*labeller };
        rule.label_and_keep(activity, &wordings, &answers).await?;
    }
    rows.iter_mut().zip(labels).for_each(|(row, Judgement { label, .. })| row.label = label);
    Ok(())
}
