//! Importing many adapters at once.

use leptos::prelude::*;
use spillway_study::words::counted;
use spillway_study::{Location, Source};

use super::sources::COLUMNS;
use crate::api;
use crate::components::*;
use crate::editing::{Draft, trimmed};

/// An adapter that was found, whether it is wanted, and its columns as they have been typed.
type Found = (Source, RwSignal<bool>, [RwSignal<String>; 3]);

pub fn by_pattern(draft: Draft) -> AnyView {
    let [place, pattern, revision] = [(); 3].map(|()| RwSignal::new(String::new()));
    let (found, task, owner) = (RwSignal::new(Vec::<Source>::new()), Task::default(), draft.live);
    let find = move || {
        let revision = trimmed(&revision.get_untracked());
        let root = Location { revision, ..Location::new(place.get_untracked().trim()) };
        let asked =
            api::find_adapters(owner.name(), root, pattern.get_untracked().trim().to_owned());
        found.set(Vec::new());
        async move { asked.await.map(|sources| update(found, sources)) }
    };
    let form = view! {
        <div class="settings">
            {labelled("Hub repository or folder", text_input("Hub repository or folder", "my-lab/adapters", Bound::to(place)))}
            {labelled("Pattern", text_input("Pattern", "adapters/run7-*", Bound::to(pattern)))}
            {labelled("Revision, on the hub", text_input("Revision, on the hub", "main", Bound::to(revision)))}
        </div>
        {actions(task.button("Find adapters", false, find))}
        {move || task.busy.get().then(|| waiting("Looking…"))}
        {task.notice()}
        {move || Some(found.get()).filter(|sources| !sources.is_empty()).map(|sources| choose(draft, sources, found))}
    };
    view! { <fieldset disabled=draft.is_frozen>{folded("Import adapters by pattern".into(), form.into_any())}</fieldset> }.into_any()
}

fn choose(draft: Draft, sources: Vec<Source>, listing: RwSignal<Vec<Source>>) -> AnyView {
    let count = sources.len();
    let found = sources.into_iter().map(|source| {
        let typed = COLUMNS.map(|(_, _, get, _)| RwSignal::new(get(&source)));
        (source, RwSignal::new(true), typed)
    });
    let found = StoredValue::new(Vec::<Found>::from_iter(found));
    let read = move |(source, _, typed): &Found| {
        let mut source = source.clone();
        COLUMNS
            .iter()
            .zip(typed)
            .try_for_each(|((.., set), text)| set(&mut source, &text.get()))?;
        let named =
            [vec![source.context.clone()], source.negatives.clone().unwrap_or_default()].concat();
        match named.into_iter().find(|id| draft.study.read().context(id).is_none()) {
            Some(id) if id.is_empty() => Err("Name its context".to_owned()),
            Some(id) => Err(format!("There is no context `{id}`")),
            None => Ok(source),
        }
    };
    let wanted = move || -> Result<Vec<Source>, String> {
        found.read_value().iter().filter(|one| one.1.get()).map(read).collect()
    };
    let add = Callback::new(move |()| {
        let Ok(wanted) = untrack(wanted) else { return };
        draft.change(|study| {
            // One takes the place of a source that would have been trained.
            study.sources.retain(|old| {
                old.adapter.is_some() || wanted.iter().all(|new| new.id() != old.id())
            });
            study.sources.extend(wanted);
        });
        listing.set(Vec::new());
    });

    let rows = found.get_value().into_iter().map(|one| {
        let path = one
            .0
            .adapter
            .as_ref()
            .map(|found| found.subfolder.clone().unwrap_or(found.id.clone()))
            .unwrap_or_default();
        let inputs = COLUMNS.iter().zip(one.2).map(|((heading, hint, ..), text)| {
            text_input(&format!("{heading} of {path}"), hint, Bound::to(text))
        });
        let mut cells =
            Vec::from_iter([checkbox(path.clone(), Bound::to(one.1))].into_iter().chain(inputs));
        cells.push(
            (move || read(&one).err().filter(|_| one.1.get()).map(|text| fault(&text))).into_any(),
        );
        cells
    });
    view! {
        {quiet(format!("Found {}. Contexts and seeds are guessed from their names.", counted(count, "adapter")))}
        <div class="editable">{table("Adapters found".into(), &["Adapter", "Context", "Seed", "Trained against", "Fault"], rows.collect())}</div>
        {actions(any_button("Add them as sources".into(), true, Signal::derive(move || wanted().is_err()), add))}
    }
    .into_any()
}
