//! A study from an empty Home to a widening round, in the browser, and as files.

#[path = "../lab/mod.rs"]
mod lab;

mod earlier;
mod pages;
mod study_files;
