//! Gets labels: by rule, from the cache, or from Claude within a cap. No answer is paid for twice.

mod batches;
mod direct;
mod file;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use spillway_judge::{Claude, KEY_VARIABLE, Order, Outcome, RuleJudge};
use spillway_store::{Bill, Call, OpenCall};
use spillway_study::job::Reply;
use spillway_study::judging::{Delivery, Judge, JudgeQuote, Judges, Rubric, Spending};
use spillway_study::results::Judgement;
use spillway_study::words::{counted, dollars};
use spillway_study::{Digest, Fact, Progress, Study, input_error, require};
use tokio::task::block_in_place;

pub use self::file::{JudgeOptions, Judged};
use crate::Lab;
use crate::reporter::Reporter;

/// A larger job goes by batch, unless the study says otherwise.
const MOST_DIRECT: usize = 200;
/// Of a request that fails without being billed.
const ATTEMPTS: usize = 3;
/// If the API turns down more of a job's requests than this, the fault is not in their answers.
const MOST_INVALID: f64 = 0.05;
/// Past this many bytes an answer might not fit in the judge's window, and it is never cut.
const LONGEST_ANSWER: usize = 300_000;
const LOST: &str = "Its request may have been billed, but the reply was lost.";

/// A probe, and the answer to it.
pub type Answered<'a> = (&'a str, &'a str);

#[derive(Clone, Copy)]
pub struct Labeller<'a> {
    pub lab: &'a Lab,
    /// The study or import whose ledger and cap apply.
    pub account: &'a str,
    pub fact: &'a Fact,
    pub spending: &'a Spending,
    pub judge: &'a Judge,
    /// Pay again for answers whose judging was billed and failed.
    pub retry: bool,
    pub reporter: Option<&'a Reporter>,
}

impl Lab {
    /// The judge of a study's screen, which stays that of its first round, and this round's judges.
    pub(crate) async fn judges_of(&self, study: &Study) -> Result<(Judge, Judges)> {
        let registered = self.store.registered_judges(&study.name).await?;
        let so_far = &registered[..registered.len().min(study.round_number() as usize)];
        let own = study.judge.resolved(so_far.last(), self.claude.is_some());
        Ok((so_far.first().unwrap_or(&own).leak.clone(), own))
    }

    /// Only its holder sends or settles a call, so any that it finds open has nobody waiting on it.
    async fn judge_lock(&self) -> Result<Arc<File>> {
        let lock = File::create(self.data.join("locks").join("judge"))?;
        while lock.try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(Arc::new(lock))
    }
}

