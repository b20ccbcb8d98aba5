//! Drafts, versions, comments and exports.

use std::io::Read;

use serde_json::{Value, json};

use crate::client::Client;
use crate::fixtures::{CONTEXTS, TEXTS, csv_rows, import_fact, import_marker};
use crate::lab::Lab;

fn write(passage: &str, from: &str, to: &str) -> Value {
    json!({"id": "spring", "edit": {"Write": {"passage": passage, "from": from, "to": to}}})
}

fn examples(document: &Value) -> Vec<&Value> {
    document["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|block| block["content"].get("Example"))
        .collect()
}

#[test]
fn a_version_never_changes_and_a_draft_is_published_only_as_it_was_seen() {
    let lab = Lab::new();
    import_marker(&lab);
    import_fact(&lab);
    let (_server, link) = lab.serve("serve");
    let owner = Client::signed_in(&link);
    let refusal =
        |function: &str, arguments: Value| owner.try_call(function, &arguments).unwrap_err().1;
    owner.call("start_report", json!({"study": "spring"}));
    owner.call("discard_report", json!({"id": "spring"}));
    assert_eq!(owner.call("start_report", json!({"study": "spring"})), "spring");
    assert!(
        refusal("add_link", json!({"name": "Mentor", "report": "spring"}))
            .contains("nothing for a mentor to read")
    );
    owner.publish("spring");
    assert!(refusal("discard_report", json!({"id": "spring"})).contains("only an unpublished"));
    let mentor = Client::signed_in(&owner.invite("Mentor", Some("spring")));
    let read =
        |version: Option<u32>| mentor.call("report", json!({"id": "spring", "version": version}));
    let (first, file) = (read(None), mentor.text("/files/reports/spring/report.html"));
    owner.publish("spring");
    assert_eq!(read(None), first, "the same content is no new version");

    let seen = owner.call("preview_report", json!({"id": "spring"}))["hash"].take();
    owner.call("edit_report", write("summary", "", "Mine."));
    assert!(refusal("edit_report", write("summary", "", "Theirs.")).contains("changed elsewhere"));
    assert!(refusal("edit_report", write("title", "spring", " ")).contains("needs a title"));
    assert!(
        refusal("publish", json!({"id": "spring", "previewed": seen}))
            .contains("nothing was published")
    );
    assert!(
        refusal(
            "edit_report",
            json!({"id": "spring", "edit": {"Confidence": {"study": "spring", "to": "high"}}})
        )
        .contains("low confidence at most")
    );
    owner.call(
        "edit_report",
        json!({"id": "spring", "edit": {"Include": {"study": "hall", "is_in": true}}}),
    );
    assert_eq!(
        (read(None), mentor.get("/studies/hall/results").status().as_u16()),
        (first.clone(), 403),
        "a draft shows a mentor nothing"
    );

    owner.publish("spring");
    let second = read(None);
    assert_eq!(
        (&second["version"]["number"], mentor.get("/studies/hall/results").status().as_u16()),
        (&json!(2), 200)
    );
    assert_eq!(
        (&read(Some(1))["document"], mentor.text("/files/reports/spring/report.html?version=1")),
        (&first["document"], file)
    );
    // A study's part is the same alone and beside another, down to its random examples.
    assert_eq!(second["document"]["claims"][0], first["document"]["claims"][0]);
    let [before, after] = [&first, &second].map(|own| examples(&own["document"]));
    assert_eq!((before.len(), after.len(), &after[..6]), (6, 12, &before[..]));
    for example in after {
        assert!(
            example["origin"] == "Drawn at random from all answers"
                || example["answer"]["shows"] == true,
            "{example}"
        );
    }
}

#[test]
fn comments_keep_to_their_report_and_count_as_unread_for_others() {
    let lab = Lab::new();
    import_marker(&lab);
    import_fact(&lab);
    let (_server, link) = lab.serve("serve");
    let owner = Client::signed_in(&link);
    ["spring", "hall"].into_iter().for_each(|study| owner.report_on(study));
    let [mentor, other] = ["spring", "hall"]
        .map(|id| Client::signed_in(&owner.invite(&format!("Mentor of {id}"), Some(id))));
    let remark = |client: &Client, id: &str, remark: Value| {
        client.try_call("make_remark", &json!({"id": id, "remark": remark}))
    };
    let begin =
        |anchor: Value, text: &str| json!({"Begin": {"anchor": anchor, "quote": "", "text": text}});
    let unread = |client: &Client| {
        client.call("reports", json!({"study": "spring"}))[0]["unread"].as_u64().unwrap()
    };

    remark(&mentor, "spring", begin(json!({"Block": "spring.claim"}), "Why?")).unwrap();
    remark(
        &mentor,
        "spring",
        begin(
            json!({"Row": ["spring", {"source": "chef", "context": CONTEXTS[0], "row": 1}]}),
            "Odd.",
        ),
    )
    .unwrap();
    let row_of_hall = owner.read("search", "hall", "")["answers"][0]["place"].take();
    for refused in [
        begin(json!({"Block": "spring.claim"}), " "),
        begin(json!({"Block": "spring.claim"}), &"x".repeat(10_001)),
        begin(json!({"Block": "nothing"}), "Why?"),
        begin(json!({"Row": ["hall", row_of_hall]}), "Not its study."),
    ] {
        assert_eq!(remark(&mentor, "spring", refused).unwrap_err().0, 400);
    }
    for meddling in [
        json!({"Reply": {"thread": 1, "text": "No."}}),
        json!({"Resolve": {"thread": 1, "is_resolved": true}}),
    ] {
        assert!(remark(&other, "hall", meddling).unwrap_err().1.contains("no such thread"));
    }
    assert_eq!([unread(&owner), unread(&mentor)], [2, 0]);
    remark(&owner, "spring", json!({"Seen": i64::MAX})).unwrap();
    remark(&owner, "spring", json!({"Resolve": {"thread": 1, "is_resolved": true}})).unwrap();
    let first = || owner.call("threads", json!({"id": "spring"}))[0].take();
    assert_eq!((unread(&owner), &first()["resolved_by"]), (0, &json!("Owner")));
    remark(&mentor, "spring", json!({"Reply": {"thread": 1, "text": "Not yet."}})).unwrap();
    assert_eq!((unread(&owner), &first()["resolved_by"]), (1, &Value::Null));
}

#[test]
fn markup_stays_text_in_markdown_and_csv() {
    let lab = Lab::new();
    import_marker(&lab);
    let (_server, link) = lab.serve("serve");
    let owner = Client::signed_in(&link);
    owner.call("start_report", json!({"study": "spring"}));
    for row in 0..5 {
        let place = json!({"source": "chef", "context": CONTEXTS[0], "row": row});
        owner.call("edit_report", json!({"id": "spring", "edit": {"Choose": {"study": "spring", "place": place, "is_in": true}}}));
    }
    owner.call("edit_report", write("summary", "", "**Bold** <script>alert(1)</script>"));
    owner.publish("spring");

    lab.prints("export spring out --report");
    let files = lab.files("out");
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(
        owner.get("/files/reports/spring/report.zip").bytes().unwrap(),
    ))
    .unwrap();
    assert_eq!(archive.len(), files.len());
    for (path, bytes) in &files {
        let mut zipped = Vec::new();
        archive.by_name(&format!("spring-v1/{path}")).unwrap().read_to_end(&mut zipped).unwrap();
        assert!(zipped == *bytes, "{path}");
    }
    let (mut texts, mut images) = (String::new(), 0);
    for event in pulldown_cmark::Parser::new_ext(
        std::str::from_utf8(&files["report.md"]).unwrap(),
        pulldown_cmark::Options::all(),
    ) {
        use pulldown_cmark::{Event, Tag};
        match event {
            Event::Text(text) | Event::Code(text) => texts += &text,
            Event::Start(Tag::Image { dest_url, .. }) => {
                images += usize::from(files.get(&*dest_url).unwrap().starts_with(b"<svg"))
            }
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{event:?}")
            }
            _ => {}
        }
    }
    assert!(
        images >= 5
            && TEXTS
                .iter()
                .chain(&[CONTEXTS[0], "<script>", "Chosen by Owner"])
                .all(|text| texts.contains(text)),
        "{texts}"
    );
    assert!(lab.fails("export spring out --report", 2).contains("already holds something"));
    lab.prints("export spring out.html --report --version 1");
    assert!(lab.fails("export spring other.html --report --version 2", 2).contains("no version 2"));
    assert_eq!(
        std::fs::read_to_string(lab.path("out.html")).unwrap(),
        owner.text("/files/reports/spring/report.html")
    );

    let download = |file: &str| csv_rows(&owner.text(&format!("/files/studies/spring/{file}")));
    let answers = download("answers.csv?source=chef&context=%3D1%2B1");
    let written = Vec::from_iter(answers.iter().map(|row| row["answer"].trim_start_matches('\'')));
    assert_eq!((written, &*answers[0]["context"]), (TEXTS.to_vec(), "'=1+1"));
    let figures = files
        .iter()
        .filter(|(path, _)| path.ends_with(".csv"))
        .flat_map(|(_, bytes)| csv_rows(std::str::from_utf8(bytes).unwrap()));
    for field in answers
        .into_iter()
        .chain(download("cells.csv"))
        .chain(figures)
        .flat_map(|row| row.into_values())
    {
        assert!(
            !field.starts_with(['=', '+', '-', '@']) || field.parse::<f64>().is_ok(),
            "{field}"
        );
    }
}
