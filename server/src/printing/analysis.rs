use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{Analysis, Stability, StratifiedAnalysis, Verdict};
use spillway_study::words::{counted, spelt_out};
use spillway_workflow::tables;

use super::{list, paragraphs, table};

pub fn matched_in_brief(analysis: &Analysis) -> String {
    let checks = analysis.stability.iter().map(|check| stability(check, check.verdict.label()));
    let effects = tables::of_matched(analysis).into_iter().take(1 + analysis.predictors.len());
    let extent = format!(
        "{} under {}",
        counted(analysis.groups, "group"),
        counted(analysis.sources, "source")
    );
    paragraphs([
        verdict("Verdict", analysis.verdict.id.label(), &analysis.verdict),
        standing(analysis.exploratory, &analysis.plan, analysis.cells, &extent),
        paragraphs(effects.map(|effects| table(&effects))),
        list("Does the verdict hold?", checks),
        list("Beside the verdict", &analysis.caveats),
    ])
}

pub fn matched(analysis: &Analysis) -> String {
    let details = tables::of_matched(analysis).into_iter().skip(1 + analysis.predictors.len());
    paragraphs([
        matched_in_brief(analysis),
        paragraphs(details.map(|details| table(&details))),
        list("Not computed", analysis.all_not_computed()),
    ])
}

pub fn stratified_in_brief(analysis: &StratifiedAnalysis) -> String {
    let verdicts = analysis.verdicts.iter().map(|(question, found)| {
        let checks = analysis.stability.get(question).into_iter().flatten();
        let checks = list("", checks.map(|check| stability(check, &spelt_out(&check.verdict))));
        verdict(question.label(), &spelt_out(&found.id), found) + &checks
    });
    let extent = format!(
        "{} under {}",
        counted(analysis.groups, "group"),
        counted(analysis.arms.len(), "teacher")
    );
    paragraphs([
        paragraphs(verdicts),
        standing(analysis.exploratory, &analysis.plan, analysis.cells, &extent),
        list("Beside the verdicts", &analysis.caveats),
        paragraphs(tables::of_stratified(analysis).first().map(table)),
    ])
}

pub fn stratified(analysis: &StratifiedAnalysis) -> String {
    paragraphs([
        stratified_in_brief(analysis),
        paragraphs(tables::of_stratified(analysis).iter().skip(1).map(table)),
        list("Not computed", &analysis.not_computed),
    ])
}

fn verdict<Id>(question: &str, answer: &str, verdict: &Verdict<Id>) -> String {
    let question =
        if question.ends_with('?') { question.to_owned() } else { format!("{question}:") };
    match verdict.row {
        Some(_) => {
            let cap = verdict.max_confidence.label();
            format!("{question} {answer} (confidence at most {cap})\n{}", verdict.text)
        }
        None => format!("{question} None\n{}", verdict.text),
    }
}

fn stability<Id>(check: &Stability<Id>, other: &str) -> String {
    let found = if check.holds { "holds".to_owned() } else { format!("becomes “{other}”") };
    format!("{}, it {found}", check.check)
}

fn standing(exploratory: bool, plan: &AnalysisPlan, cells: usize, extent: &str) -> String {
    let kind =
        if exploratory { "Exploratory, since it was not registered here" } else { "Registered" };
    format!(
        "{kind}. The {} procedure, on {} from {extent}.",
        plan.procedure.label(),
        counted(cells, "cell")
    )
}
