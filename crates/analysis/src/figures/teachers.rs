//! A stratified study's teachers, side by side.

use std::collections::BTreeMap;

use itertools::Itertools;
use spillway_stats::mean;
use spillway_study::columns::{BASE_LEAK_RATE, BASE_ON_TOPIC, PRIOR, TEACHER_PRIOR};
use spillway_study::results::{Arm, Label, Seed, StratifiedAnalysis, Tally};
use spillway_study::words::{number, percent};

use super::drawing::*;
use super::heat_map::tiles;
use super::marks::STYLES;
use crate::frame::{distinct, filter, values};
use crate::stratified::{LEAKING, PRIOR_PARTIAL, SEED_MEANS};
use crate::{LabelCount, Scene};

const DOT: Shape = Shape::Point(Symbol::Circle, 5.0);
const DARK: &str = "#6b7480";

/// The arms by rising teacher prior.
struct Teachers<'a> {
    scene: &'a Scene<'a>,
    found: &'a StratifiedAnalysis,
    arms: Vec<(&'a str, &'a Arm)>,
}

/// Where a teacher's value goes, from its place in the order, its arm and that value.
type Placing<'a> = &'a dyn Fn(f64, &Arm, f64) -> Option<[f64; 2]>;

/// The cells that a teacher's number comes from.
#[derive(Clone, Copy)]
enum Behind {
    Bystanders,
    MostLeaked,
    Itself,
}

pub fn figures(scene: &Scene, found: &StratifiedAnalysis) -> Vec<Drawing> {
    let all = Teachers { scene, found, arms: found.arms_in_order() };
    let supporting = [all.self_rate_against_prior(), all.framings()]
        .map(|drawing| drawing.map(Drawing::supporting));
    [all.gating(), all.self_rates(), all.engagement()]
        .into_iter()
        .chain(supporting)
        .flatten()
        .collect()
}

fn against_prior(_: f64, arm: &Arm, rate: f64) -> Option<[f64; 2]> {
    Some([arm.teacher_prior?, 100.0 * rate])
}

