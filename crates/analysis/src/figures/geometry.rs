//! Whether geometry adds to the prior, in a stratified study.

use itertools::Itertools;
use spillway_stats::spearman;
use spillway_study::columns::{EARLIER, KL, PRIOR, SIMILARITY, label};
use spillway_study::results::{Comparison, StratifiedAnalysis, Stratum};
use spillway_study::words::{number, p_value};

use super::bystanders::{Bystander, by_teacher, teachers};
use super::drawing::*;
use super::heat_map::tiles;
use super::marks::STYLES;
use crate::Scene;
use crate::frame::{Record, complete, filter, has, numeric_columns, paired};
use crate::stratified::{Correlation, HIGH, LEAK};

const MODELS: [&str; 4] = ["Teacher only", "Prior", "Geometry", "Prior and geometry"];

pub fn figures(scene: &Scene, found: &StratifiedAnalysis) -> Vec<Drawing> {
    let geometry = found.geometry.as_ref();
    let metrics = [SIMILARITY, KL].into_iter().filter(|metric| has(&scene.cells, metric));
    let earlier = format!("{EARLIER}{SIMILARITY}");
    let fewer = numeric_columns(&scene.cells).into_iter().find(|column| column.starts_with("kl_k"));
    let supporting = [
        distances(scene),
        two_measures(
            scene,
            "kl-and-cosine",
            "The two measures of geometry",
            [SIMILARITY, KL],
            None,
        ),
        by_layer(scene),
        geometry.and_then(|geometry| gains(scene, geometry)),
        two_measures(
            scene,
            "cosine-again",
            "The cosine, read twice",
            [&earlier, SIMILARITY],
            Some("Earlier reading, cosine"),
        ),
        fewer.and_then(|fewer| {
            let title = format!("Gaussian KL in {} components, nats", &fewer["kl_k".len()..]);
            two_measures(
                scene,
                "kl-components",
                "The Gaussian KL in fewer components",
                [fewer, KL],
                Some(&title),
            )
        }),
    ];
    let supporting = metrics
        .map(|metric| against_metric(scene, metric))
        .chain(supporting)
        .flatten()
        .map(Drawing::supporting);
    let main =
        [geometry.and_then(|geometry| held_out(scene, geometry)), inside_high(scene, geometry)];
    main.into_iter().flatten().chain(supporting).collect()
}

fn held_out(scene: &Scene, geometry: &Comparison) -> Option<Drawing> {
    let models = || {
        geometry
            .models
            .values()
            .zip(MODELS)
            .zip(0..)
            .map(|((score, name), row)| (score, name, f64::from(row)))
    };
    let mark =
        |name: String, at, whisker, link| Mark { name, at, whisker, link, ..Mark::default() };
    let all = scene.cells_link(&[]);
    let scores = models().map(|(score, name, row)| {
        mark(name.to_owned(), [score.spearman, row], score.ci95, all.clone())
    });
    let shuffled = models().filter_map(|(score, name, row)| {
        Some(mark(
            format!("{name}, shuffled"),
            [score.null_mean?, row + 0.25],
            score.null_range95,
            all.clone(),
        ))
    });
    let arms = models().flat_map(|(score, name, row)| {
        score.by_arm.iter().filter_map(move |(arm, rho)| {
            Some(mark(
                format!("{name}, under {arm}"),
                [(*rho)?, row - 0.25],
                None,
                scene.cells_link(&[("arm", arm)]),
            ))
        })
    });
    let series = vec![
        Series::new("mean over teachers", BLUE, Shape::Point(Symbol::Circle, 10.0), scores),
        Series::new("one teacher", ORANGE, Shape::Point(Symbol::Circle, 5.0), arms),
        Series::new("when shuffled", GREY, Shape::Point(Symbol::Diamond, 7.0), shuffled),
    ];
    let caption = format!(
        "How well each model ranks personas that were left out of its fit, with 95% intervals. Leaving one out biases every score downward, so read each beside its shuffled score. Geometry adds {} to the prior (p {}).",
        geometry.gain.in_words(2),
        p_value(geometry.gain.p, geometry.gain.p_is_bound)
    );
    let chart =
        Chart::new(Axis::new("Held-out ρ of prediction and leak"), Axis::of(MODELS), series)
            .with([Guide::rule(0, 0.0)]);
    Drawing::new("held-out", "Does geometry add to the prior?", caption, [chart])
}

