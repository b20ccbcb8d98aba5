//! Where work runs, and the pods that are rented for it.

use serde::{Deserialize, Serialize};

/// An executor by its name, and for pods any other GPUs than its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub executor: String,
    pub gpu: Option<String>,
    pub count: Option<u32>,
}

/// Where a study runs, and where else it could.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Placing {
    /// With a pod's GPUs filled in.
    pub placement: Placement,
    /// Each name with a few words on it.
    pub executors: Vec<(String, String)>,
    pub offers: Vec<GpuOffer>,
    /// Why the executor cannot be used, or its prices cannot be had.
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GpuOffer {
    pub id: String,
    pub gigabytes: u32,
    /// For each GPU.
    pub dollars_an_hour: f64,
    pub most: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PodView {
    pub name: String,
    pub study: String,
    pub gpus: String,
    pub dollars_an_hour: f64,
    pub dollars: f64,
    /// Until its cap.
    pub seconds_left: f64,
    pub is_ending: bool,
    pub has_ended: bool,
    pub standing: String,
    /// Why it cannot be watched or ended.
    pub trouble: Option<String>,
}

/// One of the things that `doctor` looks at.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub passed: bool,
    pub detail: String,
}
