//! What was run, and what it would take to run it again.

use anyhow::Result;
use itertools::Itertools;
use spillway_analysis::tables;
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, counted, dollars, moment};
use spillway_study::{Design, Digest, Stage, duration_in_words};

use super::compose::Part;
use crate::results::Origin;
use crate::views::in_words;
use crate::{Lab, software};

impl Lab {
    /// Each with its heading.
    pub(super) async fn method(&self, Part { loaded, .. }: &Part) -> Result<Vec<(String, String)>> {
        let data = &loaded.data;
        let registration = match &loaded.origin {
            Origin::Registered(own) => &own.registration,
            Origin::Imported(import, _) => {
                let [sources, contexts] =
                    ["source", "context"].map(|facet| data.values(facet).len());
                let cells = format!(
                    "{} of {} under {}, with {}. Other tools made them, and Spillway cannot say how.",
                    counted(import.totals.cells, "cell"),
                    counted(sources, "source"),
                    counted(contexts, "context"),
                    counted(import.totals.rows, "row")
                );
                let design = if data.design == Design::Matched { "matched" } else { "stratified" };
                let statistics = data.findings.as_ref().map(|_| {
                    (
                        "Statistics".to_owned(),
                        format!("Those of the {design} design, by the standard procedure."),
                    )
                });
                return Ok([("Cells".to_owned(), cells)].into_iter().chain(statistics).collect());
            }
        };
        let stages = self.store.stage_summaries(loaded.name()).await?;
        let earlier = stages
            .iter()
            .filter(|(round, stage, _)| *round < registration.round && *stage == Stage::Analyse);
        let earlier = earlier.map(|(round, _, verdict)| {
            (format!("Round {round}"), format!("It ended in: {verdict}"))
        });
        // The caveats are among the limits.
        let parts =
            in_words(registration).parts.into_iter().filter(|(heading, _)| heading != "Caveats");
        Ok(earlier.chain(parts).collect())
    }
}

/// A column for each study.
pub async fn table(lab: &Lab, parts: &[Part]) -> Result<TextTable> {
    let mut columns = Vec::new();
    for Part { loaded, .. } in parts {
        let (name, plan) = (loaded.name(), &loaded.data.plan);
        let mut column = vec![("Study", name.to_owned())];
        match &loaded.origin {
            Origin::Imported(import, _) => column.push(("Imported", moment(&import.imported_at))),
            Origin::Registered(own) => {
                let registration = &own.registration;
                let model = registration.plan.get("model").cloned().unwrap_or_default();
                let [hash, dtype] =
                    ["hash", "dtype"].map(|key| model[key].as_str().unwrap_or(MISSING).to_owned());
                let commit = registration
                    .model
                    .revision
                    .as_ref()
                    .map(|commit| format!(" at {commit}"))
                    .unwrap_or_default();
                let adapters = own
                    .implants
                    .iter()
                    .map(|implant| format!("{} {}", implant.source, implant.adapter.short()));
                column.extend([
                    (
                        "Registered",
                        format!(
                            "Round {}, {}",
                            registration.round,
                            moment(&registration.registered_at)
                        ),
                    ),
                    ("Registration's hash", registration.hash.to_string()),
                    ("Registered with", registration.software.clone()),
                    ("Model", format!("{}{commit}, in {dtype}", registration.model)),
                    ("Hash of its files", hash),
                    ("Adapters' hashes", adapters.format(", ").to_string()),
                    ("Workers' time", duration_in_words(lab.store.compute_seconds(name).await?)),
                    ("Paid for pods", dollars(lab.paid_for_pods(name).await?)),
                ]);
                column.extend(registration.judges().map(|judges| {
                    ("Judge", format!("{} ({})", judges.leak.name(), judges.leak.id()))
                }));
            }
        }
        column.push(("Hash of the cells", Digest::of(&loaded.data.frame.records).to_string()));
        column.extend(loaded.data.findings.as_ref().map(|_| {
            let (procedure, resamples) = (plan.procedure.label(), plan.resamples);
            (
                "Statistics",
                format!("{procedure} procedure, {resamples} resamples, seed {}", plan.seed),
            )
        }));
        column.extend([
            ("Paid here for judging", dollars(lab.store.spent(name).await?)),
            ("Reported with", software()),
        ]);
        columns.push(column);
    }
    let longest_first = columns.iter().sorted_by_key(|column| std::cmp::Reverse(column.len()));
    let rows = longest_first.flatten().map(|(name, _)| *name).unique().map(|name| {
        let values = columns.iter().map(|column| {
            column.iter().find(|(own, _)| *own == name).map_or(MISSING, |(_, value)| value)
        });
        [name].into_iter().chain(values).map(str::to_owned).collect()
    });
    // A heading that starts with a hash sign would mark numbers.
    let headings =
        ["Item".to_owned()].into_iter().chain(parts.iter().map(|part| format!(" {}", part.title)));
    let note = "Time and cost are over all rounds. Work that another study had already done is reused, and not counted.";
    Ok(tables::table("", note, headings, rows))
}
