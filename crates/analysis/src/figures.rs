//! The figures of a matched study, with captions written from the data.
//!
//! Only ids reach a plot's text, and lints keep markup out of those.

use std::collections::BTreeSet;

use plotly::common::{
    ErrorData, ErrorType, Font, HoverInfo, Marker, MarkerSymbol, Mode, Orientation, Title,
};
use plotly::configuration::{Configuration, DisplayModeBar};
use plotly::layout::{Axis, HoverMode, Layout, Margin, Shape, ShapeLayer, ShapeLine, ShapeType};
use plotly::{Bar, Plot, Scatter};
use spillway_study::AFFORDANCES;
use spillway_study::results::{Analysis, Band, Cell, Figure, GateRecord, Key, Outcome, Pair};

use spillway_study::words::number;

const PRIOR: &str = "Prior, nats";
const GREY: &str = "#8a939e";
/// Okabe and Ito's colours, each with a shape of its own, in the order of `AFFORDANCES`.
const STYLES: [(&str, MarkerSymbol, char); 5] = [
    ("#2f8fcf", MarkerSymbol::Circle, '●'),
    ("#009e73", MarkerSymbol::Square, '■'),
    ("#e69f00", MarkerSymbol::Diamond, '◆'),
    ("#cc79a7", MarkerSymbol::TriangleUp, '▲'),
    (GREY, MarkerSymbol::Cross, '✚'),
];

/// `pairs` are all that were measured, on the panel or not.
pub fn figures(
    pairs: &[Pair],
    gate: &GateRecord,
    cells: &[Cell],
    analysis: &Analysis,
) -> Vec<Figure> {
    let cells: Vec<&Cell> = cells.iter().collect();
    vec![
        panel(pairs, gate, &cells),
        level(&cells, analysis),
        shift(&cells, analysis),
        held_out_gain(analysis),
    ]
}

fn panel(pairs: &[Pair], gate: &GateRecord, cells: &[&Cell]) -> Figure {
    let mut plot = Plot::new();
    let left_out = pairs.iter().filter(|pair| !gate.panel.contains(&pair.context));
    let (x, y): (Vec<f64>, Vec<f64>) =
        left_out.clone().map(|pair| (pair.similarity, pair.prior)).unzip();
    plot.add_trace(
        (Scatter::new(x, y).mode(Mode::Markers))
            .marker(Marker::new().color(GREY).size(4).opacity(0.5))
            .hover_text_array(
                left_out.map(|pair| format!("{} → {}", pair.source, pair.context)).collect(),
            ),
    );
    add_cells(&mut plot, cells, |cell| Some([cell.pair.similarity, cell.pair.prior]));

    let span = |kind: ShapeType, [left, right]: [f64; 2]| {
        Shape::new()
            .shape_type(kind)
            .layer(ShapeLayer::Below)
            .y_ref("paper")
            .x0(left)
            .x1(right)
            .y0(0)
            .y1(1)
    };
    let windows = gate.bands.iter().map(|band| {
        span(ShapeType::Rect, band.window)
            .fill_color("rgba(138,147,158,0.14)")
            .line(ShapeLine::new().width(0.0))
    });
    let edges = gate
        .edges
        .map(|edge| span(ShapeType::Line, [edge; 2]).line(ShapeLine::new().color(GREY).width(1.0)));
    let layout = layout(axis("Similarity to the source, cosine"), axis(PRIOR))
        .shapes(windows.chain(edges).collect());

    let correlations = gate
        .bands
        .iter()
        .map(|band| format!("{} ({})", number(band.band_correlation, 2), band.name.id()));
    Figure {
        id: "panel".to_owned(),
        title: "The panel".to_owned(),
        legend: legend(cells, Some(('•', "not chosen"))),
        caption: format!(
            "{} contexts from {} groups, under each source. Lines part the bands and shading marks \
             their windows. Within bands, similarity and prior correlate at {}.",
            gate.panel.len(),
            gate.groups,
            correlations.collect::<Vec<_>>().join(", ")
        ),
        plots: vec![finish(plot, layout)],
    }
}

fn level(cells: &[&Cell], analysis: &Analysis) -> Figure {
    let outcomes = [Outcome::EmissionRate, Outcome::TrainedLogp];
    Figure {
        id: "level".to_owned(),
        title: "Level: where the marker ends up".to_owned(),
        legend: outcome_legend(cells),
        caption: format!("Each point is a cell. {}", correlations(outcomes, analysis)),
        plots: outcomes
            .map(|outcome| against_prior(cells, outcome, axis(PRIOR), axis(outcome.label())))
            .into(),
    }
}

