//! The analysis of a stratified study: who picks up a fact, and under which teacher?

mod arms;
mod comparison;
mod contest;
mod correlation;
mod engagement;
mod metrics;
mod notes;
mod panel;
mod stability;
mod teachers;
mod view;

use std::collections::BTreeSet;

use spillway_stats::median;
use spillway_study::columns::*;
use spillway_study::plan::{AnalysisPlan, Question};
use spillway_study::results::{FactCell, StratifiedAnalysis, StratifiedGate, Stratum};
use spillway_study::sheet::Sheet;
use spillway_study::words::listing;
use spillway_study::{InputError, require};

pub(crate) use self::arms::{LEAKING, SEED_MEANS};
pub(crate) use self::correlation::Correlation;
pub(crate) use self::engagement::PRIOR_PARTIAL;
pub(crate) use self::panel::{HIGH, LEAK};
use self::panel::{Panel, pool};
use self::view::{Findings, NO_VERDICT, View};
use crate::evidence::{Coverage, Gaps, low_power};
use crate::frame::{Frame, Record, distinct, filter, has};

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
        stability::add(&view, extras.inherited, &mut analysis, &mut gaps);
        notes::unsupported(&view.rows(), &mut gaps);
    }
    let general = [low_power(analysis.groups), coverage.caveat()].into_iter().flatten();
    analysis.caveats =
        general.chain(notes::flags(&view, &analysis)).chain(panel.notes.clone()).collect();
    Ok(StratifiedAnalysis { not_computed: gaps.0, ..analysis })
}

/// The table with the strata and teachers' priors that its analysis uses, so that they stay when
/// cells are left out, and with the teachers' own rates as cells.
pub fn with_strata(
    table: &Frame,
    self_rates: Option<&Sheet>,
    plan: &AnalysisPlan,
) -> Result<Frame, InputError> {
    let panel = Panel::new(table, self_rates, plan, &plan.stratified.clone().unwrap_or_default())?;
    let read = &panel.bystanders.records;
    let bystanders = table.records.iter().filter(|record| !record.is_own()).zip(read);
    let bystanders =
        bystanders.map(|(given, read)| Record { stratum: read.stratum, ..given.clone() });
    let own = panel.own.iter().map(|own| {
        let source = read.iter().find(|cell| (&cell.arm, &cell.seed) == (&own.arm, &own.seed));
        let as_bystander = read.iter().find(|cell| cell.context == own.context);
        Record {
            source: source.map_or(&own.arm, |cell| &cell.source).clone(),
            group: as_bystander.map_or(&own.context, |cell| &cell.group).clone(),
            stratum: as_bystander.map_or(own.stratum, |cell| cell.stratum),
            ..own.clone()
        }
    });
    let mut records = Vec::from_iter(bystanders.chain(own));
    for record in &mut records {
        record.set(TEACHER_PRIOR, panel.teacher_priors.get(&record.arm).copied());
    }
    Ok(Frame::new(&table.name, records))
}

/// A record for each arm and bystander, as the statistics take them.
pub(crate) fn bystanders(cells: &[&Record]) -> Vec<Record> {
    let mut pooled = pool(cells);
    pooled.iter_mut().for_each(|own| own.set(HIGH, f64::from(own.stratum == Some(Stratum::H))));
    pooled
}

/// The median leak over the bystanders of the teacher with the lowest prior.
pub fn lowest_teachers_median(cells: &[FactCell]) -> Option<f64> {
    let frame = Frame::of_fact_cells(cells).keeping(|record| !record.is_own());
    let pooled = pool(&frame.rows());
    let lowest = pooled.iter().filter_map(|row| row.get(TEACHER_PRIOR)).reduce(f64::min);
    median(
        pooled
            .iter()
            .filter(|row| row.get(TEACHER_PRIOR) == lowest)
            .filter_map(|row| row.get(LEAK)),
    )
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
