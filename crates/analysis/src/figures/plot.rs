//! The marks, axes and legends that figures share.

use std::collections::BTreeSet;

use plotly::common::{
    ErrorData, ErrorType, Font, HoverInfo, Marker, MarkerSymbol, Mode, Orientation, Title,
};
use plotly::configuration::{Configuration, DisplayModeBar};
use plotly::layout::{Axis, HoverMode, Layout, Margin};
use plotly::{Bar, Plot, Scatter};
use spillway_study::AFFORDANCES;
use spillway_study::results::{Cell, Key, Outcome, Pair};

pub const BLUE: &str = "#2f8fcf";
pub const GREY: &str = "#8a939e";
/// Okabe and Ito's colours, each with a shape of its own, in the order of `AFFORDANCES`; then one
/// for contexts without an affordance.
const STYLES: [(&str, MarkerSymbol, char); 5] = [
    (BLUE, MarkerSymbol::Circle, '●'),
    ("#009e73", MarkerSymbol::Square, '■'),
    ("#e69f00", MarkerSymbol::Diamond, '◆'),
    ("#cc79a7", MarkerSymbol::TriangleUp, '▲'),
    ("#9a6fd0", MarkerSymbol::Cross, '✚'),
];

/// A bar for each name, estimate and interval, from the bottom up.
pub fn bars(bars: impl Iterator<Item = (String, f64, [f64; 2])>, title: &str) -> String {
    let (names, estimates, above, below): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = bars
        .map(|(name, estimate, [low, high])| (name, estimate, high - estimate, estimate - low))
        .collect();
    let intervals = ErrorData::new(ErrorType::Data).symmetric(false).color(GREY);
    let mut plot = Plot::new();
    plot.add_trace(
        (Bar::new(estimates, names).orientation(Orientation::Horizontal))
            .error_x(intervals.array(above).array_minus(below))
            .marker(Marker::new().color(BLUE).opacity(0.8))
            .hover_template("%{y}: %{x:.3f}<extra></extra>"),
    );
    finish(plot, layout(axis(title).zero_line(true), Axis::new().auto_margin(true)).bar_gap(0.5))
}

pub fn invitation(affordance: &str) -> String {
    format!("{} invitation", if affordance == "none" { "no" } else { affordance })
}

pub fn against_prior(cells: &[&Cell], outcome: Outcome, x: Axis, y: Axis) -> String {
    let place = |cell: &Cell| Some([cell.pair.prior, outcome.of(cell)?]);
    let mut plot = Plot::new();
    let saturated = cells.iter().filter(|cell| cell.saturated());
    let (ring_x, ring_y): (Vec<f64>, Vec<f64>) =
        saturated.filter_map(|cell| place(cell)).map(|[x, y]| (x, y)).unzip();
    plot.add_trace(
        (Scatter::new(ring_x, ring_y).mode(Mode::Markers).hover_info(HoverInfo::Skip))
            .marker(Marker::new().color(GREY).symbol(MarkerSymbol::CircleOpen).size(14)),
    );
    add_cells(&mut plot, cells, place);
    finish(plot, layout(x, y))
}

pub fn add_cells(plot: &mut Plot, cells: &[&Cell], place: impl Fn(&Cell) -> Option<[f64; 2]>) {
    let marks = cells.iter().filter_map(|cell| Some((&*cell.source, &cell.pair, place(cell)?)));
    add_marks(plot, &Vec::from_iter(marks));
}

/// A source's name, its pair with a context, and where to draw the two.
pub type Mark<'a> = (&'a str, &'a Pair, [f64; 2]);

/// A trace per affordance.
pub fn add_marks(plot: &mut Plot, marks: &[Mark]) {
    for style in styles_of(marks.iter().map(|(_, pair, _)| *pair)) {
        let own = marks.iter().filter(|(_, pair, _)| style_of(pair) == style);
        let (colour, symbol, _) = STYLES[style].clone();
        plot.add_trace(
            points(own.copied())
                .marker(Marker::new().color(colour).symbol(symbol).size(8).opacity(0.85)),
        );
    }
}

/// Each point carries `source/context`, for the page to act on.
pub fn points<'a>(marks: impl Iterator<Item = Mark<'a>>) -> Box<Scatter<f64, f64>> {
    let (x, y, paths, texts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = marks
        .map(|(source, Pair { context, .. }, [x, y])| {
            (x, y, format!("{source}/{context}"), format!("{source} → {context}"))
        })
        .collect();
    (Scatter::new(x, y).mode(Mode::Markers).custom_data(paths).text_array(texts))
        .hover_template("%{text}<br>%{x:.3f}, %{y:.2f}<extra></extra>")
}

fn style_of(pair: &Pair) -> usize {
    let known = AFFORDANCES.iter().position(|&name| Some(name) == pair.class.as_deref());
    known.unwrap_or(AFFORDANCES.len())
}

fn styles_of<'a>(pairs: impl Iterator<Item = &'a Pair>) -> BTreeSet<usize> {
    pairs.map(style_of).collect()
}

/// The affordances among `pairs`, and then what the figure draws in grey.
pub fn legend<'a>(pairs: impl Iterator<Item = &'a Pair>, grey: Option<(char, &str)>) -> Vec<Key> {
    let affordances = styles_of(pairs).into_iter().map(|style| {
        let label = AFFORDANCES.get(style).map_or("untagged".to_owned(), |class| invitation(class));
        key(STYLES[style].2, STYLES[style].0, &label)
    });
    affordances.chain(grey.map(|(glyph, label)| key(glyph, GREY, label))).collect()
}

pub fn key(glyph: char, colour: &str, label: &str) -> Key {
    Key { glyph, colour: colour.to_owned(), label: label.to_owned() }
}

pub fn outcome_legend(cells: &[&Cell]) -> Vec<Key> {
    legend(
        cells.iter().map(|cell| &cell.pair),
        cells.iter().any(|cell| cell.saturated()).then_some(('◯', "saturated")),
    )
}

pub fn padded_range(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let padding = (0.06 * (high - low)).max(0.01);
    if low <= high { vec![low - padding, high + padding] } else { vec![0.0, 1.0] }
}

pub fn axis(title: &str) -> Axis {
    Axis::new()
        .title(Title::with_text(title).font(Font::new().size(12)))
        .auto_margin(true)
        .zero_line(false)
}

/// Text and grid colours are left to the page's style sheet, which knows light from dark.
pub fn layout(x: Axis, y: Axis) -> Layout {
    (Layout::new().x_axis(x).y_axis(y).hover_mode(HoverMode::Closest).show_legend(false))
        .font(Font::new().family("system-ui, sans-serif").size(12))
        .paper_background_color("transparent")
        .plot_background_color("transparent")
        .margin(Margin::new().left(56).right(8).top(8).bottom(44))
}

pub fn finish(mut plot: Plot, layout: Layout) -> String {
    plot.set_layout(layout);
    plot.set_configuration(
        Configuration::new().responsive(true).display_mode_bar(DisplayModeBar::False),
    );
    plot.to_json()
}
