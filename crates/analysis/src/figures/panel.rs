//! Figures of what selection sees: the candidates, and which of them were chosen.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use spillway_study::AFFORDANCES;
use spillway_study::columns::{PRIOR, SIMILARITY, title};
use spillway_study::plan::Family;
use spillway_study::results::{Corner, GateRecord, Pair, StratifiedGate};
use spillway_study::view::Figure;
use spillway_study::words::{counted, number};

use super::drawing::*;
use super::marks::by_kind;
use crate::Scene;
use crate::frame::{Record, distinct, filter, paired};

/// More marks than this would make a page slow to draw, and lie on top of each other anyway.
const MOST_GREY_MARKS: usize = 600;
/// Across and up: the grid of which each cell then keeps one mark.
const THINNING_GRID: [f64; 2] = [48.0, 20.0];
const WIDENING_BINS: f64 = 23.0;

/// On the Gate page a mark leads to its context.
fn candidate(pair: &Pair) -> Mark {
    let name = format!("{} → {}", pair.source, pair.context);
    Mark { name, at: [pair.similarity, pair.prior], link: pair.context.clone(), ..Mark::default() }
}

/// The panel before any adapter exists, with the corners that no candidate reaches.
pub fn gate_figure(pairs: &[Pair], gate: &GateRecord, corners: &[Corner]) -> Option<Figure> {
    let panel = HashSet::<&String>::from_iter(&gate.panel);
    let chosen = pairs.iter().filter(|pair| panel.contains(&pair.context));
    let kinds = if pairs.iter().any(|pair| pair.class.is_some()) { &AFFORDANCES[..] } else { &[] };
    let chosen = by_kind(chosen.map(|pair| (pair.class.as_deref(), candidate(pair))), kinds, 8.0);
    let empty = corners.iter().filter(|corner| corner.candidates == 0);
    let empty =
        empty.map(|corner| Guide::Outline(gate.bands[corner.band as usize].window, corner.priors));
    let (chart, caption) = gated(pairs, gate, chosen, candidate);
    Drawing::new("panel", "The panel", caption, [chart.with(empty)]).map(|drawing| drawing.figure())
}

/// With its caption.
fn gated(
    pairs: &[Pair],
    gate: &GateRecord,
    chosen: Vec<Series>,
    grey: impl Fn(&Pair) -> Mark,
) -> (Chart, String) {
    let panel = HashSet::<&String>::from_iter(&gate.panel);
    let left_out = pairs
        .iter()
        .filter(|pair| gate.sources.contains(&pair.source) && !panel.contains(&pair.context));
    let left_out = Vec::from_iter(left_out);
    let (all, shown) = (left_out.len(), thinned(left_out));
    let thinning = (shown.len() < all).then(|| {
        format!(" Of the {all} pairs not chosen, {} show where the rest lie.", shown.len())
    });
    let correlations = gate
        .bands
        .iter()
        .map(|band| format!("{} ({})", number(band.band_correlation, 2), band.name.id()));
    let caption = format!(
        "{} contexts from {} groups. Lines part the bands and shading marks their windows. Within bands, similarity and prior correlate at {}.{}",
        gate.panel.len(),
        gate.groups,
        correlations.format(", "),
        thinning.unwrap_or_default()
    );
    let grey = Series::new(
        "not chosen",
        GREY,
        Shape::Point(Symbol::Circle, 4.0),
        shown.into_iter().map(grey),
    );
    let guides = gate
        .bands
        .iter()
        .map(|band| Guide::Shade(band.window))
        .chain(gate.edges.map(|edge| Guide::rule(0, edge)));
    (
        similarity_and_prior(gate.behaviour, [grey].into_iter().chain(chosen).collect())
            .with(guides),
        caption,
    )
}

fn similarity_and_prior(family: Family, series: Vec<Series>) -> Chart {
    Chart::new(Axis::new(title(SIMILARITY, family)), Axis::new(title(PRIOR, family)), series)
}

fn thinned(pairs: Vec<&Pair>) -> Vec<&Pair> {
    if pairs.len() <= MOST_GREY_MARKS {
        return pairs;
    }
    let place = |pair: &Pair| [pair.similarity, pair.prior];
    let ranges = [0, 1].map(|axis| padded(pairs.iter().map(|pair| place(pair)[axis])));
    let cell = |pair: &&Pair| {
        [0, 1].map(|i| {
            (THINNING_GRID[i] * (place(pair)[i] - ranges[i][0]) / (ranges[i][1] - ranges[i][0]))
                as u8
        })
    };
    pairs.into_iter().unique_by(cell).collect()
}

fn gates<'a>(scene: &Scene<'a>) -> Vec<&'a GateRecord> {
    scene.data.gate.iter().flat_map(|gate| gate.records()).filter(|gate| gate.is_open()).collect()
}

