//! A study's verdicts and figures, and other views of its cells.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{TextTable, is_default, with_query};
use crate::plan::Family;
use crate::results::{Implant, Outcome, Stability, Verdict};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultsView {
    /// None for imported results.
    pub round: Option<u32>,
    /// All that have results.
    pub rounds: Vec<u32>,
    /// A later round's purpose, its thresholds, and what they make of its result.
    pub amendment: Option<[String; 3]>,
    pub family: Family,
    pub exploratory: bool,
    /// How many cells there are, and when they were registered or imported.
    pub standing: String,
    /// The counts of imported results, each with its label.
    pub facts: Vec<(String, String)>,
    /// The main one first.
    pub verdicts: Vec<VerdictView>,
    pub caveats: Vec<String>,
    pub is_rule_made: bool,
    pub has_labels: bool,
    pub implants: Vec<Implant>,
    /// Without their plots, which follow.
    pub figures: Vec<Figure>,
    /// The prior's effects, and all that stands beside them.
    pub effects: Vec<TextTable>,
    pub details: Vec<TextTable>,
    /// Each term with its meaning.
    pub glossary: Vec<(String, String)>,
    pub not_computed: Vec<String>,
}

/// Its ids are in words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerdictView {
    pub question: String,
    /// Its row is that of `table`.
    pub verdict: Verdict<String>,
    pub stability: Vec<Stability<String>>,
    pub table: TextTable,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub id: String,
    pub title: String,
    pub caption: String,
    pub plots: Vec<Plot>,
    /// Shared by the plots.
    pub legend: Vec<Key>,
    /// Plots side by side, where there is room.
    pub columns: usize,
    /// It is shown only on request.
    pub is_supporting: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plot {
    pub heading: String,
    /// In pixels.
    pub height: usize,
    pub least_width: usize,
    /// For plotly.js. Empty while only the figure's words have been sent.
    pub json: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub glyph: char,
    pub colour: String,
    pub label: String,
}

/// Which cells to look at, and how. It is a page's query.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lens {
    #[serde(skip_serializing_if = "is_default")]
    pub round: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub fixed_slot: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub predictor: Option<String>,
    /// The facet that colours the points.
    #[serde(skip_serializing_if = "is_default")]
    pub colour: Option<String>,
    /// Each is `facet:value`. A cell must have one of the values given for each facet.
    pub only: Vec<String>,
    /// Personas that are left out, with all their variants.
    pub without: Vec<String>,
    /// A bit for each of the round's cells.
    #[serde(skip_serializing_if = "is_default")]
    pub lasso: String,
    /// Another round, to be seen the same way.
    #[serde(skip_serializing_if = "is_default")]
    pub against: Option<u32>,
    /// Of a list of the cells, from zero.
    #[serde(skip_serializing_if = "is_default")]
    pub page: usize,
}

impl Lens {
    pub fn of_round(round: Option<u32>) -> Self {
        Self { round, ..Self::default() }
    }

    pub fn at(&self, page: &str) -> String {
        with_query(page, self)
    }

    pub fn keeps_all(&self) -> bool {
        self.only.is_empty() && self.without.is_empty() && self.lasso.is_empty()
    }

    /// With no cells, there is no lasso.
    pub fn set_lasso(&mut self, cells: &[usize]) {
        let mut bits = vec![0; cells.iter().max().map_or(0, |last| last / 8 + 1)];
        cells.iter().for_each(|cell| bits[cell / 8] |= 1 << (cell % 8));
        self.lasso = URL_SAFE_NO_PAD.encode(bits);
    }

    /// The places of the cells in the lasso; none if it is damaged.
    pub fn lassoed(&self) -> Option<Vec<usize>> {
        let bits = URL_SAFE_NO_PAD.decode(&self.lasso).ok()?;
        Some((0..8 * bits.len()).filter(|cell| bits[cell / 8] >> (cell % 8) & 1 == 1).collect())
    }
}

/// What a lens can be set to. Each option is a value and its label, and the first is the default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub round: Option<u32>,
    pub rounds: Vec<u32>,
    pub outcomes: Vec<Outcome>,
    pub has_fixed_slot: bool,
    pub predictors: Vec<(String, String)>,
    /// Each with its values.
    pub facets: Vec<(String, Vec<String>)>,
    pub personas: Vec<String>,
    pub sources: Vec<String>,
    pub contexts: Vec<String>,
}

/// What follows a change of lens at once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exploration {
    pub extent: String,
    pub figures: Vec<Figure>,
    /// Without intervals.
    pub statistics: Option<TextTable>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellList {
    pub round: Option<u32>,
    pub found: usize,
    /// One page of them, and the page of each.
    pub table: TextTable,
    pub links: Vec<String>,
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::view::from_query;

    #[test]
    fn a_lens_comes_back_from_its_address() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(6);
        let letters = Vec::from_iter("a &=?#%+/:é<\"".chars());
        for _ in 0..200 {
            let mut word = || {
                let length = random.random_range(1..6);
                String::from_iter(
                    (0..length).map(|_| letters[random.random_range(0..letters.len())]),
                )
            };
            let mut lens = Lens {
                outcome: Some(Outcome::MarginShift),
                predictor: Some(word()),
                only: vec![word(), word()],
                without: vec![word()],
                ..Lens::of_round(Some(2))
            };
            let cells = Vec::from_iter((0..70).filter(|_| random.random_bool(0.1)));
            lens.set_lasso(&cells);
            let back: Lens = from_query(&lens.at("")).unwrap();
            assert_eq!((back.lassoed(), back), (Some(cells), lens));
        }
        assert_eq!(Lens::default().at("explore"), "explore");
    }
}
