//! The blind audit, and labels that people give in the open.

use std::collections::HashSet;

use anyhow::Result;
use spillway_analysis::audit::{Sample, agreement};
use spillway_study::judging::Rubric;
use spillway_study::results::Label;
use spillway_study::view::{AgreementView, AuditMove, AuditStep, JudgedRow};
use spillway_study::words::counted;
use spillway_study::{Digest, require};
use tokio::task::block_in_place;

use crate::Lab;

impl Lab {
    /// With `only_new`, it passes over the rows that anyone else has labelled.
    pub async fn audit(
        &self,
        name: &str,
        author: &str,
        only_new: bool,
        step: AuditMove,
    ) -> Result<AuditStep> {
        let store = &self.store;
        match step {
            AuditMove::Look => {}
            AuditMove::Label(row, label) => self.give_label(name, row, author, label, true).await?,
            AuditMove::Undo(row) => store.undo_human_label(name, row, author, true).await?,
        }
        let (own, passed) =
            (store.audited(name, Some(author)).await?, (!only_new).then_some(author));
        let drawn = if only_new { store.audited(name, None).await?.len() } else { own.len() };
        // A seeded coin, so that the order gives no label away and is the same for everyone.
        let stratum = (Digest::seed(&drawn) % 2) as u8;
        let next = match store.next_to_audit(name, stratum, passed).await? {
            None => store.next_to_audit(name, 1 - stratum, passed).await?,
            next => next,
        };
        let last = store.judged_rows(name, &own[own.len().saturating_sub(1)..]).await?.pop();
        Ok(AuditStep { next, done: own.len(), last })
    }

    /// Gives a label with the judge's in view, or without one takes that back. It corrects every row
    /// with the same question and answer, and is no part of the random sample.
    pub async fn correct(
        &self,
        name: &str,
        row: i64,
        by: &str,
        label: Option<Label>,
    ) -> Result<Option<JudgedRow>> {
        match label {
            Some(label) => self.give_label(name, row, by, label, false).await?,
            None => self.store.undo_human_label(name, row, by, false).await?,
        }
        Ok(self.store.judged_rows(name, &[row]).await?.pop())
    }

    async fn give_label(
        &self,
        name: &str,
        row: i64,
        author: &str,
        label: Label,
        blind: bool,
    ) -> Result<()> {
        require!(Label::FIVE.contains(&label), "a person gives one of the five labels");
        self.store.add_human_label(name, row, author, label, blind).await
    }

    pub(super) async fn sample(&self, name: &str) -> Result<Sample> {
        let (audited, mut sample) =
            (HashSet::from_iter(self.store.audited(name, None).await?), Sample::default());
        for stratum in [0, 1] {
            let (size, ids) = self.store.sample_of(name, stratum, &audited).await?;
            sample.sizes[usize::from(stratum)] = size;
            sample.rows.extend(self.store.judged_rows(name, &ids).await?);
        }
        Ok(sample)
    }

    /// Of the judge with this id, or else of the one that counts.
    pub async fn agreement(&self, name: &str, judge: Option<&str>) -> Result<AgreementView> {
        let (sample, mut judges) = (self.sample(name).await?, self.store.judges(name).await?);
        judges.retain(|version| version.judge.rubric == Rubric::Leak);
        let chosen =
            judges.iter().find(|version| judge.map_or(version.counts, |id| version.id == id));
        let Some(chosen) = chosen else { return Ok(AgreementView::default()) };
        let mut view = block_in_place(|| agreement(&sample, chosen, &judges));
        let (changed, audited) =
            (self.store.second_thoughts(name).await?, self.store.audited(name, None).await?.len());
        let waiting = audited - sample.rows.len().min(audited);
        let notes = [
            (changed > 0).then(|| format!("Changed after an undo, when the judge's label had been shown: {}.", counted(changed, "label"))),
            (waiting > 0).then(|| {
                format!("{} left out until the rows drawn before them have labels too. Audit on to bring them in.", counted(waiting, "audited row"))
            }),
        ];
        view.notes.extend(notes.into_iter().flatten());
        Ok(view)
    }
}
