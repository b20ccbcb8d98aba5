use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::GlobBuilder;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::repository::{RepoTreeEntry, RepoTypeModel};
use hf_hub::{HFClientSync, HFError, HFRepositorySync};
use serde::de::DeserializeOwned;
use sha1::Sha1;
use sha2::{Digest as _, Sha256};
use spillway_study::{Digest, InputError, Location, Progress, input_error, require};
use walkdir::WalkDir;

const DEEPEST: usize = 12;
const MOST_SEARCHED: usize = 200_000;

/// Hears how long work is going.
pub type Report = Arc<dyn Fn(Progress) + Send + Sync>;

/// The files of a model or an adapter, in a folder or on the hub at one commit.
pub struct Files {
    /// An absolute folder, or a hub id with its commit.
    pub location: Location,
    /// The folder itself, or the hub cache's snapshot of it.
    folder: PathBuf,
    hub: Option<Hub>,
}

struct Hub {
    repository: HFRepositorySync<RepoTypeModel>,
    /// Paths in the repository, each large file with its fingerprint.
    listing: BTreeMap<String, Option<String>>,
    report: Report,
}

impl Files {
    /// Finds `location`, which must hold the file `anchor`. Folders are relative to `beside`.
    pub fn open(location: &Location, beside: &Path, anchor: &str, report: &Report) -> Result<Self> {
        let root = beside.join(&location.id);
        if let Some((owner, name)) = hub_id(location, beside) {
            return Self::on_hub(location, owner, name, anchor, report);
        }
        let folder = root.join(location.subfolder.as_deref().unwrap_or_default());
        require!(folder.is_dir(), "there is no folder {} (a hub id is owner/name)", root.display());
        require!(location.revision.is_none(), "{location} is a folder, so it has no revision");
        let folder = folder.canonicalize()?;
        let files = Self { location: Location::new(folder.to_string_lossy()), folder, hub: None };
        files.fetch(anchor)?;
        Ok(files)
    }

    /// The folders under `root` that match `pattern`, such as `adapters/run7-*`, and hold `anchor`.
    pub fn find(
        root: &Location,
        beside: &Path,
        pattern: &str,
        anchor: &str,
    ) -> Result<Vec<Location>> {
        let pattern = [pattern.trim_matches('/'), anchor].join("/");
        let pattern = pattern.trim_start_matches('/');
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| input_error!("{error}"))?.compile_matcher();
        let mut paths: Vec<PathBuf> = match hub_id(root, beside) {
            Some((owner, name)) => {
                let repository = HFClientSync::new()?.model(owner, name);
                let listing = repository.list_tree().maybe_revision(root.revision.clone());
                let entries = listing.recursive(true).send().map_err(|e| explain(e, root))?;
                let files = entries.into_iter().filter_map(|entry| match entry {
                    RepoTreeEntry::File { path, .. } => Some(path.into()),
                    RepoTreeEntry::Directory { .. } => None,
                });
                files.collect()
            }
            None => {
                let folder = beside.join(&root.id);
                require!(
                    folder.is_dir(),
                    "there is no folder {} (a hub id is owner/name)",
                    folder.display()
                );
                let depth =
                    if pattern.contains("**") { DEEPEST } else { pattern.split('/').count() };
                let entries = WalkDir::new(&folder).follow_links(true).max_depth(depth).into_iter();
                let entries = Vec::from_iter(entries.flatten().take(MOST_SEARCHED + 1));
                require!(
                    entries.len() <= MOST_SEARCHED,
                    "{} holds too many files to search; name a folder inside it",
                    folder.display()
                );
                entries
                    .iter()
                    .filter_map(|e| Some(e.path().strip_prefix(&folder).ok()?.to_owned()))
                    .collect()
            }
        };
        paths.retain(|path| glob.is_match(path));
        paths.sort();
        let location = |path: PathBuf| {
            let subfolder = path.parent().map(|folder| folder.to_string_lossy().into_owned());
            Location { subfolder: subfolder.filter(|folder| !folder.is_empty()), ..root.clone() }
        };
        Ok(paths.into_iter().map(location).collect())
    }

    fn on_hub(
        location: &Location,
        owner: &str,
        name: &str,
        anchor: &str,
        report: &Report,
    ) -> Result<Self> {
        let repository = HFClientSync::new()?.model(owner, name);
        let anchor = path_in_repository(location, anchor);
        let download = repository.download_file().filename(&anchor);
        let cached = (download.maybe_revision(location.revision.clone()).send())
            .map_err(|error| explain(error, location))?;
        // The cache keeps each commit's files under `snapshots/<commit>/`.
        let snapshot = cached.ancestors().nth(Path::new(&anchor).components().count());
        let commit = snapshot.and_then(Path::file_name).context("the hub cache has no snapshot")?;
        let commit = commit.to_string_lossy().into_owned();

        let hub = match repository.list_tree().revision(&commit).recursive(true).send() {
            Ok(entries) => {
                let files = entries.into_iter().filter_map(|entry| match entry {
                    RepoTreeEntry::File { path, lfs, oid, .. } => Some((path, lfs.map(|_| oid))),
                    RepoTreeEntry::Directory { .. } => None,
                });
                Some(Hub { listing: files.collect(), repository, report: report.clone() })
            }
            // With no network, what is cached has to do.
            Err(HFError::Request { .. }) => None,
            Err(error) => return Err(explain(error, location)),
        };
        let folder = cached.parent().context("the hub cache has no snapshot")?.to_owned();
        Ok(Self { location: Location { revision: Some(commit), ..location.clone() }, folder, hub })
    }

    pub fn has(&self, name: &str) -> bool {
        match &self.hub {
            Some(hub) => hub.listing.contains_key(&path_in_repository(&self.location, name)),
            None => self.folder.join(name).is_file(),
        }
    }

    /// The file's path on this machine, downloading it first if need be.
    pub fn fetch(&self, name: &str) -> Result<PathBuf> {
        require!(self.has(name), "{} has no file {name}", self.location);
        let Some(hub) = &self.hub else { return Ok(self.folder.join(name)) };
        let activity = format!("Downloading {name} of {}", self.location);
        (hub.repository.download_file())
            .filename(path_in_repository(&self.location, name))
            .maybe_revision(self.location.revision.clone())
            .progress(Download { activity, report: hub.report.clone() })
            .send()
            .map_err(|error| explain(error, &self.location))
    }

    /// Names a file's content as the hub's listing does, so that large files need no download:
    /// by the git id of its LFS pointer, which holds its SHA-256 and size.
    pub fn fingerprint(&self, name: &str) -> Result<String> {
        let path = path_in_repository(&self.location, name);
        if let Some(listed) = self.hub.as_ref().and_then(|hub| hub.listing.get(&path)?.clone()) {
            return Ok(listed);
        }
        let file = self.fetch(name)?;
        let (hash, size) = (hash_file(&file)?, file.metadata()?.len());
        let pointer =
            format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize {size}\n");
        Ok(hex::encode(Sha1::digest(format!("blob {}\0{pointer}", pointer.len()))))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        Ok(read_json(&self.fetch(name)?)?)
    }
}

