//! Results, reports and access, as mentors and researchers meet them.

// The pages' views nest their types deeply.
#![recursion_limit = "256"]

#[path = "../lab/mod.rs"]
mod lab;

mod access;
mod client;
mod explore;
mod fixtures;
mod mentor;
mod published;
mod reports;
