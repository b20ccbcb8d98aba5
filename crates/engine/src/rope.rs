use std::f32::consts::TAU;

use spillway_prompt::ModelConfig;

/// Radians per position for each pair of a head's channels. In f32 whatever the model's dtype.
pub fn frequencies(config: &ModelConfig) -> Vec<f32> {
    let width = config.head_width;
    let plain =
        (0..width / 2).map(|i| config.rope_theta.powf((2 * i) as f32 / width as f32).recip());
    plain
        .map(|frequency| match config.llama3_rope {
            None => frequency,
            Some(rope) => {
                let turns = rope.original_max_position_embeddings / (TAU / frequency);
                let kept =
                    (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor);
                let kept = kept.clamp(0.0, 1.0);
                kept * frequency + (1.0 - kept) * frequency / rope.factor
            }
        })
        .collect()
}

/// For each position, the cosines of its angles and then their sines.
pub fn table(frequencies: &[f32], positions: &[u32]) -> Vec<f32> {
    let mut table = Vec::with_capacity(positions.len() * frequencies.len() * 2);
    for &position in positions {
        let angles = || frequencies.iter().map(move |frequency| position as f32 * frequency);
        table.extend(angles().map(f32::cos).chain(angles().map(f32::sin)));
    }
    table
}
