//! Researchers' prose, and whole reports, as Markdown and as HTML.

mod html;
mod markdown;
pub mod prose;

pub use html::html;
pub use markdown::{FIGURES, markdown};
