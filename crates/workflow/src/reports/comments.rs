//! Comments on a report's passages and figures, and on its studies' rows.

use anyhow::Result;
use spillway_study::view::*;
use spillway_study::{input_error, require};

use crate::Lab;

const LONGEST_QUOTE: usize = 500;

impl Lab {
    pub async fn threads(&self, report: &str, reader: &str) -> Result<Vec<Thread>> {
        self.store.threads(report, reader).await
    }

    pub async fn remark(&self, report: &str, by: &str, mut remark: Remark) -> Result<()> {
        if let Remark::Begin { text, .. } | Remark::Reply { text, .. } = &remark {
            require!(!text.trim().is_empty(), "write the comment first");
            require!(
                text.chars().count() <= LONGEST_COMMENT,
                "a comment can have {LONGEST_COMMENT} characters at most"
            );
        }
        if let Remark::Begin { anchor, quote, version, .. } = &mut remark {
            let shown = self
                .report(report, *version)
                .await?
                .ok_or(input_error!("only a published version takes comments"))?;
            let Document { claims, blocks, .. } = &shown.document;
            let exists = match anchor {
                Anchor::Block(id) => {
                    blocks.iter().any(|block| block.id == *id)
                        || claims.iter().any(|claim| claim.id() == *id)
                }
                Anchor::Row(study, place) => {
                    let exists = self.store.reports_on(study).await?.iter().any(|id| id == report)
                        && self.row(study, place).await?.is_some();
                    *place = place.bare();
                    exists
                }
            };
            require!(exists, "this report has no such passage, figure or row");
            (*quote, *version) =
                (quote.trim().chars().take(LONGEST_QUOTE).collect(), Some(shown.version.number));
        }
        self.store.remark(report, by, &remark).await
    }

    /// Those in which the visitor can comment on a row, or show it.
    pub async fn reports_of_row(
        &self,
        visitor: &Visitor,
        study: &str,
        place: &Place,
    ) -> Result<Vec<RowReport>> {
        let (published, mut found) = (self.store.reports_on(study).await?, Vec::new());
        for ReportSummary { id, title, .. } in self.reports(visitor, Some(study)).await? {
            let draft = self.store.report_draft(&id).await?;
            let draft = draft.filter(|draft| {
                visitor.role.is_researcher() && draft.studies.iter().any(|own| own == study)
            });
            let is_chosen = draft.map(|draft| draft.has_example(study, place));
            found.push(RowReport { takes_comments: published.contains(&id), id, title, is_chosen });
        }
        Ok(found)
    }
}
