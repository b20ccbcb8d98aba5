//! How home asks for things on the machine that has the workers. Names travel as data, past no shell.
//!
//! A message is a line of JSON with the length of any bytes that go with it, and then those bytes.

mod desk;

use std::io::{BufRead, Read, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spillway_study::Digest;
use spillway_study::job::{JOB_FORMAT, Job, NUMERICS_VERSION};

pub use self::desk::Desk;

/// Starts the first line, so that it can be told from what a shell's start-up prints.
pub const GREETING: &str = "spillway relay ";
pub const JOBS: &str = "jobs";
/// The most bytes in one message.
pub const CHUNK: u64 = 8 << 20;
/// No worker, and no program that starts one, gets these.
pub const SECRETS: [&str; 2] = ["ANTHROPIC_API_KEY", "RUNPOD_API_KEY"];
pub const HUB_TOKEN: &str = "HF_TOKEN";

pub fn version() -> String {
    format!("{} (job format {JOB_FORMAT}, numerics {NUMERICS_VERSION})", env!("CARGO_PKG_VERSION"))
}

/// Paths are within the relay's folder. Each variant says what it is answered with, if anything.
#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// That folder's absolute path.
    Root,
    /// How many GPUs there are.
    Gpus,
    /// The names in a folder.
    List(PathBuf),
    /// Whether it is there.
    Has(PathBuf),
    /// Whether it is there, with the bytes from that offset.
    Get(PathBuf, u64),
    /// Adds the bytes to a file that appears once it is whole. Answered with how many it has by now.
    Put { path: PathBuf, hash: Digest, size: u64, offset: u64 },
    /// What it printed, or else what it complained of.
    Run(Program),
    /// About the job folder of that name.
    Job(String, JobAsk),
}

#[derive(Serialize, Deserialize)]
pub enum JobAsk {
    Create(Job),
    /// Its job.
    Read,
    /// A snapshot.
    Look,
    Withdraw(String),
    Forget(String),
    DiscardResult(String),
    Forgive,
    /// A keeper in that slot.
    Start(String, Program),
    Dismiss,
    Remove,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub input: String,
    pub hub_token: Option<String>,
}

pub type Told = Result<serde_json::Value, String>;

/// The line that goes before `bytes`.
pub fn header(message: &impl Serialize, bytes: &[u8]) -> Result<String> {
    Ok(serde_json::to_string(&(message, bytes.len()))? + "\n")
}

/// Answers on stdout what is asked on stdin, until that closes.
pub fn serve() -> Result<()> {
    let desk = Desk::detached(std::env::current_dir()?);
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    writeln!(output, "\n{GREETING}{}", version())?;
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let (ask, length) = serde_json::from_str(&std::mem::take(&mut line))?;
        let mut bytes = vec![0; length];
        input.read_exact(&mut bytes)?;
        let (told, bytes) = desk.answer(ask, &bytes);
        output.write_all(header(&told, &bytes)?.as_bytes())?;
        output.write_all(&bytes)?;
        output.flush()?;
    }
    Ok(())
}
