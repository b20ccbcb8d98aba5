//! Server functions for reports, their comments, and sign-in links.

use spillway_study::Digest;

use super::*;

#[server(input = Json)]
pub async fn reports(study: Option<String>) -> Result<Vec<ReportSummary>, Trouble> {
    let (lab, visitor) = admitted(study.as_deref().map_or(Need::SignIn, Need::Study)).await?;
    Ok(lab.reports(&visitor, study.as_deref()).await?)
}

#[server(input = Json)]
pub async fn report(id: String, version: Option<u32>) -> Result<Option<ReportView>, Trouble> {
    Ok(admitted(Need::Report(&id)).await?.0.report(&id, version).await?)
}

/// Of a version, or else of the draft.
#[server(input = Json)]
pub async fn report_figures(id: String, version: Option<u32>) -> Result<Vec<Figure>, Trouble> {
    let need = if version.is_some() { Need::Report(&id) } else { Need::Researcher };
    Ok(admitted(need).await?.0.report_figures(&id, version).await?)
}

#[server(input = Json)]
pub async fn threads(id: String) -> Result<Vec<Thread>, Trouble> {
    let (lab, visitor) = admitted(Need::Report(&id)).await?;
    Ok(lab.threads(&id, &visitor.name).await?)
}

#[server(input = Json)]
pub async fn make_remark(id: String, remark: Remark) -> Result<(), Trouble> {
    let (lab, visitor) = admitted(Need::Report(&id)).await?;
    Ok(lab.remark(&id, &visitor.name, remark).await?)
}

#[server(input = Json)]
pub async fn reports_of_row(name: String, place: Place) -> Result<Vec<RowReport>, Trouble> {
    let (lab, visitor) = admitted(Need::Study(&name)).await?;
    Ok(lab.reports_of_row(&visitor, &name, &place).await?)
}

#[server(input = Json)]
pub async fn discard_report(id: String) -> Result<(), Trouble> {
    Ok(as_researcher().await?.discard_report(&id).await?)
}

/// Gives the report's id.
#[server(input = Json)]
pub async fn start_report(study: String) -> Result<String, Trouble> {
    Ok(as_researcher().await?.start_report(&study).await?)
}

#[server(input = Json)]
pub async fn preview_report(id: String) -> Result<Option<ReportPreview>, Trouble> {
    Ok(as_researcher().await?.preview_report(&id).await?)
}

#[server(input = Json)]
pub async fn edit_report(id: String, edit: ReportEdit) -> Result<(), Trouble> {
    let (lab, visitor) = admitted(Need::Researcher).await?;
    Ok(lab.edit_report(&id, edit, &visitor.name).await?)
}

#[server(input = Json)]
pub async fn publish(id: String, previewed: Digest) -> Result<(), Trouble> {
    let (lab, visitor) = admitted(Need::Researcher).await?;
    Ok(lab.publish(&id, &previewed, &visitor.name).await?)
}

#[server(input = Json)]
pub async fn links(report: Option<String>) -> Result<Vec<Link>, Trouble> {
    Ok(as_researcher().await?.links(report.as_deref()).await?)
}

/// Gives the whole link, which is never given again.
#[server(input = Json)]
pub async fn add_link(name: String, report: Option<String>) -> Result<String, Trouble> {
    let (lab, visitor) = admitted(Need::Researcher).await?;
    let token = lab.add_link(&name, report.as_deref(), &visitor.name).await?;
    Ok(sign_in_url(&visitor.origin, &report.as_deref().map_or("/".to_owned(), report_url), &token))
}

#[server(input = Json)]
pub async fn revoke(link: i64) -> Result<(), Trouble> {
    Ok(as_researcher().await?.revoke(link).await?)
}
