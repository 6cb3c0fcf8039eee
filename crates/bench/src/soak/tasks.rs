//! The tasks that loop in worktrees during the soak, with their hooks and the board that shows them.

use crate::board::paced_round;
use serde_json::json;
use std::path::PathBuf;
use testkit::{Act, Request, Sandbox, Terminal};

pub(super) const TASKS: usize = 20;
const PROMPT: &str = "Go on with your task.";
/// A round's command and each hook add a byte to one of these files in the worktree.
const TRACES: [&str; 3] = ["changed", "hooked-before", "hooked-stop"];
/// A file outside every worktree, which a command can make only if it is not in the sandbox.
const OUTSIDE: &str = "outside";

/// The user's hook runs outside the sandbox, and the project's inside. Call this before the project is committed.
pub(super) fn add_hooks(sandbox: &Sandbox) {
    let hook = |event: &str, trace: &str| {
        let command = format!("cat > /dev/null; echo >> {trace}");
        json!({ "hooks": { event: [{ "hooks": [{ "type": "command", "command": command }] }] } }).to_string()
    };
    sandbox.write("home/hooks.json", hook("PreToolUse", "hooked-before"));
    sandbox.write("project/.skein/hooks.json", hook("Stop", "hooked-stop"));
    sandbox.run(&["trust"]).ok();
}

/// The system prompt names the working directory. Unlike the task's own prompt, it outlasts a compaction.
pub(super) fn is_from_a_task(request: &Request) -> bool {
    request.texts("system").iter().any(|text| text.contains("/worktrees/"))
}

pub(super) fn round(sandbox: &Sandbox) -> Vec<Act> {
    paced_round(&format!("touch {:?} 2> /dev/null; echo >> changed; seq 200", sandbox.path(OUTSIDE)), ".")
}

pub(super) struct Tasks {
    pub(super) board: Terminal,
    /// Each file that must keep growing, and its length at the last check.
    traces: Vec<(PathBuf, u64)>,
}

impl Tasks {
    /// Returns once every task has finished a round, so that all the processes that they need are running.
    pub(super) fn start(sandbox: &Sandbox) -> Self {
        let board = Terminal::sized(sandbox.command(&["board"]), 200, 50);
        for number in 1..=TASKS {
            sandbox.run(&["spawn", "--name", &format!("task-{number}"), "--rounds", "1000000", PROMPT]).ok();
        }
        let listed = sandbox.json(&["board"]);
        let in_worktrees = listed.as_array().unwrap().iter().filter(|task| task["branch"].is_string());
        let worktrees: Vec<_> = in_worktrees.map(|task| PathBuf::from(task["directory"].as_str().unwrap())).collect();
        assert_eq!(worktrees.len(), TASKS, "{listed:#}");

        let paths = worktrees.iter().flat_map(|worktree| TRACES.map(|name| worktree.join(name)));
        let traces: Vec<_> = paths.map(|path| (path, 0)).collect();
        for (path, _) in &traces {
            testkit::wait_until(&path.display().to_string(), || path.exists());
        }
        let mut tasks = Self { board, traces };
        tasks.assert_progress(sandbox);
        tasks
    }

    /// A task that had stopped, or had lost its hooks or its sandbox, would make the figures look better than they are.
    pub(super) fn assert_progress(&mut self, sandbox: &Sandbox) {
        for (path, last_length) in &mut self.traces {
            let length = path.metadata().unwrap().len();
            assert!(length > *last_length, "{} has stopped growing\n{}", path.display(), self.board.screen());
            *last_length = length;
        }
        assert!(!sandbox.path(OUTSIDE).exists(), "a task's command ran outside the sandbox");
        // The interface's loop is on the board too.
        self.board.wait_for(&format!("{} running", TASKS + 1));
    }
}
