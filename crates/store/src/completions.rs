//! Judged answers: storing, counting and finding them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use spillway_study::fact::Purpose;
use spillway_study::judging::Judge;
use spillway_study::results::{Completion, Label, UNTRAINED};
use spillway_study::view::{JudgedRow, MOST_COUNTED, Only, ROWS_ON_A_PAGE, RowFilter, RowPage};
use sqlx::types::Json;
use sqlx::{QueryBuilder, Sqlite, SqliteConnection};

use crate::Store;
use crate::judges::let_count;
use crate::search::require_words;

/// A [`Completion`] as JSON, from the table as `c`.
macro_rules! completion_json {
    () => {
        "json_object('id', c.id, 'source', source, 'context', context, 'framing', framing, 'purpose', purpose, 'probe', probe,
            'text', text, 'capped', json(iif(capped, 'true', 'false')), 'pooled', json(iif(pooled, 'true', 'false')), 'label', c.label)"
    };
}
/// Takes a study, and a list of completions that each follow their wording.
pub(crate) const INSERT: &str = "INSERT INTO completions (study, wording, id, source, context, framing, purpose, capped, pooled, label, probe, text)
    SELECT ?1, value ->> 0, value ->> '$[1].id', value ->> '$[1].source', value ->> '$[1].context', value ->> '$[1].framing',
        value ->> '$[1].purpose', value ->> '$[1].capped', value ->> '$[1].pooled', value ->> '$[1].label',
        value ->> '$[1].probe', value ->> '$[1].text' FROM json_each(?2)";
pub(crate) const SELECT_ALL: &str = concat!(
    "SELECT json_array(wording, ",
    completion_json!(),
    ") FROM completions AS c WHERE study = ? ORDER BY rowid"
);
/// Wants a `WHERE` after it.
const SELECT_JUDGED: &str = concat!(
    "SELECT json_object('completion', ",
    completion_json!(),
    ", 'opinions', json((SELECT json_group_array(json_object('judge', judge, 'label', o.label, 'rationale', rationale))
            FROM opinions AS o WHERE o.study = c.study AND o.wording = c.wording)),
        'people', json((SELECT json_group_array(json_object('author', author, 'label', h.label, 'labelled_at', labelled_at,
                'blind', json(iif(blind, 'true', 'false'))) ORDER BY h.id)
            FROM human_labels AS h WHERE h.study = c.study AND completion = c.id AND NOT undone)))
     FROM completions AS c"
);

/// Which of a study's rows are replaced.
pub enum Contexts<'a> {
    Among(&'a [&'a String]),
    Outside(&'a [&'a String]),
}

/// Rows that are alike in all but their text.
#[derive(Deserialize)]
pub struct Group {
    pub source: String,
    pub context: String,
    pub framing: String,
    pub purpose: Purpose,
    pub pooled: u8,
    pub label: Label,
    pub rows: usize,
    /// Only where they were asked for by it.
    pub wording: Option<i64>,
}

pub(crate) async fn insert(
    database: &mut SqliteConnection,
    study: &str,
    rows: &[Completion],
) -> Result<()> {
    for chunk in rows.chunks(2_000) {
        let lines = Vec::from_iter(chunk.iter().map(|row| (row.wording(), row)));
        sqlx::query(INSERT).bind(study).bind(Json(lines)).execute(&mut *database).await?;
    }
    Ok(())
}

impl Store {
    /// `judge` is given if its labels are now the ones that count.
    pub async fn replace_completions(
        &self,
        study: &str,
        old: Contexts<'_>,
        rows: &[Completion],
        judge: Option<&Judge>,
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        let (Contexts::Among(contexts) | Contexts::Outside(contexts)) = old;
        let delete = sqlx::query(
            "DELETE FROM completions WHERE study = ? AND (context IN (SELECT value FROM json_each(?))) = ?",
        );
        let is_among = matches!(old, Contexts::Among(_));
        delete.bind(study).bind(Json(contexts)).bind(is_among).execute(&mut *transaction).await?;
        insert(&mut transaction, study, rows).await?;
        if let Some(judge) = judge {
            let_count(&mut transaction, study, judge).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Those under which some trained model's answers are stored.
    pub async fn trained_contexts(&self, study: &str) -> Result<BTreeSet<String>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT context FROM completions WHERE study = ? AND source != ?",
        );
        Ok(query.bind(study).bind(UNTRAINED).fetch_all(&self.pool).await?.into_iter().collect())
    }

