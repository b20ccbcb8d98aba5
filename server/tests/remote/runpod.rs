//! A stand-in for RunPod's API, whose pods are real sshds. It can be made to misbehave.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::lab::{Lab, serve_router};
use crate::sshd::{Sshd, user};

pub const KEY: &str = "rpa_stand_in_91be";
/// Each with its dollars an hour.
const GPUS: [(&str, f64); 2] = [("NVIDIA H100 80GB HBM3", 3.6), ("NVIDIA A40", 0.4)];
const FIELDS: [&str; 10] = [
    "name",
    "image",
    "gpu",
    "cloud",
    "disk",
    "ports",
    "env",
    "startSsh",
    "dataCenterIds",
    "mounts",
];

/// What becomes of one order for a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Twist {
    NoCapacity,
    RateLimit,
    /// A 500, whether or not the pod is made.
    Error {
        made: bool,
    },
    /// No answer ever comes.
    Silence {
        made: bool,
    },
    /// It gets no port until it is told to boot.
    Stuck,
}

pub struct Pod {
    pub id: String,
    name: String,
    key: String,
    cost: f64,
    pub status: &'static str,
    pub sshd: Option<Sshd>,
    made_at: Instant,
    pub dollars: Option<f64>,
    pub ended_itself: bool,
}

#[derive(Default)]
pub struct Account {
    pub twists: VecDeque<Twist>,
    pub orders: Vec<Value>,
    /// The first is somebody else's.
    pub pods: Vec<Pod>,
    /// While this is set, a DELETE is counted, and neither carried out nor answered.
    pub stalled_deletes: Option<usize>,
    /// While this is set, asking about a pod gives that status, and the list is empty.
    pub reads_fail: Option<u16>,
    folder: PathBuf,
    base: String,
}

#[derive(Clone)]
pub struct RunPod(Arc<Mutex<Account>>);

impl Pod {
    fn new(id: String, name: &str, key: &str, cost: f64) -> Self {
        let (name, key, made_at) = (name.to_owned(), key.to_owned(), Instant::now());
        Self {
            id,
            name,
            key,
            cost,
            status: "PROVISIONING",
            sshd: None,
            made_at,
            dollars: None,
            ended_itself: false,
        }
    }

    fn json(&self) -> Value {
        let direct = self
            .sshd
            .as_ref()
            .map(|sshd| json!({"host": "127.0.0.1", "port": sshd.port, "username": user()}));
        let cost = if self.status == "EXITED" { 0.0 } else { self.cost };
        json!({"id": self.id, "name": self.name, "status": self.status, "cost": cost, "ssh": {"direct": direct, "proxy": null}, "runtime": null})
    }

    /// Its disk goes with it.
    pub fn die(&mut self) {
        let disk = self.sshd.take().map(|sshd| sshd.home.clone());
        disk.into_iter().for_each(|disk| std::fs::remove_dir_all(disk).unwrap());
        self.status = "EXITED";
    }
}

impl Account {
    pub fn boot(&mut self, index: usize) {
        let pod = &mut self.pods[index];
        let variables =
            [("RUNPOD_POD_ID", pod.id.clone()), ("RUNPOD_API_KEY", format!("{}-own", pod.id))];
        (pod.sshd, pod.status) =
            (Some(Sshd::start(self.folder.join(&pod.id), &pod.key, &variables)), "RUNNING");
    }

    /// Those of ours that have not been terminated.
    pub fn billing(&self) -> usize {
        assert!(self.pods[0].dollars.is_none(), "somebody else's pod was terminated");
        self.pods[1..].iter().filter(|pod| pod.dollars.is_none()).count()
    }
}

fn problem(status: u16, detail: &str) -> Response {
    let body = Json(json!({"title": "Problem", "status": status, "detail": detail}));
    (StatusCode::from_u16(status).unwrap(), [(header::RETRY_AFTER, "1")], body).into_response()
}

fn holds(headers: &HeaderMap, key: &str) -> bool {
    headers.get(header::AUTHORIZATION).is_some_and(|given| *given == format!("Bearer {key}"))
}

