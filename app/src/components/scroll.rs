//! Back returns to where the reader was. The browser tries before the page's data has come.

use std::collections::HashMap;
use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;

const INTERVAL: Duration = Duration::from_millis(30);
const MOST_TRIES: usize = 100;

pub fn keep_scroll_positions() {
    let positions = StoredValue::new(HashMap::<String, f64>::new());
    let address = || window().location().href().unwrap_or_default();
    // Whatever leaves a page begins with one of these.
    let note = move || {
        positions.write_value().insert(address(), window().scroll_y().unwrap_or_default());
    };
    window_event_listener(ev::pointerdown, move |_| note());
    window_event_listener(ev::keydown, move |_| note());
    window_event_listener(ev::popstate, move |_| {
        let position = positions.read_value().get(&address()).copied();
        position.inspect(|&down| return_to(down, MOST_TRIES));
    });
}

fn return_to(down: f64, tries: usize) {
    let attempt = move || {
        window().scroll_to_with_x_and_y(0.0, down);
        if tries > 0 && window().scroll_y().is_ok_and(|reached| reached + 1.0 < down) {
            return_to(down, tries - 1);
        }
    };
    set_timeout(attempt, INTERVAL);
}
