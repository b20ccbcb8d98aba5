//! Why a worker ended, and whether its shard is worth another try.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

/// The last try then has a thirty-second of the batch.
const MOST_FAILURES: usize = 6;
const MOST_ERRORS: usize = 2;
/// How the CUDA driver, cuBLAS and Rust say it, in lower case.
const SIGNS_OF_NO_MEMORY: [&str; 4] =
    ["out of memory", "out_of_memory", "alloc_failed", "memory allocation of"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Or any signal, since that is all that the system's killer leaves.
    Memory,
    Input,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// The end of what the worker said.
    pub log: String,
}

impl Failure {
    pub fn of(status: ExitStatus, log: &str) -> Self {
        let lower = log.to_lowercase();
        let cause = match status.code() {
            Some(2) => Cause::Input,
            Some(_) if !SIGNS_OF_NO_MEMORY.iter().any(|sign| lower.contains(sign)) => Cause::Error,
            _ => Cause::Memory,
        };
        let said = log.trim().trim_start_matches("error: ");
        let log = match status.signal() {
            Some(_) => format!("it was killed ({status}), perhaps for want of memory. {said}"),
            None if said.is_empty() => format!("it ended without a word ({status})"),
            None => said.to_owned(),
        };
        Self { cause, log: log.trim().to_owned() }
    }

    pub fn count(failures: &[Self], cause: Cause) -> usize {
        failures.iter().filter(|failure| failure.cause == cause).count()
    }

    /// Whether a shard with these failures is set aside.
    pub fn are_final(failures: &[Self]) -> bool {
        failures.len() >= MOST_FAILURES
            || Self::count(failures, Cause::Error) >= MOST_ERRORS
            || Self::count(failures, Cause::Input) > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn want_of_memory_gets_more_tries_than_an_error_and_bad_input_none() {
        let exited = |code: i32| ExitStatus::from_raw(code << 8);
        for (status, log, tries) in [
            (exited(1), r#"error: DriverError(CUDA_ERROR_OUT_OF_MEMORY, "out of memory")"#, 6),
            (exited(1), "error: CublasError(CUBLAS_STATUS_ALLOC_FAILED)", 6),
            (ExitStatus::from_raw(9), "", 6),
            (exited(1), "error: training diverged at step 3", 2),
            (exited(101), "panicked", 2),
            (exited(2), "error: the adapter has a tensor too many", 1),
        ] {
            let is_final =
                |count: &usize| Failure::are_final(&vec![Failure::of(status, log); *count]);
            assert_eq!((0..9).find(is_final), Some(tries), "{log}");
        }
    }
}
