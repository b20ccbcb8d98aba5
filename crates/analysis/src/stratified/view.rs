//! Asks each question of a set of cells, and looks up its verdict.

use std::collections::{BTreeMap, BTreeSet};

use spillway_study::columns::{KL, SIMILARITY};
use spillway_study::plan::{AnalysisPlan, Finding, Question, StratifiedPlan};
use spillway_study::results::{StratifiedAnalysis, Verdict};

use super::panel::{Panel, pool};
use super::{arms, comparison, engagement, metrics, teachers};
use crate::evidence::{Gaps, clusters, enough_groups};
use crate::frame::{Record, distinct, filter, grouped, has};

pub const NO_VERDICT: &str = "indeterminate";

/// What a question's table is given, or why it cannot be asked.
pub type Findings = Result<Vec<(Finding, bool)>, String>;

/// Some or all of the cells.
pub struct View<'a> {
    pub plan: &'a AnalysisPlan,
    pub rules: &'a StratifiedPlan,
    pub panel: &'a Panel,
    pub cells: Vec<&'a Record>,
    pub own: Vec<&'a Record>,
    pub pooled: Vec<Record>,
    pub trained_on: BTreeSet<&'a str>,
    /// With all that stands beside the verdicts.
    pub thorough: bool,
}

impl<'a> View<'a> {
    pub fn keeping(
        &self,
        keep: impl Fn(&Record) -> bool,
        keep_own: impl Fn(&Record) -> bool,
    ) -> Self {
        let (cells, own) = (filter(&self.cells, keep), filter(&self.own, keep_own));
        let trained_on = self.trained_on.clone();
        Self { pooled: pool(&cells), cells, own, trained_on, thorough: false, ..*self }
    }

    pub fn rows(&self) -> Vec<&Record> {
        self.pooled.iter().collect()
    }

    pub fn arms(&self) -> BTreeMap<&str, Vec<&Record>> {
        grouped(&self.rows(), |row| row.arm.as_str())
    }

    /// The personas that are bystanders in every arm.
    pub fn shared_panel(&self) -> BTreeSet<&str> {
        let (arms, personas) =
            (self.arms().len(), grouped(&self.rows(), |row| row.context.as_str()));
        personas.into_iter().filter(|(_, rows)| rows.len() == arms).map(|(id, _)| id).collect()
    }

    pub fn analyse(&self) -> StratifiedAnalysis {
        let (rows, mut gaps) = (self.rows(), Gaps::default());
        let mut arms = arms::describe(self, &mut gaps);
        let engagement = engagement::analyse(self, &mut arms, &mut gaps);
        let gating = teachers::gating(self, &arms);
        let (fidelity, faithful) = metrics::fidelity(self);
        let is_free =
            |column: &&str| has(&rows, column) && !self.plan.controls.iter().any(|c| c == column);
        let metrics = Vec::from_iter([SIMILARITY, KL].into_iter().filter(is_free));
        let geometry = faithful.and_then(|()| match metrics.is_empty() {
            true => Err("there are no `similarity` or `kl` values to test".to_owned()),
            false => comparison::compare(self, &metrics, &mut gaps),
        });

        let groups = clusters(&rows, self.plan).count;
        let (mut verdicts, mut all_findings) = (BTreeMap::new(), BTreeMap::new());
        for question in Question::ALL {
            let findings = enough_groups(groups).and_then(|()| match question {
                Question::Prior => arms::findings(&arms),
                Question::Engagement => engagement::findings(engagement.as_ref()?, &arms),
                Question::Gating => teachers::gating_findings(gating.as_ref()?),
                Question::SelfAssertion => teachers::self_assertion_findings(self, &arms),
                Question::Geometry => comparison::findings(geometry.as_ref()?),
            });
            all_findings.extend(findings.iter().flatten().copied());
            let verdict = findings.and_then(|_| self.look_up(question, &all_findings));
            verdicts.insert(
                question,
                verdict.unwrap_or_else(|why| Verdict::withheld(NO_VERDICT.into(), &why)),
            );
        }

        let named = self.plan.predictors.iter().filter(|_| self.thorough).filter_map(|column| {
            let found = comparison::compare(self, &[column], &mut gaps);
            Some((column.clone(), gaps.keep(format!("The predictor {column}"), found)?))
        });
        let predictors = named.collect();
        let geometry = gaps.keep("Geometry", geometry);
        StratifiedAnalysis {
            verdicts,
            findings: all_findings,
            exploratory: true,
            confirm_line: teachers::confirm_line(&arms),
            arms,
            engagement: gaps.keep("Engagement", engagement),
            gating: gaps.keep("Gating", gating),
            geometry_gain: geometry.as_ref().map(|geometry| geometry.gain),
            geometry,
            fidelity,
            predictors,
            stability: BTreeMap::new(),
            cells: self.cells.len(),
            groups,
            contexts: distinct(&rows, |row| &row.context).into_iter().map(str::to_owned).collect(),
            caveats: Vec::new(),
            not_computed: gaps.0,
            plan: AnalysisPlan {
                stratified: Some(self.rules.clone()),
                decision_table: Vec::new(),
                ..self.plan.clone()
            },
        }
    }

    fn look_up(
        &self,
        question: Question,
        findings: &BTreeMap<Finding, bool>,
    ) -> Result<Verdict<String>, String> {
        let mut rules = self.rules.tables[&question].iter().enumerate();
        let fired = rules.find(|(_, rule)| {
            rule.when.iter().all(|(name, wanted)| findings.get(name) == Some(wanted))
        });
        let (row, rule) = fired.ok_or("no row of the decision table matches")?;
        let (id, text) = (rule.verdict.clone(), rule.text.clone());
        Ok(Verdict { id, text, max_confidence: rule.max_confidence, row: Some(row) })
    }
}
