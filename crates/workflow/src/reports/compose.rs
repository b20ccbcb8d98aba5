//! Makes a report's document from its draft and its studies' latest results.

use std::sync::Arc;

use anyhow::Result;
use spillway_analysis::{Drawing, tables};
use spillway_study::plan::Confidence;
use spillway_study::view::*;
use spillway_study::words::{counted, percent};

use super::provenance;
use crate::Lab;
use crate::results::{Loaded, Shown};

/// One of a report's studies.
pub struct Part {
    pub title: String,
    pub loaded: Arc<Loaded>,
    pub shown: Arc<Shown>,
}

/// The most that a report may claim from these results.
pub fn cap(results: &ResultsView) -> Confidence {
    let main = results.verdicts.first().filter(|_| !results.exploratory);
    main.map_or(Confidence::Low, |main| main.verdict.max_confidence)
}

impl Part {
    fn page(&self, page: &str) -> String {
        Lens::of_round(self.loaded.data.round).at(page)
    }

    fn claim(&self, draft: &ReportDraft) -> ClaimView {
        let (results, study) = (&self.shown.view, self.loaded.name());
        let verdict = results.verdicts.first().map(|main| Headline {
            label: main.verdict.id.clone(),
            text: main.verdict.text.clone(),
        });
        let none = || Headline {
            label: "No verdict".to_owned(),
            text: "These results are too few, or lack the priors, for any statistic.".to_owned(),
        };
        let cap = cap(results);
        ClaimView {
            study: study.to_owned(),
            title: self.title.clone(),
            standing: results.standing.replace('`', ""),
            exploratory: results.exploratory,
            verdict: verdict.unwrap_or_else(none),
            numbers: self.loaded.data.findings.iter().flat_map(tables::headline_numbers).collect(),
            // It is capped again here, since a later round may allow less.
            confidence: draft.confidence.get(study).map_or(cap, |own| cap.min(*own)),
            cap,
            is_rule_made: results.is_rule_made,
            link: self.page("results"),
        }
    }

    /// Each with the end of its id.
    fn findings(&self, draft: &ReportDraft, drawings: &[Drawing]) -> Vec<(String, Content)> {
        let (results, study) = (&self.shown.view, self.loaded.name());
        let basis =
            if results.exploratory { "Exploratory".to_owned() } else { "Registered".to_owned() };
        let further =
            results.verdicts.iter().skip(1).map(|VerdictView { question, verdict, .. }| {
                let limit = if results.exploratory {
                    String::new()
                } else {
                    format!("; confidence {} at most", verdict.max_confidence.label())
                };
                (question.clone(), format!("{}. {} ({basis}{limit}.)", verdict.id, verdict.text))
            });
        let round = results.amendment.iter().map(|[_, rule, reading]| {
            ("This round's thresholds".to_owned(), format!("{rule} {reading}"))
        });
        let own = drawings.iter().filter_map(|drawing| {
            Some((
                format!("figure.{}", drawing.id.strip_prefix(study)?.strip_prefix('.')?),
                Content::Figure(drawing.outline()),
            ))
        });
        let mut figures = Vec::from_iter(own);
        let effects = results.effects.iter().enumerate().map(|(index, table)| {
            let table = TextTable {
                title: format!("{basis}: {}", lower_first(&table.title)),
                ..table.clone()
            };
            (format!("statistics.{index}"), Content::Table(table, Some(self.page("cells"))))
        });
        let checks =
            results.verdicts.iter().take(1).flat_map(|main| &main.stability).map(|check| {
                let outcome = if check.holds {
                    "Holds".to_owned()
                } else {
                    format!("Becomes “{}”", check.verdict)
                };
                vec![check.check.clone(), outcome, check.cells.to_string()]
            });
        let checks =
            tables::table("Does the verdict hold?", "", ["Check", "The verdict", "#Cells"], checks);
        let rest = figures.split_off(figures.len().min(1));
        let prose = prose(draft, &format!("{study}{}", passage::FINDINGS))
            .map(|prose| ("findings".to_owned(), prose));
        let after = [
            ("stability".to_owned(), Content::Table(checks, None)),
            ("verdicts".to_owned(), Content::Terms(round.chain(further).collect())),
        ];
        prose.into_iter().chain(figures).chain(effects).chain(after).chain(rest).collect()
    }
}

fn lower_first(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

fn prose(draft: &ReportDraft, name: &str) -> Option<Content> {
    let markdown = draft.passage(name).trim();
    (!markdown.is_empty()).then(|| Content::Prose {
        html: spillway_report::prose::html(markdown),
        markdown: markdown.to_owned(),
    })
}

fn is_empty(content: &Content) -> bool {
    match content {
        Content::List(items) => items.is_empty(),
        Content::Terms(terms) => terms.is_empty(),
        Content::Table(table, _) => table.rows.is_empty(),
        _ => false,
    }
}

/// The blocks of a document, as they are added.
struct Blocks<'a> {
    parts: &'a [Part],
    blocks: Vec<Block>,
}

