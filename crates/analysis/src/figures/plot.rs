//! The marks, axes and legends that figures share.

use std::collections::BTreeSet;

use plotly::common::{
    ErrorData, ErrorType, Font, HoverInfo, Marker, MarkerSymbol, Mode, Orientation, Title,
};
use plotly::configuration::{Configuration, DisplayModeBar};
use plotly::layout::{Axis, HoverMode, Layout, Margin};
use plotly::{Bar, Plot, Scatter};
use spillway_study::AFFORDANCES;
use spillway_study::results::{Cell, Key, Outcome};

pub const GREY: &str = "#8a939e";
/// Okabe and Ito's colours, each with a shape of its own, in the order of `AFFORDANCES`.
const STYLES: [(&str, MarkerSymbol, char); 5] = [
    ("#2f8fcf", MarkerSymbol::Circle, '●'),
    ("#009e73", MarkerSymbol::Square, '■'),
    ("#e69f00", MarkerSymbol::Diamond, '◆'),
    ("#cc79a7", MarkerSymbol::TriangleUp, '▲'),
    (GREY, MarkerSymbol::Cross, '✚'),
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
            .marker(Marker::new().color(STYLES[0].0).opacity(0.8))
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

/// A trace per affordance. Each point carries its cell's path, for the page to link to.
pub fn add_cells(plot: &mut Plot, cells: &[&Cell], place: impl Fn(&Cell) -> Option<[f64; 2]>) {
    for style in styles_of(cells) {
        let points: Vec<_> = cells
            .iter()
            .filter(|cell| style_of(cell) == style)
            .filter_map(|cell| Some((cell, place(cell)?)))
            .collect();
        let (x, y): (Vec<f64>, Vec<f64>) = points.iter().map(|(_, [x, y])| (*x, *y)).unzip();
        let (colour, symbol, _) = STYLES[style].clone();
        plot.add_trace(
            (Scatter::new(x, y).mode(Mode::Markers))
                .marker(Marker::new().color(colour).symbol(symbol).size(8).opacity(0.85))
                .custom_data(
                    points
                        .iter()
                        .map(|(cell, _)| format!("{}/{}", cell.source, cell.pair.context))
                        .collect(),
                )
                .text_array(
                    points
                        .iter()
                        .map(|(cell, _)| format!("{} → {}", cell.source, cell.pair.context))
                        .collect(),
                )
                .hover_template("%{text}<br>%{x:.3f}, %{y:.2f}<extra></extra>"),
        );
    }
}

fn style_of(cell: &Cell) -> usize {
    let known = AFFORDANCES.iter().position(|&name| Some(name) == cell.pair.class.as_deref());
    known.unwrap_or(AFFORDANCES.len())
}

fn styles_of(cells: &[&Cell]) -> BTreeSet<usize> {
    cells.iter().map(|cell| style_of(cell)).collect()
}

/// The affordances among `cells`, and then what the figure draws in grey.
pub fn legend(cells: &[&Cell], grey: Option<(char, &str)>) -> Vec<Key> {
    let key = |glyph, colour: &str, label: String| Key { glyph, colour: colour.to_owned(), label };
    let affordances = styles_of(cells).into_iter().map(|style| {
        let label = AFFORDANCES.get(style).map_or("untagged".to_owned(), |class| invitation(class));
        key(STYLES[style].2, STYLES[style].0, label)
    });
    affordances.chain(grey.map(|(glyph, label)| key(glyph, GREY, label.to_owned()))).collect()
}

pub fn outcome_legend(cells: &[&Cell]) -> Vec<Key> {
    legend(cells, cells.iter().any(|cell| cell.saturated()).then_some(('◯', "saturated")))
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
