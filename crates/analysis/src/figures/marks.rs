//! Cells as marks: their names, colours and scales.

use spillway_study::AFFORDANCES;
use spillway_study::columns::{SATURATED, SHARES, title};

use super::drawing::{
    Axis, BLUE, Chart, GREEN, GREY, Mark, ORANGE, Series, Shape, Symbol, shortened,
};
use crate::Scene;
use crate::dataset::{AFFORDANCE, TAG};
use crate::frame::Record;

/// Okabe and Ito's colours, with shapes that tell them apart too.
pub const STYLES: [(&str, Symbol); 8] = [
    (BLUE, Symbol::Circle),
    (GREEN, Symbol::Square),
    ("#e69f00", Symbol::Diamond),
    ("#cc79a7", Symbol::Up),
    (ORANGE, Symbol::Down),
    ("#9a6fd0", Symbol::Cross),
    ("#56b4e9", Symbol::Diamond),
    ("#a09a1c", Symbol::Square),
];
/// With more cells, their prompts would be most of a figure's weight, and their marks are smaller.
const FEW_CELLS: usize = 500;
const PROMPT_SHOWN: usize = 70;

/// A cell's value as a figure has it, which for a share is in per cent.
pub fn shown(column: &str, record: &Record) -> Option<f64> {
    record.get(column).map(|value| if SHARES.contains(&column) { 100.0 * value } else { value })
}

pub fn invitation(affordance: &str) -> String {
    format!("{} invitation", if affordance == "none" { "no" } else { affordance })
}

/// A series for each of `kinds` that any mark has, and one for the rest. A kind keeps its style
/// whichever others are there.
pub fn by_kind<'a>(
    marks: impl Iterator<Item = (Option<&'a str>, Mark)>,
    kinds: &[&str],
    size: f64,
) -> Vec<Series> {
    let are_affordances = !kinds.is_empty() && kinds.iter().all(|kind| AFFORDANCES.contains(kind));
    let kinds =
        if are_affordances { &AFFORDANCES } else { &kinds[..kinds.len().min(STYLES.len())] };
    let styled = kinds.iter().zip(STYLES).map(|(kind, (colour, symbol))| {
        let label = if are_affordances { invitation(kind) } else { (*kind).to_owned() };
        Series::new(&label, colour, Shape::Point(symbol, size), [])
    });
    let (label, colour) = if kinds.is_empty() { ("", BLUE) } else { ("other", GREY) };
    let mut series = Vec::from_iter(styled.chain([Series::new(
        label,
        colour,
        Shape::Point(Symbol::Circle, size),
        [],
    )]));
    for (kind, mark) in marks {
        series[kinds.iter().position(|own| Some(*own) == kind).unwrap_or(kinds.len())]
            .marks
            .push(mark);
    }
    series
}

impl Scene<'_> {
    pub(crate) fn axis(&self, column: &str) -> Axis {
        Axis::new(
            title(column, self.data.family) + if SHARES.contains(&column) { ", %" } else { "" },
        )
    }

    pub(crate) fn name(&self, Record { source, context, .. }: &Record) -> String {
        let prompt =
            self.data.prompts.get(context).filter(|_| self.data.frame.records.len() <= FEW_CELLS);
        let prompt = prompt.map(|prompt| format!("\n{}", shortened(prompt, PROMPT_SHOWN)));
        format!("{source} → {context}{}", prompt.unwrap_or_default())
    }

    pub(crate) fn point(&self, record: &Record, at: [f64; 2]) -> Mark {
        Mark { name: self.name(record), at, link: self.cell_link(record), ..Mark::default() }
    }

    /// By the lens's facet, or else by the first of these tags, or of the usual ones, that any context has.
    pub(crate) fn coloured<'r>(
        &'r self,
        marks: impl Iterator<Item = (&'r Record, Mark)>,
        tags: &[&str],
    ) -> Vec<Series> {
        let tags = tags.iter().map(|tag| format!("{TAG}{tag}"));
        let usual = [AFFORDANCE, "class", "tag.origin", "training"].map(str::to_owned);
        let mut facets = self.lens.colour.clone().into_iter().chain(tags).chain(usual);
        let found = facets.find_map(|facet| {
            Some(self.data.values(&facet))
                .filter(|kinds| kinds.len() > 1)
                .map(|kinds| (facet, kinds))
        });
        let (facet, kinds) = found.unwrap_or_default();
        let size = if self.cells.len() > FEW_CELLS { 6.0 } else { 8.0 };
        by_kind(marks.map(|(record, mark)| (self.data.value(&facet, record), mark)), &kinds, size)
    }

    /// A point for each cell, in a ring if it is saturated.
    pub(crate) fn scatter(&self, cells: &[&Record], columns: [&str; 2]) -> Chart {
        let placed = || {
            cells.iter().filter_map(|&cell| {
                Some((cell, [shown(columns[0], cell)?, shown(columns[1], cell)?]))
            })
        };
        let flag = if columns[1].starts_with(spillway_study::columns::FIXED) {
            "fixed_saturated"
        } else {
            SATURATED
        };
        let rings = placed().filter(|(cell, _)| cell.is(flag)).map(|(cell, at)| Mark {
            name: self.name(cell),
            at,
            ..Mark::default()
        });
        let mut series =
            self.coloured(placed().map(|(cell, at)| (cell, self.point(cell, at))), &[]);
        series.push(Series::new("saturated", GREY, Shape::Point(Symbol::Ring, 13.0), rings));
        Chart::new(self.axis(columns[0]), self.axis(columns[1]), series)
    }
}
