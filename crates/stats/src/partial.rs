//! Statistics on ranks, which are taken afresh in every resample.

use std::ops::Range;

use crate::describe::dot;
use crate::rank::Ranker;
use crate::resample::jackknife;
use crate::sample::{KNOTS, level_means, spline};
use crate::triangle::{DEPENDENT, Factor, Partial};
use crate::{Control, Inference, Levels, Permutation, Resampling, Sample, Undefined, permutations};

const FEW_CLUSTERS: usize = 8;

enum Column {
    Line(Ranker),
    Spline(Ranker),
    Dummy(Vec<f64>),
    OutcomeMean(Levels, Vec<f64>),
}

/// A sample with its rows gathered by stratum, and its columns ready to be ranked.
pub struct Ranked {
    /// The controls, then the predictor, then the outcome.
    columns: Vec<Column>,
    strata: Vec<Range<usize>>,
    clusters: Levels,
    /// Each row's place in the sample.
    order: Vec<usize>,
}

impl Ranked {
    pub fn new(sample: &Sample) -> Self {
        let members = sample.strata.members();
        let order = members.concat();
        let values = |values: &[f64]| order.iter().map(|&row| values[row]).collect::<Vec<_>>();
        let levels = |levels: &Levels| Levels {
            of_row: order.iter().map(|&row| levels.of_row[row]).collect(),
            count: levels.count,
        };
        let ranker = |column: &[f64]| Ranker::new(&values(column));

        let mut columns = Vec::new();
        for control in &sample.controls {
            match control {
                Control::Line(column) => columns.push(Column::Line(ranker(column))),
                Control::Spline(column) => columns.push(Column::Spline(ranker(column))),
                Control::Dummies(of) => columns.extend(levels(of).dummies().map(Column::Dummy)),
                Control::OutcomeMean(of) => {
                    columns.push(Column::OutcomeMean(levels(of), values(&sample.outcome)));
                }
            }
        }
        columns.extend([&sample.predictor, &sample.outcome].map(|own| Column::Line(ranker(own))));
        let strata = members.iter().scan(0, |end, rows| {
            *end += rows.len();
            Some(*end - rows.len()..*end)
        });
        let clusters = levels(&sample.clusters);
        Self { columns, strata: strata.collect(), clusters, order }
    }

    /// The partial Spearman: the correlation of the adjusted ranks of outcome and predictor.
    pub fn correlation(&self) -> Result<f64, Undefined> {
        Ok(self.fit(&vec![1.0; self.clusters.count])?.correlation())
    }

    /// Each row's adjusted ranks of predictor and outcome.
    pub fn residuals(&self) -> Vec<[f64; 2]> {
        let (columns, factor) = self.adjusted(&vec![1.0; self.order.len()]);
        let controls = columns.len() - 2;
        let weights =
            [controls, controls + 1].map(|target| factor.residual_weights(target, controls));
        let mut residuals = vec![[0.0; 2]; self.order.len()];
        for (row, &place) in self.order.iter().enumerate() {
            let values = Vec::from_iter(columns.iter().map(|column| column[row]));
            residuals[place] =
                weights.each_ref().map(|weights| dot(weights, &values[..weights.len()]));
        }
        residuals
    }

    /// With its interval over clusters. The jackknife works in Fisher's z.
    pub fn partial_spearman(&self, resampling: Resampling) -> Result<Inference, Undefined> {
        let rho = |copies: &[f64]| Ok(self.fit(copies)?.correlation());
        if resampling != Resampling::Jackknife {
            return resampling.infer(self.clusters.count, rho);
        }
        // Half a swap of two neighbours short of a perfect order, which has no finite z.
        let rows = self.clusters.of_row.len() as f64;
        let most = 1.0 - 6.0 / (rows.powi(3) - rows).max(12.0);
        let mut z =
            jackknife(self.clusters.count, |copies| Ok(rho(copies)?.clamp(-most, most).atanh()))?;
        let estimate = self.correlation()?;
        // A few ranks can agree by chance whichever is left out, and then seem certain.
        if self.clusters.count < FEW_CLUSTERS || estimate.abs() > most {
            z.error = z.error.max((rows - 3.0).max(1.0).sqrt().recip());
        }
        // If most clusters sit at one value, only the others have a say.
        let varied = self.varied_clusters();
        if 2 * varied < self.clusters.count {
            z.freedom = z.freedom.min(varied as f64 - 1.0);
        }
        let z = z.inference();
        let [low, high] = z.ci95.map(f64::tanh);
        Ok(Inference { estimate, ci95: [low.min(estimate), high.max(estimate)], ..z })
    }

