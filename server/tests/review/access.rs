//! Every route, for each kind of visitor.

use std::collections::BTreeSet;

use reqwest::{Method, header};
use serde_json::{Value, json};

use crate::client::{Client, functions};
use crate::fixtures::{import_fact, import_marker};
use crate::lab::{Lab, Running};

#[derive(Clone, Copy, PartialEq)]
enum OpenTo {
    Anyone,
    /// And to the mentors of the study or the report that is named.
    ItsMentors,
    Researchers,
}
use OpenTo::*;

const ROW: &str = "source=persona6_s1&context=persona9";

/// Two published reports, of which `hall` is the one that is asked about.
fn site() -> (Lab, Running, Client) {
    let lab = Lab::new();
    import_marker(&lab);
    import_fact(&lab);
    let (server, link) = lab.serve("serve");
    let owner = Client::signed_in(&link);
    ["hall", "spring"].into_iter().for_each(|study| owner.report_on(study));
    (lab, server, owner)
}

/// Those for researchers are given what makes them fail or change nothing, once they are let in.
fn calls() -> Vec<(&'static str, OpenTo, Value)> {
    let (name, id, query) =
        (json!({"name": "hall"}), json!({"id": "hall"}), json!({"name": "hall", "query": ROW}));
    let with = |base: &Value, more: Value| {
        Value::from_iter(
            base.as_object().unwrap().clone().into_iter().chain(more.as_object().unwrap().clone()),
        )
    };
    let relabel = with(
        &name,
        json!({"asked": {"model": "none", "rubric": "", "scope": "All", "retry": false}}),
    );
    let (upload, fact) = (json!({"upload": "none"}), json!({"statement": "", "decoy": ""}));
    let mut calls = vec![
        ("reports", Anyone, json!({})),
        ("reports", ItsMentors, json!({"study": "hall"})),
        ("report", ItsMentors, id.clone()),
        ("report_figures", ItsMentors, with(&id, json!({"version": 1}))),
        ("threads", ItsMentors, id.clone()),
        ("make_remark", ItsMentors, with(&id, json!({"remark": {"Seen": 0}}))),
        ("reports_of_row", ItsMentors, with(&name, json!({"place": {}}))),
        ("judged_rows", ItsMentors, with(&name, json!({"filter": {"search": "", "page": 0}}))),
        ("audit", ItsMentors, with(&name, json!({"only_new": false, "step": "Look"}))),
        ("correct", ItsMentors, with(&name, json!({"row": 1}))),
        // The draft's figures.
        ("report_figures", Researchers, id.clone()),
        ("discard_report", Researchers, id.clone()),
        ("preview_report", Researchers, id.clone()),
        (
            "edit_report",
            Researchers,
            with(&id, json!({"edit": {"Include": {"study": "none", "is_in": true}}})),
        ),
        ("publish", Researchers, with(&id, json!({"previewed": "0".repeat(64)}))),
        ("start_report", Researchers, json!({"study": "hall"})),
        ("links", Researchers, json!({"report": "hall"})),
        ("add_link", Researchers, json!({"name": "", "report": "hall"})),
        ("revoke", Researchers, json!({"link": 0})),
        ("pods", Researchers, json!({})),
        ("stop_pod", Researchers, json!({"pod": "none"})),
        ("choose_executor", Researchers, with(&name, json!({"placement": {"executor": "none"}}))),
        ("studies", Researchers, json!({})),
        ("create", Researchers, json!({"title": "copy", "origin": {"Copy": "hall"}})),
        ("save", Researchers, with(&name, json!({"edits": []}))),
        ("find_adapters", Researchers, with(&name, json!({"root": "none", "pattern": "*"}))),
        (
            "preview_contexts",
            Researchers,
            with(
                &name,
                json!({"source": {"Text": {"name": "", "text": ""}}, "replace": false, "skipped": []}),
            ),
        ),
        ("render", Researchers, with(&name, json!({"context": {"id": "a"}, "probe": ""}))),
        ("try_context", Researchers, with(&name, json!({"id": "a"}))),
        ("open_round", Researchers, with(&name, json!({"preset": "Blank"}))),
        ("cost", Researchers, with(&name, json!({"until": "analyse"}))),
        ("start", Researchers, with(&name, json!({"goal": spillway_study::view::Goal::Measure}))),
        ("describe_import", Researchers, with(&name, json!({"fact": fact, "spending": {}}))),
        ("relabel_quote", Researchers, relabel.clone()),
        ("start_relabelling", Researchers, relabel),
        ("upload", Researchers, Value::Null),
        ("uploaded_text", Researchers, upload.clone()),
        ("uploaded_exchanges", Researchers, upload.clone()),
        ("preview_results", Researchers, upload.clone()),
        ("import_results", Researchers, with(&upload, json!({"mapping": {}, "title": "other"}))),
    ];
    let mut add = |functions: &'static str, open, arguments: &Value| {
        calls.extend(functions.split(' ').map(|function| (function, open, arguments.clone())))
    };
    add("results figures explore intervals cells cell row search", ItsMentors, &query);
    add("summary lens_choices review facets agreement rates verdict_moves", ItsMentors, &name);
    add(
        "study draft model readings gate registrations discard_round runs cancel ledger executors",
        Researchers,
        &name,
    );
    calls
}

