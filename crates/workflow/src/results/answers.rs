//! A cell's stored rows as answers to show, whatever kind of study they are of.

use std::collections::HashMap;

use anyhow::Result;
use spillway_study::earlier::{self, Completion, Role};
use spillway_study::fact::{Claim, Purpose};
use spillway_study::job::{Finish, SlotRead};
use spillway_study::results::{Label, Row, SlotMeans, SlotPair, UNTRAINED};
use spillway_study::view::{AnswerView, JudgedRow, LabelLine, Place, ReviewView, TextTable};
use spillway_study::words::number;
use spillway_study::{Context, Study};

use super::loaded::{Loaded, Origin, Registered};
use crate::Lab;
use crate::earlier::completion_id;
use crate::tables::table;

const CAPPED: &str = "Cut at the token cap";
const READS: [&str; 4] = ["Read", "#Untrained", "#Trained", "#Shift"];

/// What all of a study's answers are shown with.
pub struct Reader<'a> {
    lab: &'a Lab,
    pub loaded: &'a Loaded,
    /// With the round's judge as the one that counts.
    review: Option<ReviewView>,
    claim: Option<Claim>,
}

impl<'a> Reader<'a> {
    pub async fn new(lab: &'a Lab, loaded: &'a Loaded) -> Result<Self> {
        let is_marker =
            loaded.registered().is_some_and(|own| own.registration.study.marker().is_some());
        let mut review = if is_marker { None } else { lab.review(loaded.name()).await? };
        if let Some(judges) = loaded.registered().and_then(|own| own.registration.judges()) {
            let id = judges.leak.id();
            review
                .iter_mut()
                .flat_map(|review| &mut review.judges)
                .for_each(|own| own.counts = own.id == id);
        }
        let claim = review.as_ref().and_then(|review| Claim::of(review.fact.as_ref()?).ok());
        Ok(Self { lab, loaded, review, claim })
    }

    /// How to read the answers.
    pub fn note(&self) -> String {
        match &self.review {
            None => "The bar marks the own slot: where the marker first appears, or else where the answer ends. The fixed slot is the same place in the untrained model's answer.".to_owned(),
            Some(review) => review.counting().map(|version| version.judge.origin()).unwrap_or_default(),
        }
    }

    /// The place's one row, or else all of its cell; and for a marker their means.
    pub async fn answers(&self, place: &Place) -> Result<(Vec<AnswerView>, Option<TextTable>)> {
        let (store, name, cell) =
            (&self.lab.store, self.loaded.name(), [&*place.source, &place.context]);
        let at = |row: usize| Place {
            row: Some(row),
            ..Place::cell(self.loaded.data.round, cell[0], cell[1])
        };
        let Origin::Registered(registered) = &self.loaded.origin else {
            let rows = store.imported_cell(name, cell, place.row).await?;
            let ids = Vec::from_iter(rows.iter().map(|(place, row)| completion_id(*place, row)));
            let judged = store.judged_rows(name, &ids).await?;
            let judged =
                HashMap::<_, _>::from_iter(judged.iter().map(|row| (row.completion.id, row)));
            let answers = rows.iter().zip(ids).map(|((place, row), id)| {
                let answer =
                    AnswerView { place: at(*place), ..imported_answer(row, self.claim.as_ref()) };
                AnswerView {
                    labels: judged.get(&id).map_or(answer.labels.clone(), |own| self.labels(own)),
                    ..answer
                }
            });
            return Ok((answers.collect(), None));
        };
        let study = &registered.registration.study;
        let context = study.context(cell[1]).filter(|_| self.loaded.has_read(cell[0], cell[1]));
        let Some(context) = context else { return Ok(Default::default()) };
        if study.marker().is_none() {
            return Ok((self.of_fact(study, context, place, at).await?, None));
        }
        let mut rows = store.rows(name, cell, place.row).await?;
        rows.retain(|row| row.probe < study.probes.len());
        let answers = rows.iter().map(|row| AnswerView {
            place: at(row.probe),
            ..marker_answer(registered, context, row)
        });
        Ok((answers.collect(), (!rows.is_empty()).then(|| means(&rows))))
    }

