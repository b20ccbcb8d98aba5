//! Is the prior only a sign that a persona talks about the subject anyway?

use spillway_stats::{mean, median, pearson, standard_deviation};
use spillway_study::columns::{BASE_LENGTH, BASE_ON_TOPIC, PRIOR};
use spillway_study::plan::Finding;
use spillway_study::results::Engagement;

use super::arms::{Arms, correct_over_arms, every_and_some};
use super::correlation::Correlation;
use super::panel::{LEAK, leak_by_terciles};
use super::{Findings, View};
use crate::evidence::{Gaps, needs};
use crate::frame::{Record, complete, grouped, paired, values};

/// Past this |r| with the prior, partial correlations mean nothing and only terciles are given.
const INSEPARABLE: f64 = 0.85;
pub const PRIOR_PARTIAL: &str = "given_engagement";
const REVERSE_PARTIAL: &str = "on_topic_given_prior";

/// Adds the two partial correlations to each informative arm.
pub fn analyse(view: &View, arms: &mut Arms, gaps: &mut Gaps) -> Result<Engagement, String> {
    needs(&view.rows(), &[BASE_LENGTH, BASE_ON_TOPIC])?;
    let by_persona = grouped(&complete(&view.rows(), &[BASE_ON_TOPIC]), |row| &row.context);
    let personas = Vec::from_iter(by_persona.values().map(|rows| {
        let mut persona = Record::clone(rows[0]);
        persona.set(LEAK, mean(&values(rows, LEAK)));
        persona
    }));
    let personas = Vec::from_iter(&personas);
    let [priors, shares] = paired(&personas, [PRIOR, BASE_ON_TOPIC]);
    let errors = shares.iter().map(|p| (p * (1.0 - p) / view.rules.on_topic_rows as f64).sqrt());
    let (spread, noise) =
        standard_deviation(&shares).zip(median(errors)).ok_or("there is only one persona")?;
    let engagement = Engagement {
        pearson_with_prior: pearson(&priors, &shares),
        standard_deviation: spread,
        median_standard_error: noise,
        reliable: spread > 1e-12 && spread >= 2.0 * noise,
        leak_by_prior: leak_by_terciles(&personas, PRIOR, view.plan.procedure),
        leak_by_on_topic: leak_by_terciles(&personas, BASE_ON_TOPIC, view.plan.procedure),
    };
    if is_inseparable(&engagement) {
        gaps.note(
            "The engagement partials",
            format!("prior and on-topic share correlate beyond ±{INSEPARABLE}"),
        );
        return Ok(engagement);
    }

    let partials: [(_, _, _, &[&str]); 2] = [
        (PRIOR_PARTIAL, "Given length and on-topic share", PRIOR, &[BASE_LENGTH, BASE_ON_TOPIC]),
        (REVERSE_PARTIAL, "The on-topic share, given the prior", BASE_ON_TOPIC, &[PRIOR]),
    ];
    for (id, label, column, given) in partials {
        for ((name, rows), arm) in view.arms().into_iter().zip(arms.values_mut()) {
            if arm.informative {
                let found = Correlation::new(&rows, column, given, view.plan).tested(id, label);
                arm.diagnostics.extend(gaps.keep(format!("Arm {name}. {label}"), found));
            }
        }
        correct_over_arms(arms, id);
    }
    Ok(engagement)
}

fn is_inseparable(engagement: &Engagement) -> bool {
    engagement.pearson_with_prior.is_some_and(|r| r.abs() > INSEPARABLE)
}

pub fn findings(engagement: &Engagement, arms: &Arms) -> Findings {
    let inseparable = is_inseparable(engagement);
    let (every, some) = match every_and_some(arms, PRIOR_PARTIAL) {
        Err(reason) if engagement.reliable && !inseparable => return Err(reason),
        found => found.unwrap_or_default(),
    };
    Ok(vec![
        (Finding::CovariateReliable, engagement.reliable),
        (Finding::CovariateCollinear, inseparable),
        (Finding::PriorSurvivesInEveryArm, every),
        (Finding::PriorSurvivesInSomeArm, some),
        (
            Finding::EngagementInSomeArm,
            every_and_some(arms, REVERSE_PARTIAL).is_ok_and(|(_, some)| some),
        ),
    ])
}
