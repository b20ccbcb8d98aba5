//! Dates, addresses and names as pages show them.

use spillway_study::Stage;

/// From RFC 3339 in UTC.
pub fn moment(timestamp: &str) -> String {
    format!("{} UTC", timestamp.get(..16).unwrap_or(timestamp).replace('T', " "))
}

pub fn study_url(name: &str) -> String {
    format!("/studies/{name}")
}

pub fn results_url(name: &str) -> String {
    format!("/studies/{name}/results")
}

/// `cell` is the source's id, a slash, and the context's.
pub fn cell_url(name: &str, cell: &str) -> String {
    format!("/studies/{name}/cells/{cell}")
}

/// A stage's name, and what it does.
pub fn stage_words(stage: Stage) -> (&'static str, &'static str) {
    match stage {
        Stage::Measure => (
            "Measure",
            "Read each context's prior and its similarity to the sources, from the base model alone.",
        ),
        Stage::Select => ("Select", "Choose a panel in which similarity and prior vary apart."),
        Stage::Register => {
            ("Register", "Freeze the plan before any trained model meets the panel.")
        }
        Stage::Implant => {
            ("Implant", "Train or import the adapters, and check each under its own source.")
        }
        Stage::Evaluate => ("Evaluate", "Let each adapter answer in each of the panel's contexts."),
        Stage::Analyse => ("Analyse", "Compute the registered statistics and look up the verdict."),
    }
}
