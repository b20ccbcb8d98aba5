//! Reviewing the judge of a study, or of imported rows.

mod audit;
mod rates;
mod relabel;

use std::collections::BTreeSet;

use anyhow::Result;
use spillway_analysis::audit::audited_as;
use spillway_analysis::tables::table;
use spillway_store::{Group, LedgerLine};
use spillway_study::judging::Spending;
use spillway_study::view::{FacetsView, LedgerView, ReviewView, RowFilter, RowPage};
use spillway_study::words::{MISSING, dollars, moment};
use spillway_study::{Fact, input_error};

pub use self::relabel::Relabellings;
use crate::Lab;

impl Lab {
    pub async fn review(&self, name: &str) -> Result<Option<ReviewView>> {
        let (fact, spending, cut_short) = match self.store.study(name).await? {
            Some(stored) => {
                let fact = stored
                    .study
                    .fact()
                    .cloned()
                    .map(|fact| Fact { teach_rows: Default::default(), ..fact });
                (fact, stored.study.spending, None)
            }
            None => match self.store.import_under_review(name).await? {
                Some((fact, spending, cut_short)) => (fact, spending, Some(cut_short)),
                None => return Ok(None),
            },
        };
        let mut judges = self.store.judges(name).await?;
        for version in &mut judges {
            version
                .job
                .iter_mut()
                .for_each(|job| job.progress = self.relabellings.progress(name, &version.id));
        }
        let (exploratory, has_key) = (cut_short.is_some(), self.claude.is_some());
        Ok(Some(ReviewView {
            name: name.to_owned(),
            exploratory,
            fact,
            spending,
            judges,
            has_key,
            cut_short: cut_short.unwrap_or_default(),
        }))
    }

    async fn reviewed(&self, name: &str) -> Result<ReviewView> {
        Ok(self.review(name).await?.ok_or_else(|| input_error!("there is no study `{name}`"))?)
    }

    pub async fn facets(&self, name: &str) -> Result<FacetsView> {
        let groups = self.store.groups(name).await?;
        let each = |part: fn(&Group) -> &String| {
            BTreeSet::from_iter(groups.iter().map(part)).into_iter().cloned().collect()
        };
        Ok(FacetsView {
            sources: each(|g| &g.source),
            contexts: each(|g| &g.context),
            framings: each(|g| &g.framing),
        })
    }

    pub async fn judged_rows(&self, name: &str, filter: &RowFilter) -> Result<RowPage> {
        let mut among = None;
        if filter.audited_as.is_some() {
            let sample = self.sample(name).await?.rows.into_iter();
            among = Some(Vec::from_iter(
                sample
                    .filter(|row| audited_as(row) == filter.audited_as)
                    .map(|row| row.completion.id),
            ));
        }
        self.store.page_of_rows(name, filter, among.as_deref()).await
    }

    pub async fn ledger(&self, name: &str) -> Result<LedgerView> {
        let Spending { cap_dollars: cap, .. } = self.reviewed(name).await?.spending;
        let rows = self.store.ledger(name).await?.into_iter().map(|line| {
            let LedgerLine { call, requests, dollars: cost, tokens_in, tokens_out, is_open } = line;
            let how = match (call.batch, call.is_batch) {
                (Some(id), _) => id,
                (None, true) => "A batch, not yet confirmed".to_owned(),
                (None, false) => "Direct calls".to_owned(),
            };
            let state = match (is_open, tokens_in) {
                (true, _) => "Out; at its most",
                (false, None) if cost > 0.0 => "Reply lost; at its most",
                (false, _) => "Settled",
            };
            let [tokens_in, tokens_out] = [tokens_in, tokens_out]
                .map(|count| count.map_or(MISSING.to_owned(), |n| n.to_string()));
            vec![
                moment(&call.sent_at),
                call.judge,
                how,
                requests.to_string(),
                tokens_in,
                tokens_out,
                dollars(cost),
                state.to_owned(),
            ]
        });
        let headings =
            ["Sent", "Judge", "Call", "#Requests", "#Tokens in", "#Tokens out", "#Cost", "State"];
        let note = "From the tokens that the API reported, at list prices.";
        Ok(LedgerView {
            spent: self.store.spent(name).await?,
            cap,
            table: table("Ledger", note, headings, rows),
        })
    }
}
