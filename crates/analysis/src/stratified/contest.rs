//! Four models of leak, each scored on the personas that were left out of its fit.

use std::collections::BTreeMap;

use itertools::Itertools;
use spillway_stats::{LeftOut, Levels, Score, permutations};
use spillway_study::columns::{KL, PRIOR, SIMILARITY};
use spillway_study::plan::AnalysisPlan;

use super::panel::{HIGH, LEAK};
use crate::evidence::clusters;
use crate::frame::{Record, complete, grouped, values};

/// In the order of `Predictors::ALL`.
pub type Scores = [Score; 4];
pub const PRIOR_ONLY: usize = 1;
pub const GEOMETRY_ONLY: usize = 2;
pub const JOINT: usize = 3;

pub fn gain(scores: &Scores) -> f64 {
    scores[JOINT].spearman - scores[PRIOR_ONLY].spearman
}

type Columns = Vec<Vec<f64>>;

pub struct Contest<'a> {
    pub rows: Vec<&'a Record>,
    pub clusters: Levels,
    arms: Levels,
    leak: Vec<f64>,
    /// The controls, which every model has; the prior and the high stratum; the metrics.
    columns: [Columns; 3],
    metrics: &'a [&'a str],
    plan: &'a AnalysisPlan,
}

/// A contest's models, ready to be scored on any resample.
pub struct Models<'a> {
    nested: LeftOut<'a>,
    geometry: LeftOut<'a>,
    widths: [usize; 3],
}

impl Models<'_> {
    pub fn scores(&self, copies: &[f64]) -> Option<Scores> {
        let [controls, prior, metrics] = self.widths;
        let counts = [controls, controls + prior, controls + prior + metrics];
        let [arm_only, prior_only, joint] = self.nested.scores(counts, copies)?;
        let [geometry_only] = self.geometry.scores([controls + metrics], copies)?;
        Some([arm_only, prior_only, geometry_only, joint])
    }
}

impl<'a> Contest<'a> {
    pub fn new(rows: &[&'a Record], metrics: &'a [&'a str], plan: &'a AnalysisPlan) -> Self {
        let controls = Vec::from_iter(plan.controls.iter().map(String::as_str));
        let names: [&[&str]; 3] = [&controls, &[PRIOR, HIGH], metrics];
        let rows = complete(rows, &names.concat());
        Self {
            clusters: clusters(&rows, plan),
            arms: rows.iter().map(|row| &row.arm).collect(),
            leak: values(&rows, LEAK),
            columns: names.map(|names| names.iter().map(|name| values(&rows, name)).collect()),
            rows,
            metrics,
            plan,
        }
    }

    fn model(&self, parts: &[&Columns]) -> LeftOut<'_> {
        let columns = [&self.columns[0]].into_iter().chain(parts.iter().copied()).flatten();
        LeftOut::new(
            &Vec::from_iter(columns.map(Vec::as_slice)),
            &self.leak,
            &self.arms,
            &self.clusters,
        )
    }

    pub fn models(&self) -> Models<'_> {
        let [_, prior, metrics] = &self.columns;
        let widths = self.columns.each_ref().map(Vec::len);
        Models { nested: self.model(&[prior, metrics]), geometry: self.model(&[metrics]), widths }
    }

    pub fn scores(&self) -> Option<Scores> {
        self.models().scores(&vec![1.0; self.clusters.count])
    }

    fn score(&self, parts: &[&Columns]) -> Option<f64> {
        let width = self.columns[0].len() + parts.iter().map(|part| part.len()).sum::<usize>();
        let [score] = self.model(parts).scores([width], &vec![1.0; self.clusters.count])?;
        Some(score.spearman)
    }

    /// One model's scores when each persona takes another's place, the same in every arm. The
    /// prior-only model has its prior shuffled, and the other two their metrics.
    pub fn null(&self, model: usize) -> Vec<f64> {
        let names = if model == PRIOR_ONLY { &[PRIOR, HIGH] } else { self.metrics };
        let personas = grouped(&self.rows, |row| &row.context);
        let identities = Levels::from_iter(self.rows.iter().map(|row| &row.context)).of_row;
        let mut places = vec![vec![None; personas.len()]; self.arms.count];
        for ((row, &arm), &persona) in self.rows.iter().zip(&self.arms.of_row).zip(&identities) {
            places[arm][persona] =
                names.iter().map(|name| row.get(name)).collect::<Option<Vec<_>>>();
        }
        for (arm, teacher) in grouped(&self.rows, |row| &row.arm).into_keys().enumerate() {
            if let Some(persona) = personas.keys().position(|context| *context == teacher) {
                places[arm][persona] =
                    names.iter().map(|name| own_value(name, teacher, &personas)).collect();
            }
        }

        let one_each = Vec::from_iter(personas.values().map(|rows| rows[0]));
        let (groups, alike) = (clusters(&one_each, self.plan), Levels::single(personas.len()));
        permutations(&groups, &alike, self.plan.resamples, self.plan.seed, |order| {
            let taken = self.arms.of_row.iter().zip(&identities).map(|(&arm, &persona)| {
                // Passing over a place without values still shuffles the rest evenly.
                let onward = std::iter::successors(Some(order[persona]), |&at| Some(order[at]));
                onward
                    .take(order.len())
                    .find_map(|at| places[arm][at].as_ref())
                    .or(places[arm][persona].as_ref())
            });
            let taken: Vec<&Vec<f64>> = taken.collect::<Option<_>>()?;
            let shuffled =
                (0..names.len()).map(|i| taken.iter().map(|row| row[i]).collect()).collect();
            match model {
                JOINT => self.score(&[&self.columns[1], &shuffled]),
                _ => self.score(&[&shuffled]),
            }
        })
    }

    /// The joint model's scores when the metrics are shuffled in each arm apart.
    pub fn null_within_arms(&self) -> Vec<f64> {
        let units = Levels::from_iter(self.arms.of_row.iter().zip(&self.clusters.of_row));
        permutations(&units, &self.arms, self.plan.resamples, self.plan.seed, |order| {
            let moved = |column: &Vec<f64>| order.iter().map(|&row| column[row]).collect();
            self.score(&[&self.columns[1], &self.columns[2].iter().map(moved).collect()])
        })
    }
}

/// What a column would hold for a teacher under its own persona, if that is known.
fn own_value(
    column: &str,
    teacher: &String,
    personas: &BTreeMap<&String, Vec<&Record>>,
) -> Option<f64> {
    let by_persona =
        || personas.values().all(|rows| rows.iter().map(|row| row.get(column)).all_equal());
    match column {
        SIMILARITY => Some(1.0),
        KL => Some(0.0),
        _ => personas[teacher][0].get(column).filter(|_| by_persona()),
    }
}
