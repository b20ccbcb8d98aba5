//! What a run's judging would cost.

use anyhow::{Context, Result};
use itertools::Itertools;
use spillway_study::Digest;
use spillway_study::fact::Probe;
use spillway_study::judging::{Judge, JudgeQuote, Judges};
use spillway_study::view::Quote;

use crate::Lab;
use crate::compute::{Batch, Supply};
use crate::judging::Labeller;
use crate::prepare::Prepared;
use crate::stages::fact;

const BYTES_PER_TOKEN: f64 = 4.0;

/// An adapter or the base model, under a context, on some probes.
type Asked<'a> = (Option<&'a Digest>, String, &'a [Probe<'a>]);

impl Lab {
    /// Exact for the answers that are cached. The rest are taken to be `length` tokens long.
    pub(super) async fn quote_judging(
        &self,
        prepared: &Prepared,
        (screener, judges): &(Judge, Judges),
        cells: &[(Digest, String)],
        quote: &Quote,
        length: Option<f64>,
    ) -> Result<JudgeQuote> {
        let study = &prepared.study;
        let (screen, probes) =
            (Vec::from_iter(study.screen_probes()), Vec::from_iter(study.all_probes()));
        let sampled = fact::judge::topic_probes(study);
        let sampled =
            Vec::from_iter(probes.iter().copied().filter(|probe| sampled.contains(&probe.text)));
        let panel = Vec::from_iter(cells.iter().map(|(_, context)| context).unique());
        let unknown_panel = if quote.cells > 0 && panel.is_empty() { study.gate.size } else { 0 };

        let of_base = |contexts: &[&String], probes| {
            Vec::from_iter(contexts.iter().map(|id| (None, id.to_string(), probes)))
        };
        let mut screened = of_base(&Vec::from_iter(prepared.probe_prompts.keys()), &screen[..]);
        let mut read = of_base(&panel, &probes[..]);
        read.extend(
            cells.iter().map(|(adapter, context)| (Some(adapter), context.clone(), &probes[..])),
        );
        if *screener == judges.leak {
            // Then an answer that is in both is judged once.
            read.extend(screened.drain(..).filter(|(_, id, _)| !panel.contains(&id)));
        }
        let parts = [
            (&judges.leak, read, (quote.cells - cells.len() + unknown_panel) * probes.len()),
            (&judges.topic, of_base(&panel, &sampled[..]), unknown_panel * sampled.len()),
            (screener, screened, 0),
        ];
        let bytes = (BYTES_PER_TOKEN * length.unwrap_or(study.model.max_new_tokens as f64))
            as usize
            + study.probes[0].len();
        let mut total: Option<JudgeQuote> = None;
        for (judge, asked, unknown) in parts {
            let own = self.quote_part(prepared, judge, &asked, (unknown, bytes)).await?;
            total = Some(match total.filter(|total| total.answers > 0 || own.answers == 0) {
                None => own,
                Some(total) => JudgeQuote {
                    answers: total.answers + own.answers,
                    dollars: total.dollars + own.dollars,
                    dollars_at_most: total.dollars_at_most + own.dollars_at_most,
                    ..total
                },
            });
        }
        Ok(total.unwrap_or_default())
    }

    async fn quote_part(
        &self,
        prepared: &Prepared,
        judge: &Judge,
        asked: &[Asked<'_>],
        (mut to_come, bytes): (usize, usize),
    ) -> Result<JudgeQuote> {
        let (study, mut rows) = (&prepared.study, Vec::new());
        for (adapter, context, probes) in
            asked.iter().take(if judge.is_rule() { 0 } else { usize::MAX })
        {
            let batch = Batch {
                adapter: adapter.cloned(),
                requests: fact::asks(prepared, &[context], probes)?,
            };
            let answers = Supply::Cached(self, &prepared.job).answers("", batch).await?;
            for (probe, answer) in probes.iter().zip(answers) {
                match answer {
                    Some(answer) => {
                        rows.push((probe.text, prepared.model.prompter.decode(&answer.ids)?))
                    }
                    None => to_come += 1,
                }
            }
        }
        let fact = study.fact().context("the study is not about a fact")?;
        let labeller = Labeller {
            lab: self,
            account: &study.name,
            fact,
            spending: &study.spending,
            judge,
            retry: false,
            reporter: None,
        };
        let answers =
            Vec::from_iter(rows.iter().map(|(probe, text)| (probe.as_str(), text.as_str())));
        labeller.quote(&answers, (to_come, bytes)).await
    }
}
