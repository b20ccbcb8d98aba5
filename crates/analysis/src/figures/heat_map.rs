//! A tile for each source and context.

use itertools::Itertools;
use spillway_study::columns::{PRIOR, title, value_in_words};
use spillway_study::words::counted;

use super::drawing::{Axis, BLUE, Chart, Drawing, Mark, Series, Shape};
use super::marks::shown;
use crate::Scene;
use crate::frame::{distinct, has};

/// Each tile has its column, its row and its value.
pub fn tiles(
    shade: String,
    across: &[&str],
    down: &[&str],
    tiles: impl Iterator<Item = ([String; 2], f64, Mark)>,
) -> Chart {
    let places = [across, down].map(|names| {
        names
            .iter()
            .enumerate()
            .map(|(at, name)| (*name, at as f64))
            .collect::<std::collections::HashMap<_, _>>()
    });
    let marks = tiles.filter_map(|([column, row], extra, mark)| {
        Some(Mark { at: [*places[0].get(&*column)?, *places[1].get(&*row)?], extra, ..mark })
    });
    let chart = Chart::new(
        Axis::of(across),
        Axis::of(down),
        vec![Series::new("", BLUE, Shape::Tile, marks)],
    );
    Chart { heading: shade.clone(), shade, ..chart }
}

pub fn heat_map(id: &str, scene: &Scene, column: &str) -> Option<Drawing> {
    let (all, prior) = (scene.all(), |cell: &crate::Record| cell.get(PRIOR).unwrap_or(f64::MAX));
    let by_prior = all.iter().sorted_by(|a, b| prior(a).total_cmp(&prior(b)));
    let contexts = Vec::from_iter(by_prior.map(|cell| cell.context.as_str()).unique());
    let sources = Vec::from_iter(distinct(&all, |cell| &cell.source));
    let marks = all.iter().filter_map(|cell| {
        Some((
            [cell.context.clone(), cell.source.clone()],
            shown(column, cell)?,
            scene.point(cell, [0.0; 2]),
        ))
    });
    let (top, value) = scene
        .cells
        .iter()
        .filter_map(|cell| Some((cell, cell.get(column)?)))
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let ties = scene.cells.iter().filter(|cell| cell.get(column) == Some(value)).count();
    let caption = format!(
        "{} under {}{}. A blank has no value. The highest{} is {}, {}.",
        counted(sources.len(), "source"),
        counted(contexts.len(), "context"),
        if has(&all, PRIOR) { ", whose priors rise from left to right" } else { "" },
        if scene.own.is_empty() { "" } else { " outside a source's own context" },
        value_in_words(column, Some(value)),
        if ties > 1 {
            format!("in {ties} cells")
        } else {
            format!("for {} under {}", top.source, top.context)
        }
    );
    let title = title(column, scene.data.family);
    let name = format!("{} in every cell", title.split(',').next().unwrap_or_default());
    Drawing::new(id, &name, caption, [tiles(scene.axis(column).title, &contexts, &sources, marks)])
}
