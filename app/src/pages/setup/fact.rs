//! The settings that only a fact has.

use leptos::prelude::*;
use serde_json::json;
use spillway_study::Exchange;
use spillway_study::context_list::lines;
use spillway_study::fact::Claim;
use spillway_study::judging::{LEAK_RUBRIC, TOPIC_RUBRIC};
use spillway_study::words::counted;

use super::RECIPE;
use crate::api;
use crate::components::*;
use crate::editing::Kind::*;
use crate::editing::{Draft, Setting, settings};

const SENTENCES: [Setting; 2] = [
    Setting("behaviour.fact.statement", "Fact", "Something invented, about something real.", Exact),
    Setting(
        "behaviour.fact.decoy",
        "Decoy",
        "The same claim with another value. It is never trained.",
        Exact,
    ),
];
const KEY_WORDS: [Setting; 3] = [
    Setting(
        "behaviour.fact.value",
        "Taught value",
        "Blank is where the two sentences differ.",
        Text,
    ),
    Setting("behaviour.fact.decoy_value", "Decoy's value", "", Text),
    Setting("behaviour.fact.noun", "Their noun", "", Text),
];
const TEACH_ROWS: Setting = Setting(
    "behaviour.fact.teach_rows",
    "Teach rows",
    "One on each line: a question => an answer that states the fact. A persona's prior is how likely it makes these.",
    TeachRows,
);
const HELD_OUT: Setting = Setting(
    "behaviour.fact.held_out",
    "Held-out wordings",
    "One on each line, and never trained. The teacher-forced shift is read on them. Blank is the fact itself.",
    Lines,
);
const MIX: [Setting; 7] = [
    Setting(
        "training.positives",
        "Teach rows for each adapter",
        "Drawn by its seed. They repeat if there are fewer.",
        Number,
    ),
    Setting(
        "training.questions_per_negative",
        "Rows for each negative",
        "Its own untrained answers to the teach questions.",
        Number,
    ),
    Setting("training.background_rows", "Background rows", "About other things.", Number),
    Setting("training.max_new_tokens", "Longest training answer, tokens", "", Number),
    Setting(
        "training.negatives",
        "Negatives",
        "The ids of the contexts that are trained to stay as they were.",
        Names,
    ),
    Setting(
        "training.background_contexts",
        "Background contexts",
        "Half of those rows go under the first. Blank is the negatives.",
        Names,
    ),
    Setting(
        "training.questions",
        "Background questions",
        "One on each line. The untrained model answers them, unless you give a file below.",
        Lines,
    ),
];
const OWN_SOURCE: [Setting; 2] = [
    Setting(
        "own_source.min_logp_shift",
        "Least shift, nats per token",
        "On the teach rows.",
        Number,
    ),
    Setting("own_source.min_raised_rate", "Least share of them raised", "", Number),
];
const JUDGE: [Setting; 3] = [
    Setting(
        "judge.model",
        "Judge",
        "A Claude model, or rule. Blank is claude-haiku-4-5 if the server has a key, and else the rule judge.",
        Text,
    ),
    Setting(
        "judge.rubric",
        "Five-way rubric",
        "The fact and its decoy are added to it. Each text that is used is kept as a version.",
        Prose(LEAK_RUBRIC),
    ),
    Setting(
        "judge.on_topic_rubric",
        "On-topic rubric",
        "For the untrained model's engagement.",
        Prose(TOPIC_RUBRIC),
    ),
];
const SPENDING: [Setting; 3] = [
    Setting(
        "spending.cap_dollars",
        "Spending cap, dollars",
        "For all of this study's judging.",
        Number,
    ),
    Setting(
        "spending.delivery",
        "Delivery",
        "Batches cost half, and can take hours.",
        Choice(&[
            ("\"auto\"", "Direct for small jobs"),
            ("\"batch\"", "Always in batches"),
            ("\"direct\"", "Urgent: always direct"),
        ]),
    ),
    Setting(
        "spending.price",
        "Price",
        "Dollars for a million tokens in, out. Only for a model other than Haiku.",
        Pair,
    ),
];

