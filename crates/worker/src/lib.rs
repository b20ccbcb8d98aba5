//! Works through a job folder, or runs the engine alone on a small JSON job.

mod command;
mod folder;
mod standalone;
mod terminal;
mod work;

pub use command::{Command, exit_code};
pub use folder::{JobFolder, WorkerStatus, copy_adapter};
pub use spillway_engine::{AdapterFiles, measure_flops};
pub use terminal::{Pace, ProgressLine};
