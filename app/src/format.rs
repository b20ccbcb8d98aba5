//! Addresses and names as pages show them.

use leptos_router::location::Url;
pub use spillway_study::view::study_url;
use spillway_study::{Fault, Stage};

/// With the parts of its query.
pub fn review_url(name: &str, query: &[(&str, &str)]) -> String {
    let parts = query.iter().map(|(key, value)| format!("{key}={}", Url::escape(value)));
    study_url(name, format!("review?{}", Vec::from_iter(parts).join("&")).trim_end_matches('?'))
}

/// `file` may end in a query.
pub fn file_url(study: &str, file: &str) -> String {
    format!("/files/studies/{study}/{file}")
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
