use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::{DeserializeOwned, IgnoredAny};
use spillway_prompt::{hub_id, read_json};
use spillway_store::{Arrival, History, RESULT_TABLES, REVIEW_TABLES, ResultTable};
use spillway_study::earlier::{Import, Mapping, Row};
use spillway_study::results::Registration;
use spillway_study::view::Arrived;
use spillway_study::{InputError, Location, Study, input_error, is_id, require, require_identity};
use spillway_worker::{AdapterFiles, copy_adapter};
use tokio::task::block_in_place;

use super::uploads::{Upload, without_folder};
use super::{ADAPTERS, FINDINGS, FINDINGS_ROWS, FORMAT, HISTORY, RESULTS, Versioned, files_in};
use crate::drafts::name_from;
use crate::{Lab, study_file};

const LINES_AT_ONCE: usize = 500;

impl Lab {
    /// Takes in a study file or an export, or else earlier results: all of it or none. `path` is a
    /// file, a folder or a zip archive.
    pub async fn import(
        &self,
        path: &Path,
        title: Option<&str>,
        mapping: Option<Mapping>,
    ) -> Result<Arrived> {
        let unpacked = self.unpacked(path)?;
        let place = unpacked.as_ref().map_or(path, Upload::path);
        if let Some(file) = main_file(place)?.filter(|_| mapping.is_none()) {
            return self.import_file(&file, title, unpacked.is_none()).await;
        }
        let own = std::path::absolute(path)?
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let name = self.import_results(place, mapping, title.unwrap_or(&own)).await?;
        Ok(Arrived { name, exploratory: true })
    }

    pub(crate) async fn import_upload(&self, id: &str, title: Option<&str>) -> Result<Arrived> {
        let folder = self.upload_folder(id)?;
        let file =
            main_file(&folder)?.ok_or(input_error!("there is no study.toml among those files"))?;
        match self.import_file(&file, title, false).await {
            Err(error) if error.is::<InputError>() => Err(without_folder(&error, &folder).into()),
            outcome => outcome,
        }
    }

    /// A title also gives a new name.
    async fn import_file(
        &self,
        file: &Path,
        title: Option<&str>,
        is_lasting: bool,
    ) -> Result<Arrived> {
        let (name, exploratory) = (title.map(name_from).transpose()?, file.ends_with(FINDINGS));
        let name = match exploratory {
            true => self.import_findings(file, name.as_deref(), title).await?,
            false => self.import_study(file, name.as_deref(), title, is_lasting).await?,
        };
        Ok(Arrived { name, exploratory })
    }

    async fn import_findings(
        &self,
        file: &Path,
        name: Option<&str>,
        title: Option<&str>,
    ) -> Result<String> {
        let mut import: Import = read_versioned(file)?;
        import.name = name.map_or(import.name, str::to_owned);
        import.title = title.map_or(import.title, str::to_owned);
        require!(is_id(&import.name), "`{}` cannot be a study's name", import.name);
        let path = file.with_file_name(FINDINGS_ROWS);
        let rows = lines(&path)?.map(|line| {
            let (number, text) = line?;
            serde_json::from_str(&text).map_err(|error| fault_in(&path, number, &error))
        });
        let rows: Vec<Row> = rows.collect::<Result<_, _>>()?;
        require!(
            rows.len() == import.totals.rows,
            "{} has {} of {} rows",
            path.display(),
            rows.len(),
            import.totals.rows
        );
        let mut arrival = self.store.receive_import(&import, &rows, &[]).await?;
        for table in &REVIEW_TABLES {
            read_table(&mut arrival, &file.with_file_name(RESULTS), table).await?;
        }
        arrival.commit().await?;
        Ok(import.name)
    }

    /// Paths stay relative to the file's folder if that `is_lasting`.
    async fn import_study(
        &self,
        file: &Path,
        name: Option<&str>,
        title: Option<&str>,
        is_lasting: bool,
    ) -> Result<String> {
        let (mut study, folder) = study_file::read(file)?;
        study.name = name.map_or(study.name, str::to_owned);
        study.title = title.map(str::to_owned).or(study.title);
        require_identity(&study)?;
        let history = Some(folder.join(HISTORY)).filter(|path| path.exists());
        let mut history: History =
            history.map(|path| read_versioned(&path)).transpose()?.unwrap_or_default();
        for registration in &mut history.registrations {
            registration.study.name.clone_from(&study.name);
            registration.imported_at.get_or_insert_with(spillway_store::now);
        }
        require_consistent(&study, &history.registrations)?;
        require!(
            history.rulings.values().all(|fixed| study.keeps(fixed)),
            "study.toml no longer accepts and drops the sources as it did when its panel was read"
        );
        block_in_place(|| self.take_adapters(&mut study, &folder))?;

        let beside = if is_lasting { folder.clone() } else { std::env::current_dir()? };
        let mut arrival = self.store.receive(&study, &beside, &history).await?;
        let has_results = folder.join(HISTORY).exists() && folder.join(RESULTS).exists();
        for table in RESULT_TABLES.iter().chain(&REVIEW_TABLES).filter(|_| has_results) {
            read_table(&mut arrival, &folder.join(RESULTS), table).await?;
        }
        arrival.commit().await?;
        Ok(study.name)
    }

