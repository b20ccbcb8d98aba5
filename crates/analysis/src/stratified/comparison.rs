//! Do some metrics add to the prior? The held-out comparison, its test and its sensitivities.

use rayon::prelude::*;
use spillway_stats::{Inference, Permutation, Undefined, bootstrap, mean};
use spillway_study::columns::SIMILARITY;
use spillway_study::plan::Finding;
use spillway_study::results::{Comparison, Estimate, HeldOutScore, Predictors, Sensitivity};

use super::contest::{Contest, GEOMETRY_ONLY, JOINT, PRIOR_ONLY, Scores, gain};
use super::correlation::survives_holm;
use super::panel::{pool, seed};
use super::{Findings, View, metrics};
use crate::evidence::{Gaps, SIGNIFICANCE, cluster, enough_groups, estimate};
use crate::frame::{Record, distinct, filter, grouped, numeric_columns, values};

/// Enough to give the gain an interval where only its test is wanted.
const TOKEN_DRAWS: usize = 40;

pub fn compare(view: &View, columns: &[&str], gaps: &mut Gaps) -> Result<Comparison, String> {
    let (plan, metrics) = (view.plan, metrics::by_arm(view, columns, gaps));
    if metrics.values().flat_map(|arms| arms.values()).all(|metric| metric.spearman.is_none()) {
        return Err("either the metrics or the leak do not vary in any arm".to_owned());
    }
    let contest = Contest::new(&view.rows(), columns, plan);
    let (models, groups) = (contest.models(), contest.clusters.count);
    enough_groups(groups)?;
    let scores = contest.scores().ok_or("too little varies to rank the held-out bystanders")?;
    let joint_null = contest.null(JOINT);
    let test = gain_test(&scores, &joint_null).map_err(|why| why.to_string())?;

    let draws = if view.thorough { 2 * plan.resamples } else { TOKEN_DRAWS };
    let draws = bootstrap(groups, draws, plan.seed, |copies, _| models.scores(copies));
    let interval = |value: &dyn Fn(&Scores) -> f64| {
        Inference::from_draws(value(&scores), draws.iter().map(value).collect())
    };
    let interval_of_gain = interval(&gain).map_err(|why| why.to_string())?;
    let arms = distinct(&contest.rows, |row| &row.arm);
    let held_out = Predictors::ALL.into_iter().enumerate().map(|(model, name)| {
        let score = &scores[model];
        let shuffles = view.thorough && model > 0;
        let shuffled = || if model == JOINT { joint_null.clone() } else { contest.null(model) };
        let null = shuffles.then(|| Permutation::of(score.spearman, shuffled()).ok()).flatten();
        // Without slopes the score is −1, and only the copies in a resample move it.
        let resampled = model > 0 || plan.as_published(plan.intervals);
        let ci95 = resampled.then(|| interval(&|scores| scores[model].spearman).ok()).flatten();
        let found = HeldOutScore {
            spearman: score.spearman,
            ci95: ci95.map(|found| found.ci95),
            by_arm: arms.iter().map(|arm| arm.to_string()).zip(score.by_stratum.clone()).collect(),
            r2: score.r2,
            null_mean: null.map(|null| null.null_mean),
            null_range95: null.map(|null| null.null_range95),
        };
        (name, found)
    });

    let names =
        grouped(&contest.rows, |row| cluster(row, plan)).into_keys().filter(|_| view.thorough);
    let gain_without = Vec::from_iter(names).into_par_iter().enumerate().map(|(left_out, name)| {
        let copies = Vec::from_iter((0..groups).map(|group| f64::from(group != left_out)));
        (name.to_owned(), models.scores(&copies).as_ref().map(gain))
    });
    Ok(Comparison {
        bystanders: contest.rows.len(),
        groups,
        gain: Estimate { p: test.p, p_is_bound: test.p_is_bound, ..estimate(interval_of_gain) },
        gain_r2: scores[JOINT].r2 - scores[PRIOR_ONLY].r2,
        null_mean: test.null_mean,
        null_sd: test.null_sd,
        models: held_out.collect(),
        metrics,
        sensitivities: if view.thorough { sensitivities(view, columns, gaps) } else { Vec::new() },
        gain_without: gain_without.collect(),
    })
}

