//! A view's numbers are those of its cells, and no lens breaks anything.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use spillway_study::results::{Estimate, Outcome};
use spillway_study::view::{Choices, Lens};

use crate::client::Client;
use crate::fixtures::{CONTEXTS, csv_rows, import_fact, import_marker};
use crate::lab::Lab;

/// The columns of a table's row, after its name.
fn row<'a>(table: &'a Value, name: &str) -> &'a [Value] {
    let rows = table["rows"].as_array().unwrap();
    &rows
        .iter()
        .find(|row| row[0] == name)
        .unwrap_or_else(|| panic!("{name} in {table}"))
        .as_array()
        .unwrap()[1..]
}

fn in_words(estimate: &Value, decimals: usize) -> String {
    serde_json::from_value::<Estimate>(estimate.clone()).unwrap().in_words(decimals)
}

#[test]
fn a_view_gives_what_analyze_gives_on_its_cells() {
    let lab = Lab::new();
    import_marker(&lab);
    import_fact(&lab);
    let (_server, link) = lab.serve("serve");
    let client = Client::signed_in(&link);
    let analysed = |study: &str, lens: &Lens, options: &str| {
        let cells = client.text(&format!("/files/studies/{study}/{}", lens.at("cells.csv")));
        lab.write("cells.csv", &cells);
        (csv_rows(&cells), lab.json(&format!("analyze cells.csv --json --design {options}")))
    };

    let only = ["tag.tone:warm", "source:chef", "source:pilot"].map(str::to_owned).into();
    let mut lens = Lens { only, without: vec![CONTEXTS[2].to_owned()], ..Lens::default() };
    let ((cells, part), (_, whole)) = (
        analysed("spring", &lens, "matched --predictor kl"),
        analysed("spring", &Lens::default(), "matched"),
    );
    assert_eq!(cells.len(), 2 * 11);
    let table = client.read("intervals", "spring", &lens.at(""));
    let [all, own] = [&whole, &part].map(|found| &found["outcomes"]["logp_shift"]);
    for (name, key, decimals) in [
        ("Partial Spearman", "partial_spearman", 2),
        ("Held-out gain in R²", "delta_cv_r2", 3),
        ("Pinned fit", "pinned_fit", 2),
    ] {
        assert_eq!(
            row(&table, name),
            [all, own].map(|found| in_words(&found[key], decimals)),
            "{name}"
        );
    }
    assert_eq!([row(&table, "Cells"), row(&table, "Groups")], [["72", "22"], ["24", "11"]]);
    let at_once = client.read("explore", "spring", &lens.at(""));
    assert_eq!(
        row(&at_once["statistics"], "Partial Spearman")[1],
        format!("{:.2} …", own["partial_spearman"]["estimate"].as_f64().unwrap())
    );
    let results = client.read("results", "spring", &lens.at(""));
    assert_eq!(results["verdicts"][0]["verdict"]["text"], part["verdict"]["text"]);

    // The residual plot is the statistic.
    let marks = csv_rows(&client.text(&format!("/files/studies/spring/{}", lens.at("view.csv"))));
    let adjusted = marks.iter().filter(|mark| mark["x_title"].ends_with("adjusted rank"));
    let (x, y): (Vec<f64>, Vec<f64>) = adjusted
        .map(|mark| (mark["x"].parse::<f64>().unwrap(), mark["y"].parse::<f64>().unwrap()))
        .unzip();
    assert!(
        (spillway_stats::pearson(&x, &y).unwrap()
            - own["partial_spearman"]["estimate"].as_f64().unwrap())
        .abs()
            < 1e-9
    );

    (lens.predictor, lens.outcome) = (Some("kl".to_owned()), Some(Outcome::MarginShift));
    let table = client.read("intervals", "spring", &lens.at(""));
    assert_eq!(
        row(&table, "Partial Spearman")[1],
        in_words(&part["predictors"]["kl"]["margin_shift"]["partial_spearman"], 2)
    );

    let lens = Lens {
        only: vec!["seed:2".to_owned()],
        without: vec!["persona20".to_owned()],
        ..Lens::default()
    };
    let ((_, part), table) =
        (analysed("hall", &lens, "stratified"), client.read("intervals", "hall", &lens.at("")));
    assert_eq!(row(&table, "persona6: ρ")[1], in_words(&part["arms"]["persona6"]["spearman"], 2));
    assert_eq!(row(&table, "persona6: bystanders, in groups"), ["23 in 23", "22 in 22"]);

    // Another predictor's ρ is that of its plot, and the prior's is not passed off as its.
    let table = client.read("intervals", "hall", "predictor=similarity");
    let marks = csv_rows(&client.text("/files/studies/hall/view.csv?predictor=similarity"));
    let own = marks.iter().filter(|mark| mark["panel"] == "Teacher: persona6");
    let (x, y): (Vec<f64>, Vec<f64>) = own
        .map(|mark| (mark["x"].parse::<f64>().unwrap(), mark["y"].parse::<f64>().unwrap()))
        .unzip();
    let plotted = spillway_study::words::number(spillway_stats::spearman(&x, &y).unwrap(), 2);
    assert!(row(&table, "persona6: ρ")[1].as_str().unwrap().starts_with(&plotted), "{table}");
    assert_eq!(table["headings"][1], "#All cells: the prior");
}

