use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use spillway_study::view::{Goal, Placement, report_url, sign_in_url};
use spillway_study::words::counted;
use spillway_worker::ProgressLine;
use spillway_workflow::{Closing, Defaults, Event, Lab, Observer, RunOptions};

use crate::arguments::{Executor, ExportArguments, ImportArguments, LabCommand};
use crate::pods;
use crate::printing::{self, print};
use crate::web::Site;

/// How long a worker here keeps its model loaded between tries in a page.
const IDLE_MINUTES_IN_A_SERVER: f64 = 10.0;

async fn open(data: Option<PathBuf>, defaults: Defaults) -> Result<Lab> {
    let default =
        || Some(directories::ProjectDirs::from("", "", "spillway")?.data_dir().to_owned());
    let data = data.or_else(default).context("you have no user data folder; give --data DIR")?;
    let lab = Lab::open(&data, defaults).await?;
    lab.default_executor()?;
    Ok(lab)
}

fn defaults(Executor { on, gpu, gpus, worker, device }: Executor) -> Defaults {
    let placement = Placement { executor: on, gpu, count: gpus };
    Defaults { placement, worker, devices: device, ..Defaults::default() }
}

#[tokio::main]
pub async fn run(command: LabCommand, data: Option<PathBuf>) -> Result<()> {
    let open_lab = async || open(data.clone(), Defaults::default()).await;
    let open_to_work =
        async |defaults, scope| pods::watched(open(data.clone(), defaults).await?, scope);
    let in_a_server =
        |executor| Defaults { idle_minutes: IDLE_MINUTES_IN_A_SERVER, ..defaults(executor) };
    match command {
        LabCommand::Init { dir, behaviour } => {
            let file = spillway_workflow::init(&dir, behaviour)?;
            print(&format!("Wrote {0}. Edit it, then try: spillway check {0}", file.display()))
        }
        LabCommand::Doctor { study, executor, json } => {
            let lab = open_to_work(defaults(executor), Closing::Interrupted).await?;
            let checks =
                with_progress(async |observer| lab.doctor(study.as_deref(), observer).await).await;
            let checks = pods::after(&lab, checks).await?;
            printing::result(&checks, json, |checks| printing::checks(checks))?;
            ensure!(checks.iter().all(|check| check.passed), "the executor is not fit for a study");
            Ok(())
        }
        LabCommand::Pods { stop, json } => {
            let lab = open_lab().await?;
            if stop {
                pods::close(&pods::watched(lab.clone(), Closing::All)?, Closing::All).await?;
            }
            printing::result(&lab.pods(true).await?, json, |pods| printing::pods(pods))
        }
        LabCommand::Check { study, executor } => {
            let lab = open(data.clone(), defaults(executor)).await?;
            let quote =
                with_progress(async |observer| lab.check(&study.file, observer).await).await?;
            printing::result(&quote, study.json, printing::quote)
        }
        LabCommand::Run { study, until, retry_unjudged, replace, executor } => {
            let lab = open_to_work(defaults(executor), Closing::Interrupted).await?;
            let goal = if retry_unjudged { Goal::Rejudge } else { Goal::Until(until) };
            let run =
                async |observer| lab.run(&study.file, RunOptions { goal, replace, observer }).await;
            let report = pods::after(&lab, with_progress(run).await).await?;
            printing::result(&report, study.json, printing::report)
        }
        LabCommand::Judge(arguments) => arguments.run(&open_lab().await?).await,
        LabCommand::Export(ExportArguments { name, path, results, report, version }) => {
            let lab = open_lab().await?;
            match report {
                true => lab.export_report(&name, version, &path).await?,
                false => lab.export(&name, &path, results).await?,
            }
            print(&format!("Wrote {}.", path.display()))
        }
        LabCommand::Invite { name, report, url } => {
            let token =
                open_lab().await?.add_link(&name, report.as_deref(), "the command line").await?;
            print(&sign_in_url(
                &url.origin,
                &report.as_deref().map_or("/".to_owned(), report_url),
                &token,
            ))
        }
        LabCommand::Revoke { name } => {
            let count = open_lab().await?.revoke_all_of(&name).await?;
            print(&format!("Revoked {}.", counted(count, "link")))
        }
        LabCommand::Import(arguments) => import(&open_lab().await?, arguments).await,
        LabCommand::Serve { listen, executor } => {
            let site = Site::bind(listen).await?;
            let lab = open_to_work(in_a_server(executor), Closing::Server).await?;
            print(&format!("Open {}", site.link("/")))?;
            site.serve(lab).await
        }
        LabCommand::Demo { listen, executor } => {
            let site = Site::bind(listen).await?;
            demo(site, open_to_work(in_a_server(executor), Closing::Server).await?).await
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