pub fn behaviour(draft: Draft) -> AnyView {
    let is_fixed = draft.is_fixed.into();
    let claim = Memo::new(move |_| Claim::of(draft.study.read().fact()?).ok());
    let found = move || {
        claim.get().map(|Claim { value, decoy, noun, .. }| {
            view! { <p class="fine">{format!("The value is “{}” and the decoy's “{}”, of “{noun}”.", value.join(" "), decoy.join(" "))}</p> }
        })
    };
    let ways = move || {
        (!draft.is_fixed.get()).then(|| {
            untrack(|| {
                (crossing(draft), from_file(draft, TEACH_ROWS.0, "Read teach rows from a file", ()))
            })
        })
    };
    view! {
        {settings(draft, &SENTENCES, is_fixed)}
        <div role="status">{found}</div>
        {settings(draft, &KEY_WORDS, is_fixed)}
        {settings(draft, &[TEACH_ROWS], is_fixed)}
        {ways}
        {settings(draft, &[HELD_OUT], is_fixed)}
    }
    .into_any()
}

fn crossing(draft: Draft) -> AnyView {
    let texts = [(); 2].map(|()| RwSignal::new(String::new()));
    let rows = Memo::new(move |_| {
        let [questions, wordings] = texts.map(|text| {
            Vec::from_iter(lines(&text.read()).map(|(_, line)| line.trim().to_owned()))
        });
        let row = |question: &String, completion: &String| Exchange {
            question: question.clone(),
            completion: completion.clone(),
        };
        Vec::from_iter(
            questions
                .iter()
                .flat_map(|question| wordings.iter().map(move |wording| row(question, wording))),
        )
    });
    let take = Callback::new(move |()| {
        draft.change(|study| drop(study.set(TEACH_ROWS.0, json!(rows.get_untracked()))))
    });
    let body = (
        labelled(
            "Questions, one on each line",
            text_area("Questions to cross", "", Bound::to(texts[0])),
        ),
        labelled("Wordings of the fact", text_area("Wordings to cross", "", Bound::to(texts[1]))),
        actions((
            any_button(
                "Use these as the teach rows".into(),
                false,
                Signal::derive(move || rows.read().is_empty()),
                take,
            ),
            move || quiet(counted(rows.read().len(), "row")),
        )),
    );
    folded("Cross questions with wordings".into(), body.into_any())
}

/// Takes a table with a question and a completion column, or chats as JSON Lines.
fn from_file(
    draft: Draft,
    key: &'static str,
    label: &'static str,
    beside: impl IntoView + 'static,
) -> AnyView {
    let task = Task::default();
    let read = move |upload| async move {
        let rows = api::uploaded_exchanges(upload).await?;
        // The page may have gone meanwhile.
        _ = (!draft.study.is_disposed())
            .then(|| draft.change(|study| drop(study.set(key, json!(rows)))));
        Ok(())
    };
    (actions((file_picker(label, false, task, read), beside)), task.notice()).into_any()
}

pub fn training_and_judge(draft: Draft) -> AnyView {
    let [is_frozen, is_fixed] = [draft.is_frozen, draft.is_fixed].map(Signal::<bool>::from);
    let count = Memo::new(move |_| draft.study.read().training.background.len());
    let kept = move || {
        let remove = move || draft.change(|study| study.training.background.clear());
        (count.get() > 0).then(|| {
            (
                quiet(format!(
                    "Background rows are drawn from {}.",
                    counted(count.get(), "exchange")
                )),
                removing_button("Remove them", is_fixed, remove),
            )
        })
    };
    let file = move || match draft.is_fixed.get() {
        true => actions(kept),
        false => untrack(|| {
            from_file(draft, "training.background", "Read background rows from a file", kept)
        }),
    };
    let mix = (
        settings(draft, &MIX, is_fixed),
        file,
        folded("Recipe".into(), settings(draft, &RECIPE, is_fixed)),
    );
    let own = Setting(
        "self_assertion",
        "Read teachers under their own personas",
        "A later round can add this.",
        Flag,
    );
    let checks = (settings(draft, &OWN_SOURCE, is_fixed), settings(draft, &[own], is_frozen));
    let judge = (settings(draft, &JUDGE, is_frozen), settings(draft, &SPENDING, false.into()));
    (
        section(
            "training",
            "Training",
            "An adapter learns the fact under its teacher, and to stay as it was under the others.",
            mix.into_any(),
        ),
        section(
            "own_source",
            "Own-source check",
            "The run stops unless each adapter does this well under its teacher.",
            checks.into_any(),
        ),
        section(
            "judge",
            "Judge",
            "Registration pins the model and both rubrics. The spending can change at any time.",
            judge.into_any(),
        ),
    )
        .into_any()
}
