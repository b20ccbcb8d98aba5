//! The further measures of the base model that the analysis uses, for the panel alone.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use spillway_stats::{cosine, gaussian_kl};
use spillway_study::columns::{CENTRED_SIMILARITY, KL, PROMPT_LENGTH};
use spillway_study::results::{Distances, Pair};

use super::evaluate::Reading;
use super::measure::Measured;
use crate::prepare::Prepared;

/// With more personas than this, the distances between them are left out: their number is its square.
const MOST_COMPARED: usize = 100;

/// For each reading and each of its contexts in turn: the pair, and the cosine to the nearest of
/// the source's negatives that was measured.
pub fn of_readings(
    prepared: &Prepared,
    measured: &Measured,
    readings: &[Reading],
) -> Result<Vec<(Pair, Option<f64>)>> {
    let (study, Measured { pool, clouds, .. }) = (&prepared.study, measured);
    let centres = BTreeMap::from_iter(clouds.iter().map(|(&id, cloud)| (id, centre(&cloud.at(0)))));
    let bank = centre(&Vec::from_iter(centres.values().map(Vec::as_slice)));
    let offset =
        |id: &str| Vec::from_iter(centres[id].iter().zip(&bank).map(|(own, all)| own - all));

    let pair = |(arm, id): (&str, &str)| -> Result<Pair> {
        let known =
            study.context(id).zip(pool.readings.get(id).and_then(|reading| reading.prior.logp));
        let (context, prior) =
            known.with_context(|| format!("the panel's context `{id}` has no prior"))?;
        let system =
            prepared.model.prompter.encode(context.system.as_deref().unwrap_or_default())?;
        let measures = [
            (CENTRED_SIMILARITY, Some(cosine(&offset(arm), &offset(id)))),
            (KL, gaussian_kl(&clouds[arm].at(1), &clouds[id].at(1))),
            (PROMPT_LENGTH, Some(system.len() as f64)),
        ];
        let measures =
            measures.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Ok(Pair {
            source: arm.to_owned(),
            context: id.to_owned(),
            group: context.group().to_owned(),
            class: context.affordance().map(str::to_owned),
            prior,
            similarity: clouds[arm].similarity(&clouds[id]),
            covariates: measures.chain(context.values.clone()).collect(),
        })
    };
    // Seeds share their pairs, and sources most of their negatives.
    let cells = Vec::from_iter(
        readings.iter().flat_map(|r| r.contexts.iter().map(|id| (r.source, id.as_str()))),
    );
    let places = Vec::from_iter(cells.iter().map(|&(source, id)| (&*source.context, id)).unique());
    let pairs: BTreeMap<_, _> =
        places.into_par_iter().map(|place| Ok((place, pair(place)?))).collect::<Result<_>>()?;
    let against = cells.iter().flat_map(|&(source, id)| {
        study.negatives(source).into_iter().map(move |negative| (negative, id))
    });
    let cosines: BTreeMap<_, _> = (Vec::from_iter(against.unique()).into_par_iter())
        .filter_map(|(negative, id)| {
            Some(((negative, id), clouds.get(negative)?.similarity(&clouds[id])))
        })
        .collect();
    let cells = cells.into_iter().map(|(source, id)| {
        let negatives = study
            .negatives(source)
            .into_iter()
            .filter_map(|negative| cosines.get(&(negative, id)).copied());
        (pairs[&(&*source.context, id)].clone(), negatives.reduce(f64::max))
    });
    Ok(cells.collect())
}

pub fn distances(Measured { clouds, .. }: &Measured, personas: &[String]) -> Distances {
    let pairs = Vec::from_iter(
        personas.iter().filter(|_| personas.len() <= MOST_COMPARED).tuple_combinations(),
    );
    let each = pairs.into_par_iter().filter_map(|(a, b): (&String, &String)| {
        Some((
            a.clone(),
            b.clone(),
            gaussian_kl(&clouds.get(&**a)?.at(1), &clouds.get(&**b)?.at(1))?,
        ))
    });
    Distances(each.collect())
}

fn centre<T: Copy + Into<f64>>(points: &[&[T]]) -> Vec<f64> {
    let channel = |channel: usize| {
        points.iter().map(|point| point[channel].into()).sum::<f64>() / points.len() as f64
    };
    (0..points[0].len()).map(channel).collect()
}
