//! Exploratory studies, made of results from other tools.

use anyhow::Result;
use spillway_study::Fact;
use spillway_study::earlier::{Import, Row};
use spillway_study::judging::{IMPORTED, Judge, Rubric, Spending};
use spillway_study::results::Completion;
use spillway_study::view::StudySummary;
use sqlx::types::Json;

use crate::judges::let_count;
use crate::studies::require_free;
use crate::{Arrival, Store, completions};

const ROWS_AT_ONCE: usize = 1000;

impl Store {
    /// Fails if the name is taken. `judged` are those of the rows that can be reviewed.
    pub async fn receive_import(
        &self,
        import: &Import,
        rows: &[Row],
        judged: &[Completion],
    ) -> Result<Arrival> {
        let (name, summary) = (&import.name, import.summary());
        let mut transaction = self.write().await?;
        require_free(&mut transaction, name).await?;
        let insert = sqlx::query("INSERT INTO imports (name, summary, findings) VALUES (?, ?, ?)");
        insert.bind(name).bind(Json(summary)).bind(Json(import)).execute(&mut *transaction).await?;
        for (chunk, first) in rows.chunks(ROWS_AT_ONCE).zip((0_i64..).step_by(ROWS_AT_ONCE)) {
            let insert = sqlx::query(
                "INSERT INTO imported_rows SELECT ?, value ->> 'source', value ->> 'context', ? + key, value FROM json_each(?)",
            );
            insert.bind(name).bind(first).bind(Json(chunk)).execute(&mut *transaction).await?;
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

    /// The named one, or else all.
    pub(crate) async fn import_summaries(&self, name: Option<&str>) -> Result<Vec<StudySummary>> {
        let query = sqlx::query_scalar(
            "SELECT summary FROM imports WHERE ?1 IS NULL OR name = ?1 ORDER BY rowid DESC",
        );
        Ok(query
            .bind(name)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|Json(found)| found)
            .collect())
    }

    /// Its fact, its cap, and how many of its rows were stored cut short.
    pub async fn import_under_review(
        &self,
        name: &str,
    ) -> Result<Option<(Option<Fact>, Spending, usize)>> {
        Ok(self.each("SELECT review FROM imports WHERE name = ?", name).await?.pop())
    }

    pub async fn import(&self, name: &str) -> Result<Option<Import>> {
        Ok(self.each("SELECT findings FROM imports WHERE name = ?", name).await?.pop())
    }

    pub async fn imported_rows(&self, name: &str) -> Result<Vec<Row>> {
        self.each("SELECT row FROM imported_rows WHERE import = ? ORDER BY rowid", name).await
    }

    /// Those of a source under a context, each after its place: the one there, or else all.
    pub async fn imported_cell(
        &self,
        name: &str,
        [source, context]: [&str; 2],
        place: Option<usize>,
    ) -> Result<Vec<(usize, Row)>> {
        let query = sqlx::query_as(
            "SELECT place, row FROM imported_rows WHERE import = ? AND source = ? AND context = ? AND place = coalesce(?, place) ORDER BY place",
        );
        let query =
            query.bind(name).bind(source).bind(context).bind(place.map(|place| place as i64));
        let rows: Vec<(u32, Json<Row>)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(place, Json(row))| (place as usize, row)).collect())
    }
}
