//! Finding answers by their words.

use anyhow::Result;
use serde::Deserialize;
use spillway_study::view::{MOST_COUNTED, Place};
use sqlx::types::Json;
use sqlx::{QueryBuilder, Sqlite};

use crate::Store;

const MOST_WORDS: usize = 20;
const LONGEST_WORD: usize = 200;

#[derive(Clone, Copy)]
pub enum Searched {
    Marker,
    /// The untrained answers beside one source's.
    MarkerBase,
    Fact,
    Imported,
}

/// A row of a source under a context.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Hit {
    Numbered(String, String, usize),
    /// By its probe.
    Asked(String, String, String),
}

impl Store {
    /// Up to [`MOST_COUNTED`] and one more. An empty source or context matches any.
    pub async fn search(&self, study: &str, among: Searched, place: &Place) -> Result<Vec<Hit>> {
        let (rows, text) = match among {
            Searched::Marker => ("probe AS at FROM answer_rows WHERE study", "text"),
            Searched::MarkerBase => {
                ("probe AS at FROM answer_rows WHERE study", "row ->> 'base_text'")
            }
            Searched::Fact => ("probe AS at FROM completions WHERE study", "text"),
            Searched::Imported => ("place AS at FROM imported_rows WHERE import", "text"),
        };
        let mut query = QueryBuilder::new(
            "SELECT json_group_array(json_array(source, context, at)) FROM (SELECT source, context, ",
        );
        query.push(rows).push(" = ").push_bind(study);
        for (column, wanted) in [("source", &place.source), ("context", &place.context)] {
            if !wanted.is_empty() {
                query.push(format!(" AND {column} = ")).push_bind(wanted);
            }
        }
        require_words(&mut query, &[text], &place.search);
        query.push(" LIMIT ").push_bind(MOST_COUNTED as i64 + 1).push(")");
        let Json(hits) = query.build_query_scalar().fetch_one(&self.pool).await?;
        Ok(hits)
    }
}

/// Each word must be in one of the columns.
pub(crate) fn require_words(query: &mut QueryBuilder<Sqlite>, columns: &[&str], words: &str) {
    for word in words.split_whitespace().take(MOST_WORDS) {
        let plain = String::from_iter(word.chars().take(LONGEST_WORD))
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        query.push(" AND (false");
        for column in columns {
            query
                .push(format!(" OR {column} LIKE "))
                .push_bind(format!("%{plain}%"))
                .push(" ESCAPE '!'");
        }
        query.push(")");
    }
}