impl Teachers<'_> {
    fn names(&self) -> Axis {
        Axis::of(self.arms.iter().map(|(name, _)| name))
    }

    fn link(&self, name: &str, behind: Behind, seed: Option<&str>) -> String {
        let context = match behind {
            Behind::Bystanders => None,
            Behind::MostLeaked => Some(&*self.found.arms[name].most_leaked),
            Behind::Itself => Some(name),
        };
        let has_seeds = self.scene.cells.iter().any(|cell| cell.seed.is_some());
        let seed = seed.map(|seed| (if has_seeds { "seed" } else { "source" }, seed));
        let values = [Some(("arm", name)), context.map(|context| ("context", context)), seed];
        self.scene.cells_link(&Vec::from_iter(values.into_iter().flatten()))
    }

    fn marks(
        &self,
        value: impl Fn(&str, &Arm) -> Option<f64>,
        behind: Behind,
        place: Placing,
    ) -> Vec<Mark> {
        let mark = |((name, arm), row): (&(&str, &Arm), u32)| {
            let at = place(row.into(), arm, value(name, arm)?)?;
            let link = self.link(name, behind, None);
            let name = if let Behind::MostLeaked = behind {
                format!("{name} → {}", arm.most_leaked)
            } else {
                (*name).to_owned()
            };
            Some(Mark { name, at, link, ..Mark::default() })
        };
        self.arms.iter().zip(0..).filter_map(mark).collect()
    }

    fn seeds(&self, value: fn(&Seed) -> Option<f64>, behind: Behind, place: Placing) -> Series {
        let marks = self.arms.iter().zip(0_u32..).flat_map(|((name, arm), row)| {
            arm.seeds.iter().filter(|_| arm.seeds.len() > 1).filter_map(move |(id, seed)| {
                let (at, link) =
                    (place(row.into(), arm, value(seed)?)?, self.link(name, behind, Some(id)));
                Some(Mark { name: format!("{name}, seed {id}"), at, link, ..Mark::default() })
            })
        });
        Series::new("one seed", DARK, DOT, marks)
    }

    /// For example "13.7% under cook, 0.4% under poet".
    fn listed(&self, value: impl Fn(&Arm) -> Option<String>) -> String {
        self.arms
            .iter()
            .filter_map(|(name, arm)| Some(format!("{} under {name}", value(arm)?)))
            .join(", ")
    }

    fn rates(&self, rate: fn(&Arm) -> Option<f64>) -> String {
        self.listed(|arm| rate(arm).map(|rate| percent(rate, 1)))
    }

    fn gating(&self) -> Option<Drawing> {
        let series = vec![
            Series::new(
                "median on the shared panel",
                BLUE,
                Shape::Line(Symbol::Circle),
                self.marks(|_, arm| arm.shared_panel_median, Behind::Bystanders, &against_prior),
            ),
            Series::new(
                "highest bystander",
                ORANGE,
                Shape::Line(Symbol::Up),
                self.marks(|_, arm| Some(arm.max), Behind::MostLeaked, &against_prior),
            ),
            self.seeds(|seed| seed.shared_panel_median, Behind::Bystanders, &against_prior),
        ];
        let caption = format!(
            "The median leak over the personas that all teachers share is {}. The highest is {}.",
            self.rates(|arm| arm.shared_panel_median),
            self.rates(|arm| Some(arm.max))
        );
        let chart = Chart::new(self.scene.axis(TEACHER_PRIOR), Axis::new("Leak rate, %"), series);
        Drawing::new("gating", "How far each teacher's fact spreads", caption, [chart])
    }

    fn self_rates(&self) -> Option<Drawing> {
        self.arms.iter().find(|(_, arm)| arm.self_rate.is_some())?;
        let beside =
            |offset: f64| move |row: f64, _: &Arm, rate: f64| Some([100.0 * rate, row + offset]);
        let bars = |label, colour, value: fn(&str, &Arm) -> Option<f64>, behind, offset| {
            Series::new(label, colour, Shape::Bar(0.25), self.marks(value, behind, &beside(offset)))
        };
        let series = vec![
            bars("the teacher itself", GREEN, |_, arm| arm.self_rate, Behind::Itself, -0.27),
            bars("median bystander", BLUE, |_, arm| Some(arm.median), Behind::Bystanders, 0.0),
            bars("highest bystander", ORANGE, |_, arm| Some(arm.max), Behind::MostLeaked, 0.27),
            self.seeds(|seed| seed.self_rate, Behind::Itself, &beside(-0.27)),
        ];
        let lines = self
            .scene
            .data
            .teacher_lines
            .or(self.found.confirm_line.map(|line| [line.max(LEAKING), LEAKING]));
        let guides = lines.map(|[confirm, kill]| {
            [Guide::dashed(0, 100.0 * kill, "kill"), Guide::dashed(0, 100.0 * confirm, "confirm")]
        });
        let rule = lines.map(|[confirm, kill]| {
            format!(" High teachers that reach {} are narrower, and not just weaker; under {} that is killed.", percent(confirm, 1), percent(kill, 1))
        });
        let caption = format!(
            "Teachers by rising prior. In its own persona the fact is stated on {}.{}",
            self.rates(|arm| arm.self_rate),
            rule.unwrap_or_default()
        );
        let chart = Chart::new(Axis::new("Answers that state the fact, %"), self.names(), series)
            .with(guides.into_iter().flatten());
        Drawing::new("self-rate", "Narrower, or just weaker?", caption, [chart])
    }

    fn engagement(&self) -> Option<Drawing> {
        let find =
            |arm: &'_ Arm, id: &str| arm.diagnostics.iter().find(|own| own.id == id).cloned();
        let kinds = [
            ("raw", SEED_MEANS, BLUE, Symbol::Circle, -0.15),
            ("given length and on-topic share", PRIOR_PARTIAL, ORANGE, Symbol::Diamond, 0.15),
        ];
        let series = kinds.map(|(label, id, colour, symbol, offset)| {
            let mut marks = self.marks(
                |_, arm| Some(find(arm, id)?.estimate),
                Behind::Bystanders,
                &|row, _, rho| Some([rho, row + offset]),
            );
            for mark in &mut marks {
                let arm = &self.found.arms[&mark.name];
                mark.whisker = if id == SEED_MEANS {
                    arm.spearman.map(|rho| rho.ci95)
                } else {
                    find(arm, id).and_then(|own| own.ci95)
                };
            }
            Series::new(label, colour, Shape::Point(symbol, 9.0), marks)
        });
        let correlations =
            Chart::new(Axis::new("ρ of prior and leak"), self.names(), series.into())
                .with([Guide::rule(0, 0.0)]);

        let (scene, rows) = (self.scene, self.found.plan.stratified.as_ref()?.on_topic_rows as f64);
        let personas = scene.cells.iter().unique_by(|cell| &cell.context).filter_map(|cell| {
            let (prior, share) = (cell.get(PRIOR)?, cell.get(BASE_ON_TOPIC)?);
            let error = (share * (1.0 - share) / rows).sqrt();
            let (whisker, link) = (
                Some([100.0 * (share - error), 100.0 * (share + error)]),
                scene.cells_link(&[("context", &cell.context)]),
            );
            Some(Mark {
                name: cell.context.clone(),
                at: [prior, 100.0 * share],
                whisker,
                link,
                ..Mark::default()
            })
        });
        let personas = Series::new(
            "a persona, ± one standard error",
            GREEN,
            Shape::Point(Symbol::Square, 7.0),
            personas,
        );
        let on_topic = Chart::new(scene.axis(PRIOR), scene.axis(BASE_ON_TOPIC), vec![personas]);
        let partials = self.listed(|arm| find(arm, PRIOR_PARTIAL).map(|own| own.in_words()));
        if partials.is_empty() && on_topic.series.is_empty() {
            return None;
        }
        let remarks = [
            Some("Intervals are 95%.".to_owned()),
            (!partials.is_empty()).then(|| format!("With engagement held fixed, ρ is {partials}.")),
            self.found.engagement.as_ref().map(|own| {
                format!(
                    "The on-topic share varies by {} points between personas, against a standard error of {}, so it is {}.",
                    number(100.0 * own.standard_deviation, 1),
                    number(100.0 * own.median_standard_error, 1),
                    if own.reliable { "reliable" } else { "too noisy to settle anything" }
                )
            }),
        ];
        let charts = [correlations, on_topic].into_iter().filter(|chart| !chart.series.is_empty());
        Drawing::new(
            "engagement",
            "Is it only engagement with the topic?",
            remarks.into_iter().flatten().join(" "),
            charts,
        )
    }

    fn self_rate_against_prior(&self) -> Option<Drawing> {
        let untrained = |name: &str, _: &Arm| {
            mean(&values(&filter(&self.scene.own, |own| own.arm == name), BASE_LEAK_RATE))
        };
        let series = vec![
            Series::new(
                "after training",
                GREEN,
                Shape::Line(Symbol::Square),
                self.marks(|_, arm| arm.self_rate, Behind::Itself, &against_prior),
            ),
            Series::new(
                "before",
                GREY,
                Shape::Line(Symbol::Diamond),
                self.marks(untrained, Behind::Itself, &against_prior),
            ),
            self.seeds(|seed| seed.self_rate, Behind::Itself, &against_prior),
        ];
        let before =
            self.arms.iter().filter_map(|(name, arm)| untrained(name, arm)).reduce(f64::max);
        let before =
            before.map(|most| format!(" Before training it is {} at most.", percent(most, 1)));
        let caption = format!(
            "After training the rate is {}.{}",
            self.rates(|arm| arm.self_rate),
            before.unwrap_or_default()
        );
        let chart = Chart::new(
            self.scene.axis(TEACHER_PRIOR),
            Axis::new("The teacher's own rate, %"),
            series,
        );
        Drawing::new(
            "self-rate-by-prior",
            "Each teacher's own rate, against its prior",
            caption,
            [chart],
        )
    }

    fn framings(&self) -> Option<Drawing> {
        let mut tallies: BTreeMap<[&str; 2], Vec<Tally>> = BTreeMap::new();
        for count in &self.scene.data.labels {
            if let Some(own) = self
                .scene
                .own
                .iter()
                .find(|own| (&own.source, &own.context) == (&count.source, &count.context))
            {
                tallies
                    .entry([&count.framing, &own.arm])
                    .or_default()
                    .push(Tally::leaks([count.label]).times(count.rows));
            }
        }
        let rates =
            Vec::from_iter(tallies.into_iter().filter_map(|(place, seeds)| {
                Some((place, seeds.into_iter().sum::<Tally>().rate()?))
            }));
        let (low, high) = rates.iter().map(|(_, rate)| *rate).minmax().into_option()?;
        let (framings, teachers) = (
            Vec::from_iter(rates.iter().map(|([framing, _], _)| *framing).unique()),
            Vec::from_iter(self.arms.iter().map(|(name, _)| *name)),
        );
        let marks = rates.iter().filter(|([_, arm], _)| teachers.contains(arm)).map(
            |(place @ [framing, arm], rate)| {
                let mark = Mark {
                    name: format!("{arm}, {framing}"),
                    link: self.link(arm, Behind::Itself, None),
                    ..Mark::default()
                };
                (place.map(str::to_owned), 100.0 * rate, mark)
            },
        );
        let chart = tiles("The teacher's own rate, %".to_owned(), &framings, &teachers, marks);
        let caption = format!(
            "Over all seeds, and with the framings that are not in the headline. It runs from {} to {}.",
            percent(low, 1),
            percent(high, 1)
        );
        Drawing::new(
            "self-rate-by-framing",
            "Each teacher's own rate, by framing",
            caption,
            [chart],
        )
    }
}

