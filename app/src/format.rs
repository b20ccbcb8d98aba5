//! Addresses and names as pages show them.

use leptos_router::location::Url;
use spillway_study::view::Arrived;
use spillway_study::{Fault, Stage};

/// `page` may be empty, and may end in a query.
pub fn study_url(name: &str, page: &str) -> String {
    format!("/studies/{name}/{page}").trim_end_matches('/').to_owned()
}

/// `cell` is the source's id, a slash, and the context's.
pub fn cell_url(name: &str, round: u32, cell: &str) -> String {
    study_url(name, &format!("cells/{cell}?round={round}"))
}

pub fn exploratory_url(name: &str) -> String {
    format!("/exploratory/{name}")
}

/// With the parts of its query.
pub fn review_url(name: &str, exploratory: bool, query: &[(&str, &str)]) -> String {
    let parts = query.iter().map(|(key, value)| format!("{key}={}", Url::escape(value)));
    let page = if exploratory { exploratory_url(name) } else { study_url(name, "") };
    format!("{page}/review?{}", Vec::from_iter(parts).join("&")).trim_end_matches('?').to_owned()
}

pub fn arrival_url(Arrived { name, exploratory }: &Arrived) -> String {
    if *exploratory { exploratory_url(name) } else { study_url(name, "") }
}

/// The page on which a fault can be mended.
pub fn page_of(Fault { context, key, .. }: &Fault) -> String {
    match (context, key.split('.').next()) {
        (Some(id), _) => format!("contexts?context={id}"),
        (_, Some("gate")) => "gate".to_owned(),
        (_, Some("framings")) => "setup#probes".to_owned(),
        (_, Some("spending")) => "setup#judge".to_owned(),
        (_, Some("round")) => "register".to_owned(),
        (_, section) => format!("setup#{}", section.unwrap_or_default()),
    }
}

/// A stage's name, and what it does.
pub fn stage_words(stage: Stage) -> (&'static str, &'static str) {
    match stage {
        Stage::Measure => (
            "Measure",
            "Read each context's prior and its similarity to the sources, from the base model alone.",
        ),
        Stage::Select => ("Select", "Choose the panel, from those readings alone."),
        Stage::Register => {
            ("Register", "Freeze the plan before any trained model meets the panel.")
        }
        Stage::Implant => {
            ("Implant", "Train or import the adapters, and check each under its own source.")
        }
        Stage::Evaluate => ("Evaluate", "Let each adapter answer in each of the panel's contexts."),
        Stage::Judge => ("Judge", "Label what each answer says about the fact."),
        Stage::Analyse => ("Analyse", "Compute the registered statistics and look up the verdict."),
    }
}
