//! Reports: a draft that changes, and versions that never do.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use spillway_study::view::{ClaimView, Document, ReportDraft, ReportEdit, ReportSummary, Version};
use spillway_study::{Digest, input_error};
use sqlx::types::Json;

use crate::{Store, now};

const DRAFT: &str = "SELECT draft FROM reports WHERE id = ?";

impl Store {
    /// False if the id is taken.
    pub async fn create_report(&self, id: &str, draft: &ReportDraft) -> Result<bool> {
        let insert = sqlx::query("INSERT OR IGNORE INTO reports VALUES (?, ?, ?)");
        Ok(insert.bind(id).bind(Json(draft)).bind(now()).execute(&self.pool).await?.rows_affected()
            == 1)
    }

    /// False if it has been published.
    pub async fn discard_report(&self, id: &str) -> Result<bool> {
        let delete = sqlx::query(
            "DELETE FROM reports WHERE id = ? AND id NOT IN (SELECT report FROM report_versions)",
        );
        Ok(delete.bind(id).execute(&self.pool).await?.rows_affected() == 1)
    }

    pub async fn report_draft(&self, id: &str) -> Result<Option<ReportDraft>> {
        Ok(self.each(DRAFT, id).await?.pop())
    }

    pub async fn edit_report(&self, id: &str, edit: ReportEdit, by: &str) -> Result<()> {
        let mut transaction = self.write().await?;
        let draft = sqlx::query_scalar(DRAFT).bind(id).fetch_optional(&mut *transaction).await?;
        let Json::<ReportDraft>(mut draft) =
            draft.ok_or(input_error!("there is no report `{id}`"))?;
        draft.edit(edit, by)?;
        let update = sqlx::query("UPDATE reports SET draft = ?, updated_at = ? WHERE id = ?");
        update.bind(Json(draft)).bind(now()).bind(id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Adds nothing if the latest version has this hash.
    pub async fn publish(
        &self,
        id: &str,
        author: &str,
        hash: &Digest,
        document: &Document,
        drawings: &(impl Serialize + Sync),
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO report_versions (report, number, version, document, drawings)
             SELECT ?1, next, json_object('number', next, 'author', ?2, 'published_at', ?3, 'hash', ?4), ?5, ?6
             FROM (SELECT count(*) + 1 AS next FROM report_versions WHERE report = ?1)
             WHERE NOT EXISTS (SELECT 1 FROM report_versions WHERE report = ?1 AND number = next - 1 AND version ->> 'hash' = ?4)",
        )
        .bind(id)
        .bind(author)
        .bind(now())
        .bind(&hash.0)
        .bind(Json(document))
        .bind(Json(drawings))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Oldest first.
    pub async fn versions(&self, id: &str) -> Result<Vec<Version>> {
        self.each("SELECT version FROM report_versions WHERE report = ? ORDER BY number", id).await
    }

    pub async fn document(&self, id: &str, version: u32) -> Result<Document> {
        self.of_version(
            "SELECT document FROM report_versions WHERE report = ? AND number = ?",
            id,
            version,
        )
        .await
    }

    pub async fn drawings<T: DeserializeOwned>(&self, id: &str, version: u32) -> Result<T> {
        self.of_version(
            "SELECT drawings FROM report_versions WHERE report = ? AND number = ?",
            id,
            version,
        )
        .await
    }

    async fn of_version<T: DeserializeOwned>(
        &self,
        query: &'static str,
        id: &str,
        version: u32,
    ) -> Result<T> {
        let json: Option<String> =
            sqlx::query_scalar(query).bind(id).bind(version).fetch_optional(&self.pool).await?;
        Ok(serde_json::from_str(
            &json.ok_or(input_error!("the report `{id}` has no version {version}"))?,
        )?)
    }

    /// The reports that have published anything on a study.
    pub async fn reports_on(&self, study: &str) -> Result<Vec<String>> {
        self.each(
            "SELECT DISTINCT json_quote(report) FROM published_studies WHERE study = ?",
            study,
        )
        .await
    }

    /// Those on a study, or else all, newest first. A published one is as its latest version has it.
    pub async fn reports(&self, reader: &str, study: Option<&str>) -> Result<Vec<ReportSummary>> {
        let query = sqlx::query_as(
            "SELECT json_object('id', r.id, 'title', coalesce(title, draft ->> '$.passages.title'), 'latest', json(version),
                    'updated_at', coalesce(version ->> 'published_at', updated_at), 'claims', json_array(),
                    'unread', (SELECT count(*) FROM threads AS t JOIN comments AS c ON thread = t.id
                        WHERE t.report = r.id AND author != ?1
                        AND c.id > coalesce((SELECT last FROM comments_seen WHERE report = r.id AND reader = ?1), 0))),
                coalesce(claims, '[]')
             FROM reports AS r LEFT JOIN report_versions AS v
                ON v.report = r.id AND number = (SELECT max(number) FROM report_versions WHERE report = r.id)
             WHERE ?2 IS NULL OR ?2 IN (SELECT value FROM json_each(draft, '$.studies'))
                OR r.id IN (SELECT report FROM published_studies WHERE study = ?2)
             ORDER BY coalesce(version ->> 'published_at', updated_at) DESC, r.rowid DESC",
        );
        let rows: Vec<(Json<ReportSummary>, Json<Vec<ClaimView>>)> =
            query.bind(reader).bind(study).fetch_all(&self.pool).await?;
        let summary = |(Json(summary), Json(claims)): (_, Json<Vec<ClaimView>>)| ReportSummary {
            claims: claims.iter().map(ClaimView::in_a_line).collect(),
            ..summary
        };
        Ok(rows.into_iter().map(summary).collect())
    }
}
