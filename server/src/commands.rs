use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use spillway_study::Stage;
use spillway_study::view::RunReport;
use spillway_worker::ProgressLine;
use spillway_workflow::{Event, Lab, Local, Observer, RunOptions, demo_name};

use crate::arguments::{Executor, LabCommand};
use crate::printing::{self, print};
use crate::web::Site;

#[tokio::main]
pub async fn run(command: LabCommand, data: Option<PathBuf>) -> Result<()> {
    let open_lab = async || {
        let default =
            || Some(directories::ProjectDirs::from("", "", "spillway")?.data_dir().to_owned());
        Lab::open(&data.or_else(default).context("you have no user data folder; give --data DIR")?)
            .await
    };
    match command {
        LabCommand::Init { dir, .. } => {
            let file = spillway_workflow::init(&dir)?;
            print(&format!("Wrote {0}. Edit it, then try: spillway check {0}", file.display()))
        }
        LabCommand::Check { study } => {
            let lab = open_lab().await?;
            let quote =
                with_progress(async |observer| lab.check(&study.file, observer).await).await?;
            printing::result(&quote, study.json, printing::quote)
        }
        LabCommand::Run { study, until, executor } => {
            let report = run_study(&open_lab().await?, &study.file, until, executor).await?;
            printing::result(&report, study.json, printing::report)
        }
        LabCommand::Serve { listen } => {
            let site = Site::bind(listen.addr).await?;
            let lab = open_lab().await?;
            print(&format!("Open {}", site.link("/")))?;
            site.serve(lab).await
        }
        LabCommand::Demo { listen, executor } => {
            let site = Site::bind(listen.addr).await?;
            let lab = open_lab().await?;
            let page = format!("/studies/{}", demo_name());
            let results = site.link(&format!("{page}/results"));
            print(&format!("Open {}", site.link(&page)))?;
            let serving = tokio::spawn(site.serve(lab.clone()));
            // The pages stay up either way, since they explain a failure too.
            match run_study(&lab, &lab.demo_study()?, Stage::Analyse, executor).await {
                Ok(report) => print(&format!(
                    "{}\n\nThe results are at {results}",
                    printing::report(&report)
                ))?,
                Err(error) => eprintln!("error: {error:#}"),
            }
            eprintln!("Still serving the pages. Press Ctrl-C to stop.");
            serving.await?
        }
    }
}

async fn run_study(lab: &Lab, file: &Path, until: Stage, executor: Executor) -> Result<RunReport> {
    let executor = Local {
        program: executor.worker.map_or_else(std::env::current_exe, Ok)?,
        device: executor.device,
    };
    with_progress(async |observer| lab.run(file, RunOptions { until, executor, observer }).await)
        .await
}

async fn with_progress<T>(work: impl AsyncFnOnce(Observer) -> T) -> T {
    let line = Arc::new(ProgressLine::default());
    let shown = line.clone();
    let outcome = work(Arc::new(move |event| match event {
        Event::Progress(progress) => shown.show(progress),
        Event::Found(stage, summary) => shown.note(&format!("[{}] {summary}", stage.id())),
    }))
    .await;
    line.clear();
    outcome
}
