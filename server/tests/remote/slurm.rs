//! A real Slurm of one node, on loopback.

use std::process::{Command, Stdio};

use crate::lab::{Lab, Running, SMALL_STUDY, browse, entries, is_inside, succeeds, wait_until};
use crate::sshd::{Sshd, free_port};
use crate::{AWKWARD, assert_same_as_local, installed, quoted};

struct Slurm {
    folder: tempfile::TempDir,
    _daemons: Vec<Running>,
}

impl Slurm {
    fn start() -> Self {
        let mut slurm = Self { folder: tempfile::tempdir().unwrap(), _daemons: Vec::new() };
        let (at, host) = (
            slurm.folder.path().display().to_string(),
            succeeds(Command::new("hostname").arg("-s")),
        );
        let (host, [controller, node]) = (host.trim(), [free_port(), free_port()]);
        let config = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmUser=root\nAuthInfo=socket={at}/munge,cred_expire=5\n\
             StateSaveLocation={at}/state\nSlurmdSpoolDir={at}/spool\nSlurmctldPidFile={at}/controller\nSlurmdPidFile={at}/node\n\
             ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n\
             SchedulerParameters=batch_sched_delay=0,sched_interval=1\nSlurmdParameters=config_overrides\n\
             NodeName={host} NodeAddr=127.0.0.1 CPUs=2\nPartitionName=main Nodes=ALL\n"
        );
        std::fs::write(slurm.config().1, config).unwrap();
        succeeds(&mut slurm.command(&format!("mungekey --create --keyfile={at}/key")));
        let munge = format!(
            "munged --foreground --force --key-file={at}/key --socket={at}/munge --pid-file={at}/munged --seed-file={at}/seed"
        );
        for line in [&*munge, "slurmctld -D", "slurmd -D"] {
            let daemon = Running(
                slurm.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
            );
            slurm
                ._daemons
                .push(daemon.until("munge listens", || slurm.folder.path().join("munge").exists()));
        }
        wait_until("the node is up", || {
            slurm.command("sinfo --noheader --format=%t").output().unwrap().stdout == b"idle\n"
        });
        slurm
    }

    fn config(&self) -> (&'static str, String) {
        ("SLURM_CONF", self.folder.path().join("slurm.conf").display().to_string())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(line.split(' ').next().unwrap());
        command.args(line.split(' ').skip(1)).envs([self.config()]).current_dir(&self.folder);
        command
    }

    fn tasks(&self, state: &str) -> Vec<String> {
        let listed = succeeds(
            &mut self.command(&format!("squeue --noheader --array --format=%i --states={state}")),
        );
        listed.lines().map(str::to_owned).collect()
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn requeued_and_cancelled_tasks_change_nothing_here_or_through_a_login_node() {
    let (slurm, mut lab) = (Slurm::start(), Lab::with_study(SMALL_STUDY));
    let (_sshd, host) = Sshd::for_lab(&lab, &[slurm.config()]);
    let (shared, jobs) = (quoted(lab.path(AWKWARD)), lab.path(AWKWARD).join("jobs"));
    let cluster = |name: &str, lines: &str, partition: &str, tasks: usize| {
        format!(
            "[executors.{name}]\nfolder = {shared}\n{lines}\nslurm = {{ partition = {}, tasks = {tasks}, gres = '', time = '20' }}\n",
            quoted(partition)
        )
    };
    let settings = [
        cluster("here", &installed(), "main", 1),
        cluster("login", &host, "main", 2),
        cluster("wrong", &installed(), AWKWARD, 1),
    ];
    lab.write("data/settings.toml", &settings.concat());
    lab.variables = vec![slurm.config()];
    let said = lab.fails("run study.toml --on wrong", 1);
    assert!(said.contains("Slurm refused the job") && said.contains(AWKWARD), "{said}");

    // Slurm takes the task away in the middle of its shard, and gives it back.
    let run = lab.start("run study.toml --on here --until implant");
    let run = run.until("an adapter trains", || is_inside(&jobs, 0, "train"));
    let tasks = slurm.tasks("running");
    succeeds(&mut slurm.command(&format!("scontrol requeue {}", tasks.join(","))));
    let run = run.until("it waits", || slurm.tasks("pending") == tasks);
    let mut run = run.until("it runs again", || slurm.tasks("running") == tasks);
    assert!(run.0.wait().unwrap().success());
    wait_until("no task is left", || slurm.tasks("pending,running").is_empty());

    // Home is killed while its tasks wait. A new process finds them, and does not add to them.
    let set_partition = |state: &str| {
        succeeds(&mut slurm.command(&format!("scontrol update PartitionName=main State={state}")))
    };
    set_partition("down");
    drop(
        lab.start("run study.toml --on login")
            .until("tasks wait", || slurm.tasks("pending").len() == 2),
    );
    let waiting = slurm.tasks("pending");
    let (server, link) = lab.serve("serve --on login");
    browse("slurm.js", &[&link, "resume"]);
    assert_eq!(slurm.tasks("pending"), waiting);
    browse("slurm.js", &[&link, "cancel"]);
    assert!(slurm.tasks("pending,running").is_empty());
    drop(server);

    set_partition("up");
    assert_same_as_local(&lab, "--on login");
    assert!(entries(&jobs).is_empty());
}
