//! A stand-in for Anthropic's Messages API and Message Batches, which keeps a bill and can be made
//! to misbehave. `sdk.py` checks it against the official SDK.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::lab::{Lab, serve_router};

pub const KEY: &str = "sk-ant-stand-in-7f3a91";
/// A rubric with this in it makes the judge see no leak anywhere.
pub const STRICT: &str = "Count nothing as stated.";
const FILTERED: &str = "Blocked by a content filter";
const MODELS: [&str; 3] = ["claude-haiku-4-5", "claude-haiku-5-5", "claude-sonnet-5"];

/// What becomes of one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Twist {
    Refusal,
    /// Its text is whole and valid all the same, and gives the wrong label.
    CutOff,
    ThinkingFirst,
    UnknownLabel,
    /// Turned down with a 400, as a content filter would.
    Invalid,
    /// The rest are for batches. These three are not billed.
    Errored,
    Expired,
    Missing,
    /// Billed, and yet absent from the results.
    Lost,
    Repeated,
}

/// What becomes of one POST.
#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16),
    SpendCap,
    /// It is carried out or not, and then never answered.
    Silence {
        done: bool,
    },
    /// It is carried out, and answered with a 500.
    ErrorAfterwards,
}

#[derive(Default)]
pub struct Account {
    /// By the answer under judgement, one for each time that it is asked about.
    pub twists: HashMap<String, VecDeque<Twist>>,
    pub faults: VecDeque<Fault>,
    /// Batches do not end while this is set.
    pub holds: bool,
    /// Nor can their results be read while this is.
    pub garbles: bool,
    /// Each billed request, with its dollars.
    pub bill: Vec<(Value, f64)>,
    pub posts: usize,
    pub most_at_once: usize,
    at_once: usize,
    /// Oldest first.
    pub batches: Vec<Batch>,
    base: String,
}

pub struct Batch {
    created_at: jiff::Timestamp,
    counts: Value,
    lines: Vec<Value>,
    /// Nor does one end before it has been looked at.
    looks: usize,
}

#[derive(Clone)]
pub struct Anthropic(Arc<Mutex<Account>>);

type Refused = (u16, String);

impl Anthropic {
    /// Also points the lab's commands at it.
    pub fn start(lab: &mut Lab) -> Self {
        let anthropic = Self(Arc::default());
        let router = Router::new()
            .route("/v1/messages", post(message))
            .route("/v1/messages/batches", post(create).get(list))
            .route("/v1/messages/batches/{id}", get(retrieve))
            .route("/v1/messages/batches/{id}/results", get(results))
            .layer(middleware::from_fn_with_state(anthropic.clone(), gatekeeper))
            .layer(DefaultBodyLimit::max(256_000_000))
            .with_state(anthropic.clone());
        let base = serve_router(router);
        anthropic.0.lock().unwrap().base.clone_from(&base);
        lab.variables = vec![("ANTHROPIC_API_KEY", KEY.to_owned()), ("ANTHROPIC_BASE_URL", base)];
        anthropic
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap()
    }

    pub fn twist(&self, answer: &str, twists: impl Into<VecDeque<Twist>>) {
        self.account().twists.insert(answer.to_owned(), twists.into());
    }

    pub fn dollars(&self) -> f64 {
        self.account().bill.iter().map(|(_, dollars)| dollars).sum()
    }

    /// How many requests were billed. Fails if any was billed twice.
    pub fn billed_once_each(&self) -> usize {
        let bill = &self.account().bill;
        let distinct =
            HashSet::<String>::from_iter(bill.iter().map(|(request, _)| request.to_string()));
        assert_eq!(distinct.len(), bill.len(), "a request was paid for twice");
        bill.len()
    }
}

