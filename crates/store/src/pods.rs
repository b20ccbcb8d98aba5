//! The pods that were rented, and what they cost.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use crate::Store;

pub fn seconds_now() -> f64 {
    jiff::Timestamp::now().as_millisecond() as f64 / 1000.0
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Idle,
    /// The command that was using it is over.
    Finished,
    Stopped,
    Cap,
    /// It died, or could not be reached.
    Lost,
    /// RunPod would not make it.
    Refused,
    /// RunPod did not say whether it made it. If it turns up, it is terminated.
    Unconfirmed,
}

#[derive(Debug, Clone, Default, sqlx::FromRow)]
pub struct PodRecord {
    pub name: String,
    pub study: String,
    pub executor: String,
    pub settings: String,
    pub key_mark: String,
    pub id: Option<String>,
    pub dollars_an_hour: f64,
    pub max_dollars: f64,
    pub max_seconds: f64,
    pub asked_at: f64,
    pub used_at: f64,
    pub was_reached: bool,
    #[sqlx(json(nullable))]
    pub ending: Option<Ending>,
    pub ended_at: Option<f64>,
    pub trouble: Option<String>,
}

impl PodRecord {
    /// When it reaches its cap.
    pub fn deadline(&self) -> f64 {
        self.asked_at + self.max_seconds.min(3600.0 * self.max_dollars / self.dollars_an_hour)
    }

    pub fn seconds(&self) -> f64 {
        self.id.as_ref().map_or(0.0, |_| self.ended_at.unwrap_or_else(seconds_now) - self.asked_at)
    }

    pub fn dollars(&self) -> f64 {
        self.seconds() * self.dollars_an_hour / 3600.0
    }
}

impl Store {
    pub async fn add_pod(&self, pod: &PodRecord) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO pods (name, study, executor, settings, dollars_an_hour, max_dollars, max_seconds, asked_at, used_at, key_mark)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9)",
        );
        let named = insert.bind(&pod.name).bind(&pod.study).bind(&pod.executor).bind(&pod.settings);
        let capped = named.bind(pod.dollars_an_hour).bind(pod.max_dollars).bind(pod.max_seconds);
        capped.bind(pod.asked_at).bind(&pod.key_mark).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn pod(&self, name: &str) -> Result<Option<PodRecord>> {
        Ok(sqlx::query_as("SELECT * FROM pods WHERE name = ?")
            .bind(name)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// Oldest first.
    pub async fn pods(&self, with_ended: bool) -> Result<Vec<PodRecord>> {
        let query =
            sqlx::query_as("SELECT * FROM pods WHERE ? OR ended_at IS NULL ORDER BY asked_at");
        Ok(query.bind(with_ended).fetch_all(&self.pool).await?)
    }

    /// Its price is then what RunPod says that it costs, if it says.
    pub async fn confirm_pod(&self, name: &str, id: &str, cost: Option<f64>) -> Result<()> {
        let update = sqlx::query(
            "UPDATE pods SET id = ?, dollars_an_hour = coalesce(nullif(?, 0), dollars_an_hour) WHERE name = ?",
        );
        update.bind(id).bind(cost).bind(name).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn note_pod_used(&self, name: &str, is_reached: bool) -> Result<()> {
        let update = sqlx::query(
            "UPDATE pods SET used_at = ?, was_reached = was_reached OR ? WHERE name = ?",
        );
        update.bind(seconds_now()).bind(is_reached).bind(name).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn note_pod_trouble(&self, name: &str, trouble: Option<String>) -> Result<()> {
        sqlx::query("UPDATE pods SET trouble = ? WHERE name = ? AND ended_at IS NULL")
            .bind(trouble)
            .bind(name)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The first reason stands.
    pub async fn order_pod_end(&self, name: &str, why: Ending) -> Result<()> {
        let update = sqlx::query("UPDATE pods SET ending = coalesce(ending, ?) WHERE name = ?");
        update.bind(Json(why)).bind(name).execute(&self.pool).await?;
        Ok(())
    }

    /// `loss` is anything that may have gone with it.
    pub async fn note_pod_gone(&self, name: &str, at: f64, loss: Option<String>) -> Result<()> {
        let update = sqlx::query(
            "UPDATE pods SET ended_at = ?, trouble = ? WHERE name = ? AND ended_at IS NULL",
        );
        update.bind(at).bind(loss).bind(name).execute(&self.pool).await?;
        Ok(())
    }
}
