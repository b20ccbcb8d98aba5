//! What is written once: registrations, the gate's attempts, and rulings.

use anyhow::Result;
use spillway_study::results::{GateAttempt, Registration};
use spillway_study::{Digest, require};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use crate::Store;

impl Store {
    /// Fails if that round is already registered, or the study is no longer at this version.
    pub async fn register(&self, registration: &Registration, version: i64) -> Result<()> {
        let (mut transaction, name) = (self.write().await?, &registration.study.name);
        let query = sqlx::query_scalar("SELECT version = ? FROM studies WHERE name = ?");
        require!(
            query.bind(version).bind(name).fetch_one(&mut *transaction).await?,
            "the study was edited while it was being registered, so nothing was; review it again"
        );
        insert_registration(&mut transaction, name, registration).await?;
        Ok(transaction.commit().await?)
    }

    /// Of that round, or else of the latest.
    pub async fn registration(
        &self,
        study: &str,
        round: Option<u32>,
    ) -> Result<Option<Registration>> {
        registration(&mut *self.pool.acquire().await?, study, round).await
    }

    /// Oldest first.
    pub async fn registrations(&self, study: &str) -> Result<Vec<Registration>> {
        self.each("SELECT registration FROM registrations WHERE study = ? ORDER BY round", study)
            .await
    }

    /// Does nothing if the same attempt is on record.
    pub async fn record_attempt(&self, study: &str, attempt: &GateAttempt) -> Result<()> {
        insert_attempt(&mut *self.pool.acquire().await?, study, attempt).await
    }

    /// Oldest first.
    pub async fn attempts(&self, study: &str) -> Result<Vec<GateAttempt>> {
        self.each("SELECT attempt FROM gate_attempts WHERE study = ? ORDER BY rowid", study).await
    }

    /// Records the round's dropped sources, unless that has been done.
    pub async fn fix_dropped(&self, study: &str, round: u32, sources: &[String]) -> Result<()> {
        insert_dropped(&mut *self.pool.acquire().await?, study, round, sources).await
    }

    pub async fn dropped(&self, study: &str, round: u32) -> Result<Option<Vec<String>>> {
        dropped(&mut *self.pool.acquire().await?, study, round).await
    }
}

pub(crate) async fn registration(
    database: &mut SqliteConnection,
    study: &str,
    round: Option<u32>,
) -> Result<Option<Registration>> {
    let query = sqlx::query_scalar(
        "SELECT registration FROM registrations WHERE study = ?1 AND (?2 IS NULL OR round = ?2) ORDER BY round DESC LIMIT 1",
    );
    Ok(query.bind(study).bind(round).fetch_optional(database).await?.map(|Json(found)| found))
}

pub(crate) async fn dropped(
    database: &mut SqliteConnection,
    study: &str,
    round: u32,
) -> Result<Option<Vec<String>>> {
    let query =
        sqlx::query_scalar("SELECT sources FROM dropped_sources WHERE study = ? AND round = ?");
    Ok(query.bind(study).bind(round).fetch_optional(database).await?.map(|Json(found)| found))
}

pub(crate) async fn insert_registration(
    database: &mut SqliteConnection,
    study: &str,
    registration: &Registration,
) -> Result<()> {
    let insert =
        sqlx::query("INSERT INTO registrations (study, round, registration) VALUES (?, ?, ?)");
    insert.bind(study).bind(registration.round).bind(Json(registration)).execute(database).await?;
    Ok(())
}

pub(crate) async fn insert_attempt(
    database: &mut SqliteConnection,
    study: &str,
    attempt: &GateAttempt,
) -> Result<()> {
    let key = Digest::of(&(attempt.round, &attempt.excluded, &attempt.record));
    let insert =
        sqlx::query("INSERT OR IGNORE INTO gate_attempts (study, key, attempt) VALUES (?, ?, ?)");
    insert.bind(study).bind(key.0).bind(Json(attempt)).execute(database).await?;
    Ok(())
}

pub(crate) async fn insert_dropped(
    database: &mut SqliteConnection,
    study: &str,
    round: u32,
    sources: &[String],
) -> Result<()> {
    let insert = sqlx::query(
        "INSERT OR IGNORE INTO dropped_sources (study, round, sources) VALUES (?, ?, ?)",
    );
    insert.bind(study).bind(round).bind(Json(sources)).execute(database).await?;
    Ok(())
}
