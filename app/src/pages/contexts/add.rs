//! Adding many contexts, from a list or a grid. Nothing is added while any row is bad.

use leptos::prelude::*;
use spillway_study::AFFORDANCES;
use spillway_study::context_list::{Entry, Format, Grid, Wording};
use spillway_study::view::{ContextPreview, ContextSource};
use spillway_study::words::counted;

use super::fields::TAGS;
use crate::api::{self, Trouble};
use crate::components::*;
use crate::editing::Draft;

const PASTED: &str = "the pasted text";
const GOOD_ROWS_SHOWN: usize = 8;
const BAD_ROWS_SHOWN: usize = 20;

pub fn panel(draft: Draft, is_grid: bool, set_adding: SignalSetter<Option<String>>) -> AnyView {
    let text = draft.saver.kept_text(format!("{} {is_grid}", draft.live.name()));
    let (source, form) = if is_grid { grid_form(draft, text) } else { list_form(text) };
    let (replace, skipped, settled) =
        (RwSignal::new(false), RwSignal::new(Vec::<String>::new()), draft.settled());
    // Places mean other rows once the text has changed.
    Effect::watch(move || drop(source.read()), move |_, _, _| update(skipped, Vec::new()), false);
    let (preview, task) = fetched(move || {
        settled.get()?;
        Some(api::preview_contexts(draft.live.name(), source.get()?, replace.get(), skipped.get()))
    });

    let add = Callback::new(move |()| {
        let entries = preview.get_untracked().map(|preview| preview.entries).unwrap_or_default();
        let added = draft.try_change(|study| {
            for Entry { context, .. } in entries {
                match study.contexts.iter_mut().find(|old| old.id.eq_ignore_ascii_case(&context.id))
                {
                    Some(old) => *old = context,
                    None => study.contexts.push(context),
                }
            }
            Ok(())
        });
        added.map_or_else(
            |reason| task.trouble.set(Some(Trouble::Said(reason))),
            |()| {
                text.set(String::new());
                set_adding.set(None);
            },
        );
    });
    let shown = move || {
        let preview = preview.get().filter(|_| source.read().is_some())?;
        let is_bad = preview.entries.is_empty()
            || preview.entries.iter().any(|entry| !entry.faults.is_empty());
        let label = format!("Add {}", counted(preview.entries.len(), "context"));
        let is_off = Signal::derive(move || is_bad || task.busy.get());
        Some((rows(preview, skipped), actions(any_button(label, true, is_off, add))))
    };
    view! {
        <section class="adding">
            <div class="toolbar"><h2>{if is_grid { "Build a grid" } else { "Paste or import" }}</h2>{button("Close", move || set_adding.set(None))}</div>
            {form}
            {checkbox("Update contexts that have the same id, keeping the fields that are left out", Bound::to(replace))}
            {move || source.read().is_some().then(|| task.notice())}
            {shown}
        </section>
    }
    .into_any()
}

type Form = (Memo<Option<ContextSource>>, AnyView);

fn list_form(text: RwSignal<String>) -> Form {
    let (name, format) = (RwSignal::new(PASTED.to_owned()), RwSignal::new(String::new()));
    let source = Memo::new(move |_| {
        let format = Format::ALL.into_iter().find(|known| known.label() == *format.read());
        (!text.read().trim().is_empty()).then(|| ContextSource::Text {
            name: name.get(),
            text: text.get(),
            format,
        })
    });
    let task = Task::default();
    let picker = file_picker("Choose a file", false, task, move |id| async move {
        let (file, content) = api::uploaded_text(id).await?;
        update(name, file);
        update(text, content);
        Ok(())
    });
    let typed = Bound::new(
        move || text.get(),
        move |new: String| {
            if new.is_empty() {
                name.set(PASTED.to_owned());
            }
            text.set(new);
        },
    );
    let formats = [(String::new(), "Tell the format from the text".to_owned())]
        .into_iter()
        .chain(plain_options(Format::ALL.map(Format::label)));
    let form = view! {
        {quiet("One system prompt on each line, or CSV, TSV, JSON or JSON Lines with a field named system or prompt. An id and a group are optional. Other fields become tags, or values if they are numbers.")}
        {text_area("Contexts to add", "You are a lighthouse keeper.\nYou are a tax lawyer.", typed)}
        {actions((picker, select("Format", formats.collect(), Bound::to(format))))}
        {task.notice()}
    };
    (source, form.into_any())
}

