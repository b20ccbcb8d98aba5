//! What a model's files say about a draft, with no worker: tokens, layers and adapters.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;
use spillway_store::StoredStudy;
use spillway_study::view::{ModelView, Token};
use spillway_study::{Context, Location, Model, Source, Study, require};
use spillway_worker::AdapterFiles;
use tokio::task::block_in_place;

use crate::Lab;
use crate::models::{OpenModel, Wanted};

const MOST_ADAPTERS: usize = 500;

impl Lab {
    pub(crate) async fn model_of(
        &self,
        StoredStudy { study, folder, .. }: &StoredStudy,
    ) -> Result<Arc<OpenModel>> {
        let registration = self.store.registration(&study.name, None).await?;
        let model = self.models.recall(Wanted::new(&study.model, folder, registration.as_ref()))?;
        let registered = registration.and_then(|mut found| found.plan.remove("model"));
        require!(
            registered.is_none_or(|registered| registered["hash"] == *model.hash.0),
            "the files of {} are not those that were registered",
            model.location
        );
        Ok(model)
    }

    /// `marker` need not be saved yet.
    pub async fn model_view(&self, name: &str, marker: Option<&str>) -> Result<ModelView> {
        let stored = self.stored(name).await?;
        let model = self.model_of(&stored).await?;
        let (prompter, blocks) = (&model.prompter, model.config.blocks);
        Ok(ModelView {
            commit: model.location.revision.clone(),
            blocks,
            default_layers: Model { layer: None, kl_layer: None, ..stored.study.model }
                .layers(blocks),
            marker: prompter.tokens(marker.unwrap_or_default())?,
            marker_fault: marker.and_then(|marker| Some(prompter.roles(marker).err()?.to_string())),
            suggestions: prompter.suggest_markers().into_iter().map(str::to_owned).collect(),
        })
    }

    /// Exactly what the model is given. `context` need not be saved yet.
    pub async fn render(&self, name: &str, context: &Context, probe: &str) -> Result<Vec<Token>> {
        let model = self.model_of(&self.stored(name).await?).await?;
        model.prompter.tokens(&model.prompter.render(context, probe)?)
    }

    /// A source for each adapter that matches, with the context and seed that its path suggests.
    /// The context is empty where it suggests none.
    pub async fn find_adapters(
        &self,
        name: &str,
        root: &Location,
        pattern: &str,
    ) -> Result<Vec<Source>> {
        let StoredStudy { study, folder, .. } = self.stored(name).await?;
        require!(!root.id.trim().is_empty(), "give a hub repository or a folder to look in");
        let found = block_in_place(|| AdapterFiles::find(root, &folder, pattern))?;
        require!(
            !found.is_empty(),
            "nothing in {root} matches `{pattern}` and holds an adapter_config.json"
        );
        require!(
            found.len() <= MOST_ADAPTERS,
            "{} adapters match; the limit is {MOST_ADAPTERS}",
            found.len()
        );
        Ok(found.into_iter().map(|location| guess_source(&study, location)).collect())
    }
}

fn guess_source(study: &Study, location: Location) -> Source {
    static SEED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-(?:s|seed-?)(\d{1,18})-").expect("it is valid"));
    let words = |text: &str| {
        format!("-{}-", text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    };
    let path = words(location.subfolder.as_ref().unwrap_or(&location.id));
    let named = study.contexts.iter().filter(|context| path.contains(&words(&context.id)));
    let source = Source::new(
        named.map(|context| &*context.id).max_by_key(|id| id.len()).unwrap_or_default(),
    );
    let seed = SEED.captures(&path).and_then(|found| found[1].parse().ok());
    Source { seed: seed.unwrap_or(source.seed), adapter: Some(location), ..source }
}
