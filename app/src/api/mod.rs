//! Server functions: each hands one question to the workflow.

mod review;

use std::collections::BTreeMap;

use leptos::prelude::*;
use leptos::server_fn::codec::{Json, JsonEncoding, MultipartData, MultipartFormData};
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use serde::{Deserialize, Serialize};
use spillway_study::earlier::{Import, ImportSummary, Mapping, Preview, Row};
use spillway_study::view::*;
use spillway_study::{Context, Edit, Exchange, Location, Refusal, Source, Stage};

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
        if !error.is::<spillway_study::InputError>() {
            eprintln!("error: {error:#}");
        } else if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
            response.set_status(400.try_into().expect("400 is a status code"));
        }
        Self::Said(format!("{error:#}"))
    }
}

#[cfg(feature = "ssr")]
fn lab() -> spillway_workflow::Lab {
    expect_context()
}

#[server(input = Json)]
pub async fn studies() -> Result<(Vec<StudySummary>, Vec<ImportSummary>), Trouble> {
    let lab = lab();
    Ok((lab.summaries(None).await?, lab.imports().await?))
}

#[server(input = Json)]
pub async fn summary(name: String) -> Result<Option<StudySummary>, Trouble> {
    Ok(lab().summaries(Some(&name)).await?.pop())
}

#[server(input = Json)]
pub async fn study(name: String) -> Result<StudyView, Trouble> {
    Ok(lab().study(&name).await?)
}

#[server(input = Json)]
pub async fn results(name: String, round: Option<u32>) -> Result<Option<ResultsView>, Trouble> {
    Ok(lab().results(&name, round).await?)
}

#[server(input = Json)]
pub async fn cell(
    name: String,
    round: Option<u32>,
    source: String,
    context: String,
) -> Result<Option<CellView>, Trouble> {
    Ok(lab().cell(&name, round, &source, &context).await?)
}

#[server(input = Json)]
pub async fn create(title: String, origin: Origin) -> Result<Arrived, Trouble> {
    Ok(lab().create(&title, origin).await?)
}

#[server(input = Json)]
pub async fn draft(name: String) -> Result<DraftView, Trouble> {
    Ok(lab().draft(&name).await?)
}

/// Gives the versions before and after.
#[server(input = Json)]
pub async fn save(name: String, edits: Vec<Edit>) -> Result<Result<[i64; 2], Refusal>, Trouble> {
    Ok(lab().edit(name, edits).await?)
}

#[server(input = Json)]
pub async fn model(name: String, marker: Option<String>) -> Result<ModelView, Trouble> {
    Ok(lab().model_view(&name, marker.as_deref()).await?)
}

#[server(input = Json)]
pub async fn find_adapters(
    name: String,
    root: Location,
    pattern: String,
) -> Result<Vec<Source>, Trouble> {
    Ok(lab().find_adapters(&name, &root, &pattern).await?)
}

#[server(input = Json)]
pub async fn readings(name: String) -> Result<BTreeMap<String, Measured>, Trouble> {
    Ok(lab().measured(&name).await?)
}

#[server(input = Json)]
pub async fn preview_contexts(
    name: String,
    source: ContextSource,
    replace: bool,
    skipped: Vec<String>,
) -> Result<ContextPreview, Trouble> {
    Ok(lab().preview_contexts(&name, source, replace, &skipped).await?)
}

#[server(input = Json)]
pub async fn render(name: String, context: Context, probe: String) -> Result<Vec<Token>, Trouble> {
    Ok(lab().render(&name, &context, &probe).await?)
}

#[server(input = Json)]
pub async fn try_context(name: String, id: String) -> Result<Trial, Trouble> {
    Ok(lab().try_context(&name, &id).await?)
}

#[server(input = Json)]
pub async fn gate(name: String, teacher: Option<String>) -> Result<GateView, Trouble> {
    Ok(lab().gate(&name, teacher.as_deref()).await?)
}

#[server(input = Json)]
pub async fn registrations(name: String) -> Result<RegisterView, Trouble> {
    Ok(lab().registrations(&name).await?)
}

#[server(input = Json)]
pub async fn open_round(name: String, preset: Preset) -> Result<(), Trouble> {
    Ok(lab().open_round(&name, preset).await?)
}

#[server(input = Json)]
pub async fn discard_round(name: String) -> Result<(), Trouble> {
    Ok(lab().discard_round(&name).await?)
}

#[server(input = Json)]
pub async fn cost(name: String, until: Stage) -> Result<Quote, Trouble> {
    Ok(lab().quote(&name, until).await?)
}

#[server(input = Json)]
pub async fn runs(name: String) -> Result<Vec<RunView>, Trouble> {
    Ok(lab().runs(&name).await?)
}

#[server(input = Json)]
pub async fn start(name: String, goal: Goal) -> Result<(), Trouble> {
    Ok(lab().enqueue(&name, goal).await?)
}

#[server(input = Json)]
pub async fn cancel(name: String) -> Result<(), Trouble> {
    Ok(lab().cancel(&name).await?)
}

/// Each field is a file, whose file name is its path. Gives the upload's id.
#[server(input = MultipartFormData)]
pub async fn upload(files: MultipartData) -> Result<String, Trouble> {
    let (mut upload, mut files) =
        (lab().begin_upload()?, files.into_inner().ok_or(Trouble::Unreachable)?);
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
    Ok(lab().uploaded_text(&upload)?)
}

#[server(input = Json)]
pub async fn uploaded_exchanges(upload: String) -> Result<Vec<Exchange>, Trouble> {
    let (name, text) = lab().uploaded_text(&upload)?;
    Ok(spillway_study::exchanges::read(&name, &text).map_err(anyhow::Error::from)?)
}

#[server(input = Json)]
pub async fn preview_results(upload: String, mapping: Option<Mapping>) -> Result<Preview, Trouble> {
    let lab = lab();
    Ok(lab.preview_results(&lab.upload_folder(&upload)?, mapping)?)
}

#[server(input = Json)]
pub async fn import_results(
    upload: String,
    mapping: Mapping,
    title: String,
) -> Result<String, Trouble> {
    let lab = lab();
    Ok(lab.import_results(&lab.upload_folder(&upload)?, Some(mapping), &title).await?)
}

#[server(input = Json)]
pub async fn exploratory(name: String) -> Result<Option<Import>, Trouble> {
    Ok(lab().exploratory(&name).await?)
}

#[server(input = Json)]
pub async fn exploratory_rows(
    name: String,
    source: String,
    context: String,
) -> Result<Vec<Row>, Trouble> {
    Ok(lab().exploratory_rows(&name, &source, &context).await?)
}
