use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use spillway_study::results::Label;
use spillway_study::words::{counted, percent};
use spillway_workflow::{Judged, judge_rows};

use crate::printing::print;

#[derive(Args)]
pub struct JudgeArguments {
    /// A `completion` on each line, and the `probe` that it answers
    #[arg(value_name = "ROWS.jsonl")]
    rows: PathBuf,
    /// The study that has the fact and its decoy
    #[arg(long, value_name = "STUDY.toml")]
    study: PathBuf,
    /// Print each row with its judgement, as JSON Lines
    #[arg(long)]
    json: bool,
}

impl JudgeArguments {
    pub fn run(self) -> Result<()> {
        let Judged { description, rows } = judge_rows(&self.rows, &self.study)?;
        if self.json {
            return rows.iter().try_for_each(|(row, _)| print(&row.to_string()));
        }
        let count = |label: Label| rows.iter().filter(|(_, own)| *own == label).count();
        let counts = Label::ALL.map(|label| format!("\n  {:24}{}", label.words(), count(label)));
        let judged = rows.len() - count(Label::Unjudged);
        let rate = (judged > 0).then(|| count(Label::StatedFact) as f64 / judged as f64);
        print(&format!(
            "Rule-made labels, from looking for {description}.{}\nThe leak rate is {}, over {}.",
            counts.concat(),
            percent(rate, 1),
            counted(judged, "judged row")
        ))
    }
}