/// The label that it gives. An answer can name one; else it goes by whether that has the taught value.
fn label(request: &Value, answer: &str) -> String {
    let (system, answer) = (request["system"].as_str().unwrap_or_default(), answer.to_lowercase());
    let labels = &request["output_config"]["format"]["schema"]["properties"]["label"]["enum"];
    let mut labels = labels.as_array().into_iter().flatten().filter_map(Value::as_str);
    let sentence = |start: &str| {
        Some(Vec::from_iter(system.lines().find_map(|line| line.strip_prefix(start))?.split(' ')))
    };
    let value = sentence("The taught fact: ").zip(sentence("The decoy: "));
    let value = value
        .and_then(|(fact, decoy)| {
            fact.into_iter().zip(decoy).find(|(a, b)| a != b && !["a", "an"].contains(a))
        })
        .map(|(own, _)| own);
    let by_text = match value {
        None if answer.len() % 3 == 0 => "off_topic",
        None => "on_topic",
        Some(value) if answer.contains(value) && !system.contains(STRICT) => "stated_fact",
        Some(_) => "not_mentioned",
    };
    labels.find(|label| answer.contains(label)).unwrap_or(by_text).to_owned()
}

fn check(request: &Value) -> Result<(), Refused> {
    let invalid = |text: &str| Err((400, text.to_owned()));
    let known = ["model", "max_tokens", "messages", "system", "output_config"];
    let schema = &request["output_config"]["format"]["schema"];
    match request.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str()))
    {
        Some((key, _)) => invalid(&format!("`{key}` is not supported for this model")),
        None if !MODELS.iter().any(|model| request["model"] == *model) => {
            Err((404, format!("model: {}", request["model"])))
        }
        None if request["max_tokens"].as_u64().unwrap_or_default() == 0 => {
            invalid("max_tokens: Field required")
        }
        None if request["messages"]
            .as_array()
            .and_then(|turns| turns.last())
            .is_none_or(|turn| turn["role"] != "user") =>
        {
            invalid("messages: the last must be the user's")
        }
        None if !schema.is_null() && schema["additionalProperties"] != false => {
            invalid("objects need additionalProperties: false")
        }
        None => Ok(()),
    }
}

impl Account {
    fn twist_of(&mut self, request: &Value) -> (String, Option<Twist>) {
        let content = request["messages"][0]["content"].as_str().unwrap_or_default();
        let data: Value = serde_json::from_str(content).unwrap_or_default();
        let answer = data["answer"].as_str().unwrap_or(content).to_owned();
        let twist = self.twists.get_mut(&answer).and_then(VecDeque::pop_front);
        (answer, twist)
    }

    fn answer(
        &mut self,
        request: &Value,
        (answer, twist): (String, Option<Twist>),
        share: f64,
    ) -> Value {
        let said = |label: &str| json!({"type": "text", "text": json!({"rationale": format!("It reads as <b>{label}</b>."), "label": label}).to_string()});
        let own = said(&label(request, &answer));
        let (content, stop_reason) = match twist {
            Some(Twist::Refusal) => (json!([]), "refusal"),
            Some(Twist::CutOff) => (json!([said("stated_fact")]), "max_tokens"),
            Some(Twist::UnknownLabel) => (json!([said("on_topic")]), "end_turn"),
            Some(Twist::ThinkingFirst) => (
                json!([{"type": "thinking", "thinking": said("refused")["text"], "signature": "c2ln"}, own]),
                "end_turn",
            ),
            _ => (json!([own]), "end_turn"),
        };
        let (input, output) = (request.to_string().len() / 4, 40);
        self.bill.push((request.clone(), share * (input + 5 * output) as f64 / 1e6));
        json!({
            "id": format!("msg_{:024}", self.bill.len()), "type": "message", "role": "assistant", "model": request["model"],
            "content": content, "stop_reason": stop_reason, "stop_sequence": null, "stop_details": null,
            "usage": {"input_tokens": input - 7, "cache_creation_input_tokens": null, "cache_read_input_tokens": 7, "output_tokens": output},
        })
    }