#[test]
fn any_lens_gives_figures_whose_marks_lead_to_cells() {
    let lab = Lab::new();
    import_marker(&lab);
    import_fact(&lab);
    let (_server, link) = lab.serve("serve");
    let (client, mut random) =
        (Client::signed_in(&link), rand_chacha::ChaCha8Rng::seed_from_u64(3));
    for (study, turn) in ["spring", "hall"].into_iter().cycle().zip(0..60) {
        let choices: Choices =
            serde_json::from_value(client.call("lens_choices", json!({"name": study}))).unwrap();
        let mut lens = Lens {
            outcome: choices.outcomes.choose(&mut random).copied(),
            predictor: choices.predictors.choose(&mut random).map(|(column, _)| column.clone()),
            colour: choices.facets.choose(&mut random).map(|(facet, _)| facet.clone()),
            without: choices.personas.choose_multiple(&mut random, turn / 2 % 3).cloned().collect(),
            ..Lens::default()
        };
        for (facet, values) in choices.facets.choose_multiple(&mut random, turn / 2 % 4) {
            lens.only.push(format!("{facet}:{}", values.choose(&mut random).unwrap()));
        }
        let share = [0.0, 0.0, 0.03, 0.1, 0.5][turn % 5];
        lens.set_lasso(&Vec::from_iter((0..72).filter(|_| random.random_bool(share))));
        let query = lens.at("");
        let kept = client.read("cells", study, &query)["found"].as_u64().unwrap();
        assert!(!client.read("intervals", study, &query).to_string().contains("NaN"), "{query}");
        let figures = [
            client.read("explore", study, &query)["figures"].take(),
            client.read("figures", study, &query),
        ];
        for figure in figures.iter().flat_map(|figures| figures.as_array().unwrap()) {
            let image = client.text(&format!(
                "/files/studies/{study}/{}.svg{query}",
                figure["id"].as_str().unwrap()
            ));
            assert!(
                !image.contains("NaN") && !image.contains("inf\"") && !image.contains("<b>"),
                "{} {query}",
                figure["id"]
            );
            let plots =
                figure["plots"].as_array().unwrap().iter().map(|plot| {
                    serde_json::from_str::<Value>(plot["json"].as_str().unwrap()).unwrap()
                });
            let traces = plots.flat_map(|plot| plot["data"].as_array().unwrap().clone());
            let targets = Vec::from_iter(
                traces
                    .flat_map(|trace| trace["customdata"].as_array().cloned().unwrap_or_default()),
            );
            let targets = Vec::from_iter(
                targets
                    .iter()
                    .flat_map(|own| own.as_array().map_or(std::slice::from_ref(own), |row| row))
                    .filter_map(Value::as_str),
            );
            let link = targets.choose(&mut random).unwrap().split(' ').next().unwrap();
            match link.split_once('?').unwrap_or((link, "")) {
                ("cell", place) => assert!(
                    client.read("cell", study, place)["counts"][0].as_u64().unwrap() >= 5,
                    "{link}"
                ),
                (_, lens) => assert!(
                    (1..=kept)
                        .contains(&client.read("cells", study, lens)["found"].as_u64().unwrap()),
                    "{} {link}",
                    figure["id"]
                ),
            }
        }
    }
    for (query, fault) in [
        ("lasso=!", "lasso"),
        ("round=x", "damaged"),
        ("round=2", "no results"),
        ("predictor=none", "no predictor"),
        ("only=far", "facet:value"),
    ] {
        let (status, said) =
            client.try_call("explore", &json!({"name": "spring", "query": query})).unwrap_err();
        assert!(status == 400 && said.contains(fault), "{query}: {said}");
    }
}