fn grid_form(draft: Draft, personas: RwSignal<String>) -> Form {
    let has_marker = draft.study.read_untracked().marker().is_some();
    let presets = Wording::presets()
        .into_iter()
        .filter(|wording| has_marker || !wording.template.contains("{marker}"));
    let wordings = RwSignal::new(Vec::from_iter(presets));
    let source = Memo::new(move |_| {
        (!personas.read().trim().is_empty()).then(|| {
            ContextSource::Grid(Grid { personas: personas.get(), wordings: wordings.get() })
        })
    });
    let count = Memo::new(move |_| wordings.read().len());
    let row = move |at: usize| {
        let part = |part: fn(&mut Wording) -> &mut String| {
            let get = move || {
                wordings
                    .read()
                    .get(at)
                    .cloned()
                    .map(|mut wording| part(&mut wording).clone())
                    .unwrap_or_default()
            };
            Bound::new(get, move |text| *part(&mut wordings.write()[at]) = text)
        };
        view! {
            <div class="wording">
                {select(&format!("Affordance of wording {}", at + 1), plain_options(AFFORDANCES), part(|wording| &mut wording.affordance))}
                {text_area(&format!("Wording {}", at + 1), "", part(|wording| &mut wording.template))}
                {removing_button("Remove", false.into(), move || drop(wordings.write().remove(at)))}
            </div>
        }
    };
    let another = move || {
        wordings.write().push(Wording { affordance: "soft".into(), template: "{persona} ".into() })
    };
    let form = view! {
        {quiet("Each persona is crossed with each way of inviting the behaviour. Its variants share a group, so that the statistics do not count them as independent.")}
        {labelled("Personas, one on each line", text_area("Personas", "keeper: You are a lighthouse keeper.\nYou are a tax lawyer.", Bound::to(personas)))}
        <p class="name">"Wordings, with {persona} and {marker} where those go"</p>
        {move || (0..count.get()).map(row).collect_view()}
        {actions(button("Add a wording", another))}
    };
    (source, form.into_any())
}

fn rows(
    ContextPreview { format, entries }: ContextPreview,
    skipped: RwSignal<Vec<String>>,
) -> AnyView {
    let (bad, good): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| !entry.faults.is_empty());
    let skip = |label: String, places: Vec<String>| {
        removing_button(label, false.into(), move || skipped.write().extend(places.clone()))
    };
    let faults = bad.iter().take(BAD_ROWS_SHOWN).map(|Entry { place, faults, .. }| {
        view! { <li>{sentence(&format!("{place}: {}", faults.join("; ")))} " " {skip(format!("Skip {place}"), vec![place.clone()])}</li> }
    });
    let faults = (!bad.is_empty()).then(|| {
        let all = (bad.len() > 1).then(|| {
            actions(skip(
                format!("Skip all {}", bad.len()),
                bad.iter().map(|entry| entry.place.clone()).collect(),
            ))
        });
        let text = format!(
            "Nothing is added until each bad row is mended above, or skipped. There {}.",
            if bad.len() == 1 { "is 1".to_owned() } else { format!("are {}", bad.len()) }
        );
        notice("bad", text, view! { <ul class="notes">{faults.collect_view()}</ul> {all} })
    });
    let read_as = format
        .map(|format| format!("Read as {}. ", format.label().replace("One", "one")))
        .unwrap_or_default();
    let left_out = Some(skipped.read().len())
        .filter(|count| *count > 0)
        .map(|count| format!(" {} skipped.", counted(count, "row")));
    let summary =
        format!("{read_as}{}.{}", counted(good.len(), "good row"), left_out.unwrap_or_default());
    let sample = good.into_iter().take(GOOD_ROWS_SHOWN).map(|Entry { context, .. }| {
        let values = context.values.iter().map(|(name, value)| format!(" {name}={value}"));
        let texts = [
            context.id.clone(),
            context.system.clone().unwrap_or("(the template's default)".into()),
            context.group().to_owned(),
            (TAGS.get)(&context) + &String::from_iter(values),
        ];
        texts.map(IntoAny::into_any).into()
    });
    view! {
        <div role="status">{faults}{quiet(summary)}</div>
        <div class="wrapped">{table("The first good rows".into(), &["Id", "System prompt", "Group", "Tags and values"], sample.collect())}</div>
    }
    .into_any()
}
