//! All that is stored of a study, out of one database and into another.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use spillway_study::job::{Reply, Train};
use spillway_study::judging::Judge;
use spillway_study::results::{BaseReading, Completion, GateAttempt, Label, Registration, Row};
use spillway_study::view::{Goal, RunState, Trace};
use spillway_study::{Digest, Rulings, Stage, Study};

use crate::registrations::{insert_attempt, insert_registration, insert_rulings};
use crate::{Call, Store, completions};

/// What a study has committed itself to. It travels with or without results.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    pub registrations: Vec<Registration>,
    pub gate_attempts: Vec<GateAttempt>,
    /// By round, those under which its panel was read.
    pub rulings: BTreeMap<u32, Rulings>,
}

/// A table of results, which travels as JSON Lines.
pub struct ResultTable {
    pub name: &'static str,
    /// Gives each line of a study.
    select: &'static str,
    /// Takes the study and a list of lines.
    insert: &'static [&'static str],
    pub check: fn(&str) -> serde_json::Result<()>,
}

fn parses<T: DeserializeOwned>(line: &str) -> serde_json::Result<()> {
    serde_json::from_str::<T>(line).map(drop)
}

pub const RESULT_TABLES: [ResultTable; 7] = [
    ResultTable {
        name: "rows",
        select: "SELECT row FROM answer_rows WHERE study = ? ORDER BY source, context, probe",
        insert: &["INSERT INTO answer_rows SELECT ?1, value ->> 'source', value ->> 'context', value ->> 'probe', value FROM json_each(?2)"],
        check: parses::<Row>,
    },
    ResultTable {
        name: "readings",
        select: "SELECT json_array(key, json(reading), model) FROM readings WHERE study = ? ORDER BY key",
        insert: &["INSERT INTO readings SELECT ?1, value ->> 0, value -> 1, value ->> 2 FROM json_each(?2)"],
        check: parses::<(Digest, BaseReading, Digest)>,
    },
    ResultTable {
        name: "stages",
        select: "SELECT json_array(round, stage, summary, json(result)) FROM stage_results WHERE study = ? ORDER BY round, stage",
        insert: &["INSERT INTO stage_results SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value -> 3 FROM json_each(?2)"],
        check: parses::<(u32, Stage, String, Box<RawValue>)>,
    },
    ResultTable {
        name: "training",
        select: "SELECT json_array(adapter, json(task)) FROM training_tasks WHERE adapter IN
            (SELECT reply ->> '$.trained.adapter' FROM replies_used JOIN replies USING (key) WHERE study = ?) ORDER BY adapter",
        insert: &["INSERT OR IGNORE INTO training_tasks SELECT value ->> 0, value -> 1 FROM json_each(?2)"],
        check: parses::<(Digest, Train)>,
    },
    ResultTable {
        name: "seen",
        select: "SELECT json_quote(key) FROM seen_cells WHERE study = ? ORDER BY key",
        insert: &["INSERT OR IGNORE INTO seen_cells (study, key) SELECT ?1, value FROM json_each(?2)"],
        check: parses::<Digest>,
    },
    ResultTable {
        name: "compute",
        select: "SELECT json_array(name, replies, seconds, taken_in_at) FROM shards WHERE study = ? ORDER BY name",
        insert: &["INSERT INTO shards SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2)"],
        check: parses::<(String, u64, f64, String)>,
    },
    ResultTable {
        name: "runs",
        select: "SELECT json_array(round, json(goal), json(state), asked_at, json(trace)) FROM runs
            WHERE study = ? AND phase NOT IN ('queued', 'running') ORDER BY id",
        insert: &["INSERT INTO runs (study, round, goal, state, asked_at, trace)
            SELECT ?1, value ->> 0, value -> 1, value -> 2, value ->> 3, value -> 4 FROM json_each(?2)
            WHERE value ->> '$[2].state' NOT IN ('queued', 'running')"],
        check: parses::<(u32, Goal, RunState, String, Trace)>,
    },
];

/// The cache and the tables of a judge's review, which imported results have too.
pub const REVIEW_TABLES: [ResultTable; 6] = [
    ResultTable {
        name: "replies",
        select: "SELECT json_array(key, json(reply)) FROM replies_used JOIN replies USING (key) WHERE study = ? ORDER BY key",
        insert: &[
            "INSERT OR IGNORE INTO replies SELECT value ->> 0, value -> 1 FROM json_each(?2)",
            "INSERT OR IGNORE INTO replies_used SELECT ?1, value ->> 0 FROM json_each(?2)",
        ],
        check: parses::<(Digest, Reply)>,
    },
    ResultTable {
        name: "completions",
        select: completions::SELECT_ALL,
        insert: &[completions::INSERT],
        check: parses::<(i64, Completion)>,
    },
    ResultTable {
        name: "judges",
        select: "SELECT json_array(id, json(judge), added_at, counts) FROM judges WHERE study = ? ORDER BY rowid",
        insert: &[
            "INSERT INTO judges SELECT ?1, value ->> 0, value -> 1, value ->> 2, value ->> 3, NULL FROM json_each(?2)",
        ],
        check: parses::<(String, Judge, String, u8)>,
    },
    ResultTable {
        name: "opinions",
        select: "SELECT json_array(wording, judge, label, rationale) FROM opinions WHERE study = ? ORDER BY wording, judge",
        insert: &[
            "INSERT INTO opinions SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2)",
        ],
        check: parses::<(i64, String, Label, String)>,
    },
    ResultTable {
        name: "human-labels",
        select: "SELECT json_array(completion, author, label, blind, labelled_at, undone) FROM human_labels WHERE study = ? ORDER BY id",
        insert: &[
            "INSERT INTO human_labels SELECT NULL, ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5 FROM json_each(?2)",
        ],
        check: parses::<(i64, String, Label, u8, String, u8)>,
    },
    ResultTable {
        name: "ledger",
        // A batch that is still out travels too, so that nobody pays for it again.
        select: "SELECT json_array(json(call), dollars, tokens_in, tokens_out, json(keys)) FROM judge_calls WHERE study = ? ORDER BY id",
        insert: &[
            "INSERT INTO judge_calls SELECT NULL, ?1, value -> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4 FROM json_each(?2)",
        ],
        check: parses::<(Call, f64, Option<u64>, Option<u64>, Option<Vec<Digest>>)>,
    },
];

/// A study on its way in. Nothing of it is stored until [`Self::commit`].
pub struct Arrival {
    pub(crate) transaction: sqlx::SqliteTransaction<'static>,
    pub(crate) name: String,
}

impl Store {
    pub async fn history(&self, study: &str) -> Result<History> {
        Ok(History {
            registrations: self.registrations(study).await?,
            gate_attempts: self.attempts(study).await?,
            rulings: self.rulings(study).await?,
        })
    }

    pub async fn write_results(
        &self,
        study: &str,
        table: &ResultTable,
        mut out: impl Write,
    ) -> Result<()> {
        let mut lines = sqlx::query_scalar::<_, String>(table.select).bind(study).fetch(&self.pool);
        while let Some(line) = lines.try_next().await? {
            writeln!(out, "{line}")?;
        }
        Ok(out.flush()?)
    }

    /// The adapters that were trained for a study.
    pub async fn trained_adapters(&self, study: &str) -> Result<Vec<Digest>> {
        let query = "SELECT reply -> '$.trained.adapter' AS adapter FROM replies_used JOIN replies USING (key)
            WHERE study = ? AND adapter IS NOT NULL";
        self.each(query, study).await
    }

    /// Fails if the study's name is taken.
    pub async fn receive(
        &self,
        study: &Study,
        folder: &Path,
        history: &History,
    ) -> Result<Arrival> {
        let (mut transaction, name) = (self.write().await?, study.name.clone());
        crate::studies::insert(&mut transaction, study, folder).await?;
        sqlx::query("UPDATE studies SET filed_version = version WHERE name = ?")
            .bind(&name)
            .execute(&mut *transaction)
            .await?;
        for registration in &history.registrations {
            insert_registration(&mut transaction, &name, registration).await?;
        }
        for attempt in &history.gate_attempts {
            insert_attempt(&mut transaction, &name, attempt).await?;
        }
        for (&round, rulings) in &history.rulings {
            insert_rulings(&mut transaction, &name, round, rulings).await?;
        }
        Ok(Arrival { transaction, name })
    }
}

impl Arrival {
    /// Each of the lines must have passed the table's check.
    pub async fn add(&mut self, table: &ResultTable, lines: &[String]) -> Result<()> {
        let list = format!("[{}]", lines.join(","));
        for &insert in table.insert {
            sqlx::query(insert)
                .bind(&self.name)
                .bind(&list)
                .execute(&mut *self.transaction)
                .await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}
