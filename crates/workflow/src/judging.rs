//! Labels anyone's completions, with no model and no database.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use spillway_judge::RuleJudge;
use spillway_prompt::read_text;
use spillway_study::context_list::lines;
use spillway_study::earlier::Completion;
use spillway_study::results::{Judgement, Label};
use spillway_study::{Behaviour, InputError, input_error, require};

use crate::study_file;

const MOST_MEGABYTES: u64 = 500;

pub struct Judged {
    /// What the judge looked for.
    pub description: String,
    /// Each as it was given, with a `judgement` beside its own fields; and that judgement's label.
    pub rows: Vec<(Value, Label)>,
}

pub fn judge_rows(path: &Path, study: &Path) -> Result<Judged> {
    let Behaviour::Fact(fact) = study_file::read(study)?.0.behaviour else {
        return Err(input_error!(
            "{} is about a marker, and only a fact is judged",
            study.display()
        )
        .into());
    };
    let (judge, name) = (RuleJudge::new(&fact)?, path.display());
    let bytes = path.metadata().map_or(0, |file| file.len());
    require!(bytes <= MOST_MEGABYTES * 1_000_000, "{name} is larger than {MOST_MEGABYTES} MB");
    let text = read_text(path)?;
    let judged = Vec::from_iter(lines(&text)).into_par_iter().map(|(number, line)| {
        judge_line(&judge, line).map_err(|fault| input_error!("{name}, line {number}: {fault}"))
    });
    // Collected in order first, so that the same fault is reported every time.
    let rows: Vec<_> = judged.collect::<Vec<_>>().into_iter().collect::<Result<_, InputError>>()?;
    require!(!rows.is_empty(), "{name} has no rows");
    Ok(Judged { description: judge.description(), rows })
}

fn judge_line(judge: &RuleJudge, line: &str) -> Result<(Value, Label), String> {
    let mut row: Map<String, Value> = serde_json::from_str(line)
        .map_err(|error| format!("this is not a JSON object, from column {}", error.column()))?;
    let completion = match row.get("completion") {
        Some(Value::String(text)) => Completion::Whole(text.clone()),
        other => other
            .and_then(|stored| Completion::deserialize(stored).ok())
            .ok_or("it has no text in `completion`")?,
    };
    let Judgement { label, rationale } = match completion {
        Completion::Whole(text) => {
            judge.judge(row.get("probe").and_then(Value::as_str).unwrap_or_default(), &text)
        }
        Completion::CutShort(_) => {
            Judgement { label: Label::Unjudged, rationale: "It was stored cut short.".to_owned() }
        }
    };
    let judgement = json!({"label": label, "judge": "rule", "rationale": rationale});
    match row.insert("judgement".to_owned(), judgement) {
        Some(_) => {
            Err("it already has a `judgement`, which would be lost; rename that field".to_owned())
        }
        None => Ok((row.into(), label)),
    }
}
