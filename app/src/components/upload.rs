use leptos::prelude::*;
use leptos::web_sys::js_sys::Reflect;
use leptos::web_sys::{FormData, HtmlInputElement};

use super::Task;
use crate::api::{self, Answer, Trouble};

/// Sends the chosen files, or a whole folder, and then gives `arrived` the upload's id.
pub fn file_picker<F>(
    label: &'static str,
    is_folder: bool,
    task: Task,
    arrived: impl Fn(String) -> F + Copy + Send + 'static,
) -> AnyView
where
    F: Future<Output = Answer<()>> + 'static,
{
    let chosen = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let form = form_of(&input);
        // So that the same file can be chosen again once it is mended.
        input.set_value("");
        task.run(async move {
            arrived(
                api::upload(form.ok_or(Trouble::Said("no file was chosen".into()))?.into()).await?,
            )
            .await
        });
    };
    let input = view! { <input type="file" class="unseen" multiple on:change=chosen /> };
    let input = input.attr("webkitdirectory", is_folder.then_some(""));
    view! { <label class="button">{label}{input}</label> }.into_any()
}

fn form_of(input: &HtmlInputElement) -> Option<FormData> {
    let (files, form) = (input.files().filter(|files| files.length() > 0)?, FormData::new().ok()?);
    for file in (0..files.length()).filter_map(|index| files.get(index)) {
        let path = Reflect::get(&file, &"webkitRelativePath".into()).ok()?.as_string();
        let path = path.filter(|path| !path.is_empty()).unwrap_or(file.name());
        form.append_with_blob_and_filename("file", &file, &path).ok()?;
    }
    Some(form)
}
