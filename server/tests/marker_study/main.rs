//! A marker study from end to end, through the real binary and a real model.
//!
//! The tests in `python` are left out unless asked for with `-- --ignored`.

mod bad_input;
mod demo;
mod engine;
#[path = "../lab/mod.rs"]
mod lab;
mod python;
mod resume;
mod stages;
