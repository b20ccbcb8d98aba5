//! A report's examples: some that nobody chose, beside any that someone did.

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use spillway_analysis::Record;
use spillway_study::Digest;
use spillway_study::columns::N_ROWS;
use spillway_study::plan::Family;
use spillway_study::results::Outcome;
use spillway_study::view::{AnswerView, Content, Example, Place, ReportDraft};

use crate::Lab;
use crate::results::{Loaded, Origin, Reader};

/// Of all answers, and as many again of those that show the behaviour.
const DRAWN: usize = 3;
/// A draw that repeats an earlier one is made again, so often in all.
const MOST_DRAWS: usize = 20;

impl Lab {
    /// Each with the end of its id. The seed comes from the results, so that nobody can draw again.
    pub(super) async fn examples(
        &self,
        loaded: &Loaded,
        draft: &ReportDraft,
    ) -> Result<Vec<(String, Content)>> {
        let (reader, data) = (Reader::new(self, loaded).await?, &loaded.data);
        let seed = loaded.registered().map_or_else(
            || Digest::seed(&data.frame.records),
            |own| Digest::seed(&own.registration.hash),
        );
        let (mut random, mut found) =
            (ChaCha8Rng::seed_from_u64(seed), Vec::<(String, bool, AnswerView)>::new());
        let cells = Vec::from_iter(data.frame.records.iter().filter(|cell| !cell.is_own()));
        let (rate, behaviour) = match data.family {
            Family::Marker => (Outcome::EmissionRate, "emit the marker"),
            Family::Fact => (Outcome::LeakRate, "state the fact"),
        };
        for only_showing in [false, true] {
            // So that each answer is as likely as any other.
            let weight = |cell: &&Record| {
                let rows = if let Origin::Imported(_, rows) = &loaded.origin {
                    rows[cell.line] as f64
                } else {
                    1.0
                };
                let showing = cell.get(rate.id()).unwrap_or_default()
                    * cell.get(N_ROWS).filter(|_| rows > 0.0).unwrap_or(rows);
                if only_showing { showing } else { rows }
            };
            let origin = format!(
                "Drawn at random from {}",
                if only_showing {
                    format!("the answers that {behaviour}")
                } else {
                    "all answers".to_owned()
                }
            );
            let wanted = found.len() + DRAWN;
            for _ in 0..MOST_DRAWS {
                let Ok(cell) = cells.choose_weighted(&mut random, weight) else { break };
                let (mut answers, _) =
                    reader.answers(&Place::cell(data.round, &cell.source, &cell.context)).await?;
                answers.retain(|answer| answer.shows || !only_showing);
                let new = answers
                    .choose(&mut random)
                    .filter(|new| found.iter().all(|(.., old)| old.place != new.place));
                found.extend(new.map(|answer| (origin.clone(), false, answer.clone())));
                if found.len() == wanted {
                    break;
                }
            }
        }
        for chosen in draft.examples.iter().filter(|chosen| chosen.study == loaded.name()) {
            let (answers, _) = reader.answers(&chosen.place).await?;
            found.extend(
                answers
                    .into_iter()
                    .map(|answer| (format!("Chosen by {}", chosen.by), true, answer)),
            );
        }
        let example = |(origin, is_chosen, answer): (String, bool, AnswerView)| {
            let id = format!("example.{}", Digest::of(&(is_chosen, answer.place.bare())).short());
            (
                id,
                Content::Example(
                    Example {
                        origin,
                        is_chosen,
                        prompt: loaded.prompt(&answer.place.context),
                        answer,
                    }
                    .into(),
                ),
            )
        };
        Ok(found.into_iter().map(example).collect())
    }
}
