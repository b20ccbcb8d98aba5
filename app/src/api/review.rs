//! Server functions for a judge's review. `name` is a study's or an import's.

use spillway_study::Fact;
use spillway_study::judging::{JudgeQuote, Spending};
use spillway_study::results::Label;

use super::*;

#[server(input = Json)]
pub async fn review(name: String) -> Result<Option<ReviewView>, Trouble> {
    Ok(as_reader_of(&name).await?.review(&name).await?)
}

#[server(input = Json)]
pub async fn facets(name: String) -> Result<FacetsView, Trouble> {
    Ok(as_reader_of(&name).await?.facets(&name).await?)
}

#[server(input = Json)]
pub async fn judged_rows(name: String, filter: RowFilter) -> Result<RowPage, Trouble> {
    Ok(as_reader_of(&name).await?.judged_rows(&name, &filter).await?)
}

#[server(input = Json)]
pub async fn audit(name: String, only_new: bool, step: AuditMove) -> Result<AuditStep, Trouble> {
    let (lab, visitor) = admitted(Need::Study(&name)).await?;
    Ok(lab.audit(&name, &visitor.name, only_new, step).await?)
}

#[server(input = Json)]
pub async fn correct(
    name: String,
    row: i64,
    label: Option<Label>,
) -> Result<Option<JudgedRow>, Trouble> {
    let (lab, visitor) = admitted(Need::Study(&name)).await?;
    Ok(lab.correct(&name, row, &visitor.name, label).await?)
}

#[server(input = Json)]
pub async fn agreement(name: String, judge: Option<String>) -> Result<AgreementView, Trouble> {
    Ok(as_reader_of(&name).await?.agreement(&name, judge.as_deref()).await?)
}

#[server(input = Json)]
pub async fn rates(name: String) -> Result<RatesView, Trouble> {
    Ok(as_reader_of(&name).await?.rates(&name).await?)
}

#[server(input = Json)]
pub async fn verdict_moves(name: String) -> Result<Option<MovesView>, Trouble> {
    Ok(as_reader_of(&name).await?.verdict_moves(&name).await?)
}

#[server(input = Json)]
pub async fn ledger(name: String) -> Result<LedgerView, Trouble> {
    Ok(as_researcher().await?.ledger(&name).await?)
}

#[server(input = Json)]
pub async fn describe_import(name: String, fact: Fact, spending: Spending) -> Result<(), Trouble> {
    Ok(as_researcher().await?.describe_import(&name, fact, spending).await?)
}

#[server(input = Json)]
pub async fn relabel_quote(name: String, asked: Relabel) -> Result<JudgeQuote, Trouble> {
    Ok(as_researcher().await?.relabel_quote(&name, &asked).await?)
}

#[server(input = Json)]
pub async fn start_relabelling(name: String, asked: Relabel) -> Result<(), Trouble> {
    Ok(as_researcher().await?.relabel(&name, &asked).await?)
}
