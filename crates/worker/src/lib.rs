//! Works through a job folder, or runs the engine alone on a small JSON job.

mod command;
mod failure;
mod folder;
mod keeper;
mod machine;
pub mod relay;
mod slot;
mod standalone;
mod terminal;
mod work;

pub use command::{Command, exit_code};
pub use failure::{Cause, Failure};
pub use folder::{JobFolder, Snapshot, copy_adapter, unseal};
pub use machine::Machine;
pub use slot::{SlotState, WorkerStatus};
pub use spillway_engine::{AdapterFiles, measure_flops};
pub use terminal::{Pace, ProgressLine, say};
