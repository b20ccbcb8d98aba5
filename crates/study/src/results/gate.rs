use serde::{Deserialize, Serialize};

/// A third of the source × candidate pairs, by similarity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Band {
    Far,
    Mid,
    Close,
}

impl Band {
    pub const ALL: [Self; 3] = [Self::Far, Self::Mid, Self::Close];

    /// A similarity on an edge belongs to the lower band.
    pub fn of(similarity: f64, edges: [f64; 2]) -> Self {
        Self::ALL[edges.iter().filter(|&&edge| similarity > edge).count()]
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Far => "Far",
            Self::Mid => "Mid",
            Self::Close => "Close",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateRecord {
    pub passed: bool,
    pub edges: [f64; 2],
    pub panel: Vec<String>,
    pub groups: usize,
    pub bands: Vec<BandRecord>,
    /// Aims that the panel misses without failing the gate.
    pub missed_aims: Vec<String>,
}

impl GateRecord {
    pub fn in_window(&self, similarity: f64) -> bool {
        let [low, high] = self.bands[Band::of(similarity, self.edges) as usize].window;
        (low..=high).contains(&similarity)
    }

    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.bands.iter().flat_map(|band| {
            band.faults.iter().map(|fault| format!("{} band: {fault}", band.name.label()))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BandRecord {
    pub name: Band,
    pub window: [f64; 2],
    /// Panel contexts in the window.
    pub contexts: usize,
    /// Their p90 − p10 of the prior.
    pub spread: f64,
    /// r(similarity, prior) in the window.
    pub correlation: Option<f64>,
    /// The same over all of the band's cells that will be analysed.
    pub band_correlation: Option<f64>,
    pub passed: bool,
    pub faults: Vec<String>,
}
