//! Has another judge, or another version of the rubric, label the audited rows or all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use spillway_judge::RuleJudge;
use spillway_study::judging::{
    Judge, JudgeQuote, LONGEST_RUBRIC, RULE, Rubric, Spending, is_judge_model,
};
use spillway_study::plan::Limit;
use spillway_study::view::{Relabel, Relabelling, ReviewView, RunState, Scope};
use spillway_study::{Fact, InputError, Progress, input_error, require};

use crate::Lab;
use crate::judging::Labeller;
use crate::reporter::Reporter;

/// The jobs that this process is at, by study and judge.
#[derive(Default)]
pub struct Relabellings(Mutex<HashMap<(String, String), Arc<Reporter>>>);

impl Relabellings {
    fn jobs(&self) -> MutexGuard<'_, HashMap<(String, String), Arc<Reporter>>> {
        self.0.lock().expect("nothing panics while it is held")
    }

    pub(super) fn progress(&self, study: &str, judge: &str) -> Option<Progress> {
        let state = self.jobs().get(&(study.to_owned(), judge.to_owned()))?.state();
        if let RunState::Running { progress, .. } = state { Some(progress) } else { None }
    }
}

/// Wordings, and the probe and text of each.
type Texts = (Vec<i64>, Vec<(String, String)>);

impl Lab {
    /// Says what imported rows are about, and lets the rule judge give its view of them.
    pub async fn describe_import(&self, name: &str, fact: Fact, spending: Spending) -> Result<()> {
        let review = self.reviewed(name).await?;
        require!(review.exploratory, "a study's fact and cap are set on its Setup page");
        RuleJudge::new(&fact)?;
        if let Some(fault) = Limit("the cap", spending.cap_dollars, 0.0, 1e6).fault() {
            return Err(InputError(fault).into());
        }
        let is_busy = review
            .judges
            .iter()
            .any(|version| version.job.as_ref().is_some_and(|job| job.error.is_none()));
        require!(
            !is_busy || review.fact.as_ref() == Some(&fact),
            "wait until the rows have been labelled"
        );
        self.store.describe_import(name, &fact, &spending).await?;
        let rule = Judge::new(Rubric::Leak, RULE, "");
        self.label_rows(self.labeller(&self.reviewed(name).await?, &rule)?, Scope::All).await
    }

    pub async fn relabel_quote(&self, name: &str, asked: &Relabel) -> Result<JudgeQuote> {
        let (review, judge) = (self.reviewed(name).await?, judge_of(asked)?);
        let (_, texts) = self.texts(name, asked.scope).await?;
        let answers = Vec::from_iter(texts.iter().map(|(probe, text)| (&**probe, &**text)));
        Labeller { retry: asked.retry, ..self.labeller(&review, &judge)? }
            .quote(&answers, (0, 0))
            .await
    }

    /// It goes on in the background, and after a restart.
    pub async fn relabel(&self, name: &str, asked: &Relabel) -> Result<()> {
        let (judge, scope) = (judge_of(asked)?, asked.scope);
        self.labeller(&self.reviewed(name).await?, &judge)?;
        require!(
            self.relabellings.progress(name, &judge.id()).is_none(),
            "that judge is already at work"
        );
        self.store
            .set_job(name, &judge, Some(&Relabelling { scope, progress: None, error: None }))
            .await?;
        self.spawn_relabelling(name.to_owned(), judge, scope, asked.retry);
        Ok(())
    }

    pub(crate) async fn resume_relabelling(&self) -> Result<()> {
        let jobs = self.store.open_jobs().await?.into_iter();
        jobs.for_each(|(name, judge, job)| self.spawn_relabelling(name, judge, job.scope, false));
        Ok(())
    }

    fn spawn_relabelling(&self, name: String, judge: Judge, scope: Scope, retry: bool) {
        let (lab, reporter, key) =
            (self.clone(), Reporter::new(Arc::new(|_| ())), (name.clone(), judge.id()));
        reporter.progress(Progress::busy("Finding the rows"));
        self.relabellings.jobs().insert(key.clone(), reporter.clone());
        tokio::spawn(async move {
            let work = async {
                let review = lab.reviewed(&name).await?;
                lab.label_rows(
                    Labeller { retry, reporter: Some(&reporter), ..lab.labeller(&review, &judge)? },
                    scope,
                )
                .await
            };
            let failed = work.await.err().map(|error| Relabelling {
                scope,
                progress: None,
                error: Some(format!("{error:#}")),
            });
            if let Err(error) = lab.store.set_job(&name, &judge, failed.as_ref()).await {
                eprintln!("error: {error:#}");
            }
            lab.relabellings.jobs().remove(&key);
        });
    }

    async fn label_rows(&self, labeller: Labeller<'_>, scope: Scope) -> Result<()> {
        let (wordings, texts) = self.texts(labeller.account, scope).await?;
        let answers = Vec::from_iter(texts.iter().map(|(probe, text)| (&**probe, &**text)));
        labeller.label_and_keep("Labelling", &wordings, &answers).await.map(drop)
    }

    fn labeller<'a>(&'a self, review: &'a ReviewView, judge: &'a Judge) -> Result<Labeller<'a>> {
        let fact = review
            .fact
            .as_ref()
            .ok_or(input_error!("say first what the fact and its decoy are"))?;
        Ok(Labeller {
            lab: self,
            account: &review.name,
            fact,
            spending: &review.spending,
            judge,
            retry: false,
            reporter: None,
        })
    }

    async fn texts(&self, name: &str, scope: Scope) -> Result<Texts> {
        if scope == Scope::All {
            return Ok(self
                .store
                .wordings(name)
                .await?
                .into_iter()
                .map(|(wording, probe, text)| (wording, (probe, text)))
                .unzip());
        }
        let rows =
            self.store.judged_rows(name, &self.store.audited(name, None).await?).await?.into_iter();
        Ok(rows
            .map(|row| (row.completion.wording(), (row.completion.probe, row.completion.text)))
            .unzip())
    }
}

fn judge_of(Relabel { model, rubric, .. }: &Relabel) -> Result<Judge, InputError> {
    require!(
        is_judge_model(model.trim()),
        "the model must be `{RULE}`, or one such as claude-haiku-4-5"
    );
    require!(
        (1..=LONGEST_RUBRIC).contains(&rubric.trim().len()),
        "a rubric needs some text, and {LONGEST_RUBRIC} bytes at most"
    );
    Ok(Judge::new(Rubric::Leak, model.trim(), rubric))
}