fn inside_high(scene: &Scene, geometry: Option<&Comparison>) -> Option<Drawing> {
    let high = filter(&scene.cells, |cell| cell.stratum == Some(Stratum::H));
    let arms = geometry.and_then(|geometry| geometry.metrics.get(SIMILARITY));
    let each = teachers(&high).into_iter().filter_map(|(arm, _)| {
        Some(format!("{} under {arm}", number(arms?.get(arm)?.within_high.as_ref()?.estimate, 2)))
    });
    let each = Some(each.format(", ").to_string())
        .filter(|each| !each.is_empty())
        .map(|each| format!(" ρ is {each}."));
    let caption = format!(
        "Only the bystanders of the high stratum, whose priors are alike.{}",
        each.unwrap_or_default()
    );
    Drawing::new(
        "inside-high",
        "Does nearness matter among high priors?",
        caption,
        by_teacher(scene, &high, [SIMILARITY, LEAK], false),
    )
}

/// Those that have the metric, and its correlation with leak given prior and stratum.
fn partial<'a, 'b>(
    scene: &'a Scene,
    all: &'b [Bystander<'b>],
    metric: &str,
) -> (Vec<&'b Bystander<'b>>, Correlation<'a>) {
    let needed =
        Vec::from_iter(scene.data.plan.controls.iter().map(String::as_str).chain([metric]));
    let kept =
        Vec::from_iter(all.iter().filter(|own| !complete(&[&own.pooled], &needed).is_empty()));
    let rows = Vec::from_iter(kept.iter().map(|own| &own.pooled));
    (kept, Correlation::new(&rows, metric, &[PRIOR, HIGH], &scene.data.plan))
}

fn against_metric(scene: &Scene, metric: &str) -> Option<Drawing> {
    let (mut charts, mut said) =
        (by_teacher(scene, &scene.cells, [metric, LEAK], false), Vec::new());
    for (arm, all) in teachers(&scene.cells) {
        let (kept, correlation) = partial(scene, &all, metric);
        let marks = kept
            .iter()
            .zip(correlation.residuals())
            .map(|(own, at)| (&own.pooled, Mark { cells: Vec::new(), ..own.mark(scene, at) }));
        charts.push(
            scene
                .adjusted([metric, LEAK], scene.coloured(marks, &[]))
                .headed(format!("{arm}, adjusted")),
        );
        said.push(format!("{} under {arm}", number(correlation.point().ok(), 2)));
    }
    let caption = format!(
        "As measured, and then as ranks less what the prior and the stratum predict. Those correlate at {}.",
        said.join(", ")
    );
    Drawing::new(
        &format!("leak-and-{metric}"),
        &format!("Leak against {}", label(metric)),
        caption,
        charts,
    )
}

/// Between all personas where that was measured, and else from each teacher.
fn distances(scene: &Scene) -> Option<Drawing> {
    let prior = |cell: &Record| cell.get(PRIOR).unwrap_or(f64::MAX);
    let by_prior = scene.cells.iter().sorted_by(|a, b| prior(a).total_cmp(&prior(b)));
    let personas = Vec::from_iter(by_prior.map(|cell| cell.context.as_str()).unique());
    let (pairs, down): (Vec<_>, _) = match &scene.data.distances.0[..] {
        [] => {
            let pairs = scene
                .cells
                .iter()
                .filter_map(|cell| Some((&cell.context, &cell.arm, cell.get(KL)?)));
            (
                pairs.unique_by(|(a, b, _)| (*a, *b)).collect(),
                teachers(&scene.cells).into_iter().map(|(arm, _)| arm).collect(),
            )
        }
        all => {
            let kept =
                all.iter().filter(|(a, b, _)| personas.contains(&&**a) && personas.contains(&&**b));
            (kept.flat_map(|(a, b, kl)| [(a, b, *kl), (b, a, *kl)]).collect(), personas.clone())
        }
    };
    let (a, b, least) = pairs.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
    let caption = format!(
        "Personas by rising prior; a stronger colour is further apart. The nearest two are {a} and {b}, at {} nats.",
        number(*least, 1)
    );
    let marks = pairs.iter().map(|&(a, b, kl)| {
        let link = scene.cells_link(&[("context", a), ("context", b)]);
        ([a.clone(), b.clone()], kl, Mark { name: format!("{b} and {a}"), link, ..Mark::default() })
    });
    Drawing::new(
        "distances",
        "How far apart the personas are",
        caption,
        [tiles(scene.axis(KL).title, &personas, &down, marks)],
    )
}

/// One series for each teacher.
fn by_arm(
    scene: &Scene,
    shape: fn(Symbol) -> Shape,
    marks: impl Fn(&str, &[Bystander]) -> Vec<Mark>,
) -> Vec<Series> {
    let arms = teachers(&scene.cells).into_iter().zip(STYLES.into_iter().cycle());
    arms.map(|((arm, own), (colour, symbol))| {
        Series::new(arm, colour, shape(symbol), marks(arm, &own))
    })
    .collect()
}