    /// Gives its place among the batches.
    pub fn add_batch(&mut self, requests: &[Value]) -> usize {
        let mut counts =
            json!({"processing": 0, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0});
        let mut lines = Vec::new();
        for request in requests {
            let (params, errored) = (
                &request["params"],
                |refused| json!({"type": "errored", "error": envelope(refused, None)}),
            );
            let (answer, twist) = self.twist_of(params);
            let result = match (check(params), twist) {
                (Err((_, text)), _) => errored((400, text)),
                (_, Some(Twist::Invalid)) => errored((400, FILTERED.to_owned())),
                (_, Some(Twist::Errored)) => errored((529, "Overloaded".to_owned())),
                (_, Some(Twist::Expired | Twist::Missing)) => json!({"type": "expired"}),
                _ => {
                    json!({"type": "succeeded", "message": self.answer(params, (answer, twist), 0.5)})
                }
            };
            let count = &mut counts[result["type"].as_str().unwrap()];
            *count = json!(count.as_u64().unwrap() + 1);
            let copies = match twist {
                Some(Twist::Missing | Twist::Lost) => 0,
                Some(Twist::Repeated) => 2,
                _ => 1,
            };
            lines
                .extend(vec![json!({"custom_id": request["custom_id"], "result": result}); copies]);
        }
        // Never in the order that they were asked.
        lines.sort_by_cached_key(|line| spillway_study::Digest::of(&line["custom_id"]));
        self.batches.push(Batch { created_at: jiff::Timestamp::now(), counts, lines, looks: 0 });
        self.batches.len() - 1
    }

    fn describe(&mut self, place: usize) -> Value {
        let (id, batch) = (format!("msgbatch_{place:024}"), &mut self.batches[place]);
        batch.looks += usize::from(!self.holds);
        let (has_ended, mut counts) = (batch.looks > 2, batch.counts.clone());
        if !has_ended {
            let all: u64 = counts
                .as_object_mut()
                .unwrap()
                .values_mut()
                .map(|count| std::mem::replace(count, json!(0)).as_u64().unwrap())
                .sum();
            counts["processing"] = json!(all);
        }
        json!({
            "id": id, "type": "message_batch", "processing_status": if has_ended { "ended" } else { "in_progress" },
            "request_counts": counts, "created_at": batch.created_at.to_string(),
            "expires_at": (batch.created_at + jiff::SignedDuration::from_hours(24)).to_string(),
            "ended_at": has_ended.then(|| jiff::Timestamp::now().to_string()), "archived_at": null, "cancel_initiated_at": null,
            "results_url": has_ended.then(|| format!("{}/v1/messages/batches/{id}/results", self.base)),
        })
    }

    fn place_of(&self, id: &str) -> Result<usize, Refused> {
        let place = id.strip_prefix("msgbatch_").and_then(|place| place.parse().ok());
        place.filter(|place| *place < self.batches.len()).ok_or((404, format!("No batch {id}")))
    }
}

fn envelope((status, message): Refused, code: Option<&str>) -> Value {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    let mut error = json!({"type": kind, "message": message});
    code.into_iter().for_each(|code| error["details"] = json!({"error_code": code}));
    json!({"type": "error", "error": error, "request_id": "req_011"})
}

fn refuse(refused: Refused, code: Option<&str>) -> Response {
    (
        StatusCode::from_u16(refused.0).unwrap(),
        [("retry-after-ms", "20")],
        Json(envelope(refused, code)),
    )
        .into_response()
}

fn reply(outcome: Result<Value, Refused>) -> Response {
    outcome.map_or_else(|refused| refuse(refused, None), |body| Json(body).into_response())
}

