//! Sending batches, and following the calls that are still open, whoever sent them.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use spillway_judge::{Batch, Failure, Outcome, Results};
use spillway_store::OpenCall;

use super::{Keyed, Sitting, bytes, settle};

/// Well inside the API's 100,000 requests and 256 MB, with room for escapes and a long rubric.
const MOST_REQUESTS: usize = 10_000;
const MOST_BYTES: usize = 20_000_000;
/// Of results that lack a reply that was billed.
const DOWNLOADS: usize = 3;

/// How many of these go into the next batch.
pub fn size(unsent: &[Keyed]) -> usize {
    let totals = unsent.iter().take(MOST_REQUESTS).scan(0, |total, (_, answer)| {
        *total += bytes(*answer);
        Some(*total)
    });
    totals.take_while(|total| *total <= MOST_BYTES).count()
}

impl Sitting<'_> {
    pub(super) async fn send_batch(&self, wave: &[Keyed<'_>]) -> Result<()> {
        let store = &self.labeller.lab.store;
        let call = self.open(wave, true, self.claude.newest_batch().await?).await?;
        let requests = Vec::from_iter(
            wave.iter().map(|(key, (probe, text))| (key, self.order.request(probe, text))),
        );
        match self.claude.create_batch(requests.into_iter()).await {
            Ok(id) => store.name_batch(call.id, &id).await,
            Err(Failure::Unanswered(cause)) => {
                let line = format!("{cause}. Looking for the batch before sending it again.")
                    .replace("..", ".");
                self.labeller.reporter.inspect(|reporter| reporter.note(&line));
                Ok(())
            }
            Err(failure) => store.forget_call(call.id).await.and(Err(failure.into())),
        }
    }

    /// Settles an open call, if it can be yet.
    pub(super) async fn follow(&mut self, call: OpenCall) -> Result<()> {
        let lost = || settle(self.labeller.lab, &call, vec![None; call.keys.len()]);
        let id = match &call.call.batch {
            // Its process ended while it was in flight.
            _ if !call.call.is_batch => return lost().await.map(drop),
            None => return self.look_for(call).await,
            Some(id) => id,
        };
        match self.claude.batch(id).await {
            Ok(batch) if batch.has_ended() => {
                let results = self.download(&batch, &call).await?;
                self.take_in(&call, results).await
            }
            Ok(_) => Ok(()),
            Err(Failure::NotFound(_)) if self.labeller.retry => lost().await.map(drop),
            Err(Failure::NotFound(_)) => bail!(
                "Anthropic has no batch {id}. Use a key of the workspace that it was sent from. If it is over 29 days old and so gone, retry the unjudged answers, which pays for them again"
            ),
            Err(failure) => Err(failure.into()),
        }
    }

    /// After a create that was not answered. A batch has no name, so ours is known by its size, and
    /// once it has ended by its requests' ids.
    async fn look_for(&mut self, call: OpenCall) -> Result<()> {
        let store = &self.labeller.lab.store;
        // Before the look, so that a batch has had all of the grace to show in it.
        let age = Timestamp::now().duration_since(call.call.sent_at.parse()?);
        let mut alike = self.claude.batches_since(call.call.follows.as_deref()).await?;
        let named = Vec::from_iter(
            store.open_calls().await?.into_iter().filter_map(|open| open.call.batch),
        );
        alike.retain(|batch| batch.size() == call.keys.len() && !named.contains(&batch.id));
        for batch in alike.iter().filter(|batch| batch.has_ended()) {
            let results = self.download(batch, &call).await?;
            // Results that are billed and empty could be anyone's, so they are taken for ours.
            let is_blank = results.outcomes.is_empty() && !results.is_whole;
            if is_blank || call.keys.iter().any(|key| results.outcomes.contains_key(&key.0)) {
                store.name_batch(call.id, &batch.id).await?;
                return self.take_in(&call, results).await;
            }
        }
        if alike.iter().all(Batch::has_ended)
            && age.as_secs_f64() > self.claude.grace().as_secs_f64() + 1.0
        {
            store.forget_call(call.id).await?;
            let failed = Outcome::Failed("its batch could not be made".to_owned());
            self.note_failures(call.keys.into_iter().map(|key| (key, failed.clone())))?;
        }
        Ok(())
    }

    async fn download(&self, batch: &Batch, call: &OpenCall) -> Result<Results> {
        let mut results = self.claude.results(batch, call.call.rubric).await?;
        for _ in 1..DOWNLOADS {
            if !results.is_whole {
                results = self.claude.results(batch, call.call.rubric).await?;
            }
        }
        ensure!(
            results.is_whole || !results.outcomes.is_empty() || self.labeller.retry,
            "the results of the batch {} cannot be read. Run again later; to give up on them and pay again, retry the unjudged answers",
            batch.id
        );
        Ok(results)
    }

    async fn take_in(
        &mut self,
        call: &OpenCall,
        Results { mut outcomes, is_whole }: Results,
    ) -> Result<()> {
        // If every billed reply is here, one that is absent cost nothing.
        let absent =
            || is_whole.then(|| Outcome::Failed("the batch had no result for it".to_owned()));
        let outcomes = call.keys.iter().map(|key| outcomes.remove(&key.0).or_else(absent));
        let failed = settle(self.labeller.lab, call, outcomes.collect()).await?;
        self.note_failures(failed)
    }
}
