//! The vocabulary of a study. No I/O and no tensors, so that the browser can share it.

pub mod columns;
mod context;
pub mod context_list;
mod digest;
pub mod earlier;
mod edit;
mod error;
pub mod job;
mod knock_on;
mod lint;
mod listed;
mod location;
pub mod plan;
mod recipe;
pub mod results;
mod round;
pub mod sheet;
mod stage;
mod study;
mod study_file;
pub mod view;
pub mod words;

pub use context::{AFFORDANCES, Context, Message};
pub use digest::Digest;
pub use edit::{Conflict, Edit, Refusal};
pub use error::InputError;
pub use lint::{Fault, context_faults, faults, is_id, lint, require_identity, to_id};
pub use listed::Listed;
pub use location::Location;
pub use recipe::{Recipe, Schedule};
pub use round::{Round, Rulings};
pub use stage::{Progress, Stage, duration_in_words};
pub use study::{
    Behaviour, Design, Dtype, Fact, Model, OwnSourceBar, Source, Study, TeachRow, Training,
};
pub use study_file::parse_toml;
