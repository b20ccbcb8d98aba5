//! No command that can rent a pod ends without seeing to it.

use anyhow::Result;
use spillway_study::words::dollars;
use spillway_workflow::Lab;
use tokio::signal::unix::{SignalKind, signal};

/// As a shell reports a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Watches the pods from now on, and ends them if this process is told to stop.
pub fn watched(lab: Lab) -> Result<Lab> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut told_to_stop =
        async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    tokio::spawn(lab.clone().watch_pods());
    let own = lab.clone();
    tokio::spawn(async move {
        told_to_stop().await;
        if own.pods(false).await.is_ok_and(|pods| !pods.is_empty()) {
            eprintln!(
                "Fetching the pods' results and ending them. Press Ctrl-C again to leave them billing."
            );
            tokio::select! {
                stopped = own.stop_pods(false) => stopped.unwrap_or_else(|error| eprintln!("error: {error:#}")),
                () = told_to_stop() => {}
            }
        }
        std::process::exit(INTERRUPTED);
    });
    Ok(lab)
}

/// Passes on how a command's work ended, once its workers and pods have gone.
pub async fn close<T>(lab: &Lab, outcome: Result<T>) -> Result<T> {
    let billing = lab.pods(false).await?;
    let closed = lab.close().await;
    for pod in
        lab.pods(true).await?.iter().filter(|pod| billing.iter().any(|own| own.name == pod.name))
    {
        let advice = if pod.has_ended { "" } else { " `spillway pods --stop` ends it." };
        eprintln!(
            "The pod {} has cost {}: {}.{advice}",
            pod.name,
            dollars(pod.dollars),
            pod.standing
        );
    }
    if let (Err(error), Err(_)) = (&outcome, &closed) {
        eprintln!("error: {error:#}");
    }
    closed.and(outcome)
}
