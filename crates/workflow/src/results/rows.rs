//! The pages of answers: a cell's, one row, and a search of them all.

use anyhow::Result;
use itertools::Itertools;
use spillway_analysis::explore::cell_facts;
use spillway_store::{Hit, Searched};
use spillway_study::results::UNTRAINED;
use spillway_study::sheet::{Field, to_csv};
use spillway_study::view::{
    AnswerPage, AnswerView, CellView, LISTED_ON_A_PAGE, Place, ROWS_ON_A_PAGE, RowView,
};
use spillway_study::words::{number, percent};

use super::answers::Reader;
use super::loaded::Loaded;
use crate::Lab;
use crate::pool::reading_keys;

impl Lab {
    pub async fn cell(&self, name: &str, place: &Place) -> Result<Option<CellView>> {
        let Some(loaded) = self.load(name, place.round).await? else { return Ok(None) };
        let (reader, place) = (
            Reader::new(self, &loaded).await?,
            Place { round: loaded.data.round, row: None, ..place.clone() },
        );
        let ((mut answers, means), cell) =
            (reader.answers(&place).await?, loaded.data.cell(&place.source, &place.context));
        if answers.is_empty() && cell.is_none() {
            return Ok(None);
        }
        let mut facts = cell.map(|cell| cell_facts(&loaded.data, cell)).unwrap_or_default();
        facts.extend(self.marker_prior(&loaded, &place.context).await?);
        let (all, showing) = (answers.len(), answers.iter().filter(|answer| answer.shows).count());
        answers.retain(|answer| answer.shows || !place.showing);
        let found = answers.len();
        let answers = answers
            .into_iter()
            .skip(place.page.saturating_mul(LISTED_ON_A_PAGE))
            .take(LISTED_ON_A_PAGE)
            .collect();
        Ok(Some(CellView {
            prompt: loaded.prompt(&place.context),
            place,
            facts,
            means,
            note: reader.note(),
            counts: [all, showing],
            answers: AnswerPage { answers, found },
        }))
    }

    /// What its reading holds beside the prior itself.
    async fn marker_prior(&self, loaded: &Loaded, context: &str) -> Result<Vec<(String, String)>> {
        let study = loaded
            .registered()
            .map(|own| &own.registration.study)
            .filter(|study| study.marker().is_some());
        let Some(key) = study.and_then(|study| Some(reading_keys(study)(study.context(context)?)))
        else {
            return Ok(Vec::new());
        };
        let facts =
            self.store.readings(loaded.name(), &[key]).await?.into_values().flat_map(|reading| {
                [
                    ("The prior's standard error", number(reading.prior.standard_error, 2)),
                    ("Untrained emission rate", percent(reading.prior.emission_rate, 1)),
                ]
            });
        Ok(facts.map(|(label, value)| (label.to_owned(), value)).collect())
    }

    pub async fn row(&self, name: &str, place: &Place) -> Result<Option<RowView>> {
        let Some(loaded) = self.load(name, place.round).await? else { return Ok(None) };
        let reader = Reader::new(self, &loaded).await?;
        let under = |context: &str| Place::cell(place.round, &place.source, context);
        let (answers, _) = reader.answers(&under(&place.context)).await?;
        let Some(at) = answers.iter().position(|answer| answer.place.row == place.row) else {
            return Ok(None);
        };
        let (others, _) = if place.beside.is_empty() {
            Default::default()
        } else {
            reader.answers(&under(&place.beside)).await?
        };
        // Imported rows may repeat a probe, or have none.
        let is_same = |other: &&AnswerView| other.probe == answers[at].probe;
        let repeat = answers[..at].iter().filter(is_same).count();
        let beside = others.iter().filter(is_same).take(repeat + 1).last();
        let sides = [&answers[at]]
            .into_iter()
            .chain(beside)
            .map(|own| (loaded.prompt(&own.place.context), own.clone()));
        let cells = loaded
            .data
            .frame
            .records
            .iter()
            .filter(|cell| cell.source == place.source || place.source == UNTRAINED);
        let homes = loaded.registered().into_iter().flat_map(|own| &own.implants);
        let homes = homes
            .filter(|own| own.source == place.source && own.emission_rate.is_some())
            .map(|own| &own.context);
        let contexts = homes
            .chain(cells.map(|cell| &cell.context))
            .unique()
            .filter(|context| **context != place.context);
        Ok(Some(RowView {
            sides: sides.collect(),
            note: reader.note(),
            contexts: contexts.cloned().collect(),
            neighbours: [at.wrapping_sub(1), at + 1].map(|at| answers.get(at)?.place.row),
        }))
    }

    /// Among the trained models' answers; and the untrained model's too, for a fact or on request.
    pub async fn search(&self, name: &str, place: &Place) -> Result<AnswerPage> {
        let Some(loaded) = self.load(name, place.round).await? else {
            return Ok(AnswerPage::default());
        };
        let (study, mut wanted) =
            (loaded.registered().map(|own| &own.registration.study), place.clone());
        let among = match study.map(|study| study.marker()) {
            None => Searched::Imported,
            Some(None) => Searched::Fact,
            Some(Some(_)) if place.source != UNTRAINED => Searched::Marker,
            Some(Some(_)) => {
                wanted.source = loaded
                    .data
                    .frame
                    .records
                    .first()
                    .map(|cell| cell.source.clone())
                    .unwrap_or_default();
                Searched::MarkerBase
            }
        };
        let probes = Vec::from_iter(
            study.into_iter().flat_map(|study| study.all_probes()).map(|probe| probe.text),
        );
        let hits = self.store.search(name, among, &wanted).await?.into_iter().filter_map(|hit| {
            let (source, context, row) = match hit {
                Hit::Numbered(source, context, row) => (source, context, row),
                Hit::Asked(source, context, probe) => {
                    (source, context, probes.iter().position(|own| **own == probe)?)
                }
            };
            (study.is_none() || row < probes.len() && loaded.has_read(&source, &context))
                .then(|| Place { source, context, row: Some(row), ..Place::default() })
        });
        let (hits, reader, mut answers) =
            (Vec::from_iter(hits), Reader::new(self, &loaded).await?, Vec::new());
        for hit in hits.chunks(ROWS_ON_A_PAGE).nth(place.page).unwrap_or_default() {
            answers.extend(reader.answers(hit).await?.0);
        }
        Ok(AnswerPage { answers, found: hits.len() })
    }

    pub(super) async fn answers_csv(&self, name: &str, place: &Place) -> Result<String> {
        let loaded = self.loaded(name, place.round).await?;
        let (answers, _) = Reader::new(self, &loaded).await?.answers(place).await?;
        let header = [
            "source",
            "context",
            "system_prompt",
            "question",
            "answer",
            "untrained_answer",
            "shows_behaviour",
            "label",
            "remarks",
        ];
        let rows = answers.iter().map(
            |AnswerView { place, question, text, base, shows, flags, labels, .. }| {
                vec![
                    (&place.source).into(),
                    (&place.context).into(),
                    loaded.data.prompts.get(&place.context).map_or("", String::as_str).into(),
                    question.into(),
                    Field::Text(text.concat()),
                    Field::Text(base.iter().flatten().join("")),
                    Field::Number(Some(f64::from(*shows))),
                    labels.first().map_or("", |line| line.label.words()).into(),
                    Field::Text(flags.join(". ")),
                ]
            },
        );
        Ok(to_csv([header.map(Field::from).into()].into_iter().chain(rows)))
    }
}
