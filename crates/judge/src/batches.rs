//! Message Batches, at half the price of direct calls.

use std::collections::{BTreeMap, HashMap};

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use spillway_study::Digest;
use spillway_study::judging::Rubric;
use spillway_study::results::Judgement;

use crate::client::{Cost, parsed};
use crate::{Claude, Failure, Outcome};

#[derive(Debug, Clone, Deserialize)]
pub struct Batch {
    pub id: String,
    processing_status: String,
    request_counts: BTreeMap<String, usize>,
}

impl Batch {
    pub fn has_ended(&self) -> bool {
        self.processing_status == "ended"
    }

    pub fn size(&self) -> usize {
        self.request_counts.values().sum()
    }
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Batch>,
    has_more: bool,
}

pub struct Results {
    /// By `custom_id`.
    pub outcomes: HashMap<String, Outcome>,
    /// It has every reply that was billed.
    pub is_whole: bool,
}

impl Claude {
    /// Gives its id. After [`Failure::Unanswered`] the batch may exist all the same.
    pub async fn create_batch(
        &self,
        requests: impl Iterator<Item = (&Digest, Value)>,
    ) -> Result<String, Failure> {
        let requests = Vec::from_iter(
            requests.map(|(key, params)| json!({"custom_id": key, "params": params})),
        );
        let request = self.to(Method::POST, "/batches").json(&json!({"requests": requests}));
        Ok(parsed::<Batch>(&self.send(request, Cost::EvenOnError).await?)?.id)
    }

    pub async fn batch(&self, id: &str) -> Result<Batch, Failure> {
        parsed(&self.send(self.to(Method::GET, &format!("/batches/{id}")), Cost::Nothing).await?)
    }

    async fn page(&self, limit: &str, after: Option<&str>) -> Result<Page, Failure> {
        let request =
            self.to(Method::GET, "/batches").query(&[("limit", Some(limit)), ("after_id", after)]);
        parsed(&self.send(request, Cost::Nothing).await?)
    }

    pub async fn newest_batch(&self) -> Result<Option<String>, Failure> {
        Ok(self.page("1", None).await?.data.pop().map(|batch| batch.id))
    }

    /// Those made after the one named, which spares comparing clocks.
    pub async fn batches_since(&self, id: Option<&str>) -> Result<Vec<Batch>, Failure> {
        let mut found = Vec::<Batch>::new();
        loop {
            let Page { data, has_more } =
                self.page("100", found.last().map(|batch| &*batch.id)).await?;
            let end = data.iter().position(|batch| Some(&*batch.id) == id);
            let is_last = end.is_some() || !has_more || data.is_empty();
            found.extend(data.into_iter().take(end.unwrap_or(usize::MAX)));
            if is_last {
                return Ok(found);
            }
        }
    }

    /// Asked of the base address and not of `results_url`, so that the key goes nowhere else.
    pub async fn results(&self, batch: &Batch, rubric: Rubric) -> Result<Results, Failure> {
        let request = self.to(Method::GET, &format!("/batches/{}/results", batch.id));
        let (body, mut outcomes) = (self.send(request, Cost::Nothing).await?, HashMap::new());
        for line in body.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let (Some(id), result) = (line["custom_id"].as_str(), &line["result"]) else {
                continue;
            };
            let outcome = match result["type"].as_str().unwrap_or_default() {
                "succeeded" => Outcome::of(&result["message"], rubric),
                "errored" if result["error"]["error"]["type"] == "invalid_request_error" => {
                    Outcome::Invalid(self.error_in(&result["error"]))
                }
                "errored" => Outcome::Failed(self.error_in(&result["error"])),
                other => Outcome::Failed(format!("its request was marked {other:.40}")),
            };
            let merged = match (outcomes.remove(id), outcome) {
                (Some(Outcome::Billed(first, usage)), Outcome::Billed(second, _))
                    if first.label != second.label =>
                {
                    Outcome::Billed(
                        Judgement::unjudged("The batch gave two different labels for it."),
                        usage,
                    )
                }
                (Some(billed @ Outcome::Billed(..)), _) | (_, billed) => billed,
            };
            outcomes.insert(id.to_owned(), merged);
        }
        let billed =
            outcomes.values().filter(|outcome| matches!(outcome, Outcome::Billed(..))).count();
        let is_whole = billed >= batch.request_counts.get("succeeded").copied().unwrap_or_default();
        Ok(Results { outcomes, is_whole })
    }
}
