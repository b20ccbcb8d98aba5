use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use spillway_engine::{DeviceChoice, Settings};
use spillway_study::{Dtype, InputError};

use crate::standalone::Session;
use crate::{JobFolder, work};

#[derive(Subcommand)]
pub enum Command {
    /// Answer each probe in each context with each adapter, and print JSON Lines
    Sweep(Standalone),
    /// Read the base model on each probe in each context, and print JSON Lines
    Measure(Standalone),
    /// Compute the shards in a job folder, following it for new ones
    #[command(hide = true)]
    Work {
        folder: PathBuf,
        /// Exit after this long without a shard
        #[arg(long, default_value_t = 30)]
        idle_seconds: u64,
        #[command(flatten)]
        hardware: Hardware,
    },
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
            Self::Work { folder, idle_seconds, hardware } => {
                let (folder, job) = JobFolder::open(folder)?;
                work::follow(
                    &folder,
                    &job,
                    hardware.claim(job.dtype)?,
                    Duration::from_secs(idle_seconds),
                )
            }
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
