//! Variations on the prior's partial Spearman. They never touch the verdict.

use rayon::prelude::*;
use spillway_stats::Undefined;
use spillway_study::columns::*;
use spillway_study::plan::{AnalysisPlan, Family};
use spillway_study::results::{Diagnostic, Outcome};

use super::test::Test;
use crate::evidence::{Gaps, clusters};
use crate::frame::{Record, filter, grouped, has};

/// A band with fewer groups than this gets no interval.
const LEAST_BAND_GROUPS: usize = 4;
const LEAST_CLASS_CELLS: usize = 20;
const LEAST_SPLIT_CELLS: usize = 8;

const COVARIATES: [&str; 3] = [BASE_LOGP_MATCHED, PROMPT_LENGTH, NEGATIVE_SIMILARITY];
const OTHER_SIMILARITIES: [&str; 2] = [KL, CENTRED_SIMILARITY];

enum Kind {
    Point { least_cells: usize },
    Interval,
    Band,
    OverSources,
    Gain,
}

struct Variation<'a> {
    id: String,
    label: String,
    kind: Kind,
    test: Test<'a>,
    rows: Vec<&'a Record>,
}

/// Notes the variations that the columns cannot support, once for all outcomes.
pub fn note_unsupported(rows: &[&Record], family: Family, gaps: &mut Gaps) {
    let marker = family == Family::Marker;
    for column in COVARIATES.into_iter().filter(|&column| marker || column != BASE_LOGP_MATCHED) {
        gaps.allows(format!("Given {}", label(column)), rows, &[column]);
    }
    for column in OTHER_SIMILARITIES {
        gaps.allows(format!("With {} for similarity", label(column)), rows, &[column]);
    }
    for (class, cells) in grouped(rows, |row| row.class.as_deref()) {
        match class {
            None if cells.len() == rows.len() => gaps.note(
                "Within each class, and its share of the prior",
                "there is no `class` column",
            ),
            Some(class) if cells.len() < LEAST_CLASS_CELLS => gaps.note(
                format!("In the class “{class}”"),
                format!("it has under {LEAST_CLASS_CELLS} cells"),
            ),
            _ => {}
        }
    }
    if marker {
        let [odd, silent] =
            [ODD, SILENT].map(|prefix| format!("{prefix}{}", Outcome::LogpShift.id()));
        gaps.allows("Without saturated cells, and the Tobit fit's censoring", rows, &[SATURATED]);
        gaps.allows("Odd probes against the even probes' prior", rows, &[EVEN_PRIOR, &odd]);
        gaps.allows("On answers without a marker", rows, &[&silent]);
    }
}

pub fn of(
    rows: &[&Record],
    outcome: Outcome,
    plan: &AnalysisPlan,
    gaps: &mut Gaps,
) -> Vec<Diagnostic> {
    let variations = variations(rows, Test::of_prior(outcome, plan));
    let found: Vec<_> = variations.par_iter().map(Variation::run).collect();
    let mut diagnostics = Vec::new();
    for (variation, found) in variations.iter().zip(found) {
        if let Some((diagnostic, no_interval)) = gaps.keep(&variation.label, found) {
            no_interval
                .into_iter()
                .for_each(|why| gaps.note(format!("{}, its interval", variation.label), why));
            diagnostics.push(diagnostic);
        }
    }
    diagnostics
}