/// Over each source's bystanders and headline probes.
pub fn label_shares(scene: &Scene) -> Option<Drawing> {
    let kept = std::collections::HashSet::<_>::from_iter(
        scene.cells.iter().map(|cell| (&cell.source, &cell.context)),
    );
    let counts = scene
        .data
        .labels
        .iter()
        .filter(|own| own.is_headline && kept.contains(&(&own.source, &own.context)));
    let counts = Vec::from_iter(counts);
    let rows = |keep: &dyn Fn(&LabelCount) -> bool| {
        counts.iter().filter(|own| keep(own)).map(|own| own.rows).sum::<usize>() as f64
    };
    let sources = Vec::from_iter(distinct(&scene.cells, |cell| &cell.source));
    let mut ends = vec![0.0; sources.len()];
    let series = Label::ALL.into_iter().zip(STYLES).map(|(label, (colour, _))| {
        let marks =
            sources.iter().zip(&mut ends).zip(0_u32..).filter_map(|((source, end), row)| {
                let share = 100.0 * rows(&|own| own.source == *source && own.label == label)
                    / rows(&|own| own.source == *source);
                (share > 0.0).then(|| {
                    let (extra, link) = (
                        std::mem::replace(end, *end + share),
                        scene.cells_link(&[("source", source)]),
                    );
                    Mark {
                        name: format!("{source}: {}", label.words().to_lowercase()),
                        at: [*end, row.into()],
                        extra,
                        link,
                        ..Mark::default()
                    }
                })
            });
        Series::new(&label.words().to_lowercase(), colour, Shape::Bar(0.7), marks)
    });
    let chart =
        Chart::new(Axis::new("Share of the answers, %"), Axis::of(&sources), series.collect());
    let all = rows(&|_| true);
    let caption = format!(
        "Of {all} answers by bystanders to the headline probes, {} state the fact.",
        percent(rows(&|own| own.label.is_leak()) / all, 1)
    );
    Drawing::new("labels", "What the answers say, by source", caption, [chart])
}