    pub async fn groups(&self, study: &str) -> Result<Vec<Group>> {
        let query = "SELECT json_group_array(json_object('source', source, 'context', context, 'framing', framing,
                'purpose', purpose, 'pooled', pooled, 'label', label, 'rows', rows))
            FROM (SELECT source, context, framing, purpose, pooled, label, count(*) AS rows FROM completions
                WHERE study = ? GROUP BY source, context, framing, purpose, pooled, label)";
        Ok(self.each(query, study).await?.pop().unwrap_or_default())
    }

    /// Of the rows with a wording that a person has labelled.
    pub async fn labelled_groups(&self, study: &str) -> Result<Vec<Group>> {
        let query = "SELECT json_object('source', source, 'context', context, 'framing', framing, 'purpose', purpose,
                'pooled', pooled, 'label', label, 'rows', count(*), 'wording', wording)
            FROM completions INDEXED BY completions_by_wording WHERE study = ?1 AND wording IN
                (SELECT wording FROM human_labels AS h CROSS JOIN completions AS c ON c.study = h.study AND c.id = completion
                 WHERE h.study = ?1 AND NOT undone)
            GROUP BY wording, source, context, framing, purpose, pooled, label";
        self.each(query, study).await
    }

    /// Each distinct probe and text, after its wording.
    pub async fn wordings(&self, study: &str) -> Result<Vec<(i64, String, String)>> {
        let query = sqlx::query_as(
            "SELECT wording, probe, text FROM completions WHERE study = ? GROUP BY wording",
        );
        Ok(query.bind(study).fetch_all(&self.pool).await?)
    }

    /// Those that there are, in the order that they were stored.
    pub async fn judged_rows(&self, study: &str, ids: &[i64]) -> Result<Vec<JudgedRow>> {
        let mut query = QueryBuilder::new(SELECT_JUDGED);
        query.push(" WHERE study = ").push_bind(study);
        query
            .push(" AND id IN (SELECT value FROM json_each(")
            .push_bind(Json(ids))
            .push(")) ORDER BY +rowid");
        let rows = query.build_query_scalar().fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }

    /// Those of a source under a context: on one probe, or else on all.
    pub async fn judged_cell(
        &self,
        study: &str,
        [source, context]: [&str; 2],
        probe: Option<&str>,
    ) -> Result<Vec<JudgedRow>> {
        let mut query = QueryBuilder::new(SELECT_JUDGED);
        query.push(" INDEXED BY completions_by_cell WHERE study = ").push_bind(study);
        query.push(" AND source = ").push_bind(source).push(" AND context = ").push_bind(context);
        query.push(" AND probe = coalesce(").push_bind(probe).push(", probe)");
        let rows = query.build_query_scalar().fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }

    /// The ids of up to [`MOST_COUNTED`] rows and one more, or to the end of the filter's page.
    /// `among` stands for its `audited_as`.
    async fn find_rows(
        &self,
        study: &str,
        filter: &RowFilter,
        among: Option<&[i64]>,
    ) -> Result<Vec<i64>> {
        let mut query = QueryBuilder::new(
            "SELECT json_group_array(id) FROM (SELECT id FROM completions AS c WHERE study = ",
        );
        query.push_bind(study);
        if let Some(ids) = among {
            query.push(" AND id IN (SELECT value FROM json_each(").push_bind(Json(ids)).push("))");
        }
        narrow(&mut query, filter);
        // With a plus, SQLite sorts what an index finds instead of walking the whole table in order.
        let is_few = among.is_some()
            || filter.source.is_some()
            || matches!(filter.only, Some(Only::Labelled | Only::PeopleDiffer));
        let most = filter
            .page
            .saturating_add(1)
            .saturating_mul(ROWS_ON_A_PAGE)
            .clamp(MOST_COUNTED, u32::MAX as usize);
        query
            .push(if is_few { " ORDER BY +rowid LIMIT " } else { " ORDER BY rowid LIMIT " })
            .push_bind(most as i64 + 1)
            .push(")");
        let Json(ids) = query.build_query_scalar().fetch_one(&self.pool).await?;
        Ok(ids)
    }

    pub async fn page_of_rows(
        &self,
        study: &str,
        filter: &RowFilter,
        among: Option<&[i64]>,
    ) -> Result<RowPage> {
        let ids = self.find_rows(study, filter, among).await?;
        let shown = ids.chunks(ROWS_ON_A_PAGE).nth(filter.page).unwrap_or_default();
        Ok(RowPage { rows: self.judged_rows(study, shown).await?, found: ids.len() })
    }
}

fn narrow(query: &mut QueryBuilder<Sqlite>, filter: &RowFilter) {
    for (column, wanted) in
        [("source", &filter.source), ("context", &filter.context), ("framing", &filter.framing)]
    {
        if let Some(wanted) = wanted {
            query.push(format!(" AND {column} = ")).push_bind(wanted);
        }
    }
    const OPINIONS: &str = " AND EXISTS (SELECT 1 FROM opinions AS o WHERE o.study = c.study AND o.wording = c.wording";
    match (filter.label.map(Json), &filter.judge) {
        (Some(label), Some(judge)) => {
            query.push(OPINIONS).push(" AND judge = ").push_bind(judge);
            query.push(" AND o.label = ").push_bind(label).push(" ->> '$')");
        }
        (Some(label), None) => _ = query.push(" AND label = ").push_bind(label).push(" ->> '$'"),
        (None, _) => {}
    }
    match filter.only {
        None => {}
        Some(Only::Pooled) => _ = query.push(" AND pooled"),
        Some(Only::JudgesDiffer) => {
            query
                .push(" AND label != 'unjudged'")
                .push(OPINIONS)
                .push(" AND o.label NOT IN (c.label, 'unjudged'))");
        }
        Some(only @ (Only::Labelled | Only::PeopleDiffer)) => {
            query.push(" AND id IN (SELECT completion FROM human_labels WHERE NOT undone)");
            query.push(" AND EXISTS (SELECT 1 FROM human_labels AS h WHERE h.study = c.study AND completion = c.id AND NOT undone");
            query.push(if only == Only::Labelled { ")" } else { " AND h.label != c.label)" });
        }
    }
    require_words(query, &["text", "probe"], &filter.search);
}