fn pages() -> Vec<(String, OpenTo)> {
    let of_study = |pages: &'static str, open| {
        pages.split(' ').map(move |page| (format!("/studies/:name/{page}"), open))
    };
    let others = [
        ("/", Anyone),
        ("/new", Researchers),
        ("/import", Researchers),
        ("/people", Researchers),
        ("/reports/:id", ItsMentors),
        ("/reports/:id/edit", Researchers),
        ("/studies/:name", ItsMentors),
    ];
    let reading = of_study("review results explore cells cell row answers reports", ItsMentors);
    let writing = of_study("setup contexts gate register runs files", Researchers);
    others
        .map(|(path, open)| (path.to_owned(), open))
        .into_iter()
        .chain(reading)
        .chain(writing)
        .collect()
}

const DOWNLOADS: [(&str, OpenTo); 9] = [
    ("/pkg/app.css", Anyone),
    ("/exports/hall", Researchers),
    ("/files/studies/hall/cells.csv", ItsMentors),
    ("/files/studies/hall/answers.csv", ItsMentors),
    ("/files/studies/hall/leak-rate.svg", ItsMentors),
    ("/files/studies/hall/view.csv", ItsMentors),
    ("/files/reports/hall/report.html", ItsMentors),
    ("/files/reports/hall/report.zip", ItsMentors),
    ("/files/reports/hall/hall.leak-rate.csv", ItsMentors),
];

