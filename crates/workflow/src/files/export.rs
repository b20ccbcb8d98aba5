use std::fs::{self, File};
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use spillway_prompt::hub_id;
use spillway_store::{RESULT_TABLES, REVIEW_TABLES, ResultTable, StoredStudy};
use spillway_study::{Location, require};
use spillway_worker::{AdapterFiles, copy_adapter};
use tokio::task::block_in_place;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{ADAPTERS, FINDINGS, FINDINGS_ROWS, FORMAT, HISTORY, RESULTS, Versioned, files_in};
use crate::Lab;

impl Lab {
    pub async fn export(&self, name: &str, folder: &Path, with_results: bool) -> Result<()> {
        let write = async |inside: &Path| self.write_export(name, inside, with_results).await;
        self.store.mark_filed(name, write_folder(folder, write).await?).await
    }

    /// The same folder in a zip archive, which is gone once it is closed.
    pub async fn export_zip(&self, name: &str, with_results: bool) -> Result<File> {
        let scratch = self.scratch_folder()?;
        self.write_export(name, &scratch.path().join("export"), with_results).await?;
        block_in_place(|| {
            let (mut archive, folder) =
                (ZipWriter::new(tempfile::tempfile_in(&self.data)?), scratch.path().join("export"));
            for file in files_in(&folder)? {
                let mut content = File::open(folder.join(&file))?;
                let is_large = content.metadata()?.len() > u64::from(u32::MAX / 2);
                let options =
                    SimpleFileOptions::default().compression_level(Some(1)).large_file(is_large);
                archive.start_file_from_path(Path::new(name).join(file), options)?;
                std::io::copy(&mut content, &mut archive)?;
            }
            let mut file = archive.finish()?;
            file.rewind()?;
            Ok(file)
        })
    }

    /// Gives the version that it wrote.
    async fn write_export(&self, name: &str, out: &Path, with_results: bool) -> Result<i64> {
        fs::create_dir(out)?;
        if let Some(import) = self.store.import(name).await? {
            write_versioned(&out.join(FINDINGS), &import)?;
            let mut lines = BufWriter::new(File::create(out.join(FINDINGS_ROWS))?);
            for row in self.store.imported_rows(name).await? {
                writeln!(lines, "{}", serde_json::to_string(&row)?)?;
            }
            lines.flush()?;
            return self.write_tables(name, out, REVIEW_TABLES.iter()).await.map(|()| 0);
        }

        let StoredStudy { mut study, folder, version, .. } = self.stored(name).await?;
        if hub_id(&study.model.location(), &folder).is_none() {
            study.model.id = folder.join(&study.model.id).to_string_lossy().into_owned();
        }
        let quiet = crate::silent();
        for location in study.sources.iter_mut().filter_map(|source| source.adapter.as_mut()) {
            if hub_id(location, &folder).is_none() {
                let files = AdapterFiles::open(location, &folder, &quiet)?;
                let place = format!("{ADAPTERS}/{}", block_in_place(|| files.hash())?);
                copy_adapter(&files, &out.join(&place))?;
                *location = Location::new(place);
            }
        }
        for (file, text) in study.to_files()? {
            fs::write(out.join(file), text)?;
        }
        write_versioned(&out.join(HISTORY), &self.store.history(name).await?)?;
        if !with_results {
            return Ok(version);
        }

        self.write_tables(name, out, RESULT_TABLES.iter().chain(&REVIEW_TABLES)).await?;
        for hash in self.store.trained_adapters(name).await? {
            let kept = Some(self.adapter_folder(&hash)).filter(|kept| kept.exists());
            kept.map_or(Ok(()), |kept| {
                copy_adapter(&AdapterFiles::in_folder(&kept), &out.join(ADAPTERS).join(&hash.0))
            })?;
        }
        Ok(version)
    }

    async fn write_tables(
        &self,
        name: &str,
        out: &Path,
        tables: impl Iterator<Item = &ResultTable>,
    ) -> Result<()> {
        fs::create_dir(out.join(RESULTS))?;
        for table in tables {
            let file = File::create(out.join(RESULTS).join(table.name).with_extension("jsonl"))?;
            self.store.write_results(name, table, BufWriter::new(file)).await?;
        }
        Ok(())
    }
}

/// The folder appears whole or not at all, and never in place of one that holds anything. `write` makes it.
pub(crate) async fn write_folder<T>(
    folder: &Path,
    write: impl AsyncFnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let folder = std::path::absolute(folder)?;
    let is_free =
        !folder.exists() || folder.read_dir().is_ok_and(|mut files| files.next().is_none());
    require!(
        is_free,
        "{} already holds something; choose an empty or a new folder",
        folder.display()
    );
    let parent = folder.parent().unwrap_or(&folder);
    let made = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
    let draft = made.with_context(|| format!("writing into {}", parent.display()))?;
    let inside = draft.path().join("export");
    let outcome = write(&inside).await?;
    fs::rename(inside, &folder).with_context(|| format!("writing {}", folder.display()))?;
    Ok(outcome)
}

fn write_versioned(path: &Path, content: &impl Serialize) -> Result<()> {
    Ok(fs::write(path, serde_json::to_vec_pretty(&Versioned { format: FORMAT, content })?)?)
}
