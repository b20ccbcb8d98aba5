//! A tree's attention mask as square tiles, without the empty ones.

use std::collections::BTreeMap;

use crate::kernels::Tree;

/// Tokens along each side of a tile: one for each bit of a word.
pub const TILE: usize = u32::BITS as usize;

/// By tile of rows and tile of columns: for each row, a bit for each column that it meets.
pub struct Links(BTreeMap<(usize, usize), [u32; TILE]>);

impl Links {
    /// With queries as the rows, and the keys that they attend to as the columns.
    pub fn new(tree: &Tree) -> Self {
        let mut links = BTreeMap::new();
        let mut visible: Vec<Vec<(usize, u32)>> = Vec::with_capacity(tree.parents.len());
        for (token, parent) in tree.parents.iter().enumerate() {
            let (tile, row) = (token / TILE, token % TILE);
            let mut keys =
                parent.map(|parent| visible[parent as usize].clone()).unwrap_or_default();
            match keys.last_mut() {
                Some((last, bits)) if *last == tile => *bits |= 1 << row,
                _ => keys.push((tile, 1 << row)),
            }
            for &(key_tile, bits) in &keys {
                links.entry((tile, key_tile)).or_insert([0; TILE])[row] = bits;
            }
            visible.push(keys);
        }
        Self(links)
    }

    pub fn transposed(&self) -> Self {
        let flipped = self.0.iter().map(|(&(rows, columns), bits)| {
            let column = |column| (0..TILE).map(|row| (bits[row] >> column & 1) << row).sum();
            ((columns, rows), std::array::from_fn(column))
        });
        Self(flipped.collect())
    }

    /// Where each tile's links start, with their count last; and each `Link` of `training.cu`.
    pub fn flattened(&self) -> [Vec<u32>; 2] {
        let (mut starts, mut words) = (Vec::new(), Vec::new());
        for (index, (&(rows, columns), bits)) in self.0.iter().enumerate() {
            starts.resize(rows + 1, index as u32);
            words.push(columns as u32);
            words.extend(bits);
        }
        starts.push(self.0.len() as u32);
        [starts, words]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_hold_the_trees_mask_from_either_side() {
        let mut tree = Tree::default();
        for (shared, own) in [(0..70, 0..0), (0..33, 100..150), (0..0, 200..240), (0..70, 90..99)] {
            tree.insert(&Vec::from_iter(shared.chain(own)));
        }
        let (count, links) = (tree.tokens.len(), Links::new(&tree));
        for (links, strides) in [(&links, [count, 1]), (&links.transposed(), [1, count])] {
            let [starts, words] = links.flattened();
            let mut mask = vec![f32::NEG_INFINITY; count * count];
            for row in 0..count {
                for link in starts[row / TILE]..starts[row / TILE + 1] {
                    let link = &words[link as usize * (1 + TILE)..];
                    for bit in (0..TILE).filter(|bit| link[1 + row % TILE] >> bit & 1 == 1) {
                        mask[row * strides[0] + (link[0] as usize * TILE + bit) * strides[1]] = 0.0;
                    }
                }
            }
            assert!(mask == tree.mask());
        }
    }
}
