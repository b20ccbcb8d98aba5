//! No command that can rent a pod ends without seeing to it.

use anyhow::Result;
use spillway_study::words::dollars;
use spillway_worker::say;
use spillway_workflow::{Closing, Lab};
use tokio::signal::unix::{SignalKind, signal};

/// As a shell reports a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// As under `nohup`.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 == 1)
}

/// Watches the pods from now on, and ends those in `scope` if this process is told to stop.
pub fn watched(lab: Lab, scope: Closing) -> Result<Lab> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup =
        signal(if ignores_hangups() { SignalKind::terminate() } else { SignalKind::hangup() })?;
    tokio::spawn(lab.clone().watch_pods());
    let own = lab.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
        if own.pods(false).await.is_ok_and(|pods| !pods.is_empty()) {
            say(
                "Fetching the pods' results and ending them. Press Ctrl-C again to leave them billing.",
            );
        }
        tokio::select! {
            closed = close(&own, scope) => closed.unwrap_or_else(|error| say(&format!("error: {error:#}"))),
            _ = interrupt.recv() => {}
        }
        std::process::exit(INTERRUPTED);
    });
    Ok(lab)
}

/// Passes on how a command's work ended, once its workers and pods have gone.
pub async fn after<T>(lab: &Lab, outcome: Result<T>) -> Result<T> {
    let closed = close(lab, Closing::Done).await;
    if let (Err(error), Err(_)) = (&outcome, &closed) {
        say(&format!("error: {error:#}"));
    }
    closed.and(outcome)
}

/// Says what has become of each pod that was billing.
pub async fn close(lab: &Lab, scope: Closing) -> Result<()> {
    let billing = lab.pods(false).await?;
    let closed = lab.close(scope).await;
    let all = lab.pods(true).await?;
    for pod in
        all.iter().filter(|pod| !pod.has_ended || billing.iter().any(|own| own.name == pod.name))
    {
        let trouble =
            pod.trouble.as_ref().map(|trouble| format!("; {trouble}")).unwrap_or_default();
        let advice = if pod.has_ended {
            ""
        } else {
            " It may be billing, and this command no longer watches it; `spillway pods --stop` ends it."
        };
        say(&format!(
            "The pod {} has cost {}: {}{trouble}.{advice}",
            pod.name,
            dollars(pod.dollars),
            pod.standing
        ));
    }
    closed
}