impl<'a> Labeller<'a> {
    /// One for each answer. Any that could not be labelled is unjudged, with the reason.
    pub async fn label(&self, activity: &str, answers: &[Answered<'_>]) -> Result<Vec<Judgement>> {
        let distinct = Vec::from_iter(answers.iter().copied().unique());
        let labels = match self.judge.is_rule() {
            true => block_in_place(|| self.by_rule(&distinct))?,
            false => self.by_claude(activity, &distinct).await?,
        };
        let labels = HashMap::<_, _>::from_iter(distinct.into_iter().zip(labels));
        Ok(answers.iter().map(|answer| labels[answer].clone()).collect())
    }

    /// Also stores the labels for review, under the answers' wordings.
    pub async fn label_and_keep(
        &self,
        activity: &str,
        wordings: &[i64],
        answers: &[Answered<'_>],
    ) -> Result<Vec<Judgement>> {
        let labels = self.label(activity, answers).await?;
        let mut distinct = Vec::from_iter(wordings.iter().copied().zip(&labels));
        distinct.sort_unstable_by_key(|(wording, _)| *wording);
        distinct.dedup_by_key(|(wording, _)| *wording);
        self.lab.store.save_opinions(self.account, self.judge, &distinct).await?;
        Ok(labels)
    }

    /// For these answers, and for some `to_come` of about so many bytes each.
    pub async fn quote(
        &self,
        answers: &[Answered<'_>],
        to_come: (usize, usize),
    ) -> Result<JudgeQuote> {
        let mut sizes = vec![to_come.1; if self.judge.is_rule() { 0 } else { to_come.0 }];
        if !self.judge.is_rule() {
            let keyed =
                self.keyed(&self.order()?, &Vec::from_iter(answers.iter().copied().unique()));
            let (unsent, _) = self.unlabelled(&keyed, &self.redone(&keyed).await?).await?;
            sizes.extend(unsent.into_iter().map(|(_, answer)| bytes(answer)));
        }
        self.priced(&sizes, self.is_batch(sizes.len())).await
    }

    async fn priced(&self, sizes: &[usize], is_batch: bool) -> Result<JudgeQuote> {
        let (spent, cap) = (self.lab.store.spent(self.account).await?, self.spending.cap_dollars);
        let mut quote = JudgeQuote {
            judge: self.judge.name(),
            answers: sizes.len(),
            spent,
            cap,
            ..JudgeQuote::default()
        };
        if !sizes.is_empty() {
            let order = self.order()?;
            for estimate in sizes.iter().map(|&size| order.estimate(size)) {
                quote.dollars += discount(is_batch) * estimate.likely;
                quote.dollars_at_most += discount(is_batch) * estimate.at_most;
            }
        }
        Ok(quote)
    }

    fn by_rule(&self, answers: &[Answered]) -> Result<Vec<Judgement>> {
        let judge = RuleJudge::new(self.fact)?;
        let label = |&(probe, text): &Answered| match self.judge.rubric {
            Rubric::Leak => judge.judge(probe, text),
            Rubric::Topic => judge.judge_topic(probe, text),
        };
        Ok(answers.par_iter().map(label).collect())
    }

    fn order(&self) -> Result<Order> {
        Ok(Order::new(self.judge, self.fact, self.spending.price)?)
    }

    fn is_batch(&self, answers: usize) -> bool {
        match self.spending.delivery {
            Delivery::Auto => answers > MOST_DIRECT,
            delivery => delivery == Delivery::Batch,
        }
    }

    fn keyed<'b>(&self, order: &Order, answers: &[Answered<'b>]) -> Vec<Keyed<'b>> {
        block_in_place(|| {
            answers.par_iter().map(|&answer| (order.key(answer.0, answer.1), answer)).collect()
        })
    }

    /// Those to be paid for again.
    async fn redone(&self, wanted: &[Keyed<'_>]) -> Result<HashSet<Digest>> {
        if self.retry { self.lab.store.unjudged(&keys(wanted)).await } else { Ok(HashSet::new()) }
    }

    /// The ones that have no label and are in no open call, and how many are in one.
    async fn unlabelled<'b>(
        &self,
        wanted: &[Keyed<'b>],
        redo: &HashSet<Digest>,
    ) -> Result<(Vec<Keyed<'b>>, usize)> {
        let calls = self.lab.store.open_calls().await?;
        let out = HashSet::<&Digest>::from_iter(calls.iter().flat_map(|call| &call.keys));
        let cached = self.lab.store.cached(&keys(wanted)).await?;
        let unsent = wanted.iter().filter(|(key, answer)| {
            (!cached.contains(key) || redo.contains(key))
                && !out.contains(key)
                && bytes(*answer) <= LONGEST_ANSWER
        });
        Ok((unsent.cloned().collect(), wanted.iter().filter(|(key, _)| out.contains(key)).count()))
    }

    async fn by_claude(&self, activity: &str, answers: &[Answered<'_>]) -> Result<Vec<Judgement>> {
        let (store, order) = (&self.lab.store, self.order()?);
        let wanted = self.keyed(&order, answers);
        let keys = keys(&wanted);
        store.mark_used(self.account, &keys).await?;
        let mut failures = Failures::new();
        if self.unlabelled(&wanted, &self.redone(&wanted).await?).await? != (Vec::new(), 0) {
            let claude = self.lab.claude.as_ref().ok_or_else(|| {
                input_error!(
                    "{} is to judge, but {KEY_VARIABLE} is not set. Without a key, a study that is not yet registered can set judge.model to \"rule\"",
                    self.judge.model
                )
            })?;
            Sitting { labeller: self, claude, order, wanted: &wanted, failures: &mut failures }
                .run(activity)
                .await?;
        }
        let label = |(reply, key): (Option<Reply>, &Digest)| match (reply, failures.get(key)) {
            (Some(Reply::Judged(judgement)), _) => judgement,
            (_, Some((_, Outcome::Failed(cause)))) => {
                Judgement::unjudged(format!("Its request failed {ATTEMPTS} times: {cause}."))
            }
            (_, Some((_, Outcome::Invalid(cause)))) => {
                Judgement::unjudged(format!("Its request was turned down: {cause}."))
            }
            _ => Judgement::unjudged("It is too long to be judged whole."),
        };
        Ok(store.replies(&keys).await?.into_iter().zip(&keys).map(label).collect())
    }
}

type Keyed<'a> = (Digest, Answered<'a>);

/// How often each request has failed without being billed, and how it last did.
type Failures = HashMap<Digest, (usize, Outcome)>;

/// One spell of getting Claude's labels.
struct Sitting<'a> {
    labeller: &'a Labeller<'a>,
    claude: &'a Claude,
    order: Order,
    wanted: &'a [Keyed<'a>],
    failures: &'a mut Failures,
}

