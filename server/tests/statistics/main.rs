//! Gates and registered statistics, through the real binary: against the published results,
//! against SciPy, and on simulated studies.
//!
//! The tests in `python` are left out unless asked for with `-- --ignored`.

mod degenerate;
mod fact_panel;
mod files;
#[path = "../lab/mod.rs"]
mod lab;
mod matched;
mod matched_gate;
mod python;
mod simulation;
mod stratified;
mod support;
#[path = "../../../crates/analysis/benches/worlds/mod.rs"]
mod worlds;
