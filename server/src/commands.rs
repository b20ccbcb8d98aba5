use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use spillway_study::view::{Goal, report_url, sign_in_url};
use spillway_study::words::counted;
use spillway_worker::ProgressLine;
use spillway_workflow::{Event, Lab, Local, Observer, RunOptions};

use crate::arguments::{Executor, ExportArguments, ImportArguments, LabCommand};
use crate::printing::{self, print};
use crate::web::Site;

/// How long a worker keeps its model loaded: between a run's stages, and between tries in a page.
const IDLE_SECONDS_IN_A_RUN: u64 = 30;
const IDLE_SECONDS_IN_A_SERVER: u64 = 600;

#[tokio::main]
pub async fn run(command: LabCommand, data: Option<PathBuf>) -> Result<()> {
    let open_lab = async |executor: Option<Executor>, idle_seconds: u64| {
        let default =
            || Some(directories::ProjectDirs::from("", "", "spillway")?.data_dir().to_owned());
        let data =
            data.or_else(default).context("you have no user data folder; give --data DIR")?;
        let (worker, device) =
            executor.map_or((None, "cpu".to_owned()), |own| (own.worker, own.device));
        let program = worker.map_or_else(std::env::current_exe, Ok)?;
        Lab::open(&data, Local { program, device, idle_seconds }).await
    };
    match command {
        LabCommand::Init { dir, behaviour } => {
            let file = spillway_workflow::init(&dir, behaviour)?;
            print(&format!("Wrote {0}. Edit it, then try: spillway check {0}", file.display()))
        }
        LabCommand::Check { study } => {
            let lab = open_lab(None, 0).await?;
            let quote =
                with_progress(async |observer| lab.check(&study.file, observer).await).await?;
            printing::result(&quote, study.json, printing::quote)
        }
        LabCommand::Run { study, until, retry_unjudged, replace, executor } => {
            let lab = open_lab(Some(executor), IDLE_SECONDS_IN_A_RUN).await?;
            let goal = if retry_unjudged { Goal::Rejudge } else { Goal::Until(until) };
            let run =
                async |observer| lab.run(&study.file, RunOptions { goal, replace, observer }).await;
            let (report, rested) = (with_progress(run).await, lab.rest().await);
            printing::result(&report?, study.json, printing::report).and(rested)
        }
        LabCommand::Judge(arguments) => arguments.run(&open_lab(None, 0).await?).await,
        LabCommand::Export(ExportArguments { name, path, results, report, version }) => {
            let lab = open_lab(None, 0).await?;
            match report {
                true => lab.export_report(&name, version, &path).await?,
                false => lab.export(&name, &path, results).await?,
            }
            print(&format!("Wrote {}.", path.display()))
        }
        LabCommand::Invite { name, report, url } => {
            let token = open_lab(None, 0)
                .await?
                .add_link(&name, report.as_deref(), "the command line")
                .await?;
            print(&sign_in_url(
                &url.origin,
                &report.as_deref().map_or("/".to_owned(), report_url),
                &token,
            ))
        }
        LabCommand::Revoke { name } => {
            let count = open_lab(None, 0).await?.revoke_all_of(&name).await?;
            print(&format!("Revoked {}.", counted(count, "link")))
        }
        LabCommand::Import(arguments) => import(&open_lab(None, 0).await?, arguments).await,
        LabCommand::Serve { listen, executor } => {
            let site = Site::bind(listen).await?;
            let lab = open_lab(Some(executor), IDLE_SECONDS_IN_A_SERVER).await?;
            print(&format!("Open {}", site.link("/")))?;
            site.serve(lab).await
        }
        LabCommand::Demo { listen, executor } => {
            let site = Site::bind(listen).await?;
            demo(site, open_lab(Some(executor), IDLE_SECONDS_IN_A_SERVER).await?).await
        }
    }
}

async fn demo(site: Site, lab: Lab) -> Result<()> {
    let page = format!("/studies/{}", lab.store_demo().await?);
    let results = site.link(&format!("{page}/results"));
    print(&format!("Open {}", site.link(&page)))?;
    let serving = tokio::spawn(site.serve(lab.clone()));
    // The pages stay up either way, since they explain a failure too.
    match with_progress(async |observer| lab.run_demo(observer).await).await {
        Ok(Some(report)) => {
            print(&format!("{}\n\nThe results are at {results}", printing::report(&report)))?
        }
        Ok(None) => eprintln!(
            "The demo's study has been edited, so it runs only when you start it in its page."
        ),
        Err(error) => eprintln!("error: {error:#}"),
    }
    eprintln!("Still serving the pages. Press Ctrl-C to stop.");
    serving.await?
}

async fn import(
    lab: &Lab,
    ImportArguments { path, title, preview, mapping, json }: ImportArguments,
) -> Result<()> {
    let mapping = mapping.as_deref().map(spillway_workflow::read_mapping).transpose()?;
    if preview {
        return print(&serde_json::to_string_pretty(&lab.preview_results(&path, mapping)?)?);
    }
    let arrived = lab.import(&path, title.as_deref(), mapping).await?;
    printing::result(&arrived, json, |arrived| {
        format!(
            "Imported `{}`{}.",
            arrived.name,
            if arrived.exploratory { " as an exploratory study" } else { "" }
        )
    })
}

pub async fn with_progress<T>(work: impl AsyncFnOnce(Observer) -> T) -> T {
    let line = Arc::new(ProgressLine::default());
    let shown = line.clone();
    let outcome = work(Arc::new(move |event| match event {
        Event::Progress(progress) => shown.show(progress),
        Event::Found(stage, summary) => shown.note(&format!("[{}] {summary}", stage.id())),
        Event::Note(line) => shown.note(line),
    }))
    .await;
    line.clear();
    outcome
}
