//! Facts: judging completions.

#[path = "../lab/mod.rs"]
mod lab;

mod judge;
