//! A figure's SVG, saved as a PNG by the browser, which has the fonts.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlAnchorElement, HtmlCanvasElement, HtmlImageElement};

/// Pixels for each of the drawing's, which makes it sharp in print.
const SCALE: u32 = 3;

pub fn save(address: &str, name: String) {
    let image = HtmlImageElement::new().unwrap_throw();
    let loaded = image.clone();
    image.set_onload(Some(
        Closure::once_into_js(move || paint(&loaded, &name).unwrap_throw()).unchecked_ref(),
    ));
    image.set_src(address);
}

fn paint(image: &HtmlImageElement, name: &str) -> Result<(), JsValue> {
    let canvas: HtmlCanvasElement = document().create_element("canvas")?.unchecked_into();
    let (width, height) = (SCALE * image.natural_width(), SCALE * image.natural_height());
    canvas.set_width(width);
    canvas.set_height(height);
    let context: CanvasRenderingContext2d =
        canvas.get_context("2d")?.ok_or("there is no canvas")?.unchecked_into();
    context.draw_image_with_html_image_element_and_dw_and_dh(
        image,
        0.0,
        0.0,
        width.into(),
        height.into(),
    )?;
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(&canvas.to_data_url()?);
    link.set_download(name);
    link.click();
    Ok(())
}
