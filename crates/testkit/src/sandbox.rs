//! A scratch home, a project and a model, and the commands that are run in them.

use crate::{Event, Message, Model, Part, Ran, Running, Session, Terminal, poll, wait_for, wait_until};
use host::process::{self, Signal};
use proto::status::{TreeStatus, WorkerStatus};
use serde::de::DeserializeOwned;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Dropping it kills every process that was started in it, and deletes its directory.
pub struct Sandbox {
    pub model: Model,
    pub binary: PathBuf,
    root: PathBuf,
    _directory: tempfile::TempDir,
}

fn json_lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Sandbox {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        // TMPDIR is not used, since on macOS it leaves no room in a socket's path.
        let directory = tempfile::Builder::new().prefix("skein-test-").tempdir_in("/tmp").unwrap();
        let root = directory.path().canonicalize().unwrap();
        if let Some(repository) = host::files::repository(&root) {
            let repository = repository.display();
            panic!("{repository} is a git repository, which the tests would write to: move its .git away");
        }
        for name in ["home", "project", "faults"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { model: Model::start(), binary: binary.into(), root, _directory: directory }
    }

    /// A path in the sandbox's directory, which is also `HOME`. It has `home` (`SKEIN_HOME`), `project` and `faults`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        host::files::replace(&self.path(name), content.as_ref()).unwrap();
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Replaces the user's `config.toml`.
    pub fn configure(&self, config: &str) {
        self.write("home/config.toml", config);
    }

    /// Has the next process that reaches this fail point do `action`. `host::fault` lists the actions.
    pub fn arm(&self, point: &str, action: &str) {
        self.write(&format!("faults/{point}"), action);
    }

    pub fn is_armed(&self, point: &str) -> bool {
        self.path("faults").join(point).exists()
    }

    /// Returns whether it was still armed.
    pub fn disarm(&self, point: &str) -> bool {
        fs::remove_file(self.path("faults").join(point)).is_ok()
    }

    /// Any program, in the project and with nothing of the user's environment but `PATH`.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path("project")).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", &self.root);
        command.env("SKEIN_HOME", self.path("home")).env("SKEIN_FAULTS", self.path("faults"));
        command.envs([("SKEIN_OFFLINE", "1"), ("SKEIN_MODEL", "openai/scripted"), ("TERM", "xterm-256color")]);
        command.env("OPENAI_BASE_URL", self.model.url()).env("OPENAI_API_KEY", "sk-scripted-key");
        command
    }

    /// Runs a shell command in the project, as the user might, and gives its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Running::start(self.program("bash").args(["-ec", script])).finish().ok()
    }

    /// Commits all of the project, which becomes a repository if it is not one.
    #[track_caller]
    pub fn commit(&self) {
        self.sh("git init -q
            git config user.name test
            git config user.email test@example.com
            git add -A
            git commit -qm state --allow-empty");
    }

    /// From here on skein is started by `wrapper`, which is the first words of a shell command.
    pub fn run_under(&mut self, wrapper: &str) {
        self.write("skein", format!("#!/bin/sh\nexec {wrapper} {:?} \"$@\"\n", self.binary));
        self.binary = self.path("skein");
        fs::set_permissions(&self.binary, PermissionsExt::from_mode(0o700)).unwrap();
    }

    /// From here on the modes of files bind skein as they bind an ordinary user, though the tests may run as root.
    pub fn obey_modes(&mut self) {
        if self.sh("id -u") == "0\n" {
            self.run_under("setpriv --bounding-set=-dac_override,-dac_read_search,-fowner --inh-caps=-all");
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.spawn(args).finish()
    }

    /// `skein start`, once it is ready for keys.
    #[track_caller]
    pub fn open(&self, args: &[&str]) -> Terminal {
        let terminal = Terminal::start(self.command(&[&["start"], args].concat()));
        terminal.wait_until("the footer", Terminal::has_footer);
        terminal
    }

    /// An interactive shell, in which `skein` is a job.
    pub fn shell(&self) -> Terminal {
        let mut command = self.program("bash");
        command.args(["--norc", "--noprofile", "-i"]).env("PS1", "shell$ ").env("SKEIN", &self.binary);
        let terminal = Terminal::start(command);
        terminal.wait_for("shell$");
        terminal
    }

    /// What a command prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).ok()).unwrap()
    }

    /// What `skein ps` says, or `None` if no tree is running.
    pub fn ps(&self) -> Option<TreeStatus> {
        serde_json::from_str(&self.run(&["ps", "--json"]).stdout).ok()
    }

    /// The worker with this name or role, once `holds` is true of it.
    #[track_caller]
    pub fn worker_when(&self, name: &str, holds: impl Fn(&WorkerStatus) -> bool) -> WorkerStatus {
        let found = poll(|| {
            let workers = self.ps().map(|tree| tree.workers).unwrap_or_default();
            match workers.into_iter().find(|worker| worker.name == name || worker.role == name) {
                Some(worker) if holds(&worker) => Ok(worker),
                other => Err(format!("{other:#?}")),
            }
        });
        found.unwrap_or_else(|last| panic!("gave up waiting for {name}, which was last {last}"))
    }

    #[track_caller]
    pub fn worker(&self, name: &str) -> WorkerStatus {
        self.worker_when(name, |worker| worker.state == "running")
    }

    #[track_caller]
    pub fn pid(&self, name: &str) -> u32 {
        self.worker(name).pid.unwrap()
    }

    /// Signals a worker, and returns the pid that it had.
    #[track_caller]
    pub fn signal(&self, name: &str, signal: Signal) -> u32 {
        let pid = self.pid(name);
        process::signal(pid, signal);
        pid
    }

    /// Every process that was started in this sandbox, and all their descendants.
    pub fn processes(&self) -> Vec<u32> {
        crate::platform::processes_with(&format!("SKEIN_FAULTS={}", self.path("faults").display()))
    }

    /// As a power cut would: nothing gets to act on the death of anything else.
    pub fn kill_everything(&self) {
        wait_until("every process to die", || {
            for pid in self.processes() {
                process::signal(pid, Signal::SIGSTOP);
            }
            let mut left = self.processes();
            // Children are killed first, since the death of a parent wakes some.
            left.sort_by_key(|pid| std::cmp::Reverse(*pid));
            for pid in &left {
                process::signal(*pid, Signal::SIGKILL);
            }
            left.is_empty()
        });
    }

    #[track_caller]
    pub fn sessions(&self) -> Vec<Session> {
        serde_json::from_str(&self.run(&["sessions", "--json"]).ok()).unwrap()
    }

    /// The id of the newest session, once there is one.
    #[track_caller]
    pub fn session(&self) -> String {
        wait_for("a session", || self.sessions().into_iter().next()).id
    }

    #[track_caller]
    pub fn events(&self, session: &str) -> Vec<Event> {
        json_lines(&self.run(&["events", session]).ok())
    }

    #[track_caller]
    pub fn events_of_kind(&self, session: &str, kind: &str) -> Vec<Event> {
        self.events(session).into_iter().filter(|event| event.kind == kind).collect()
    }

    /// A session's events of this kind, once there are at least `count`.
    #[track_caller]
    pub fn wait_for_events(&self, session: &str, kind: &str, count: usize) -> Vec<Event> {
        let found = poll(|| {
            let events = self.events_of_kind(session, kind);
            if events.len() >= count { Ok(events) } else { Err(events) }
        });
        match found {
            Ok(events) => events,
            Err(events) => panic!("gave up waiting for {count} of {kind}; there are {events:#?}"),
        }
    }

    /// The first event of this kind in the newest session, once there is one.
    #[track_caller]
    pub fn event(&self, kind: &str) -> Event {
        let session = self.session();
        wait_for(kind, || self.events(&session).into_iter().find(|event| event.kind == kind))
    }

    #[track_caller]
    pub fn messages(&self, session: &str) -> Vec<Message> {
        json_lines(&self.run(&["export", session, "--json"]).ok())
    }

    /// The tool calls of the newest session.
    #[track_caller]
    pub fn calls(&self) -> Vec<Part> {
        let parts = self.messages(&self.session()).into_iter().flat_map(|message| message.parts);
        parts.filter(|part| part.kind == "tool").collect()
    }

    /// A pid that a command has written to a file in the project, once it has.
    #[track_caller]
    pub fn written_pid(&self, name: &str) -> u32 {
        wait_for(name, || self.read(&format!("project/{name}")).strip_suffix('\n')?.parse().ok())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for log in ["supervisor", "session", "renderer", "tools", "client"] {
                eprintln!("--- {log}\n{}", domain::text::tail(&self.read(&format!("home/logs/{log}.log")), 1500));
            }
        }
        self.kill_everything();
    }
}