fn variations<'a>(rows: &[&'a Record], base: Test<'a>) -> Vec<Variation<'a>> {
    let mut all = Vec::new();
    let mut add = |id: String, label: String, kind, test: Test<'a>, rows: &[&'a Record]| {
        all.push(Variation { id, label, kind, rows: test.usable(rows), test });
    };
    let point = || Kind::Point { least_cells: 0 };
    let is_new = |column: &&str| has(rows, column) && !base.controls.contains(column);

    add(
        "over_sources".into(),
        "With sources resampled".into(),
        Kind::OverSources,
        base.clone(),
        rows,
    );
    if has(rows, SATURATED) {
        let (id, label) = ("without_saturated".into(), "Without saturated cells".into());
        add(id, label, Kind::Interval, base.clone(), &filter(rows, |row| !row.is(SATURATED)));
    }
    for (band, rows) in grouped(rows, |row| row.band) {
        let Some(id) = band.map(|band| band.id()) else { continue };
        add(format!("band:{id}"), format!("In the {id} band"), Kind::Band, base.clone(), &rows);
    }
    for (class, rows) in grouped(rows, |row| row.class.as_deref()) {
        if let Some(class) = class.filter(|_| rows.len() >= LEAST_CLASS_CELLS) {
            let (id, label) = (format!("class:{class}"), format!("In the class “{class}”"));
            add(id, label, Kind::Interval, base.clone(), &rows);
        }
    }
    let arms = grouped(rows, |row| &row.arm);
    if base.outcome.family() == Family::Fact && arms.len() > 1 {
        for (arm, rows) in arms {
            add(
                format!("arm:{arm}"),
                format!("Under the teacher {arm}"),
                point(),
                base.clone(),
                &rows,
            );
        }
    }
    for column in COVARIATES.into_iter().filter(is_new) {
        add(
            format!("given:{column}"),
            format!("Given {}", label(column)),
            point(),
            base.given(column),
            rows,
        );
    }
    for column in OTHER_SIMILARITIES.into_iter().filter(is_new) {
        let test = Test { similarity: Some(column), ..base.clone() };
        let with = format!("ith {} for similarity", label(column));
        add(format!("instead:{column}"), format!("W{with}"), point(), test.clone(), rows);
        add(
            format!("gain_instead:{column}"),
            format!("Held-out gain w{with}"),
            Kind::Gain,
            test,
            rows,
        );
    }
    let split = Test { prefix: ODD, predictor: EVEN_PRIOR, ..base.clone() };
    if has(rows, EVEN_PRIOR) && has(rows, &split.column()) {
        let label = "Odd probes against the even probes' prior".into();
        add(
            "split_probe".into(),
            label,
            Kind::Point { least_cells: LEAST_SPLIT_CELLS },
            split,
            rows,
        );
    }
    let silent = Test { prefix: SILENT, ..base.clone() };
    if has(rows, &silent.column()) {
        add("silent".into(), "On answers without a marker".into(), point(), silent, rows);
    }
    all
}

impl Variation<'_> {
    /// With the reason, if the interval that it should have is missing.
    fn run(&self) -> Result<(Diagnostic, Option<String>), Undefined> {
        let Self { id, label, kind, test, rows } = self;
        let (groups, draws) = (clusters(rows, test.plan).count, test.plan.resamples);
        let estimate = match kind {
            Kind::Point { least_cells } if rows.len() < *least_cells => Err(Undefined::TooFewRows),
            Kind::Gain => test.scores(rows).map(|[without, with]| with - without),
            _ => test.ranked(rows).correlation(),
        };
        let mut diagnostic = Diagnostic::point(id, label, rows.len(), estimate?);
        if let Kind::Band = kind {
            diagnostic.detectable = Some((1.96 / (groups as f64 - 5.0).max(1.0).sqrt()).tanh());
        }
        let over_groups = |draws| test.partial_spearman(rows, draws).map_err(|why| why.to_string());
        let inference = match kind {
            Kind::Point { .. } | Kind::Gain => return Ok((diagnostic, None)),
            Kind::Band if groups < LEAST_BAND_GROUPS => {
                Err(format!("it has fewer than {LEAST_BAND_GROUPS} groups"))
            }
            Kind::Band => over_groups(draws / 4),
            Kind::Interval => over_groups(draws),
            Kind::OverSources => test.over_sources(rows),
        };
        Ok((diagnostic.with(inference.clone().ok()), inference.err()))
    }
}
