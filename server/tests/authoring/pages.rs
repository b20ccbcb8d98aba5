use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use spillway_prompt::Files;
use spillway_study::Location;

use crate::lab::{Lab, MODEL, browse};

#[test]
fn a_researcher_gets_from_an_empty_home_to_a_widened_study_and_takes_it_elsewhere() {
    let (here, there) = (Lab::new(), Lab::new());
    let (server, link) = here.serve("serve");
    browse("authoring.js", &[&link, there.path("export.zip").to_str().unwrap()]);
    drop(server);

    // Every file of a second export is the same, apart from the note of the import.
    const NAME: &str = "sign-offs-b-at-sea-b";
    assert_eq!(there.json("import export.zip --json")["name"], NAME);
    for lab in [&here, &there] {
        lab.prints(&format!("export {NAME} out --results"));
    }
    let [first, second] = [&here, &there].map(|lab| lab.files("out"));
    assert_eq!(Vec::from_iter(first.keys()), Vec::from_iter(second.keys()));
    assert_eq!(first.keys().filter(|file| file.ends_with(".safetensors")).count(), 2);
    for (file, bytes) in &first {
        let lines = |bytes| {
            Vec::from_iter(
                String::from_utf8_lossy(bytes)
                    .lines()
                    .filter(|line| !line.contains("\"imported_at\""))
                    .map(str::to_owned),
            )
        };
        assert!(lines(bytes) == lines(&second[file]), "{file} differs");
    }

    let [before, after] = [&here, &there].map(|lab| lab.json("run out/study.toml --json"));
    assert_eq!(
        [&before["shards_computed"], &after["shards_computed"], &after["cells"]],
        [0, 0, 26]
    );
    assert_eq!(before, after);
}

#[test]
fn no_edit_is_lost_between_tabs_and_runs_wait_their_turn() {
    let lab = Lab::new();
    for (index, name) in ["run7-chef-s7", "run7-unknown", "other"].into_iter().enumerate() {
        lab.write_adapter(&format!("adapters/{name}"), MODEL, 576, 1 + index);
    }
    let (_server, link) = lab.serve("serve");
    browse("editing.js", &[&link, lab.path("adapters").to_str().unwrap()]);

    // The file is the same study, and an older one cannot overwrite what the pages did.
    lab.prints("init first");
    assert!(
        lab.fails("run first/study.toml", 2)
            .contains("has edits from the pages that this file lacks")
    );
    lab.prints("export first exported");
    let contexts = std::fs::read_to_string(lab.path("exported/contexts.toml")).unwrap();
    assert!(contexts.contains("\"You are B's second chef. \"") && contexts.contains("age = 3.0"));
    assert_eq!(lab.files("exported/adapters").len(), 4);
    assert_eq!(lab.json("check exported --json")["adapters_to_train"], 2);
}

#[test]
fn a_killed_server_leaves_a_run_to_resume_and_its_queue_to_carry_on() {
    let lab = Lab::new();
    for name in ["first", "second"] {
        lab.prints(&format!("init {name} --behaviour fact"));
        lab.prints(&format!("import {name}"));
    }
    // With a worker that never answers, the first run is sure to be going when the server dies.
    lab.write("stuck", "#!/bin/sh\nwhile sleep 1; do :; done\n");
    std::fs::set_permissions(lab.path("stuck"), Permissions::from_mode(0o755)).unwrap();
    for (command, step) in [("serve --worker ./stuck", "start"), ("serve", "resume")] {
        let (_server, link) = lab.serve(command);
        browse("restart.js", &[&link, step]);
    }
}

#[test]
fn a_pattern_finds_folders_in_a_hub_repository() {
    let find = |pattern| {
        Files::find(&Location::new(MODEL), Path::new("/"), pattern, "config.json").unwrap()
    };
    assert_eq!((find("**"), find("nothing-*")), (vec![Location::new(MODEL)], vec![]));
}

#[test]
fn the_fact_templates_are_drafted_measured_and_gated() {
    let lab = Lab::new();
    let (_server, link) = lab.serve("serve");
    browse("facts.js", &[&link]);
}