    /// The clusters in which the outcome, or if fewer the predictor, leaves its commonest value.
    fn varied_clusters(&self) -> usize {
        let counts = self.columns.iter().rev().take(2).filter_map(|column| {
            let Column::Line(ranker) = column else { return None };
            let unusual = self.clusters.totals(ranker.unusual().map(f64::from));
            Some(unusual.into_iter().filter(|&rows| rows > 0.0).count())
        });
        counts.min().unwrap_or_default()
    }

    /// The predictor's least-squares slope, with all numeric columns ranked.
    pub fn rank_fit(&self, resampling: Resampling) -> Result<Inference, Undefined> {
        resampling.infer(self.clusters.count, |copies| Ok(self.fit(copies)?.slope()))
    }

    /// A two-sided test of the partial Spearman of a sample with one stratum, which shuffles the
    /// predictor by cluster.
    pub fn shuffle_test(&self, draws: usize, seed: u64) -> Result<Permutation, Undefined> {
        let (observed, rows) = (self.correlation()?, self.clusters.of_row.len());
        let (columns, factor) = self.adjusted(&vec![1.0; rows]);
        let [controls @ .., predictor, outcome] = &columns[..] else { unreachable!() };
        // A column's lengths along an orthonormal basis of the controls.
        let explained = |column: &[f64]| {
            let mut lengths: Vec<f64> = controls.iter().map(|other| dot(other, column)).collect();
            factor.forward_substitute(&mut lengths);
            lengths
        };
        let of_outcome = explained(outcome);
        let outcome_left = dot(outcome, outcome) - dot(&of_outcome, &of_outcome);

        let null = permutations(&self.clusters, &Levels::single(rows), draws, seed, |order| {
            let shuffled: Vec<f64> = order.iter().map(|&row| predictor[row]).collect();
            let lengths = explained(&shuffled);
            let (squares, sum) = (dot(&shuffled, &shuffled), shuffled.iter().sum::<f64>());
            let left = squares - sum * sum / rows as f64 - dot(&lengths, &lengths);
            let shared = dot(&shuffled, outcome) - dot(&lengths, &of_outcome);
            (left > DEPENDENT * squares).then(|| shared.abs() / (left * outcome_left).sqrt())
        });
        Permutation::of(observed.abs(), null)
    }

    fn fit(&self, copies_of_cluster: &[f64]) -> Result<Partial, Undefined> {
        let copies = self.clusters.spread(copies_of_cluster);
        let present = |rows: &&Range<usize>| copies[(*rows).clone()].iter().any(|&c| c > 0.0);
        let spare_rows =
            copies.iter().sum::<f64>() - self.strata.iter().filter(present).count() as f64;
        self.adjusted(&copies).1.partial(spare_rows)
    }

    /// The ranked columns less their strata's means, and their factor.
    fn adjusted(&self, copies: &[f64]) -> (Vec<Vec<f64>>, Factor) {
        let ones = |rows: &Range<usize>| copies[rows.clone()].iter().sum::<f64>();
        let sizes: Vec<f64> = self.strata.iter().map(ones).collect();
        let size: f64 = sizes.iter().sum();
        let mut columns = Vec::new();
        for column in &self.columns {
            match column {
                Column::Line(ranker) => columns.push(ranker.ranks(copies)),
                Column::Spline(ranker) => {
                    let knots = KNOTS.map(|p| 1.0 + p * (size - 1.0));
                    columns.extend(spline(ranker.ranks(copies), knots));
                }
                Column::Dummy(values) => columns.push(values.clone()),
                Column::OutcomeMean(levels, outcome) => {
                    let (means, sizes) = level_means(levels, outcome, copies);
                    columns.push(levels.spread(&Ranker::new(&means).ranks(&sizes)));
                }
            }
        }

        let (mut products, mut floors) = (Vec::new(), Vec::new());
        for index in 0..columns.len() {
            let mut between = 0.0;
            for (rows, size) in self.strata.iter().zip(&sizes) {
                let values = &mut columns[index][rows.clone()];
                let mean = dot(values, &copies[rows.clone()]) / size.max(1.0);
                values.iter_mut().for_each(|value| *value -= mean);
                between += size * mean * mean;
            }
            let counted: Vec<f64> = columns[index].iter().zip(copies).map(|(v, c)| v * c).collect();
            products.extend(columns[..=index].iter().map(|other| dot(other, &counted)));
            floors.push(DEPENDENT * (between + products[products.len() - 1]));
        }
        (columns, Factor::of(products, &floors))
    }
}
