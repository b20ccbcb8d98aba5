//! One plot, drawn by plotly.js.

use std::time::Duration;

use leptos::html::Div;
use leptos::prelude::*;
use leptos::web_sys::js_sys::{Array, JSON, Reflect};
use spillway_study::view::Plot;
use wasm_bindgen::prelude::*;

use super::Gallery;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Plotly)]
    fn react(element: &JsValue, figure: &JsValue);

    #[wasm_bindgen(js_namespace = Plotly)]
    fn purge(element: &JsValue);

    /// An element that plotly has drawn in.
    type Drawn;

    #[wasm_bindgen(method)]
    fn on(this: &Drawn, event: &str, handler: &JsValue);
}

/// Turns true when plotly.js is there.
pub fn library() -> RwSignal<bool> {
    let is_ready = RwSignal::new(false);
    Effect::new(move || load(is_ready).unwrap_throw());
    is_ready
}

fn load(is_ready: RwSignal<bool>) -> Result<(), JsValue> {
    if window().get("Plotly").is_some() {
        is_ready.set(true);
        return Ok(());
    }
    let script = match document().get_element_by_id("plotly") {
        Some(loading) => loading,
        None => {
            let script = document().create_element("script")?;
            script.set_id("plotly");
            script.set_attribute("src", "/pkg/plotly.js")?;
            document().head().ok_or("the page has no head")?.append_child(&script)?;
            script
        }
    };
    let loaded = Closure::once_into_js(move || _ = is_ready.try_set(true));
    script.add_event_listener_with_callback("load", loaded.unchecked_ref())
}

fn field(of: &JsValue, name: &str) -> JsValue {
    Reflect::get(of, &name.into()).unwrap_or_default()
}

/// For each of an event's marks, its link and then the places of its cells, with spaces between.
fn targets(event: &JsValue) -> Vec<String> {
    let points = field(event, "points").dyn_into::<Array>().unwrap_or_default();
    points.iter().filter_map(|point| field(&point, "customdata").as_string()).collect()
}

fn draw(element: &JsValue, json: &str) -> Result<(), JsValue> {
    let figure = JSON::parse(json)?;
    // A finger that drags over a plot means to scroll, unless it is there to be lassoed.
    let (layout, is_touched) = (
        field(&figure, "layout"),
        window().match_media("(pointer: coarse)")?.is_some_and(|query| query.matches()),
    );
    if is_touched && field(&layout, "dragmode") == "zoom" {
        Reflect::set(&layout, &"dragmode".into(), &false.into())?;
    }
    react(element, &figure);
    Ok(())
}

impl Gallery {
    fn listen(self, element: &Drawn) {
        let clicked = Closure::<dyn Fn(JsValue)>::new(move |click| {
            let link = targets(&click)
                .first()
                .and_then(|target| Some(target.split(' ').next()?.to_owned()));
            link.filter(|link| !link.is_empty()).map(|link| self.pick.try_run(link));
        });
        let lassoed = Closure::<dyn Fn(JsValue)>::new(move |selection| {
            let targets = targets(&selection);
            let cells = Vec::from_iter(
                targets
                    .iter()
                    .flat_map(|own| own.split(' ').filter_map(|place| place.parse().ok())),
            );
            self.lasso.filter(|_| !cells.is_empty()).map(|lasso| lasso.try_run(cells));
        });
        element.on("plotly_click", &clicked.into_js_value());
        element.on("plotly_selected", &lassoed.into_js_value());
    }

    pub(super) fn plot(self, shown: Memo<Plot>) -> AnyView {
        let (element, drawn) = (NodeRef::<Div>::new(), StoredValue::new(false));
        let redraw = move || {
            let (Some(Some(element)), Some(shown)) =
                (element.try_get_untracked(), shown.try_get_untracked())
            else {
                return;
            };
            if draw(&element, &shown.json).is_ok() && !drawn.get_value() {
                drawn.set_value(true);
                self.listen(element.unchecked_ref());
            }
        };
        Effect::new(move || {
            if self.is_ready.get() && element.read().is_some() && !shown.read().json.is_empty() {
                // Each in a task of its own, so that the first shows before the last is drawn.
                set_timeout(redraw, Duration::ZERO);
            }
        });
        Effect::new(move || {
            // plotly.js listens to the window for as long as it is not told to stop.
            let kept = StoredValue::new_local(element.get());
            on_cleanup(move || {
                _ = kept
                    .try_get_value()
                    .flatten()
                    .filter(|_| window().get("Plotly").is_some())
                    .map(|own| purge(&own))
            });
        });
        let size = Memo::new(move |_| {
            shown.with(|own| format!("height: {}px; min-width: {}px", own.height, own.least_width))
        });
        let heading = Memo::new(move |_| {
            Some(shown.read().heading.clone()).filter(|heading| !heading.is_empty())
        });
        let is_wide = move || (shown.read().least_width > 0).then_some("0");
        view! {
            <div>
                {move || heading.get().map(|heading| view! { <p class="facet">{heading}</p> })}
                <div class="frame" role="img" aria-label=move || heading.get().unwrap_or("A plot".to_owned()) tabindex=is_wide>
                    <div class="plot" style=move || size.get() node_ref=element></div>
                </div>
            </div>
        }
        .into_any()
    }
}
