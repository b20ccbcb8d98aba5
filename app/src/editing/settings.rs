//! A study's settings as fields, each described by a line of data.

use leptos::prelude::*;
use serde_json::{Value, json};
use spillway_study::context_list::lines;
use spillway_study::{Fault, Refusal, Study, faults};

use super::{Draft, Field, names};
use crate::components::{Bound, checkbox, select};

/// Stands for a line break inside one entry of a list that is edited by lines.
const BREAK: &str = "⏎";
const ARROW: &str = " => ";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Left blank, it takes its default.
    Text,
    /// Kept exactly, even if blank.
    Exact,
    Number,
    /// Two numbers.
    Pair,
    /// Several lines, which show this text while they are not set.
    Prose(&'static str),
    Lines,
    /// With commas between them.
    Names,
    TeachRows,
    Flag,
    /// Each is a value as JSON, and its label.
    Choice(&'static [(&'static str, &'static str)]),
}

/// A dotted key, its label, what it means, and its kind.
#[derive(Clone, Copy)]
pub struct Setting(pub &'static str, pub &'static str, pub &'static str, pub Kind);

impl Kind {
    pub fn text(self, value: &Value) -> String {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let items = value.as_array().into_iter().flatten();
        match self {
            Self::Text | Self::Exact => text(value),
            Self::Prose(standard) => value.as_str().unwrap_or(standard).to_owned(),
            Self::Pair => Vec::from_iter(items.map(|item| Self::Number.text(item))).join(", "),
            Self::Number => value
                .as_u64()
                .map(|whole| whole.to_string())
                .or(value.as_f64().map(|n| n.to_string()))
                .unwrap_or_default(),
            Self::Lines => {
                Vec::from_iter(items.map(|item| text(item).replace('\n', BREAK))).join("\n")
            }
            Self::Names => Vec::from_iter(items.map(text)).join(", "),
            Self::TeachRows => {
                pairs_to(items.map(|row| (text(&row["question"]), text(&row["completion"]))))
            }
            Self::Flag | Self::Choice(_) => value.to_string(),
        }
    }

    pub fn lines(text: &str) -> Vec<String> {
        lines(text).map(|(_, line)| line.replace(BREAK, "\n")).collect()
    }

    fn value(self, text: &str) -> Result<Value, String> {
        Ok(match self {
            Self::Text | Self::Number | Self::Pair | Self::Prose(_) if text.trim().is_empty() => {
                Value::Null
            }
            Self::Text | Self::Prose(_) => text.trim().into(),
            Self::Pair => match &Vec::from_iter(
                names(&text.replace('−', "-")).map(|part| Self::Number.value(part)),
            )[..]
            {
                [first, second] => json!([first.clone()?, second.clone()?]),
                _ => return Err("give two numbers, with points for decimals".to_owned()),
            },
            Self::Exact => text.into(),
            Self::Number => {
                let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
                let whole = text.trim().parse::<u64>().ok().map(Value::from);
                whole
                    .or(number.map(Value::from))
                    .ok_or(format!("{text:?} is not a number; use a point for decimals"))?
            }
            Self::Lines => Self::lines(text).into(),
            Self::Names => names(text).collect(),
            Self::TeachRows => pairs_from(text)?
                .into_iter()
                .map(|(q, c)| json!({"question": q, "completion": c}))
                .collect(),
            Self::Flag | Self::Choice(_) => {
                serde_json::from_str(text).map_err(|error| error.to_string())?
            }
        })
    }
}

/// A line for each pair, with an arrow between its two texts.
pub fn pairs_to(pairs: impl Iterator<Item = (String, String)>) -> String {
    Vec::from_iter(pairs.map(|(first, second)| [first, second].join(ARROW).replace('\n', BREAK)))
        .join("\n")
}

pub fn pairs_from(text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |(number, line): (usize, &str)| {
        let line = line.replace(BREAK, "\n");
        let (first, second) = line
            .split_once(ARROW)
            .ok_or(format!("line {number} needs{ARROW}between its two parts"))?;
        Ok((first.to_owned(), second.to_owned()))
    };
    lines(text).map(pair).collect()
}

pub fn settings(draft: Draft, all: &[Setting], is_locked: Signal<bool>) -> AnyView {
    let each =
        all.iter().map(|&own| setting(draft, own, is_locked, RwSignal::new(None), "".into()));
    view! { <div class="settings">{each.collect_view()}</div> }.into_any()
}

pub fn setting(
    draft: Draft,
    Setting(key, label, about, kind): Setting,
    is_locked: Signal<bool>,
    typed: RwSignal<Option<String>>,
    hint: Signal<String>,
) -> AnyView {
    let value = Memo::new(move |_| {
        draft.settings.with(|all| kind.text(key.split('.').fold(all, |value, key| &value[key])))
    });
    let set = move |study: &mut Study, text: &str| {
        if key == "model.id" {
            return {
                study.change_model(text.trim());
                Ok(())
            };
        }
        study.set(key, kind.value(text)?).map_err(|refusal| match (refusal, kind) {
            (_, Kind::Number) => format!("{text} is not a whole number that fits here"),
            (Refusal::Invalid(reason) | Refusal::Frozen(reason), _) => reason,
            (Refusal::Conflicts(_), _) => String::new(),
        })
    };
    let save = move |text: String| draft.try_change(|study| set(study, &text));
    let own = move |all: &[Fault]| {
        Vec::from_iter(all.iter().filter(|f| f.key == key && f.context.is_none()).map(|f| {
            f.text.strip_prefix(key).map_or(f.text.clone(), |rest| format!("{label}{rest}"))
        }))
    };
    let faults = Callback::new(move |typed: Option<String>| {
        let Some(text) = typed else { return draft.faults.with(|all| own(all)) };
        let mut study = draft.study.get();
        set(&mut study, &text).map_or_else(|reason| vec![reason], |()| own(&faults(&study)))
    });

    let is_multiline = matches!(kind, Kind::Lines | Kind::TeachRows | Kind::Prose(_));
    let locked =
        |control: AnyView| view! { <fieldset disabled=is_locked>{control}</fieldset> }.into_any();
    let control = match kind {
        Kind::Flag => locked(checkbox(
            label,
            Bound::new(move || value.get() == "true", move |on| drop(save(on.to_string()))),
        )),
        Kind::Choice(options) => {
            let options =
                options.iter().map(|(value, label)| (value.to_string(), label.to_string()));
            locked(select(
                label,
                options.collect(),
                Bound::new(move || value.get(), move |text| drop(save(text))),
            ))
        }
        _ => Field {
            label: label.into(),
            hint,
            is_multiline,
            is_locked,
            value: value.into(),
            typed,
            faults,
            save: Callback::new(save),
        }
        .view(),
    };
    view! {
        <div class="setting" class:wide=is_multiline || kind == Kind::Names || matches!(key, "title" | "model.id" | "round.purpose" | "gate.drop") || (kind == Kind::Exact && key.starts_with("behaviour.fact"))>
            {(kind != Kind::Flag).then(|| view! { <span class="name" aria-hidden="true">{label}</span> })}
            {control}
            {(!about.is_empty()).then(|| view! { <p class="about">{about}</p> })}
        </div>
    }
    .into_any()
}