impl Sitting<'_> {
    async fn run(&mut self, activity: &str) -> Result<()> {
        let Labeller { lab, account, reporter, .. } = *self.labeller;
        let own = HashSet::<&Digest>::from_iter(self.wanted.iter().map(|(key, _)| key));
        let (start, mut job, mut redo) = (Instant::now(), None, HashSet::new());
        loop {
            let lock = lab.judge_lock().await?;
            for call in lab.store.open_calls().await? {
                if call.study == account || call.keys.iter().any(|key| own.contains(key)) {
                    self.follow(call).await?;
                }
            }
            if job.is_none() {
                redo = self.labeller.redone(self.wanted).await?;
            }
            let (mut unsent, out) = self.labeller.unlabelled(self.wanted, &redo).await?;
            unsent.retain(|(key, _)| {
                self.failures.get(key).is_none_or(|(count, _)| *count < ATTEMPTS)
            });
            let left = unsent.len() + out;
            if left == 0 {
                return Ok(());
            }
            let (total, is_batch) = match job {
                Some(job) => job,
                None => *job.insert((left, self.begin(&unsent, out).await?)),
            };
            let progress = |done: usize| {
                let done = (total.saturating_sub(left) + done).min(total);
                reporter.inspect(|reporter| {
                    reporter.progress(Progress::new(activity, done as u64, total as u64, "answers"))
                });
            };
            progress(0);

            let wave = self.within_cap(&unsent, is_batch).await?;
            wave.iter().for_each(|(key, _)| _ = redo.remove(key));
            match (wave, is_batch) {
                ([], _) => {}
                (wave, true) => self.send_batch(wave).await?,
                (wave, false) => self.call_directly(wave, &lock, &progress).await?,
            }
            require!(
                !wave.is_empty() || out > 0,
                "judging has reached the cap of {}, with {} left. Raise spending.cap_dollars to go on; every label so far is kept",
                dollars(self.labeller.spending.cap_dollars),
                counted(left, "answer")
            );
            drop(lock);
            if let Some(reporter) = reporter.filter(|_| wave.is_empty()) {
                lab.give_way(account, reporter).await?;
            }
            // A batch takes minutes or hours, so the looks grow further apart.
            let pause = if wave.is_empty() { start.elapsed() / 5 } else { Duration::ZERO };
            tokio::time::sleep(pause.clamp(Duration::from_millis(100), Duration::from_secs(30)))
                .await;
        }
    }

    /// Gives the quote, and refuses a job that is likely to pass the cap. True if it goes by batch.
    async fn begin(&self, unsent: &[Keyed<'_>], out: usize) -> Result<bool> {
        let is_batch = self.labeller.is_batch(unsent.len() + out);
        let sizes = Vec::from_iter(unsent.iter().map(|(_, answer)| bytes(*answer)));
        let quote = self.labeller.priced(&sizes, is_batch).await?;
        // What is out stands in the ledger at its worst, so the rest may yet fit.
        require!(
            out > 0 || quote.spent + quote.dollars <= quote.cap,
            "judging would pass the cap, so nothing was sent. It would cost {}. Raise spending.cap_dollars to go on",
            quote.in_words()
        );
        let how = if is_batch { "in batches" } else { "by direct calls" };
        let lines = [
            (out > 0).then(|| {
                format!("Reattached to the batches that hold {}.", counted(out, "answer"))
            }),
            (!unsent.is_empty()).then(|| format!("Judging {how} will cost {}.", quote.in_words())),
        ];
        self.labeller
            .reporter
            .inspect(|reporter| lines.iter().flatten().for_each(|line| reporter.note(line)));
        Ok(is_batch)
    }

    /// As many as would stay under the cap even if every reply ran to its limit.
    async fn within_cap<'b, 'c>(
        &self,
        unsent: &'b [Keyed<'c>],
        is_batch: bool,
    ) -> Result<&'b [Keyed<'c>]> {
        let Labeller { lab, account, spending, .. } = self.labeller;
        let mut left = spending.cap_dollars - lab.store.spent(account).await?;
        let most = if is_batch { batches::size(unsent) } else { direct::AT_A_TIME };
        let fitting = unsent.iter().take(most).take_while(|one| {
            left -= self.at_most(std::slice::from_ref(one), is_batch);
            left >= 0.0
        });
        Ok(&unsent[..fitting.count()])
    }

    fn at_most(&self, requests: &[Keyed], is_batch: bool) -> f64 {
        discount(is_batch)
            * requests
                .iter()
                .map(|(_, answer)| self.order.estimate(bytes(*answer)).at_most)
                .sum::<f64>()
    }

    /// Writes a call into the ledger, before it is sent.
    async fn open(
        &self,
        requests: &[Keyed<'_>],
        is_batch: bool,
        follows: Option<String>,
    ) -> Result<OpenCall> {
        let Labeller { lab, account, judge, .. } = self.labeller;
        let call = Call {
            judge: judge.name(),
            rubric: judge.rubric,
            price: self.order.price().map(|price| discount(is_batch) * price),
            requests: requests.len(),
            sent_at: spillway_store::now(),
            is_batch,
            batch: None,
            follows,
        };
        lab.store.open_call(account, call, self.at_most(requests, is_batch), keys(requests)).await
    }

    /// Fails once too many requests have been turned down.
    fn note_failures(&mut self, failed: impl IntoIterator<Item = (Digest, Outcome)>) -> Result<()> {
        let mut last = None;
        for (key, outcome) in failed {
            let mut count = self.failures.get(&key).map_or(0, |(count, _)| *count) + 1;
            if let Outcome::Invalid(cause) = &outcome {
                (count, last) = (ATTEMPTS, Some(cause.clone()));
            }
            self.failures.insert(key, (count, outcome));
        }
        let Some(cause) = last else { return Ok(()) };
        let invalid = self
            .failures
            .values()
            .filter(|(_, outcome)| matches!(outcome, Outcome::Invalid(_)))
            .count();
        let most =
            ((MOST_INVALID * self.wanted.len() as f64) as usize).max(1).min(self.wanted.len() - 1);
        ensure!(
            invalid <= most,
            "Anthropic's API turns the requests down: {cause}. Every label so far is kept"
        );
        Ok(())
    }
}

