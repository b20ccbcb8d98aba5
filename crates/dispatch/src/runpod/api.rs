//! RunPod's REST API, version 2.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::{Client, Method, RequestBuilder, StatusCode, header, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use spillway_study::view::GpuOffer;
use spillway_study::{Digest, input_error};

use super::{Cloud, Pods};

const KEY_VARIABLE: &str = "RUNPOD_API_KEY";
const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_TRIES: usize = 5;
/// That of the libraries which the worker is linked against.
const CUDA_VERSION: &str = "13.0";

/// There was no answer, or none that says what happened. The call may have been carried out.
#[derive(Debug)]
pub struct Unanswered(pub String);

impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RunPod is not answering: {}", self.0)
    }
}

impl std::error::Error for Unanswered {}

#[derive(Clone)]
pub struct RunPod {
    http: Client,
    pub(super) base: String,
    key: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pod {
    pub id: String,
    pub name: String,
    pub status: String,
    /// In dollars an hour, for all its GPUs.
    pub cost: Option<f64>,
    ssh: Option<Addresses>,
}

#[derive(Debug, Clone, Deserialize)]
struct Addresses {
    direct: Option<Address>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Address {
    pub host: String,
    pub port: u16,
    pub username: String,
}

impl Pod {
    pub fn is_dead(&self) -> bool {
        ["EXITED", "ERROR", "TERMINATED"].contains(&&*self.status)
    }

    pub(super) fn address(&self) -> Option<&Address> {
        self.ssh.as_ref()?.direct.as_ref()
    }
}

impl RunPod {
    pub fn from_environment() -> Result<Self> {
        let key = std::env::var(KEY_VARIABLE).ok().filter(|key| !key.trim().is_empty());
        let key = key.ok_or(input_error!(
            "set {KEY_VARIABLE} to a key from RunPod's console, and start Spillway again"
        ))?;
        let base = std::env::var("RUNPOD_BASE_URL").unwrap_or("https://api.runpod.io".to_owned());
        let http = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build()?;
        Ok(Self {
            http,
            base: format!("{}/v2", base.trim_end_matches('/')),
            key: key.trim().to_owned(),
        })
    }

    fn to(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/{path}", self.base)).bearer_auth(&self.key)
    }

    /// None for a 404. Only a call that was turned away for its rate is repeated.
    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Option<T>> {
        let unanswered =
            |error: reqwest::Error| Unanswered(format!("{:#}", anyhow!(error.without_url())));
        for _ in 0..MOST_TRIES {
            let again = request.try_clone().ok_or(input_error!(
                "{KEY_VARIABLE} or RUNPOD_BASE_URL has characters that it cannot have"
            ))?;
            let answer = again.send().await.map_err(unanswered)?;
            let (status, wait) =
                (answer.status(), answer.headers().get(header::RETRY_AFTER).cloned());
            let body: Value = serde_json::from_slice(&answer.bytes().await.map_err(unanswered)?)
                .unwrap_or_default();
            let said = format!(
                "{} ({status})",
                body["detail"].as_str().unwrap_or("it gave no reason").replace(&self.key, "…")
            );
            match status {
                _ if status.is_success() => {
                    return Ok(Some(
                        serde_json::from_value(body)
                            .map_err(|error| Unanswered(error.to_string()))?,
                    ));
                }
                StatusCode::NOT_FOUND => return Ok(None),
                StatusCode::TOO_MANY_REQUESTS => {
                    let seconds =
                        wait.and_then(|wait| wait.to_str().ok()?.parse().ok()).unwrap_or(5);
                    tokio::time::sleep(Duration::from_secs(seconds).min(TIMEOUT)).await;
                }
                StatusCode::UNAUTHORIZED => {
                    bail!(input_error!("RunPod does not accept {KEY_VARIABLE}: {said}"))
                }
                _ if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT => {
                    bail!("RunPod refused: {said}")
                }
                _ => bail!(Unanswered(said)),
            }
        }
        bail!(Unanswered("there have been too many requests".to_owned()))
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let found = self.send(self.to(Method::GET, path).query(query)).await?;
        found.ok_or(anyhow!("RunPod has nothing at {}/{path}", self.base))
    }

