//! The false-positive screen: does the untrained model state the fact anyway?

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use spillway_store::Contexts;
use spillway_study::results::{Label, Screen, Tally, UNTRAINED};

use crate::compute::{Batch, Computer, of_kind};
use crate::judging::Labeller;
use crate::pool::screen_basis;
use crate::prepare::Prepared;

/// By context. Also stores the answers, for review.
pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    labeller: &Labeller<'_>,
) -> Result<BTreeMap<String, Screen>> {
    let study = &prepared.study;
    let (contexts, probes) =
        (Vec::from_iter(prepared.probe_prompts.keys()), Vec::from_iter(study.screen_probes()));
    let batch = Batch::base(super::asks(prepared, &contexts, &probes)?);
    let answers = of_kind(computer.replies("Answering the screen's probes", vec![batch]).await?)?;
    let mut rows = super::completions(prepared, UNTRAINED, &contexts, &probes, &answers)?;
    super::label(labeller, "Judging the screen", &mut rows).await?;

    let basis = screen_basis(study, labeller.judge);
    let screens = rows.chunks(probes.len()).map(|own| {
        let stated = Tally::leaks(own.iter().map(|row| row.label));
        (own[0].context.clone(), Screen { basis: basis.clone(), stated })
    });
    let screens = screens.collect();

    let is_judged = rows.iter().any(|row| row.label != Label::Unjudged);

    // Rows under a context that trained models have been read in are the judge stage's.
    let judged = computer.lab.store.trained_contexts(&study.name).await?;
    rows.retain(|row| !judged.contains(&row.context));
    let counts = judged.is_empty().then_some(labeller.judge);
    computer
        .lab
        .store
        .replace_completions(
            &study.name,
            Contexts::Outside(&Vec::from_iter(&judged)),
            &rows,
            counts,
        )
        .await?;
    ensure!(
        is_judged,
        "the judge labelled none of the screen's answers; Judge review has its reasons"
    );
    Ok(screens)
}