#[test]
fn every_route_checks_the_role() {
    let listed = BTreeSet::from_iter(calls().into_iter().map(|(name, ..)| name));
    assert_eq!(
        listed,
        functions().into_iter().map(|(name, _)| name).collect(),
        "a function's role is not tested"
    );
    let routes = leptos_axum::generate_route_list(spillway_app::App);
    let routes = BTreeSet::from_iter(
        routes.iter().map(|route| route.path().replace('{', ":").replace('}', "")),
    );
    assert_eq!(
        routes,
        pages().into_iter().map(|(path, _)| path).collect(),
        "a page's role is not tested"
    );

    let (lab, _server, owner) = site();
    let holder = |name: &str, report| Client::signed_in(&owner.invite(name, report));
    let visitors = [
        ("a stranger", Client::stranger(owner.address.as_str()), None),
        ("a revoked researcher", holder("Gone", None), None),
        ("a revoked mentor", holder("gone", Some("hall")), None),
        ("another report's mentor", holder("Other", Some("spring")), Some(&[Anyone][..])),
        ("its mentor", holder("Mentor", Some("hall")), Some(&[Anyone, ItsMentors])),
        ("a researcher", holder("Researcher", None), Some(&[Anyone, ItsMentors, Researchers])),
    ];
    assert_eq!(lab.prints("revoke gone"), "Revoked 2 links.\n");
    for (who, client, allowed) in &visitors {
        let check = |what: &str, open: OpenTo, response: reqwest::blocking::Response| {
            let (status, text) = (response.status().as_u16(), response.text().unwrap());
            match allowed.map(|allowed| allowed.contains(&open)) {
                None => assert_eq!(status, 401, "{who}, {what}"),
                Some(false) => assert_eq!(status, 403, "{who}, {what}: {text}"),
                // What a mentor may have must work. The rest need only be let in.
                Some(true) if open != Researchers => {
                    return assert!([200, 302].contains(&status), "{who}, {what}: {status} {text}");
                }
                Some(true) => {
                    return assert!([200, 400].contains(&status), "{who}, {what}: {status} {text}");
                }
            }
            assert!(
                !text.contains("benches") && !text.contains("persona23"),
                "{who}, {what}: {text}"
            );
        };
        for (function, open, arguments) in calls() {
            let request = match function {
                "upload" => client
                    .calling(function)
                    .header(header::CONTENT_TYPE, "multipart/form-data; boundary=b")
                    .body("--b--\r\n"),
                _ => client.calling(function).json(&arguments),
            };
            check(function, open, request.send().unwrap());
        }
        let row = owner.read("cell", "hall", ROW)["answers"]["answers"][0]["place"]["row"].take();
        for (path, open) in
            pages().into_iter().chain(DOWNLOADS.map(|(path, open)| (path.to_owned(), open)))
        {
            let path =
                format!("{}?{ROW}&row={row}", path.replace(":name", "hall").replace(":id", "hall"));
            check(&path, open, client.get(&path));
        }
    }
    let seen = |at: usize| {
        Vec::from_iter(
            visitors[at]
                .1
                .call("reports", json!({}))
                .as_array()
                .unwrap()
                .iter()
                .map(|own| own["id"].to_string()),
        )
    };
    assert_eq!([seen(3), seen(4)], [[r#""spring""#], [r#""hall""#]]);
    assert_eq!(seen(5).len(), 3);
}

#[test]
fn a_token_leaves_the_address_and_is_stored_only_as_a_hash() {
    let (lab, _server, owner) = site();
    let link = owner.invite("Mentor", Some("hall"));
    let token = link.split_once("token=").unwrap().1;
    let mut mentor = Client::stranger(&link);
    assert_eq!(mentor.open(&format!("{link}0")).status(), 401);
    let response = mentor.open(&format!(
        "//{}//reports/hall?version=1&token={token}&x=a%26b",
        owner.address.authority()
    ));
    assert_eq!(response.headers()[header::LOCATION], "/reports/hall?version=1&x=a%26b");
    let cookie = response.headers()[header::SET_COOKIE].to_str().unwrap();
    assert!(
        cookie.contains("HttpOnly")
            && cookie.contains("SameSite=Lax")
            && !cookie.contains("Secure")
    );
    let page = mentor.get("/reports/hall");
    assert_eq!(page.headers()[header::CACHE_CONTROL], "no-store");
    assert!(!page.text().unwrap().contains(token));
    let links = owner.call("links", json!({}));
    assert!(links[0]["opened_at"].is_string() && !links.to_string().contains(token));
    for token in [token, owner.cookie.split_once('=').unwrap().1] {
        assert!(
            lab.files("data")
                .values()
                .all(|file| !file.windows(token.len()).any(|bytes| bytes == token.as_bytes()))
        );
    }

    // One mentor's links add up. Anyone else's takes their place, and leaves nothing of them behind.
    let may_read = |client: &Client| {
        ["hall", "spring"].map(|id| client.get(&format!("/reports/{id}")).status().as_u16())
    };
    mentor.open(&owner.invite("mentor", Some("spring")));
    assert_eq!(may_read(&mentor), [200, 200]);
    owner.call("revoke", json!({"link": links[0]["id"]}));
    assert_eq!(may_read(&mentor), [403, 200]);
    let mut shared = Client::signed_in(&owner.invite("Researcher", None));
    let before = shared.cookie.clone();
    shared.open(&owner.invite("Researcher", Some("hall")));
    assert!(
        may_read(&shared) == [200, 403]
            && !shared.cookie.contains(before.split_once('=').unwrap().1)
    );
}

#[test]
fn other_origins_and_host_names_are_refused_and_a_proxys_is_not() {
    let lab = Lab::new();
    let (_server, printed) = lab.serve("serve");
    let owner = Client::signed_in(&printed);
    let own = owner.address.origin().ascii_serialization();
    let status = |client: &Client, headers: &[(&str, &str)]| {
        let request = headers.iter().fold(client.calling("studies"), |request, (name, value)| {
            request.header(*name, *value)
        });
        request.json(&json!({})).send().unwrap().status().as_u16()
    };
    for (headers, expected) in [
        (&[("origin", &*own), ("sec-fetch-site", "same-origin")][..], 200),
        (&[("host", "localhost:9000"), ("origin", "http://localhost:9000")], 200),
        (&[("origin", "http://127.0.0.1:1")], 403),
        (&[("origin", "null")], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        (&[("host", "other.example"), ("origin", "http://other.example")], 403),
        (&[("host", "localhost.other.example")], 403),
        (&[("host", "192.0.2.1")], 403),
    ] {
        assert_eq!(status(&owner, headers), expected, "{headers:?}");
    }
    let from_elsewhere = |kind: &str| {
        owner
            .request(Method::GET, "/")
            .header("sec-fetch-site", "cross-site")
            .header("sec-fetch-dest", kind)
            .send()
            .unwrap()
            .status()
    };
    assert_eq!(
        [from_elsewhere("document"), from_elsewhere("image"), from_elsewhere("iframe")],
        [200, 403, 403]
    );
    assert_eq!(
        owner
            .request(Method::GET, &printed)
            .header("host", "other.example")
            .send()
            .unwrap()
            .status(),
        403
    );

    // A proxy that ends TLS passes the public name on to the same port.
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (_server, printed) =
        lab.serve(&format!("serve --url https://Lab.example:443/ --addr {port}"));
    let local = printed.replace("https://lab.example", &format!("http://{port}"));
    assert_ne!(local, printed);
    let mut behind = Client::stranger(&local);
    assert!(behind.open(&local).headers()[header::SET_COOKIE].to_str().unwrap().contains("Secure"));
    assert_eq!(status(&behind, &[("host", "lab.example"), ("origin", "https://lab.example")]), 200);
    assert_eq!(
        status(&behind, &[("host", "lab.example"), ("origin", "https://other.example")]),
        403
    );
    assert!(behind.invite("Researcher", None).starts_with("https://lab.example/?token="));
    assert!(
        lab.fails("serve --url lab.example/spillway", 2)
            .contains("a scheme and a host with no path")
    );
}
