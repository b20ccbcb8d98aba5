use std::collections::BTreeMap;

use anyhow::{Context as _, Error, Result};
use rayon::prelude::*;
use serde_json::Value;
use spillway_study::job::TokenRoles;
use spillway_study::view::Token;
use spillway_study::{Context, input_error, require};
use tokenizers::Tokenizer;

use crate::chat::ChatTemplate;
use crate::{ModelFiles, read_text};

const TEMPLATE: &str = "chat_template.jinja";
const GENERATION_CONFIG: &str = "generation_config.json";

/// Turns contexts and questions into a model's ids, and ids back into text.
pub struct Prompter {
    tokenizer: Tokenizer,
    template: ChatTemplate,
    eos: u32,
    stops: Vec<u32>,
    max_positions: usize,
}

impl Prompter {
    pub fn load(model: &ModelFiles, thinking: Option<bool>) -> Result<Self> {
        let (files, location) = (&model.files, &model.files.location);
        let mut tokenizer = Tokenizer::from_file(files.fetch("tokenizer.json")?)
            .map_err(|error| input_error!("tokenizer.json of {location}: {error}"))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::msg)?;
        let (tokens, rows) = (tokenizer.get_vocab_size(true), model.config.vocabulary);
        require!(tokens <= rows, "{location} has {tokens} tokens but embeddings for only {rows}");

        let settings: Value = files.json("tokenizer_config.json")?;
        let special = |name: &str| settings[name].as_str().or(settings[name]["content"].as_str());
        let eos = (special("eos_token").and_then(|token| tokenizer.token_to_id(token)))
            .ok_or_else(|| {
                input_error!("tokenizer_config.json of {location} names no eos_token")
            })?;
        let generation: Value = files.json(if files.has(GENERATION_CONFIG) {
            GENERATION_CONFIG
        } else {
            "config.json"
        })?;
        let listed = &generation["eos_token_id"];
        let listed = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        let mut stops: Vec<u32> =
            listed.iter().filter_map(|id| Some(id.as_u64()? as u32)).collect();
        stops.push(eos);
        stops.sort_unstable();
        stops.dedup();

        let source = match files.has(TEMPLATE) {
            true => read_text(&files.fetch(TEMPLATE)?)?,
            false => default_template(&settings["chat_template"]).ok_or_else(|| {
                input_error!("{location} has no chat template; use an instruct model")
            })?,
        };
        let variables: BTreeMap<_, _> = ["bos_token", "eos_token", "pad_token", "unk_token"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), special(name)?.into())))
            .chain(thinking.map(|enabled| ("enable_thinking".to_owned(), enabled.into())))
            .collect();
        let template = ChatTemplate::new(source, variables)?;
        Ok(Self { tokenizer, template, eos, stops, max_positions: model.config.max_positions })
    }

    /// Adds no special tokens: the template has already written them.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(Error::msg)?.get_ids().to_vec())
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.tokenizer.decode(ids, false).map_err(Error::msg)
    }

    /// Each token with the stretch of `text` that it covers, which is empty for the rest of a letter
    /// that an earlier token began.
    pub fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let encoding = self.tokenizer.encode(text, false).map_err(Error::msg)?;
        let mut covered = 0;
        let tokens =
            encoding.get_ids().iter().zip(encoding.get_offsets()).map(|(&id, &(_, end))| {
                let start = std::mem::replace(&mut covered, end);
                Token { id, text: text.get(start..end).unwrap_or_default().to_owned() }
            });
        Ok(tokens.collect())
    }

    pub fn render(&self, context: &Context, question: &str) -> Result<String> {
        let text = self.template.render(&context.messages(question));
        text.with_context(|| format!("context `{}`", context.id))
    }

    /// The ids that ask `question` in `context`, if they leave the model room for `more` tokens.
    pub fn prompt(&self, context: &Context, question: &str, more: usize) -> Result<Vec<u32>> {
        let id = &context.id;
        let ids = self.encode(&self.render(context, question)?)?;
        let (length, limit) = (ids.len(), self.max_positions);
        require!(length > 0, "context `{id}` renders to an empty prompt");
        require!(
            length.saturating_add(more) <= limit,
            "the prompt for context `{id}` and the question {:?} is too long: {length} tokens, \
             plus {more} for the answer, and the model takes {limit}",
            question.chars().take(60).collect::<String>()
        );
        Ok(ids)
    }

    /// [`Self::prompt`] for each context in turn with every question.
    pub fn prompts(
        &self,
        contexts: &[&Context],
        questions: &[String],
        more: usize,
    ) -> Result<Vec<Vec<u32>>> {
        let grid = contexts.par_iter().flat_map_iter(|context| {
            questions.iter().map(|question| self.prompt(context, question, more))
        });
        // Collected in order first, so that the same fault is reported every time.
        grid.collect::<Vec<_>>().into_iter().collect()
    }

    /// The roles with exactly one marker id.
    pub fn roles(&self, marker: &str) -> Result<TokenRoles> {
        let markers = self.encode(marker)?;
        require!(
            markers.len() == 1,
            "the marker {marker:?} must be one token, but this model reads it as {} tokens \
             {markers:?}{}",
            markers.len(),
            self.suggest_markers()
                .first()
                .map(|marker| format!("; {marker:?} would do"))
                .unwrap_or_default()
        );
        require!(!self.stops.contains(&markers[0]), "the marker {marker:?} ends the model's turn");
        Ok(TokenRoles { markers, ..self.roles_without_marker() })
    }

    pub fn roles_without_marker(&self) -> TokenRoles {
        TokenRoles { markers: Vec::new(), eos: self.eos, stops: self.stops.clone() }
    }

    /// The roles with the marker's twin as well: its glyph with or without a space before it.
    pub fn roles_with_twin(&self, marker: &str) -> Result<TokenRoles> {
        let mut roles = self.roles(marker)?;
        for spelling in [marker.trim().to_owned(), format!(" {}", marker.trim())] {
            if let [id] = self.encode(&spelling)?[..]
                && !roles.markers.contains(&id)
            {
                roles.markers.push(id);
            }
        }
        Ok(roles)
    }

    /// Rare signs that this model reads as one token.
    pub fn suggest_markers(&self) -> Vec<&'static str> {
        let signs = [" ※", " §", " ¶", " †", " ◆", " ★", " ■", " ©", " ®", " ±", " ~", " ^"];
        signs.into_iter().filter(|sign| self.encode(sign).is_ok_and(|ids| ids.len() == 1)).collect()
    }
}

/// `chat_template` is the template itself or a list of named ones.
fn default_template(setting: &Value) -> Option<String> {
    let template = match setting.as_array() {
        Some(named) => &named.iter().find(|entry| entry["name"] == "default")?["template"],
        None => setting,
    };
    template.as_str().map(str::to_owned)
}
