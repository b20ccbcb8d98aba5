//! Draws the server's figure JSON with plotly.js, which is fetched only by pages that need it.

use leptos::html::Div;
use leptos::prelude::*;
use leptos::web_sys::js_sys::{JSON, Reflect};
use leptos_router::hooks::use_navigate;
use spillway_study::results::{Figure, Key};
use wasm_bindgen::prelude::*;

use crate::format::cell_url;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Plotly, js_name = newPlot)]
    fn new_plot(element: &JsValue, figure: &JsValue);

    /// An element that plotly has drawn in.
    type Drawn;

    #[wasm_bindgen(method)]
    fn on(this: &Drawn, event: &str, handler: &JsValue);
}

#[component]
pub fn Figures(study: String, figures: Vec<Figure>) -> impl IntoView {
    let ready = RwSignal::new(false);
    Effect::new(move || load_plotly(ready).unwrap_throw());
    let figures = figures.into_iter().map(|Figure { id, title, caption, plots, legend }| {
        let keys = legend.into_iter().map(|Key { glyph, colour, label }| {
            view! { <li><span style=format!("color: {colour}")>{glyph}</span> " " {label}</li> }
        });
        let class = format!("plots of-{}", plots.len());
        let plots = plots.into_iter().map(|json| plot(study.clone(), json, ready));
        view! {
            <figure id=id>
                <h2>{title.clone()}</h2>
                <ul class="legend" aria-hidden="true">{keys.collect_view()}</ul>
                <div class=class role="img" aria-label=title>{plots.collect_view()}</div>
                <figcaption>{caption}</figcaption>
            </figure>
        }
    });
    figures.collect_view().into_any()
}

fn load_plotly(ready: RwSignal<bool>) -> Result<(), JsValue> {
    if window().get("Plotly").is_some() {
        ready.set(true);
        return Ok(());
    }
    let script = document().create_element("script")?;
    script.set_attribute("src", "/pkg/plotly.js")?;
    let loaded = Closure::once_into_js(move || _ = ready.try_set(true));
    script.add_event_listener_with_callback("load", loaded.unchecked_ref())?;
    document().head().ok_or("the page has no head")?.append_child(&script).map(drop)
}

fn plot(study: String, json: String, ready: RwSignal<bool>) -> AnyView {
    let (element, navigate) = (NodeRef::<Div>::new(), use_navigate());
    Effect::new(move || {
        let (Some(element), true) = (element.get(), ready.get()) else { return };
        let Ok(figure) = JSON::parse(&json) else { return };
        new_plot(&element, &figure);
        let (study, navigate) = (study.clone(), navigate.clone());
        let open_cell = Closure::<dyn Fn(JsValue)>::new(move |click| {
            let cell = ["points", "0", "customdata"]
                .iter()
                .try_fold(click, |value, key| Reflect::get(&value, &(*key).into()));
            if let Some(cell) = cell.ok().and_then(|cell| cell.as_string()) {
                navigate(&cell_url(&study, &cell), Default::default());
            }
        });
        element.unchecked_ref::<Drawn>().on("plotly_click", &open_cell.into_js_value());
    });
    view! { <div class="plot" node_ref=element></div> }.into_any()
}