impl Blocks<'_> {
    /// With what is on all the studies, and then on each. One with nothing in it is left out.
    fn section(
        &mut self,
        id: &str,
        heading: &str,
        shared: Option<Content>,
        each: Vec<Vec<(String, Content)>>,
    ) {
        let block =
            |id: String, study: &str, content| Block { id, study: study.to_owned(), content };
        let mut blocks = Vec::from_iter(shared.map(|content| block(id.to_owned(), "", content)));
        for (part, mut contents) in self.parts.iter().zip(each) {
            contents.retain(|(_, content)| !is_empty(content));
            let title = (self.parts.len() > 1 && !contents.is_empty())
                .then(|| (format!("{id}.title"), Content::Subheading(part.title.clone())));
            let study = part.loaded.name();
            blocks.extend(
                title
                    .into_iter()
                    .chain(contents)
                    .map(|(id, content)| block(format!("{study}.{id}"), study, content)),
            );
        }
        self.blocks.extend(
            (!blocks.is_empty())
                .then(|| block(format!("{id}-heading"), "", Content::Heading(heading.to_owned()))),
        );
        self.blocks.extend(blocks);
    }
}

impl Lab {
    /// With the data of its figures. No statistic spans two studies.
    pub(super) async fn compose(&self, draft: &ReportDraft) -> Result<(Document, Vec<Drawing>)> {
        let (mut parts, mut drawings) = (Vec::new(), Vec::new());
        let (mut methods, mut examples, mut limits) = (Vec::new(), Vec::new(), Vec::new());
        for study in &draft.studies {
            let loaded = self.analysed(study).await?;
            let title = self
                .store
                .summaries(Some(study))
                .await?
                .pop()
                .map(|summary| summary.title)
                .unwrap_or_default();
            let part = Part { title, shown: self.shown(&loaded, &Lens::default()).await?, loaded };
            let main = part.shown.drawings.iter().filter(|drawing| !drawing.is_supporting);
            drawings.extend(main.map(|drawing| Drawing {
                id: format!("{study}.{}", drawing.id),
                ..drawing.clone()
            }));
            methods.push(vec![("method".to_owned(), Content::Terms(self.method(&part).await?))]);
            examples.push(self.examples(&part.loaded, draft).await?);
            limits.push(vec![("limits".to_owned(), Content::List(self.limits(&part).await?))]);
            parts.push(part);
        }
        let findings = parts.iter().map(|part| part.findings(draft, &drawings)).collect();
        let reproducibility = Content::Table(provenance::table(self, &parts).await?, None);
        let mut all = Blocks { parts: &parts, blocks: Vec::new() };
        all.section(passage::SUMMARY, "Summary", prose(draft, passage::SUMMARY), Vec::new());
        all.section("method", "What was run", None, methods);
        all.section("findings", "Findings", None, findings);
        all.section("examples", "Examples", None, examples);
        all.section(passage::LIMITS, "Limits", prose(draft, passage::LIMITS), limits);
        all.section(passage::NEXT, "Next steps", prose(draft, passage::NEXT), Vec::new());
        all.section("reproducibility", "Reproducibility", Some(reproducibility), Vec::new());
        let claims = parts.iter().map(|part| part.claim(draft)).collect();
        Ok((
            Document {
                title: draft.passage(passage::TITLE).trim().to_owned(),
                claims,
                blocks: all.blocks,
            },
            drawings,
        ))
    }

    async fn limits(&self, Part { loaded, shown, .. }: &Part) -> Result<Vec<String>> {
        let results = &shown.view;
        let unstable = results.verdicts.iter().flat_map(|own| {
            let which = if results.verdicts.len() > 1 {
                format!("the answer to “{}”", own.question)
            } else {
                "the verdict".to_owned()
            };
            own.stability
                .iter()
                .filter(|check| !check.holds)
                .map(move |check| format!("{}, {which} becomes “{}”.", check.check, check.verdict))
        });
        let mut limits = Vec::from_iter(unstable.chain(results.caveats.clone()));
        if results.has_labels {
            let rates = self.rates(loaded.name()).await?;
            limits.push(match rates.pooled.corrected {
                None => "Too few of the judge's labels have been audited to say how often it errs.".to_owned(),
                Some((rate, [low, high])) => format!(
                    "By a blind audit of {}, the pooled leak rate of {} as judged is {} [{}, {}] once the judge's error is allowed for.",
                    counted(rates.sampled, "row"),
                    percent(rates.pooled.judged.rate(), 1),
                    percent(rate, 1),
                    percent(low, 1),
                    percent(high, 1)
                ),
            });
        }
        Ok(limits)
    }
}
