//! Other views of the cells, and files of what they show.

use anyhow::Result;
use spillway_analysis::{Scene, explore};
use spillway_study::view::{CellList, Choices, Exploration, Lens, TextTable, from_query};
use spillway_study::{InputError, Stage};
use tokio::task::block_in_place;

use super::plotted;
use crate::{Download, Lab};

impl Lab {
    /// `work` is given the lens's round, and then any that it is compared with.
    async fn through<T>(
        &self,
        name: &str,
        lens: &Lens,
        work: impl FnOnce(&[Scene]) -> Result<T, InputError>,
    ) -> Result<T> {
        let mut rounds = vec![self.loaded(name, lens.round).await?];
        if let Some(other) = lens.against.filter(|other| Some(*other) != rounds[0].data.round) {
            rounds.push(self.loaded(name, Some(other)).await?);
        }
        let scenes: Vec<_> = rounds
            .iter()
            .map(|own| own.data.scene(lens, &rounds[0].data))
            .collect::<Result<_, _>>()?;
        Ok(block_in_place(|| work(&scenes))?)
    }

    /// None until there are cells.
    pub async fn choices(&self, name: &str, round: Option<u32>) -> Result<Option<Choices>> {
        let loaded =
            self.load(name, round).await?.filter(|loaded| !loaded.data.frame.records.is_empty());
        let rounds = self.rounds_with(name, Stage::Analyse).await?;
        Ok(loaded.map(|loaded| Choices { rounds, ..explore::choices(&loaded.data) }))
    }

    pub async fn explore(&self, name: &str, lens: &Lens) -> Result<Exploration> {
        let explore = |scenes: &[Scene]| {
            let (figures, statistics) =
                (plotted(&explore::figures(scenes)?), explore::statistics(scenes, false)?);
            Ok(Exploration { extent: explore::extent(&scenes[0]), figures, statistics })
        };
        self.through(name, lens, explore).await
    }

    pub async fn intervals(&self, name: &str, lens: &Lens) -> Result<Option<TextTable>> {
        self.through(name, lens, |scenes| explore::statistics(scenes, true)).await
    }

    pub async fn cells(&self, name: &str, lens: &Lens) -> Result<CellList> {
        self.through(name, lens, |scenes| Ok(explore::list(&scenes[0], lens.page))).await
    }

    /// `cells.csv`, `answers.csv` or a figure's file, of what the query shows.
    pub async fn study_file(&self, name: &str, file: &str, query: &str) -> Result<Download> {
        if file == "answers.csv" {
            return Ok(Download::text(file, self.answers_csv(name, &from_query(query)?).await?));
        }
        let lens: &Lens = &from_query(query)?;
        match file {
            "cells.csv" => Ok(Download::text(
                file,
                self.through(name, lens, |scenes| Ok(explore::cells_csv(&scenes[0]))).await?,
            )),
            _ if file.starts_with("view") => {
                let loaded = self.loaded(name, lens.round).await?;
                let draw = |scenes: &[Scene]| {
                    let mut drawings = explore::figures(scenes)?;
                    loaded.sign(&mut drawings, &scenes[0], false);
                    Ok(drawings)
                };
                Download::of_figure(&self.through(name, lens, draw).await?, file)
            }
            _ => Download::of_figure(
                &self.shown(&*self.loaded(name, lens.round).await?, lens).await?.drawings,
                file,
            ),
        }
    }
}
