use std::collections::HashMap;

/// Sequences packed side by side, with each shared prefix held once.
#[derive(Default)]
pub struct Tree {
    pub tokens: Vec<u32>,
    pub positions: Vec<u32>,
    pub parents: Vec<Option<u32>>,
    children: HashMap<(Option<u32>, u32), u32>,
}

impl Tree {
    /// Adds a sequence and gives the place of each of its tokens.
    pub fn insert(&mut self, sequence: &[u32]) -> Vec<u32> {
        let mut places: Vec<u32> = Vec::with_capacity(sequence.len());
        for (position, &token) in sequence.iter().enumerate() {
            let parent = places.last().copied();
            places.push(*self.children.entry((parent, token)).or_insert_with(|| {
                self.tokens.push(token);
                self.positions.push(position as u32);
                self.parents.push(parent);
                self.tokens.len() as u32 - 1
            }));
        }
        places
    }

    /// Zero where a token may attend, minus infinity elsewhere.
    pub fn mask(&self) -> Vec<f32> {
        let count = self.tokens.len();
        let mut mask = vec![f32::NEG_INFINITY; count * count];
        for (token, parent) in self.parents.iter().enumerate() {
            if let Some(parent) = parent.map(|parent| parent as usize) {
                mask.copy_within(parent * count..(parent + 1) * count, token * count);
            }
            mask[token * count + token] = 0.0;
        }
        mask
    }
}
