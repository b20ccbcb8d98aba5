//! Figures of what selection sees: the candidates, and which of them were chosen.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use plotly::common::{DashType, Marker, MarkerSymbol};
use plotly::layout::{Axis, BarMode, Shape, ShapeLayer, ShapeLine, ShapeType};
use plotly::{Bar, Plot};
use spillway_study::plan::Family;
use spillway_study::results::{Corner, Figure, GateRecord, Pair, StratifiedGate};
use spillway_study::words::number;

use super::plot::*;

const WARNING: &str = "#d55e00";

/// More marks than this would make a page slow to draw, and lie on top of each other anyway.
const MOST_GREY_MARKS: usize = 600;
/// Across and up: the grid of which each cell then keeps one mark.
const THINNING_GRID: [f64; 2] = [48.0, 20.0];
const WIDENING_BINS: f64 = 23.0;

fn prior_axis(family: Family) -> Axis {
    axis(&format!("Prior, {}", family.prior_unit()))
}

/// The panel before any adapter exists, with the corners that no candidate reaches.
pub fn gate_figure(pairs: &[Pair], gate: &GateRecord, corners: &[Corner]) -> Figure {
    let panel = HashSet::<&String>::from_iter(&gate.panel);
    let chosen = pairs.iter().filter(|pair| panel.contains(&pair.context));
    self::panel(pairs, gate, &Vec::from_iter(chosen.map(|pair| (&*pair.source, pair))), corners)
}

/// `chosen` are the panel's pairs, each with the name of its source.
pub fn panel(
    pairs: &[Pair],
    gate: &GateRecord,
    chosen: &[(&str, &Pair)],
    corners: &[Corner],
) -> Figure {
    let place = |pair: &Pair| [pair.similarity, pair.prior];
    let panel = HashSet::<&String>::from_iter(&gate.panel);
    let left_out = pairs.iter().filter(|pair| !panel.contains(&pair.context));
    let left_out = Vec::from_iter(left_out.map(|pair| (&*pair.source, pair, place(pair))));
    let (all, shown) = (left_out.len(), thinned(left_out));
    let mut plot = Plot::new();
    // Before there are cells a point leads to its context, and afterwards only a cell leads anywhere.
    let grey = points(shown.iter().copied());
    let grey = if corners.is_empty() { grey.custom_data(Vec::<String>::new()) } else { grey };
    plot.add_trace(grey.marker(Marker::new().color(GREY).size(5).opacity(0.55)));
    add_marks(
        &mut plot,
        &Vec::from_iter(chosen.iter().map(|&(name, pair)| (name, pair, place(pair)))),
    );

    let across = |kind, [left, right]: [f64; 2]| {
        Shape::new().shape_type(kind).layer(ShapeLayer::Below).x0(left).x1(right)
    };
    let span = |kind, ends| across(kind, ends).y_ref("paper").y0(0).y1(1);
    let windows = gate.bands.iter().map(|band| {
        span(ShapeType::Rect, band.window)
            .fill_color("rgba(138,147,158,0.14)")
            .line(ShapeLine::new().width(0.0))
    });
    let edges = gate
        .edges
        .map(|edge| span(ShapeType::Line, [edge; 2]).line(ShapeLine::new().color(GREY).width(1.0)));
    let empty =
        Vec::from_iter(corners.iter().filter(|corner| corner.candidates == 0).map(|corner| {
            let outline = ShapeLine::new().color(WARNING).width(1.5).dash(DashType::Dash);
            let window = gate.bands[corner.band as usize].window;
            across(ShapeType::Rect, window).y0(corner.priors[0]).y1(corner.priors[1]).line(outline)
        }));
    let mut legend = legend(chosen.iter().map(|(_, pair)| *pair), Some(('•', "not chosen")));
    legend.extend(empty.first().map(|_| key('▢', WARNING, "empty corner")));
    let layout = layout(axis("Similarity to the source, cosine"), prior_axis(gate.behaviour))
        .shapes(windows.chain(edges).chain(empty).collect());

    let correlations = gate
        .bands
        .iter()
        .map(|band| format!("{} ({})", number(band.band_correlation, 2), band.name.id()));
    let thinning = (shown.len() < all).then(|| {
        format!(" Of the {all} pairs not chosen, {} show where the rest lie.", shown.len())
    });
    Figure {
        id: "panel".to_owned(),
        title: "The panel".to_owned(),
        legend,
        caption: format!(
            "{} contexts from {} groups, under each source. Lines part the bands and shading marks \
             their windows. Within bands, similarity and prior correlate at {}.{}",
            gate.panel.len(),
            gate.groups,
            correlations.format(", "),
            thinning.unwrap_or_default()
        ),
        plots: vec![finish(plot, layout)],
    }
}

