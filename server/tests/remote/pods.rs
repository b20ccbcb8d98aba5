//! Whatever goes wrong, no pod is left, no finished shard is lost, and none is counted twice.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::lab::{Lab, Running, SMALL_STUDY, browse, entries, is_inside, succeeds, wait_until};
use crate::runpod::{KEY, RunPod, Twist};
use crate::{assert_same_as_local, installed, logs};

const RUN: &str = "run study.toml --on pod";

/// A lab whose executor `pod` rents from the stand-in, at a tenth of a cent a second.
struct Renter {
    lab: Lab,
    runpod: RunPod,
}

impl Renter {
    fn new(keys: &str, twists: &[Twist]) -> Self {
        let mut lab = Lab::with_study(SMALL_STUDY);
        let runpod = RunPod::start(&mut lab);
        runpod.account().twists.extend(twists);
        let renter = Self { lab, runpod };
        renter.set(keys);
        renter
    }

    fn set(&self, keys: &str) {
        // A developer's own config must not send it anywhere else.
        let lines =
            format!("{}\ndevices = ['cpu']\nssh_options = ['-F', '/dev/null']", installed());
        let settings = format!(
            "[executors.pod]\n{lines}\nrunpod = {{ {keys} }}\n[executors.brief]\n{lines}\nidle_minutes = 0.05\nrunpod = {{}}"
        );
        self.lab.write("data/settings.toml", &settings);
    }

    /// On the pod that was the nth to be made.
    fn jobs(&self, pod: usize) -> PathBuf {
        self.lab.path(&format!("pods/pod{pod}/.cache/spillway/jobs"))
    }

    /// How many were made, and how many of those are billing.
    fn pods(&self) -> [usize; 2] {
        let account = self.runpod.account();
        [account.pods.len() - 1, account.billing()]
    }

