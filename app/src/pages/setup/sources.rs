//! The table of sources.

use leptos::prelude::*;
use spillway_study::{Location, Source};

use crate::components::*;
use crate::editing::{Draft, Field, names, trimmed};

type Show = fn(&Source) -> String;
type Take = fn(&mut Source, &str) -> Result<(), String>;

/// Each with its heading, and its hint.
pub const COLUMNS: [(&str, &str, Show, Take); 3] = [
    (
        "Context",
        "its id",
        |source| source.context.clone(),
        |source, text| {
            source.context = text.trim().to_owned();
            Ok(())
        },
    ),
    (
        "Seed",
        "",
        |source| source.seed.to_string(),
        |source, text| {
            let seed = text.trim().parse::<u32>().map_err(|_| "a seed is a whole number")?;
            source.seed = seed.into();
            Ok(())
        },
    ),
    (
        "Trained against",
        "as set under Training",
        |source| source.negatives.clone().unwrap_or_default().join(", "),
        |source, text| {
            let ids = Vec::from_iter(names(text).map(str::to_owned));
            source.negatives = Some(ids).filter(|ids| !ids.is_empty());
            Ok(())
        },
    ),
];
const ADAPTER: (&str, &str, Show, Take) = (
    "Adapter",
    "trained here",
    |source| source.adapter.as_ref().map(Location::to_string).unwrap_or_default(),
    |source, text| {
        if source.adapter.as_ref().is_none_or(|old| old.to_string() != text) {
            source.adapter = trimmed(text).map(Location::new);
        }
        Ok(())
    },
);
const RULINGS: [(&str, &str, Show, Take); 2] = [
    (
        "Accept because",
        "",
        |source| source.accept.clone().unwrap_or_default(),
        |source, text| {
            source.accept = trimmed(text);
            Ok(())
        },
    ),
    (
        "Drop because",
        "",
        |source| source.drop.clone().unwrap_or_default(),
        |source, text| {
            source.drop = trimmed(text);
            Ok(())
        },
    ),
];

pub fn table_of(draft: Draft) -> AnyView {
    let shape = Memo::new(move |_| {
        draft
            .study
            .with(|study| (study.sources.len(), study.sources.iter().any(|s| s.adapter.is_some())))
    });
    let rows = move || {
        let (count, any_imported) = shape.get();
        let columns = Vec::from_iter(
            COLUMNS
                .into_iter()
                .chain([ADAPTER])
                .chain(RULINGS.into_iter().filter(|_| any_imported)),
        );
        let rows = (0..count).map(|index| {
            let remove = move || draft.change(|study| drop(study.sources.remove(index)));
            let fields = columns
                .iter()
                .enumerate()
                .map(|(place, &column)| field(draft, index, column, place > COLUMNS.len()));
            Vec::from_iter(fields.chain([removing_button(
                "Remove",
                draft.is_frozen.into(),
                remove,
            )]))
        });
        let headings = Vec::from_iter(columns.iter().map(|column| column.0).chain(["Action"]));
        let rulings = quiet(
            "If an imported adapter fails a check, a reason to accept or drop it lets the run go on, and shows beside the verdict.",
        );
        (
            view! { <div class="editable sources">{table("Sources".into(), &headings, rows.collect())}</div> },
            any_imported.then_some(rulings),
        )
    };
    let faults = move || {
        let own = draft.faults.get().into_iter().filter(|fault| fault.key.starts_with("sources"));
        own.map(|found| fault(&found.text)).collect_view()
    };
    let ids = Memo::new(move |_| {
        Vec::from_iter(draft.study.read().contexts.iter().map(|context| context.id.clone()))
    });
    let chosen = RwSignal::new(String::new());
    let choice =
        move || select("Context of the new source", plain_options(ids.get()), Bound::to(chosen));
    let add = Callback::new(move |()| {
        let Some(id) = Some(chosen.get_untracked())
            .filter(|id| !id.is_empty())
            .or(ids.read_untracked().first().cloned())
        else {
            return;
        };
        draft.change(|study| {
            let last_seed = study
                .sources
                .iter()
                .filter(|source| source.context == id)
                .map(|source| source.seed)
                .max();
            let source = Source::new(id);
            study
                .sources
                .push(Source { seed: last_seed.map_or(source.seed, |seed| seed + 1), ..source });
        });
    });
    let adder = move || {
        (!draft.is_frozen.get()).then(|| {
            actions((choice, any_button("Add as a source".into(), false, false.into(), add)))
        })
    };
    (rows, faults, adder).into_any()
}

fn field(
    draft: Draft,
    index: usize,
    (heading, hint, get, set): (&str, &'static str, Show, Take),
    is_ruling: bool,
) -> AnyView {
    let save = move |text: String| {
        draft.try_change(|study| {
            study.sources.get_mut(index).map_or(Ok(()), |source| set(source, &text))
        })
    };
    Field {
        label: format!("{heading}, source {}", index + 1).into(),
        hint: hint.into(),
        is_multiline: false,
        is_locked: Signal::derive(move || draft.is_frozen.get() && !is_ruling),
        value: Signal::derive(move || {
            draft.study.read().sources.get(index).map(get).unwrap_or_default()
        }),
        typed: RwSignal::new(None),
        faults: Callback::new(move |typed: Option<String>| {
            Vec::from_iter(typed.and_then(|text| set(&mut Source::new(""), &text).err()))
        }),
        save: Callback::new(save),
    }
    .view()
}
