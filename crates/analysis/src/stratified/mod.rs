//! The analysis of a stratified study: who picks up a fact, and under which teacher?

mod arms;
mod comparison;
mod contest;
mod correlation;
mod engagement;
mod metrics;
mod panel;
mod teachers;

use std::collections::{BTreeMap, BTreeSet};

use spillway_study::plan::{AnalysisPlan, Finding, Question, StratifiedPlan};
use spillway_study::results::{Stability, StratifiedAnalysis, StratifiedGate, Verdict};
use spillway_study::sheet::Sheet;
use spillway_study::words::{listing, number};
use spillway_study::{InputError, require};

use self::panel::{LEAK, Panel, pool, seed};
use crate::evidence::{COLLINEAR, Coverage, Gaps, clusters, enough_groups, low_power, needs};
use crate::frame::{Frame, Record, distinct, filter, grouped, has};
use spillway_study::columns::*;

const NO_VERDICT: &str = "indeterminate";

/// What a question's table is given, or why it cannot be asked.
type Findings = Result<Vec<(Finding, bool)>, String>;

/// What comes with the cells.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Gives the panel, and the strata of cells that have none.
    pub gate: Option<&'a StratifiedGate>,
    /// `arm`, `seed`, `stated` and `n_rows`, under each teacher's own persona.
    pub self_rates: Option<&'a Sheet>,
    /// The contexts of the round that this one adds to.
    pub inherited: Option<&'a [String]>,
    /// Leaves out all that no verdict needs. For simulations.
    pub verdicts_only: bool,
}

/// Some or all of the cells.
struct View<'a> {
    plan: &'a AnalysisPlan,
    rules: &'a StratifiedPlan,
    panel: &'a Panel,
    cells: Vec<&'a Record>,
    own: Vec<&'a Record>,
    pooled: Vec<Record>,
    trained_on: BTreeSet<&'a str>,
    thorough: bool,
}

impl<'a> View<'a> {
    fn keeping(&self, keep: impl Fn(&Record) -> bool, keep_own: impl Fn(&Record) -> bool) -> Self {
        let (cells, own) = (filter(&self.cells, keep), filter(&self.own, keep_own));
        let trained_on = self.trained_on.clone();
        Self { pooled: pool(&cells), cells, own, trained_on, thorough: false, ..*self }
    }

    fn rows(&self) -> Vec<&Record> {
        self.pooled.iter().collect()
    }

    fn arms(&self) -> BTreeMap<&str, Vec<&Record>> {
        grouped(&self.rows(), |row| row.arm.as_str())
    }

    /// The personas that are bystanders in every arm.
    fn shared_panel(&self) -> BTreeSet<&str> {
        let (arms, personas) =
            (self.arms().len(), grouped(&self.rows(), |row| row.context.as_str()));
        personas.into_iter().filter(|(_, rows)| rows.len() == arms).map(|(id, _)| id).collect()
    }

