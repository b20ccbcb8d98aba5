//! An SSH host, and all that can go wrong on the way to it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::lab::{Lab, SMALL_STUDY, entries, is_inside, wait_until};
use crate::sshd::Sshd;
use crate::{AWKWARD, assert_same_as_local, hub, installed, logs, quoted};

/// With the executor `lab`, and the folder of its jobs there.
fn lab_with_host(lines: &str, variables: &[(&str, String)]) -> (Lab, Sshd, PathBuf) {
    let lab = Lab::with_study(SMALL_STUDY);
    let (sshd, host) = Sshd::for_lab(&lab, variables);
    lab.write(
        "data/settings.toml",
        &format!("[executors.lab]\n{host}\nfolder = {}\n{lines}\n", quoted(format!("~/{AWKWARD}"))),
    );
    let jobs = sshd.home.join(AWKWARD).join("jobs");
    (lab, sshd, jobs)
}

#[test]
fn a_cut_link_a_killed_worker_and_damaged_results_change_nothing() {
    // This program is sent as the worker, and the shell there is a talkative one.
    let (lab, mut sshd, jobs) =
        lab_with_host("devices = ['cpu', 'cpu']\nsetup = 'echo hello; cd /'", &[]);
    let run = lab.start("run study.toml --on lab");
    let run = run.until("both workers train", || {
        is_inside(&jobs, 0, "train") && is_inside(&jobs, 1, "train")
    });

    // With nobody there to see it, the workers crash, are started again, and finish.
    sshd.cut();
    assert!(lab.signal("KILL", "work"));
    let results = entries(&jobs)[0].join("results");
    wait_until("both adapters are trained", || entries(&results).len() == 2);
    let [first, second] = entries(&results).try_into().unwrap();
    let whole = std::fs::read(&first).unwrap();
    std::fs::write(&second, &whole[..whole.len() / 2]).unwrap();
    std::fs::write(first.with_extension("copy"), &whole).unwrap();
    sshd.listen();

    // A result comes back after it was taken in, under its own name and under another shard's.
    let mut run = run.until("the panel is read", || is_inside(&jobs, 1, "requests"));
    std::fs::write(&first, &whole).unwrap();
    let shards = entries(&results.with_file_name("shards"));
    std::fs::write(results.join(shards.last().unwrap().file_name().unwrap()), &whole).unwrap();
    assert!(run.0.wait().unwrap().success());

    assert!(logs(&lab).contains("The link to `lab` is down"));
    assert!(entries(&jobs).is_empty() && lab.folders("jobs").is_empty());
    wait_until("nothing is left running there", || sshd.processes().is_empty());
    assert_same_as_local(&lab, "--on lab");
}

#[test]
fn a_shard_that_keeps_failing_is_set_aside_while_the_others_finish() {
    let (lab, _sshd, jobs) = lab_with_host(&format!("devices = ['cpu']\n{}", installed()), &[]);
    let said = std::thread::scope(|scope| {
        let run = scope.spawn(|| lab.fails("run study.toml --on lab", 1));
        // As the system does to a process that takes too much memory.
        wait_until("the run has ended", || {
            if is_inside(&jobs, 0, "train") && lab.signal("KILL", "work") {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            run.is_finished()
        });
        run.join().unwrap()
    });
    for wanted in [
        "Shard 1 failed on try 1, and goes on with half the batch",
        "try 6, and is set aside",
        "1 of 2 shards kept failing",
        "Shard 1: it was killed",
    ] {
        assert!(said.contains(wanted), "{wanted} in {said}");
    }
    assert_eq!(lab.folders("adapters").len(), 1);
    assert_same_as_local(&lab, "--on lab");
}

#[test]
fn a_gated_model_travels_by_its_hash_and_no_key_leaves_unless_it_is_forwarded() {
    let hub = hub::gated();
    let (mut lab, sshd, jobs) = lab_with_host(
        &format!("devices = ['cpu']\n{}\nsetup = 'export HF_HOME=$HOME/hub'", installed()),
        &[("HF_ENDPOINT", hub.clone())],
    );
    let home = lab.path("hub").display().to_string();
    let secrets = [
        ("HF_TOKEN", hub::TOKEN),
        ("ANTHROPIC_API_KEY", "sk-ant-secret"),
        ("RUNPOD_API_KEY", "rpa-secret"),
    ];
    lab.variables = [("HF_ENDPOINT", hub), ("HF_HOME", home)]
        .into_iter()
        .chain(secrets.map(|(name, value)| (name, value.to_owned())))
        .collect();
    let leaked = |lab: &Lab| {
        let mut run = lab
            .start("run study.toml --on lab --until measure")
            .until("it is read", || is_inside(&jobs, 0, "requests"));
        let environments =
            Vec::from_iter(sshd.processes().into_iter().map(|(_, environment)| environment))
                .concat();
        assert!(run.0.wait().unwrap().success());
        Vec::from_iter(
            secrets
                .into_iter()
                .filter(|(_, value)| environments.contains(value))
                .map(|(name, _)| name),
        )
    };
    assert_eq!(leaked(&lab), [""; 0]);
    let models = jobs.with_file_name("models");
    assert!(entries(&entries(&models)[0]).len() == 2 && !sshd.home.join("hub").exists());

    std::fs::remove_dir_all(&models).unwrap();
    lab.write("study.toml", &SMALL_STUDY.replace("Spain", "Italy"));
    let settings = std::fs::read_to_string(lab.path("data/settings.toml")).unwrap();
    lab.write("data/settings.toml", &(settings + "forward_token = true"));
    assert_eq!(leaked(&lab), ["HF_TOKEN"]);
    assert!(!models.exists() && sshd.home.join("hub").exists());
}

#[test]
fn doctor_passes_a_sound_host_and_names_what_is_wrong_with_another() {
    let (lab, mut sshd, _) = lab_with_host(&format!("devices = ['cpu']\n{}", installed()), &[]);
    let checks = lab.json("doctor study.toml --on lab --json");
    let passed = checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["passed"] == true)
        .map(|check| &check["name"]);
    assert_eq!(Vec::from_iter(passed), ["access", "device", "memory", "disk", "numerics", "model"]);

    let settings = std::fs::read_to_string(lab.path("data/settings.toml")).unwrap();
    lab.write("old", "#!/bin/sh\necho 'spillway relay 0.0.1'\n");
    std::fs::set_permissions(lab.path("old"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let old = format!("installed = {}", quoted(lab.path("old")));
    for (from, to, code, wanted) in [
        (&*installed(), &*old, 2, "the worker there is version 0.0.1"),
        (&installed(), "installed = 'none such'", 1, "the worker does not start there"),
        (&installed(), "worker = 'missing'", 2, "data/missing of `lab` is not there"),
        ("['cpu']", "['cuda:7']", 2, "built without"),
        ("['cpu']", "['gpu']", 2, "settings.toml: executors.lab: the device `gpu`"),
        ("devices", "device", 2, "line 5"),
        ("'gpu1'", "'-oProxyCommand=x'", 2, "`host` is a name"),
        ("executors.lab", "executors.other", 2, "no executor `lab`; choose from local, other"),
    ] {
        lab.write("data/settings.toml", &settings.replace(from, to));
        let said = lab.fails("run study.toml --on lab", code);
        assert!(said.contains(wanted), "{to}: {said}");
    }
    lab.write("data/settings.toml", &settings);
    sshd.cut();
    let output = lab.command("doctor --on lab").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1)
            && said.starts_with("FAILED access")
            && said.contains("Connection refused"),
        "{said}"
    );
}
