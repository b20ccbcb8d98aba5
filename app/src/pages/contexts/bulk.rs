//! Actions on all the selected contexts. Each is one step to undo.

use leptos::prelude::*;
use spillway_study::{Context, Source};

use super::listing::Listing;
use crate::components::*;
use crate::editing::trimmed;

pub fn bar(Listing { draft, selected, .. }: Listing) -> AnyView {
    let [tag, value, group] = [(); 3].map(|()| RwSignal::new(String::new()));
    let each = move |change: &dyn Fn(&mut Context)| {
        let selected = selected.get_untracked();
        draft.change(|study| {
            study.contexts.iter_mut().filter(|c| selected.contains(&c.id)).for_each(change)
        });
    };
    let place = move |label: &str, pin: bool, exclude: bool| {
        button(label, move || each(&|c| (c.pin, c.exclude) = (pin, exclude)))
    };
    let set_tag = move || {
        let Some(name) = trimmed(&tag.get_untracked()) else { return };
        each(&|context| match trimmed(&value.get_untracked()) {
            Some(value) => drop(context.tags.insert(name.clone(), value)),
            None => drop(context.tags.remove(&name)),
        });
    };
    let make_sources =
        move || {
            draft.change(|study| {
                let new =
                    Vec::from_iter(study.contexts.iter().map(|c| c.id.clone()).filter(|id| {
                        selected.read_untracked().contains(id) && !study.is_source(id)
                    }));
                study.sources.extend(new.into_iter().map(Source::new));
            })
        };
    let delete = move || {
        let gone = selected.get_untracked();
        draft.change(|study| {
            study.contexts.retain(|context| !gone.contains(&context.id));
            study.training.negatives.retain(|id| !gone.contains(id));
            study
                .sources
                .retain(|source| source.adapter.is_some() || !gone.contains(&source.context));
        });
    };
    let is_shown = Memo::new(move |_| !selected.read().is_empty() && !draft.is_frozen.get());
    let shown = move || {
        view! {
            <div class="notice bulk" role="group" aria-label="Actions on the selected contexts">
                <strong>{move || format!("{} selected", selected.read().len())}</strong>
                {actions((place("Pin", true, false), place("Exclude", false, true), place("Leave to the gate", false, false), button("Make sources", make_sources), removing_button("Delete", false.into(), delete)))}
                {actions((text_input("Tag", "tag", Bound::to(tag)), text_input("Value", "value, or none", Bound::to(value)), button("Set tag", set_tag)))}
                {actions((text_input("Group", "group, or none", Bound::to(group)), button("Set group", move || each(&|c| c.group = trimmed(&group.get_untracked())))))}
            </div>
        }
    };
    (move || is_shown.get().then(shown)).into_any()
}
