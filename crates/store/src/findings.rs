use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use spillway_study::Stage;
use spillway_study::plan::GatePlan;
use spillway_study::results::{GateRecord, Row};
use sqlx::types::Json;

use crate::{Store, now};

impl Store {
    pub async fn save_stage(
        &self,
        study: &str,
        stage: Stage,
        summary: &str,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        let insert = sqlx::query(
            "REPLACE INTO stage_results (study, stage, summary, result) VALUES (?, ?, ?, ?)",
        );
        insert
            .bind(study)
            .bind(stage.id())
            .bind(summary)
            .bind(Json(result))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn stage_result<T: DeserializeOwned>(
        &self,
        study: &str,
        stage: Stage,
    ) -> Result<Option<T>> {
        let query =
            sqlx::query_scalar("SELECT result FROM stage_results WHERE study = ? AND stage = ?");
        let json: Option<String> =
            query.bind(study).bind(stage.id()).fetch_optional(&self.pool).await?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// In the order that the stages run.
    pub async fn stage_summaries(&self, study: &str) -> Result<Vec<(Stage, String)>> {
        let query =
            sqlx::query_as("SELECT stage, summary FROM stage_results WHERE study = ?").bind(study);
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        let summaries = rows.into_iter().map(|(stage, summary)| Ok((stage.parse()?, summary)));
        let mut summaries = summaries.collect::<Result<Vec<_>>>()?;
        summaries.sort();
        Ok(summaries)
    }

    pub async fn record_gate_attempt(
        &self,
        study: &str,
        plan: &GatePlan,
        record: &GateRecord,
    ) -> Result<()> {
        let insert = sqlx::query(
            "INSERT OR IGNORE INTO gate_attempts (study, plan, record, attempted_at) VALUES (?, ?, ?, ?)",
        );
        insert
            .bind(study)
            .bind(Json(plan))
            .bind(Json(record))
            .bind(now())
            .execute(&self.pool)
            .await?;
        Ok(())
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

    pub async fn rows(&self, study: &str, source: &str, context: &str) -> Result<Vec<Row>> {
        let query = sqlx::query_scalar(
            "SELECT row FROM answer_rows WHERE study = ? AND source = ? AND context = ? ORDER BY probe",
        );
        let rows = query.bind(study).bind(source).bind(context).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }
}
