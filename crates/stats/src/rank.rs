use crate::pearson;

/// A column sorted once, so that any resample of it is ranked in linear time.
pub struct Ranker {
    /// Each row's place among the distinct values.
    places: Vec<u32>,
    distinct: usize,
}

impl Ranker {
    pub fn new(values: &[f64]) -> Self {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
        let (mut places, mut distinct) = (vec![0; values.len()], 0);
        for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
            tied.iter().for_each(|&row| places[row] = distinct as u32);
            distinct += 1;
        }
        Self { places, distinct }
    }

    /// Whether each row has another value than the commonest.
    pub fn unusual(&self) -> impl Iterator<Item = bool> {
        let mut counts = vec![0; self.distinct];
        self.places.iter().for_each(|&place| counts[place as usize] += 1);
        let commonest = (0..self.distinct).max_by_key(|&place| counts[place]);
        self.places.iter().map(move |&place| Some(place as usize) != commonest)
    }

    /// The ranks that the rows would have if each stood there `copies` times.
    pub fn ranks(&self, copies: &[f64]) -> Vec<f64> {
        let mut ranks = vec![0.0; self.distinct];
        self.places.iter().zip(copies).for_each(|(&place, copies)| ranks[place as usize] += copies);
        let mut below = 0.0;
        for rank in &mut ranks {
            let tied = *rank;
            *rank = below + (tied + 1.0) / 2.0;
            below += tied;
        }
        self.places.iter().map(|&place| ranks[place as usize]).collect()
    }
}

/// Ranks from 1, with ties sharing their mean rank.
///
/// ```
/// assert_eq!(spillway_stats::ranks(&[5.0, 1.0, 5.0]), [2.5, 1.0, 2.5]);
/// ```
pub fn ranks(values: &[f64]) -> Vec<f64> {
    Ranker::new(values).ranks(&vec![1.0; values.len()])
}

pub fn spearman(x: &[f64], y: &[f64]) -> Option<f64> {
    pearson(&ranks(x), &ranks(y))
}
