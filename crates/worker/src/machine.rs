//! What a worker has to work with.

use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use spillway_engine::DeviceChoice;
use sysinfo::{Disks, System};

pub const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    pub device: String,
    /// In bytes, like the next. For a GPU, its own.
    pub free_memory: Option<u64>,
    pub free_disk: Option<u64>,
}

impl Machine {
    pub fn describe(device: DeviceChoice, folder: &Path) -> Self {
        let (device, free_memory) = match device {
            DeviceChoice::Cpu => {
                let mut system = System::new();
                system.refresh_memory();
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                (format!("a CPU with {cores} threads"), Some(system.available_memory()))
            }
            DeviceChoice::Cuda(ordinal) => {
                let own =
                    ask_nvidia("name,memory.free", gpus().get(ordinal)).pop().unwrap_or_default();
                let (name, mebibytes) = own.rsplit_once(", ").unwrap_or(("a GPU", ""));
                (name.to_owned(), mebibytes.parse().ok().map(|size: u64| size << 20))
            }
        };
        let (disks, folder) =
            (Disks::new_with_refreshed_list(), folder.canonicalize().unwrap_or_default());
        let holding = disks.iter().filter(|disk| folder.starts_with(disk.mount_point()));
        let free_disk =
            holding.max_by_key(|disk| disk.mount_point()).map(|disk| disk.available_space());
        Self { host: System::host_name().unwrap_or_default(), device, free_memory, free_disk }
    }
}

/// The GPUs that this process may use, by the ids that pin another process to one.
pub fn gpus() -> Vec<String> {
    match std::env::var(VISIBLE_GPUS) {
        Ok(visible) => visible.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect(),
        Err(_) => ask_nvidia("uuid", None),
    }
}

/// A line for that GPU, or else for each. None without a driver.
fn ask_nvidia(fields: &str, gpu: Option<&String>) -> Vec<String> {
    let mut command = Command::new("nvidia-smi");
    command.args([&format!("--query-gpu={fields}"), "--format=csv,noheader,nounits"]);
    let output = command.args(gpu.map(|id| format!("--id={id}"))).output();
    let said = output.ok().filter(|output| output.status.success()).map(|output| output.stdout);
    String::from_utf8_lossy(&said.unwrap_or_default()).lines().map(str::to_owned).collect()
}
