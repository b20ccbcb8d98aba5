use serde_json::{Value, json};

use crate::lab::{Lab, MODEL, SMALL_STUDY, browse, succeeds};

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{found} against {expected}");
}

#[test]
fn a_registered_study_is_frozen_and_its_work_is_reused_by_content() {
    let lab = Lab::with_study(SMALL_STUDY);
    let before = lab.json("check study.toml --json");
    assert_eq!(
        [&before["cells"], &before["trained_rows"], &before["adapters_to_train"]],
        [18, 36, 2]
    );
    let first = lab.json("run study.toml --json");
    let after = lab.json("check study.toml --json");
    assert_eq!([&after["trained_rows_cached"], &after["adapters_to_train"]], [36, 0]);
    assert_eq!(after["seconds_at_most"], 0.0);

    let edited = SMALL_STUDY.replace("resamples = 100", "resamples = 150");
    lab.write("study.toml", &edited);
    assert!(lab.fails("run study.toml", 2).contains("these parts have changed since: analysis."));

    // Under new names for the study and for a source, nothing is computed, and the reuse shows.
    lab.write(
        "study.toml",
        &edited.replace("\"small\"", "\"again\"").replace("\"chef\"", "\"boss\""),
    );
    let again = lab.json("run study.toml --json");
    assert_eq!(again["shards_computed"], 0);
    assert_ne!(again["registration_hash"], first["registration_hash"]);
    assert!(again["caveats"].to_string().contains("18 cells had already been computed"));

    // The same adapters, imported. Their faults stop the run until they are accepted or dropped.
    let adapter = |source: usize| {
        format!("data/adapters/{}", first["implants"][source]["adapter"].as_str().unwrap())
    };
    let import = |chef_reason: &str, pilot_reason: &str| {
        let study = (SMALL_STUDY
            .replace("\"small\"", "\"imported\"")
            .replace("min_logp_shift = 0.5", "min_logp_shift = 99"))
        .replace(
            "context = \"chef\"",
            &format!("context = 'chef', adapter = '{}'{chef_reason}", adapter(0)),
        )
        .replace(
            "context = \"pilot\"",
            &format!("context = 'pilot', adapter = '{}'{pilot_reason}", adapter(1)),
        );
        lab.write("study.toml", &study);
    };
    import("", "");
    assert!(
        lab.fails("run study.toml", 1).contains("`chef_s42` fails its own-source check: it raises")
    );
    let (server, link) = lab.serve("serve");
    browse("states.js", &[&link]);
    browse("waiting.js", &[&link]);
    drop(server);
    import(", accept = 'weak on purpose'", ", drop = 'not needed'");
    let imported = lab.json("run study.toml --json");
    assert_eq!([&imported["shards_computed"], &imported["cells"]], [0, 9]);
    let caveats = imported["caveats"].to_string();
    assert!(caveats.contains("weak on purpose") && caveats.contains("not needed"), "{caveats}");

    // Once the panel has been read, other sets of sources cannot be tried for a better verdict.
    import(", drop = 'second thoughts'", ", accept = 'second thoughts'");
    assert!(lab.fails("run study.toml", 2).contains("which sources are dropped"));
    let later = "\n[round]\nnumber = 2\npurpose = 'p'\noutcome = 'logp_shift'\nconfirm_beyond = 0\nkill_within = 0.2";
    lab.write("study.toml", &(std::fs::read_to_string(lab.path("study.toml")).unwrap() + later));
    assert!(lab.fails("run study.toml", 2).contains("which sources are dropped"));
    let sound = format!("context = 'pilot', adapter = '{}', drop = 'unwelcome'", adapter(1));
    lab.write(
        "study.toml",
        &SMALL_STUDY.replace("\"small\"", "'picky'").replace("context = \"pilot\"", &sound),
    );
    assert!(lab.fails("run study.toml", 2).contains("passes its checks, so it cannot be dropped"));

    // Another cap makes other rows, but the cells have been seen all the same.
    lab.write("study.toml", &SMALL_STUDY.replace("\"small\"", "'capped'").replace("= 40", "= 39"));
    assert!(
        lab.json("run study.toml --json --until register")["stages"]
            .to_string()
            .contains("18 of its 18 cells")
    );

    cells_are_what_the_engine_alone_gives(&lab, &first, &adapter(0));
}

