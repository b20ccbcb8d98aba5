use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use spillway_engine::{DeviceChoice, Settings};
use spillway_study::{Dtype, InputError};

use crate::standalone::Session;
use crate::{JobFolder, keeper, relay, work};

#[derive(Subcommand)]
pub enum Command {
    /// Answer each probe in each context with each adapter, and print JSON Lines
    Sweep(Standalone),
    /// Read the base model on each probe in each context, and print JSON Lines
    Measure(Standalone),
    /// Compute the shards in a job folder, following it for new ones, until stdin closes
    #[command(hide = true)]
    Work(Post),
    /// Start `work`, and start it again whenever it crashes
    #[command(hide = true)]
    Keep(Post),
    /// Look after the job folders under this folder, as asked on stdin
    #[command(hide = true)]
    Relay,
}

#[derive(Args)]
pub struct Post {
    pub folder: PathBuf,
    /// Its name among the folder's workers
    #[arg(long)]
    pub slot: String,
    #[arg(long)]
    pub device: DeviceChoice,
    /// Exit after this long without a shard
    #[arg(long)]
    pub idle_seconds: u64,
    /// A copy of the job's model
    #[arg(long)]
    pub model: Option<PathBuf>,
}

#[derive(Args)]
pub struct Standalone {
    #[arg(value_name = "JOB.json")]
    job: PathBuf,
    /// f32 or bf16
    #[arg(long, default_value = "f32")]
    dtype: Dtype,
    #[command(flatten)]
    hardware: Hardware,
    /// Has no effect: the rows are always JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Hardware {
    /// cpu, cuda or cuda:N
    #[arg(long, env = "SPILLWAY_DEVICE", default_value = "cpu")]
    device: DeviceChoice,
    /// The most rows in flight at once
    #[arg(long)]
    batch: Option<NonZeroUsize>,
    /// CPU threads [default: all]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
}

impl Hardware {
    fn claim(&self, dtype: Dtype) -> Result<Settings> {
        let threads = self.threads.map_or_else(std::thread::available_parallelism, Ok)?;
        // candle takes its thread counts only from the environment. Left alone, it counts the
        // cores again for every product, and keeps a second pool spinning against rayon's.
        // SAFETY: commands claim the hardware first, while the process has a single thread.
        unsafe {
            std::env::set_var("RAYON_NUM_THREADS", threads.to_string());
            std::env::set_var("CANDLE_NUM_THREADS", "1");
        }
        Ok(Settings { device: self.device, dtype, batch: self.batch.map(usize::from) })
    }
}

impl Command {
    /// Call this before starting any thread.
    pub fn run(self) -> Result<()> {
        let open = |command: Standalone| {
            Session::open(&command.job, command.hardware.claim(command.dtype)?)
        };
        match self {
            Self::Sweep(command) => open(command)?.sweep(),
            Self::Measure(command) => open(command)?.measure(),
            Self::Work(post) => {
                let (folder, job) = JobFolder::open(post.folder.clone())?;
                let hardware = Hardware { device: post.device, batch: None, threads: None };
                work::follow(&folder, &job, hardware.claim(job.dtype)?, &post)
            }
            Self::Keep(post) => keeper::keep(&post),
            Self::Relay => relay::serve(),
        }
    }
}

/// Prints any error, and gives 2 if it was caused by bad input and 1 otherwise.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` has simply seen enough.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<InputError>() { 2 } else { 1 })
}