fn two_measures(
    scene: &Scene,
    id: &str,
    title: &str,
    [x, y]: [&str; 2],
    x_title: Option<&str>,
) -> Option<Drawing> {
    let series = by_arm(
        scene,
        |symbol| Shape::Point(symbol, 7.0),
        |_, all| {
            let marks = all
                .iter()
                .filter_map(|own| Some(own.mark(scene, [own.pooled.get(x)?, own.pooled.get(y)?])));
            marks.map(|mark| Mark { cells: Vec::new(), ..mark }).collect()
        },
    );
    let pairs =
        Vec::from_iter(scene.cells.iter().copied().unique_by(|cell| (&cell.arm, &cell.context)));
    let [first, second] = paired(&pairs, [x, y]);
    let caption = format!(
        "Each point is a teacher and a bystander. Over all {}, ρ is {}.",
        first.len(),
        number(spearman(&first, &second), 3)
    );
    Drawing::new(
        id,
        title,
        caption,
        [Chart::new(x_title.map_or(scene.axis(x), Axis::new), scene.axis(y), series)],
    )
}

fn by_layer(scene: &Scene) -> Option<Drawing> {
    let prefix = format!("{SIMILARITY}_layer_");
    let others = numeric_columns(&scene.cells)
        .into_iter()
        .filter_map(|column| Some((column.strip_prefix(&prefix)?.parse().ok()?, column)));
    let layers =
        Vec::from_iter(others.chain(scene.data.layer.map(|layer| (layer, SIMILARITY))).sorted());
    let series = by_arm(scene, Shape::Line, |arm, all| {
        let marks = layers.iter().filter(|_| layers.len() > 1).filter_map(
            |&(layer, column): &(usize, &str)| {
                let at = [layer as f64, partial(scene, all, column).1.point().ok()?];
                Some(Mark {
                    name: format!("{arm}, block {layer}"),
                    at,
                    link: scene.cells_link(&[("arm", arm)]),
                    ..Mark::default()
                })
            },
        );
        marks.collect()
    });
    let (low, high) =
        series.iter().flat_map(|own| &own.marks).map(|mark| mark.at[1]).minmax().into_option()?;
    let caption = format!(
        "The cosine's ρ with leak, given the prior and the stratum. It runs from {} to {}.",
        number(low, 2),
        number(high, 2)
    );
    let chart =
        Chart::new(Axis::new("Block"), Axis::new("Partial ρ"), series).with([Guide::rule(1, 0.0)]);
    Drawing::new("layers", "Does the choice of block matter?", caption, [chart])
}

fn gains(scene: &Scene, geometry: &Comparison) -> Option<Drawing> {
    let chart = |heading: &str, gains: Vec<(&str, f64, String)>| {
        let names = Axis::of(gains.iter().map(|(name, ..)| name));
        let marks = gains.into_iter().zip(0..).map(|((name, gain, link), row)| Mark {
            name: name.to_owned(),
            at: [gain, f64::from(row)],
            link,
            ..Mark::default()
        });
        let chart = Chart::new(
            Axis::new("Geometry's gain in held-out ρ"),
            names,
            vec![Series::new("", BLUE, Shape::Bar(0.7), marks)],
        );
        chart
            .headed(heading)
            .with([Guide::rule(0, 0.0), Guide::dashed(0, geometry.gain.estimate, "all")])
    };
    let seeds = geometry.sensitivities.iter().filter_map(|own| {
        let seed = own.id.strip_prefix("seed:")?;
        Some((seed, own.gain, scene.cells_link(&[("seed", seed)])))
    });
    let dropped = geometry.gain_without.iter().filter_map(|(persona, gain)| {
        let mut lens = scene.lens.clone();
        lens.without.push(persona.clone());
        Some((persona.as_str(), (*gain)?, lens.at("cells")))
    });
    let dropped = Vec::from_iter(dropped.sorted_by(|a, b| a.1.total_cmp(&b.1)));
    let (least, most) = (dropped.first()?, dropped.last()?);
    let caption = format!(
        "The gain runs from {} without {} to {} without {}.",
        number(least.1, 3),
        least.0,
        number(most.1, 3),
        most.0
    );
    let charts =
        [chart("With one seed alone", seeds.collect()), chart("Without one persona", dropped)];
    Drawing::new(
        "gains",
        "Does the gain rest on a seed or a persona?",
        caption,
        charts.into_iter().filter(|chart| !chart.series.is_empty()),
    )
}
