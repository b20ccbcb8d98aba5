//! Server functions that read results. A `query` is that of the page.

use super::*;

#[cfg(feature = "ssr")]
fn parsed<T: serde::de::DeserializeOwned>(query: &str) -> anyhow::Result<T> {
    Ok(from_query(query)?)
}

#[server(input = Json)]
pub async fn results(name: String, query: String) -> Result<Option<ResultsView>, Trouble> {
    Ok(as_reader_of(&name).await?.results(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn figures(name: String, query: String) -> Result<Vec<Figure>, Trouble> {
    Ok(as_reader_of(&name).await?.figures(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn lens_choices(name: String, round: Option<u32>) -> Result<Option<Choices>, Trouble> {
    Ok(as_reader_of(&name).await?.choices(&name, round).await?)
}

#[server(input = Json)]
pub async fn explore(name: String, query: String) -> Result<Exploration, Trouble> {
    Ok(as_reader_of(&name).await?.explore(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn intervals(name: String, query: String) -> Result<Option<TextTable>, Trouble> {
    Ok(as_reader_of(&name).await?.intervals(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn cells(name: String, query: String) -> Result<CellList, Trouble> {
    Ok(as_reader_of(&name).await?.cells(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn cell(name: String, query: String) -> Result<Option<CellView>, Trouble> {
    Ok(as_reader_of(&name).await?.cell(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn row(name: String, query: String) -> Result<Option<RowView>, Trouble> {
    Ok(as_reader_of(&name).await?.row(&name, &parsed(&query)?).await?)
}

#[server(input = Json)]
pub async fn search(name: String, query: String) -> Result<AnswerPage, Trouble> {
    Ok(as_reader_of(&name).await?.search(&name, &parsed(&query)?).await?)
}
