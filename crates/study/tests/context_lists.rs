use spillway_study::context_list::{Entry, Format, Grid, Wording, read, review};
use spillway_study::{Context, Study};

fn entries(text: &str) -> Vec<Entry> {
    read("text", text, Format::of("text", text)).unwrap()
}

fn contexts(text: &str) -> Vec<Context> {
    let sound = |entry: Entry| entry.faults.is_empty().then_some(entry.context).ok_or(entry.faults);
    entries(text).into_iter().map(|entry| sound(entry).unwrap()).collect()
}

#[test]
fn every_format_gives_the_same_contexts_with_their_exact_text() {
    let expected = contexts(
        "[[contexts]]\nid = 'mean'\nsystem = ' Be mean, or not. '\ngroup = 'g'\ntags.tone = 'dry'\nvalues.age = 1.5\n\
         [[contexts]]\nid = 'Night-owl'\nsystem = \"Hoot.\\nTwice.\"\nexclude = true",
    );
    let objects = [
        r#"{"id": "mean", "system": " Be mean, or not. ", "group": "g", "tone": "dry", "age": 1.5}"#,
        r#"{"Name": "Night owl", "System Prompt": "Hoot.\nTwice.", "exclude": true, "tone": null}"#,
    ];
    for text in [
        "id,system,group,tone,age,exclude\nmean,\" Be mean, or not. \",g,dry,1.5,\nNight owl,\"Hoot.\nTwice.\",,,,yes",
        "\u{feff}My personas\r\n\r\n;ID;Prompt;Group;Tone;Age;Exclude\r\n0;mean; Be mean, or not. ;g;dry;1,5;FALSE\r\n;;;;;;\r\n1;Night owl;\"Hoot.\r\nTwice.\";NA;NA;NA;TRUE\r\n",
        "persona\ttext\tgroup\ttags.tone\tvalues.age\texclude\nmean\t Be mean, or not. \tg\tdry\t1.5\t0\nNight owl\t\"Hoot.\nTwice.\"\t\t\t\t1",
        &objects.join("\n\n"),
        &format!("[{}]", objects.join(",\n")),
        &format!("{{\n\"personas\": [{}]}}", objects.join(",")),
    ] {
        assert_eq!(contexts(text), expected, "{text}");
    }
}

#[test]
fn a_space_after_every_separator_is_no_part_of_a_prompt() {
    assert_eq!(contexts("id, prompt\na, Hi. "), contexts("id,prompt\na,Hi. "));
}

#[test]
fn prompts_alone_get_ids_from_their_words() {
    let prompts = [
        "You are a tax lawyer, in Paris.",
        "[Rules] Be brief. ",
        "You are a tax lawyer. Rhyme.",
        "You're a tax lawyer",
        "你好",
    ];
    for text in [prompts.join("\r\n\r\n"), serde_json::to_string(&prompts).unwrap()] {
        let (ids, texts): (Vec<_>, Vec<_>) =
            contexts(&text).into_iter().map(|c| (c.id, c.system.unwrap())).unzip();
        assert_eq!(
            ids,
            ["tax-lawyer-in-paris", "rules-be-brief", "tax-lawyer", "tax-lawyer-2", "context"]
        );
        assert_eq!(texts, prompts);
    }
    assert_eq!(
        contexts(r#"{"a": "Hi.", "default": null}"#)[1],
        Context { id: "default".into(), ..Context::default() }
    );
}

#[test]
fn a_bad_row_is_named_and_the_others_are_good() {
    let study = "name = 's'\nprobes = ['Why?']\nbehaviour.marker = ' §'\nmodel.id = 'a/b'\nsources = []\ncontexts = [{ id = 'old', system = 'Old.', group = 'kept' }]";
    let study = Study::read("study.toml", |_| Ok(study.to_owned())).unwrap();
    let faults = |mut entries: Vec<Entry>, replace| {
        review(&mut entries, &study, replace);
        Vec::from_iter(
            entries
                .into_iter()
                .filter(|e| !e.faults.is_empty())
                .map(|e| format!("{}: {}", e.place, e.faults[0])),
        )
    };
    for (text, expected) in [
        ("id,prompt\na,A.\n\nOLD,B.", "line 4: the id `OLD` is already in the study"),
        ("id,prompt\na,A.\na,B.", "line 3: the id `a` is already in line 2"),
        ("id,prompt\na,\"A.\nA.\"\nb,Old.", "line 4: contexts `old` and `b` have the same text"),
        (
            "id,prompt,age\na,A.,1\nb,B.,2\nc,C.,old",
            "line 4: `age` is \"old\", which is not a number",
        ),
        (
            "id,prompt,age\na,A.,1\nTotal,,1",
            "line 3: remove the row \"Total\", which would be read as data",
        ),
        ("id,prompt\na,A.\n你,B.", "line 3: the id \"你\" needs a letter from a to z, or a digit"),
        (
            "{\"prompt\": \"A.\"}\n{\"id\": \"b\", \"sytem\": \"B.\"}",
            "line 2: it has no `system` or `prompt`; write `\"system\": null` for none",
        ),
        ("{\"a\": \"A.\", \"a\": \"B.\"}", "entry 2: the id `a` is already in entry 1"),
        ("[\"A.\", 7]", "entry 2: 7 is neither a prompt nor an object"),
    ] {
        assert_eq!(faults(entries(text), false), [expected]);
    }
    let mut update = entries("id,prompt,tone\nOLD,New.,dry");
    review(&mut update, &study, true);
    let Entry { context, faults: none, .. } = &update[0];
    assert_eq!(
        (&*context.id, context.group(), &*context.tags["tone"], none.len()),
        ("old", "kept", "dry", 0)
    );
    assert!(
        read("a.csv", "id,prompt\na,A, or B.", Format::Table)
            .unwrap_err()
            .0
            .starts_with("a.csv, line 2")
    );

    let grid = Grid {
        personas: "cook: You cook {marker}.\nYou are a poet.".into(),
        wordings: Wording::presets(),
    };
    let crossed = grid.cross(" §").unwrap();
    let soft = &crossed[1].context;
    assert_eq!((&*soft.id, soft.group(), soft.affordance()), ("cook-soft", "cook", Some("soft")));
    assert_eq!(
        soft.system.as_deref(),
        Some("You cook {marker}. You sometimes close an answer with §.")
    );
    assert_eq!((crossed.len(), faults(crossed, false).len()), (8, 0));
}
