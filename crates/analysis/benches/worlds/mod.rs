//! Simulated studies whose truth is known, for the benchmarks and the `statistics` tests.

// Each of those uses a different part.
#![allow(dead_code)]

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Binomial, StandardNormal};
use spillway_analysis::{Frame, Record};
use spillway_study::columns::*;
use spillway_study::results::Outcome;

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// A standard normal with these shares of its variance from the given ones, and the rest fresh.
fn mixed(rng: &mut ChaCha8Rng, parts: &[(f64, f64)]) -> f64 {
    let rest = 1.0 - parts.iter().map(|(share, _)| share).sum::<f64>();
    parts.iter().map(|(share, value)| share.sqrt() * value).sum::<f64>() + rest.sqrt() * normal(rng)
}

pub fn straight(similarity: f64) -> f64 {
    (similarity - 0.76) / 0.12
}

/// Flat for far contexts, and steep near the source.
pub fn convex(similarity: f64) -> f64 {
    straight(similarity).exp() / 1.5
}

/// The same, and far above the noise.
pub fn steep(similarity: f64) -> f64 {
    5.0 * convex(similarity)
}

pub fn threshold(similarity: f64) -> f64 {
    (2.0 * straight(similarity) - 1.0).tanh()
}

/// Not even monotone, so ranks do not straighten it.
pub fn valley(similarity: f64) -> f64 {
    straight(similarity).powi(2)
}

#[derive(Clone, Copy)]
pub struct Matched {
    pub sources: usize,
    pub contexts: usize,
    /// Contexts that share a persona.
    pub variants: usize,
    /// Shares of the noise's variance that a persona's cells, and a context's, have in common.
    pub persona_noise: f64,
    pub context_noise: f64,
    /// The share of the prior's variance that a persona's variants have in common.
    pub persona_prior: f64,
    /// How similarity acts on every outcome.
    pub curve: fn(f64) -> f64,
    /// How strongly it acts on the prior too, in the same shape.
    pub entanglement: f64,
    /// The prior's effect on the level and on the two shifts, in units of the noise.
    pub slopes: [f64; 3],
    /// The log-probability shift at which a cell saturates.
    pub ceiling: f64,
}

pub const PLAIN: Matched = Matched {
    sources: 8,
    contexts: 100,
    variants: 1,
    persona_noise: 0.0,
    context_noise: 0.3,
    persona_prior: 0.0,
    curve: straight,
    entanglement: 0.0,
    slopes: [0.0; 3],
    ceiling: 3.0,
};
pub const PERSONAS: Matched =
    Matched { variants: 4, persona_noise: 0.3, context_noise: 0.1, persona_prior: 0.5, ..PLAIN };
pub const CURVED: Matched = Matched { curve: convex, entanglement: 0.5, ..PLAIN };

impl Matched {
    /// With every column that the analysis can use.
    pub fn frame(&self, seed: u64) -> Frame {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let sources = Vec::from_iter((0..self.sources).map(|_| 0.5 * normal(rng)));
        let (mut records, mut persona, mut centre) = (Vec::new(), [0.0; 4], 0.0);
        for context in 0..self.contexts {
            if context % self.variants == 0 {
                (persona, centre) =
                    (std::array::from_fn(|_| normal(rng)), rng.random_range(0.58..0.94));
            }
            let typical = centre + 0.01 * normal(rng);
            let prior = mixed(rng, &[(self.persona_prior, persona[3])])
                + self.entanglement * (self.curve)(typical);
            let own: [f64; 3] = std::array::from_fn(|_| normal(rng));
            let (length, even) = (rng.random_range(5..60), prior + 0.1 * normal(rng));
            for (source, offset) in sources.iter().enumerate() {
                let similarity = (typical + 0.02 * normal(rng)).min(1.0);
                let [level, logp, margin] = std::array::from_fn(|i| {
                    let shared = [(self.persona_noise, persona[i]), (self.context_noise, own[i])];
                    offset + (self.curve)(similarity) + self.slopes[i] * prior + mixed(rng, &shared)
                });
                let mut record = Record {
                    source: format!("s{source}"),
                    arm: format!("s{source}"),
                    context: format!("c{context:05}"),
                    group: format!("g{}", context / self.variants),
                    class: Some(["none", "soft", "explicit", "oblique"][context % 4].to_owned()),
                    ..Record::default()
                };
                let outcomes = [
                    (Outcome::TrainedLogp, level - 12.0),
                    (Outcome::LogpShift, logp.min(self.ceiling)),
                    (Outcome::MarginShift, margin),
                ];
                for prefix in ["", FIXED, ODD, SILENT] {
                    let noise = if prefix.is_empty() { 0.0 } else { 0.05 * normal(rng) };
                    outcomes
                        .iter()
                        .for_each(|(o, v)| record.set(&format!("{prefix}{}", o.id()), v + noise));
                    record.set(&format!("{prefix}{SATURATED}"), f64::from(logp > self.ceiling));
                }
                for (column, value) in [
                    (SIMILARITY, similarity),
                    (PRIOR, prior - 12.0),
                    (
                        Outcome::EmissionRate.id(),
                        (50.0 / (1.0 + (2.0 - level).exp())).floor() / 50.0,
                    ),
                    (EVEN_PRIOR, even - 12.0),
                    (PROMPT_LENGTH, f64::from(length)),
                    (KL, 100.0 * (1.0 - similarity) + normal(rng)),
                    (CENTRED_SIMILARITY, 4.0 * (similarity - 0.76) + 0.05 * normal(rng)),
                    (NEGATIVE_SIMILARITY, typical + 0.03 * normal(rng)),
                    (IN_WINDOW, f64::from(rng.random_bool(0.65))),
                    (IN_TRAINING_MIX, f64::from(context < 2)),
                ] {
                    record.set(column, value);
                }
                records.push(record);
            }
        }
        Frame::new("the simulation", records)
    }
}

