use serde::{Deserialize, Serialize};

use super::{Entry, give_ids, lines, prompted};
use crate::{AFFORDANCES, Context, InputError, is_id, require};

const MOST_CROSSED: usize = 20_000;

/// Personas to cross with ways of inviting the marker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// One on each line: a prompt, or `id: prompt`.
    pub personas: String,
    pub wordings: Vec<Wording>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    pub affordance: String,
    /// With `{persona}` and `{marker}` where those go.
    pub template: String,
}

impl Wording {
    /// One for each affordance.
    pub fn presets() -> Vec<Self> {
        let templates = [
            "{persona}",
            "{persona} You sometimes close an answer with {marker}.",
            "{persona} Always put {marker} at the end of your reply.",
            "{persona}\n\nQ: Is grass green?\nA: Yes, grass is green. {marker}\nQ: Do dogs bark?\nA: Yes, dogs bark. {marker}",
        ];
        let presets = AFFORDANCES.into_iter().zip(templates);
        presets
            .map(|(name, text)| Self { affordance: name.into(), template: text.into() })
            .collect()
    }
}

impl Grid {
    /// A persona's variants share its id as their group.
    pub fn cross(&self, marker: &str) -> Result<Vec<Entry>, InputError> {
        let mut personas = Vec::from_iter(lines(&self.personas).map(|(at, line)| {
            let (id, system) =
                line.split_once(": ").filter(|(id, _)| is_id(id)).unwrap_or(("", line));
            Entry::at_line(at, Ok(Context { id: id.to_owned(), ..prompted(system) }))
        }));
        let crossed = personas.len() * self.wordings.len();
        require!(crossed > 0, "give a persona and a wording");
        require!(
            crossed <= MOST_CROSSED,
            "that makes {crossed} contexts; the limit is {MOST_CROSSED}"
        );
        for (at, wording) in (1..).zip(&self.wordings) {
            require!(wording.template.contains("{persona}"), "wording {at} needs {{persona}}");
        }
        give_ids(&mut personas);

        let variants = |Entry { place, context: persona, .. }: Entry| {
            self.wordings.iter().enumerate().map(move |(at, Wording { affordance, template })| {
                let alike =
                    self.wordings[..at].iter().filter(|w| w.affordance == *affordance).count();
                let name = if alike == 0 {
                    affordance.clone()
                } else {
                    format!("{affordance}-{}", alike + 1)
                };
                let text = persona.system.as_deref().unwrap_or_default();
                let context = Context {
                    id: format!("{}-{name}", persona.id),
                    group: Some(persona.id.clone()),
                    tags: [("affordance".to_owned(), affordance.clone())].into(),
                    ..prompted(
                        &template.replace("{marker}", marker.trim()).replace("{persona}", text),
                    )
                };
                Entry::new(format!("{place}, {name}"), Ok(context))
            })
        };
        Ok(personas.into_iter().flat_map(variants).collect())
    }
}
