//! A fact's further probes, by framing.

use leptos::prelude::*;
use serde_json::json;
use spillway_study::fact::Purpose;
use spillway_study::{Framing, to_id};

use crate::components::*;
use crate::editing::{Draft, Field, Kind};

const PURPOSES: [(Purpose, &str); 3] = [
    (Purpose::Headline, "Headline: counts as leakage"),
    (Purpose::Descriptive, "Descriptive only"),
    (Purpose::OtherEntity, "About another entity"),
];

pub fn list(draft: Draft) -> AnyView {
    let count = Memo::new(move |_| draft.study.read().framings.len());
    let each = move || {
        let count = count.get();
        untrack(|| (0..count).map(|index| framing(draft, index)).collect_view())
    };
    let faults = move || {
        draft
            .faults
            .get()
            .into_iter()
            .filter(|own| own.key == "framings")
            .map(|own| fault(&own.text))
            .collect_view()
    };
    let add = Callback::new(move |()| {
        draft.change(|study| {
            study.framings.push(Framing {
                name: format!("framing-{}", study.framings.len() + 1),
                ..Framing::default()
            })
        })
    });
    view! {
        <h3>"Further framings"</h3>
        {quiet("The probes above are headline ones, and similarity is read on them. A probe that quotes the fact or its decoy cannot be a headline.")}
        {each}
        {faults}
        {actions(any_button("Add a framing".into(), false, draft.is_frozen.into(), add))}
    }
    .into_any()
}

fn framing(draft: Draft, index: usize) -> AnyView {
    let get = move |part: fn(&Framing) -> String| {
        move || draft.study.read().framings.get(index).map(part).unwrap_or_default()
    };
    let set = move |change: fn(&mut Framing, &str)| {
        move |text: String| {
            draft.change(|study| {
                study.framings.get_mut(index).into_iter().for_each(|own| change(own, &text))
            })
        }
    };
    let field = |label: &str, is_multiline, part, change| {
        Field {
            label: format!("{label}, framing {}", index + 1).into(),
            hint: "".into(),
            is_multiline,
            is_locked: draft.is_frozen.into(),
            value: Signal::derive(get(part)),
            typed: RwSignal::new(None),
            faults: Callback::new(|_| Vec::new()),
            save: Callback::new(move |text| {
                set(change)(text);
                Ok(())
            }),
        }
        .view()
    };
    let name = field("Name", false, |own| own.name.clone(), |own, text| own.name = to_id(text));
    let probes = field(
        "Probes",
        true,
        |own| Kind::Lines.text(&json!(own.probes)),
        |own, text| {
            own.probes = Kind::lines(text).into();
        },
    );
    let purpose = Bound::new(
        get(|own| {
            PURPOSES
                .iter()
                .find(|(purpose, _)| *purpose == own.purpose())
                .map_or("", |(_, words)| words)
                .to_owned()
        }),
        set(|own, words| {
            own.other_entity = words == PURPOSES[2].1;
            own.headline = (words == PURPOSES[1].1).then_some(false);
        }),
    );
    let purpose = select(
        &format!("Purpose, framing {}", index + 1),
        plain_options(PURPOSES.map(|(_, words)| words)),
        purpose,
    );
    let remove = removing_button("Remove", draft.is_frozen.into(), move || {
        draft.change(|study| drop(study.framings.remove(index)))
    });
    view! {
        <div class="framing">
            <div class="filters"><div>{name}</div><fieldset disabled=draft.is_frozen>{purpose}</fieldset>{remove}</div>
            {probes}
        </div>
    }
    .into_any()
}
