//! Calls to Anthropic's API. Only a call that cannot have been billed is ever repeated.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Url, redirect};
use serde_json::Value;
use spillway_study::judging::Rubric;
use spillway_study::{InputError, input_error};

use crate::Outcome;

pub const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const VERSION: &str = "2026-10-21";
const ATTEMPTS: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const SPEND_LIMITS: [&str; 2] = ["enforced_spend_limit_reached", "contract_spend_limit_reached"];

/// Why a call gave nothing. No message has the key in it.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// Nothing was billed, and trying again at once would not help.
    Refused(String),
    Invalid(String),
    NotFound(String),
    /// It may have gone through.
    Unanswered(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Refused(text)
        | Self::Invalid(text)
        | Self::NotFound(text)
        | Self::Unanswered(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for Failure {}

/// What a call may already have cost when it fails.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cost {
    Nothing,
    /// A message is billed only if it succeeds, though its reply may be lost.
    UnlessRefused,
    /// A batch can be made although the server then reports an error of its own.
    EvenOnError,
}

#[derive(Clone)]
pub struct Claude {
    http: Client,
    base: String,
    key: String,
    timeout: Duration,
}

impl Claude {
    /// None without a key.
    pub fn from_environment() -> Result<Option<Self>, InputError> {
        let variable = |name| {
            std::env::var(name)
                .ok()
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let Some(key) = variable(KEY_VARIABLE) else { return Ok(None) };
        let base = variable("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com".to_owned());
        Url::parse(&base)
            .map_err(|error| input_error!("ANTHROPIC_BASE_URL is no address: {error}"))?;
        let timeout =
            variable("SPILLWAY_JUDGE_TIMEOUT").map_or(Some(600), |text| text.parse().ok());
        let timeout = timeout.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        let timeout = timeout
            .ok_or(input_error!("SPILLWAY_JUDGE_TIMEOUT must be a whole number of seconds"))?;

        let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
            .map_err(|_| input_error!("{KEY_VARIABLE} has characters that no key has"))?;
        bearer.set_sensitive(true);
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, bearer)]);
        headers.insert("anthropic-version", HeaderValue::from_static(VERSION));
        let http = Client::builder().default_headers(headers).redirect(redirect::Policy::none());
        let http = http.connect_timeout(timeout / 20).timeout(timeout).build();
        let http = http
            .map_err(|error| input_error!("cannot set up the connection to Anthropic: {error}"))?;
        Ok(Some(Self { http, base: base.trim_end_matches('/').to_owned(), key, timeout }))
    }

    /// How long a batch may take to be listed after a create that was not answered.
    pub fn grace(&self) -> Duration {
        (self.timeout / 10).max(Duration::from_secs(2))
    }

    pub async fn message(&self, request: &Value, rubric: Rubric) -> Result<Outcome, Failure> {
        match self.send(self.to(Method::POST, "").json(request), Cost::UnlessRefused).await {
            Err(Failure::Invalid(cause)) => {
                Ok(Outcome::Invalid(cause.trim_end_matches('.').to_owned()))
            }
            reply => Ok(Outcome::of(&parsed(&reply?)?, rubric)),
        }
    }

    pub(crate) fn to(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/messages{path}", self.base))
    }

    /// Gives the reply's body.
    pub(crate) async fn send(
        &self,
        request: RequestBuilder,
        cost: Cost,
    ) -> Result<String, Failure> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let again = request.try_clone().expect("its body is not a stream");
            let reply = async {
                let reply = again.send().await?;
                reqwest::Result::Ok((
                    reply.status().as_u16(),
                    reply.headers().clone(),
                    reply.text().await?,
                ))
            };
            let (failure, repeats, wait) = match reply.await {
                Ok((200..300, _, body)) => return Ok(body),
                Ok((status, headers, body)) => {
                    let (failure, repeats) = self.refusal(status, &headers, &body, cost);
                    (failure, repeats, asked_wait(&headers))
                }
                Err(error) if error.is_connect() => (
                    Failure::Refused(format!("cannot reach Anthropic's API: {}", cause(error))),
                    true,
                    None,
                ),
                Err(error) => {
                    let text = format!("Anthropic's API did not answer: {}", cause(error));
                    (Failure::Unanswered(text), cost == Cost::Nothing, None)
                }
            };
            if !repeats || attempt == ATTEMPTS {
                return Err(failure);
            }
            let backoff = (0.25 * f64::from(1 << attempt)).min(8.0) * rand::random_range(0.75..1.0);
            tokio::time::sleep(wait.unwrap_or(Duration::from_secs_f64(backoff)).min(LONGEST_WAIT))
                .await;
        }
    }

    /// With whether to try again.
    fn refusal(&self, status: u16, headers: &HeaderMap, body: &str, cost: Cost) -> (Failure, bool) {
        let envelope: Value = serde_json::from_str(body).unwrap_or_default();
        let is_capped =
            SPEND_LIMITS.iter().any(|code| envelope["error"]["details"]["error_code"] == *code);
        let advice = match status {
            _ if is_capped => " The account has reached its spend limit.".to_owned(),
            401 => format!(" Check {KEY_VARIABLE}."),
            _ => String::new(),
        };
        let text =
            format!("Anthropic's API answered {status}: {}.{advice}", self.error_in(&envelope));
        let told = headers.get("x-should-retry").map(|told| told == "true");
        match status {
            400 | 413 => (Failure::Invalid(text), false),
            404 => (Failure::NotFound(text), false),
            408 | 500.. if cost == Cost::EvenOnError => (Failure::Unanswered(text), false),
            _ => (
                Failure::Refused(text),
                !is_capped && told.unwrap_or(matches!(status, 408 | 409 | 429 | 500..)),
            ),
        }
    }

    pub(crate) fn error_in(&self, envelope: &Value) -> String {
        let said = envelope["error"]["message"].as_str().unwrap_or("no reason given");
        said.replace(&self.key, "[the key]").trim_end_matches('.').chars().take(300).collect()
    }
}

pub(crate) fn parsed<T: serde::de::DeserializeOwned>(body: &str) -> Result<T, Failure> {
    serde_json::from_str(body).map_err(|error| {
        Failure::Unanswered(format!(
            "the reply of Anthropic's API cannot be read from column {}",
            error.column()
        ))
    })
}

fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name: &str| text(name)?.parse::<f64>().ok();
    let dated = || {
        let then = jiff::fmt::rfc2822::parse(text("retry-after")?).ok()?.timestamp();
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1e3).or(number("retry-after")).or_else(dated);
    Duration::try_from_secs_f64(seconds?).ok()
}
