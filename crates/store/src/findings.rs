use std::collections::HashMap;

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use spillway_study::results::{BaseReading, Row};
use spillway_study::{Digest, Stage, Study};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use crate::studies::stored;
use crate::{Store, StoredStudy};

impl Store {
    /// Does nothing if `of` is a draft that has been edited since.
    pub async fn save_stage(
        &self,
        of: &StoredStudy,
        stage: Stage,
        summary: &str,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        let insert = sqlx::query(
            "REPLACE INTO stage_results (study, round, stage, summary, result)
             SELECT name, ?2, ?3, ?4, ?5 FROM studies WHERE name = ?1
             AND (version = ?6 OR EXISTS (SELECT 1 FROM registrations WHERE study = ?1 AND round = ?2))",
        );
        let place = insert.bind(&of.study.name).bind(of.study.round_number()).bind(stage.id());
        place.bind(summary).bind(Json(result)).bind(of.version).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn stage_result<T: DeserializeOwned>(
        &self,
        study: &str,
        round: u32,
        stage: Stage,
    ) -> Result<Option<T>> {
        let query = sqlx::query_scalar(
            "SELECT result FROM stage_results WHERE study = ? AND round = ? AND stage = ?",
        );
        let json: Option<String> =
            query.bind(study).bind(round).bind(stage.id()).fetch_optional(&self.pool).await?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Grows whenever anything that a round's stages found is stored again.
    pub async fn revision(&self, study: &str, round: u32) -> Result<i64> {
        let query = sqlx::query_scalar(
            "SELECT coalesce(max(rowid), 0) FROM stage_results WHERE study = ? AND round = ?",
        );
        Ok(query.bind(study).bind(round).fetch_one(&self.pool).await?)
    }

    /// By round, and then in the order that the stages run.
    pub async fn stage_summaries(&self, study: &str) -> Result<Vec<(u32, Stage, String)>> {
        let query =
            sqlx::query_as("SELECT round, stage, summary FROM stage_results WHERE study = ?");
        let rows: Vec<(u32, String, String)> = query.bind(study).fetch_all(&self.pool).await?;
        let summaries =
            rows.into_iter().map(|(round, stage, text)| Ok((round, stage.parse()?, text)));
        let mut summaries = summaries.collect::<Result<Vec<_>>>()?;
        summaries.sort();
        Ok(summaries)
    }

    /// Those of another `model` go. Does nothing if the study has come to name another meanwhile.
    pub async fn save_readings(
        &self,
        of: &Study,
        model: &Digest,
        readings: &[(Digest, BaseReading)],
    ) -> Result<()> {
        let (mut transaction, study) = (self.write().await?, &of.name);
        let latest = stored(&mut transaction, study).await?;
        if latest.is_none_or(|latest| latest.study.model.location() != of.model.location()) {
            return Ok(());
        }
        clear_draft_readings(&mut transaction, study, Some(model)).await?;
        let insert = sqlx::query(
            // Patched, so that a reading that was made without a screen keeps its last one.
            "INSERT INTO readings SELECT ?, value ->> 0, value -> 1, ? FROM json_each(?) WHERE true
             ON CONFLICT DO UPDATE SET reading = json_patch(reading, excluded.reading), model = excluded.model",
        );
        insert.bind(study).bind(&model.0).bind(Json(readings)).execute(&mut *transaction).await?;
        let count =
            sqlx::query("UPDATE studies SET measurements = measurements + 1 WHERE name = ?");
        count.bind(study).execute(&mut *transaction).await?;
        clear_draft_findings(&mut transaction, study).await?;
        Ok(transaction.commit().await?)
    }

    /// Those that there are.
    pub async fn readings(
        &self,
        study: &str,
        keys: &[Digest],
    ) -> Result<HashMap<Digest, BaseReading>> {
        // As one value, because each row would be a message from SQLite's thread.
        let query = sqlx::query_scalar(
            "SELECT '{' || coalesce(group_concat(json_quote(key) || ':' || reading), '') || '}' FROM readings
             WHERE study = ? AND key IN (SELECT value FROM json_each(?))",
        );
        let Json(found) = query.bind(study).bind(Json(keys)).fetch_one(&self.pool).await?;
        Ok(found)
    }

    pub async fn save_rows(&self, study: &str, rows: &[Row]) -> Result<()> {
        let mut transaction = self.write().await?;
        for chunk in rows.chunks(1000) {
            let insert = sqlx::query(
                "REPLACE INTO answer_rows (study, source, context, probe, row)
                 SELECT ?, value ->> 'source', value ->> 'context', value ->> 'probe', value FROM json_each(?)",
            );
            insert.bind(study).bind(Json(chunk)).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Those of a source under a context: on one probe, or else on all.
    pub async fn rows(
        &self,
        study: &str,
        [source, context]: [&str; 2],
        probe: Option<usize>,
    ) -> Result<Vec<Row>> {
        let query = sqlx::query_scalar(
            "SELECT row FROM answer_rows WHERE study = ? AND source = ? AND context = ? AND probe = coalesce(?, probe) ORDER BY probe",
        );
        let query =
            query.bind(study).bind(source).bind(context).bind(probe.map(|probe| probe as i64));
        let rows = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }
}

/// For when a draft or its readings have changed.
pub(crate) async fn clear_draft_findings(
    database: &mut SqliteConnection,
    study: &str,
) -> Result<()> {
    let delete = sqlx::query(
        "DELETE FROM stage_results WHERE study = ?1 AND round NOT IN (SELECT round FROM registrations WHERE study = ?1)",
    );
    delete.bind(study).execute(database).await?;
    Ok(())
}

/// All but those of `model`. Once a study is registered its model cannot change, only move.
pub(crate) async fn clear_draft_readings(
    database: &mut SqliteConnection,
    study: &str,
    model: Option<&Digest>,
) -> Result<()> {
    let delete = sqlx::query(
        "DELETE FROM readings WHERE study = ?1 AND model IS NOT ?2 AND NOT EXISTS (SELECT 1 FROM registrations WHERE study = ?1)",
    );
    delete.bind(study).bind(model.map(|model| &model.0)).execute(database).await?;
    Ok(())
}
