//! Labels what an answer says about a taught fact. No storage.

mod batches;
mod client;
mod order;
mod reply;
mod rule;

pub use batches::{Batch, Results};
pub use client::{Claude, Failure, KEY_VARIABLE};
pub use order::{Estimate, Order};
pub use reply::{Outcome, Usage};
pub use rule::RuleJudge;
