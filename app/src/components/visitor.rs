//! Who is signed in. The pages offer only what they may do; the server is what refuses the rest.

use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::view::Visitor;

use crate::api;

pub fn provide_visitor() {
    provide_context(SharedValue::new(api::visitor).into_inner());
}

fn visitor() -> Option<Visitor> {
    use_context().flatten()
}

pub fn is_researcher() -> bool {
    visitor().is_some_and(|visitor| visitor.role.is_researcher())
}

pub fn visitor_name() -> String {
    visitor().map(|visitor| visitor.name).unwrap_or_default()
}

pub fn for_researchers(page: fn() -> AnyView) -> AnyView {
    if is_researcher() {
        return page();
    }
    api::set_status(403);
    view! {
        <Title text="Not open to you" />
        <h1>"Not open to you"</h1>
        <p>"Your link does not open this page, which is for researchers. " <a href="/">"See your reports"</a> "."</p>
    }
    .into_any()
}

pub fn masthead() -> AnyView {
    view! {
        <header class="masthead">
            <div>
                <a class="home" href="/"><img src="/pkg/icon.svg" alt="" />"Spillway"</a>
                {is_researcher().then(|| view! { <a href="/people">"People"</a> })}
                <span class="quiet">{visitor_name()}</span>
                <form method="post" action="/sign-out"><button type="submit">"Sign out"</button></form>
            </div>
        </header>
    }
    .into_any()
}
