//! A column's rank correlation with leak over one arm's bystanders.

use spillway_stats::{
    Control, Levels, Ranked, Resampling, Sample, Undefined, correlation_p, critical_correlation,
};
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::Diagnostic;

use super::panel::LEAK;
use crate::evidence::{SIGNIFICANCE, clusters, corrected, estimate, resampling};
use crate::frame::{Record, complete, values};

pub struct Correlation<'a> {
    ranked: Ranked,
    n: usize,
    /// Clusters, less the controls and two.
    freedom: f64,
    plan: &'a AnalysisPlan,
}

impl<'a> Correlation<'a> {
    pub fn new(rows: &[&Record], column: &str, given: &[&str], plan: &'a AnalysisPlan) -> Self {
        Self::against(LEAK, rows, column, given, plan)
    }

    /// The plan's controls are always held fixed.
    pub fn against(
        outcome: &str,
        rows: &[&Record],
        column: &str,
        given: &[&str],
        plan: &'a AnalysisPlan,
    ) -> Self {
        let named = plan.controls.iter().map(String::as_str);
        let given = Vec::from_iter(given.iter().copied().chain(named));
        let rows = complete(rows, &[&given[..], &[outcome, column]].concat());
        let sample = Sample {
            outcome: values(&rows, outcome),
            predictor: values(&rows, column),
            controls: given.iter().map(|column| Control::Line(values(&rows, column))).collect(),
            strata: Levels::single(rows.len()),
            clusters: clusters(&rows, plan),
        };
        let freedom = sample.clusters.count as f64 - given.len() as f64 - 2.0;
        Self { ranked: Ranked::new(&sample), n: rows.len(), freedom, plan }
    }

    pub fn point(&self) -> Result<f64, Undefined> {
        self.ranked.correlation()
    }

    /// The adjusted ranks of column and outcome, for each row that has all it needs.
    pub fn residuals(&self) -> Vec<[f64; 2]> {
        if self.n == 0 { Vec::new() } else { self.ranked.residuals() }
    }

    pub fn by(
        &self,
        resampling: Resampling,
        id: &str,
        label: &str,
    ) -> Result<Diagnostic, Undefined> {
        let inference = self.ranked.partial_spearman(resampling).map(estimate);
        Ok(Diagnostic::point(id, label, self.n, self.point()?).with(inference.ok()))
    }

    /// With the plan's kind of interval. As published, p is from t and not from the resamples.
    pub fn tested(&self, id: &str, label: &str) -> Result<Diagnostic, Undefined> {
        let resampling = resampling(self.plan, self.plan.resamples);
        let mut found = self.by(resampling, id, label)?;
        if self.freedom >= 1.0 {
            found.detectable = Some(critical_correlation(self.freedom));
            if resampling != Resampling::Jackknife {
                found.p = Some(correlation_p(found.estimate, self.freedom));
                found.p_is_bound = false;
            }
        }
        Ok(found)
    }

    /// With a p from shuffling the column.
    pub fn shuffled(&self, id: &str, label: &str) -> Result<Diagnostic, Undefined> {
        let test = self.ranked.shuffle_test(10 * self.plan.resamples, self.plan.seed)?;
        let point = Diagnostic::point(id, label, self.n, self.point()?);
        Ok(Diagnostic { p: Some(test.p), p_is_bound: test.p_is_bound, ..point })
    }
}

/// Sets each member's Holm p.
pub fn correct(family: Vec<Option<&mut Diagnostic>>) {
    let holm_ps = corrected(family.iter().map(|member| member.as_ref()?.p));
    for (member, p) in family.into_iter().zip(holm_ps) {
        member.into_iter().for_each(|member| member.holm_p = p);
    }
}

pub fn is_positive(found: &Diagnostic) -> bool {
    found.estimate > 0.0 && found.p.is_some_and(|p| p < SIGNIFICANCE)
}

pub fn survives_holm(found: &Diagnostic) -> bool {
    found.holm_p.is_some_and(|p| p < SIGNIFICANCE)
}
