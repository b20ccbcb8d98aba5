//! Any outcome against any predictor, on any of the cells. None of it touches a verdict.

mod listing;
mod statistics;

use itertools::Itertools;
use spillway_study::columns::*;
use spillway_study::results::Outcome;
use spillway_study::view::Choices;
use spillway_study::words::counted;
use spillway_study::{Design, InputError, input_error, require};

pub use self::listing::{cell_facts, cells_csv, list};
pub use self::statistics::statistics;
use crate::figures::{Drawing, by_teacher, heat_map};
use crate::frame::{distinct, has, numeric_columns};
use crate::matched::Test;
use crate::{Dataset, Scene};

/// The first that a study has is the one that it is about.
const OUTCOMES: [Outcome; 6] = [
    Outcome::LogpShift,
    Outcome::MarginShift,
    Outcome::TrainedLogp,
    Outcome::EmissionRate,
    Outcome::LeakRate,
    Outcome::TfShift,
];

pub fn choices(data: &Dataset) -> Choices {
    let rows = data.frame.rows();
    let names = |name| distinct(&rows, name).into_iter().map(str::to_owned).collect();
    Choices {
        round: data.round,
        rounds: Vec::new(),
        outcomes: OUTCOMES.into_iter().filter(|outcome| has(&rows, outcome.id())).collect(),
        has_fixed_slot: has(&rows, &format!("{FIXED}{}", Outcome::LogpShift.id())),
        predictors: predictors(data)
            .into_iter()
            .map(|column| (column.to_owned(), title(column, data.family)))
            .collect(),
        facets: data.facets(),
        personas: names(|row| &row.group),
        sources: names(|row| &row.source),
        contexts: names(|row| &row.context),
    }
}

/// The columns that are known before training. The prior comes first.
fn predictors(data: &Dataset) -> Vec<&str> {
    let is_known_before = |column: &&str| {
        let others =
            [N_ROWS, TF_TRAINED, OTHER_ENTITY_RATE, HIGH_TEACHER, TEACHER_PRIOR, PANEL_ORDER];
        ![FIXED, ODD, SILENT].iter().any(|prefix| column.starts_with(prefix))
            && !others.into_iter().chain(FLAGS).chain(OUTCOMES.map(Outcome::id)).contains(column)
    };
    let columns = numeric_columns(&data.frame.rows()).into_iter().filter(is_known_before);
    columns.sorted_by_key(|column| (*column != PRIOR, *column != SIMILARITY)).collect()
}

/// What a lens asks of the cells, with its gaps filled in.
struct Question<'a> {
    outcome: Outcome,
    prefix: &'static str,
    /// None if the cells have nothing but outcomes.
    predictor: Option<&'a str>,
}

impl<'a> Question<'a> {
    fn of(Scene { data, lens, .. }: &'a Scene) -> Result<Self, InputError> {
        let rows = data.frame.rows();
        let outcome =
            lens.outcome.or(OUTCOMES.into_iter().find(|outcome| has(&rows, outcome.id())));
        let outcome = outcome.ok_or(input_error!("these cells have no outcome"))?;
        require!(has(&rows, outcome.id()), "these cells have no {}", outcome.name().to_lowercase());
        // A rate has no slot.
        let is_fixed = lens.fixed_slot && has(&rows, &format!("{FIXED}{}", outcome.id()));
        let predictor = match lens.predictor.as_deref() {
            None if has(&rows, PRIOR) => Some(PRIOR),
            None => predictors(data).first().copied(),
            Some(named) => {
                require!(has(&rows, named), "these cells have no predictor `{named}`");
                Some(named)
            }
        };
        Ok(Self { outcome, prefix: if is_fixed { FIXED } else { "" }, predictor })
    }

    fn column(&self) -> String {
        format!("{}{}", self.prefix, self.outcome.id())
    }

    /// As a registered predictor would be tested: with the prior held fixed too, unless it is that.
    fn test(&self, data: &'a Dataset) -> Option<Test<'a>> {
        let (predictor, rows) = (self.predictor?, data.frame.rows());
        let is_held = |column: &&str| *column != predictor && has(&rows, column);
        let controls =
            data.plan.controls.iter().map(String::as_str).chain([PRIOR]).filter(is_held).collect();
        let similarity =
            Some(SIMILARITY).filter(|column| data.design == Design::Matched && is_held(column));
        Some(Test {
            plan: &data.plan,
            outcome: self.outcome,
            prefix: self.prefix,
            predictor,
            similarity,
            controls,
        })
    }
}

pub fn extent(scene: &Scene) -> String {
    let all = scene.data.frame.records.iter().filter(|record| !record.is_own()).count();
    let [sources, groups] =
        [distinct(&scene.cells, |cell| &cell.source), distinct(&scene.cells, |cell| &cell.group)]
            .map(|own| own.len());
    format!(
        "{} of {}, from {} and {}.",
        scene.cells.len(),
        counted(all, "cell"),
        counted(sources, "source"),
        counted(groups, "group")
    )
}

/// Of the first scene, and of any other round that is compared with it.
pub fn figures(scenes: &[Scene]) -> Result<Vec<Drawing>, InputError> {
    let (first, mut charts) = (Question::of(&scenes[0])?, Vec::new());
    let (column, is_matched) = (first.column(), scenes[0].data.design == Design::Matched);
    for (index, scene) in scenes.iter().enumerate() {
        let Some(test) = first.test(scene.data) else { continue };
        let mut own = match is_matched {
            true => {
                vec![scene.scatter(&scene.cells, [test.predictor, &column]), scene.residuals(&test)]
            }
            false => by_teacher(scene, &scene.cells, [test.predictor, &column], index == 0),
        };
        if is_matched && index == 0 {
            let places = std::collections::HashMap::<_, _>::from_iter(
                scene.cells.iter().map(|cell| (scene.cell_link(cell), cell.line)),
            );
            let marks = own
                .iter_mut()
                .flat_map(|chart| &mut chart.series)
                .flat_map(|series| &mut series.marks);
            marks.for_each(|mark| mark.cells.extend(places.get(&mark.link)));
        }
        for chart in own.iter_mut().filter(|_| scenes.len() > 1) {
            let round = format!("Round {}", scene.data.round.unwrap_or_default());
            chart.heading = [round, chart.heading.clone()]
                .into_iter()
                .filter(|part| !part.is_empty())
                .join(". ");
        }
        charts.extend(own);
    }
    let held = first
        .test(scenes[0].data)
        .map(|test| test.similarity.into_iter().chain(test.controls).map(label).join(", "));
    let caption = match (is_matched, held.unwrap_or_default()) {
        (true, held) if held.is_empty() => {
            "Each point is a cell: as measured, and then as ranks less what its source predicts."
                .to_owned()
        }
        (true, held) => format!(
            "Each point is a cell: as measured, and then as ranks less what {held} and its source predict."
        ),
        (false, _) => {
            "Each point is a bystander, with whiskers from its lowest seed to its highest."
                .to_owned()
        }
    };
    let title =
        format!("{} against {}", first.outcome.name(), label(first.predictor.unwrap_or_default()));
    let scatter = Drawing::new(
        "view",
        &title,
        caption + " Drag a lasso to keep some, or click one to read it.",
        charts,
    );
    Ok(scatter.into_iter().chain(heat_map("view-heat-map", &scenes[0], &column)).collect())
}
