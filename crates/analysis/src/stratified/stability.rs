//! Whether each verdict holds on other views of the cells.

use std::collections::BTreeSet;

use spillway_study::columns::IN_TRAINING_MIX;
use spillway_study::results::{Stability, StratifiedAnalysis};

use super::View;
use super::panel::seed;
use crate::evidence::{Gaps, needs};
use crate::frame::grouped;

/// A check with several views reports the first on which a verdict changes.
pub fn add(
    all: &View,
    inherited: Option<&[String]>,
    analysis: &mut StratifiedAnalysis,
    gaps: &mut Gaps,
) {
    let without = |contexts: &BTreeSet<&str>| {
        let view = all.keeping(|r| !contexts.contains(&*r.context), |_| true);
        let fewer = view.cells.len() < all.cells.len();
        fewer.then(|| vec![view]).ok_or("that would leave out no cell".to_owned())
    };
    let seeds = grouped(&all.cells, seed)
        .into_keys()
        .map(|id| all.keeping(|r| seed(r) != id, |r| seed(r) != id));
    let several = all.cells.len() > all.pooled.len();
    let mut checks = vec![
        (
            "With each seed left out in turn",
            several.then(|| seeds.collect()).ok_or("each arm has one seed".to_owned()),
        ),
        (
            "Without contexts from the training mix",
            needs(&all.cells, &[IN_TRAINING_MIX]).and_then(|()| without(&all.trained_on)),
        ),
    ];
    checks.extend(inherited.map(|contexts| {
        (
            "On this round's new contexts alone",
            without(&contexts.iter().map(String::as_str).collect()),
        )
    }));

    for (check, views) in checks {
        let name = check.to_lowercase();
        let Some(views) = gaps.keep(format!("The verdicts {name}"), views) else { continue };
        let found = Vec::from_iter(views.iter().map(View::analyse));
        for (question, main) in
            analysis.verdicts.iter().filter(|(_, verdict)| verdict.row.is_some())
        {
            let differing = found.iter().filter(|other| other.verdicts[question].id != main.id);
            let differs = differing.min_by_key(|other| other.verdicts[question].row.is_none());
            let StratifiedAnalysis { verdicts, cells, .. } = differs.unwrap_or(&found[0]);
            let (verdict, cells, holds) = (&verdicts[question], *cells, differs.is_none());
            match verdict.row {
                None => gaps.0.push(format!(
                    "“{}” {name}. {}",
                    question.label(),
                    verdict.text.trim_end_matches('.')
                )),
                Some(_) => {
                    let stability = Stability {
                        check: check.to_owned(),
                        cells,
                        verdict: verdict.id.clone(),
                        holds,
                    };
                    analysis.stability.entry(*question).or_default().push(stability);
                }
            }
        }
    }
}
