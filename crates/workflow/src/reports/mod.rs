//! Reports: drafting and publishing them, and reading what was published.

mod comments;
mod compose;
mod examples;
mod export;
mod provenance;

use anyhow::Result;
use spillway_analysis::Drawing;
use spillway_study::view::*;
use spillway_study::{Digest, Stage, input_error, require};

use crate::Lab;
use crate::results::plotted;

impl Lab {
    /// Gives the new report's id.
    pub async fn start_report(&self, study: &str) -> Result<String> {
        self.analysed(study).await?;
        let title = self.store.summaries(Some(study)).await?.pop().map(|summary| summary.title);
        let passages = [(passage::TITLE.to_owned(), title.unwrap_or_default())].into();
        let (draft, mut id) = (
            ReportDraft { studies: vec![study.to_owned()], passages, ..ReportDraft::default() },
            study.to_owned(),
        );
        for number in 2.. {
            if self.store.create_report(&id, &draft).await? {
                break;
            }
            id = format!("{study}-{number}");
        }
        Ok(id)
    }

    pub async fn discard_report(&self, id: &str) -> Result<()> {
        require!(
            self.store.discard_report(id).await?,
            "only an unpublished draft can be discarded"
        );
        Ok(())
    }

    pub async fn edit_report(&self, id: &str, edit: ReportEdit, by: &str) -> Result<()> {
        match &edit {
            ReportEdit::Include { study, is_in: true } => _ = self.analysed(study).await?,
            ReportEdit::Choose { study, place, is_in: true } => {
                require!(
                    self.row(study, &place.bare()).await?.is_some(),
                    "`{study}` has no such row in its latest results"
                );
            }
            ReportEdit::Confidence { study, to } => {
                let cap = compose::cap(
                    &self.shown(&*self.analysed(study).await?, &Lens::default()).await?.view,
                );
                require!(*to <= cap, "these results allow {} confidence at most", cap.label());
            }
            _ => {}
        }
        self.store.edit_report(id, edit, by).await
    }

    async fn draft_of(&self, id: &str) -> Result<ReportDraft> {
        Ok(self.store.report_draft(id).await?.ok_or(input_error!("there is no report `{id}`"))?)
    }

    pub async fn preview_report(&self, id: &str) -> Result<Option<ReportPreview>> {
        let Some(draft) = self.store.report_draft(id).await? else { return Ok(None) };
        let (document, drawings) = self.compose(&draft).await?;
        let mut others = Vec::new();
        for StudySummary { name, title, exploratory, .. } in self.store.summaries(None).await? {
            if exploratory || !self.rounds_with(&name, Stage::Analyse).await?.is_empty() {
                others.push((name, title));
            }
        }
        let (hash, latest) = (hash_of(&document, &drawings), self.store.versions(id).await?.pop());
        Ok(Some(ReportPreview { draft, document, hash, latest, others }))
    }

    /// Only if it is still what was `previewed`. Nothing is added if it is the latest version already.
    pub async fn publish(&self, id: &str, previewed: &Digest, by: &str) -> Result<()> {
        let (document, drawings) = self.compose(&self.draft_of(id).await?).await?;
        require!(
            hash_of(&document, &drawings) == *previewed,
            "the report or its studies have changed since this preview, so nothing was published; read it again"
        );
        self.store.publish(id, by, previewed, &document, &drawings).await
    }

    /// That version, or else the latest. None if there is no such one.
    pub async fn report(&self, id: &str, version: Option<u32>) -> Result<Option<ReportView>> {
        let versions = self.store.versions(id).await?;
        let wanted = versions.iter().rfind(|own| version.is_none_or(|number| own.number == number));
        let Some(version) = wanted.cloned() else { return Ok(None) };
        Ok(Some(ReportView {
            id: id.to_owned(),
            document: self.store.document(id, version.number).await?,
            version,
            versions,
        }))
    }

    /// Of a version, or else of the draft.
    pub async fn report_figures(&self, id: &str, version: Option<u32>) -> Result<Vec<Figure>> {
        let drawings: Vec<Drawing> = match version {
            Some(version) => self.store.drawings(id, version).await?,
            None => self.compose(&self.draft_of(id).await?).await?.1,
        };
        Ok(plotted(&drawings))
    }

    /// Those that the visitor may read: on a study, or else all. Newest first.
    pub async fn reports(
        &self,
        visitor: &Visitor,
        study: Option<&str>,
    ) -> Result<Vec<ReportSummary>> {
        let mut reports = self.store.reports(&visitor.name, study).await?;
        reports.retain(|report| visitor.role.may_read(&report.id));
        Ok(reports)
    }
}

fn hash_of(document: &Document, drawings: &[Drawing]) -> Digest {
    Digest::of(&(document, drawings))
}
