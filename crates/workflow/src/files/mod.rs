//! Studies as folders: out of a data folder, and into one.

mod export;
mod import;
mod uploads;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spillway_analysis::Drawing;
use spillway_store::History;
use spillway_study::{input_error, require};
use walkdir::WalkDir;

pub(crate) use self::export::write_folder;
pub use self::uploads::{Upload, require_short, without_folder};

/// The layout of an export.
const FORMAT: u32 = 1;
const HISTORY: &str = "history.json";
const RESULTS: &str = "results";
const ADAPTERS: &str = "adapters";
/// An exploratory study's export is these two.
const FINDINGS: &str = "exploratory.json";
const FINDINGS_ROWS: &str = "exploratory-rows.jsonl";
const MOST_FILES: usize = 100_000;

/// A file that is made on request.
pub struct Download {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Download {
    pub(crate) fn text(name: impl Into<String>, text: String) -> Self {
        Self { name: name.into(), bytes: text.into_bytes() }
    }

    /// `file` is a figure's id, and `.svg` or `.csv`.
    pub(crate) fn of_figure(drawings: &[Drawing], file: &str) -> Result<Self> {
        let named = file
            .rsplit_once('.')
            .and_then(|(id, kind)| Some((drawings.iter().find(|own| own.id == id)?, kind)));
        match named {
            Some((drawing, "svg")) => Ok(Self::text(file, drawing.image())),
            Some((drawing, "csv")) => Ok(Self::text(file, drawing.csv())),
            _ => Err(input_error!("there is no file `{file}`").into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T = History> {
    format: u32,
    content: T,
}

/// The files in a folder, relative to it and sorted, without those that systems hide there.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |name: &str| name.starts_with('.') || name == "__MACOSX";
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in
        entries.filter_entry(|e| e.depth() == 0 || !is_hidden(&e.file_name().to_string_lossy()))
    {
        let entry = entry.map_err(|error| input_error!("{error}"))?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(folder)?.to_owned());
        }
        require!(files.len() <= MOST_FILES, "there are more than {MOST_FILES} files");
    }
    Ok(files)
}
