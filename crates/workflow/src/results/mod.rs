//! What a round or an import found, on all its cells or on some.

mod answers;
mod explore;
mod loaded;
mod rows;

use std::sync::Arc;

use anyhow::Result;
use quick_cache::sync::Cache as Recent;
use spillway_analysis::{Drawing, explore as exploring, tables};
use spillway_study::results::Findings;
use spillway_study::view::{Figure, Lens, ResultsView};
use spillway_study::words::{counted, moment};
use spillway_study::{InputError, Stage, input_error};
use tokio::task::block_in_place;

pub use self::answers::{Reader, imported_answer};
pub use self::loaded::{Loaded, Origin};
use crate::Lab;

const MOST_KEPT: usize = 12;

pub struct Cache {
    loaded: Recent<loaded::Key, Arc<Loaded>>,
    /// With the lens as a query.
    shown: Recent<(loaded::Key, String), Arc<Shown>>,
}

impl Default for Cache {
    fn default() -> Self {
        Self { loaded: Recent::new(MOST_KEPT), shown: Recent::new(MOST_KEPT) }
    }
}

pub struct Shown {
    pub view: ResultsView,
    pub drawings: Vec<Drawing>,
}

impl Lab {
    /// None until a round has been analysed. Under a lens that leaves cells out, it is analysed again.
    pub async fn results(&self, name: &str, lens: &Lens) -> Result<Option<ResultsView>> {
        let Some(loaded) = self.load(name, lens.round).await?.filter(|loaded| has_results(loaded))
        else {
            return Ok(None);
        };
        let (view, rounds) = (
            self.shown(&loaded, lens).await?.view.clone(),
            self.rounds_with(name, Stage::Analyse).await?,
        );
        Ok(Some(ResultsView { rounds, ..view }))
    }

    pub async fn figures(&self, name: &str, lens: &Lens) -> Result<Vec<Figure>> {
        let shown = self.shown(&*self.loaded(name, lens.round).await?, lens).await?;
        Ok(plotted(&shown.drawings))
    }

    /// The latest round that has results.
    pub(crate) async fn analysed(&self, name: &str) -> Result<Arc<Loaded>> {
        let loaded = self.load(name, None).await?.filter(|loaded| has_results(loaded));
        Ok(loaded.ok_or(input_error!("`{name}` has no results yet"))?)
    }

    pub(crate) async fn shown(&self, loaded: &Loaded, lens: &Lens) -> Result<Arc<Shown>> {
        let Lens { only, without, lasso, colour, .. } = lens.clone();
        let lens = Lens { only, without, lasso, colour, ..Lens::default() };
        let show = async { block_in_place(|| show(loaded, &lens)).map(Arc::new) };
        Ok(self.results.shown.get_or_insert_async(&(loaded.key.clone(), lens.at("")), show).await?)
    }
}

pub fn plotted(drawings: &[Drawing]) -> Vec<Figure> {
    use rayon::prelude::*;
    block_in_place(|| drawings.par_iter().map(Drawing::figure).collect())
}

fn has_results(loaded: &Loaded) -> bool {
    loaded.data.findings.is_some() || loaded.registered().is_none()
}

fn show(loaded: &Loaded, lens: &Lens) -> Result<Shown, InputError> {
    let (data, is_whole) = (&loaded.data, lens.keeps_all());
    let scene = data.scene(lens, data)?;
    let again = (!is_whole).then(|| scene.analyse());
    let findings = again.as_ref().map_or(data.findings.as_ref(), |again| again.as_ref().ok());
    let (mut drawings, exploratory) = (
        spillway_analysis::figures(&scene, findings),
        findings.is_none_or(Findings::is_exploratory),
    );
    loaded.sign(&mut drawings, &scene, !exploratory);
    let mut view = ResultsView {
        round: data.round,
        family: data.family,
        exploratory,
        is_rule_made: loaded.is_rule_made(),
        has_labels: !data.labels.is_empty(),
        figures: drawings.iter().map(Drawing::outline).collect(),
        ..ResultsView::default()
    };
    if let Some(findings) = findings {
        [view.effects, view.details] = tables::of_findings(findings);
        (view.verdicts, view.glossary) = (tables::verdicts(findings), tables::glossary(findings));
        view.caveats = findings.caveats().to_vec();
        view.not_computed = match findings {
            Findings::Matched(found) => found.all_not_computed(),
            Findings::Stratified(found) => found.not_computed.clone(),
        };
    }
    view.caveats.extend(
        again.and_then(Result::err).map(|reason| format!("There are no statistics: {reason}.")),
    );
    match &loaded.origin {
        _ if !is_whole => {
            view.standing = format!(
                "{} They were chosen after the results were known, so this suggests and does not confirm.",
                exploring::extent(&scene)
            );
        }
        Origin::Registered(own) => {
            let registration = &own.registration;
            view.standing = format!(
                "{}. Registered {} as `{}`, with {} cells already computed.",
                counted(scene.cells.len(), "cell"),
                moment(&registration.registered_at),
                registration.hash.short(),
                registration.cells_already_computed
            );
            view.caveats.extend(registration.origin());
            (view.amendment, view.implants) = (own.amendment.clone(), own.implants.clone());
        }
        Origin::Imported(import, _) => {
            view.standing = format!(
                "Imported {}. These results were made by other tools and were not registered, so they suggest and do not confirm.",
                moment(&import.imported_at)
            );
            view.facts = import.totals.in_words();
            view.caveats.extend(import.notes.clone());
            view.has_labels = !import.mapping.labels.is_empty();
        }
    }
    Ok(Shown { view, drawings })
}