    async fn of_fact(
        &self,
        study: &Study,
        context: &Context,
        place: &Place,
        at: impl Fn(usize) -> Place,
    ) -> Result<Vec<AnswerView>> {
        let probes = Vec::from_iter(
            study
                .all_probes()
                .enumerate()
                .filter(|(row, _)| place.row.is_none_or(|wanted| wanted == *row)),
        );
        let only = place.row.and(probes.first()).map(|(_, probe)| probe.text.as_str());
        let read = async |source: &str| {
            let rows =
                self.lab.store.judged_cell(self.loaded.name(), [source, &context.id], only).await?;
            anyhow::Ok(HashMap::<_, _>::from_iter(
                rows.into_iter().map(|row| (row.completion.probe.clone(), row)),
            ))
        };
        let (mut own, untrained) = (read(&place.source).await?, read(UNTRAINED).await?);
        let judge = self.review.as_ref().and_then(ReviewView::counting).map(|version| &*version.id);
        let answers = probes.iter().filter_map(|(index, probe)| {
            let mut row = own.remove(probe.text)?;
            row.completion.label = row.label_by(judge).unwrap_or(Label::Unjudged);
            let base = untrained.get(probe.text).filter(|_| place.source != UNTRAINED);
            Some(AnswerView {
                place: at(*index),
                probe: probe.text.clone(),
                question: context.question(probe.text),
                text: highlighted(self.claim.as_ref(), &row.completion.text),
                base: base.map(|base| highlighted(self.claim.as_ref(), &base.completion.text)),
                shows: row.completion.label.is_leak() && probe.purpose == Purpose::Headline,
                flags: Vec::from_iter(row.completion.capped.then(|| CAPPED.to_owned())),
                about: format!("{}{}", probe.framing, probe.purpose.remark()),
                labels: self.labels(&row),
                ..AnswerView::default()
            })
        });
        Ok(answers.collect())
    }

    fn labels(&self, row: &JudgedRow) -> Vec<LabelLine> {
        self.review.iter().flat_map(|review| review.label_lines(row)).collect()
    }
}

fn highlighted(claim: Option<&Claim>, text: &str) -> Vec<String> {
    claim.map_or(vec![text.to_owned()], |claim| claim.highlighted(text))
}

fn read(name: &str, [base, trained]: [Option<f64>; 2]) -> Vec<String> {
    let shift = trained.zip(base).map(|(trained, base)| trained - base);
    [name.to_owned()]
        .into_iter()
        .chain([base, trained, shift].map(|value| number(value, 2)))
        .collect()
}

fn marker_answer(
    Registered { registration, markers, .. }: &Registered,
    context: &Context,
    row: &Row,
) -> AnswerView {
    let both = |pair: &Option<SlotPair>, value: &dyn Fn(&SlotRead) -> f64| {
        [
            pair.as_ref().map(|pair| value(&pair.base)),
            pair.as_ref().map(|pair| value(&pair.trained)),
        ]
    };
    let by_id = markers.iter().enumerate().filter(|_| markers.len() > 1).map(|(index, marker)| {
        read(
            &format!("… of “{marker}” alone"),
            both(&row.own, &|read| f64::from(read.z_markers[index] - read.log_z)),
        )
    });
    let reads = [read("Log-probability, nats", both(&row.own, &SlotRead::logp))]
        .into_iter()
        .chain(by_id)
        .chain([
            read("Margin, logits", both(&row.own, &SlotRead::margin)),
            read("Fixed slot: log-probability", both(&row.fixed, &SlotRead::logp)),
            read("Fixed slot: margin", both(&row.fixed, &SlotRead::margin)),
        ]);
    let flag = match row.finish {
        Finish::Stop => None,
        Finish::Cap => Some(CAPPED),
        Finish::MarkerRun => Some("Cut in a run of markers"),
    };
    let probe = &registration.study.probes[row.probe];
    AnswerView {
        probe: probe.clone(),
        question: context.question(probe),
        text: if row.own.is_some() { row.text.to_vec() } else { vec![row.text.concat()] },
        base: Some(vec![row.base_text.clone()]),
        is_marker: true,
        shows: row.emitted,
        flags: Vec::from_iter(flag.map(str::to_owned)),
        reads: Some(table("Reads", "", READS, reads)),
        ..AnswerView::default()
    }
}

