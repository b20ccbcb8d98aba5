//! What is written once: registrations, the gate's attempts, and rulings.

use std::collections::BTreeMap;

use anyhow::Result;
use spillway_study::results::{GateAttempt, Registration};
use spillway_study::{Digest, Rulings, Study, require};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use crate::Store;
use crate::studies::stored;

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

    /// Records the rulings under which `study` is about to read its panel, unless that has been
    /// done. Fails if they have been edited since it was loaded.
    pub async fn fix_rulings(&self, study: &Study) -> Result<()> {
        let (mut transaction, own) = (self.write().await?, study.rulings());
        let latest = stored(&mut transaction, &study.name).await?;
        require!(
            latest.is_some_and(|latest| latest.study.rulings() == own),
            "a reason to accept or drop a source was edited during this run; run it again"
        );
        insert_rulings(&mut transaction, &study.name, study.round_number(), &own).await?;
        Ok(transaction.commit().await?)
    }

    /// By round.
    pub async fn rulings(&self, study: &str) -> Result<BTreeMap<u32, Rulings>> {
        rulings(&mut *self.pool.acquire().await?, study).await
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

pub(crate) async fn rulings(
    database: &mut SqliteConnection,
    study: &str,
) -> Result<BTreeMap<u32, Rulings>> {
    let query = sqlx::query_as("SELECT round, rulings FROM rulings WHERE study = ?");
    let rows: Vec<(u32, Json<Rulings>)> = query.bind(study).fetch_all(database).await?;
    Ok(rows.into_iter().map(|(round, Json(found))| (round, found)).collect())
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

pub(crate) async fn insert_rulings(
    database: &mut SqliteConnection,
    study: &str,
    round: u32,
    rulings: &Rulings,
) -> Result<()> {
    let insert =
        sqlx::query("INSERT OR IGNORE INTO rulings (study, round, rulings) VALUES (?, ?, ?)");
    insert.bind(study).bind(round).bind(Json(rulings)).execute(database).await?;
    Ok(())
}
