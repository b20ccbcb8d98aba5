//! Definitions, and the rules on when they may change.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spillway_study::plan::Family;
use spillway_study::view::{Headline, RunState, StudySummary};
use spillway_study::{Edit, Refusal, Study, require};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use crate::findings::{clear_draft_findings, clear_draft_readings};
use crate::registrations::{registration, rulings};
use crate::{Store, now};

#[derive(Clone)]
pub struct StoredStudy {
    pub study: Study,
    pub version: i64,
    /// It has edits that no file has.
    pub unfiled: bool,
    /// What its paths are relative to.
    pub folder: PathBuf,
}

#[derive(sqlx::FromRow)]
struct SummaryRow {
    name: String,
    title: String,
    model: String,
    #[sqlx(json)]
    family: Family,
    updated_at: String,
    version: i64,
    measurements: i64,
    round: u32,
    registered: bool,
    dropped: bool,
    #[sqlx(json(nullable))]
    run: Option<RunState>,
    #[sqlx(json(nullable))]
    verdict: Option<Headline>,
}

impl Store {
    /// Fails if the name is taken. A copy starts with the readings of its `original`.
    pub async fn create_study(
        &self,
        study: &Study,
        folder: &Path,
        original: Option<&str>,
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        insert(&mut transaction, study, folder).await?;
        let copy = sqlx::query(
            "INSERT INTO readings SELECT ?, key, reading, model FROM readings WHERE study = ?",
        );
        copy.bind(&study.name).bind(original).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Stores a study file in place of the version that the caller checked it against, if any.
    pub async fn save_from_file(
        &self,
        study: &Study,
        folder: &Path,
        replaces: Option<i64>,
    ) -> Result<StoredStudy> {
        let mut transaction = self.write().await?;
        match stored(&mut transaction, &study.name).await? {
            None => insert(&mut transaction, study, folder).await?,
            Some(old) => {
                require!(
                    Some(old.version) == replaces,
                    "the study `{}` was edited a moment ago; try again",
                    study.name
                );
                replace(&mut transaction, &old, study).await?;
            }
        }
        let update = sqlx::query_scalar(
            "UPDATE studies SET folder = ?, filed_version = version WHERE name = ? RETURNING version",
        );
        let version = update
            .bind(folder.to_string_lossy())
            .bind(&study.name)
            .fetch_one(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(StoredStudy { study: study.clone(), version, unfiled: false, folder: folder.to_owned() })
    }

    /// Notes that a file now holds this version.
    pub async fn mark_filed(&self, name: &str, version: i64) -> Result<()> {
        let update = sqlx::query("UPDATE studies SET filed_version = ? WHERE name = ?");
        update.bind(version).bind(name).execute(&self.pool).await?;
        Ok(())
    }

    /// Makes all of the edits or none. Gives the versions before and after.
    pub async fn edit(&self, name: &str, edits: &[Edit]) -> Result<Result<[i64; 2], Refusal>> {
        let mut transaction = self.write().await?;
        let Some(old) = stored(&mut transaction, name).await? else {
            return Ok(Err(Refusal::Invalid(format!("there is no study `{name}`"))));
        };
        let new = match old.study.edited(edits) {
            Ok(new) => new,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(refusal) = refusal(&mut transaction, &old.study, &new).await? {
            return Ok(Err(refusal));
        }
        let version = replace(&mut transaction, &old, &new).await?;
        transaction.commit().await?;
        Ok(Ok([old.version, version]))
    }

    /// Moves on to the next round, or back from one that is not registered.
    pub async fn change_round(&self, old: &StoredStudy, new: &Study) -> Result<()> {
        let (mut transaction, name) = (self.write().await?, &new.name);
        let is_free = sqlx::query_scalar(
            "SELECT version = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE study = name AND phase IN ('queued', 'running'))
             FROM studies WHERE name = ?",
        );
        let is_free = is_free.bind(old.version).bind(name).fetch_one(&mut *transaction).await?;
        require!(is_free, "the study is busy; wait for its run to end, or cancel it");
        replace(&mut transaction, old, new).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn study(&self, name: &str) -> Result<Option<StoredStudy>> {
        stored(&mut *self.pool.acquire().await?, name).await
    }

    /// The named study or import, or else all of them, newest first.
    pub async fn summaries(&self, name: Option<&str>) -> Result<Vec<StudySummary>> {
        let query = sqlx::query_as(
            "SELECT name, title, model, family, updated_at, version, measurements, round, dropped,
                EXISTS (SELECT 1 FROM registrations WHERE study = name AND round = s.round) AS registered,
                (SELECT state FROM runs WHERE study = name AND round = s.round ORDER BY id DESC) AS run,
                (SELECT json_object('label', rtrim(summary, '.'), 'text', coalesce(result ->> '$.verdict.text', result ->> '$.verdicts.prior.text'))
                 FROM stage_results
                 WHERE study = name AND round = s.round AND stage = 'analyse') AS verdict
             FROM studies AS s WHERE ?1 IS NULL OR name = ?1 ORDER BY updated_at DESC, name",
        );
        let rows: Vec<SummaryRow> = query.bind(name).fetch_all(&self.pool).await?;
        let summary = |row: SummaryRow| StudySummary {
            name: row.name,
            title: row.title,
            model: row.model,
            family: row.family,
            exploratory: false,
            updated_at: row.updated_at,
            version: row.version,
            measurements: row.measurements,
            round: row.round,
            registered: row.registered,
            dropped: row.dropped,
            run: row.run,
            verdict: row.verdict,
        };
        let mut all =
            Vec::from_iter(rows.into_iter().map(summary).chain(self.import_summaries(name).await?));
        all.sort_by(|a, b| b.updated_at.cmp(&a.updated_at));
        Ok(all)
    }
}

pub(crate) async fn stored(
    database: &mut SqliteConnection,
    name: &str,
) -> Result<Option<StoredStudy>> {
    let query = sqlx::query_as(
        "SELECT definition, version, version > filed_version, folder FROM studies WHERE name = ?",
    );
    let row: Option<(Json<Study>, i64, bool, String)> =
        query.bind(name).fetch_optional(database).await?;
    Ok(row.map(|(Json(study), version, unfiled, folder)| StoredStudy {
        study,
        version,
        unfiled,
        folder: folder.into(),
    }))
}

/// Studies and imports share their names, and so do folders on some systems whatever the case.
pub(crate) async fn require_free(database: &mut SqliteConnection, name: &str) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT count(*) = 0 FROM (SELECT name FROM studies UNION SELECT name FROM imports) WHERE name = ? COLLATE NOCASE",
    );
    require!(
        query.bind(name).fetch_one(database).await?,
        "there is already a study named `{name}`; choose another name"
    );
    Ok(())
}

pub(crate) async fn insert(
    database: &mut SqliteConnection,
    study: &Study,
    folder: &Path,
) -> Result<()> {
    require_free(database, &study.name).await?;
    sqlx::query("INSERT INTO studies (name, definition, folder, updated_at) VALUES (?, ?, ?, ?)")
        .bind(&study.name)
        .bind(Json(study))
        .bind(folder.to_string_lossy())
        .bind(now())
        .execute(database)
        .await?;
    Ok(())
}

/// Gives the new version. What the stages found for a draft goes with the old one.
async fn replace(database: &mut SqliteConnection, old: &StoredStudy, new: &Study) -> Result<i64> {
    if old.study == *new {
        return Ok(old.version);
    }
    sqlx::query(
        "UPDATE studies SET definition = ?, version = version + 1, updated_at = ? WHERE name = ?",
    )
    .bind(Json(new))
    .bind(now())
    .bind(&new.name)
    .execute(&mut *database)
    .await?;
    if old.study.model.location() != new.model.location() {
        clear_draft_readings(database, &new.name, None).await?;
    }
    clear_draft_findings(database, &new.name).await?;
    Ok(old.version + 1)
}

async fn refusal(
    database: &mut SqliteConnection,
    old: &Study,
    new: &Study,
) -> Result<Option<Refusal>> {
    let (name, round) = (&old.name, old.round_number());
    if (&new.name, new.round_number()) != (name, round) {
        return Ok(Some(Refusal::Invalid(
            "an edit cannot change a study's name or round".to_owned(),
        )));
    }
    let Some(latest) = registration(database, name, None).await? else { return Ok(None) };
    if !rulings(database, name).await?.values().all(|fixed| new.keeps(fixed)) {
        let reason = "The panel has been read, so the reasons for accepting and dropping those sources stay as they are.";
        return Ok(Some(Refusal::Invalid(reason.to_owned())));
    }
    if latest.round < round {
        // A file may move these, since a run checks their hashes first. An edit cannot.
        let with_paths_of = |study: &Study| {
            let mut parent = latest.study.with_contexts(Vec::new());
            parent.take_paths_from(study);
            parent
        };
        let is_moved = (with_paths_of(old) != with_paths_of(new))
            .then(|| "A round keeps the model and the adapters of the last.".to_owned());
        return Ok(new.breach_of(&latest).or(is_moved).map(Refusal::Invalid));
    }
    let mut allowed = old.clone();
    allowed.take_rulings_from(new);
    let date = latest.date();
    Ok((allowed != *new).then(|| {
        Refusal::Frozen(format!(
            "Round {round} was registered on {date}, so it can no longer be edited."
        ))
    }))
}