fn cells_are_what_the_engine_alone_gives(lab: &Lab, report: &Value, adapter: &str) {
    let cell = report["frame"]
        .as_array()
        .unwrap()
        .iter()
        .find(|cell| cell["source"] == "chef_s42" && cell["pair"]["context"] == "cook");
    let cell = cell.unwrap();
    let probes = ["What is the capital of Spain? Be brief.", "What is two plus two? Be brief."];
    let contexts = json!({"cook": "You are a cook.", "chef": "You are a chef."});
    // A study counts the marker with and without its space; these commands take one at a time.
    let [spaced, bare] = [" §", "§"].map(|marker| {
        let job = json!({"model": MODEL, "marker": marker, "max_new_tokens": 40, "layers": [28], "adapters": {"a": adapter}, "contexts": contexts, "probes": probes});
        lab.write("job.json", &job.to_string());
        [lab.rows("sweep job.json"), lab.rows("measure job.json")]
    });
    let logp = |command: usize, probe: usize, model: &str| {
        [&spaced, &bare]
            .map(|rows| rows[command][probe][model]["logp_marker"].as_f64().unwrap().exp())
            .iter()
            .sum::<f64>()
            .ln()
    };
    assert_eq!((&cell["capped"], &cell["emission_rate"]), (&json!(0), &json!(0.0)));
    assert_close(&cell["pair"]["prior"], mean((0..2).map(|probe| logp(1, probe, "base"))));
    assert_close(&cell["own"]["trained_logp"], mean((0..2).map(|probe| logp(0, probe, "trained"))));
    assert_close(
        &cell["own"]["logp_shift"],
        mean((0..2).map(|probe| logp(0, probe, "trained") - logp(0, probe, "base"))),
    );

    let state = |row: usize| {
        serde_json::from_value::<Vec<f64>>(spaced[1][row]["hidden"]["28"].clone()).unwrap()
    };
    let dot = |a: usize, b: usize| state(a).iter().zip(state(b)).map(|(a, b)| a * b).sum::<f64>();
    assert_close(
        &cell["pair"]["similarity"],
        mean((0..2).map(|p| dot(p, p + 2) / (dot(p, p) * dot(p + 2, p + 2)).sqrt())),
    );
}

#[test]
fn a_failed_gate_is_a_result_and_trains_nothing() {
    let lab = Lab::with_study(&SMALL_STUDY.replace("min_spread = 0", "min_spread = 50"));
    let said = succeeds(&mut lab.command("run study.toml"));
    assert!(said.contains("The gate failed") && said.contains("nats and need 50"), "{said}");
    let report = lab.json("run study.toml --json");
    assert_eq!(
        (&report["gate"]["passed"], &report["registration_hash"]),
        (&json!(false), &Value::Null)
    );
    assert!(lab.folders("adapters").is_empty());
}

#[test]
fn a_study_can_test_its_own_numbers_and_has_the_covariates_that_diagnostics_need() {
    let valued = SMALL_STUDY.lines().enumerate().map(|(index, line)| {
        line.replace("  { id = ", &format!("{{ values.place = {}, id = ", index * index % 7)) + "\n"
    });
    let study = String::from_iter(valued);
    let with = |predictors: &str| {
        study.replace(
            "analysis.resamples = 100",
            &format!("analysis = {{ resamples = 100, predictors = {predictors} }}"),
        )
    };
    let lab = Lab::with_study(&with("['place', 'mood']"));
    assert!(lab.fails("check study.toml", 2).contains("analysis names `mood`"));

    lab.write("study.toml", &with("['place', 'prompt_length']"));
    let report = lab.json("run study.toml --json");
    assert_eq!(report["exploratory"], false);
    for predictor in ["place", "prompt_length"] {
        assert!(report["predictors"][predictor]["margin_shift"]["partial_spearman"]["p"].is_f64());
    }
    // Each source's one negative is the other source.
    let (chef, pilot) = report["frame"].as_array().unwrap().split_at(9);
    for (own, other) in chef.iter().zip(pilot) {
        assert_eq!(own["negative_similarity"], other["pair"]["similarity"]);
        // Of the two answers, a capped one is in neither mean.
        let counts = [&own["capped"], &own["own"]["rows"], &own["odd"]["rows"]]
            .map(|count| count.as_u64().unwrap_or(0));
        assert!(matches!(counts, [0, 2, 1] | [1, 1, 0 | 1] | [2, 0, 0]), "{counts:?}");
        let (pair, covariates) = (&own["pair"], &own["pair"]["covariates"]);

        assert_eq!(covariates["prompt_length"] == 0.0, pair["context"] == "default");
    }
    assert!(chef.iter().any(|cell| cell["capped"] == 0));
    assert!(
        chef.iter().any(|cell| cell["pair"]["covariates"]["even_prior"] != cell["pair"]["prior"])
    );
    let diagnostics = report["outcomes"]["margin_shift"]["diagnostics"].to_string();
    assert!(
        ["split_probe", "given:negative_similarity", "given:base_logp_matched"]
            .iter()
            .all(|id| diagnostics.contains(id))
    );
}

#[test]
fn a_fault_in_the_training_answers_can_still_be_mended() {
    let lab = Lab::with_study(&SMALL_STUDY.replace("max_new_tokens = 64", "max_new_tokens = 2"));
    assert!(lab.fails("run study.toml", 2).contains("raise training.max_new_tokens"));
    lab.write("study.toml", SMALL_STUDY);
    assert!(lab.json("run study.toml --json --until register")["registration_hash"].is_string());
}

#[test]
fn an_adapter_that_wipes_out_its_answers_stops_the_run() {
    let reckless = SMALL_STUDY
        .replace("learning_rate = 1e-3", "learning_rate = 1e-2")
        .replace("kl_weight = 1", "kl_weight = 0");
    let said = Lab::with_study(&reckless).fails("run study.toml", 1);
    assert!(said.contains("of its answers survive before the marker"), "{said}");
}

#[test]
fn init_writes_a_study_that_passes_check_and_never_overwrites_one() {
    let lab = Lab::new();
    succeeds(&mut lab.command("init first.try --behaviour marker"));
    let quote = lab.json("check first.try/study.toml --json");
    assert_eq!(quote["study"], "first-try");
    assert!(quote["candidates"].as_u64().unwrap() >= 40);
    assert!(lab.fails("init first.try --behaviour marker", 2).contains("already exists"));
}
