//! Leak rates as judged, with people's corrections, and corrected for the judge's error.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use spillway_analysis::audit::{self, Counted, Sample, consensus};
use spillway_store::Group;
use spillway_study::Stage;
use spillway_study::fact::Purpose;
use spillway_study::results::FactCell;
use spillway_study::view::{MovesView, RatesView};
use tokio::task::block_in_place;

use crate::Lab;
use crate::stages::fact::judge::analysis_plan;

impl Lab {
    pub async fn rates(&self, name: &str) -> Result<RatesView> {
        self.rates_from(name, &self.sample(name).await?).await
    }

    async fn rates_from(&self, name: &str, sample: &Sample) -> Result<RatesView> {
        let given = self
            .store
            .human_labels(name)
            .await?
            .into_iter()
            .into_group_map_by(|(wording, ..)| *wording);
        let corrections = HashMap::<_, _>::from_iter(given.into_iter().map(|(wording, labels)| {
            // Each person's latest word on a text, in the order that those were given.
            let latest = Vec::from_iter(labels.iter().rev().unique_by(|(_, author, _)| author));
            (wording, consensus(latest.into_iter().rev().map(|(.., label)| *label)))
        }));
        let place = |group: &Group| {
            (
                group.source.clone(),
                group.context.clone(),
                group.framing.clone(),
                group.pooled,
                group.label,
            )
        };
        let (labelled, mut all) =
            (self.store.labelled_groups(name).await?, self.store.groups(name).await?);
        let taken =
            labelled.iter().map(|group| (place(group), group.rows)).into_grouping_map().sum();
        all.iter_mut().for_each(|group| {
            group.rows =
                group.rows.saturating_sub(taken.get(&place(group)).copied().unwrap_or_default())
        });
        let counts =
            all.into_iter().chain(labelled).filter(|group| group.purpose == Purpose::Headline).map(
                |group| {
                    let corrected = group
                        .wording
                        .and_then(|wording| *corrections.get(&wording)?)
                        .unwrap_or(group.label);
                    let Group { source, context, pooled, label, rows, .. } = group;
                    Counted { source, context, pooled: pooled == 1, label, corrected, rows }
                },
            );
        let counts = Vec::from_iter(counts);
        Ok(block_in_place(|| audit::rates(&counts, sample)))
    }

    /// For the latest round to be judged. None if there is none, as for imported rows.
    pub async fn verdict_moves(&self, name: &str) -> Result<Option<MovesView>> {
        let Some(round) = self.rounds_with(name, Stage::Judge).await?.pop() else {
            return Ok(None);
        };
        let cells: Option<Vec<FactCell>> =
            self.store.stage_result(name, round, Stage::Judge).await?;
        let Some((cells, registration)) =
            cells.zip(self.store.registration(name, Some(round)).await?)
        else {
            return Ok(None);
        };
        let (study, sample) = (&registration.study, self.sample(name).await?);
        let rates = self.rates_from(name, &sample).await?;
        Ok(Some(block_in_place(|| {
            audit::verdict_moves(study.design, &analysis_plan(study), &cells, &rates, &sample)
        })?))
    }
}
