//! Verdicts with their decision tables, and the terms behind them.

use spillway_study::plan::{Effect, Family, Rule};
use spillway_study::results::{Analysis, Findings, Stability, StratifiedAnalysis, Verdict};
use spillway_study::view::VerdictView;
use spillway_study::words::spelt_out;

use super::table;

/// The main one first.
pub fn verdicts(findings: &Findings) -> Vec<VerdictView> {
    match findings {
        Findings::Matched(analysis) => vec![of_matched(analysis)],
        Findings::Stratified(analysis) => of_stratified(analysis),
    }
}

fn fixed(is_exploratory: bool) -> String {
    if is_exploratory { "" } else { "Fixed at registration. " }.to_owned()
}

fn of_matched(analysis: &Analysis) -> VerdictView {
    let is_marker = analysis.behaviour == Family::Marker;
    let all = analysis.plan.decision_table.iter().enumerate();
    // Rows about a fact's proxy cannot match a marker, and a fact's one shift fills both columns.
    let shown = Vec::from_iter(all.filter(|(_, row)| match is_marker {
        true => row.proxy_valid.is_none(),
        false => row.logp_shift.zip(row.margin_shift).is_none_or(|(a, b)| a == b),
    }));
    let rows = shown.iter().zip(1..).map(|((_, row), place)| {
        let effect = |effect: Option<Effect>| effect.map_or("any", Effect::label).to_owned();
        let limit = row
            .upper_limit_below
            .map(|limit| format!(", if each shift's interval ends below {limit}"));
        let proxy =
            row.proxy_valid.map_or("any", |is_valid| if is_valid { "valid" } else { "invalid" });
        let shifts = match is_marker {
            true => [effect(row.logp_shift), effect(row.margin_shift)],
            false => [effect(row.logp_shift.or(row.margin_shift)), proxy.to_owned()],
        };
        let last = [
            format!("{}{}", row.verdict.label(), limit.unwrap_or_default()),
            row.max_confidence.label().to_owned(),
        ];
        [[format!("{place}"), effect(row.level)], shifts, last].concat()
    });
    let effects = match is_marker {
        true => ["Trained log-probability", "Log-probability shift", "Margin shift"],
        false => ["Leak rate", "Teacher-forced shift", "That shift as a proxy"],
    };
    let headings = ["Row"].into_iter().chain(effects).chain(["Verdict", "Confidence at most"]);
    let note = fixed(analysis.exploratory)
        + "The first row that matches the prior's effects gives the verdict.";
    let Verdict { id, text, max_confidence, row } = analysis.verdict.clone();
    let row = shown.iter().position(|(index, _)| Some(*index) == row);
    let stability =
        analysis.stability.iter().cloned().map(|Stability { check, cells, verdict, holds }| {
            Stability { check, cells, verdict: verdict.label().to_owned(), holds }
        });
    VerdictView {
        question: "Verdict".to_owned(),
        verdict: Verdict { id: id.label().to_owned(), text, max_confidence, row },
        stability: stability.collect(),
        table: table("Decision table", note, headings, rows),
    }
}

fn of_stratified(analysis: &StratifiedAnalysis) -> Vec<VerdictView> {
    let tables = analysis.plan.stratified.as_ref().map(|rules| &rules.tables);
    let views = analysis.verdicts.iter().map(|(question, verdict)| {
        let rules = tables.and_then(|tables| tables.get(question)).into_iter().flatten();
        let rows = rules.zip(1..).map(|(Rule { verdict, text, max_confidence, .. }, place)| {
            vec![
                format!("{place}"),
                text.clone(),
                spelt_out(verdict),
                max_confidence.label().to_owned(),
            ]
        });
        let note = fixed(analysis.exploratory) + "The first row that holds gives the verdict.";
        let checks = analysis.stability.get(question).into_iter().flatten();
        VerdictView {
            question: question.label().to_owned(),
            verdict: Verdict { id: spelt_out(&verdict.id), ..verdict.clone() },
            stability: checks
                .map(|check| Stability { verdict: spelt_out(&check.verdict), ..check.clone() })
                .collect(),
            table: table(
                question.label(),
                note,
                ["Row", "Finding", "Verdict", "Confidence at most"],
                rows,
            ),
        }
    });
    views.collect()
}

/// Each term with its meaning.
pub fn glossary(findings: &Findings) -> Vec<(String, String)> {
    let partial = (
        "Partial Spearman",
        "The rank correlation of prior and outcome once source and similarity are held fixed.",
    );
    let gain = (
        "Held-out gain",
        "How much better the outcome is predicted for unseen groups when the prior is added.",
    );
    let prior = (
        "Prior",
        "The untrained model's log-probability of the teach rows in a context, per token.",
    );
    let leak = (
        "Leak rate",
        "The share of a cell's judged answers to the headline probes that state the fact.",
    );
    let terms = match findings {
        Findings::Matched(found) if found.behaviour == Family::Marker => vec![
            (
                "Prior",
                "The base model's log-probability of the marker at the end of its own answers in a context.",
            ),
            partial,
            gain,
            (
                "Pinned fit",
                "The prior's slope in a Tobit fit (log-probability) or a rank fit (margin). Its sign must agree. All intervals are 95%, over groups.",
            ),
        ],
        Findings::Matched(_) => vec![
            prior,
            leak,
            (
                "Teacher-forced shift",
                "Trained less untrained log-probability per token, on wordings of the fact that were never trained.",
            ),
            partial,
            gain,
        ],
        Findings::Stratified(_) => vec![
            prior,
            leak,
            (
                "Bystander",
                "A persona other than the teacher. Its leak pools the seeds, less the untrained model's rate.",
            ),
            ("ρ", "Spearman's rank correlation over an arm's bystanders, with a 95% interval."),
        ],
    };
    terms.into_iter().map(|(term, meaning)| (term.to_owned(), meaning.to_owned())).collect()
}
