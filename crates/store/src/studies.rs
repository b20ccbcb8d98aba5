use anyhow::Result;
use spillway_study::Study;
use spillway_study::results::{Registration, Verdict};
use spillway_study::view::RunState;
use sqlx::types::Json;

use crate::{Store, now};

/// A study without its long lists.
#[derive(sqlx::FromRow)]
pub struct StoredStudy {
    pub name: String,
    pub title: String,
    pub model: String,
    pub file: String,
    pub updated_at: String,
    #[sqlx(json)]
    pub run_state: RunState,
    #[sqlx(json(nullable))]
    pub verdict: Option<Verdict>,
}

impl Store {
    /// Saves the definition. If it has changed, what the old one's stages found is dropped.
    pub async fn save_study(&self, study: &Study, file: &str, state: &RunState) -> Result<()> {
        let definition = serde_json::to_string(study)?;
        let mut transaction = self.write().await?;
        for statement in [
            "DELETE FROM stage_results WHERE study = (SELECT name FROM studies WHERE name = ? AND definition != ?)",
            "DELETE FROM answer_rows WHERE study = (SELECT name FROM studies WHERE name = ? AND definition != ?)",
        ] {
            sqlx::query(statement)
                .bind(&study.name)
                .bind(&definition)
                .execute(&mut *transaction)
                .await?;
        }
        sqlx::query(
            "INSERT INTO studies (name, definition, file, run_state, updated_at) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET definition = ?2, file = ?3, run_state = ?4, updated_at = ?5",
        )
        .bind(&study.name)
        .bind(&definition)
        .bind(file)
        .bind(Json(state))
        .bind(now())
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn set_run_state(&self, study: &str, state: &RunState) -> Result<()> {
        let update = sqlx::query("UPDATE studies SET run_state = ?, updated_at = ? WHERE name = ?");
        update.bind(Json(state)).bind(now()).bind(study).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn definition(&self, study: &str) -> Result<Option<Study>> {
        let query = sqlx::query_scalar("SELECT definition FROM studies WHERE name = ?").bind(study);
        Ok(query.fetch_optional(&self.pool).await?.map(|Json(study)| study))
    }

    /// The named study, or else all of them, newest first.
    pub async fn studies(&self, name: Option<&str>) -> Result<Vec<StoredStudy>> {
        let query = sqlx::query_as(
            "SELECT name, coalesce(definition ->> 'title', name) AS title,
                    definition ->> '$.model.id' AS model, file, updated_at, run_state,
                    result -> 'verdict' AS verdict
             FROM studies LEFT JOIN stage_results ON study = name AND stage = 'analyse'
             WHERE ?1 IS NULL OR name = ?1
             ORDER BY updated_at DESC, name",
        );
        Ok(query.bind(name).fetch_all(&self.pool).await?)
    }

    /// Fails if that round is already registered.
    pub async fn register(&self, study: &str, registration: &Registration) -> Result<()> {
        let insert =
            sqlx::query("INSERT INTO registrations (study, round, registration) VALUES (?, ?, ?)");
        insert
            .bind(study)
            .bind(registration.round)
            .bind(Json(registration))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Records the round's dropped sources, unless that has been done.
    pub async fn fix_dropped(&self, study: &str, round: u32, sources: &[String]) -> Result<()> {
        let insert = sqlx::query(
            "INSERT OR IGNORE INTO dropped_sources (study, round, sources) VALUES (?, ?, ?)",
        );
        insert.bind(study).bind(round).bind(Json(sources)).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn dropped(&self, study: &str, round: u32) -> Result<Option<Vec<String>>> {
        let query =
            sqlx::query_scalar("SELECT sources FROM dropped_sources WHERE study = ? AND round = ?");
        Ok(query
            .bind(study)
            .bind(round)
            .fetch_optional(&self.pool)
            .await?
            .map(|Json(sources)| sources))
    }

    /// The latest round.
    pub async fn registration(&self, study: &str) -> Result<Option<Registration>> {
        let query = sqlx::query_scalar(
            "SELECT registration FROM registrations WHERE study = ? ORDER BY round DESC",
        );
        Ok(query
            .bind(study)
            .fetch_optional(&self.pool)
            .await?
            .map(|Json(registration)| registration))
    }
}
