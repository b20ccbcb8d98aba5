use std::collections::{HashMap, HashSet};

use anyhow::Result;
use spillway_study::Digest;
use spillway_study::job::{Reply, ShardResult, Train};
use sqlx::types::Json;

use crate::{Store, now};

impl Store {
    /// Takes in a shard's replies, all or none. Doing so again changes nothing.
    pub async fn take_in(&self, study: &str, shard: &str, result: &ShardResult) -> Result<()> {
        let mut transaction = self.write().await?;
        for (key, reply) in &result.replies {
            let insert = sqlx::query("INSERT OR IGNORE INTO replies (key, reply) VALUES (?, ?)");
            insert.bind(&key.0).bind(Json(reply)).execute(&mut *transaction).await?;
        }
        sqlx::query("INSERT OR IGNORE INTO shards (study, name, replies, seconds, taken_in_at) VALUES (?, ?, ?, ?, ?)")
            .bind(study)
            .bind(shard)
            .bind(result.replies.len() as i64)
            .bind(result.seconds)
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// The workers' time on all that was computed for a study.
    pub async fn compute_seconds(&self, study: &str) -> Result<f64> {
        let query = sqlx::query_scalar("SELECT total(seconds) FROM shards WHERE study = ?");
        Ok(query.bind(study).fetch_one(&self.pool).await?)
    }

    /// Those of `keys` that have a reply.
    pub async fn cached(&self, keys: &[Digest]) -> Result<HashSet<Digest>> {
        let query = sqlx::query_scalar(
            "SELECT key FROM replies WHERE key IN (SELECT value FROM json_each(?))",
        );
        Ok(query.bind(Json(keys)).fetch_all(&self.pool).await?.into_iter().map(Digest).collect())
    }

    /// The reply to each key, where there is one.
    pub async fn replies(&self, keys: &[Digest]) -> Result<Vec<Option<Reply>>> {
        let query = sqlx::query_as(
            "SELECT key, reply FROM replies WHERE key IN (SELECT value FROM json_each(?))",
        );
        let rows: Vec<(String, Json<Reply>)> = query.bind(Json(keys)).fetch_all(&self.pool).await?;
        let found: HashMap<String, Json<Reply>> = rows.into_iter().collect();
        Ok(keys.iter().map(|key| found.get(&key.0).map(|Json(reply)| reply.clone())).collect())
    }

    pub async fn mark_used(&self, study: &str, keys: &[Digest]) -> Result<()> {
        let insert =
            sqlx::query("INSERT OR IGNORE INTO replies_used SELECT ?, value FROM json_each(?)");
        insert.bind(study).bind(Json(keys)).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn mark_seen(&self, study: &str, cells: &[Digest]) -> Result<()> {
        let insert = sqlx::query(
            "INSERT OR IGNORE INTO seen_cells (study, key) SELECT ?, value FROM json_each(?)",
        );
        insert.bind(study).bind(Json(cells)).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn count_seen(&self, cells: &[Digest]) -> Result<usize> {
        let query = sqlx::query_scalar(
            "SELECT count(*) FROM json_each(?) WHERE value IN (SELECT key FROM seen_cells)",
        );
        let count: u32 = query.bind(Json(cells)).fetch_one(&self.pool).await?;
        Ok(count as usize)
    }

    pub async fn save_training(&self, adapter: &Digest, task: &Train) -> Result<()> {
        let insert =
            sqlx::query("INSERT OR IGNORE INTO training_tasks (adapter, task) VALUES (?, ?)");
        insert.bind(&adapter.0).bind(Json(task)).execute(&self.pool).await?;
        Ok(())
    }

    /// Drops a reply whose files are gone, so that it is computed again.
    pub async fn evict(&self, key: &Digest) -> Result<()> {
        sqlx::query("DELETE FROM replies WHERE key = ?").bind(&key.0).execute(&self.pool).await?;
        Ok(())
    }
}