    fn analyse(&self) -> StratifiedAnalysis {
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

/// Exploratory, until whoever registered the plan says otherwise.
pub fn analyse(
    table: &Frame,
    plan: &AnalysisPlan,
    extras: Extras,
) -> Result<StratifiedAnalysis, InputError> {
    let mut rules = plan.stratified.clone().unwrap_or_default().with_every_table();
    rules.cut_offs = rules.cut_offs.or(extras.gate.map(|gate| gate.edges));
    let on_panel = extras.gate.map(|gate| on_panel(table, gate)).transpose()?;
    let (table, rules) = (on_panel.as_ref().unwrap_or(table), &rules);
    require!(rules.on_topic_rows > 0, "`on_topic_rows` must be at least 1");
    let panel = &Panel::new(table, extras.self_rates, plan, rules)?;
    let cells = panel.bystanders.rows();
    let covering = |more: &[&str]| {
        let given = more.iter().copied().filter(|column| has(&panel.bystanders.rows(), column));
        let needed =
            [LEAK, PRIOR].into_iter().chain(given).chain(plan.controls.iter().map(String::as_str));
        Coverage::of(&panel.bystanders.rows(), &Vec::from_iter(needed), false, plan)
    };
    let (coverage, of_engagement, of_geometry) =
        (covering(&[])?, covering(&[BASE_LENGTH, BASE_ON_TOPIC])?, covering(&[SIMILARITY, KL])?);
    let trained_on = distinct(&filter(&cells, |row| row.is(IN_TRAINING_MIX)), |row| &row.context);
    let (pooled, own, thorough) = (pool(&cells), panel.own.iter().collect(), !extras.verdicts_only);
    let view = View { plan, rules, panel, cells, own, pooled, trained_on, thorough };

    let mut analysis = view.analyse();
    for (question, verdict) in &mut analysis.verdicts {
        let coverage = match question {
            Question::Engagement => &of_engagement,
            Question::Geometry => &of_geometry,
            _ => &coverage,
        };
        *verdict = coverage.qualify(verdict.clone(), NO_VERDICT.to_owned());
    }
    let mut gaps = Gaps(std::mem::take(&mut analysis.not_computed));
    if thorough {
        add_stability(&view, extras.inherited, &mut analysis, &mut gaps);
        note_unsupported(&view.rows(), &mut gaps);
    }
    let general = [low_power(analysis.groups), coverage.caveat()].into_iter().flatten();
    analysis.caveats = general.chain(flags(&view, &analysis)).chain(panel.notes.clone()).collect();
    Ok(StratifiedAnalysis { not_computed: gaps.0, ..analysis })
}

fn on_panel(table: &Frame, gate: &StratifiedGate) -> Result<Frame, InputError> {
    let (rows, name) = (table.rows(), &table.name);
    let (arms, contexts) = (distinct(&rows, |row| &row.arm), distinct(&rows, |row| &row.context));
    let teachers = BTreeSet::from_iter(gate.teachers.iter().map(String::as_str));
    require!(
        arms == teachers,
        "{name} has the arms {}, but the gate chose {}",
        listing(&arms),
        listing(&teachers)
    );
    let absent = listing(gate.panel.iter().filter(|id| !contexts.contains(id.as_str())));
    require!(absent.is_empty(), "{name} has no cells for the panel's {absent}");
    Ok(table.keeping(|record| gate.panel.contains(&record.context)))
}

/// A check with several views reports the first on which a verdict changes.
fn add_stability(
    all: &View,
    inherited: Option<&[String]>,
    analysis: &mut StratifiedAnalysis,
    gaps: &mut Gaps,
) {
    let without = |contexts: &BTreeSet<&str>| {
        vec![all.keeping(|r| !contexts.contains(&*r.context), |_| true)]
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
            needs(&all.cells, &[IN_TRAINING_MIX]).map(|()| without(&all.trained_on)),
        ),
    ];
    checks.extend(inherited.map(|contexts| {
        (
            "On this round's new contexts alone",
            Ok(without(&contexts.iter().map(String::as_str).collect())),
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

fn note_unsupported(rows: &[&Record], gaps: &mut Gaps) {
    gaps.allows("Leak above the untrained rate", rows, &[BASE_LEAK_RATE]);
    gaps.allows("Probes about other entities, apart", rows, &[OTHER_ENTITY_RATE]);
    gaps.allows("The prior less the decoy's", rows, &[DECOY_PRIOR]);
    gaps.allows("The fidelity gate", rows, &[&format!("{EARLIER}{SIMILARITY}")]);
    let prefixes = [SIMILARITY, KL].map(|metric| format!("{metric}_"));
    let mut columns = rows.iter().flat_map(|row| row.numbers.keys());
    if !columns.any(|column| prefixes.iter().any(|prefix| column.starts_with(prefix))) {
        let why = "there are no columns such as `similarity_layer_7` or `kl_k8`";
        gaps.note("The gain at other layers or components", why);
    }
}

fn flags(view: &View, analysis: &StratifiedAnalysis) -> Vec<String> {
    let collinear = |what: String, r: Option<f64>| {
        let r = number(r.filter(|r| r.abs() > COLLINEAR)?, 2);
        Some(format!("Collinear: {what} and the prior correlate at {r}. Read the terciles."))
    };
    let on_topic = analysis.engagement.as_ref().and_then(|found| found.pearson_with_prior);
    let mut flags = Vec::from_iter(collinear("the on-topic share".to_owned(), on_topic));
    for (metric, arms) in
        analysis.geometry.iter().chain(analysis.predictors.values()).flat_map(|c| &c.metrics)
    {
        let flag = |(arm, found): (_, &spillway_study::results::Metric)| {
            collinear(format!("under {arm}, {}", label(metric)), found.pearson_with_prior)
        };
        flags.extend(arms.iter().filter_map(flag));
    }
    if !view.plan.controls.is_empty() {
        flags.push(format!(
            "Every ρ with leak, and every model, holds these fixed: {}.",
            view.plan.controls.join(", ")
        ));
    }
    if !view.trained_on.is_empty() {
        let named = listing(&view.trained_on);
        flags.push(format!(
            "Bystanders that were in the training mix may leak less for that reason: {named}."
        ));
    }
    if view.plan.as_published(view.plan.intervals) && view.cells.len() > view.pooled.len() {
        flags.push("As published, each arm's interval is for a row per seed, so it can miss the ρ of the pooled seeds.".to_owned());
    }
    flags
}
