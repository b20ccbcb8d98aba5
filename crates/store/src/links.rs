//! Sign-in links, by the hashes of their tokens.

use anyhow::Result;
use spillway_study::Digest;
use spillway_study::view::Link;
use sqlx::types::Json;

use crate::{Store, now};

macro_rules! link_json {
    () => {
        "json_object('id', links.id, 'name', name, 'report', report, 'made_by', made_by, 'made_at', made_at,
            'opened_at', opened_at, 'revoked_at', revoked_at)"
    };
}

impl Store {
    pub async fn add_link(
        &self,
        hash: &Digest,
        name: &str,
        report: Option<&str>,
        by: &str,
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO links (token_hash, name, report, made_by, made_at) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(&hash.0)
        .bind(name)
        .bind(report)
        .bind(by)
        .bind(now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Those of one report's mentors, or else all. Newest first.
    pub async fn links(&self, report: Option<&str>) -> Result<Vec<Link>> {
        let query = sqlx::query_scalar(concat!(
            "SELECT ",
            link_json!(),
            " FROM links WHERE ?1 IS NULL OR report = ?1 ORDER BY id DESC"
        ));
        Ok(query
            .bind(report)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|Json(link)| link)
            .collect())
    }

    /// Those that are not revoked, in the order of their hashes.
    pub async fn live_links(&self, hashes: &[Digest]) -> Result<Vec<Link>> {
        let query = concat!(
            "SELECT ",
            link_json!(),
            " FROM json_each(?) CROSS JOIN links ON token_hash = value WHERE revoked_at IS NULL ORDER BY key"
        );
        self.each(query, &serde_json::to_string(hashes)?).await
    }

    pub async fn note_opened(&self, link: i64) -> Result<()> {
        let update = sqlx::query("UPDATE links SET opened_at = ? WHERE id = ?");
        update.bind(now()).bind(link).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn revoke(&self, link: i64) -> Result<()> {
        let update =
            sqlx::query("UPDATE links SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?");
        update.bind(now()).bind(link).execute(&self.pool).await?;
        Ok(())
    }
}
