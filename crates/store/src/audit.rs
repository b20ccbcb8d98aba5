//! People's labels, and the random order in which the audit draws rows.

use std::collections::HashSet;

use anyhow::Result;
use spillway_study::require;
use spillway_study::results::Label;
use spillway_study::view::BlindRow;
use sqlx::types::Json;

use crate::{Store, now};

impl Store {
    /// The first row of a stratum that has no blind label by `author`, or by anyone.
    pub async fn next_to_audit(
        &self,
        study: &str,
        stratum: u8,
        author: Option<&str>,
    ) -> Result<Option<BlindRow>> {
        let query = sqlx::query_as(
            "SELECT id, probe, text FROM completions AS c INDEXED BY completions_to_audit WHERE study = ?1 AND stratum = ?2
             AND NOT EXISTS (SELECT 1 FROM human_labels WHERE study = ?1 AND completion = c.id AND blind = 1 AND NOT undone
                AND (?3 IS NULL OR author = ?3))
             ORDER BY id LIMIT 1",
        );
        let row = query.bind(study).bind(stratum).bind(author).fetch_optional(&self.pool).await?;
        Ok(row.map(|(id, probe, text)| BlindRow { id, probe, text }))
    }

    /// The rows with a blind label by `author`, or by anyone. The latest is last.
    pub async fn audited(&self, study: &str, author: Option<&str>) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT json_group_array(completion) FROM (SELECT completion FROM human_labels
             WHERE study = ?1 AND blind AND NOT undone AND (?2 IS NULL OR author = ?2) GROUP BY completion ORDER BY max(id))",
        );
        let Json(ids) = query.bind(study).bind(author).fetch_one(&self.pool).await?;
        Ok(ids)
    }

    /// A stratum's size, and its rows up to the first that has no blind label. Whatever else has
    /// been labelled, those are a simple random sample of it.
    pub async fn sample_of(
        &self,
        study: &str,
        stratum: u8,
        audited: &HashSet<i64>,
    ) -> Result<(usize, Vec<i64>)> {
        let query = sqlx::query_as(
            "SELECT (SELECT count(*) FROM completions WHERE study = ?1 AND stratum = ?2),
                (SELECT json_group_array(id) FROM (SELECT id FROM completions WHERE study = ?1 AND stratum = ?2 ORDER BY id LIMIT ?3))",
        );
        let (size, Json(first)): (u32, Json<Vec<i64>>) = query
            .bind(study)
            .bind(stratum)
            .bind(audited.len() as i64)
            .fetch_one(&self.pool)
            .await?;
        Ok((size as usize, first.into_iter().take_while(|id| audited.contains(id)).collect()))
    }

    /// A blind label stands until it is undone. Any other takes the place of its author's last.
    pub async fn add_human_label(
        &self,
        study: &str,
        row: i64,
        author: &str,
        label: Label,
        blind: bool,
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        let exists =
            sqlx::query_scalar("SELECT count(*) > 0 FROM completions WHERE study = ? AND id = ?");
        require!(
            exists.bind(study).bind(row).fetch_one(&mut *transaction).await?,
            "that row is no longer in the study; reload the page"
        );
        if !blind {
            sqlx::query(UNDO)
                .bind(study)
                .bind(row)
                .bind(author)
                .bind(false)
                .execute(&mut *transaction)
                .await?;
        }
        // A name keeps the letter case that it was first given in.
        let insert = sqlx::query(
            "INSERT OR IGNORE INTO human_labels (study, completion, author, blind, label, labelled_at)
             VALUES (?1, ?2, coalesce((SELECT author FROM human_labels WHERE study = ?1 AND author = ?3), ?3), ?4, ?5 ->> '$', ?6)",
        );
        insert
            .bind(study)
            .bind(row)
            .bind(author)
            .bind(blind)
            .bind(Json(label))
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn undo_human_label(
        &self,
        study: &str,
        row: i64,
        author: &str,
        blind: bool,
    ) -> Result<()> {
        sqlx::query(UNDO)
            .bind(study)
            .bind(row)
            .bind(author)
            .bind(blind)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Each with its row's wording and its author, oldest first.
    pub async fn human_labels(&self, study: &str) -> Result<Vec<(i64, String, Label)>> {
        let query = "SELECT json_array(wording, author, h.label) FROM human_labels AS h
            CROSS JOIN completions AS c ON c.study = h.study AND c.id = completion WHERE h.study = ? AND NOT undone ORDER BY h.id";
        self.each(query, study).await
    }

    /// Blind labels that differ from one that their author took back, after the judge's was shown.
    pub async fn second_thoughts(&self, study: &str) -> Result<usize> {
        let query = "SELECT count(*) || '' FROM human_labels AS h WHERE study = ?1 AND blind AND NOT undone AND EXISTS
            (SELECT 1 FROM human_labels WHERE undone AND blind AND (study, completion, author) = (?1, h.completion, h.author) AND label != h.label)";
        Ok(self.each(query, study).await?.pop().unwrap_or_default())
    }
}

const UNDO: &str = "UPDATE human_labels SET undone = 1 WHERE study = ? AND completion = ? AND author = ? AND blind = ? AND NOT undone";