impl RunPod {
    /// Also points the lab's commands at it.
    pub fn start(lab: &mut Lab) -> Self {
        let pods = vec![Pod::new("theirs".to_owned(), "spillway-0123456789ab", "", 1.0)];
        let runpod = Self(Arc::new(Mutex::new(Account {
            pods,
            folder: lab.path("pods"),
            ..Account::default()
        })));
        let router = Router::new()
            .route("/v2/catalog/gpus", get(catalogue))
            .route("/v2/pods", get(list).post(create))
            .route("/v2/pods/{id}", get(read).delete(delete));
        runpod.account().base = serve_router(router.with_state(runpod.clone()));
        lab.variables = vec![
            ("RUNPOD_API_KEY", KEY.to_owned()),
            ("RUNPOD_BASE_URL", runpod.account().base.clone()),
        ];
        runpod
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

async fn catalogue(headers: HeaderMap) -> Response {
    let gpus = GPUS.map(|(id, price)| {
        json!({"id": id, "name": id, "memory": 48, "secure": true, "community": false, "price": {"secure": price, "community": 0}, "maxCount": {"secure": 4, "community": 0}})
    });
    if holds(&headers, KEY) {
        Json(json!({"gpus": gpus})).into_response()
    } else {
        problem(401, "invalid bearer token")
    }
}

/// One pod to a page.
async fn list(
    State(runpod): State<RunPod>,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let (account, at) =
        (runpod.account(), query.get("cursor").map_or(0, |cursor| cursor.parse().unwrap()));
    let pods = Vec::from_iter(
        account.pods[at..=at]
            .iter()
            .filter(|pod| pod.dollars.is_none() && account.reads_fail.is_none())
            .map(Pod::json),
    );
    let next = (at + 1 < account.pods.len()).then(|| (at + 1).to_string());
    let page = Json(
        json!({"pods": pods, "pagination": {"hasNextPage": next.is_some(), "nextCursor": next}}),
    );
    if holds(&headers, KEY) { page.into_response() } else { problem(401, "invalid bearer token") }
}

async fn create(
    State(runpod): State<RunPod>,
    headers: HeaderMap,
    Json(order): Json<Value>,
) -> Response {
    let is_valid = order.as_object().unwrap().keys().all(|key| FIELDS.contains(&&**key))
        && order["ports"] == json!(["22/tcp"]);
    let price =
        GPUS.iter().find(|(id, _)| order["gpu"]["id"] == *id).zip(order["gpu"]["count"].as_f64());
    let Some(((_, price), count)) = price.filter(|_| is_valid && holds(&headers, KEY)) else {
        return problem(422, "Request validation failed.");
    };
    let (twist, made) = {
        let mut account = runpod.account();
        let (twist, index) = (account.twists.pop_front(), account.pods.len());
        account.orders.push(order.clone());
        let is_made = matches!(
            twist,
            None | Some(Twist::Stuck | Twist::Error { made: true } | Twist::Silence { made: true })
        );
        let pod = Pod::new(
            format!("pod{index}"),
            order["name"].as_str().unwrap(),
            order["env"]["PUBLIC_KEY"].as_str().unwrap(),
            price * count,
        );
        let made = pod.json();
        account.pods.extend(is_made.then_some(pod));
        if is_made && !matches!(twist, Some(Twist::Stuck | Twist::Silence { .. })) {
            account.boot(index);
        }
        (twist, made)
    };
    match twist {
        Some(Twist::NoCapacity) => problem(
            400,
            "There are no longer any instances available with the requested specifications.",
        ),
        Some(Twist::RateLimit) => problem(429, "rate limit exceeded for the minute window"),
        Some(Twist::Error { .. }) => problem(500, "internal error"),
        Some(Twist::Silence { .. }) => std::future::pending().await,
        _ => (StatusCode::CREATED, Json(made)).into_response(),
    }
}

/// A pod's own key opens that pod alone.
fn find<'a>(account: &'a mut Account, id: &str, headers: &HeaderMap) -> Option<&'a mut Pod> {
    let may = holds(headers, KEY) || holds(headers, &format!("{id}-own"));
    account.pods.iter_mut().find(|pod| may && pod.id == id && pod.dollars.is_none())
}

async fn read(
    State(runpod): State<RunPod>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    if let Some(status) = runpod.account().reads_fail {
        return problem(status, "not now");
    }
    find(&mut runpod.account(), &id, &headers)
        .map_or_else(|| problem(404, "resource not found"), |pod| Json(pod.json()).into_response())
}

async fn delete(
    State(runpod): State<RunPod>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    if runpod.account().stalled_deletes.as_mut().map(|count| *count += 1).is_some() {
        return std::future::pending().await;
    }
    let mut account = runpod.account();
    let Some(pod) = find(&mut account, &id, &headers) else {
        return problem(404, "resource not found");
    };
    (pod.dollars, pod.ended_itself) =
        (Some(pod.cost * pod.made_at.elapsed().as_secs_f64() / 3600.0), !holds(&headers, KEY));
    pod.die();
    StatusCode::NO_CONTENT.into_response()
}
