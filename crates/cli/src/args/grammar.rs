//! Every command. Those with many flags have them in the files beside this one. Doc comments are the text of `--help`.

use super::history::{ImportArgs, SearchArgs, SummarizeArgs};
use super::leeway::LeewayArgs;
use super::revert::{RecoverArgs, RevertArgs, RewindArgs};
use super::run::RunArgs;
use super::setup::{AuthArgs, HooksAction, McpAction, ModelsArgs, PermissionsArgs};
use super::work::{JobsAction, LoopArgs, LoopsAction, SpawnArgs, StartArgs};
use clap::{Parser, Subcommand};
use std::path::PathBuf;

/// A terminal coding agent that runs in flat memory and does not lose a session.
///
/// With no command, it is `skein start`.
#[derive(Parser)]
#[command(name = "skein", version, args_conflicts_with_subcommands = true)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) start: StartArgs,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Open the interface, starting the tree if need be
    Start(StartArgs),
    /// Run one turn with no interface, and print the answer
    Run(RunArgs),
    /// Repeat a prompt in the tree until it is done, and print its session's id
    Loop(LoopArgs),
    /// Start a task in a git worktree of its own, and print its session's id
    Spawn(SpawnArgs),
    /// Bring a task's work into the branch that it started from, once that passes the check
    Merge {
        /// Its name, its session's id, or the beginning of that
        task: String,
        /// Must pass on the merged result [default: worktree.check]
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
        /// After a conflict or a failed check, have the task's agent mend it
        #[arg(long)]
        hand_back: bool,
    },
    /// Have a task's agent mend the conflict or the failed check of its last merge
    HandBack {
        /// Its name, its session's id, or the beginning of that
        task: String,
    },
    /// Remove a task's worktree and branch; its session stays
    Drop {
        /// Its name, its session's id, or the beginning of that
        task: String,
        /// Also throw away work that has not been merged
        #[arg(long)]
        force: bool,
    },
    /// Show every task, and every other session that is at work
    Board {
        /// Print JSON, once
        #[arg(long)]
        json: bool,
        /// Print only the tasks' names, for a shell's completions
        #[arg(long, hide = true, conflicts_with = "json")]
        names: bool,
    },
    /// Wait for tasks: exit 0 once all are done, 1 if one failed or time ran out, 4 as soon as one needs you
    Wait {
        /// Each a task's name, a session's id, or the beginning of one
        #[arg(value_name = "TASK", required = true)]
        tasks: Vec<String>,
        /// Give up after this long, such as 30m
        #[arg(long, value_name = "TIME", value_parser = domain::milliseconds)]
        timeout: Option<u64>,
    },
    /// Allow the call that a task waits with
    Approve {
        /// A task's name, a session's id, or the beginning of one
        task: String,
        /// Also allow its like from now on, in this project
        #[arg(long)]
        always: bool,
    },
    /// Refuse the call that a task waits with
    Deny {
        /// A task's name, a session's id, or the beginning of one
        task: String,
        /// What the model is told
        reason: Vec<String>,
    },
    /// Answer a task's question, or steer it, or give it more to do
    Send {
        /// A task's name, a session's id, or the beginning of one
        task: String,
        /// What to say
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// End a task's turn, its queued prompts and its loop
    Cancel {
        /// A task's name, a session's id, or the beginning of one
        task: String,
    },
    /// Have a task take no further step, or a loop begin no further round
    Pause {
        /// A task's name, a session's id, or the beginning of one
        task: String,
    },
    /// Go on with a task that is paused, or that a crash has left
    Resume {
        /// A task's name, a session's id, or the beginning of one
        task: String,
    },
    /// List loops, or pause, resume or stop one
    Loops {
        #[command(subcommand)]
        action: Option<LoopsAction>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List background jobs, or print the output of one, or stop one
    Jobs {
        #[command(subcommand)]
        action: Option<JobsAction>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take back the last turn and what it changed in the files
    Undo(RevertArgs),
    /// Go back to before any prompt, or list the prompts
    Rewind(RewindArgs),
    /// Bring back what was undone or rewound
    Redo(RevertArgs),
    /// Print all that a session has changed in the files
    Diff {
        /// The session [default: this directory's latest]
        #[arg(short, long, value_name = "ID")]
        session: Option<String>,
        /// Print all of it, in the form that `git apply` takes
        #[arg(long)]
        patch: bool,
    },
    /// List the files that undo, rewind and redo have replaced, or write some into a folder
    Recover(RecoverArgs),
    /// List this directory's rules and what you always allow, or explain what would happen to a call
    Permissions(PermissionsArgs),
    /// List MCP servers and their tools, add or remove one, or log in
    Mcp {
        #[command(subcommand)]
        action: Option<McpAction>,
    },
    /// Serve opencode's HTTP protocol on loopback, until interrupted
    Serve {
        /// 0 takes any that is free [default: 4096, if it is]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
        /// Let pages from this origin call it, such as http://localhost:5173
        #[arg(long, value_name = "ORIGIN")]
        cors: Vec<String>,
        #[command(flatten)]
        leeway: LeewayArgs,
    },
    /// Speak the Agent Client Protocol on stdio, for an editor
    Acp {
        /// The model, as provider/model
        #[arg(short, long, value_name = "M")]
        model: Option<String>,
        #[command(flatten)]
        leeway: LeewayArgs,
    },
    /// List the models that can be used now
    Models(ModelsArgs),
    /// Store a provider's key, typed or piped in, or sign in with ChatGPT; with no provider, list the keys
    Auth(AuthArgs),
    /// Sum tokens and cost by model
    Stats {
        /// Only this many days, ending with today, in UTC
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        days: Option<u32>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the tree, and what is using its memory
    Ps {
        /// Print JSON
        #[arg(long, conflicts_with = "history")]
        json: bool,
        /// Show memory over time; works with no tree running
        #[arg(long)]
        history: bool,
        /// With --history: how far back to look
        #[arg(long, requires = "history", default_value_t = 24, value_parser = clap::value_parser!(u32).range(1..))]
        hours: u32,
        /// With --history: print every sample
        #[arg(long, requires = "history", conflicts_with = "hours")]
        csv: bool,
    },
    /// Watch the tree and its memory
    Top,
    /// Write a report of who allocated each process's heap, and print it
    Report,
    /// Replace one worker, one session's actor, or the whole tree
    Restart {
        /// A worker's name from `skein ps`, or its role
        name: Option<String>,
        /// Restart this session's actor; also brings back a session that was set aside
        #[arg(long, value_name = "ID", conflicts_with = "name")]
        session: Option<String>,
    },
    /// End every turn and every process; nothing resumes afterwards
    Stop,
    /// Start the tree whenever you log in, so that loops with --persist outlast a reboot
    Autostart {
        /// No longer start it
        #[arg(long)]
        remove: bool,
    },
    /// Bring in the history of Claude Code, Codex or opencode, or an exported session
    Import(ImportArgs),
    /// Search all history
    Search(SearchArgs),
    /// Have small_model summarise the sessions that need it
    Summarize(SummarizeArgs),
    /// Drop old events and files now, and say what that freed
    Gc {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show each setting and where it came from
    Config {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print the JSON schema of config.toml
        #[arg(long, conflicts_with = "json")]
        schema: bool,
    },
    /// List all sessions, newest first
    Sessions {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session's transcript as Markdown
    Export {
        /// The session's id
        id: String,
        /// One JSON message a line
        #[arg(long)]
        json: bool,
    },
    /// Print a session's durable events, one JSON object a line
    Events {
        /// The session's id
        id: String,
        /// Only the events after this one
        #[arg(long, value_name = "SEQ")]
        after: Option<u64>,
        /// Keep printing new events
        #[arg(short, long)]
        follow: bool,
    },
    /// Print the end of the logs
    Logs {
        /// A name from `skein ps`, or client; all if left out
        name: Option<String>,
        /// Lines from each log
        #[arg(short = 'n', long, default_value_t = 50)]
        lines: usize,
        /// Keep printing new lines
        #[arg(short, long)]
        follow: bool,
    },
    /// List the hooks that apply here, or let those run that wait for your trust
    ///
    /// The events are SessionStart, UserPromptSubmit, PreToolUse, PermissionRequest, PostToolUse, PostToolUseFailure,
    /// Stop, SubagentStart, SubagentStop, PreCompact, PostCompact, Interrupt and SessionEnd.
    Hooks {
        #[command(subcommand)]
        action: Option<HooksAction>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Let a project's config and hooks start programs, set permissions and name providers
    Trust {
        /// The project's directory [default: this one]
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Say what the sandbox enforces here, or run a command in it
    Sandbox {
        /// Print JSON
        #[arg(long, conflicts_with = "words")]
        json: bool,
        /// A program and its arguments, to run as the model's commands are run
        #[arg(last = true, value_name = "COMMAND")]
        words: Vec<std::ffi::OsString>,
    },
    /// Check the installation, the config and the store
    Doctor {
        /// Rebuild a damaged store from what can be read; the original is kept
        #[arg(long)]
        repair: bool,
        /// Make one small tool call to each configured model, in place of the other checks
        #[arg(long, conflicts_with = "repair")]
        models: bool,
    },
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    Man {
        /// Where to write them
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
    },
}
