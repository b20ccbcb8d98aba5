//! Facts: training them, judging the answers, and auditing the judge.

#[path = "../lab/mod.rs"]
mod lab;

mod anthropic;
mod claude;
mod coverage;
mod judge;
