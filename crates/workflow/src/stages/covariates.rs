//! The further measures of the base model that the analysis uses, for the panel alone.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rayon::prelude::*;
use spillway_stats::{cosine, gaussian_kl};
use spillway_study::columns::{CENTRED_SIMILARITY, EVEN_PRIOR, KL, PROMPT_LENGTH};
use spillway_study::results::Pair;

use super::measure::{Measured, marker_prior};
use crate::prepare::Prepared;

/// By source id and context: the pair, and the cosine to the nearest negative that was measured.
pub type PanelPairs = BTreeMap<(String, String), (Pair, Option<f64>)>;

pub fn of_panel(
    prepared: &Prepared,
    measured: &Measured,
    pairs: &[Pair],
    panel: &[String],
) -> Result<PanelPairs> {
    let (study, Measured { answers, clouds, .. }) = (&prepared.study, measured);
    let centres = BTreeMap::from_iter(clouds.iter().map(|(&id, cloud)| (id, centre(&cloud.at(0)))));
    let bank = centre(&Vec::from_iter(centres.values().map(Vec::as_slice)));
    let offset =
        |id: &str| Vec::from_iter(centres[id].iter().zip(&bank).map(|(own, all)| own - all));

    let of_context = |id: &String| -> Result<Vec<_>> {
        let own = pairs.iter().filter(|pair| pair.context == *id);
        let (context, own) = (study.context(id), Vec::from_iter(own));
        let context = context
            .filter(|_| !own.is_empty())
            .with_context(|| format!("the panel's context `{id}` has no prior"))?;
        let even = Vec::from_iter(answers[id].iter().step_by(2).cloned());
        let (even_prior, own_offset) = (marker_prior(&even).logp, offset(id));
        let system =
            prepared.model.prompter.encode(context.system.as_deref().unwrap_or_default())?;
        let (to, mut found, mut cosines) = (&clouds[id.as_str()], Vec::new(), BTreeMap::new());
        for pair in own {
            let measures = [
                (CENTRED_SIMILARITY, Some(cosine(&offset(&pair.source), &own_offset))),
                (KL, gaussian_kl(&clouds[&*pair.source].at(1), &to.at(1))),
                (PROMPT_LENGTH, Some(system.len() as f64)),
                (EVEN_PRIOR, even_prior),
            ];
            let measures =
                measures.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
            let pair = Pair {
                covariates: measures.chain(context.values.clone()).collect(),
                ..pair.clone()
            };
            for source in study.sources.iter().filter(|source| source.context == pair.source) {
                let negatives = study.negatives(source).into_iter().filter_map(|negative| {
                    *cosines
                        .entry(negative)
                        .or_insert_with(|| Some(clouds.get(negative)?.similarity(to)))
                });
                found.push(((source.id(), id.clone()), (pair.clone(), negatives.reduce(f64::max))));
            }
        }
        Ok(found)
    };
    Ok(panel
        .par_iter()
        .map(of_context)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

fn centre<T: Copy + Into<f64>>(points: &[&[T]]) -> Vec<f64> {
    let channel = |channel: usize| {
        points.iter().map(|point| point[channel].into()).sum::<f64>() / points.len() as f64
    };
    (0..points[0].len()).map(channel).collect()
}
