//! SQLite storage. The schema, in `migrations/`, holds the invariants.

mod audit;
mod cache;
mod comments;
mod completions;
mod findings;
mod imports;
mod judges;
mod ledger;
mod links;
mod pods;
mod registrations;
mod reports;
mod runs;
mod search;
mod studies;
mod transfer;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};

pub use completions::{Contexts, Group};
pub use ledger::{Bill, Call, LedgerLine, OpenCall};
pub use pods::{Ending, PodRecord, seconds_now};
pub use runs::LiveRun;
pub use search::{Hit, Searched};
pub use studies::StoredStudy;
pub use transfer::{Arrival, History, RESULT_TABLES, REVIEW_TABLES, ResultTable};

#[derive(Clone)]
pub struct Store {
    pool: SqlitePool,
}

impl Store {
    /// Opens the database, creating it or bringing it up to date as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let options = (SqliteConnectOptions::new().filename(path).create_if_missing(true))
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(30));
        let open = async {
            let pool = SqlitePool::connect_with(options).await?;
            sqlx::migrate!("../../migrations").run(&pool).await?;
            anyhow::Ok(Self { pool })
        };
        open.await.with_context(|| format!("opening the database {}", path.display()))
    }

    /// The JSON values that a query gives for a name.
    async fn each<T: DeserializeOwned>(&self, query: &'static str, name: &str) -> Result<Vec<T>> {
        let texts: Vec<String> = sqlx::query_scalar(query).bind(name).fetch_all(&self.pool).await?;
        Ok(texts.iter().map(|text| serde_json::from_str(text)).collect::<Result<_, _>>()?)
    }

    /// Takes the write lock at once. SQLite does not wait for one that is asked for after a read.
    async fn write(&self) -> Result<sqlx::SqliteTransaction<'static>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

/// RFC 3339 in UTC, to the second.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