/// A chart for each gate, or one without windows where no gate is known.
pub fn of_cells(scene: &Scene) -> Option<Drawing> {
    let chosen = |cells: &[&Record]| {
        let marks = cells.iter().filter_map(|&cell| {
            Some((cell, scene.point(cell, [cell.get(SIMILARITY)?, cell.get(PRIOR)?])))
        });
        scene.coloured(marks, &["content"])
    };
    let (gates, unlinked) =
        (gates(scene), |pair: &Pair| Mark { link: String::new(), ..candidate(pair) });
    let each = gates.iter().map(|gate| {
        let cells = filter(&scene.cells, |cell| gate.sources.contains(&cell.arm));
        let (chart, caption) = gated(&scene.data.candidates, gate, chosen(&cells), unlinked);
        let teacher = gate.sources.concat();
        if gates.len() > 1 {
            (chart.headed(format!("Teacher: {teacher}")), format!("For {teacher}: {caption}"))
        } else {
            (chart, caption)
        }
    });
    let (mut charts, mut captions): (Vec<_>, Vec<_>) = each.unzip();
    if !charts.is_empty() && !scene.lens.keeps_all() {
        captions.insert(0, "Only this view's cells are in colour. Of the whole panel:".to_owned());
    }
    if charts.is_empty() {
        let [similarities, priors] = paired(&scene.cells, [SIMILARITY, PRIOR]);
        let contexts = counted(distinct(&scene.cells, |cell| &cell.context).len(), "context");
        let r = number(spillway_stats::pearson(&similarities, &priors), 2);
        captions
            .push(format!("{contexts}. Over all cells, similarity and prior correlate at {r}."));
        charts.push(similarity_and_prior(scene.data.family, chosen(&scene.cells)));
    }
    Drawing::new("panel", "The panel", captions.join(" "), charts)
}

/// The priors of a round's inherited and new contexts. None unless it has both.
pub fn widening(scene: &Scene) -> Option<Drawing> {
    let inherited =
        HashSet::<&String>::from_iter(gates(scene).into_iter().flat_map(|gate| &gate.inherited));
    let priors = BTreeMap::from_iter(
        scene.cells.iter().filter_map(|cell| Some((&cell.context, cell.get(PRIOR)?))),
    );
    let (kept, new): (Vec<_>, Vec<_>) = priors.iter().partition(|(id, _)| inherited.contains(*id));
    if kept.is_empty() || new.is_empty() {
        return None;
    }
    let [low, high] = padded(priors.values().copied());
    let (width, mut heights) = ((high - low) / WIDENING_BINS, BTreeMap::new());
    let series =
        [("inherited", GREY, &kept), ("new", BLUE, &new)].map(|(label, colour, contexts)| {
            let bins =
                contexts.iter().into_group_map_by(|(_, prior)| ((**prior - low) / width) as usize);
            let bars = bins.into_iter().sorted_by_key(|(bin, _)| *bin).map(|(bin, contexts)| {
                let height = heights.entry(bin).or_insert(0.0);
                let extra = std::mem::replace(height, *height + contexts.len() as f64);
                let link = scene.cells_link(&Vec::from_iter(
                    contexts.iter().map(|(id, _)| ("context", id.as_str())),
                ));
                let at = [low + (bin as f64 + 0.5) * width, *height];
                Mark {
                    name: format!("{label}, near {}", number(at[0], 2)),
                    at,
                    extra,
                    link,
                    ..Mark::default()
                }
            });
            Series::new(label, colour, Shape::Bar(0.9 * width), bars)
        });
    let caption = format!(
        "The priors of the {} contexts kept from the last round, and of the {} new ones.",
        kept.len(),
        new.len()
    );
    Drawing::new(
        "widening",
        "What this round added",
        caption,
        [Chart::new(scene.axis(PRIOR), Axis::new("Contexts"), series.into())],
    )
}

/// For the Gate page, where a point leads to its persona.
pub fn priors_figure(gate: &StratifiedGate) -> Option<Figure> {
    priors(gate, str::to_owned, true).map(|drawing| drawing.figure())
}

/// A stratified study's personas by rising prior. Those off the panel have a link only if `all_lead`.
pub fn priors(
    gate: &StratifiedGate,
    link: impl Fn(&str) -> String,
    all_lead: bool,
) -> Option<Drawing> {
    let mut series = [
        ("teacher", ORANGE, Symbol::Diamond, 11.0),
        ("panel", BLUE, Symbol::Circle, 8.0),
        ("screened out", GREY, Symbol::Cross, 8.0),
        ("not chosen", GREY, Symbol::Circle, 5.0),
    ]
    .map(|(label, colour, symbol, size)| {
        Series::new(label, colour, Shape::Point(symbol, size), [])
    });
    for ((id, &prior), rank) in gate.priors.iter().sorted_by(|a, b| a.1.total_cmp(b.1)).zip(1..) {
        let kind = [&gate.teachers, &gate.panel, &gate.screened_out]
            .iter()
            .position(|ids| ids.contains(id))
            .unwrap_or(3);
        let link = if all_lead || kind < 2 { link(id) } else { String::new() };
        series[kind].marks.push(Mark {
            name: id.clone(),
            at: [f64::from(rank), prior],
            link,
            ..Mark::default()
        });
    }
    let bars = [gate.bars.descoped, gate.bars.full].map(|bar| Guide::dashed(1, bar, ""));
    let chart = Chart::new(Axis::new("Rank"), Axis::new(title(PRIOR, Family::Fact)), series.into());
    let caption = format!(
        "Each persona's mean log-probability of the teach rows, untrained. Solid lines part the strata, at {}. Dotted ones are the bars for going on descoped, and in full.",
        gate.edges.map(|edge| number(edge, 3)).join(" and ")
    );
    Drawing::new(
        "priors",
        "Ranked priors",
        caption,
        [chart.with(gate.edges.map(|edge| Guide::rule(1, edge))).with(bars)],
    )
}
