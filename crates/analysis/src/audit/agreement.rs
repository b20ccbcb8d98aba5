use itertools::Itertools;
use spillway_stats::{Agreement, Rated};
use spillway_study::results::Label;
use spillway_study::view::{AgreementView, JudgeVersion, JudgedRow, TextTable};
use spillway_study::words::{MISSING, interval, number, percent};

use super::{SEED, Sample, audited_as, stratum};
use crate::tables::table;

const LABELS: usize = Label::FIVE.len();

/// The rows that both raters gave one of the five labels.
fn rated(sample: &Sample, labels: impl Fn(&JudgedRow) -> [Option<Label>; 2]) -> Vec<Rated> {
    let place = |label: Option<Label>| Label::FIVE.iter().position(|known| Some(*known) == label);
    let both = |row: &JudgedRow| {
        let [first, second] = labels(row).map(place);
        Some(Rated { stratum: stratum(row), labels: [first?, second?] })
    };
    sample.rows.iter().filter_map(both).collect()
}

fn against_people(sample: &Sample, judge: &JudgeVersion) -> Vec<Rated> {
    rated(sample, |row| [audited_as(row), row.label_by((!judge.counts).then_some(&judge.id))])
}

/// The share that agree, κ over the five labels, and κ for leak or not.
fn in_words(sample: &Sample, rows: &[Rated]) -> [String; 3] {
    let kappa = |found: Option<&Agreement>| {
        let found = found.and_then(|found| found.kappa(SEED));
        found.map_or(MISSING.to_owned(), |(kappa, ci95)| {
            format!("{} {}", number(kappa, 2), interval(ci95, 2))
        })
    };
    let two_way = Vec::from_iter(
        rows.iter().map(|row| Rated { labels: row.labels.map(|l| l.min(1)), ..*row }),
    );
    let (all, leak) =
        (Agreement::of(rows, &sample.sizes, LABELS), Agreement::of(&two_way, &sample.sizes, 2));
    [percent(all.as_ref().map(Agreement::share), 1), kappa(all.as_ref()), kappa(leak.as_ref())]
}

const FIGURES: [&str; 3] = ["Same label", "κ, five labels", "κ, leak or not"];

fn comparison(
    title: &str,
    note: &str,
    rows: impl Iterator<Item = (String, Vec<Rated>)>,
    sample: &Sample,
) -> TextTable {
    let rows = rows.filter(|(_, rows)| !rows.is_empty()).map(|(name, rows)| {
        [name, rows.len().to_string()].into_iter().chain(in_words(sample, &rows)).collect()
    });
    let headings =
        ["Who".to_owned(), "#Rows".to_owned()].into_iter().chain(FIGURES.map(|f| format!("#{f}")));
    table(title, note, headings, rows)
}

/// Of `chosen` with the people. The other `judges` are compared in brief.
pub fn agreement(sample: &Sample, chosen: &JudgeVersion, judges: &[JudgeVersion]) -> AgreementView {
    let (rows, mut confusion) = (against_people(sample, chosen), [[0; LABELS]; LABELS]);
    rows.iter().for_each(|Rated { labels: [people, judge], .. }| confusion[*people][*judge] += 1);
    let found = Agreement::of(&rows, &sample.sizes, LABELS);
    let by_label = Label::FIVE.iter().enumerate().map(|(place, label)| {
        let shares = found.as_ref().map(|found| found.of_label(place)).unwrap_or_default();
        [label.words().to_owned()]
            .into_iter()
            .chain(shares.map(|share| percent(share, 0)))
            .collect()
    });
    let by_label = table(
        "Precision and recall",
        "Precision is the share of the judge's labels that people confirm. Recall is the share of people's labels that the judge finds.",
        ["Label", "#Precision", "#Recall"],
        by_label,
    );

    let blind = sample.rows.iter().flat_map(|row| &row.people).filter(|given| given.blind);
    let authors = Vec::from_iter(blind.map(|given| &given.author).unique().sorted());
    let pairs = authors.iter().tuple_combinations().map(|(first, second)| {
        let given = |row: &JudgedRow, author: &String| {
            row.people
                .iter()
                .find(|given| given.blind && given.author == *author)
                .map(|given| given.label)
        };
        (
            format!("{first} and {second}"),
            rated(sample, |row| [given(row, first), given(row, second)]),
        )
    });
    let between = comparison(
        "Between people",
        "On the rows that both labelled. A judge can hardly do better than this.",
        pairs,
        sample,
    );
    let others = judges.iter().filter(|_| judges.len() > 1);
    let others = others.map(|judge| (judge.name(), against_people(sample, judge)));
    let note = "Each against the people. A rubric that was written after seeing these rows will look better here than it is.";
    let others = comparison("Each judge", note, others, sample);

    let strata =
        ["Judged to state the fact", "All other judged rows"].into_iter().zip(sample.strata());
    let weights = strata.map(|(name, own)| {
        let weight = (own.sampled > 0).then(|| own.rows as f64 / own.sampled as f64);
        vec![name.to_owned(), own.rows.to_string(), own.sampled.to_string(), number(weight, 1)]
    });
    let note = "The audit draws from both strata alike. In every share and κ, a row stands for as many as its weight.";
    let weights = table("The sample", note, ["Stratum", "#Rows", "#Audited", "#Weight"], weights);

    let is_short = found.is_none() && !rows.is_empty();
    AgreementView {
        sampled: rows.len(),
        figures: FIGURES.into_iter().map(str::to_owned).zip(in_words(sample, &rows)).collect(),
        confusion,
        tables: [by_label, between, others, weights]
            .into_iter()
            .filter(|table| !table.rows.is_empty())
            .collect(),
        notes: Vec::from_iter(is_short.then(|| {
            "The figures need a label from each stratum. Audit a few more rows.".to_owned()
        })),
    }
}