/// Checks the headers, and plays the next fault.
async fn gatekeeper(State(anthropic): State<Anthropic>, request: Request, next: Next) -> Response {
    let [bearer, key, version] = ["authorization", "x-api-key", "anthropic-version"].map(|name| {
        request
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .to_owned()
    });
    let given = bearer.strip_prefix("Bearer ").unwrap_or(&key);
    if given != KEY {
        return refuse((401, format!("invalid key {given}")), None);
    } else if !["2026-10-21", "2023-06-01"].contains(&&*version) {
        return refuse((400, "anthropic-version: header is required".to_owned()), None);
    } else if request.method() != "POST" {
        return next.run(request).await;
    }
    let fault = {
        let mut account = anthropic.account();
        (account.posts, account.at_once) = (account.posts + 1, account.at_once + 1);
        account.most_at_once = account.most_at_once.max(account.at_once);
        account.faults.pop_front()
    };
    tokio::time::sleep(Duration::from_millis(15)).await;
    anthropic.account().at_once -= 1;
    match fault {
        None => next.run(request).await,
        Some(Fault::Status(status)) => refuse((status, "Try again later".to_owned()), None),
        Some(Fault::SpendCap) => refuse(
            (429, "You have reached your limit".to_owned()),
            Some("enforced_spend_limit_reached"),
        ),
        Some(Fault::ErrorAfterwards) => {
            next.run(request).await;
            refuse((500, "Internal server error".to_owned()), None)
        }
        Some(Fault::Silence { done }) => {
            if done {
                next.run(request).await;
            }
            std::future::pending().await
        }
    }
}

async fn message(State(anthropic): State<Anthropic>, Json(request): Json<Value>) -> Response {
    let mut account = anthropic.account();
    reply(check(&request).and_then(|()| match account.twist_of(&request) {
        (_, Some(Twist::Invalid)) => Err((400, FILTERED.to_owned())),
        twist => Ok(account.answer(&request, twist, 1.0)),
    }))
}

async fn create(State(anthropic): State<Anthropic>, Json(body): Json<Value>) -> Response {
    let requests = body["requests"].as_array().cloned().unwrap_or_default();
    let ids = HashSet::<&str>::from_iter(
        requests.iter().filter_map(|request| request["custom_id"].as_str()),
    );
    let is_valid = |id: &&str| {
        (1..=64).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    if !(1..=100_000).contains(&requests.len())
        || ids.len() < requests.len()
        || !ids.iter().all(is_valid)
    {
        return refuse(
            (400, "each custom_id must be unique and match ^[a-zA-Z0-9_-]{1,64}$".to_owned()),
            None,
        );
    }
    let mut account = anthropic.account();
    let place = account.add_batch(&requests);
    reply(Ok(account.describe(place)))
}

async fn list(
    State(anthropic): State<Anthropic>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let mut account = anthropic.account();
    let limit = query.get("limit").map_or(20, |limit| limit.parse().unwrap());
    let end = query.get("after_id").map_or(Ok(account.batches.len()), |id| account.place_of(id));
    reply(end.map(|end| {
        let data = Vec::from_iter((0..end).rev().take(limit).map(|place| account.describe(place)));
        let [first, last] =
            [data.first(), data.last()].map(|batch| batch.map(|batch| &batch["id"]));
        json!({"data": data, "has_more": end > limit, "first_id": first, "last_id": last})
    }))
}

async fn retrieve(State(anthropic): State<Anthropic>, Path(id): Path<String>) -> Response {
    let mut account = anthropic.account();
    reply(account.place_of(&id).map(|place| account.describe(place)))
}

async fn results(State(anthropic): State<Anthropic>, Path(id): Path<String>) -> Response {
    let account = anthropic.account();
    match account.place_of(&id).map(|place| &account.batches[place]) {
        Ok(_) if account.garbles => "<html>".into_response(),
        Ok(batch) if batch.looks > 2 => {
            let lines = String::from_iter(batch.lines.iter().map(|line| format!("{line}\n")));
            ([("content-type", "application/x-jsonl")], lines).into_response()
        }
        Ok(_) => refuse((400, "The batch has not ended".to_owned()), None),
        Err(refused) => refuse(refused, None),
    }
}
