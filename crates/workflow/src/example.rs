use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spillway_study::{Digest, require};

use crate::Lab;

const EXAMPLE_NAME: &str = "marker-demo";
const STUDY: &str = "study.toml";

macro_rules! example_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../examples/marker/", $name)))),*] };
}
const FILES: [(&str, &str); 4] =
    example_files!["study.toml", "contexts.toml", "probes.txt", "questions.txt"];

/// Writes the example study into `folder`, named after it, and gives the study file's path.
pub fn init(folder: &Path) -> Result<PathBuf> {
    for (file, _) in FILES {
        let path = folder.join(file);
        require!(!path.exists(), "{} already exists; choose another folder", path.display());
    }
    let name = std::path::absolute(folder)?
        .file_name()
        .unwrap_or("study".as_ref())
        .to_string_lossy()
        .into_owned();
    write(folder, &name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"))
}

impl Lab {
    /// Writes the example study into the data folder, and gives its file's path.
    pub fn demo_study(&self) -> Result<PathBuf> {
        write(&self.data.join("demo"), &demo_name())
    }
}

/// Follows the example's content, so that a later version never clashes with a registered demo.
pub fn demo_name() -> String {
    format!("{EXAMPLE_NAME}-{}", &Digest::of(&FILES).0[..4])
}

fn write(folder: &Path, name: &str) -> Result<PathBuf> {
    let write = || {
        std::fs::create_dir_all(folder)?;
        FILES.iter().try_for_each(|(file, text)| {
            std::fs::write(folder.join(file), text.replace(EXAMPLE_NAME, name))
        })
    };
    write().with_context(|| format!("writing a study into {}", folder.display()))?;
    Ok(folder.join(STUDY))
}
