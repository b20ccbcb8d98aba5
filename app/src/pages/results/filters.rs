//! The controls of a lens, which lives in the page's address.

use leptos::prelude::*;
use spillway_study::view::{Choices, Lens};
use spillway_study::words::{counted, spelt_out};

use crate::components::*;
use crate::format::study_url;

/// A facet with more values than this is a list to choose from.
const MOST_CHIPS: usize = 5;

/// The page's lens, and the way to change it.
#[derive(Clone, Copy)]
pub struct Viewer {
    pub lens: Memo<Lens>,
    show: Callback<Lens>,
}

impl Viewer {
    /// The address always names its `round`, since a later one would have other cells.
    pub fn new(live: Live, page: &'static str, round: Option<u32>) -> Self {
        let (given, go) = (super::in_url::<Lens>(), go_to());
        let lens = Memo::new(move |_| Lens { round: given.read().round.or(round), ..given.get() });
        Self {
            lens,
            show: Callback::new(move |lens: Lens| go.run(study_url(&live.name(), &lens.at(page)))),
        }
    }

    pub fn change(self, change: impl FnOnce(&mut Lens)) {
        let mut lens = Lens { page: 0, ..self.lens.get_untracked() };
        change(&mut lens);
        self.show.run(lens);
    }

    /// The first option stands for none.
    fn choice(
        self,
        label: &str,
        options: Vec<(String, String)>,
        get: fn(&Lens) -> Option<String>,
        set: fn(&mut Lens, Option<String>),
    ) -> AnyView {
        let first = options.first().map(|(value, _)| value.clone()).unwrap_or_default();
        let bound = Bound::new(
            move || get(&self.lens.read()).unwrap_or(first.clone()),
            move |value: String| {
                self.change(|lens| set(lens, Some(value).filter(|value| !value.is_empty())))
            },
        );
        (options.len() > 1).then(|| labelled(label, select(label, options, bound))).into_any()
    }

    /// What is plotted against what.
    pub fn axes(self, choices: &Choices) -> AnyView {
        let outcomes = choices
            .outcomes
            .iter()
            .map(|own| (own.id().to_owned(), own.label().to_owned()))
            .collect();
        let slots = choices.has_fixed_slot.then(|| {
            options_after("The trained answer's own", [("fixed".to_owned(), "Fixed".to_owned())])
        });
        let facets = choices.facets.iter().map(|(facet, _)| (facet.clone(), facet_label(facet)));
        let rounds = || {
            choices.rounds.iter().rev().map(|round| (round.to_string(), format!("Round {round}")))
        };
        let others = rounds().filter(|(round, _)| round.parse().ok() != choices.round);
        let controls = [
            self.choice(
                "Outcome",
                outcomes,
                |lens| Some(lens.outcome?.id().to_owned()),
                |lens, id| {
                    lens.outcome = spillway_study::results::Outcome::ALL
                        .into_iter()
                        .find(|own| Some(own.id()) == id.as_deref());
                },
            ),
            self.choice(
                "Slot",
                slots.unwrap_or_default(),
                |lens| lens.fixed_slot.then(|| "fixed".to_owned()),
                |lens, slot| lens.fixed_slot = slot.is_some(),
            ),
            self.choice(
                "Predictor",
                choices.predictors.clone(),
                |lens| lens.predictor.clone(),
                |lens, own| lens.predictor = own,
            ),
            self.choice(
                "Colour",
                options_after("The usual", facets),
                |lens| lens.colour.clone(),
                |lens, own| lens.colour = own,
            ),
            self.choice(
                "Round",
                rounds().collect(),
                |lens| Some(lens.round?.to_string()),
                |lens, round| {
                    (lens.round, lens.against, lens.lasso) =
                        (round.and_then(|own| own.parse().ok()), None, String::new());
                },
            ),
            self.choice(
                "Compare with",
                options_after("No other round", others),
                |lens| Some(lens.against?.to_string()),
                |lens, round| {
                    lens.against = round.and_then(|own| own.parse().ok());
                },
            ),
        ];
        view! { <div class="settings">{controls}</div> }.into_any()
    }

    fn toggle(self, only: &str) {
        self.change(|lens| match lens.only.iter().position(|own| own == only) {
            Some(at) => drop(lens.only.remove(at)),
            None => lens.only.push(only.to_owned()),
        });
    }

    /// Which cells are kept.
    pub fn filters(self, choices: &Choices) -> AnyView {
        // A list adds what is chosen in it, and goes back to its first option.
        let adder = |label: String, first: &str, values: &[String], add: Callback<String>| {
            let bound = Bound::new(
                move || self.lens.with(|_| String::new()),
                move |value: String| _ = (!value.is_empty()).then(|| add.run(value)),
            );
            labelled(
                label.clone(),
                select(&label, options_after(first, plain_options(values)), bound),
            )
        };
        let facets = choices.facets.iter().map(|(facet, values)| {
            let (label, facet) = (facet_label(facet), facet.clone());
            if values.len() > MOST_CHIPS {
                return adder(label, "Keep only…", values, Callback::new(move |value| self.toggle(&format!("{facet}:{value}"))));
            }
            let chips = values.iter().map(|value| {
                let only = StoredValue::new(format!("{facet}:{value}"));
                let is_on = move || self.lens.read().only.contains(&only.read_value()).to_string();
                view! { <button type="button" aria-pressed=is_on on:click=move |_| self.toggle(&only.get_value())>{value.clone()}</button> }
            });
            view! { <fieldset class="labelled"><legend>{label}</legend><div class="chips">{chips.collect_view()}</div></fieldset> }.into_any()
        });
        let drop_one = Callback::new(move |persona| self.change(|lens| lens.without.push(persona)));
        view! { <div class="facets">{facets.collect_view()}{adder("Persona".to_owned(), "Drop one…", &choices.personas, drop_one)}</div> }.into_any()
    }

    /// Each filter in force, as a button that lifts it.
    pub fn in_force(self) -> AnyView {
        let lifter = move |words: String, lift: Box<dyn Fn(&mut Lens) + Send + Sync>| {
            button(format!("{words} ✕"), move || self.change(&lift))
        };
        let shown = move || {
            let lens = self.lens.get();
            let lasso = lens.lassoed().filter(|cells| !cells.is_empty());
            let lasso = lasso.map(|cells| {
                lifter(
                    format!("A lasso of {}", counted(cells.len(), "cell")),
                    Box::new(|lens| lens.lasso.clear()),
                )
            });
            let clear = (!lens.keeps_all()).then(|| {
                button("Clear all", move || {
                    self.change(|lens| (lens.only, lens.without, lens.lasso) = Default::default())
                })
            });
            let only = lens.only.into_iter().map(|only| {
                let (facet, value) = only.split_once(':').unwrap_or_default();
                lifter(
                    format!("{}: {value}", facet_label(facet)),
                    Box::new(move |lens| lens.only.retain(|own| *own != only)),
                )
            });
            let without = lens.without.into_iter().map(|persona| {
                lifter(
                    format!("Without {persona}"),
                    Box::new(move |lens| lens.without.retain(|own| *own != persona)),
                )
            });
            only.chain(without).chain(lasso).chain(clear).collect_view()
        };
        view! { <div class="chips in-force">{shown}</div> }.into_any()
    }
}

fn facet_label(facet: &str) -> String {
    match facet {
        "arm" => "Trained under".to_owned(),
        "training" => "Training mix".to_owned(),
        _ => spelt_out(facet.strip_prefix("tag.").unwrap_or(facet)),
    }
}
