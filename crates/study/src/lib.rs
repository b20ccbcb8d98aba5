//! The vocabulary of a study. No I/O and no tensors, so that the browser can share it.

pub mod columns;
mod context;
mod digest;
mod error;
pub mod job;
mod lint;
mod listed;
mod location;
pub mod plan;
mod recipe;
pub mod results;
pub mod sheet;
mod stage;
mod study;
pub mod view;
pub mod words;

pub use context::{AFFORDANCES, Context, Message};
pub use digest::Digest;
pub use error::InputError;
pub use lint::lint;
pub use listed::Listed;
pub use location::Location;
pub use recipe::{Recipe, Schedule};
pub use stage::{Progress, Stage, duration_in_words};
pub use study::{
    Behaviour, Design, Dtype, Model, OwnSourceBar, Source, Study, Training, parse_toml,
};
