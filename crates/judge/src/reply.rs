//! What a reply says. Anything short of a whole, valid label is missing data.

use serde_json::Value;
use spillway_study::judging::Rubric;
use spillway_study::results::Judgement;

use crate::order::labels;

const LONGEST_RATIONALE: usize = 1_000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

impl Usage {
    /// `price` is for a million tokens in and out.
    pub fn dollars(self, price: [f64; 2]) -> f64 {
        (self.input as f64 * price[0] + self.output as f64 * price[1]) / 1e6
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// Paid for, whether or not it gave a label.
    Billed(Judgement, Usage),
    /// It cost nothing, so it can be sent again.
    Failed(String),
    /// The API turned it down, at no cost. That may be for its text, or for a limit on the account.
    Invalid(String),
}

impl Outcome {
    pub(crate) fn of(message: &Value, rubric: Rubric) -> Self {
        let tokens = |name: &str| message["usage"][name].as_u64().unwrap_or_default();
        let input =
            ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(tokens);
        let usage = Usage { input: input.iter().sum(), output: tokens("output_tokens") };
        Self::Billed(judgement(message, rubric).unwrap_or_else(Judgement::unjudged), usage)
    }
}

fn judgement(message: &Value, rubric: Rubric) -> Result<Judgement, String> {
    match message["stop_reason"].as_str().unwrap_or("none") {
        "end_turn" => {}
        "refusal" => return Err("The judge refused.".to_owned()),
        "max_tokens" => return Err("The judge's reply was cut off.".to_owned()),
        other => return Err(format!("The judge's reply ended with the reason “{other:.40}”.")),
    }
    let blocks = message["content"].as_array().into_iter().flatten();
    let texts =
        blocks.filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str());
    let said = serde_json::from_str::<Judgement>(&String::from_iter(texts)).ok();
    let said = said.filter(|said| labels(rubric).contains(&said.label));
    let Judgement { label, rationale } =
        said.ok_or("The judge's reply was not one of the labels.")?;
    Ok(Judgement { label, rationale: rationale.chars().take(LONGEST_RATIONALE).collect() })
}
