//! The cells behind a mark, or those that a lens keeps.

use leptos::prelude::*;
use spillway_study::view::{CellList, LISTED_ON_A_PAGE, Lens};

use super::filters::Viewer;
use crate::api;
use crate::components::*;
use crate::format::{file_url, study_url};

pub fn cells_page() -> AnyView {
    let query = url_search();
    study_page(move || query.get(), api::cells, page)
}

fn page(live: Live, CellList { round, found, table, links }: CellList) -> AnyView {
    let viewer = Viewer::new(live, "cells", round);
    let (name, lens) = (live.name(), viewer.lens.get_untracked());
    let cell = |row: usize, column, text: String| match column {
        0 => view! { <a href=study_url(&name, &links[row])>{text}</a> }.into_any(),
        _ => text.into_any(),
    };
    let listed = match found {
        0 => notice("plain", "No cell is left. Lift a filter to see some.", ()),
        _ => decorated_table(table, &cell),
    };
    view! {
        <div class="toolbar">
            <h2>"Cells"</h2>
            {actions((live.link(&lens.at("explore"), "Explore these cells", false), download_button(file_url(&name, &lens.at("cells.csv")), "CSV")))}
        </div>
        {viewer.in_force()}
        <div class="cells">{listed}</div>
        {pager(lens.page, found, LISTED_ON_A_PAGE, &|page| study_url(&name, &Lens { page, ..lens.clone() }.at("cells")))}
    }
    .into_any()
}
