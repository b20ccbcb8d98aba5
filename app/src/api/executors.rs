//! Server functions for where work runs.

use super::*;

#[server(input = Json)]
pub async fn executors(name: String) -> Result<Placing, Trouble> {
    Ok(as_researcher().await?.placing(&name).await?)
}

#[server(input = Json)]
pub async fn choose_executor(name: String, placement: Placement) -> Result<(), Trouble> {
    Ok(as_researcher().await?.place(&name, &placement).await?)
}

/// Those that have not ended.
#[server(input = Json)]
pub async fn pods() -> Result<Vec<PodView>, Trouble> {
    Ok(as_researcher().await?.pods(false).await?)
}

#[server(input = Json)]
pub async fn stop_pod(pod: String) -> Result<(), Trouble> {
    Ok(as_researcher().await?.stop_pod(&pod).await?)
}
