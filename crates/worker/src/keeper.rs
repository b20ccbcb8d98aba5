//! Keeps one worker going, so that a crash needs nobody at home.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use spillway_engine::DeviceChoice;
use spillway_study::Progress;

use crate::command::Post;
use crate::machine::{VISIBLE_GPUS, gpus};
use crate::{Cause, Failure, JobFolder, Machine, WorkerStatus};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A download can be cut, and a GPU can still be held by the last worker.
const MOST_FAILED_STARTS: usize = 3;

pub fn keep(post: &Post) -> Result<()> {
    let (folder, _) = JobFolder::open(post.folder.clone())?;
    let slot = folder.slot(&post.slot);
    let Some(_held) = slot.occupy()? else { return Ok(()) };
    let starting = WorkerStatus::Preparing(Progress::busy("Starting the worker"));
    slot.set_status(&starting);
    slot.set_machine(&Machine::describe(post.device, folder.root()))?;
    let mut failed_starts = 0;
    while folder.snapshot()?.has_pending() {
        let mut child =
            worker(post)?.stderr(slot.new_log()?).spawn().context("starting a worker")?;
        let status = loop {
            if slot.is_dismissed() {
                child.kill()?;
                return Ok(child.wait().map(drop)?);
            }
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => break status,
                None => std::thread::sleep(POLL_INTERVAL),
            }
        };
        let failure = Failure::of(status, &slot.last_words());
        match slot.status() {
            Some(WorkerStatus::Computing { shard, .. }) => folder.blame(&shard, failure)?,
            _ => {
                failed_starts += 1;
                if failure.cause == Cause::Input || failed_starts == MOST_FAILED_STARTS {
                    return slot.fail(&failure);
                }
            }
        }
        slot.set_status(&starting);
    }
    Ok(())
}

fn worker(post: &Post) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    let device = match post.device {
        DeviceChoice::Cpu => "cpu".to_owned(),
        DeviceChoice::Cuda(ordinal) => match gpus().get(ordinal) {
            // It then sees no other GPU, and cannot take memory on one.
            Some(id) => {
                command.env(VISIBLE_GPUS, id);
                "cuda".to_owned()
            }
            None => format!("cuda:{ordinal}"),
        },
    };
    command.arg("work").arg(&post.folder).args(["--slot", &post.slot, "--device", &device]);
    command.args(["--idle-seconds", &post.idle_seconds.to_string()]);
    command.args(post.model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_os_str()]));
    // Memory that the allocator hands back between training steps is slow to get again.
    command.env("MIMALLOC_PURGE_DELAY", "-1");
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    Ok(command)
}