fn thinned(marks: Vec<Mark>) -> Vec<Mark> {
    if marks.len() <= MOST_GREY_MARKS {
        return marks;
    }
    let ranges = [0, 1].map(|axis| padded_range(marks.iter().map(|mark| mark.2[axis])));
    let cell = |mark: &Mark| {
        [0, 1].map(|i| {
            (THINNING_GRID[i] * (mark.2[i] - ranges[i][0]) / (ranges[i][1] - ranges[i][0])) as u8
        })
    };
    marks.into_iter().unique_by(cell).collect()
}

/// The priors of a round's inherited and new contexts. None unless it has both.
pub fn widening(pairs: &[Pair], gate: &GateRecord) -> Option<Figure> {
    let priors = BTreeMap::from_iter(pairs.iter().map(|pair| (&pair.context, pair.prior)));
    let on_panel =
        gate.panel.iter().filter_map(|id| Some((gate.inherited.contains(id), *priors.get(id)?)));
    let (inherited, new): (Vec<_>, Vec<_>) = on_panel.partition(|(is_inherited, _)| *is_inherited);
    if inherited.is_empty() || new.is_empty() {
        return None;
    }
    let range = padded_range(inherited.iter().chain(&new).map(|(_, prior)| *prior));
    let width = (range[1] - range[0]) / WIDENING_BINS;
    let mut plot = Plot::new();
    for (contexts, colour) in [(&inherited, GREY), (&new, BLUE)] {
        let bins = contexts.iter().counts_by(|(_, prior)| ((prior - range[0]) / width) as usize);
        let bars = bins
            .into_iter()
            .sorted()
            .map(|(bin, count)| (range[0] + (bin as f64 + 0.5) * width, count));
        let (x, y): (Vec<f64>, Vec<usize>) = bars.unzip();
        plot.add_trace(
            Bar::new(x, y)
                .width(0.9 * width)
                .marker(Marker::new().color(colour))
                .hover_template("%{y} near %{x:.1f}<extra></extra>"),
        );
    }
    Some(Figure {
        id: "widening".to_owned(),
        title: "What this round added".to_owned(),
        legend: vec![key('■', GREY, "inherited"), key('■', BLUE, "new")],
        caption: format!(
            "The priors of the {} contexts kept from the last round, and of the {} new ones.",
            inherited.len(),
            new.len()
        ),
        plots: vec![finish(
            plot,
            layout(prior_axis(gate.behaviour), axis("Contexts")).bar_mode(BarMode::Stack),
        )],
    })
}

/// A stratified study's personas by rising prior. On the Gate page a point `leads` to its persona.
pub fn priors_figure(gate: &StratifiedGate, leads: bool) -> Figure {
    let ranked = gate.priors.iter().sorted_by(|a, b| a.1.total_cmp(b.1)).zip(1..);
    let ranked = Vec::from_iter(ranked.map(|((id, &prior), rank)| (id, rank, prior)));
    let kind = |id: &String| {
        let among = [&gate.teachers, &gate.panel, &gate.screened_out]
            .iter()
            .position(|ids| ids.contains(id));
        among.unwrap_or(3)
    };
    let kinds = [
        (WARNING, '◆', MarkerSymbol::Diamond, 12, "teacher"),
        (BLUE, '●', MarkerSymbol::Circle, 8, "panel"),
        (GREY, '✕', MarkerSymbol::X, 8, "screened out"),
        (GREY, '•', MarkerSymbol::Circle, 5, "not chosen"),
    ];
    let mut plot = Plot::new();
    for (index, (colour, _, symbol, size, _)) in kinds.clone().into_iter().enumerate() {
        let own = ranked.iter().filter(|(id, ..)| kind(id) == index);
        let (ids, x, y): (Vec<_>, Vec<u32>, Vec<_>) = own.copied().collect();
        let trace = plotly::Scatter::new(x, y).mode(plotly::common::Mode::Markers);
        let trace = trace
            .custom_data(ids.iter().filter(|_| leads).map(|id| id.to_string()).collect())
            .text_array(ids);
        plot.add_trace(
            trace
                .marker(Marker::new().color(colour).symbol(symbol).size(size))
                .hover_template("%{text}: %{y:.3f}<extra></extra>"),
        );
    }
    let bars = [gate.bars.descoped, gate.bars.full].map(|bar| (bar, DashType::Dot));
    let cuts = gate.edges.map(|edge| (edge, DashType::Solid)).into_iter().chain(bars).map(
        |(prior, dash)| {
            let line = Shape::new()
                .shape_type(ShapeType::Line)
                .line(ShapeLine::new().color(GREY).width(1.0).dash(dash));
            line.x_ref("paper").x0(0).x1(1).y0(prior).y1(prior)
        },
    );
    Figure {
        id: "priors".to_owned(),
        title: "Ranked priors".to_owned(),
        legend: kinds.map(|(colour, glyph, .., label)| key(glyph, colour, label)).into(),
        caption: "Each persona's mean log-probability of the teach rows, untrained. Solid lines part the strata. Dotted ones are the bars for going on descoped, and in full.".to_owned(),
        plots: vec![finish(plot, layout(axis("Rank"), prior_axis(Family::Fact)).shapes(cuts.collect()))],
    }
}
