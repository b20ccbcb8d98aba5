//! Registrations in plain words.

use anyhow::Result;
use spillway_store::StoredStudy;
use spillway_study::results::Registration;
use spillway_study::view::{Frozen, RegisterView};
use spillway_study::words::{capitalised, counted, listing, percent};
use spillway_study::{InputError, Source, input_error, lint, require};

use crate::Lab;
use crate::stages::register::{self, FACTS_STOP_HERE};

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
        require!(study.marker().is_some(), "{FACTS_STOP_HERE}");
        lint(study)?;
        let pool = self.pool(study).await?;
        let gate = self.gate_of(stored, &pool, &pool.pairs()).await?;
        require!(
            gate.unmeasured == 0,
            "{} must be measured first",
            counted(gate.unmeasured, "context")
        );
        let record = gate.record.ok_or(input_error!("{}", gate.obstacle.unwrap_or_default()))?;
        require!(record.is_open(), "{}", record.summary());
        let prepared = register::prepare(self, study, &stored.folder, None).await?;
        register::propose(self, &prepared, &record).await
    }
}

fn in_words(registration: &Registration) -> Frozen {
    let Registration { study, gate, model, cells, cells_already_computed, .. } = registration;
    let (plan, bar, recipe) = (&study.analysis, &study.own_source, &study.training.recipe);
    let commit = model.revision.as_ref().map(|commit| format!(" at commit {commit:.12}"));
    let sources = |is_imported: bool, words: &str| {
        let own = study.sources.iter().filter(|source| source.adapter.is_some() == is_imported);
        let ids = listing(own.map(Source::id));
        (!ids.is_empty()).then(|| format!("{ids}: {words}."))
    };
    let trained = format!(
        "trained here on {}, at rank {} and a rate of {} for {}",
        counted(study.training.questions.len(), "question"),
        recipe.rank,
        recipe.learning_rate,
        counted(recipe.epochs, "epoch")
    );
    let named = |what: &str, columns: &[String]| {
        (!columns.is_empty()).then(|| format!("{what}: {}.", columns.join(", ")))
    };
    let inherited = (!gate.inherited.is_empty())
        .then(|| format!("It keeps the last round's {}.", gate.inherited.len()));
    let parts = [
        ("This round", study.round.iter().flat_map(|round| [format!("{}.", round.purpose.trim().trim_end_matches('.')), round.rule()]).collect()),
        ("Question", vec![format!(
            "Among contexts equally similar to a source, does the base model's prior for “{}” predict where it spreads?",
            study.marker().unwrap_or_default()
        )]),
        ("Model", vec![format!(
            "{model}{}, by the hash of its files. Answers are greedy, of up to {} tokens.",
            commit.unwrap_or_default(),
            study.model.max_new_tokens
        )]),
        ("Adapters", [sources(false, &trained), sources(true, "imported, by the hash of their files")].into_iter().flatten().chain([format!(
            "Under its own source each must emit on {} of the probes, and raise the marker by {} nats.",
            percent(bar.min_emission_rate, 0),
            bar.min_logp_shift
        )]).collect()),
        ("Panel", [
            format!("{} from {}, out of {} candidates.", counted(gate.panel.len(), "context"), counted(gate.groups, "group"), gate.candidates),
            format!("The gate was tried {}.", counted(registration.gate_attempts, "time")),
        ].into_iter().chain(inherited).collect()),
        ("Caveats", gate.caveats().collect()),
        ("Cells", vec![format!(
            "{cells}, each with {}. {cells_already_computed} of them had already been computed, in whole or in part.",
            counted(study.probes.len(), "probe")
        )]),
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
