//! One predictor against one outcome, at matched similarity.

use spillway_stats::{
    Control, CrossValidation, Dealing, HeldOut, Levels, Ranked, Sample, Undefined, sorted,
    tobit_fit,
};
use spillway_study::columns::{PRIOR, SATURATED, SIMILARITY};
use spillway_study::plan::{AnalysisPlan, Effect, Family};
use spillway_study::results::{Estimate, Ladder, Outcome, OutcomeStatistics};

use crate::evidence::{Gaps, clusters, estimate, resampling};
use crate::frame::{Record, complete, values};

#[derive(Clone)]
pub struct Test<'a> {
    pub plan: &'a AnalysisPlan,
    pub outcome: Outcome,
    /// Put before the outcome's column for another reading of it.
    pub prefix: &'a str,
    pub predictor: &'a str,
    pub similarity: Option<&'a str>,
    pub controls: Vec<&'a str>,
}

/// A test's statistics, and its gain under each random fold assignment.
pub type Tested = (OutcomeStatistics, Vec<f64>);

impl<'a> Test<'a> {
    pub fn of_prior(outcome: Outcome, plan: &'a AnalysisPlan) -> Self {
        let controls = plan.controls.iter().map(String::as_str).collect();
        Self { plan, outcome, prefix: "", predictor: PRIOR, similarity: Some(SIMILARITY), controls }
    }

    pub fn given(&self, control: &'a str) -> Self {
        Self { controls: [&self.controls[..], &[control]].concat(), ..self.clone() }
    }

    pub fn column(&self) -> String {
        format!("{}{}", self.prefix, self.outcome.id())
    }

    /// The rows that have all that it needs. The other methods take only such rows.
    pub fn usable<'r>(&self, rows: &[&'r Record]) -> Vec<&'r Record> {
        let column = self.column();
        let needed = [&column, self.predictor].into_iter().chain(self.similarity);
        complete(rows, &Vec::from_iter(needed.chain(self.controls.iter().copied())))
    }

    fn sample(&self, rows: &[&Record], for_correlation: bool) -> Sample {
        let published = self.plan.as_published(self.plan.adjustment);
        let shape = if published { Control::Line } else { Control::Spline };
        let held = self.similarity.into_iter().chain(self.controls.iter().copied());
        let mut controls = Vec::from_iter(held.map(|column| shape(values(rows, column))));

        let sources = Levels::from_iter(rows.iter().map(|row| &row.source));
        let strata = match (published, for_correlation, self.outcome.family()) {
            (false, ..) | (true, false, Family::Marker) => sources,
            (true, true, _) => {
                controls.push(Control::OutcomeMean(sources));
                rows.iter().map(|row| row.band).collect()
            }
            (true, false, Family::Fact) => {
                controls.push(Control::Dummies(rows.iter().map(|row| &row.seed).collect()));
                rows.iter().map(|row| &row.arm).collect()
            }
        };
        let (outcome, predictor) = (values(rows, &self.column()), values(rows, self.predictor));
        Sample { outcome, predictor, controls, strata, clusters: clusters(rows, self.plan) }
    }

    pub fn ranked(&self, rows: &[&Record]) -> Ranked {
        Ranked::new(&self.sample(rows, true))
    }

    /// Each usable row, with its adjusted ranks of predictor and outcome.
    pub fn residuals<'r>(&self, rows: &[&'r Record]) -> Vec<(&'r Record, [f64; 2])> {
        let rows = self.usable(rows);
        let residuals = if rows.is_empty() { Vec::new() } else { self.ranked(&rows).residuals() };
        rows.into_iter().zip(residuals).collect()
    }

    pub fn partial_spearman(&self, rows: &[&Record], draws: usize) -> Result<Estimate, Undefined> {
        self.ranked(rows).partial_spearman(resampling(self.plan, draws)).map(estimate)
    }

    /// The partial Spearman with the sources as the units that are resampled. An arm's seeds are
    /// one unit, except as published.
    pub fn over_sources(&self, rows: &[&Record]) -> Result<Estimate, String> {
        let by_seed = self.plan.as_published(self.plan.clusters);
        let clusters =
            rows.iter().map(|row| if by_seed { &row.source } else { &row.arm }).collect();
        let ranked = Ranked::new(&Sample { clusters, ..self.sample(rows, true) });
        match ranked.partial_spearman(resampling(self.plan, self.plan.resamples)) {
            Ok(found) => Ok(estimate(found)),
            Err(Undefined::TooFewClusters) if !by_seed => {
                Err("it needs 3 sources, counting an arm's seeds as one".to_owned())
            }
            Err(why) => Err(why.to_string()),
        }
    }

    fn cross_validation(&self, rows: &[&Record]) -> CrossValidation {
        let plan = self.plan;
        CrossValidation {
            dealing: if plan.as_published(plan.folds) {
                Dealing::BySize
            } else {
                Dealing::Shuffled
            },
            folds: rows.iter().map(|row| row.fold.as_ref()).collect(),
            seed: plan.seed,
        }
    }

    /// The out-of-fold R² without the predictor and with it.
    pub fn scores(&self, rows: &[&Record]) -> Result<[f64; 2], Undefined> {
        Ok(HeldOut::new(&self.sample(rows, false), &self.cross_validation(rows))?.scores)
    }

    /// Not yet classified, and without diagnostics.
    pub fn run(&self, rows: &[&Record]) -> Tested {
        let (rows, mut gaps) = (&self.usable(rows), Gaps::default());
        let (sample, folds, draws) =
            (self.sample(rows, false), self.cross_validation(rows), self.plan.resamples);
        let partial_spearman = gaps.keep("Partial Spearman", self.partial_spearman(rows, draws));

        let held_out = HeldOut::new(&sample, &folds);
        let gain = held_out.as_ref().map_err(|why| *why).and_then(|it| it.bootstrapped(draws));
        let by_assignment = held_out.as_ref().map(HeldOut::gain_by_assignment).unwrap_or_default();
        let range = sorted(by_assignment.iter().copied());
        let alone = Self { similarity: None, ..self.clone() }.scores(rows);
        let ladder = held_out.ok().zip(alone.ok()).map(|(held_out, [_, without_similarity])| {
            let [without_predictor, with_both] = held_out.scores;
            let gain_from_similarity = with_both - without_similarity;
            Ladder { without_predictor, without_similarity, with_both, gain_from_similarity }
        });

        let resampling = resampling(self.plan, draws);
        let statistics = OutcomeStatistics {
            cells: rows.len(),
            groups: sample.clusters.count,
            partial_spearman,
            holm_p: None,
            delta_cv_r2: gaps.keep("Held-out gain", gain.map(estimate)),
            delta_cv_r2_range: range.first().zip(range.last()).map(|(low, high)| [*low, *high]),
            cv_r2: ladder,
            pinned_fit: match self.outcome {
                Outcome::LogpShift => {
                    let saturated = format!("{}{SATURATED}", self.prefix);
                    let censored = Vec::from_iter(rows.iter().map(|row| row.is(&saturated)));
                    gaps.keep("Tobit fit", tobit_fit(&sample, &censored, resampling).map(estimate))
                }
                Outcome::MarginShift | Outcome::TfShift => {
                    gaps.keep("Rank fit", Ranked::new(&sample).rank_fit(resampling).map(estimate))
                }
                _ => None,
            },
            effect: Effect::Indeterminate,
            diagnostics: Vec::new(),
            not_computed: gaps.0,
        };
        (statistics, by_assignment)
    }
}
