//! Sign-in links: making them, seeing which were opened, and revoking them.

use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::view::{Link, report_url};
use spillway_study::words::moment;

use crate::api;
use crate::components::*;

pub fn people_page() -> AnyView {
    view! {
        <Title text="People" />
        <h1>"People"</h1>
        <p class="narrow">"A researcher's link opens everything here, and can start work and spend money. A mentor's is made on its report's page, and opens only that report and its studies."</p>
        {links(None)}
    }
    .into_any()
}

/// Those of a report's mentors; or else everyone's, and a new one is a researcher's.
pub fn links(report: Option<String>) -> AnyView {
    let role = if report.is_some() { "Mentor" } else { "Researcher" };
    let (report, refresh, task) = (StoredValue::new(report), Trigger::new(), Task::default());
    let (name, made) = (RwSignal::new(String::new()), RwSignal::new(None::<(String, String)>));
    let make = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let holder = name.get_untracked();
        let asked = api::add_link(holder.clone(), report.get_value());
        task.run(async move {
            update(made, Some((holder, asked.await?)));
            update(name, String::new());
            refresh.notify();
            Ok(())
        });
    };
    let shown = redrawn(
        move || made.get(),
        |made| {
            let shown = made.map(|(holder, link)| {
                let (copied, is_copied) = (link.clone(), RwSignal::new(false));
                // A page that is served over plain HTTP to another machine has no clipboard.
                let copy = window().is_secure_context().then(|| {
                    button("Copy it", move || {
                        _ = window().navigator().clipboard().write_text(&copied);
                        is_copied.set(true);
                    })
                });
                let text = format!(
                    "Send this to {} alone. It is not shown again, and works until you revoke it.",
                    holder.trim()
                );
                notice(
                    "good",
                    text,
                    (
                        view! { <pre class="link">{link}</pre> },
                        actions((copy, move || is_copied.get().then(|| quiet("Copied.")))),
                    ),
                )
            });
            shown.into_any()
        },
    );
    let row = move |Link { id, name, report, made_by, made_at, opened_at, revoked_at }| {
        let revoke = move || {
            task.button("Revoke", false, move || async move {
                api::revoke(id).await.map(|()| refresh.notify())
            })
        };
        vec![
            name.into_any(),
            report.map_or("Everything".into_any(), |id| {
                view! { <a href=report_url(&id)>{format!("The report {id}")}</a> }.into_any()
            }),
            format!("{}, by {made_by}", moment(&made_at)).into_any(),
            opened_at.map_or("Not yet".to_owned(), |at| moment(&at)).into_any(),
            revoked_at.map_or_else(revoke, |at| format!("Revoked {}", moment(&at)).into_any()),
        ]
    };
    let all = fetched(move || {
        refresh.track();
        Some(api::links(report.get_value()))
    });
    let listed = move |links: Vec<Link>| match links.is_empty() {
        true => quiet("No link has been made yet."),
        false => table(
            "Links".into(),
            &["Name", "Opens", "Made", "Last opened", "State"],
            links.into_iter().map(row).collect(),
        ),
    };
    view! {
        <form class="filters narrow" on:submit=make>
            {text_input(&format!("{role}'s name"), "The name that their labels and comments will carry", Bound::to(name))}
            <button type="submit" class="primary">{format!("Make a {}'s link", role.to_lowercase())}</button>
        </form>
        {task.notice()}
        <div role="status">{shown}</div>
        {awaited(all, listed)}
    }
    .into_any()
}
