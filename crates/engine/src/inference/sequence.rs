use anyhow::{Result, ensure};
use spillway_prompt::ModelConfig;
use spillway_study::job::{Activation, Answer, Ask, Finish, Reply, Request, SlotRead, TokenRoles};

use super::PAGE;
use crate::kernels::Summary;

/// One request on its way to a reply.
pub struct Sequence<'a> {
    request: &'a Request,
    roles: &'a TokenRoles,
    /// What is to be fed, so far as it is known.
    pub tokens: Vec<u32>,
    /// The first position whose output is needed. What lies before it may come from other sequences.
    pub first_output: usize,
    /// Set when `tokens` no longer continue what was fed.
    pub rewound: bool,
    pub reply: Option<Reply>,
    own_slot: Option<(usize, SlotRead)>,
    /// An answer that waits for its read at the fixed slot.
    answered: Option<Answer>,
    scores: Vec<f32>,
    activations: Vec<(usize, Activation)>,
}

impl<'a> Sequence<'a> {
    pub fn new(request: &'a Request, roles: &'a TokenRoles, config: &ModelConfig) -> Result<Self> {
        let (prompt, later): (_, &[u32]) = match request {
            Request::Answer(ask) => (&ask.prompt, ask.fixed.as_deref().unwrap_or_default()),
            Request::Read { ids } => (ids, &[]),
            Request::Score { prompt, completion } => {
                ensure!(!completion.is_empty(), "there is no completion to score");
                (prompt, completion)
            }
            Request::Activations { prompt, layers } => {
                let exist = layers.iter().all(|&layer| layer < config.blocks);
                ensure!(exist && !layers.is_empty(), "the model has no blocks {layers:?}");
                (prompt, &[])
            }
        };
        ensure!(!prompt.is_empty(), "a prompt is empty");
        let mut ids = prompt.iter().chain(later).chain(&roles.markers).chain([&roles.eos]);
        ensure!(
            ids.all(|&id| (id as usize) < config.vocabulary),
            "an id is outside the vocabulary"
        );
        let mut tokens = prompt.clone();
        if let Request::Score { completion, .. } = request {
            tokens.extend(&completion[..completion.len() - 1]);
        }
        Ok(Self {
            request,
            roles,
            tokens,
            first_output: prompt.len() - 1,
            rewound: false,
            reply: None,
            own_slot: None,
            answered: None,
            scores: Vec::new(),
            activations: Vec::new(),
        })
    }

    /// The most pages that it may yet take, when `fed` of its tokens are in place.
    pub fn pages_to_come(&self, fed: usize) -> usize {
        let tokens = match self.request {
            Request::Answer(ask) if self.answered.is_none() => {
                ask.prompt.len()
                    + ask.cap
                    + ask.fixed.as_ref().map_or(0, |fixed| fixed.len() + PAGE)
            }
            _ => self.tokens.len(),
        };
        (tokens - fed).div_ceil(PAGE) + 1
    }

    /// The blocks whose output it wants in place of logits.
    pub fn layers(&self) -> &'a [usize] {
        match self.request {
            Request::Activations { layers, .. } => layers,
            _ => &[],
        }
    }

    /// The ids whose logits it needs at a position: the markers, then one more.
    pub fn picks(&self, position: usize) -> impl Iterator<Item = u32> {
        let last = match self.request {
            Request::Score { completion, .. } => completion[position - self.first_output],
            _ => self.roles.eos,
        };
        self.roles.markers.iter().copied().chain([last])
    }

    /// The seed of its next token, if that is to be drawn at random.
    pub fn draw(&self) -> Option<(u64, usize)> {
        let Request::Answer(ask) = self.request else { return None };
        Some((ask.seed.filter(|_| self.answered.is_none())?, self.tokens.len()))
    }

    pub fn record_activation(&mut self, block: usize, activation: Activation) {
        self.activations.push((block, activation));
        let find = |layer: &usize| self.activations.iter().find(|(block, _)| block == layer);
        let all: Option<Vec<_>> =
            self.layers().iter().map(|layer| Some(find(layer)?.1.clone())).collect();
        self.reply = all.map(Reply::Activations);
    }

    pub fn record_logits(&mut self, Summary { argmax, log_z, mut picked }: Summary) {
        let last = picked.pop().expect("`picks` is never empty");
        if let Request::Score { completion, .. } = self.request {
            self.scores.push(last - log_z);
            if self.scores.len() == completion.len() {
                self.reply = Some(Reply::Score(std::mem::take(&mut self.scores)));
            }
            return;
        }
        let read = SlotRead { z_markers: picked, z_eos: last, log_z, argmax };
        match (self.request, self.answered.take()) {
            (_, Some(answer)) => {
                self.reply = Some(Reply::Answer(Answer { fixed_read: Some(read), ..answer }))
            }
            (Request::Answer(ask), None) => self.generate(ask, read),
            _ => self.reply = Some(Reply::Read(read)),
        }
    }

    fn generate(&mut self, ask: &Ask, read: SlotRead) {
        let (next, generated) = (read.argmax, &self.tokens[ask.prompt.len()..]);
        let is_marker = |id: &u32| self.roles.markers.contains(id);
        let run = generated.iter().rev().take_while(|id| is_marker(id)).count();
        let finish = if self.roles.stops.contains(&next) {
            Finish::Stop
        } else if generated.len() >= ask.cap {
            Finish::Cap
        } else if ask.marker_run.is_some_and(|limit| run >= limit.max(1)) {
            Finish::MarkerRun
        } else {
            if is_marker(&next) {
                self.own_slot.get_or_insert((generated.len(), read));
            }
            self.tokens.push(next);
            return;
        };

        let ids = self.tokens.split_off(ask.prompt.len());
        let (slot, read) = self.own_slot.take().unwrap_or((ids.len(), read));
        let mut answer = Answer { ids, finish, slot, read, fixed_read: None };
        match &ask.fixed {
            Some(fixed) if fixed != answer.before_slot() => {
                // Read on from where the two answers part, while this one's pages are still held.
                self.tokens.extend(fixed);
                (self.first_output, self.rewound) = (self.tokens.len() - 1, true);
                self.answered = Some(answer);
            }
            same => {
                answer.fixed_read = same.as_ref().map(|_| answer.read.clone());
                self.reply = Some(Reply::Answer(answer));
            }
        }
    }
}
