//! Server functions for a judge's review. `name` is a study's or an import's.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use spillway_study::Fact;
use spillway_study::judging::{JudgeQuote, Spending};
use spillway_study::results::Label;
use spillway_study::view::*;

use super::Trouble;

#[server(input = Json)]
pub async fn review(name: String) -> Result<Option<ReviewView>, Trouble> {
    Ok(super::lab().review(&name).await?)
}

#[server(input = Json)]
pub async fn facets(name: String) -> Result<FacetsView, Trouble> {
    Ok(super::lab().facets(&name).await?)
}

#[server(input = Json)]
pub async fn judged_rows(name: String, filter: RowFilter) -> Result<RowPage, Trouble> {
    Ok(super::lab().judged_rows(&name, &filter).await?)
}

#[server(input = Json)]
pub async fn audit(name: String, auditor: Auditor, step: AuditMove) -> Result<AuditStep, Trouble> {
    Ok(super::lab().audit(&name, &auditor, step).await?)
}

#[server(input = Json)]
pub async fn correct(
    name: String,
    row: i64,
    author: String,
    label: Option<Label>,
) -> Result<Option<JudgedRow>, Trouble> {
    Ok(super::lab().correct(&name, row, &author, label).await?)
}

#[server(input = Json)]
pub async fn agreement(name: String, judge: Option<String>) -> Result<AgreementView, Trouble> {
    Ok(super::lab().agreement(&name, judge.as_deref()).await?)
}

#[server(input = Json)]
pub async fn rates(name: String) -> Result<RatesView, Trouble> {
    Ok(super::lab().rates(&name).await?)
}

#[server(input = Json)]
pub async fn verdict_moves(name: String) -> Result<Option<MovesView>, Trouble> {
    Ok(super::lab().verdict_moves(&name).await?)
}

#[server(input = Json)]
pub async fn ledger(name: String) -> Result<LedgerView, Trouble> {
    Ok(super::lab().ledger(&name).await?)
}

#[server(input = Json)]
pub async fn describe_import(name: String, fact: Fact, spending: Spending) -> Result<(), Trouble> {
    Ok(super::lab().describe_import(&name, fact, spending).await?)
}

#[server(input = Json)]
pub async fn relabel_quote(name: String, asked: Relabel) -> Result<JudgeQuote, Trouble> {
    Ok(super::lab().relabel_quote(&name, &asked).await?)
}

#[server(input = Json)]
pub async fn start_relabelling(name: String, asked: Relabel) -> Result<(), Trouble> {
    Ok(super::lab().relabel(&name, &asked).await?)
}
