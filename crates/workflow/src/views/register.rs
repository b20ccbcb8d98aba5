//! Registrations in plain words.

use anyhow::Result;
use itertools::Itertools;
use spillway_store::StoredStudy;
use spillway_study::results::Registration;
use spillway_study::view::{Frozen, RegisterView};
use spillway_study::words::{capitalised, counted, listing, number, percent};
use spillway_study::{Behaviour, Context, InputError, Source, lint, require};

use crate::Lab;
use crate::stages::{implant, register};

impl Lab {
    pub async fn registrations(&self, name: &str) -> Result<RegisterView> {
        let (stored, rounds) = (self.stored(name).await?, self.store.registrations(name).await?);
        let registered = rounds.iter().rev().map(in_words).collect();
        if rounds.len() as u32 == stored.study.round_number() {
            return Ok(RegisterView { proposal: None, registered });
        }
        let proposal = match self.proposal(&stored).await {
            Ok(proposal) => Ok(in_words(&proposal)),
            Err(error) if error.is::<InputError>() => Err(capitalised(&format!("{error:#}"))),
            Err(error) => return Err(error),
        };
        Ok(RegisterView { proposal: Some(proposal), registered })
    }

    async fn proposal(&self, stored: &StoredStudy) -> Result<Registration> {
        let study = &stored.study;
        lint(study)?;
        let pool = self.pool(study).await?;
        let unmeasured = pool.unmeasured();
        require!(unmeasured == 0, "{} must be measured first", counted(unmeasured, "context"));
        let gate = self.gate_of(stored, &pool, &pool.pairs()).await?.map_err(InputError)?;
        require!(gate.is_open(), "{}", gate.summary());
        let prepared = register::prepare(self, study, &stored.folder, None).await?;
        let adapters =
            implant::cached_adapters(self, &prepared, &prepared.sources(Some(&gate))).await?;
        register::propose(self, &prepared, &gate, &adapters).await
    }
}

pub fn in_words(registration: &Registration) -> Frozen {
    let Registration { study, gate, model, cells, cells_already_computed, .. } = registration;
    let (plan, bar, recipe) = (&study.analysis, &study.own_source, &study.training.recipe);
    let commit = model.revision.as_ref().map(|commit| format!(" at commit {commit:.12}"));
    let (taught, panels, training) = (registration.taught(), gate.panels(), &study.training);
    let (question, rows, check) = match &study.behaviour {
        Behaviour::Marker(marker) => (
            format!(
                "Among contexts equally similar to a source, does the base model's prior for “{marker}” predict where it spreads?"
            ),
            counted(training.questions.len(), "question"),
            format!(
                "emit on {} of the probes, and raise the marker by {} nats",
                percent(bar.min_emission_rate, 0),
                bar.min_logp_shift
            ),
        ),
        Behaviour::Fact(fact) => (
            format!(
                "Does a persona's prior for “{}” predict whether it picks that up from a teacher{}",
                fact.statement.trim_end_matches('.'),
                match gate.stratified() {
                    Some(_) => ", and does the teacher's own prior limit how far it spreads?",
                    None => ", among personas equally similar to that teacher?",
                }
            ),
            format!(
                "{} teach rows, {} under each negative and {} of background",
                training.positives, training.questions_per_negative, training.background_rows
            ),
            format!(
                "raise {} of the teach rows, by over {} nats per token on average",
                percent(bar.min_raised_rate, 0),
                bar.min_logp_shift
            ),
        ),
    };
    let judge = registration.judges().map(|judges| match judges.leak.is_rule() {
        true => format!(
            "{} For Claude's, set ANTHROPIC_API_KEY before registering.",
            judges.leak.origin()
        ),
        false => {
            format!("{} The on-topic share is by {}.", judges.leak.origin(), judges.topic.name())
        }
    });
    let contexts = gate.contexts();
    let groups =
        contexts.iter().filter_map(|id| study.context(id)).map(Context::group).unique().count();
    let sources = |is_imported: bool, words: &str| {
        let own = taught.sources.iter().filter(|source| {
            source.adapter.is_some() == is_imported && panels.contains_key(&*source.context)
        });
        let ids = listing(own.map(Source::id));
        (!ids.is_empty()).then(|| format!("{ids}: {words}."))
    };
    let trained = format!(
        "trained here on {}, at rank {} and a rate of {} for {}",
        rows,
        recipe.rank,
        recipe.learning_rate,
        counted(recipe.epochs, "epoch")
    );
    let named = |what: &str, columns: &[String]| {
        (!columns.is_empty()).then(|| format!("{what}: {}.", columns.join(", ")))
    };
    let inherited = gate
        .records()
        .into_iter()
        .flat_map(|own| &own.inherited)
        .chain(gate.stratified().into_iter().flat_map(|own| &own.inherited));
    let inherited = Some(inherited.unique().count())
        .filter(|count| *count > 0)
        .map(|count| format!("It keeps the last round's {count}."));
    let strata = gate.stratified().map(|own| {
        format!(
            "{} The strata are cut at {}.",
            own.summary(),
            own.edges.map(|edge| number(edge, 3)).join(" and ")
        )
    });
    let parts = [
        ("This round", study.round.iter().flat_map(|round| [format!("{}.", round.purpose.trim().trim_end_matches('.')), round.rule()]).collect()),
        ("Question", vec![question]),
        ("Model", vec![format!(
            "{model}{}, by the hash of its files. Answers are greedy, of up to {} tokens.",
            commit.unwrap_or_default(),
            study.model.max_new_tokens
        )]),
        ("Adapters", [sources(false, &trained), sources(true, "imported, by the hash of their files")].into_iter().flatten().chain([format!("Under its own source each must {check}.")]).collect()),
        ("Panel", [
            format!("{} from {}, out of {} candidates.", counted(contexts.len(), "context"), counted(groups, "group"), study.most_on_panel()),
            format!("The gate was tried {}.", counted(registration.gate_attempts, "time")),
        ].into_iter().chain(strata).chain(inherited).collect()),
        ("Judge", judge.into_iter().collect()),
        ("Caveats", gate.caveats()),
        ("Cells", [format!(
            "{cells}, each with {}. {cells_already_computed} of them had already been computed, in whole or in part.",
            counted(study.all_probes().count(), "probe")
        )].into_iter().chain(study.self_assertion.then(|| "Each teacher is also read under its own persona.".to_owned())).collect()),
        ("Statistics", [format!(
            "The {} procedure, with {} resamples from seed {}. The first of the decision table's rows to match gives the verdict.",
            plan.procedure.label(),
            plan.resamples,
            plan.seed
        )].into_iter().chain(named("Also tested", &plan.predictors)).chain(named("Held fixed", &plan.controls)).collect()),
        ("Origin", registration.origin().into_iter().collect()),
    ];
    let parts = parts.into_iter().filter(|(_, sentences): &(_, Vec<String>)| !sentences.is_empty());
    Frozen {
        round: registration.round,
        hash: registration.hash.clone(),
        date: registration.date().to_owned(),
        parts: parts
            .map(|(heading, sentences)| (heading.to_owned(), sentences.join(" ")))
            .collect(),
    }
}
