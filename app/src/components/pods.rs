//! The pods that are billing, above every page.

use leptos::prelude::*;
use spillway_study::duration_in_words;
use spillway_study::view::PodView;
use spillway_study::words::dollars;

use super::{Task, fault, polled, redrawn};
use crate::api;

pub fn billing_pods() -> AnyView {
    let refresh = Trigger::new();
    let (pods, _) = polled(Vec::new(), refresh, api::pods);
    Effect::new(move || refresh.notify());
    // Its words change all the time, and its button must stay under the pointer.
    let steady =
        move || Vec::from_iter(pods.read().iter().map(|pod| (pod.name.clone(), pod.is_ending)));
    let line = move |(name, is_ending): (String, bool)| {
        let (name, task) = (StoredValue::new(name), Task::default());
        let pod = move || pods.read().iter().find(|pod| pod.name == *name.read_value()).cloned();
        let stop =
            move || async move { api::stop_pod(name.get_value()).await.map(|()| refresh.notify()) };
        view! {
            <div>
                <p>{move || pod().map(words)}</p>
                {(!is_ending).then(|| task.button("Stop the pod", false, stop))}
                {move || pod().and_then(|pod| pod.trouble).map(|trouble| fault(&trouble))}
                {task.notice()}
            </div>
        }
    };
    redrawn(steady, move |all| {
        let is_any = !all.is_empty();
        is_any.then(|| view! { <aside class="billing" aria-label="Pods that are billing">{all.into_iter().map(line).collect_view()}</aside> }).into_any()
    })
}

fn words(pod: PodView) -> AnyView {
    let PodView { name, study, gpus, standing, .. } = &pod;
    let cap = if pod.is_ending {
        String::new()
    } else {
        format!(", with {} to its cap", duration_in_words(pod.seconds_left))
    };
    let rest = format!(
        " so far, at {} an hour{cap}. The pod {name} for {study}, with {gpus}, is {standing}.",
        dollars(pod.dollars_an_hour)
    );
    view! { <strong>{dollars(pod.dollars)}</strong>{rest} }.into_any()
}
