//! Labels what an answer says about a taught fact. No storage.

mod claim;
mod rule;
mod words;

pub use rule::RuleJudge;
