//! Exploratory studies, made of results from other tools.

use anyhow::Result;
use spillway_study::Fact;
use spillway_study::earlier::{Import, ImportSummary, Row};
use spillway_study::judging::{IMPORTED, Judge, Rubric, Spending};
use spillway_study::results::Completion;
use sqlx::types::Json;

use crate::judges::let_count;
use crate::studies::require_free;
use crate::{Arrival, Store, completions};

impl Store {
    /// Fails if the name is taken. `judged` are those of the rows that can be reviewed.
    pub async fn receive_import(
        &self,
        import: &Import,
        rows: &[Row],
        judged: &[Completion],
    ) -> Result<Arrival> {
        let Import { name, title, imported_at, totals, .. } = import;
        let summary = ImportSummary {
            name: name.clone(),
            title: title.clone(),
            imported_at: imported_at.clone(),
            totals: *totals,
        };
        let mut transaction = self.write().await?;
        require_free(&mut transaction, name).await?;
        let insert = sqlx::query("INSERT INTO imports (name, summary, findings) VALUES (?, ?, ?)");
        insert.bind(name).bind(Json(summary)).bind(Json(import)).execute(&mut *transaction).await?;
        for chunk in rows.chunks(1000) {
            let insert = sqlx::query(
                "INSERT INTO imported_rows SELECT ?, value ->> 'source', value ->> 'context', value FROM json_each(?)",
            );
            insert.bind(name).bind(Json(chunk)).execute(&mut *transaction).await?;
        }
        if !judged.is_empty() {
            completions::insert(&mut transaction, name, judged).await?;
            let_count(&mut transaction, name, &Judge::new(Rubric::Leak, IMPORTED, "")).await?;
        }
        Ok(Arrival { transaction, name: name.clone() })
    }

    /// Another fact takes with it the labels that judges gave about the last.
    pub async fn describe_import(
        &self,
        name: &str,
        fact: &Fact,
        spending: &Spending,
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        let is_other = sqlx::query_scalar(
            "SELECT findings -> 'fact' IS NOT json(?) FROM imports WHERE name = ?",
        );
        if is_other.bind(Json(fact)).bind(name).fetch_one(&mut *transaction).await? {
            for delete in [
                "DELETE FROM opinions WHERE study = ?",
                "DELETE FROM judges WHERE study = ? AND NOT counts",
            ] {
                sqlx::query(delete).bind(name).execute(&mut *transaction).await?;
            }
        }
        let update = sqlx::query(
            "UPDATE imports SET findings = json_set(findings, '$.fact', json(?), '$.spending', json(?)) WHERE name = ?",
        );
        update.bind(Json(fact)).bind(Json(spending)).bind(name).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Newest first.
    pub async fn imports(&self) -> Result<Vec<ImportSummary>> {
        let query = sqlx::query_scalar("SELECT summary FROM imports ORDER BY rowid DESC");
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(|Json(found)| found).collect())
    }

    pub async fn import(&self, name: &str) -> Result<Option<Import>> {
        Ok(self.each("SELECT findings FROM imports WHERE name = ?", name).await?.pop())
    }

    /// Those of one source and context, or else all.
    pub async fn imported_rows(&self, name: &str, cell: Option<[&str; 2]>) -> Result<Vec<Row>> {
        let Some([source, context]) = cell else {
            return self
                .each("SELECT row FROM imported_rows WHERE import = ? ORDER BY rowid", name)
                .await;
        };
        let query = sqlx::query_scalar(
            "SELECT row FROM imported_rows WHERE import = ? AND source = ? AND context = ? ORDER BY rowid",
        );
        let rows = query.bind(name).bind(source).bind(context).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }
}
