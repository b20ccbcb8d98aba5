//! What the matched gate finds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::plan::{Family, GatePlan, Procedure};
use crate::words::{counted, listing};

/// A third of the source × candidate pairs, by similarity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    pub fn id(self) -> &'static str {
        ["far", "mid", "close"][self as usize]
    }

    pub fn label(self) -> &'static str {
        ["Far", "Mid", "Close"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Passed,
    /// Expanding or descoping may still save it.
    Failed,
    /// The panel is cut down to the members of the windows that pass.
    Descoped,
    /// No window passes, or the researcher has given up.
    Dropped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateRecord {
    /// In all three bands.
    pub passed: bool,
    pub status: GateStatus,
    pub edges: [f64; 2],
    pub panel: Vec<String>,
    pub groups: usize,
    /// The contexts trained under, or the one teacher.
    pub sources: Vec<String>,
    pub bands: [BandRecord; 3],
    /// The panel's contexts in each third of the candidates' range of priors.
    pub prior_thirds: [usize; 3],
    /// The share of the variance in the candidates' priors that their classes explain.
    pub prior_explained_by_class: Option<f64>,
    /// Aims that the panel misses without failing the gate.
    pub missed_aims: Vec<String>,
    pub candidates: usize,
    /// The parent's panel, if this one widens it.
    pub inherited: Vec<String>,
    /// The contexts that the researcher put on the panel.
    #[serde(default)]
    pub pinned: Vec<String>,
    /// The failed attempt that the reserve candidates were added to.
    pub before_expansion: Option<Box<GateRecord>>,
    pub behaviour: Family,
    pub plan: GatePlan,
}

impl GateRecord {
    /// Whether trained models may be read on the panel.
    pub fn is_open(&self) -> bool {
        matches!(self.status, GateStatus::Passed | GateStatus::Descoped)
    }

    pub fn summary(&self) -> String {
        let panel = format!(
            "{} from {}",
            counted(self.panel.len(), "context"),
            counted(self.groups, "group")
        );
        if let Some(reason) = &self.plan.drop {
            return format!("The study is dropped at its gate. Reason given: {reason}");
        }
        let failed = self.bands.iter().filter(|band| !band.passed).count();
        match self.status {
            GateStatus::Passed => format!("The gate passed, with a panel of {panel}."),
            GateStatus::Failed => format!("The gate failed in {failed} of 3 bands."),
            GateStatus::Descoped => format!("The gate failed in {failed} of 3 bands, and the panel is descoped to {panel}."),
            GateStatus::Dropped => "No window passes: among these candidates, similarity and prior cannot be decoupled. There is nothing to analyse.".to_owned(),
        }
    }

    /// What belongs beside a verdict on this panel.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let pinned = (!self.pinned.is_empty())
            .then(|| format!("Pinned to the panel by hand: {}.", listing(&self.pinned)));
        let remarks = [(!self.passed).then(|| self.summary()), pinned];
        remarks.into_iter().flatten().chain(self.missed_aims.iter().cloned())
    }

    /// Only a window that passed counts.
    pub fn in_window(&self, similarity: f64) -> bool {
        let mut passed = self.bands.iter().filter(|band| band.passed);
        passed
            .any(|band| band.name.admits(similarity, band.window, self.edges, self.plan.procedure))
    }

    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.bands.iter().flat_map(|band| {
            band.faults.iter().map(|fault| format!("{} band: {}", band.name.label(), fault.text))
        })
    }
}

impl Band {
    /// Whether a window of this band holds a pair. As published, it may reach into other bands.
    pub fn admits(self, similarity: f64, window: [f64; 2], edges: [f64; 2], by: Procedure) -> bool {
        (window[0]..=window[1]).contains(&similarity)
            && (by == Procedure::Published || Self::of(similarity, edges) == self)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BandRecord {
    pub name: Band,
    pub window: [f64; 2],
    /// Panel contexts in the window, and their pairs there.
    pub contexts: usize,
    pub pairs: usize,
    /// Their p90 − p10 of the prior.
    pub spread: f64,
    /// r(similarity, prior) in the window.
    pub correlation: Option<f64>,
    /// The band's cells that will be analysed, and the same r over them.
    pub band_cells: usize,
    pub band_correlation: Option<f64>,
    pub passed: bool,
    pub faults: Vec<GateFault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateCheck {
    Fill,
    Spread,
    Correlation,
    BandCorrelation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateFault {
    pub check: GateCheck,
    pub found: Option<f64>,
    pub bar: f64,
    /// By how much it failed, and what kind of candidate would mend it.
    pub text: String,
}

/// The high or the low third of the priors' range, within one band's window.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Corner {
    pub band: Band,
    pub high: bool,
    pub priors: [f64; 2],
    pub candidates: usize,
}

/// A fact's panels, which are chosen for each teacher apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeacherGates {
    /// For every teacher.
    pub passed: bool,
    /// Over all teachers' pairs. Each teacher's bands come from its own.
    pub edges: [f64; 2],
    /// All contexts of the teachers that go on.
    pub panel: BTreeSet<String>,
    pub bands: Vec<TeacherBand>,
    pub arms: BTreeMap<String, GateRecord>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeacherBand {
    pub arm: String,
    #[serde(flatten)]
    pub band: BandRecord,
}
