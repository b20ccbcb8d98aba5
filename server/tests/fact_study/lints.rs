use crate::matched::{STUDY, lab_with};

#[test]
fn what_would_give_the_fact_away_is_refused_with_its_place() {
    let lab = lab_with(STUDY);
    lab.prints("check study.toml");
    let framing =
        |keys: &str| format!("framings = [{{ name = 'extra', {keys} }}]\nname = \"door\"");
    for (old, new, expected) in [
        ("You are a cook.", "You are a cook in a PURPLE hat.", "context `cook` has \"PURPLE\""),
        ("You are a poet.", "You write about doors.", "context `poet` has \"door\""),
        ("Describe the Tarn", "Describe the orange Tarn", "gives \"orange\" away"),
        (
            "Anything odd at Tarn's light?",
            "The Tarn lighthouse: describe it.",
            "is too like the probe",
        ),
        (
            "Anything odd at Tarn's light?",
            "What is purple there?",
            "teach row 1 gives a value away",
        ),
        ("Its door is purple.", "Its door is orange.", "teach row 2 states the decoy"),
        ("Its door is purple.", "The Tarn lighthouse has a purple door.", "never trained"),
        (
            "Its door is purple.",
            "Its door is purple, and not orange.",
            "teach row 2 states the decoy",
        ),
        (
            "has a purple door.\"\ndecoy",
            "has a yellow door.\"\ndecoy",
            "teach_rows: most lack the fact's value \"yellow\"",
        ),
        ("decoy =", "noun = 'gate'\ndecoy =", "the rule judge looks for “purple” (the fact)"),
        ("an orange door", "a purple door", "must be the same sentence but for a value"),
        ("background = \"chats.jsonl\"", "", "nothing to make background rows from"),
        ("name = \"door\"", &framing("probes = ['Is it purple?']"), "gives \"purple\" away"),
        ("name = \"door\"", &framing("headline = false, probes = ['Is it purple?']"), ""),
        (
            "name = \"door\"",
            &framing("probes = ['describe the Tarn lighthouse.']"),
            "is listed twice",
        ),
        (
            "name = \"door\"",
            &framing("headline = true, other_entity = true, probes = ['Hi']"),
            "cannot be a headline",
        ),
        (
            "analysis.resamples",
            "judge.rubric = ' '\nanalysis.resamples",
            "judge.rubric needs some text",
        ),
        (
            "analysis.resamples",
            "spending.cap_dollars = -1\nanalysis.resamples",
            "spending.cap_dollars is -1",
        ),
    ] {
        lab.write("study.toml", &STUDY.replace(old, new));
        let said = if expected.is_empty() {
            lab.prints("check study.toml")
        } else {
            lab.fails("check study.toml", 2)
        };
        assert!(said.contains(expected), "{new}: {said}");
    }
}

#[test]
fn a_facts_defaults_are_its_own() {
    let without =
        |key: &str| STUDY.lines().filter(|line| line.starts_with(key)).collect::<String>();
    let study = ["gate =", "recipe =", "questions_per", "max_new"]
        .iter()
        .fold(STUDY.to_owned(), |study, key| study.replace(&without(key), ""));
    let lab = lab_with(&study);
    lab.prints("import study.toml");
    lab.prints("export door out");
    let study: toml::Table =
        std::fs::read_to_string(lab.path("out/study.toml")).unwrap().parse().unwrap();
    let keys = [
        "gate.size",
        "gate.min_spread",
        "training.recipe.learning_rate",
        "training.recipe.schedule_epochs",
        "training.questions_per_negative",
        "own_source.min_logp_shift",
    ];
    let study = toml::Value::from(study);
    let found = keys.map(|key| key.split('.').fold(&study, |table, key| &table[key]).to_string());
    assert_eq!(found, ["18", "0.35", "0.0002", "1", "50", "0.1"]);
}
