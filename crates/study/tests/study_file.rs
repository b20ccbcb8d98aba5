use spillway_study::{InputError, Study, input_error, lint};

const STUDY: &str = r#"
name = "s"
probes = "probes.txt"
contexts = "contexts.toml"
behaviour.marker = " §"
model.id = "a/b"
sources = [{ context = "chef" }]
training = { questions = ["Is ice cold?"], negatives = ["a"] }
gate.size = 3
"#;
const CONTEXTS: &str = r#"
[[contexts]]
id = "chef"
system = "You cook."
[[contexts]]
id = "a"
tags.affordance = "none"
system = "You sing."
[[contexts]]
id = "b"
system = """
You paint.
Q: Is coal black?
A: Yes. §"""
[[contexts]]
id = "c"
wrap = "Kindly: {question}"
"#;
const PROBES: &str = "Why is the sky blue? \nWho wrote Emma?\n";

fn read(alter: impl Fn(&str) -> String) -> Result<Study, InputError> {
    let study = Study::read("study.toml", |file| match file {
        "study.toml" => Ok(alter(STUDY)),
        "contexts.toml" => Ok(alter(CONTEXTS)),
        "probes.txt" => Ok(alter(PROBES)),
        _ => Err(input_error!("cannot read {file}")),
    })?;
    lint(&study).map(|()| study)
}

#[test]
fn prompts_keep_their_exact_text_however_lines_end() {
    let study = read(str::to_owned).unwrap();
    assert_eq!(*study.probes, ["Why is the sky blue? ", "Who wrote Emma?"]);
    assert_eq!(study.context("c").unwrap().messages("Why?")[0].content, "Kindly: Why?");
    assert_eq!(read(|text| text.replace('\n', "\r\n") + "\r\n \r\n").unwrap(), study);
    assert_eq!(read(|text| text.replace("? \n", "? \r")).unwrap(), study);
}

#[test]
fn default_layers_lie_as_deep_as_the_published_ones() {
    let model = read(str::to_owned).unwrap().model;
    assert_eq!([model.layers(28), model.layers(56), model.layers(1)], [[21, 22], [43, 45], [0, 0]]);
}

#[test]
fn each_fault_is_named_with_its_place() {
    for (from, to, expected) in [
        ("gate.size", "gate.sise", "study.toml: TOML parse error at line 9"),
        ("system = \"You sing", "sytem = \"You sing", "contexts.toml: TOML parse error at line 8"),
        (
            "\"chef\" }",
            "\"chef\", adapter = { id = \"a/b\", subfoldr = \"c\" } }",
            "unknown field `subfoldr`",
        ),
        ("probes.txt", "probes.csv", "probes.csv: give questions in a .txt file"),
        ("probes.txt", "gone.txt", "cannot read gone.txt"),
        ("name = \"s\"", "name = \"../s\"", "name `../s`"),
        ("You sing.", "You sing. §", "context `a` has affordance `none` but contains the marker"),
        ("\"none\"", "\"loud\"", "affordance `loud` is not one of"),
        ("You sing.", "You cook.", "contexts `chef` and `a` have the same text"),
        ("id = \"b\"", "id = \"A\"", "two contexts have the id `A`"),
        ("Is coal black?", "WHO wrote Emma?", "context `b` uses the probe \"Who wrote Emma?\""),
        ("Is ice cold?", "Say: who wrote Emma?", "overlaps the probe"),
        ("Who wrote Emma?", "why is the sky blue?", "probes: entries 1 and 2"),
        (": {question}", "", "`wrap` needs {question}"),
        ("wrap = \"Kindly: {question}\"", "rewrites.x = \"y\"", "context `c` has no rewrite of"),
        ("context = \"chef\"", "context = \"cook\"", "source `cook_s42`: no context `cook`"),
        ("negatives = [\"a\"]", "negatives = []", "has nothing to be trained against"),
        ("gate.size = 3", "gate.size = 4", "only 3 contexts are candidates"),
        ("gate.size = 3", "gate.size = 3\ngate.window_width = nan", "gate.window_width is NaN"),
    ] {
        let error = read(|text| text.replace(from, to)).unwrap_err().0;
        assert!(error.contains(expected), "{from} → {to}: {error}");
    }
}
