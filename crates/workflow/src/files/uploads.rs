//! Files from a browser, kept for a day so that previews need not send them again.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use spillway_prompt::read_text;
use spillway_study::{InputError, input_error, is_id, require};
use tempfile::TempDir;
use tokio::task::block_in_place;
use zip::ZipArchive;

use super::{MOST_FILES, files_in};
use crate::Lab;

const MOST_GIGABYTES: u64 = 20;
const MOST_TEXT_MEGABYTES: u64 = 20;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Its files are removed again unless it is finished.
pub struct Upload {
    folder: TempDir,
    current: Option<File>,
    files: usize,
    bytes: u64,
}

impl Upload {
    /// `path` may have folders in it, but cannot lead out of the upload.
    pub fn begin_file(&mut self, path: &str) -> Result<()> {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        require!(is_inside && !path.is_empty(), "{path:?} cannot be the name of a file");
        self.files += 1;
        require!(self.files <= MOST_FILES, "there are more than {MOST_FILES} files");
        let place = self.folder.path().join(path);
        require!(!place.exists(), "two files are named {path}");
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        self.current = Some(File::create(place)?);
        Ok(())
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        require!(
            self.bytes <= MOST_GIGABYTES * 1_000_000_000,
            "the files come to more than {MOST_GIGABYTES} GB"
        );
        self.current.iter_mut().try_for_each(|file| Ok(file.write_all(bytes)?))
    }

    /// Unpacks any zip archives, and gives the upload's id.
    pub fn finish(mut self) -> Result<String> {
        require!(self.files > 0, "no file was chosen");
        for name in files_in(self.folder.path())?.into_iter().filter(|name| is_zip(name)) {
            let archive = self.folder.path().join(&name);
            block_in_place(|| self.unpack(&archive))?;
            fs::remove_file(archive)?;
        }
        Ok(self.folder.keep().file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    fn unpack(&mut self, archive: &Path) -> Result<()> {
        let name = archive.file_name().unwrap_or_default().display();
        let damaged = |error: &dyn std::fmt::Display| {
            input_error!("{name} is not a sound zip archive: {error}")
        };
        let mut entries = ZipArchive::new(File::open(archive)?).map_err(|error| damaged(&error))?;
        let mut buffer = vec![0; 1 << 16];
        for index in 0..entries.len() {
            let mut entry = entries.by_index(index).map_err(|error| damaged(&error))?;
            let Some(path) = entry.enclosed_name().filter(|_| entry.is_file()) else { continue };
            self.begin_file(&path.to_string_lossy())?;
            while let read @ 1.. = entry.read(&mut buffer).map_err(|error| damaged(&error))? {
                self.append(&buffer[..read])?;
            }
        }
        Ok(())
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn is_zip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

impl Lab {
    pub fn begin_upload(&self) -> Result<Upload> {
        Ok(Upload { folder: self.scratch_folder()?, current: None, files: 0, bytes: 0 })
    }

    /// None unless `path` is a zip archive.
    pub(crate) fn unpacked(&self, path: &Path) -> Result<Option<Upload>> {
        require!(path.exists(), "there is no file or folder {}", path.display());
        let mut upload = is_zip(path).then(|| self.begin_upload()).transpose()?;
        upload.iter_mut().try_for_each(|upload| block_in_place(|| upload.unpack(path)))?;
        Ok(upload)
    }

    /// Also clears away those of earlier days.
    pub(super) fn scratch_folder(&self) -> Result<TempDir> {
        let uploads = self.data.join("uploads");
        fs::create_dir_all(&uploads)?;
        for entry in fs::read_dir(&uploads)?.flatten() {
            let age = entry.metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                // Another process may be at it too.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(tempfile::Builder::new().prefix("u").rand_bytes(16).tempdir_in(uploads)?)
    }

    pub fn upload_folder(&self, id: &str) -> Result<PathBuf> {
        let folder = self.data.join("uploads").join(id);
        require!(is_id(id) && folder.is_dir(), "those files are no longer here; choose them again");
        Ok(folder)
    }

    /// The name and text of an upload of one file.
    pub fn uploaded_text(&self, id: &str) -> Result<(String, String)> {
        let folder = self.upload_folder(id)?;
        let [file] = &files_in(&folder)?[..] else {
            return Err(input_error!("choose one file").into());
        };
        let (name, path) = (file.display().to_string(), folder.join(file));
        require_short(&name, path.metadata()?.len())?;
        Ok((name, read_text(&path).map_err(|error| without_folder(&error, &folder))?))
    }
}

/// For text that a page is to hold, whether it was pasted or uploaded.
pub fn require_short(name: &str, bytes: u64) -> Result<(), InputError> {
    require!(
        bytes <= MOST_TEXT_MEGABYTES * 1_000_000,
        "{name} is larger than {MOST_TEXT_MEGABYTES} MB"
    );
    Ok(())
}

/// Where an upload is kept means nothing to whoever sent it.
pub fn without_folder(error: &dyn std::fmt::Display, folder: &Path) -> InputError {
    InputError(format!("{error:#}").replace(&format!("{}/", folder.display()), ""))
}
