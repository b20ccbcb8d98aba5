//! Direct calls, a few at once.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use spillway_judge::{Failure, Outcome};
use spillway_study::Digest;
use tokio::task::JoinSet;

use super::{Keyed, Sitting, settle};

const AT_ONCE: usize = 8;
/// Then the lock is let go, so that another study can take a turn.
pub const AT_A_TIME: usize = 512;

/// Calls in flight, which run to their end even if their run is cancelled: they are being paid for.
struct InFlight(JoinSet<Result<Vec<(Digest, Outcome)>>>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.detach_all();
    }
}

impl Sitting<'_> {
    pub(super) async fn call_directly(
        &mut self,
        wave: &[Keyed<'_>],
        lock: &Arc<File>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<()> {
        let (mut calls, mut waiting) = (InFlight(JoinSet::new()), wave.chunks(1));
        let (mut outcome, mut done) = (Ok(()), 0);
        loop {
            while outcome.is_ok()
                && calls.0.len() < AT_ONCE
                && let Some(one @ [(_, (probe, text))]) = waiting.next()
            {
                let (call, request) =
                    (self.open(one, false, None).await?, self.order.request(probe, text));
                let (lab, claude, lock) =
                    (self.labeller.lab.clone(), self.claude.clone(), lock.clone());
                calls.0.spawn(async move {
                    let _held = lock;
                    match claude.message(&request, call.call.rubric).await {
                        Ok(outcome) => settle(&lab, &call, vec![Some(outcome)]).await,
                        // Whatever lost this reply might lose the next, so the run stops.
                        Err(failure @ Failure::Unanswered(_)) => {
                            settle(&lab, &call, vec![None]).await.and(Err(failure.into()))
                        }
                        Err(failure) => {
                            lab.store.forget_call(call.id).await.and(Err(failure.into()))
                        }
                    }
                });
            }
            let Some(ended) = calls.0.join_next().await else { return outcome };
            (outcome, done) =
                (outcome.and(ended?.and_then(|failed| self.note_failures(failed))), done + 1);
            progress(done);
        }
    }
}
