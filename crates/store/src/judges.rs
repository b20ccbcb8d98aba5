//! The judges of a study's rows, and their labels.

use anyhow::Result;
use spillway_study::judging::{Judge, Judges};
use spillway_study::results::Judgement;
use spillway_study::view::{JudgeVersion, Relabelling};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use crate::{Store, now};

impl Store {
    /// Those that each round registered, oldest first.
    pub async fn registered_judges(&self, study: &str) -> Result<Vec<Judges>> {
        let query = "SELECT registration -> '$.plan.judge' AS judges FROM registrations WHERE study = ? AND judges IS NOT NULL ORDER BY round";
        self.each(query, study).await
    }

    /// Oldest first.
    pub async fn judges(&self, study: &str) -> Result<Vec<JudgeVersion>> {
        let query = sqlx::query_as(
            "SELECT id, judge, added_at, counts, job FROM judges WHERE study = ? ORDER BY rowid",
        );
        let rows: Vec<(_, Json<Judge>, _, _, Option<Json<Relabelling>>)> =
            query.bind(study).fetch_all(&self.pool).await?;
        let mut texts = Vec::new();
        let versions = rows.into_iter().map(|(id, Json(judge), added_at, counts, job)| {
            let own = (judge.rubric, judge.text.clone());
            if !judge.text.is_empty() && !texts.contains(&own) {
                texts.push(own.clone());
            }
            let place = texts
                .iter()
                .filter(|(rubric, _)| *rubric == judge.rubric)
                .position(|text| *text == own);
            JudgeVersion {
                id,
                judge,
                version: place.map(|place| place + 1),
                added_at,
                counts,
                job: job.map(|Json(job)| job),
            }
        });
        Ok(versions.collect())
    }

    /// Also puts the judge on record.
    pub async fn set_job(
        &self,
        study: &str,
        judge: &Judge,
        job: Option<&Relabelling>,
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        add_judge(&mut transaction, study, judge).await?;
        let update = sqlx::query("UPDATE judges SET job = ? WHERE study = ? AND id = ?");
        update.bind(job.map(Json)).bind(study).bind(judge.id()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Those that have neither finished nor failed, each with its study.
    pub async fn open_jobs(&self) -> Result<Vec<(String, Judge, Relabelling)>> {
        let query = sqlx::query_as(
            "SELECT study, judge, job FROM judges WHERE job IS NOT NULL AND job ->> 'error' IS NULL",
        );
        let rows: Vec<(String, Json<_>, Json<_>)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(study, Json(judge), Json(job))| (study, judge, job)).collect())
    }

    /// By wording. Also puts the judge on record.
    pub async fn save_opinions(
        &self,
        study: &str,
        judge: &Judge,
        labels: &[(i64, &Judgement)],
    ) -> Result<()> {
        add_judge(&mut *self.pool.acquire().await?, study, judge).await?;
        for chunk in labels.chunks(20_000) {
            let insert = sqlx::query(
                "REPLACE INTO opinions SELECT ?, value ->> 0, ?, value ->> '$[1].label', value ->> '$[1].rationale' FROM json_each(?)",
            );
            insert.bind(study).bind(judge.id()).bind(Json(chunk)).execute(&self.pool).await?;
        }
        Ok(())
    }
}

async fn add_judge(database: &mut SqliteConnection, study: &str, judge: &Judge) -> Result<()> {
    let insert = sqlx::query(
        "INSERT OR IGNORE INTO judges (study, id, judge, added_at) VALUES (?, ?, ?, ?)",
    );
    insert.bind(study).bind(judge.id()).bind(Json(judge)).bind(now()).execute(database).await?;
    Ok(())
}

pub(crate) async fn let_count(
    database: &mut SqliteConnection,
    study: &str,
    judge: &Judge,
) -> Result<()> {
    add_judge(database, study, judge).await?;
    let update = sqlx::query("UPDATE judges SET counts = (id = ?) WHERE study = ?");
    update.bind(judge.id()).bind(study).execute(database).await?;
    Ok(())
}
