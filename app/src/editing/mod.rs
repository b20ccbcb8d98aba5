//! Editing a study: a copy in the page that changes at once, and a queue that saves the changes.

mod draft;
mod field;
mod saver;
mod settings;

pub use draft::Draft;
pub use field::{Field, names, trimmed};
pub use saver::Saver;
pub use settings::{Kind, Setting, pairs_from, pairs_to, setting, settings};