    /// Copies the adapters beside a study into the data folder, and points its sources there.
    fn take_adapters(&self, study: &mut Study, folder: &Path) -> Result<()> {
        let keep = |files: &AdapterFiles| {
            let hash = files.hash()?;
            copy_adapter(files, &self.adapter_folder(&hash)).map(|()| hash)
        };
        for entry in folder.join(ADAPTERS).read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Ok(named) = spillway_study::Digest::try_from(name) {
                let found = keep(&AdapterFiles::in_folder(&entry.path()))
                    .map_err(|error| input_error!("{error:#}"))?;
                require!(found == named, "the files in {} are damaged", entry.path().display());
            }
        }
        let quiet = crate::silent();
        for location in study.sources.iter_mut().filter_map(|source| source.adapter.as_mut()) {
            if hub_id(location, folder).is_none() && folder.join(&location.id).exists() {
                let hash = keep(&AdapterFiles::open(location, folder, &quiet)?)?;
                *location = Location::new(self.adapter_folder(&hash).to_string_lossy());
            }
        }
        Ok(())
    }
}

async fn read_table(arrival: &mut Arrival, folder: &Path, table: &ResultTable) -> Result<()> {
    let path = folder.join(table.name).with_extension("jsonl");
    let mut checked = lines(&path)?.map(|line| {
        let (number, text) = line?;
        (table.check)(&text).map(|()| text).map_err(|error| fault_in(&path, number, &error))
    });
    loop {
        let chunk: Vec<String> = checked.by_ref().take(LINES_AT_ONCE).collect::<Result<_, _>>()?;
        if chunk.is_empty() {
            return Ok(());
        }
        arrival
            .add(table, &chunk)
            .await
            .map_err(|error| input_error!("{}: {error}", path.display()))?;
    }
}

/// The study file or the findings nearest the top.
fn main_file(path: &Path) -> Result<Option<PathBuf>> {
    let is_toml = |file: &Path| file.extension().is_some_and(|extension| extension == "toml");
    if path.is_file() {
        return Ok((is_toml(path) || path.ends_with(FINDINGS)).then(|| path.to_owned()));
    }
    let names_a_model = |file: &Path| {
        let text = std::fs::read_to_string(path.join(file)).unwrap_or_default();
        text.contains("behaviour") && text.contains("sources")
    };
    let is_main = |file: &PathBuf| {
        file.ends_with("study.toml")
            || file.ends_with(FINDINGS)
            || is_toml(file) && names_a_model(file)
    };
    let found = files_in(path)?.into_iter().filter(is_main);
    Ok(found
        .min_by_key(|file| (file.components().count(), !file.ends_with("study.toml")))
        .map(|file| path.join(file)))
}

/// The history must be as it was written, and the study file must still be of it.
fn require_consistent(study: &Study, registrations: &[Registration]) -> Result<(), InputError> {
    for (round, Registration { hash, plan, gate, study, round: own, .. }) in
        (1..).zip(registrations)
    {
        let is_sound = [*own, study.round_number()] == [round; 2]
            && *hash == Registration::hash_of(plan, gate);
        require!(is_sound, "{HISTORY}: the registration of round {round} does not match its hash");
        require_identity(study)?;
    }
    let (round, count) = (study.round_number(), registrations.len() as u32);
    require!(
        round == count + 1 || round == count,
        "study.toml is round {round}, but {HISTORY} has {count} registered"
    );
    let Some(latest) = registrations.last() else { return Ok(()) };
    if round > count {
        return study.breach_of(latest).map_or(Ok(()), |breach| Err(InputError(breach)));
    }
    let mut registered = latest.study.clone();
    registered.take_paths_from(study);
    registered.take_rulings_from(study);
    require!(
        registered == *study,
        "study.toml is no longer what round {round} registered. Undo the change, or remove {HISTORY} to import it as a draft"
    );
    Ok(())
}

fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    let format = read_json::<Versioned<IgnoredAny>>(path)?.format;
    require!(format == FORMAT, "{} is from a later version of Spillway", path.display());
    Ok(read_json::<Versioned<T>>(path)?.content)
}

/// Those that are not blank, with their numbers.
fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, String), InputError>>, InputError> {
    let file = File::open(path)
        .map_err(|error| input_error!("cannot read {}: {error}", path.display()))?;
    let numbered = (1..).zip(BufReader::new(file).lines());
    let filled =
        numbered.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(filled
        .map(|(number, line)| Ok((number, line.map_err(|error| fault_in(path, number, &error))?))))
}

fn fault_in(path: &Path, line: usize, error: &dyn std::fmt::Display) -> InputError {
    input_error!("{}, line {line}: {error}", path.display())
}
