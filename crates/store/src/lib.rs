//! SQLite storage. The schema, in `migrations/`, holds the invariants.

mod cache;
mod findings;
mod studies;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};

pub use studies::StoredStudy;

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

    /// Takes the write lock at once. SQLite does not wait for one that is asked for after a read.
    async fn write(&self) -> Result<sqlx::SqliteTransaction<'static>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

/// RFC 3339 in UTC, to the second.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