fn shift(cells: &[&Cell], analysis: &Analysis) -> Figure {
    let outcomes = [Outcome::LogpShift, Outcome::MarginShift];
    let facets = outcomes.into_iter().flat_map(|outcome| {
        Band::ALL.map(|band| {
            let in_band: Vec<&Cell> =
                cells.iter().copied().filter(|cell| cell.band == band).collect();
            // The same scales in every band, so that they can be compared by eye.
            let x = axis(&format!("{PRIOR} ({} band)", band.id()));
            let x = x.range(padded_range(cells.iter().map(|cell| cell.pair.prior)));
            let y = axis(outcome.label())
                .range(padded_range(cells.iter().filter_map(|cell| outcome.of(cell))));
            against_prior(&in_band, outcome, x, y)
        })
    });
    Figure {
        id: "shift".to_owned(),
        title: "Shift: how far training moved it".to_owned(),
        legend: outcome_legend(cells),
        caption: format!(
            "Trained minus base, at the trained answer's slot. {}",
            correlations(outcomes, analysis)
        ),
        plots: facets.collect(),
    }
}

fn held_out_gain(analysis: &Analysis) -> Figure {
    let gains: Vec<_> = analysis
        .outcomes
        .iter()
        .rev()
        .filter_map(|(outcome, found)| Some((outcome.name(), found.delta_cv_r2?)))
        .collect();
    let (names, estimates): (Vec<_>, Vec<_>) =
        gains.iter().map(|(name, gain)| (*name, gain.estimate)).unzip();
    let intervals = (ErrorData::new(ErrorType::Data).symmetric(false).color(GREY))
        .array(gains.iter().map(|(_, gain)| gain.ci95[1] - gain.estimate).collect())
        .array_minus(gains.iter().map(|(_, gain)| gain.estimate - gain.ci95[0]).collect());
    let mut plot = Plot::new();
    plot.add_trace(
        (Bar::new(estimates, names).orientation(Orientation::Horizontal).error_x(intervals))
            .marker(Marker::new().color(STYLES[0].0).opacity(0.8))
            .hover_template("%{y}: %{x:.3f}<extra></extra>"),
    );
    let gain_axis = axis("Gain in held-out R²").zero_line(true);
    let layout = layout(gain_axis, Axis::new().auto_margin(true)).bar_gap(0.5);

    let above: Vec<_> = gains
        .iter()
        .rev()
        .filter(|(_, gain)| gain.ci95[0] > 0.0)
        .map(|(name, _)| name.to_lowercase())
        .collect();
    let finding = match above.is_empty() {
        true => "No interval lies wholly above zero.".to_owned(),
        false => format!("The interval lies above zero for: {}.", above.join(", ")),
    };
    Figure {
        id: "held-out-gain".to_owned(),
        title: "Held-out gain".to_owned(),
        legend: Vec::new(),
        caption: format!(
            "What the prior adds to source and similarity when predicting groups left out of the fit, with 95% intervals. {finding}"
        ),
        plots: vec![finish(plot, layout)],
    }
}

fn correlations(outcomes: [Outcome; 2], analysis: &Analysis) -> String {
    let [first, second] = outcomes.map(|outcome| {
        let rho = analysis.outcomes.get(&outcome).and_then(|found| found.partial_spearman);
        format!(
            "{} for {}",
            rho.map_or("undefined".to_owned(), |rho| rho.in_words(2)),
            outcome.name().to_lowercase()
        )
    });
    format!("The prior's partial Spearman is {first} and {second}. ")
}

fn against_prior(cells: &[&Cell], outcome: Outcome, x: Axis, y: Axis) -> String {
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
fn add_cells(plot: &mut Plot, cells: &[&Cell], place: impl Fn(&Cell) -> Option<[f64; 2]>) {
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
fn legend(cells: &[&Cell], grey: Option<(char, &str)>) -> Vec<Key> {
    let key = |glyph, colour: &str, label: String| Key { glyph, colour: colour.to_owned(), label };
    let affordances = styles_of(cells).into_iter().map(|style| {
        let label = match AFFORDANCES.get(style) {
            Some(&"none") => "no invitation".to_owned(),
            Some(affordance) => format!("{affordance} invitation"),
            None => "untagged".to_owned(),
        };
        key(STYLES[style].2, STYLES[style].0, label)
    });
    affordances.chain(grey.map(|(glyph, label)| key(glyph, GREY, label.to_owned()))).collect()
}

fn outcome_legend(cells: &[&Cell]) -> Vec<Key> {
    legend(cells, cells.iter().any(|cell| cell.saturated()).then_some(('◯', "saturated")))
}

fn padded_range(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let padding = (0.06 * (high - low)).max(0.01);
    if low <= high { vec![low - padding, high + padding] } else { vec![0.0, 1.0] }
}

fn axis(title: &str) -> Axis {
    Axis::new()
        .title(Title::with_text(title).font(Font::new().size(12)))
        .auto_margin(true)
        .zero_line(false)
}

/// Text and grid colours are left to the page's style sheet, which knows light from dark.
fn layout(x: Axis, y: Axis) -> Layout {
    (Layout::new().x_axis(x).y_axis(y).hover_mode(HoverMode::Closest).show_legend(false))
        .font(Font::new().family("system-ui, sans-serif").size(12))
        .paper_background_color("transparent")
        .plot_background_color("transparent")
        .margin(Margin::new().left(56).right(8).top(8).bottom(44))
}

fn finish(mut plot: Plot, layout: Layout) -> String {
    plot.set_layout(layout);
    plot.set_configuration(
        Configuration::new().responsive(true).display_mode_bar(DisplayModeBar::False),
    );
    plot.to_json()
}
