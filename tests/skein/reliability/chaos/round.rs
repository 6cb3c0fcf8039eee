//! One tree, from its start to its stop, with two clients and a loop that keep it busy while faults are inflicted.

use super::checks::{Checker, Report};
use super::clients::{Script, Seen, User};
use super::faults::Fault;
use super::foreman::{self, Foreman};
use super::neighbour;
use super::workload::{self, PROMPT_PREFIX};
use host::process::{self, Signal};
use host::{Home, Lock};
use std::time::{Duration, Instant};
use testkit::Sandbox;

pub(super) struct Round {
    pub(super) sandbox: Sandbox,
    pub(super) seen: Seen,
    user: User,
    script: Script,
    foreman: Foreman,
    loop_session: String,
    neighbours_session: String,
    prompts_sent: u32,
    /// Once this is set, an idle client is given no more prompts.
    is_ending: bool,
}

impl Round {
    pub(super) fn begin() -> Self {
        let sandbox = crate::sandbox();
        let wedge_timeout = |worker| format!("[workers.{worker}]\nwedge_timeout = \"1s\"\n");
        let config = ["session", "relay", "renderer", "tools"].map(wedge_timeout).concat() + foreman::CONFIG;
        crate::configure_mcp(&sandbox, "note", &config);
        workload::prepare(&sandbox);
        let script = Script::new(&sandbox);
        let user = User::new(&sandbox);
        let loop_session = workload::start_loop(&sandbox);
        let neighbours_session = neighbour::start(&sandbox);
        Self {
            foreman: Foreman::new(&sandbox),
            sandbox,
            seen: Seen::default(),
            user,
            script,
            loop_session,
            neighbours_session,
            prompts_sent: 0,
            is_ending: false,
        }
    }

    fn next_prompt(&mut self) -> String {
        self.prompts_sent += 1;
        format!("{PROMPT_PREFIX}{}.", self.prompts_sent)
    }

    /// Looks at both clients, and gives a prompt to each that is idle.
    fn attend(&mut self) {
        self.user.look(&self.sandbox, &mut self.seen);
        self.script.look(&mut self.seen);
        if !self.is_ending || !self.foreman.is_idle() {
            self.foreman.go_on(&self.sandbox);
        }
        if self.is_ending {
            return;
        }
        if self.user.is_idle() {
            let prompt = self.next_prompt();
            self.user.send(prompt);
        }
        if self.script.is_idle() {
            let prompt = self.next_prompt();
            self.script.send(&self.sandbox, prompt);
        }
    }

    pub(super) fn work_until(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) {
        let waited = testkit::poll(|| {
            self.attend();
            if is_done(self) { Ok(()) } else { Err(()) }
        });
        if waited.is_err() {
            let mut busy = self.sandbox.sessions();
            busy.retain(|session| session.status != "idle");
            panic!("gave up waiting for {what}, with {busy:#?}; the screen is:\n{}", self.user.terminal.screen());
        }
    }

    pub(super) fn work_for(&mut self, time: Duration) {
        let began = Instant::now();
        self.work_until("time to pass", |_| began.elapsed() >= time);
    }

    pub(super) fn inflict(&mut self, fault: Fault) {
        match fault {
            Fault::Signal(service, signal) => {
                let lock = Home::at(&self.sandbox.path("home")).lock(service);
                self.work_until("a process to signal", |_| {
                    let Some(pid) = Lock::holder(&lock) else { return false };
                    process::signal(pid, signal);
                    true
                });
            }
            Fault::Point { name, action } => {
                self.sandbox.arm(name, action);
                self.work_until(name, |round| !round.sandbox.is_armed(name));
            }
            Fault::KillClient => process::signal(self.user.terminal.pid(), Signal::SIGKILL),
            Fault::FreezeClient => {
                process::signal(self.user.terminal.pid(), Signal::SIGSTOP);
                self.work_for(Duration::from_millis(400));
                process::signal(self.user.terminal.pid(), Signal::SIGCONT);
            }
            Fault::KillEverything => {
                self.sandbox.kill_everything();
                // Nothing resumes behind the user's back.
                self.resume_loop();
                self.sandbox.run(&["loops", "resume", &self.neighbours_session]).ok();
            }
        }
    }

    fn resume_loop(&self) {
        self.sandbox.run(&["loops", "resume", &self.loop_session]).ok();
    }

    /// If the supervisor dies, and so does `session` before it has handed over, the grants are lost as in a kill of everything.
    fn has_lost_the_loops_grant(&self) -> bool {
        let count = |log: &str, words| self.sandbox.run(&["logs", log, "-n", "10000"]).ok().matches(words).count();
        let supervisors = count("supervisor", "INFO started");
        let hand_overs = count("session", "the new supervisor has the prompts");
        let loops = self.sandbox.json(&["loops"]);
        let own = loops.as_array().unwrap().iter().find(|row| row["session"] == self.loop_session.as_str()).unwrap();
        supervisors > 1 + hand_overs && own["state"] == "interrupted"
    }

    fn is_at_rest(&self) -> bool {
        self.user.is_idle()
            && self.script.is_idle()
            && self.foreman.is_idle()
            && self.sandbox.sessions().iter().all(|session| session.status == "idle")
    }

    /// Lets the work end, stops the tree, and checks each promise.
    pub(super) fn finish(mut self) -> Report {
        let sent = self.prompts_sent;
        self.work_until("both sessions to take another prompt", |round| round.prompts_sent > sent + 2);
        if self.has_lost_the_loops_grant() {
            eprintln!("the grants were lost, so the loop is resumed");
            self.resume_loop();
        }
        // A fault that has yet to be noticed may cut this short.
        self.work_until("the neighbour to be stopped", |round| {
            round.sandbox.run(&["loops", "stop", &round.neighbours_session]);
            let loops = round.sandbox.json(&["loops"]);
            let mut rows = loops.as_array().unwrap().iter();
            rows.any(|row| row["session"] == round.neighbours_session.as_str() && row["state"] == "ended")
        });
        self.sandbox.write(workload::ENOUGH, "");
        self.is_ending = true;
        self.work_until("the last turns to end", Self::is_at_rest);

        let mut checker = Checker::new(&self.sandbox, &self.seen);
        checker.check_loop(&self.loop_session);
        self.sandbox.run(&["stop"]).ok();
        self.user.terminal.wait_for_exit();
        let mut report = checker.check_stopped_tree(&self.neighbours_session);
        report.problems.extend(self.foreman.problems(&self.sandbox));
        report
    }
}
