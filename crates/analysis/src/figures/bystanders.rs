//! A fact's bystanders, with their seeds pooled, teacher by teacher.

use itertools::Itertools;
use spillway_study::columns::{BASE_LEAK_RATE, PRIOR, TEACHER_PRIOR};
use spillway_study::results::{Findings, Outcome, Stratum};

use super::drawing::{Chart, Drawing, Guide, Mark};
use super::marks::shown;
use super::matched::correlations;
use crate::Scene;
use crate::frame::{Record, grouped, values};
use crate::stratified::{LEAK, bystanders};

/// A persona under one teacher.
pub struct Bystander<'a> {
    pub pooled: Record,
    seeds: Vec<&'a Record>,
}

/// The teachers by rising prior, each with those of its bystanders that have a prior and a leak.
pub fn teachers<'a>(cells: &[&'a Record]) -> Vec<(&'a str, Vec<Bystander<'a>>)> {
    let prior = |cells: &[&Record]| cells[0].get(TEACHER_PRIOR).unwrap_or(f64::MAX);
    let arms = grouped(cells, |cell| cell.arm.as_str())
        .into_iter()
        .sorted_by(|a, b| prior(&a.1).total_cmp(&prior(&b.1)));
    let teacher = |(arm, cells): (&'a str, Vec<&'a Record>)| {
        let mut seeds = grouped(&cells, |cell| cell.context.as_str());
        let own = |pooled: Record| Bystander {
            seeds: seeds.remove(&*pooled.context).unwrap_or_default(),
            pooled,
        };
        (arm, bystanders(&cells).into_iter().map(own).collect())
    };
    arms.map(teacher).collect()
}

impl Bystander<'_> {
    pub fn mark(&self, scene: &Scene, at: [f64; 2]) -> Mark {
        let Record { arm, context, .. } = &self.pooled;
        let link = match self.seeds[..] {
            [only] => scene.cell_link(only),
            _ => scene.cells_link(&[("arm", arm), ("context", context)]),
        };
        let cells = self.seeds.iter().map(|seed| seed.line).collect();
        Mark { name: scene.name(&self.pooled), at, link, cells, ..Mark::default() }
    }

    /// From its lowest seed to its highest.
    fn whisker(&self, column: &str) -> Option<[f64; 2]> {
        let untrained =
            shown(BASE_LEAK_RATE, &self.pooled).filter(|_| column == LEAK).unwrap_or_default();
        let (low, high) =
            self.seeds.iter().filter_map(|seed| shown(column, seed)).minmax().into_option()?;
        (low < high).then_some([low - untrained, high - untrained])
    }
}

/// A chart for each teacher. Only its marks `can_be_lassoed` know their cells.
pub fn by_teacher(
    scene: &Scene,
    cells: &[&Record],
    [x, y]: [&str; 2],
    can_be_lassoed: bool,
) -> Vec<Chart> {
    let [high, rest] = [true, false].map(|is_high| {
        let cells = scene
            .data
            .frame
            .records
            .iter()
            .filter(|cell| (cell.stratum == Some(Stratum::H)) == is_high);
        Vec::from_iter(cells.filter_map(|cell| cell.get(PRIOR)))
    });
    let (start, end) =
        (high.iter().copied().reduce(f64::min), high.iter().copied().reduce(f64::max));
    let shade = start.zip(end).zip(rest.into_iter().reduce(f64::max)).filter(|_| x == PRIOR);
    let shade = shade.map(|((start, end), below)| {
        Guide::Shade([f64::midpoint(start, below), 2.0 * end - below])
    });
    let chart = |(arm, own): (&str, Vec<Bystander>)| {
        let marks = own.iter().filter_map(|own| {
            let mut mark = own.mark(scene, [shown(x, &own.pooled)?, shown(y, &own.pooled)?]);
            mark.cells.retain(|_| can_be_lassoed);
            Some((&own.pooled, Mark { whisker: own.whisker(y), ..mark }))
        });
        Chart::new(scene.axis(x), scene.axis(y), scene.coloured(marks, &[]))
            .headed(format!("Teacher: {arm}"))
            .with(shade.clone())
    };
    teachers(cells).into_iter().map(chart).collect()
}

pub fn against_prior(scene: &Scene, findings: Option<&Findings>) -> Vec<Drawing> {
    let is_less_untrained = values(&scene.cells, BASE_LEAK_RATE).iter().any(|rate| *rate > 0.0);
    let figure = |(outcome, id, title): (Outcome, &str, &str)| {
        let is_leak = outcome == Outcome::LeakRate;
        let said = match findings {
            Some(Findings::Matched(found)) => correlations(&[outcome], Some(found)),
            Some(Findings::Stratified(found)) => {
                let arms = found.arms_in_order().into_iter().filter(|_| is_leak);
                let arms = arms
                    .filter_map(|(name, arm)| {
                        Some(format!("{} under {name}", arm.spearman?.in_words(2)))
                    })
                    .join(", ");
                format!(
                    "The high stratum is shaded.{}",
                    if arms.is_empty() { arms } else { format!(" ρ is {arms}.") }
                )
            }
            None => String::new(),
        };
        let less = if is_leak && is_less_untrained {
            " The untrained model's rate is taken off."
        } else {
            ""
        };
        let caption = format!(
            "Each point is a bystander, with whiskers from its lowest seed to its highest.{less} {said}"
        );
        let drawing = Drawing::new(
            id,
            title,
            caption,
            by_teacher(scene, &scene.cells, [PRIOR, outcome.id()], false),
        )?;
        Some(Drawing {
            is_supporting: !is_leak && matches!(findings, Some(Findings::Stratified(_))),
            ..drawing
        })
    };
    let figures = [
        (Outcome::LeakRate, "leak-rate", "Who states the fact"),
        (Outcome::TfShift, "tf-shift", "How far training moved it"),
    ];
    figures.into_iter().filter_map(figure).collect()
}