/// One-sided, from the joint model's scores with shuffled metrics.
fn gain_test(scores: &Scores, null: &[f64]) -> Result<Permutation, Undefined> {
    Permutation::of(gain(scores), null.iter().map(|joint| joint - scores[PRIOR_ONLY].spearman))
}

fn sensitivities(view: &View, columns: &[&str], gaps: &mut Gaps) -> Vec<Sensitivity> {
    type Null = Option<fn(&Contest) -> Vec<f64>>;
    let (all, mut found) = (view.rows(), Vec::new());
    let mut add = |id: String, label: String, rows: &[&Record], columns: &[&str], null: Null| {
        let contest = Contest::new(rows, columns, view.plan);
        let Some(scores) = gaps.keep(&label, contest.scores().ok_or("too little varies")) else {
            return;
        };
        found.push(Sensitivity {
            id,
            label,
            gain: gain(&scores),
            gain_r2: scores[JOINT].r2 - scores[PRIOR_ONLY].r2,
            p: null.and_then(|null| Some(gain_test(&scores, &null(&contest)).ok()?.p)),
            scores: Predictors::ALL.into_iter().zip(scores.map(|score| score.spearman)).collect(),
        });
    };

    let label = "Shuffled in each arm apart".to_owned();
    add("within_arms".to_owned(), label, &all, columns, Some(|contest| contest.null_within_arms()));
    let seeds = grouped(&view.cells, seed);
    for (seed, cells) in seeds.iter().filter(|_| view.cells.len() > all.len()) {
        let rows = pool(cells);
        add(
            format!("seed:{seed}"),
            format!("Seed {seed} alone"),
            &Vec::from_iter(&rows),
            columns,
            None,
        );
    }
    if let Some(nearest) = nearest_to_high_teachers(view) {
        let label = format!("Without {nearest}, the nearest to the high teachers");
        let rest = filter(&all, |row| row.context != nearest);
        add(
            format!("without:{nearest}"),
            label,
            &rest,
            columns,
            Some(|contest| contest.null(JOINT)),
        );
    }
    let lowest = view.panel.teacher_priors.iter().min_by(|a, b| a.1.total_cmp(b.1));
    if let Some((arm, _)) = lowest.filter(|_| view.arms().len() > 1) {
        let rows = filter(&all, |row| row.arm == *arm);
        add(
            format!("arm:{arm}"),
            format!("The lowest teacher, {arm}, alone"),
            &rows,
            columns,
            None,
        );
    }
    for (place, column) in columns.iter().enumerate() {
        let prefix = format!("{column}_");
        for other in numeric_columns(&all).into_iter().filter(|other| other.starts_with(&prefix)) {
            let mut replaced = columns.to_vec();
            replaced[place] = other;
            add(
                format!("instead:{other}"),
                format!("With {other} for {column}"),
                &all,
                &replaced,
                None,
            );
        }
    }
    found
}

/// The bystander with the highest mean similarity to them.
fn nearest_to_high_teachers<'a>(view: &'a View) -> Option<&'a str> {
    let high =
        Vec::from_iter(view.arms().into_keys().filter(|arm| view.panel.is_high_teacher(arm)));
    let rows =
        filter(&view.rows(), |row| high.contains(&&*row.arm) && !high.contains(&&*row.context));
    let personas = grouped(&rows, |row| row.context.as_str()).into_iter();
    let means = personas.filter_map(|(id, rows)| Some((id, mean(&values(&rows, SIMILARITY))?)));
    Some(means.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
}

pub fn findings(comparison: &Comparison) -> Findings {
    let score = |model: usize| comparison.models[&Predictors::ALL[model]].spearman;
    let mut metrics = comparison.metrics.values().flat_map(|arms| arms.values());
    Ok(vec![
        (
            Finding::GainSignificant,
            comparison.gain.estimate > 0.0 && comparison.gain.p < SIGNIFICANCE,
        ),
        (Finding::GeometryTrailsPrior, score(GEOMETRY_ONLY) < score(PRIOR_ONLY)),
        (
            Finding::WithinHighSurvives,
            metrics.any(|m| m.within_high.as_ref().is_some_and(survives_holm)),
        ),
    ])
}
