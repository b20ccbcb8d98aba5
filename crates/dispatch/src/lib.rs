//! Where a job runs. Knows nothing of what the job computes.

mod courier;
mod link;
mod model;
pub mod runpod;
mod settings;
mod slurm;
mod ssh;
mod supervisor;

pub use courier::collect_all;
pub use link::{Cut, Link};
pub use settings::{Executor, LOCAL, read_executors};
pub use ssh::Ssh;
pub use supervisor::Supervisor;