    /// The NVIDIA cards of that cloud, cheapest first.
    pub async fn offers(&self, cloud: Cloud) -> Result<Vec<GpuOffer>> {
        let (catalogue, cloud): (Value, _) = (self.get("catalog/gpus", &[]).await?, json!(cloud));
        let cloud = cloud.as_str().unwrap_or_default();
        let offer = |gpu: &Value| {
            let offer = GpuOffer {
                id: gpu["id"].as_str().filter(|id| id.starts_with("NVIDIA"))?.to_owned(),
                gigabytes: gpu["memory"].as_u64()? as u32,
                dollars_an_hour: gpu["price"][cloud].as_f64().filter(|price| *price > 0.0)?,
                most: gpu["maxCount"][cloud].as_u64()? as u32,
            };
            (gpu[cloud] == true).then_some(offer)
        };
        let mut offers =
            Vec::from_iter(catalogue["gpus"].as_array().into_iter().flatten().filter_map(offer));
        offers.sort_by(|a, b| a.dollars_an_hour.total_cmp(&b.dollars_an_hour));
        Ok(offers)
    }

    /// In dollars an hour, for the whole pod.
    pub async fn price(&self, pods: &Pods) -> Result<f64> {
        let offers = self.offers(pods.cloud).await?;
        let known = || Vec::from_iter(offers.iter().map(|offer| &*offer.id)).join(", ");
        let offer = offers.iter().find(|offer| offer.id == pods.gpu);
        let offer = offer.ok_or_else(|| {
            input_error!("RunPod offers no `{}` in this cloud; it has: {}", pods.gpu, known())
        })?;
        spillway_study::require!(
            pods.count <= offer.most,
            "a pod can have {} × {} at most",
            offer.most,
            offer.id
        );
        Ok(offer.dollars_an_hour * f64::from(pods.count))
    }

    pub async fn create(&self, name: &str, pods: &Pods, public_key: &str) -> Result<Pod> {
        let mut order = json!({
            "name": name,
            "image": pods.image,
            "gpu": {"id": pods.gpu, "count": pods.count, "minCudaVersion": CUDA_VERSION},
            "cloud": if pods.cloud == Cloud::Secure { "SECURE" } else { "COMMUNITY" },
            "disk": pods.disk_gb,
            "ports": ["22/tcp"],
            "env": {"PUBLIC_KEY": public_key},
            "startSsh": true,
        });
        if !pods.data_centers.is_empty() {
            order["dataCenterIds"] = json!(pods.data_centers);
        }
        self.send(self.to(Method::POST, "pods").json(&order))
            .await?
            .ok_or(anyhow!("RunPod refused: not found"))
    }

    /// None if it has gone, or is not listed yet, or is of another account.
    pub async fn pod(&self, id: &str) -> Result<Option<Pod>> {
        let pod: Option<Pod> = self.send(self.to(Method::GET, &format!("pods/{id}"))).await?;
        Ok(pod.filter(|pod| pod.status != "TERMINATED"))
    }

    pub async fn find(&self, name: &str) -> Result<Option<Pod>> {
        let mut cursor: Option<String> = None;
        loop {
            let query = Vec::from_iter(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Value = self.get("pods", &query).await?;
            let pods =
                page["pods"].as_array().ok_or(Unanswered("its list has no pods".to_owned()))?;
            if let Some(pod) = pods.iter().find(|pod| pod["name"] == name) {
                return Ok(Some(serde_json::from_value(pod.clone())?));
            }
            cursor = page["pagination"]["nextCursor"].as_str().map(str::to_owned);
            if cursor.is_none() || page["pagination"]["hasNextPage"] == false {
                return Ok(None);
            }
        }
    }

    /// False if RunPod knows no such pod.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        Ok(self.send::<Value>(self.to(Method::DELETE, &format!("pods/{id}"))).await?.is_some())
    }

    /// The same for the same key, and no clue to it.
    pub fn key_mark(&self) -> String {
        Digest::of(&(&self.base, &self.key)).short().to_owned()
    }
}