/// The owner and name, unless the location is a folder.
pub fn hub_id<'a>(location: &'a Location, beside: &Path) -> Option<(&'a str, &'a str)> {
    let (owner, name) = location.id.split_once('/')?;
    // A mistyped folder must not fetch a stranger's repository of that name.
    (!owner.is_empty() && !name.contains('/') && !beside.join(owner).exists())
        .then_some((owner, name))
}

fn path_in_repository(location: &Location, name: &str) -> String {
    match &location.subfolder {
        Some(subfolder) => format!("{}/{name}", subfolder.trim_matches('/')),
        None => name.to_owned(),
    }
}

fn explain(error: HFError, location: &Location) -> anyhow::Error {
    match error {
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } | HFError::RepoNotFound { .. } => {
            let advice = "check the id; if it is private or gated, set HF_TOKEN";
            input_error!("{location} is neither a folder nor open to you on the hub: {advice}")
                .into()
        }
        HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. } => {
            input_error!("{location} on the hub: {error}").into()
        }
        error => anyhow::anyhow!("could not fetch {location} from the hub: {error}"),
    }
}

struct Download {
    activity: String,
    report: Report,
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let (done, total) = match event {
            DownloadEvent::Progress { files } if !files.is_empty() => {
                (files[0].bytes_completed, files[0].total_bytes)
            }
            DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. } => {
                (*bytes_completed, *total_bytes)
            }
            _ => return,
        };
        (self.report)(Progress::new(&self.activity, done / 1_000_000, total / 1_000_000, "MB"));
    }
}

pub fn hash_file(path: &Path) -> Result<Digest> {
    let file = std::fs::File::open(path).with_context(|| format!("opening {}", path.display()))?;
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 20, file), Sha256::new());
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(Digest(hex::encode(hasher.finalize())))
}

/// A user's UTF-8 file, without a byte-order mark.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    let bytes = std::fs::read(path)
        .map_err(|error| input_error!("cannot read {}: {error}", path.display()))?;
    let is_workbook = path
        .extension()
        .is_some_and(|own| ["xlsx", "xls", "ods"].iter().any(|e| own.eq_ignore_ascii_case(e)));
    require!(!is_workbook, "{} is a workbook; save its sheet as CSV UTF-8", path.display());
    let (text, _, garbled) = encoding_rs::UTF_8.decode(&bytes);
    require!(!garbled, "{} is not UTF-8 text; save it as that", path.display());
    Ok(text.into_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| input_error!("{}: {error}", path.display()))
}
