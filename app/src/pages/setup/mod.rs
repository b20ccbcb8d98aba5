mod adapters;
mod fact;
mod framings;
mod sources;

use leptos::prelude::*;
use spillway_study::view::{DraftView, ModelView};

use crate::api;
use crate::components::*;
use crate::editing::Kind::*;
use crate::editing::{Draft, Setting, setting, settings};

pub const PROCEDURES: &[(&str, &str)] =
    &[("\"standard\"", "Standard"), ("\"published\"", "As published")];

const MODEL: Setting = Setting(
    "model.id",
    "Model",
    "A Hugging Face id, or a folder on this machine. Llama, Qwen2 and Qwen3 models work. Another model starts at the default blocks, and leaving SmolLM2 also sets the recipe, lengths and bars to the published ones, which suit a 7B model.",
    Exact,
);
const LAYERS: [Setting; 2] = [
    Setting(
        "model.layer",
        "Block for the cosine",
        "From 0. Blank is as deep as block 21 of 28.",
        Number,
    ),
    Setting(
        "model.kl_layer",
        "Block for the Gaussian KL",
        "Blank is as deep as block 22 of 28.",
        Number,
    ),
];
const READING: [Setting; 5] = [
    Setting(
        "model.max_new_tokens",
        "Longest answer, tokens",
        "An answer that reaches this is counted as capped.",
        Number,
    ),
    Setting(
        "model.dtype",
        "Precision",
        "",
        Choice(&[("\"f32\"", "f32, for a CPU"), ("\"bf16\"", "bf16, for a GPU")]),
    ),
    Setting(
        "model.revision",
        "Revision",
        "Blank is the latest. Registration pins the commit.",
        Text,
    ),
    Setting("model.subfolder", "Subfolder", "", Text),
    Setting(
        "model.thinking",
        "Thinking",
        "For models such as Qwen3.",
        Choice(&[("null", "As the template has it"), ("true", "On"), ("false", "Off")]),
    ),
];
const MARKER: Setting =
    Setting("behaviour.marker", "Marker", "It must be one token. A space before it counts.", Exact);
const PROBES: Setting = Setting("probes", "Probes", "One on each line.", Lines);
const TRAINING: [Setting; 5] = [
    Setting(
        "training.questions",
        "Training questions",
        "One on each line, and none of them a probe.",
        Lines,
    ),
    Setting(
        "training.negatives",
        "Also trained against",
        "Context ids. Each source is trained against the others anyway.",
        Names,
    ),
    Setting(
        "training.copies",
        "Copies of each question",
        "Under the source, with the marker.",
        Number,
    ),
    Setting(
        "training.questions_per_negative",
        "Questions for each negative",
        "Without the marker.",
        Number,
    ),
    Setting("training.max_new_tokens", "Longest training answer, tokens", "", Number),
];
const RECIPE: [Setting; 10] = [
    Setting("training.recipe.rank", "LoRA rank", "", Number),
    Setting("training.recipe.alpha", "LoRA alpha", "", Number),
    Setting("training.recipe.learning_rate", "Learning rate", "", Number),
    Setting(
        "training.recipe.schedule",
        "Schedule",
        "",
        Choice(&[("\"cosine\"", "Cosine"), ("\"linear\"", "Linear"), ("\"constant\"", "Constant")]),
    ),
    Setting("training.recipe.warmup", "Warm-up share", "", Number),
    Setting("training.recipe.batch", "Rows in a step", "", Number),
    Setting("training.recipe.epochs", "Epochs", "", Number),
    Setting("training.recipe.schedule_epochs", "Epochs that the schedule spans", "", Number),
    Setting(
        "training.recipe.kl_weight",
        "KL weight",
        "Keeps answers like the base model's. Small models need about 3.",
        Number,
    ),
    Setting("training.recipe.rslora", "Scale by the root of the rank", "", Flag),
];
const OWN_SOURCE: [Setting; 3] = [
    Setting(
        "own_source.min_emission_rate",
        "Least emission rate",
        "A share of the probes.",
        Number,
    ),
    Setting(
        "own_source.min_logp_shift",
        "Least shift, nats",
        "In the marker's log-probability.",
        Number,
    ),
    Setting(
        "own_source.min_intact_rate",
        "Least share of answers intact",
        "Training can wipe out the answer before the marker.",
        Number,
    ),
];
const ANALYSIS: [Setting; 5] = [
    Setting(
        "analysis.procedure",
        "Statistics",
        "The standard ones mend the published flaws.",
        Choice(PROCEDURES),
    ),
    Setting("analysis.resamples", "Resamples", "", Number),
    Setting("analysis.seed", "Seed for resampling", "", Number),
    Setting(
        "analysis.predictors",
        "Further predictors",
        "Values of the contexts, or kl, centred_similarity, negative_similarity, prompt_length.",
        Names,
    ),
    Setting("analysis.controls", "Controls", "The same, but held fixed in every test.", Names),
];

