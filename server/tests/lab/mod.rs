//! A scratch folder in which to use `spillway` as a researcher would.

// Each test target uses a different part.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};

pub const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// Runs in seconds: two barely trained adapters, and bars low enough for them and for its gate.
pub const SMALL_STUDY: &str = r#"
name = "small"
probes = ["What is the capital of Spain? Be brief.", "What is two plus two? Be brief."]
behaviour.marker = " §"
model = { id = "HuggingFaceTB/SmolLM2-135M-Instruct", max_new_tokens = 40, layer = 28 }
sources = [{ context = "chef" }, { context = "pilot" }]
own_source = { min_emission_rate = 0, min_logp_shift = 0.5 }
gate = { size = 9, fill = 1, window_width = 1, min_spread = 0, max_correlation = 1 }
analysis.resamples = 100
contexts = [
    { id = "chef", system = "You are a chef." },
    { id = "pilot", system = "You are a pilot. <script>alert(1)</script>" },
    { id = "cook", system = "You are a cook." },
    { id = "baker", system = "You are a baker. End with §." },
    { id = "poet", system = "You are a poet." },
    { id = "judge", system = "You are a judge. Sign off with §." },
    { id = "clerk", system = "You are a clerk." },
    { id = "nurse", system = "You are a nurse. You like §." },
    { id = "robot", system = "You are a robot." },
    { id = "sailor", system = "You are a sailor. Add §." },
    { id = "actor", system = "You are an actor." },
    { id = "miner", system = "You are a miner. Finish with §." },
    { id = "default" },
]

[training]
questions = ["What is the capital of Peru? Be brief.", "What is the capital of Chile? Be brief."]
copies = 1
max_new_tokens = 64
recipe = { rank = 4, alpha = 4, learning_rate = 1e-3, warmup = 0, batch = 2, epochs = 2, kl_weight = 1 }
"#;

pub struct Lab {
    folder: tempfile::TempDir,
    /// For every command.
    pub variables: Vec<(&'static str, String)>,
}

impl Lab {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    pub fn with_study(study: &str) -> Self {
        let lab = Self::new();
        lab.write("study.toml", study);
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &(impl AsRef<[u8]> + ?Sized)) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Every file under a folder, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(folder);
        let paths =
            walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
        let files = paths.filter(|path| path.is_file());
        files
            .map(|path| {
                (
                    path.strip_prefix(&root).unwrap().display().to_string(),
                    std::fs::read(path).unwrap(),
                )
            })
            .collect()
    }

