//! Hub files, tokenizer and chat template: text to ids. No tensors.

mod chat;
mod config;
mod files;
mod model;
mod prompter;

pub use config::{Architecture, Llama3Rope, ModelConfig};
pub use files::{Files, Report, hash_file, hub_id, read_json, read_text};
pub use model::ModelFiles;
pub use prompter::Prompter;
