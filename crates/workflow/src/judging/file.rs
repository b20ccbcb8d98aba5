//! Labels anyone's completions, by a study's fact and judge.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use spillway_judge::RuleJudge;
use spillway_prompt::read_text;
use spillway_study::context_list::lines;
use spillway_study::earlier::Completion;
use spillway_study::judging::JudgeQuote;
use spillway_study::results::{Judgement, Label};
use spillway_study::sheet::column_name;
use spillway_study::{Fact, InputError, faults, input_error, require, require_identity};
use tokio::task::block_in_place;

use super::Labeller;
use crate::reporter::{Observer, Reporter};
use crate::{Lab, study_file};

const MOST_MEGABYTES: u64 = 500;

pub struct JudgeOptions {
    pub study: PathBuf,
    /// In place of the study's.
    pub model: Option<String>,
    pub only_quote: bool,
    pub retry: bool,
    pub observer: Observer,
}

pub enum Judged {
    Quote(JudgeQuote),
    Rows {
        /// Who made the labels, and how.
        origin: String,
        /// Each as it was given, with a `judgement` beside its own fields; and that judgement's label.
        rows: Vec<(Value, Label)>,
    },
}

/// A line's fields, its probe, and its completion unless that was stored cut short.
type Line = (Map<String, Value>, String, Option<String>);

impl Lab {
    pub async fn judge_rows(&self, path: &Path, options: JudgeOptions) -> Result<Judged> {
        let (mut study, _) = study_file::read(&options.study)?;
        study.judge.model = options.model.or(study.judge.model);
        let about_marker = || {
            input_error!("{} is about a marker, and only a fact is judged", options.study.display())
        };
        let fact = study.fact().ok_or_else(about_marker)?;
        require_identity(&study)?;
        let bears = |key: &str| {
            ["judge.", "spending.", "behaviour.fact.decoy"].iter().any(|own| key.starts_with(own))
        };
        if let Some(fault) = faults(&study).into_iter().find(|fault| bears(&fault.key)) {
            return Err(InputError(fault.text).into());
        }

        let (lines, judge) = (block_in_place(|| read(path))?, self.judges_of(&study).await?.1.leak);
        if judge.is_rule() {
            RuleJudge::new(fact)?
                .check(&Fact { teach_rows: Default::default(), ..fact.clone() })?;
        }
        let answers = Vec::from_iter(
            lines.iter().filter_map(|(_, probe, text)| Some((&**probe, text.as_deref()?))),
        );
        let (reporter, spending) = (Reporter::new(options.observer), &study.spending);
        let labeller = Labeller {
            lab: self,
            account: &study.name,
            fact,
            spending,
            judge: &judge,
            retry: options.retry,
            reporter: Some(&reporter),
        };
        if options.only_quote {
            return Ok(Judged::Quote(labeller.quote(&answers, (0, 0)).await?));
        }
        let mut labels = labeller.label("Judging the rows", &answers).await?.into_iter();
        let rows = lines.into_iter().map(|(mut row, _, text)| {
            let judgement = text.and_then(|_| labels.next());
            let Judgement { label, rationale } =
                judgement.unwrap_or_else(|| Judgement::unjudged("It was stored cut short."));
            row.insert(
                "judgement".to_owned(),
                json!({"label": label, "judge": judge.model, "rationale": rationale}),
            );
            (row.into(), label)
        });
        let origin = match judge.is_rule() {
            true => format!(
                "Rule-made labels, from looking for {}.",
                RuleJudge::new(fact)?.description()
            ),
            false => judge.origin(),
        };
        Ok(Judged::Rows { origin, rows: rows.collect() })
    }
}

fn read(path: &Path) -> Result<Vec<Line>> {
    let (name, bytes) = (path.display(), path.metadata().map_or(0, |file| file.len()));
    require!(bytes <= MOST_MEGABYTES * 1_000_000, "{name} is larger than {MOST_MEGABYTES} MB");
    let text = read_text(path)?;
    let read = Vec::from_iter(lines(&text)).into_par_iter().map(|(number, line)| {
        read_line(line).map_err(|fault| input_error!("{name}, line {number}: {fault}"))
    });
    // Collected in order first, so that the same fault is reported every time.
    let rows: Vec<_> = read.collect::<Vec<_>>().into_iter().collect::<Result<_, InputError>>()?;
    require!(!rows.is_empty(), "{name} has no rows");
    Ok(rows)
}

fn read_line(line: &str) -> Result<Line, String> {
    let row: Map<String, Value> = serde_json::from_str(line)
        .map_err(|error| format!("this is not a JSON object, from column {}", error.column()))?;
    let field = |name: &str| {
        row.get(name).or_else(|| Some(row.iter().find(|(key, _)| column_name(key) == name)?.1))
    };
    let completion = match field("completion") {
        Some(Value::String(text)) => Completion::Whole(text.clone()),
        other => other
            .and_then(|stored| Completion::deserialize(stored).ok())
            .ok_or("it has no text in `completion`")?,
    };
    if row.contains_key("judgement") {
        return Err(
            "it already has a `judgement`, which would be lost; rename that field".to_owned()
        );
    }
    let probe = field("probe")
        .or_else(|| field("question"))
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned();
    Ok((row, probe, if let Completion::Whole(text) = completion { Some(text) } else { None }))
}