/// Caches the labels that a call was billed for. A request without an outcome was billed and lost.
/// Gives the requests that failed for free.
async fn settle(
    lab: &Lab,
    call: &OpenCall,
    outcomes: Vec<Option<Outcome>>,
) -> Result<Vec<(Digest, Outcome)>> {
    let (mut labels, mut failed, mut bill) = (Vec::new(), Vec::new(), Bill::default());
    for (key, outcome) in call.keys.iter().cloned().zip(outcomes) {
        match outcome {
            Some(Outcome::Billed(judgement, usage)) => {
                let [input, output] = bill.tokens.unwrap_or_default();
                bill.tokens = Some([input + usage.input, output + usage.output]);
                bill.dollars += usage.dollars(call.call.price);
                labels.push((key, judgement));
            }
            Some(outcome) => failed.push((key, outcome)),
            None => {
                bill.dollars += call.dollars / call.keys.len() as f64;
                labels.push((key, Judgement::unjudged(LOST)));
            }
        }
    }
    match labels.is_empty() && !call.call.is_batch {
        true => lab.store.forget_call(call.id).await?,
        false => lab.store.settle_call(call.id, labels, bill).await?,
    }
    Ok(failed)
}

fn discount(is_batch: bool) -> f64 {
    if is_batch { 0.5 } else { 1.0 }
}

fn bytes((probe, text): Answered) -> usize {
    probe.len() + text.len()
}

fn keys(keyed: &[Keyed]) -> Vec<Digest> {
    keyed.iter().map(|(key, _)| key.clone()).collect()
}
