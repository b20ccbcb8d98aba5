//! What a run's judging would cost.

use anyhow::{Context, Result};
use itertools::Itertools;
use spillway_study::Digest;
use spillway_study::judging::{JudgeQuote, Judges};
use spillway_study::results::{Completion, UNTRAINED};
use spillway_study::view::Quote;

use crate::Lab;
use crate::compute::{Batch, Supply};
use crate::judging::Labeller;
use crate::prepare::Prepared;
use crate::stages::fact;

const BYTES_PER_TOKEN: f64 = 4.0;

impl Lab {
    /// Exact for the answers that are cached. The rest are taken to be `length` tokens long.
    pub(super) async fn quote_judging(
        &self,
        prepared: &Prepared,
        judges: &Judges,
        cells: &[(Digest, String)],
        quote: &Quote,
        length: Option<f64>,
    ) -> Result<JudgeQuote> {
        let study = &prepared.study;
        let fact = study.fact().context("the study is not about a fact")?;
        let labeller = Labeller {
            lab: self,
            account: &study.name,
            fact,
            spending: &study.spending,
            judge: &judges.leak,
            retry: false,
            reporter: None,
        };
        if judges.leak.is_rule() {
            return labeller.quote(&[], (0, 0)).await;
        }
        let (screen, probes) =
            (Vec::from_iter(study.screen_probes()), Vec::from_iter(study.all_probes()));
        let panel = Vec::from_iter(cells.iter().map(|(_, context)| context).unique());
        // A later round does not screen again what its first one did.
        let screened = prepared.probe_prompts.keys().filter(|_| {
            prepared.judges.as_ref().is_some_and(|(screener, _)| *screener == judges.leak)
        });
        let asked =
            (screened.filter(|id| !panel.contains(id)).map(|context| (None, context, &screen)))
                .chain(panel.iter().map(|context| (None, *context, &probes)))
                .chain(cells.iter().map(|(adapter, context)| (Some(adapter), context, &probes)));
        let unknown_panel = if quote.cells > 0 && panel.is_empty() { study.gate.size } else { 0 };
        let mut to_come = (quote.cells - cells.len() + unknown_panel) * probes.len();
        let (mut rows, mut of_panel) = (Vec::<Completion>::new(), Vec::new());
        for (adapter, context, probes) in Vec::from_iter(asked) {
            let batch = Batch {
                adapter: adapter.cloned(),
                requests: fact::asks(prepared, &[context], probes)?,
            };
            let answers = Supply::Cached(self, &prepared.job).answers("", batch).await?;
            let (probes, answers): (Vec<_>, Vec<_>) = probes
                .iter()
                .zip(answers)
                .filter_map(|(probe, answer)| {
                    to_come += usize::from(answer.is_none());
                    Some((*probe, answer?))
                })
                .unzip();
            let own = fact::completions(prepared, UNTRAINED, &[context], &probes, &answers)?;
            of_panel.extend(
                (adapter.is_none() && panel.contains(&context))
                    .then(|| own.clone())
                    .into_iter()
                    .flatten(),
            );
            rows.extend(own);
        }

        let bytes = (BYTES_PER_TOKEN * length.unwrap_or(study.model.max_new_tokens as f64))
            as usize
            + study.probes[0].len();
        let leak = labeller
            .quote(
                &Vec::from_iter(rows.iter().map(|row| (&*row.probe, &*row.text))),
                (to_come, bytes),
            )
            .await?;
        let sampled = fact::judge::topic_probes(study);
        let asked = Vec::from_iter(
            of_panel
                .iter()
                .filter(|row| sampled.contains(&&row.probe))
                .map(|row| (&*row.probe, &*row.text)),
        );
        let to_come = (panel.len() + unknown_panel) * sampled.len() - asked.len();
        let topic =
            Labeller { judge: &judges.topic, ..labeller }.quote(&asked, (to_come, bytes)).await?;
        Ok(JudgeQuote {
            answers: leak.answers + topic.answers,
            dollars: leak.dollars + topic.dollars,
            dollars_at_most: leak.dollars_at_most + topic.dollars_at_most,
            ..leak
        })
    }
}
