//! Choosing where a study runs.

use leptos::prelude::*;
use spillway_study::view::{Placement, Placing};
use spillway_study::words::dollars;

use crate::api;
use crate::components::*;

/// `moved` hears of each choice, once it is stored.
pub fn placing(live: Live, moved: Trigger) -> AnyView {
    let (task, (placing, asking)) = (
        Task::default(),
        fetched(move || {
            moved.track();
            Some(api::executors(live.name()))
        }),
    );
    let choose = Callback::new(move |placement| {
        task.run(async move {
            api::choose_executor(live.name(), placement).await.map(|()| moved.notify())
        })
    });
    let shown =
        redrawn(move || placing.get(), move |own| own.map(|own| controls(own, choose)).into_any());
    (shown, task.notice(), asking.notice()).into_any()
}

fn controls(
    Placing { placement, executors, offers, trouble }: Placing,
    choose: Callback<Placement>,
) -> AnyView {
    let is_known = executors.iter().any(|(name, _)| *name == placement.executor);
    let gone =
        (!is_known).then(|| (placement.executor.clone(), "no longer in the settings".to_owned()));
    let names = executors
        .into_iter()
        .chain(gone)
        .map(|(name, about)| (name.clone(), format!("{name}: {about}")));
    let current = StoredValue::new(placement);
    let choice =
        move |label: &str,
              options,
              value: String,
              with: Box<dyn Fn(String, Placement) -> Placement + Send + Sync>| {
            let bound = Bound::new(
                move || value.clone(),
                move |new| choose.run(with(new, current.get_value())),
            );
            labelled(label, select(label, options, bound))
        };
    let Placement { executor, gpu, count } = current.get_value();
    let executor = choice(
        "Runs on",
        Vec::from_iter(names),
        executor,
        Box::new(|executor, _| Placement { executor, ..Placement::default() }),
    );
    let pod = gpu.zip(count).filter(|_| !offers.is_empty()).map(|(gpu, count)| {
        let most = offers
            .iter()
            .find(|offer| offer.id == gpu)
            .map_or(count, |offer| offer.most.max(count));
        let kinds = offers.iter().map(|offer| {
            (
                offer.id.clone(),
                format!(
                    "{}, {} GB: {} an hour each",
                    offer.id,
                    offer.gigabytes,
                    dollars(offer.dollars_an_hour)
                ),
            )
        });
        let gone = offers
            .iter()
            .all(|offer| offer.id != gpu)
            .then(|| (gpu.clone(), format!("{gpu}: not on offer")));
        let counts = plain_options((1..=most).map(|count| count.to_string()));
        (
            choice(
                "GPU",
                kinds.chain(gone).collect(),
                gpu,
                Box::new(|gpu, old| Placement { gpu: Some(gpu), ..old }),
            ),
            choice(
                "How many",
                counts,
                count.to_string(),
                Box::new(|count, old| Placement { count: count.parse().ok(), ..old }),
            ),
        )
    });
    let about = "Its runs, its registration and “Try it” go there. Executors are named in settings.toml, in the data folder. A worker runs only on the kind of GPU that it was built for.";
    view! { <div class="placing">{executor}{pod}</div>{trouble.map(|trouble| fault(&trouble))}{quiet(about)} }.into_any()
}
