//! What has been sent to Claude, and what it cost.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spillway_study::Digest;
use spillway_study::job::Reply;
use spillway_study::judging::Rubric;
use spillway_study::results::Judgement;
use sqlx::types::Json;

use crate::Store;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub judge: String,
    pub rubric: Rubric,
    /// For a million tokens in and out, as this call is charged.
    pub price: [f64; 2],
    pub requests: usize,
    pub sent_at: String,
    pub is_batch: bool,
    /// Absent until the batch is known to exist.
    pub batch: Option<String>,
    /// The account's newest batch just before.
    pub follows: Option<String>,
}

/// A call that has not been settled.
#[derive(sqlx::FromRow)]
pub struct OpenCall {
    pub id: i64,
    pub study: String,
    #[sqlx(json)]
    pub call: Call,
    /// The most that it can cost.
    pub dollars: f64,
    #[sqlx(json)]
    pub keys: Vec<Digest>,
}

#[derive(Default)]
pub struct Bill {
    pub dollars: f64,
    /// In and out; none if the reply was lost.
    pub tokens: Option<[u64; 2]>,
}

/// A batch, or an hour's direct calls to one judge.
#[derive(sqlx::FromRow)]
pub struct LedgerLine {
    #[sqlx(json)]
    pub call: Call,
    pub requests: u32,
    pub dollars: f64,
    pub tokens_in: Option<i64>,
    pub tokens_out: Option<i64>,
    pub is_open: bool,
}

impl Store {
    pub async fn open_call(
        &self,
        study: &str,
        call: Call,
        dollars: f64,
        keys: Vec<Digest>,
    ) -> Result<OpenCall> {
        let insert =
            sqlx::query("INSERT INTO judge_calls (study, call, dollars, keys) VALUES (?, ?, ?, ?)");
        let done = insert
            .bind(study)
            .bind(Json(&call))
            .bind(dollars)
            .bind(Json(&keys))
            .execute(&self.pool)
            .await?;
        Ok(OpenCall { id: done.last_insert_rowid(), study: study.to_owned(), call, dollars, keys })
    }

    pub async fn name_batch(&self, call: i64, batch: &str) -> Result<()> {
        let update =
            sqlx::query("UPDATE judge_calls SET call = json_set(call, '$.batch', ?) WHERE id = ?");
        update.bind(batch).bind(call).execute(&self.pool).await?;
        Ok(())
    }

    /// Of every study, since they share the cache.
    pub async fn open_calls(&self) -> Result<Vec<OpenCall>> {
        let query = sqlx::query_as(
            "SELECT id, study, call, dollars, keys FROM judge_calls WHERE keys IS NOT NULL ORDER BY id",
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Caches its labels and closes it, both or neither.
    pub async fn settle_call(
        &self,
        call: i64,
        labels: Vec<(Digest, Judgement)>,
        bill: Bill,
    ) -> Result<()> {
        let replies =
            Vec::from_iter(labels.into_iter().map(|(key, label)| (key, Reply::Judged(label))));
        let mut transaction = self.write().await?;
        let insert = sqlx::query(
            "INSERT INTO replies SELECT value ->> 0, value -> 1 FROM json_each(?) WHERE true
             ON CONFLICT DO UPDATE SET reply = excluded.reply WHERE reply ->> '$.judged.label' = 'unjudged'",
        );
        insert.bind(Json(replies)).execute(&mut *transaction).await?;
        let [tokens_in, tokens_out] =
            [0, 1].map(|side| bill.tokens.map(|tokens| tokens[side] as i64));
        let update = sqlx::query(
            "UPDATE judge_calls SET keys = NULL, dollars = ?, tokens_in = ?, tokens_out = ? WHERE id = ?",
        );
        update
            .bind(bill.dollars)
            .bind(tokens_in)
            .bind(tokens_out)
            .bind(call)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// For one that cost nothing, because it was refused or never arrived.
    pub async fn forget_call(&self, call: i64) -> Result<()> {
        sqlx::query("DELETE FROM judge_calls WHERE id = ?").bind(call).execute(&self.pool).await?;
        Ok(())
    }

    /// Those of these labels that say the judge failed.
    pub async fn unjudged(&self, keys: &[Digest]) -> Result<HashSet<Digest>> {
        let query = sqlx::query_scalar(
            "SELECT key FROM replies WHERE key IN (SELECT value FROM json_each(?)) AND reply ->> '$.judged.label' = 'unjudged'",
        );
        Ok(query.bind(Json(keys)).fetch_all(&self.pool).await?.into_iter().map(Digest).collect())
    }

    /// With open calls at the most that they can cost.
    pub async fn spent(&self, study: &str) -> Result<f64> {
        let query = sqlx::query_scalar("SELECT total(dollars) FROM judge_calls WHERE study = ?");
        Ok(query.bind(study).fetch_one(&self.pool).await?)
    }

    /// Newest first.
    pub async fn ledger(&self, study: &str) -> Result<Vec<LedgerLine>> {
        let query = sqlx::query_as(
            "SELECT call, min(id) AS first, sum(call ->> 'requests') AS requests, total(dollars) AS dollars,
                sum(tokens_in) AS tokens_in, sum(tokens_out) AS tokens_out, keys IS NOT NULL AS is_open
             FROM judge_calls WHERE study = ?
             GROUP BY iif(call ->> 'is_batch', id, substr(call ->> 'sent_at', 1, 13)), call ->> 'judge', is_open, tokens_in IS NULL
             ORDER BY first DESC",
        );
        Ok(query.bind(study).fetch_all(&self.pool).await?)
    }
}
