//! Server functions: each checks who is asking, and hands one question to the workflow.

mod executors;
mod reports;
mod results;
mod review;

use std::collections::BTreeMap;

use leptos::prelude::*;
use leptos::server_fn::codec::{Json, JsonEncoding, MultipartData, MultipartFormData};
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use serde::{Deserialize, Serialize};
use spillway_study::earlier::{Mapping, Preview};
use spillway_study::view::*;
use spillway_study::{Context, Edit, Exchange, Location, Refusal, Source, Stage};
#[cfg(feature = "ssr")]
use spillway_workflow::{Lab, Need, Refused};

pub use self::executors::*;
pub use self::reports::*;
pub use self::results::*;
pub use self::review::*;

pub type Answer<T> = Result<T, Trouble>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Trouble {
    /// The server's reason.
    Said(String),
    Unreachable,
}

impl FromServerFnError for Trouble {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(_: ServerFnErrorErr) -> Self {
        Self::Unreachable
    }
}

#[cfg(feature = "ssr")]
impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Refused>() {
            set_status(403);
        } else if error.is::<spillway_study::InputError>() {
            set_status(400);
        } else {
            eprintln!("error: {error:#}");
        }
        Self::Said(format!("{error:#}"))
    }
}

/// Of the page or the answer that the server is making. In a browser it does nothing.
pub fn set_status(_code: u16) {
    #[cfg(feature = "ssr")]
    if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(_code.try_into().expect("it is a status code"));
    }
}

/// The one whom the server has found behind this request.
pub fn visitor() -> Option<Visitor> {
    #[cfg(feature = "ssr")]
    return use_context::<axum::http::request::Parts>()?.extensions.get().cloned();
    #[cfg(not(feature = "ssr"))]
    None
}

/// The only way to the workflow.
#[cfg(feature = "ssr")]
async fn admitted(need: Need<'_>) -> Answer<(Lab, Visitor)> {
    let (lab, visitor) = (expect_context::<Lab>(), visitor().ok_or(anyhow::Error::from(Refused))?);
    lab.admit(&visitor, need).await?;
    Ok((lab, visitor))
}

#[cfg(feature = "ssr")]
async fn as_researcher() -> Answer<Lab> {
    Ok(admitted(Need::Researcher).await?.0)
}

#[cfg(feature = "ssr")]
async fn as_reader_of(study: &str) -> Answer<Lab> {
    Ok(admitted(Need::Study(study)).await?.0)
}

#[server(input = Json)]
pub async fn studies() -> Result<Vec<StudySummary>, Trouble> {
    Ok(as_researcher().await?.summaries(None).await?)
}

#[server(input = Json)]
pub async fn summary(name: String) -> Result<Option<StudySummary>, Trouble> {
    let (lab, visitor) = admitted(Need::Study(&name)).await?;
    let summary = lab.summaries(Some(&name)).await?.pop();
    // A run's errors can name the server's files.
    Ok(summary
        .map(|own| StudySummary { run: own.run.filter(|_| visitor.role.is_researcher()), ..own }))
}

#[server(input = Json)]
pub async fn study(name: String) -> Result<StudyView, Trouble> {
    Ok(as_researcher().await?.study(&name).await?)
}

#[server(input = Json)]
pub async fn create(title: String, origin: Origin) -> Result<Arrived, Trouble> {
    Ok(as_researcher().await?.create(&title, origin).await?)
}

#[server(input = Json)]
pub async fn draft(name: String) -> Result<DraftView, Trouble> {
    Ok(as_researcher().await?.draft(&name).await?)
}

/// Gives the versions before and after.
#[server(input = Json)]
pub async fn save(name: String, edits: Vec<Edit>) -> Result<Result<[i64; 2], Refusal>, Trouble> {
    Ok(as_researcher().await?.edit(name, edits).await?)
}

#[server(input = Json)]
pub async fn model(name: String, marker: Option<String>) -> Result<ModelView, Trouble> {
    Ok(as_researcher().await?.model_view(&name, marker.as_deref()).await?)
}

#[server(input = Json)]
pub async fn find_adapters(
    name: String,
    root: Location,
    pattern: String,
) -> Result<Vec<Source>, Trouble> {
    Ok(as_researcher().await?.find_adapters(&name, &root, &pattern).await?)
}

