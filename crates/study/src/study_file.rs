//! A study as `study.toml` and the lists beside it.

use serde::de::DeserializeOwned;

use crate::{Behaviour, InputError, Study, context_list, exchanges, input_error, require};

impl Study {
    /// Reads the study in `file`. `read` gives the text of that file and of those it names.
    pub fn read(
        file: &str,
        read: impl Fn(&str) -> Result<String, InputError>,
    ) -> Result<Self, InputError> {
        let text = read(file)?;
        let (mut study, given): (Self, toml::Value) =
            (parse_toml(file, &text)?, parse_toml(file, &text)?);
        let framed = study.framings.iter_mut().map(|framing| &mut framing.probes);
        for questions in
            [&mut study.probes, &mut study.training.questions].into_iter().chain(framed)
        {
            if let Some(file) = questions.file.take() {
                // A table's header and quotes would pass for questions.
                let is_text = file.to_lowercase().ends_with(".txt");
                require!(is_text, "{file}: give questions in a .txt file, one on each line");
                let text = read(&file)?;
                questions.items =
                    context_list::lines(&text).map(|(_, line)| line.to_owned()).collect();
            }
        }
        if let Some(file) = study.contexts.file.take() {
            study.contexts.items = context_list::read_whole(&file, &read(&file)?)?;
        }
        let taught = match &mut study.behaviour {
            Behaviour::Fact(fact) => Some(&mut fact.teach_rows),
            Behaviour::Marker(_) => None,
        };
        for rows in taught.into_iter().chain([&mut study.training.background]) {
            if let Some(file) = rows.file.take() {
                rows.items = exchanges::read(&file, &read(&file)?)?;
            }
        }
        study.apply_presets(|key| {
            key.split('.').try_fold(&given, |table, key| table.get(key)).is_none()
        });
        Ok(study)
    }

    /// The names and texts of the files that [`Self::read`] turns back into this study.
    pub fn to_files(&self) -> Result<[(&'static str, String); 2], toml::ser::Error> {
        const CONTEXTS: &str = "contexts.toml";
        let mut settings = toml::Table::try_from(self)?;
        let contexts = settings.insert("contexts".to_owned(), CONTEXTS.into());
        let contexts = toml::Table::from_iter(contexts.map(|list| ("contexts".to_owned(), list)));
        Ok([
            ("study.toml", toml::to_string_pretty(&settings)?),
            (CONTEXTS, toml::to_string_pretty(&contexts)?),
        ])
    }
}

/// Errors name the file and the line.
pub fn parse_toml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, InputError> {
    // A prompt over several lines must have the same tokens wherever the file was saved.
    let text = text.replace("\r\n", "\n");
    toml::from_str(&text).map_err(|error| input_error!("{file}: {}", error.to_string().trim_end()))
}