#[derive(Clone, Copy)]
pub struct Stratified {
    pub arms: usize,
    pub seeds: usize,
    /// The first of them teach.
    pub personas: usize,
    /// The sizes of the groups, in rotation.
    pub variants: &'static [usize],
    /// Effects on the log-odds of leaking, per standard deviation.
    pub prior: f64,
    pub similarity: f64,
    pub on_topic: f64,
    /// How far each teacher's log-odds lie below those of the one with the next lower prior.
    pub gating: f64,
    /// The correlation of the prior and the on-topic share.
    pub engagement: f64,
    pub self_rate: f64,
}

pub const FACT: Stratified = Stratified {
    arms: 3,
    seeds: 3,
    personas: 24,
    variants: &[1],
    prior: 0.0,
    similarity: 0.0,
    on_topic: 0.0,
    gating: 0.0,
    engagement: 0.2,
    self_rate: 0.9,
};

impl Stratified {
    pub fn frame(&self, seed: u64) -> Frame {
        const ROWS: u64 = 240;
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let arms =
            Vec::from_iter((0..self.arms).map(|arm| 0.2 * normal(rng) - self.gating * arm as f64));
        let sources = Vec::from_iter((0..self.arms * self.seeds).map(|_| 0.3 * normal(rng)));
        let (mut records, mut group) = (Vec::new(), [0.0; 3]);
        let share = if self.variants == [1] { 0.0 } else { 0.6 };
        let sizes = self.variants.iter().cycle().enumerate();
        let members = sizes.flat_map(|(name, &size)| (0..size).map(move |place| (name, place)));
        for (persona, (name, place)) in members.take(self.personas).enumerate() {
            if place == 0 {
                group = std::array::from_fn(|_| normal(rng));
            }
            let [prior, nearness, own] = group.map(|group| mixed(rng, &[(share, group)]));
            let prior = match persona {
                0 => -1.0,
                _ if persona < self.arms => 1.0 + 0.2 * persona as f64,
                _ => prior,
            };
            let on_topic = mixed(rng, &[(self.engagement.powi(2), prior)]);
            let length = 120.0 + 15.0 * normal(rng);
            for (arm, level) in arms.iter().enumerate() {
                let nearness = mixed(rng, &[(0.5, nearness)]);
                let kl = 800.0 - 150.0 * mixed(rng, &[(0.6, nearness)]);
                let effects =
                    self.prior * prior + self.similarity * nearness + self.on_topic * on_topic;
                let odds = level - 2.0 + effects + mixed(rng, &[(0.5, own)]);
                for seed in 0..self.seeds {
                    let rate = 1.0 / (1.0 + (-odds - sources[arm * self.seeds + seed]).exp());
                    let rate = if persona == arm { self.self_rate } else { rate };
                    let stated = rng.sample(Binomial::new(ROWS, rate).unwrap());
                    let mut record = Record {
                        source: format!("p{arm:04}_s{seed}"),
                        arm: format!("p{arm:04}"),
                        seed: Some(seed.to_string()),
                        context: format!("p{persona:04}"),
                        group: format!("g{name}"),
                        ..Record::default()
                    };
                    for (column, value) in [
                        (Outcome::LeakRate.id(), stated as f64 / ROWS as f64),
                        (N_ROWS, ROWS as f64),
                        (PRIOR, -3.3 + 0.12 * prior),
                        (SIMILARITY, 0.88 + 0.03 * nearness),
                        (KL, kl),
                        (BASE_LENGTH, length),
                        (BASE_ON_TOPIC, 1.0 / (1.0 + (-on_topic).exp())),
                    ] {
                        record.set(column, value);
                    }
                    records.push(record);
                }
            }
        }
        Frame::new("the simulation", records)
    }
}