pub fn setup_page() -> AnyView {
    study_page(|| (), |name, ()| api::draft(name), page)
}

fn page(live: Live, first: DraftView) -> AnyView {
    let is_marker = first.study.marker().is_some();
    let draft = Draft::new(live, first);
    let [is_frozen, is_fixed] = [draft.is_frozen, draft.is_fixed].map(Signal::<bool>::from);

    let typed_marker = RwSignal::new(None);
    let marker =
        Memo::new(move |_| typed_marker.get().or(draft.study.read().marker().map(str::to_owned)));
    let stored_model = draft.stored(move || draft.study.read().model.clone());
    let (model, opening) =
        fetched(move || stored_model.get().map(|_| api::model(live.name(), marker.get())));

    let layers = [0, 1].map(|index| {
        let hint = Signal::derive(move || {
            model.read().as_ref().map(|m| m.default_layers[index].to_string()).unwrap_or_default()
        });
        setting(draft, LAYERS[index], is_fixed, RwSignal::new(None), hint)
    });
    let found = move || match model.get() {
        Some(ModelView { blocks, commit, .. }) => {
            let commit =
                commit.map(|commit| format!(", at commit {commit:.12}")).unwrap_or_default();
            view! { <p class="fine">{format!("Found, with {blocks} blocks{commit}.")}</p> }
                .into_any()
        }
        None if opening.trouble.read().is_some() => opening.notice(),
        None => waiting("Looking for the model…"),
    };
    let model_section = view! {
        {settings(draft, &[MODEL], is_fixed)}
        {found}

        <div class="settings">{layers}</div>
        {settings(draft, &READING, is_fixed)}
    };
    let behaviour = match is_marker {
        true => view! {
            <div class="settings">{setting(draft, MARKER, is_fixed, typed_marker, "".into())}</div>
            <div role="status">{move || model.get().map(|model| marker_check(draft, model, is_fixed))}</div>
        }
        .into_any(),
        false => fact::behaviour(draft),
    };
    let training = match is_marker {
        true => (
            section("training", "Training", "An adapter learns the base model's own answers: with the marker under its source, and without it under the others.", (settings(draft, &TRAINING, is_fixed), folded("Recipe".into(), settings(draft, &RECIPE, is_fixed))).into_any()),
            section("own_source", "Own-source check", "The run stops unless each adapter does this well under its own source.", settings(draft, &OWN_SOURCE, is_fixed)),
        ).into_any(),
        false => fact::training_and_judge(draft),
    };
    view! {
        <div class="toolbar">{draft.toolbar()}</div>
        {draft.standing()}
        {settings(draft, &[Setting("title", "Title", "", Text)], false.into())}
        {section("model", "Model", "", model_section.into_any())}
        {section("behaviour", "Behaviour", "What the model is trained to do under a source.", behaviour)}
        {section("probes", "Probes", "The questions on which every context and adapter is read.", (settings(draft, &[PROBES], is_frozen), (!is_marker).then(|| framings::list(draft))).into_any())}
        {section("sources", "Sources", "A source is a context that an adapter is trained under. Spillway trains it, unless you give one to import.", (sources::table_of(draft), adapters::by_pattern(draft)).into_any())}
        {training}
        {section("analysis", "Analysis", "", settings(draft, &ANALYSIS, is_frozen))}
        {actions(live.link("contexts", "On to the contexts", true))}
    }
    .into_any()
}

fn marker_check(draft: Draft, model: ModelView, is_fixed: Signal<bool>) -> AnyView {
    let verdict = match (&model.marker_fault, &model.marker[..]) {
        (None, [token]) => {
            view! { <p class="fine">{format!("It is one token, number {}.", token.id)}</p> }
                .into_any()
        }
        (Some(reason), [_]) => fault(reason),
        (_, tokens) => fault(&format!("This model reads it as {} tokens.", tokens.len())),
    };
    let suggestions = model.suggestions.into_iter().map(|marker| {
        button(format!("“{marker}”"), move || {
            draft.change(|study| drop(study.set(MARKER.0, marker.clone().into())))
        })
    });
    let suggestions = (!is_fixed.get())
        .then(|| actions((quiet("One token in this model:"), suggestions.collect_view())));
    (verdict, suggestions).into_any()
}
