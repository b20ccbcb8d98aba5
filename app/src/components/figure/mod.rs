//! The server's figures, with their legends, captions and files.

mod picture;
mod plot;

use leptos::prelude::*;
use spillway_study::view::{Figure, Key};

use super::{actions, button, download_button, redrawn};

/// What the figures of one page share.
#[derive(Clone, Copy)]
pub struct Gallery {
    is_ready: RwSignal<bool>,
    /// Hears the link of a mark that is clicked.
    pub pick: Callback<String>,
    /// Hears the places of the cells in a lasso.
    pub lasso: Option<Callback<Vec<usize>>>,
    /// Gives the address of a figure's file.
    pub files: Option<Callback<String, String>>,
}

impl Gallery {
    /// Starts fetching plotly.js, which only pages with figures need.
    pub fn new(pick: Callback<String>) -> Self {
        Self { is_ready: plot::library(), pick, lasso: None, files: None }
    }

    /// Its plots are redrawn in place as `shown` changes.
    pub fn figure(self, shown: Signal<Figure>) -> AnyView {
        let title = Memo::new(move |_| shown.read().title.clone());
        let key = |Key { glyph, colour, label }| view! { <li><span style=format!("color: {colour}")>{glyph}</span> " " {label}</li> };
        let legend = redrawn(
            move || shown.read().legend.clone(),
            move |keys| keys.into_iter().map(key).collect_view().into_any(),
        );
        let plots = redrawn(
            move || shown.with(|shown| (shown.plots.len(), shown.columns)),
            move |(count, columns)| {
                let each = (0..count).map(|index| {
                    self.plot(Memo::new(move |_| {
                        shown.read().plots.get(index).cloned().unwrap_or_default()
                    }))
                });
                view! { <div class=format!("plots of-{columns}")>{each.collect_view()}</div> }
                    .into_any()
            },
        );
        let id = shown.read_untracked().id.clone();
        let files = self.files.map(|files| {
            let id = id.clone();
            move || {
                let [image, data] = ["svg", "csv"].map(|kind| files.run(format!("{id}.{kind}")));
                let (source, name) = (image.clone(), format!("{id}.png"));
                let picture = button("PNG", move || picture::save(&source, name.clone()));
                actions((download_button(image, "SVG"), picture, download_button(data, "CSV")))
            }
        });
        view! {
            <figure id=id>
                <div class="toolbar"><h3>{move || title.get()}</h3>{files}</div>
                <ul class="legend">{legend}</ul>
                {plots}
                <figcaption>{move || shown.read().caption.clone()}</figcaption>
            </figure>
        }
        .into_any()
    }

    /// A figure's words at once, and its plots when they are among those that have been `sent`.
    pub fn awaited(self, outline: Figure, sent: RwSignal<Option<Vec<Figure>>>) -> AnyView {
        let shown = Memo::new(move |_| {
            sent.read()
                .iter()
                .flatten()
                .find(|own| own.id == outline.id)
                .unwrap_or(&outline)
                .clone()
        });
        self.figure(shown.into())
    }
}