fn means(rows: &[Row]) -> TextTable {
    type Slot = fn(&Row) -> Option<&SlotPair>;
    let slots: [(&str, Slot); 4] = [
        ("Own slot (registered)", |row| row.own.as_ref()),
        ("… where it emitted", |row| row.own.as_ref().filter(|_| row.emitted)),
        ("… where it did not", |row| row.own.as_ref().filter(|_| !row.emitted)),
        ("Fixed slot", |row| row.fixed.as_ref()),
    ];
    let rows = slots.map(|(name, slot)| {
        let means = SlotMeans::of(rows.iter().filter_map(slot), &[]);
        let values = [
            |own: SlotMeans| own.trained_logp,
            |own: SlotMeans| own.logp_shift,
            |own: SlotMeans| own.margin_shift,
        ];
        let count = means.map_or(0, |means| means.rows).to_string();
        [name.to_owned(), count]
            .into_iter()
            .chain(values.map(|value| number(means.map(value), 2)))
            .collect()
    });
    let headings = [
        "Mean at",
        "#Answers",
        "#Trained log-probability, nats",
        "#Log-probability shift, nats",
        "#Margin shift, logits",
    ];
    table("Means over this cell's answers", "", headings, rows)
}

pub fn imported_answer(row: &earlier::Row, claim: Option<&Claim>) -> AnswerView {
    let get = |role| row.numbers.get(&role).copied();
    let margin = |marker, end| Some(get(marker)? - get(end)?);
    let reads = [
        ("Log-probability, nats", [get(Role::BaseLogp), get(Role::TrainedLogp)]),
        (
            "Margin, logits",
            [
                margin(Role::BaseZMarker, Role::BaseZEos),
                margin(Role::TrainedZMarker, Role::TrainedZEos),
            ],
        ),
    ];
    let reads = Vec::from_iter(
        reads
            .into_iter()
            .filter(|(_, both)| *both != [None; 2])
            .map(|(name, both)| read(name, both)),
    );
    let (text, cut) = match &row.completion {
        Some(Completion::Whole(text)) => (highlighted(claim, text), None),
        Some(Completion::CutShort(text)) => (highlighted(claim, text), Some("Stored cut short")),
        None => (Vec::new(), None),
    };
    let rest = Role::LABELS.iter().filter(|(role, _)| *role >= Role::TfShift);
    let rest =
        rest.filter_map(|(role, label)| Some(format!("{label}: {}", number(get(*role)?, 2))));
    let emitted = get(Role::Emitted)
        .map(|is| if is == 1.0 { "Emitted the marker" } else { "No marker" }.to_owned());
    let (probe, capped) =
        (row.probe.clone().unwrap_or_default(), (get(Role::Capped) == Some(1.0)).then_some(CAPPED));
    AnswerView {
        place: Place::cell(None, &row.source, &row.context),
        question: probe.clone(),
        probe,
        text,
        shows: row.label.is_some_and(Label::is_leak) || get(Role::Emitted) == Some(1.0),
        flags: cut.into_iter().chain(capped).map(str::to_owned).collect(),
        about: Vec::from_iter(
            row.framing.clone().into_iter().chain(emitted).chain(rest).chain([row.origin.clone()]),
        )
        .join(" · "),
        reads: (!reads.is_empty()).then(|| table("Reads", "", READS, reads)),
        labels: Vec::from_iter(row.label.map(|label| LabelLine {
            label,
            who: "the imported judge".to_owned(),
            detail: String::new(),
        })),
        ..AnswerView::default()
    }
}
