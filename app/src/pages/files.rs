use leptos::prelude::*;

use crate::components::*;

pub fn files_page() -> AnyView {
    study_page(|| (), |_, ()| async { Ok(()) }, page)
}

fn download(name: &str, label: &'static str, with_results: bool) -> AnyView {
    download_button(format!("/exports/{name}?results={with_results}"), label)
}

fn page(live: Live, (): ()) -> AnyView {
    let name = live.name();
    if live.summary.read_untracked().exploratory {
        let about = "Its cells, rows and statistics, and every judge's and person's labels, as plain files in a zip archive.";
        return section("export", "Export", about, actions(download(&name, "Export", true)));
    }
    let export = view! {
        <ul class="notes">
            <li>"Every export has " <code>"study.toml"</code> ", its contexts, its registrations, the gate's attempts, and any adapters that it imports from folders."</li>
            <li>"With results, it also has every answer and reading, the trained adapters, the statistics and the logs. Nothing has to be computed again where it is imported."</li>
        </ul>
        {actions((download(&name, "Export the study", false), download(&name, "Export with results", true)))}
        {quiet("The same from a terminal:")}
        <pre>{format!("spillway export {name} FOLDER --results")}</pre>
    };
    let others = (
        link_button("/new?from=upload".into(), "Import a study", false),
        live.copy_link(),
        link_button("/import".into(), "Import earlier results", false),
    );
    (
        section(
            "export",
            "Export",
            "A folder of plain files, in a zip archive, that can live in git or go to a colleague.",
            export.into_any(),
        ),
        section(
            "import",
            "Import",
            "Each of these makes a new study, and leaves this one as it is.",
            actions(others),
        ),
    )
        .into_any()
}