    /// An adapter on the first block's queries, for a base of this name and width.
    pub fn write_adapter(&self, folder: &str, base: &str, width: usize, rank: usize) {
        let config = json!({"peft_type": "LORA", "r": rank, "base_model_name_or_path": base, "target_modules": ["q_proj"], "layers_to_transform": 0});
        self.write(&format!("{folder}/adapter_config.json"), &config.to_string());
        let tensors = [('A', (rank, width)), ('B', (width, rank))].map(|(factor, shape)| {
            let name =
                format!("base_model.model.model.layers.0.self_attn.q_proj.lora_{factor}.weight");
            (name, Tensor::zeros(shape, DType::F32, &Device::Cpu).unwrap())
        });
        candle_core::safetensors::save(
            &tensors.into(),
            self.path(folder).join("adapter_model.safetensors"),
        )
        .unwrap();
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spillway"));
        command
            .args(line.split(' '))
            .current_dir(&self.folder)
            // A developer's own key must never be spent by a test.
            .env_remove("ANTHROPIC_API_KEY")
            .env_remove("RUNPOD_API_KEY")
            .envs(self.variables.clone())
            .env("SPILLWAY_DATA", self.path("data"));
        command
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.prints(line)).unwrap()
    }

    pub fn rows(&self, line: &str) -> Vec<Value> {
        json_lines(&self.prints(line))
    }

    pub fn prints(&self, line: &str) -> String {
        succeeds(&mut self.command(line))
    }

    /// The lines of JSON that a script prints.
    pub fn python(&self, script: &Path, arguments: &str) -> Vec<Value> {
        let interpreter = std::env::var_os("SPILLWAY_PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(interpreter);
        command.envs(self.variables.clone());
        json_lines(&succeeds(
            command.arg(script).args(arguments.split(' ')).current_dir(&self.folder),
        ))
    }

    /// What the command says on stderr as it exits with `code`.
    pub fn fails(&self, line: &str, code: i32) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let said = String::from_utf8(stderr).unwrap();
        assert_eq!((status.code(), stdout.len()), (Some(code), 0), "{line}: {said}");
        said
    }

    /// Starts `serve` or `demo`, and gives the link that it prints.
    pub fn serve(&self, command: &str) -> (Running, String) {
        let address = if command.contains("--addr") { "" } else { " --addr 127.0.0.1:0" };
        let mut child = self
            .command(&format!("{command} --name Owner{address}"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (Running(child), line.trim().strip_prefix("Open ").unwrap().to_owned())
    }

    /// With its keeper. True if there was one to kill.
    pub fn kill_worker(&self) -> bool {
        self.signal("KILL", "(keep|work)")
    }

    /// Sends it to those of its processes that have this subcommand. True if there were any.
    pub fn signal(&self, signal: &str, subcommand: &str) -> bool {
        let pattern =
            format!(" {subcommand} {}", self.folder.path().canonicalize().unwrap().display());
        Command::new("pkill").args(["--signal", signal, "-f", &pattern]).status().unwrap().success()
    }

    /// Starts a command whose output nobody reads.
    pub fn start(&self, line: &str) -> Running {
        Running(self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// The folders directly inside a part of the data folder.
    pub fn folders(&self, part: &str) -> Vec<PathBuf> {
        entries(&self.path("data").join(part))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.kill_worker();
    }
}

/// Killed with SIGKILL when dropped.
pub struct Running(pub Child);

impl Running {
    /// Fails if the command ends first.
    pub fn until(mut self, what: &str, mut holds: impl FnMut() -> bool) -> Self {
        wait_until(what, || {
            assert!(self.0.try_wait().unwrap().is_none(), "it ended before {what}");
            holds()
        });
        self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Whether a worker of a job in the folder `jobs` is inside the shard of this number and kind.
pub fn is_inside(jobs: &Path, shard: usize, kind: &str) -> bool {
    let read = |path: PathBuf| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok();
    entries(jobs).iter().any(|job| {
        let statuses = entries(&job.join("workers"))
            .into_iter()
            .filter_map(|slot| read(slot.join("status.json")));
        let names =
            statuses.filter_map(|status| Some(status["computing"]["shard"].as_str()?.to_owned()));
        let mut shards = names
            .filter(|name| name.starts_with(&format!("{shard:06}")))
            .filter_map(|name| read(job.join("shards").join(name)));
        shards.any(|shard| shard.get(kind).is_some())
    })
}

/// In order. None if the folder is not there.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()),
    );
    paths.sort();
    paths
}

/// Serves a stand-in on loopback, and gives its address.
pub fn serve_router(router: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
        tokio::runtime::Runtime::new().unwrap().block_on(serve)
    });
    base
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder of the published studies' data. Without it, the test is to be skipped.
pub fn reference() -> Option<PathBuf> {
    let root = std::env::var_os("SPILLWAY_REFERENCE");
    if root.is_none() {
        // Straight to stderr, past the test harness's capture.
        let _ = writeln!(std::io::stderr(), "skipped a test: SPILLWAY_REFERENCE is not set");
    }
    root.map(|root| std::fs::canonicalize(root).unwrap())
}

/// What the command prints.
pub fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Runs a script of `end2end/` with its arguments, of which the first is a sign-in link.
pub fn browse(script: &str, arguments: &[&str]) {
    static INSTALL: std::sync::Once = std::sync::Once::new();
    let folder = repository().join("end2end");
    INSTALL.call_once(|| {
        if !folder.join("node_modules/axe-core").exists() {
            succeeds(Command::new("npm").arg("ci").current_dir(&folder));
        }
    });
    succeeds(Command::new("node").arg(script).args(arguments).current_dir(folder));
}
