//! A real sshd on loopback, whose logins have a scratch folder for a home.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::lab::{Lab, Running, succeeds, wait_until};
use crate::quoted;

/// Marks all that is started through it.
const MARK: &str = "SSHD_UNDER_TEST";

pub struct Sshd {
    pub home: PathBuf,
    pub port: u16,
    listener: Option<Running>,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn user() -> String {
    succeeds(Command::new("id").arg("-un")).trim().to_owned()
}

/// Gives the public one.
fn make_keys(path: &Path) -> String {
    succeeds(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(path));
    std::fs::read_to_string(path.with_extension("pub")).unwrap()
}

impl Sshd {
    pub fn start(home: PathBuf, public_key: &str, variables: &[(&str, String)]) -> Self {
        std::fs::create_dir_all(&home).unwrap();
        // Only an sshd that runs as root needs it.
        let _ = std::fs::create_dir_all("/run/sshd");
        make_keys(&home.join("host"));
        std::fs::write(home.join("authorized"), public_key).unwrap();
        let (at, port) = (home.display().to_string(), free_port());
        // Its workers find the hub as the tests do, and share their cache.
        let cache = std::env::home_dir().unwrap().join(".cache/huggingface").display().to_string();
        let is_for_hub = |name: &str| {
            name != "HF_TOKEN"
                && (name.starts_with("HF_")
                    || name.starts_with("SSL_")
                    || name.to_lowercase().ends_with("_proxy"))
        };
        let own = variables.iter().cloned().chain([("HOME", at.clone()), (MARK, at.clone())]);
        let own = own.map(|(name, value)| (name.to_owned(), value));
        // The first of a name counts.
        let all = own
            .chain(std::env::vars().filter(|(name, _)| is_for_hub(name)))
            .chain([("HF_HOME".to_owned(), cache)]);
        let variables = String::from_iter(all.map(|(name, value)| format!(" \"{name}={value}\"")));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/authorized\nPidFile none\nStrictModes no\n\
             UsePAM no\nPasswordAuthentication no\nAcceptEnv *\nSetEnv{variables}\nForceCommand cd && eval \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        std::fs::write(home.join("sshd_config"), config).unwrap();
        let mut sshd = Self { home, port, listener: None };
        sshd.listen();
        sshd
    }

    /// Also gives the lines of an executor that reaches it, through a config of the user's.
    pub fn for_lab(lab: &Lab, variables: &[(&str, String)]) -> (Self, String) {
        let sshd = Self::start(lab.path("host"), &make_keys(&lab.path("key")), variables);
        let (at, port) = (lab.path("").display().to_string(), sshd.port);
        // It would pass on any key that ssh were given.
        let config = format!(
            "Host gpu1\nHostName 127.0.0.1\nPort {port}\nIdentityFile {at}key\nUserKnownHostsFile {at}known\n\
             StrictHostKeyChecking accept-new\nLogLevel ERROR\nSendEnv *_KEY *_TOKEN\n"
        );
        lab.write("ssh_config", &config);
        (sshd, format!("host = 'gpu1'\nssh_options = ['-F', {}]", quoted(lab.path("ssh_config"))))
    }

    pub fn listen(&mut self) {
        let mut command = Command::new("/usr/sbin/sshd");
        command
            .args(["-D", "-f"])
            .arg(self.home.join("sshd_config"))
            .arg("-E")
            .arg(self.home.join("sshd.log"));
        let listener =
            Running(command.stdin(Stdio::null()).spawn().expect("the tests need openssh-server"));
        self.listener = Some(
            listener.until("sshd listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok()),
        );
    }

    /// Drops every connection and takes no new one. What was started through it goes on.
    pub fn cut(&mut self) {
        let Some(listener) = self.listener.take() else { return };
        let children = |parent: &str| {
            String::from_utf8(
                Command::new("pgrep").args(["-P", parent, "sshd"]).output().unwrap().stdout,
            )
            .unwrap()
        };
        let sessions = children(&listener.0.id().to_string());
        let all = Vec::from_iter(sessions.lines().map(children)).concat() + &sessions;
        drop(listener);
        kill(all.lines());
    }

    /// Each process that was started through it, with its environment.
    pub fn processes(&self) -> Vec<(String, String)> {
        let mark = format!("{MARK}={}\0", self.home.display());
        let each = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let environment =
                String::from_utf8_lossy(&std::fs::read(entry.path().join("environ")).ok()?)
                    .into_owned();
            environment
                .contains(&mark)
                .then(|| (entry.file_name().to_string_lossy().into_owned(), environment))
        });
        each.collect()
    }
}

fn kill<'a>(processes: impl Iterator<Item = &'a str>) {
    Command::new("kill")
        .arg("-9")
        .args(processes)
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .status()
        .unwrap();
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut();
        wait_until("its processes have gone", || {
            let left = self.processes();
            kill(left.iter().map(|(id, _)| &**id));
            left.is_empty()
        });
    }
}
