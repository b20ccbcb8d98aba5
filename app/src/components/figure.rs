//! Draws the server's figure JSON with plotly.js, which is fetched only by pages that need it.

use leptos::html::Div;
use leptos::prelude::*;
use leptos::web_sys::js_sys::{JSON, Reflect};
use spillway_study::results::{Figure, Key};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Plotly)]
    fn react(element: &JsValue, figure: &JsValue);

    /// An element that plotly has drawn in.
    type Drawn;

    #[wasm_bindgen(method)]
    fn on(this: &Drawn, event: &str, handler: &JsValue);
}

/// Starts fetching plotly.js, and turns true when it is there.
pub fn plotly_ready() -> RwSignal<bool> {
    let ready = RwSignal::new(false);
    Effect::new(move || load_plotly(ready).unwrap_throw());
    ready
}

/// Redraws in place as `shown` changes. `pick` hears the `source/context` of a clicked point.
pub fn figure(shown: Signal<Figure>, ready: RwSignal<bool>, pick: Callback<String>) -> AnyView {
    let Figure { id, title, plots, .. } = shown.get_untracked();
    let keys = move || {
        let keys = shown.with(|shown| shown.legend.clone()).into_iter();
        keys.map(|Key { glyph, colour, label }| view! { <li><span style=format!("color: {colour}")>{glyph}</span> " " {label}</li> }).collect_view()
    };
    let drawn = (0..plots.len())
        .map(|index| plot(Memo::new(move |_| shown.read().plots.get(index).cloned()), ready, pick));
    view! {
        <figure id=id>
            <h2>{title.clone()}</h2>
            <ul class="legend" aria-hidden="true">{keys}</ul>
            <div class=format!("plots of-{}", plots.len()) role="img" aria-label=title>{drawn.collect_view()}</div>
            <figcaption>{move || shown.read().caption.clone()}</figcaption>
        </figure>
    }
    .into_any()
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

fn plot(json: Memo<Option<String>>, ready: RwSignal<bool>, pick: Callback<String>) -> AnyView {
    let element = NodeRef::<Div>::new();
    Effect::new(move |was_drawn: Option<bool>| {
        let (Some(element), true, Some(json)) = (element.get(), ready.get(), json.get()) else {
            return was_drawn == Some(true);
        };
        JSON::parse(&json).iter().for_each(|figure| react(&element, figure));
        if was_drawn != Some(true) {
            let clicked = Closure::<dyn Fn(JsValue)>::new(move |click| {
                let keys = ["points", "0", "customdata"];
                let point =
                    keys.iter().try_fold(click, |value, key| Reflect::get(&value, &(*key).into()));
                point
                    .ok()
                    .and_then(|point| point.as_string())
                    .and_then(|point| pick.try_run(point));
            });
            element.unchecked_ref::<Drawn>().on("plotly_click", &clicked.into_js_value());
        }
        true
    });
    view! { <div class="plot" node_ref=element></div> }.into_any()
}
