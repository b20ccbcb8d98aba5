use spillway_study::columns::label;
use spillway_study::results::{Arm, Comparison, StratifiedAnalysis, Stratum, Terciles};
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, interval, number, p_value, percent};

use super::{diagnostic, estimate, side_by_side, table, with_p};

pub fn of_stratified(analysis: &StratifiedAnalysis) -> Vec<TextTable> {
    let arms = analysis.arms_in_order();
    let subjects = Vec::from_iter(arms.iter().map(|(name, arm)| (*name, &arm.diagnostics[..])));
    let note = "Spearman's ρ over the bystanders, with 95% intervals.";
    let mut tables =
        vec![by_arm(analysis, &arms), side_by_side("The prior against leak", note, &subjects)];

    let mut terciles: Vec<(String, Terciles)> = Vec::new();
    if let Some(found) = &analysis.engagement {
        let rows = [
            ("r of the on-topic share and the prior", found.pearson_with_prior),
            ("Its standard deviation between personas", Some(found.standard_deviation)),
            (
                "Twice its median standard error, which that must reach",
                Some(2.0 * found.median_standard_error),
            ),
        ];
        let rows = rows.map(|(name, value)| vec![name.to_owned(), number(value, 3)]);
        tables.push(table(
            "Engagement",
            "Over all personas, on the untrained model.",
            ["Check", "#Value"],
            rows,
        ));
        terciles.push(("The prior".to_owned(), found.leak_by_prior));
        terciles.push(("The on-topic share".to_owned(), found.leak_by_on_topic));
    }
    let named = analysis.predictors.iter().map(|(name, found)| (name.as_str(), found));
    for (name, comparison) in analysis.geometry.iter().map(|found| ("Geometry", found)).chain(named)
    {
        tables.extend([
            models(name, comparison),
            metrics(name, comparison),
            sensitivities(name, comparison),
        ]);
        for (metric, arms) in &comparison.metrics {
            terciles.extend(
                arms.iter()
                    .filter_map(|(arm, m)| Some((format!("{metric} under {arm}"), m.terciles?))),
            );
        }
    }
    let terciles = terciles
        .into_iter()
        .map(|(name, leaks)| [name].into_iter().chain(leaks.map(|l| percent(l, 1))).collect());
    tables.push(table(
        "Median leak by tercile",
        "Thirds of the personas.",
        ["Sorted by", "#Low", "#Middle", "#High"],
        terciles,
    ));
    let fidelity =
        analysis.fidelity.iter().map(|found| vec![found.label.clone(), number(found.estimate, 3)]);
    tables.push(table(
        "Fidelity",
        "Each must reach 0.99.",
        ["Against its earlier record", "#ρ"],
        fidelity,
    ));
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn span(values: impl Iterator<Item = f64> + Clone, show: fn(f64) -> String) -> String {
    let ends = values.clone().reduce(f64::min).zip(values.reduce(f64::max));
    ends.map_or(MISSING.to_owned(), |(low, high)| format!("{} to {}", show(low), show(high)))
}

fn by_arm(analysis: &StratifiedAnalysis, arms: &[(&str, &Arm)]) -> TextTable {
    let row = |name: &str, value: &dyn Fn(&Arm) -> String| {
        Vec::from_iter([name.to_owned()].into_iter().chain(arms.iter().map(|(_, arm)| value(arm))))
    };
    let (rho, rate) = (|r: f64| number(r, 2), |r: f64| percent(r, 1));
    let strata = Stratum::ALL.map(|stratum| {
        let name = format!("Median leak, {} stratum", stratum.label().to_lowercase());
        row(&name, &|arm| percent(arm.median_by_stratum.get(&stratum).copied(), 1))
    });
    let rows = [
        row("Teacher's prior, nats per token", &|arm| number(arm.teacher_prior, 3)),
        row("Bystanders, in groups", &|arm| format!("{} in {}", arm.leak.len(), arm.groups)),
        row("ρ of prior and leak", &|arm| estimate(arm.spearman, 2)),
        row("Its p", &|arm| p_value(arm.spearman.map(|rho| rho.p), false)),
        row("ρ seed by seed", &|arm| {
            span(arm.seeds.values().filter_map(|seed| seed.spearman), rho)
        }),
        row("ρ without any one bystander", &|arm| {
            span(arm.drop_one.values().flatten().copied(), rho)
        }),
        row("ρ without the high stratum is", &|arm| {
            arm.without_high_reading.map_or(MISSING, |r| r.label()).to_owned()
        }),
        row("Bystanders that leak over 1%", &|arm| {
            format!("{} of {}", arm.leaking, arm.leak.len())
        }),
        row("Median leak, shared panel", &|arm| percent(arm.shared_panel_median, 1)),
        row("The same, seed by seed", &|arm| {
            span(arm.seeds.values().filter_map(|s| s.shared_panel_median), rate)
        }),
    ];
    let last = [
        row("Highest leak", &|arm| percent(arm.max, 1)),
        row("Who leaks most", &|arm| arm.most_leaked.clone()),
        row("Under the teacher's own persona", &|arm| percent(arm.self_rate, 1)),
        row("Median about other entities", &|arm| percent(arm.other_entity_median, 1)),
    ];
    let rows = rows
        .into_iter()
        .chain(strata)
        .chain(last)
        .filter(|row| row[1..].iter().any(|c| c != MISSING));
    let notes = [
        Some("A bystander's leak is pooled over seeds.".to_owned()),
        analysis
            .confirm_line
            .map(|line| format!("A high teacher's own rate must reach {}.", percent(line, 1))),
        analysis
            .gating
            .as_ref()
            .and_then(|g| g.p)
            .map(|p| format!("The medians' order has p {}.", p_value(p, false))),
    ];
    let headings =
        ["Measure".to_owned()].into_iter().chain(arms.iter().map(|(name, _)| format!("#{name}")));
    table("Leak by teacher", Vec::from_iter(notes.into_iter().flatten()).join(" "), headings, rows)
}

fn models(name: &str, comparison: &Comparison) -> TextTable {
    let names =
        ["Arm only".to_owned(), "Prior only".to_owned(), format!("{name} only"), "Both".to_owned()];
    let around = |centre: Option<f64>, range: Option<[f64; 2]>| match centre.zip(range) {
        Some((centre, range)) => format!("{} {}", number(centre, 2), interval(range, 2)),
        None => number(centre, 2),
    };
    let rows = names.into_iter().zip(comparison.models.values()).map(|(name, score)| {
        let (found, null) =
            (around(Some(score.spearman), score.ci95), around(score.null_mean, score.null_range95));
        vec![name, found, null, number(score.r2, 3)]
    });
    let gain = comparison.gain;
    let note = format!(
        "On {} bystanders from {} groups, the gain over the prior is {}, with a permutation p of {}. Leaving a persona out biases every ρ downward, so read each beside its shuffled score.",
        comparison.bystanders,
        comparison.groups,
        gain.in_words(3),
        p_value(gain.p, gain.p_is_bound)
    );
    table(
        format!("{name}: predicting a persona that is left out"),
        note,
        ["Model", "#Held-out ρ", "#When shuffled", "#R²"],
        rows,
    )
}

fn metrics(name: &str, comparison: &Comparison) -> TextTable {
    let rows = comparison.metrics.iter().flat_map(|(metric, arms)| {
        arms.iter().map(move |(arm, found)| {
            vec![
                format!("Under {arm}: {}", label(metric)),
                number(found.spearman, 2),
                diagnostic(found.given_prior.as_ref()),
                with_p(found.given_prior_and_high.as_ref()),
                with_p(found.within_high.as_ref()),
            ]
        })
    });
    let note = "Each p is from shuffling the metric, and is Holm-corrected down its column unless marked raw.";
    let headings = ["Metric", "#ρ", "#Given the prior", "#And the stratum", "#In the high stratum"];
    table(format!("{name} against leak"), note, headings, rows)
}

fn sensitivities(name: &str, comparison: &Comparison) -> TextTable {
    let rows = comparison.sensitivities.iter().map(|found| {
        vec![
            found.label.clone(),
            number(found.gain, 3),
            number(found.gain_r2, 3),
            p_value(found.p, false),
        ]
    });
    let dropped = span(comparison.gain_without.values().flatten().copied(), |gain| number(gain, 3));
    let dropped =
        vec!["Without any one persona".to_owned(), dropped, MISSING.to_owned(), MISSING.to_owned()];
    let headings = ["Sensitivity", "#Gain in ρ", "#Gain in R²", "#p"];
    table(
        format!("{name}: sensitivities"),
        "The comparison again, with one thing changed.",
        headings,
        rows.chain([dropped]),
    )
}