    fn standings(&self) -> Vec<String> {
        let pods = self.lab.json("pods --json");
        pods.as_array()
            .unwrap()
            .iter()
            .map(|pod| pod["standing"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Renter {
    fn drop(&mut self) {
        self.runpod.account().pods.clear();
    }
}

#[test]
fn no_capacity_and_errors_on_create_leave_no_pod() {
    let renter @ Renter { lab, runpod } =
        &Renter::new("", &[Twist::NoCapacity, Twist::RateLimit, Twist::Error { made: true }]);
    assert!(
        lab.prints("check study.toml --on pod --gpus 4").contains(
            "4 × NVIDIA H100 80GB HBM3 at $14.40 an hour, ended at $25.00 or after 4.0 h"
        )
    );
    assert!(lab.fails(&format!("{RUN} --gpus 5"), 2).contains("4 × NVIDIA H100 80GB HBM3 at most"));
    assert!(lab.fails(&format!("{RUN} --gpu H100"), 2).contains("it has: NVIDIA A40, NVIDIA H100"));
    assert!(lab.fails(RUN, 1).contains("no longer any instances available"));
    assert_eq!(renter.pods(), [0, 0]);

    // The pod that was made after all is found by its name, and serves every stage.
    assert_same_as_local(lab, "--on pod");
    assert_eq!((renter.pods(), runpod.account().orders.len()), ([1, 0], 3));
    assert_eq!(renter.standings(), ["refused", "ended with its command"]);
    assert!(!logs(lab).contains("cannot end itself"));
    let has_key = |file: &Vec<u8>| file.windows(KEY.len()).any(|bytes| bytes == KEY.as_bytes());
    assert!(!lab.files("data").values().any(has_key));

    // With all cached, nothing is rented.
    lab.prints(RUN);
    assert_eq!(runpod.account().orders.len(), 3);
}

#[test]
fn a_pod_that_never_gets_ready_or_dies_is_replaced_but_not_for_ever() {
    let renter @ Renter { lab, runpod } = &Renter::new(
        "ready_minutes = 0.01",
        &[Twist::Stuck, Twist::Error { made: false }, Twist::Stuck],
    );
    let said = lab.fails(RUN, 1);
    assert!(
        said.contains("3 pods were given up") && said.contains("provisioning and has no address"),
        "{said}"
    );
    assert_eq!(renter.pods(), [2, 0]);

    renter.set("");
    let mut run = lab.start(RUN).until("an adapter is home", || {
        lab.folders("adapters").len() == 1 && is_inside(&renter.jobs(3), 1, "train")
    });
    runpod.account().pods[3].die();
    let mut trained_again = false;
    wait_until("the run has ended", || {
        trained_again |= is_inside(&renter.jobs(4), 0, "train");
        run.0.try_wait().unwrap().is_some()
    });
    assert!(run.0.wait().unwrap().success() && !trained_again && logs(lab).contains("is given up"));
    assert_eq!(renter.pods(), [4, 0]);
    assert_same_as_local(lab, "");
}

#[test]
fn the_cap_ends_a_pod_from_home_and_from_within() {
    // Ten seconds' worth, and a worker that hangs.
    let renter @ Renter { lab, runpod } = &Renter::new("max_dollars = 0.01", &[]);
    let said = std::thread::scope(|scope| {
        let run = scope.spawn(|| lab.fails(RUN, 1));
        wait_until("the run has ended", || (lab.signal("STOP", "work"), run.is_finished()).1);
        run.join().unwrap()
    });
    assert!(said.contains("the cap on pods is reached"), "{said}");
    assert_eq!((renter.pods(), renter.standings()), ([1, 0], vec!["ended at its cap".to_owned()]));

    // Home is killed, and never comes back.
    renter.set("max_hours = 0.003");
    drop(lab.start(RUN).until("the pod has work", || !entries(&renter.jobs(2)).is_empty()));
    wait_until("the pod has gone", || renter.pods() == [2, 0]);
    assert!(runpod.account().pods[2].ended_itself);

    renter.set("");
    assert_same_as_local(lab, "--on pod");
    assert_eq!(renter.pods(), [3, 0]);
    assert_eq!(renter.standings()[1], "ended at its cap");
}

#[test]
fn a_process_killed_at_each_step_leaves_its_pod_to_the_next() {
    let renter @ Renter { lab, runpod } = &Renter::new(
        "ready_minutes = 1",
        &[Twist::Silence { made: false }, Twist::Silence { made: true }],
    );
    // While its order is on the way, and once the pod is made but it has not heard.
    for orders in [1, 2] {
        drop(
            lab.start(RUN).until("a pod is asked for", || runpod.account().orders.len() == orders),
        );
    }
    // While the pod boots.
    drop(lab.start(RUN).until("the pod is found", || lab.json("pods --json")[1]["dollars"] != 0.0));
    runpod.account().boot(1);

    // While it trains. The pod goes on alone, and all that it finishes is fetched before it is stopped.
    let jobs = renter.jobs(1);
    drop(lab.start(RUN).until("both adapters are sent", || {
        is_inside(&jobs, 0, "train") && entries(&entries(&jobs)[0].join("shards")).len() == 2
    }));
    wait_until("both are trained", || entries(&entries(&jobs)[0].join("results")).len() == 2);
    assert_eq!((renter.pods(), runpod.account().orders.len()), ([1, 1], 2));
    // And while it terminates the pod.
    runpod.account().stalled_deletes = Some(0);
    drop(
        lab.start("pods --stop")
            .until("it is told to go", || runpod.account().stalled_deletes == Some(1)),
    );
    assert_eq!(entries(&lab.folders("jobs")[0].join("results")).len(), 2);
    runpod.account().stalled_deletes = None;
    let (server, _) = lab.serve("serve");
    drop(server.until("the pod has gone", || renter.pods() == [1, 0]));

    // Ctrl-C leaves nothing billing.
    let mut trained_again = false;
    let mut run = lab.start(RUN).until("the adapters are read", || {
        trained_again |= is_inside(&renter.jobs(2), 0, "train");
        is_inside(&renter.jobs(2), 0, "requests")
    });
    succeeds(Command::new("kill").args(["-INT", &run.0.id().to_string()]));
    assert!(!run.0.wait().unwrap().success() && !trained_again);
    assert_eq!(renter.pods(), [2, 0]);
    assert_same_as_local(lab, "");
}

#[test]
fn a_researcher_picks_a_pod_sees_it_bill_on_every_page_and_stops_it() {
    let renter @ Renter { lab, runpod } = &Renter::new("", &[]);
    lab.prints("import study.toml");
    let (_server, link) = lab.serve("serve");
    browse("pods.js", &[&link]);
    assert_eq!(
        runpod.account().orders[0]["gpu"],
        serde_json::json!({"id": "NVIDIA A40", "count": 2, "minCudaVersion": "13.0"})
    );
    assert_eq!(
        (renter.pods(), renter.standings()),
        ([2, 0], ["stopped", "ended when idle"].map(str::to_owned).into())
    );
}

#[test]
fn a_pod_that_runpod_hides_or_that_home_walks_away_from_is_still_ended() {
    let twists = [Twist::Error { made: true }, Twist::Stuck, Twist::Stuck, Twist::Stuck];
    let renter @ Renter { lab, runpod } = &Renter::new("", &twists);
    let signal = |name: &str, run: &mut Running| {
        succeeds(Command::new("kill").args([name, &run.0.id().to_string()]));
        assert_eq!(run.0.wait().unwrap().code(), Some(130));
    };
    // It is made despite an error, and is listed only later. No other is ordered meanwhile.
    runpod.account().reads_fail = Some(404);
    let mut run =
        lab.start(&format!("{RUN} --until measure")).until("it is made", || renter.pods()[0] == 1);
    std::thread::sleep(std::time::Duration::from_secs(5));
    runpod.account().reads_fail = None;
    assert!(run.0.wait().unwrap().success());
    assert_eq!(renter.pods(), [1, 0]);

    // The terminal is closed, nobody reads what is printed, and RunPod answers only a DELETE.
    let mut run = Running(lab.command(RUN).stderr(Stdio::piped()).spawn().unwrap());
    drop(run.0.stderr.take());
    let mut run = run.until("it is made", || renter.pods()[0] == 2);
    runpod.account().reads_fail = Some(500);
    signal("-HUP", &mut run);
    assert_eq!(renter.pods(), [2, 0]);
    runpod.account().reads_fail = None;

    // The settings change while a killed run's pod is up. It goes before the next comes.
    drop(lab.start(RUN).until("it is made", || renter.pods()[0] == 3));
    renter.set("max_dollars = 20");
    let mut run = lab.start(RUN).until("another is made", || renter.pods()[0] == 4);
    assert_eq!(renter.pods(), [4, 1]);
    signal("-TERM", &mut run);
    assert_eq!(renter.pods(), [4, 0]);
}
