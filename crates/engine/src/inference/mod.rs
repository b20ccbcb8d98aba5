//! Continuous batching: schedule a step, run it, record what came out.

mod pages;
mod sampling;
mod scheduler;
mod sequence;

use anyhow::{Result, ensure};
use spillway_study::job::{Activation, Reply, Request, TokenRoles};

pub use pages::{Batch, PAGE, Pages};
pub use scheduler::Limits;

use self::scheduler::{Scheduler, Step};
use self::sequence::Sequence;
use crate::decoder::{Decoder, Lora};
use crate::kernels::{self, Cached};

pub fn run(
    decoder: &Decoder,
    lora: Option<&Lora>,
    roles: &TokenRoles,
    requests: &[Request],
    limits: Limits,
    finished: &mut dyn FnMut(&[usize]),
) -> Result<Vec<Reply>> {
    let sequences = requests.iter().map(|request| Sequence::new(request, roles, &decoder.config));
    let mut scheduler = Scheduler::new(sequences.collect::<Result<_>>()?, limits);
    let mut kernels = kernels::cached(decoder, scheduler.most_pages())?;
    while let Some(step) = scheduler.next_step(kernels.capacity()) {
        run_step(decoder, lora, &mut *kernels, step, limits, &mut scheduler.sequences)?;
        finished(scheduler.retire());
    }
    Ok(scheduler.into_replies())
}

fn run_step(
    decoder: &Decoder,
    lora: Option<&Lora>,
    kernels: &mut dyn Cached,
    Step { batch, outputs }: Step,
    limits: Limits,
    sequences: &mut [Sequence],
) -> Result<()> {
    let (states, logits): (Vec<_>, Vec<_>) =
        outputs.into_iter().partition(|output| !sequences[output.sequence].layers().is_empty());

    let mut stream = decoder.embed(kernels, &batch.tokens)?;
    kernels.begin(batch)?;
    for block in 0..decoder.blocks.len() {
        stream = decoder.block(kernels, block, lora.map(|lora| &lora.0[block]), stream)?;
        let wanting: Vec<_> = states
            .iter()
            .filter(|output| sequences[output.sequence].layers().contains(&block))
            .collect();
        if !wanting.is_empty() {
            let rows = kernels
                .select(&stream, &Vec::from_iter(wanting.iter().map(|output| output.row)))?;
            for (output, row) in wanting.into_iter().zip(rows.to_vec2()?) {
                sequences[output.sequence].record_activation(block, Activation(row));
            }
        }
    }

    // The output head runs only where it is read.
    for chunk in logits.chunks(limits.head_rows) {
        let rows =
            kernels.select(&stream, &Vec::from_iter(chunk.iter().map(|output| output.row)))?;
        let picks =
            chunk.iter().flat_map(|output| sequences[output.sequence].picks(output.position));
        let logits = decoder.logits(kernels, &rows)?;
        let mut summaries = kernels.summarise(&logits, &picks.collect::<Vec<_>>())?;
        let draws = Vec::from_iter(chunk.iter().map(|output| sequences[output.sequence].draw()));
        sampling::redraw(&logits, &draws, &mut summaries)?;
        for (output, summary) in chunk.iter().zip(summaries) {
            ensure!(
                summary.log_z.is_finite(),
                "the model's logits are not finite; are its weights sound?"
            );
            sequences[output.sequence].record_logits(summary);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