#[server(input = Json)]
pub async fn readings(name: String) -> Result<BTreeMap<String, Measured>, Trouble> {
    Ok(as_researcher().await?.measured(&name).await?)
}

#[server(input = Json)]
pub async fn preview_contexts(
    name: String,
    source: ContextSource,
    replace: bool,
    skipped: Vec<String>,
) -> Result<ContextPreview, Trouble> {
    Ok(as_researcher().await?.preview_contexts(&name, source, replace, &skipped).await?)
}

#[server(input = Json)]
pub async fn render(name: String, context: Context, probe: String) -> Result<Vec<Token>, Trouble> {
    Ok(as_researcher().await?.render(&name, &context, &probe).await?)
}

#[server(input = Json)]
pub async fn try_context(name: String, id: String) -> Result<Trial, Trouble> {
    Ok(as_researcher().await?.try_context(&name, &id).await?)
}

#[server(input = Json)]
pub async fn gate(name: String, teacher: Option<String>) -> Result<GateView, Trouble> {
    Ok(as_researcher().await?.gate(&name, teacher.as_deref()).await?)
}

#[server(input = Json)]
pub async fn registrations(name: String) -> Result<RegisterView, Trouble> {
    Ok(as_researcher().await?.registrations(&name).await?)
}

#[server(input = Json)]
pub async fn open_round(name: String, preset: Preset) -> Result<(), Trouble> {
    Ok(as_researcher().await?.open_round(&name, preset).await?)
}

#[server(input = Json)]
pub async fn discard_round(name: String) -> Result<(), Trouble> {
    Ok(as_researcher().await?.discard_round(&name).await?)
}

#[server(input = Json)]
pub async fn cost(name: String, until: Stage) -> Result<Quote, Trouble> {
    Ok(as_researcher().await?.quote(&name, until).await?)
}

#[server(input = Json)]
pub async fn runs(name: String) -> Result<Vec<RunView>, Trouble> {
    Ok(as_researcher().await?.runs(&name).await?)
}

#[server(input = Json)]
pub async fn start(name: String, goal: Goal) -> Result<(), Trouble> {
    Ok(as_researcher().await?.enqueue(&name, goal).await?)
}

#[server(input = Json)]
pub async fn cancel(name: String) -> Result<(), Trouble> {
    Ok(as_researcher().await?.cancel(&name).await?)
}

/// Each field is a file, whose file name is its path. Gives the upload's id.
#[server(input = MultipartFormData)]
pub async fn upload(files: MultipartData) -> Result<String, Trouble> {
    let (mut upload, mut files) =
        (as_researcher().await?.begin_upload()?, files.into_inner().ok_or(Trouble::Unreachable)?);
    while let Some(mut file) = files.next_field().await.map_err(anyhow::Error::from)? {
        upload.begin_file(file.file_name().unwrap_or_default())?;
        while let Some(bytes) = file.chunk().await.map_err(anyhow::Error::from)? {
            upload.append(&bytes)?;
        }
    }
    Ok(upload.finish()?)
}

/// The file's name and text.
#[server(input = Json)]
pub async fn uploaded_text(upload: String) -> Result<(String, String), Trouble> {
    Ok(as_researcher().await?.uploaded_text(&upload)?)
}

#[server(input = Json)]
pub async fn uploaded_exchanges(upload: String) -> Result<Vec<Exchange>, Trouble> {
    let (name, text) = as_researcher().await?.uploaded_text(&upload)?;
    Ok(spillway_study::exchanges::read(&name, &text).map_err(anyhow::Error::from)?)
}

#[server(input = Json)]
pub async fn preview_results(upload: String, mapping: Option<Mapping>) -> Result<Preview, Trouble> {
    let lab = as_researcher().await?;
    Ok(lab.preview_results(&lab.upload_folder(&upload)?, mapping)?)
}

#[server(input = Json)]
pub async fn import_results(
    upload: String,
    mapping: Mapping,
    title: String,
) -> Result<String, Trouble> {
    let lab = as_researcher().await?;
    Ok(lab.import_results(&lab.upload_folder(&upload)?, Some(mapping), &title).await?)
}
