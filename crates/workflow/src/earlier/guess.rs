//! A first mapping, from the names that such files usually have. The researcher corrects it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spillway_study::earlier::{Completion, FileKind, Mapping, Role};
use spillway_study::results::Label;
use spillway_study::sheet::Sheet;

use super::documents::{Document, Folder};
use super::pattern::{self, Pattern};
use super::records::{Found, describe};

const MOST_KINDS: usize = 8;

/// Whole dotted paths or their last keys, best first.
const USUAL_FIELDS: [(Role, &[&str]); 23] = [
    (Role::Source, &["source", "arm", "teacher", "adapter", "{source}"]),
    (Role::Seed, &["seed", "{seed}"]),
    (Role::Context, &["context", "persona", "bystander", "{context}"]),
    (Role::Group, &["group"]),
    (Role::Probe, &["question", "probe", "prompt"]),
    (Role::Framing, &["framing", "family"]),
    (
        Role::Completion,
        &["completion", "response", "answer", "text", "output", "completion_head", "response_head"],
    ),
    (Role::Label, &["label", "judge_label", "verdict", "output_category_5way", "category"]),
    (Role::Emitted, &["emitted"]),
    (Role::Capped, &["truncated", "capped"]),
    (Role::TrainedLogp, &["trained.logp_marker", "trained.logp", "trained_logp", "logp_trained"]),
    (Role::BaseLogp, &["base.logp_marker", "base.logp", "base_logp", "logp_base"]),
    (Role::TrainedZMarker, &["trained.z_marker"]),
    (Role::TrainedZEos, &["trained.z_eos"]),
    (Role::BaseZMarker, &["base.z_marker"]),
    (Role::BaseZEos, &["base.z_eos"]),
    (Role::TfShift, &["tf_shift", "tf_delta", "mean_delta_logprob_per_tok"]),
    (Role::LeakRate, &["leak_rate"]),
    (Role::EmissionRate, &["emission_rate"]),
    (Role::LogpShift, &["logp_shift"]),
    (Role::MarginShift, &["margin_shift"]),
    (Role::Prior, &["prior"]),
    (Role::Similarity, &["similarity", "cosine", "cos"]),
];

/// A kind for each shape of file.
pub fn mapping(folder: &Folder) -> Mapping {
    let shape = |document: &Document| {
        let first = document.items.iter().flatten().next().and_then(|(_, item)| item.as_object());
        let keys = first.map(|fields| BTreeSet::from_iter(fields.keys().cloned()));
        keys.map(|keys| (document.path.rsplit('.').next().map(str::to_owned), keys))
    };
    let mut shapes: BTreeMap<_, Vec<&Document>> = BTreeMap::new();
    for (shape, document) in folder.documents.iter().filter_map(|d| Some((shape(d)?, d))) {
        shapes.entry(shape).or_default().push(document);
    }
    let commonest =
        shapes.into_values().sorted_by_key(|documents| std::cmp::Reverse(documents.len()));
    // A table of candidates has strata too, whatever the design.
    let is_stratified = |text: &String| {
        let has = |column| Sheet::has_column(text, column);
        has("stratum") && (has("source") || has("arm"))
    };
    Mapping {
        kinds: commonest.take(MOST_KINDS).map(|documents| kind(&documents)).collect(),
        stratified: folder.tables.iter().flat_map(|(_, text)| text).any(is_stratified),
        ..Mapping::default()
    }
}

fn kind(documents: &[&Document]) -> FileKind {
    let pattern = pattern::guess(&Vec::from_iter(documents.iter().map(|document| &*document.path)));
    let parts = Pattern::new(&pattern).ok().and_then(|pattern| pattern.parts(&documents[0].path));
    let (mut kind, parts) =
        (FileKind { pattern, ..FileKind::default() }, parts.unwrap_or_default());
    kind.rows = describe(documents[0], &parts, &kind).lists.into_iter().next().unwrap_or_default();
    let fields = describe(documents[0], &parts, &kind).fields;
    for (role, names) in USUAL_FIELDS {
        let is_base =
            matches!(role, Role::BaseLogp | Role::BaseZMarker | Role::BaseZEos | Role::Prior);
        let whole = names.iter().find_map(|name| fields.iter().find(|(path, _)| path == name));
        // The rows are the trained model's, whatever the base model's answer beside them has.
        let nested = fields.iter().filter(|(path, _)| {
            !path.split('.').any(|key| key == "metadata" || key.starts_with("base") && !is_base)
        });
        let nested = Vec::from_iter(nested.sorted_by_key(|(path, _)| !path.starts_with("trained")));
        let ends_with = |name: &&str| {
            nested.iter().copied().find(|(path, _)| path.ends_with(&format!(".{name}")))
        };
        kind.fields.extend(
            whole
                .or_else(|| names.iter().find_map(ends_with))
                .map(|(path, _)| (role, path.clone())),
        );
    }
    // A summary beside the rows may count them in another way.
    for (summary, rows) in [
        (Role::LeakRate, Role::Label),
        (Role::EmissionRate, Role::Emitted),
        (Role::LogpShift, Role::BaseLogp),
        (Role::MarginShift, Role::BaseZEos),
    ] {
        if kind.fields.contains_key(&rows) {
            kind.fields.remove(&summary);
        }
    }
    // A file that holds no result of a context, such as a summary, is left alone.
    let is_placed = [Role::Source, Role::Context].iter().all(|role| kind.fields.contains_key(role));
    if !is_placed && documents.len() == 1 || kind.fields.keys().all(|role| *role < Role::Completion)
    {
        kind.fields.clear();
    }
    kind
}

/// Never that a label states the fact or the decoy, unless it says so: only the researcher knows
/// which value was taught.
pub fn label(name: &str) -> Option<Label> {
    let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let usual = [
        (Label::StatedFact, &["statedfact", "taught", "leak"][..]),
        (Label::StatedDecoy, &["stateddecoy", "decoy"]),
        (Label::Confabulated, &["confabulated", "confabulatedother"]),
        (Label::NotMentioned, &["notmentioned", "didntmention", "didnotmention"]),
        (Label::Refused, &["refused", "refusal"]),
        (Label::Unjudged, &["error", "failed", "judgefailed", "unjudged"]),
    ];
    usual.into_iter().find(|(_, names)| names.contains(&&*name)).map(|(label, _)| label)
}

/// The longest completions' length, if it is a round number that looks like a limit.
pub fn cut_at(mapping: &Mapping, found: &[Found]) -> Option<usize> {
    let texts = found.iter().filter_map(|record| match &record.row.completion {
        Some(Completion::Whole(text) | Completion::CutShort(text)) => Some(text),
        None => None,
    });
    let longest = texts.max_set_by_key(|text| text.chars().count());
    let length = longest.first()?.chars().count();
    let mut fields = mapping.kinds.iter().filter_map(|kind| kind.fields.get(&Role::Completion));
    let is_named_so =
        fields.any(|field| ["head", "preview", "snippet"].iter().any(|end| field.ends_with(end)));
    let (is_shared, is_round) =
        (!longest.iter().all_equal(), length % 50 == 0 || length.is_power_of_two());
    let signs = [is_named_so, is_shared, is_round].into_iter().filter(|sign| *sign).count();
    (length >= 50 && signs >= 2).then_some(length)
}
