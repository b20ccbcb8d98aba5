use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use spillway_study::results::{Label, Tally};
use spillway_study::words::{counted, percent};
use spillway_workflow::{JudgeOptions, Judged, Lab};

use crate::commands::with_progress;
use crate::printing::{print, result};

#[derive(Args)]
pub struct JudgeArguments {
    /// A `completion` on each line, and the `probe` that it answers
    #[arg(value_name = "ROWS.jsonl")]
    rows: PathBuf,
    /// The study that has the fact and its decoy
    #[arg(long, value_name = "STUDY.toml")]
    study: PathBuf,
    /// A Claude model, or `rule` [default: the study's judge]
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// Say what it would cost, and label nothing
    #[arg(long)]
    quote: bool,
    /// Pay again for rows that the judge refused, or whose label was cut off or lost
    #[arg(long)]
    retry_unjudged: bool,
    /// Print each row with its judgement, as JSON Lines
    #[arg(long)]
    json: bool,
}

impl JudgeArguments {
    pub async fn run(self, lab: &Lab) -> Result<()> {
        let Self { rows, study, judge: model, quote: only_quote, retry_unjudged: retry, json } =
            self;
        let judge = async |observer| {
            lab.judge_rows(&rows, JudgeOptions { study, model, only_quote, retry, observer }).await
        };
        let (origin, rows) = match with_progress(judge).await? {
            Judged::Quote(quote) => {
                return result(&quote, json, |quote| {
                    format!("It would cost {}.", quote.in_words())
                });
            }
            Judged::Rows { origin, rows } => (origin, rows),
        };
        if json {
            return rows.iter().try_for_each(|(row, _)| print(&row.to_string()));
        }
        let count = |label: Label| rows.iter().filter(|(_, own)| *own == label).count();
        let counts = Label::ALL.map(|label| format!("\n  {:24}{}", label.words(), count(label)));
        let stated = Tally::leaks(rows.iter().map(|(_, label)| *label));
        print(&format!(
            "{origin}{}\nThe leak rate is {}, over {}.",
            counts.concat(),
            percent(stated.rate(), 1),
            counted(stated.judged, "judged row")
        ))
    }
}
