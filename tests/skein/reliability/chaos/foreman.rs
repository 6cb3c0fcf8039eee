//! A script that spawns a task, merges it and drops it, again and again, in a repository of its own.
//!
//! Invariant: each task's set-up makes one file, so the checkout must end with one for each task, and no other change.

use testkit::{Running, Sandbox};

/// Each lasts long enough for a fault to land in it.
pub(super) const CONFIG: &str =
    "[worktree]\nsetup = 'echo $$ >> \"$(git branch --show-current | tr / -)\"; sleep 0.05'\ncheck = 'sleep 0.05'\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Spawn,
    /// This also resumes the task, if everything was killed while it worked.
    Prompt,
    Merge,
    Drop,
}

pub(super) struct Foreman {
    /// How many tasks have been through every step.
    finished: usize,
    step: Step,
    command: Option<Running>,
    /// The step's last command was killed, so it may or may not have had its effect.
    was_killed: bool,
    problems: Vec<String>,
}

impl Foreman {
    pub(super) fn new(sandbox: &Sandbox) -> Self {
        sandbox.sh("git init -q ../tasks; cd ../tasks; echo old > mine; git add mine
            git -c user.name=test -c user.email=test@example.com commit -qm first; echo edited > mine");
        Self { finished: 0, step: Step::Spawn, command: None, was_killed: false, problems: Vec::new() }
    }

    /// Whether it is between two tasks.
    pub(super) fn is_idle(&self) -> bool {
        !self.problems.is_empty() || (self.command.is_none() && self.step == Step::Spawn && !self.was_killed)
    }

    /// Takes the outcome of a command that has ended, or else starts the next.
    pub(super) fn go_on(&mut self, sandbox: &Sandbox) {
        match self.command.take_if(|command| command.has_ended()) {
            Some(command) => self.take(command.finish()),
            None if self.command.is_none() && self.problems.is_empty() => self.command = Some(self.start(sandbox)),
            None => {}
        }
    }

    fn start(&self, sandbox: &Sandbox) -> Running {
        let name = &format!("job{}", self.finished);
        match self.step {
            Step::Spawn => sandbox.spawn(&["spawn", "../tasks", "--yes", "--name", name, "begin"]),
            Step::Prompt => sandbox.spawn(&["run", "--yes", "--session", name, "end"]),
            Step::Merge => sandbox.spawn(&["merge", name]),
            Step::Drop => sandbox.spawn(&["drop", name]),
        }
    }

    fn take(&mut self, ran: testkit::Ran) {
        let was_done_before = self.was_killed
            && match self.step {
                Step::Spawn => ran.stderr.contains("taken by another task"),
                Step::Drop => ran.stderr.contains("there is no session"),
                Step::Prompt | Step::Merge => false,
            };
        self.was_killed = ran.code.is_none();
        if self.was_killed {
            return;
        }
        if ran.code != Some(0) && !was_done_before {
            let problem = format!("{:?} of job{} failed: {}", self.step, self.finished, ran.stderr);
            // The round may never get to its report, if it waits for a fail point that only a task reaches.
            eprintln!("{problem}");
            self.problems.push(problem);
        }
        self.finished += usize::from(self.step == Step::Drop);
        self.step = match self.step {
            Step::Spawn => Step::Prompt,
            Step::Prompt => Step::Merge,
            Step::Merge => Step::Drop,
            Step::Drop => Step::Spawn,
        };
    }

    /// Each broken promise, once it is idle.
    pub(super) fn problems(mut self, sandbox: &Sandbox) -> Vec<String> {
        let found = sandbox.sh("cd ../tasks; cat skein-job* | wc -l | tr -d ' '; cat mine; git status --porcelain
            git branch --list 'skein/*'; ls -d .git/worktrees/* ../home/data/worktrees/*/* 2>/dev/null || true");
        if self.finished == 0 || found != format!("{}\nedited\n M mine\n", self.finished) {
            self.problems.push(format!("after {} tasks the repository has:\n{found}", self.finished));
        }
        self.problems
    }
}
