//! Every command and flag. Their doc comments are the text of `--help`.

use super::leeway::LeewayArgs;
use super::server::{NewServerArgs, Scope};
use clap::{Args, Parser, Subcommand};
use domain::{Budget, Effort};
use profile::{GrantRequest, SessionChoice};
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

#[derive(Args)]
pub(crate) struct StartArgs {
    /// The project's directory [default: this one]
    #[arg(value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// Start the tree with no interface, and keep it up until `skein stop`
    #[arg(long, conflicts_with_all = ["resume", "session", "worktree", "name"])]
    pub(crate) detach: bool,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to do. A piped stdin is added to it. A directory may come first, as for `start`
    #[arg(value_name = "PROMPT")]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// Print the turn's events, one a line, in place of the answer
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) budget: BudgetArgs,
    /// How a run goes on in a newer binary: a prompt's id, and the last event printed
    #[arg(long, hide = true, num_args = 2, requires = "session")]
    pub(crate) rejoin: Vec<String>,
}

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// The program, or a file that opencode or skein exported
    #[arg(value_name = "claude|codex|opencode|FILE")]
    pub(crate) source: PathBuf,
    /// That program's home, or opencode's database [default: where the program keeps it]
    pub(crate) path: Option<PathBuf>,
    /// Also copy opencode's API keys
    #[arg(long)]
    pub(crate) keys: bool,
    /// Also allow whatever no rule speaks of, as opencode does
    #[arg(long)]
    pub(crate) allow_all: bool,
    /// Print the counts as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct AuthArgs {
    /// Such as anthropic, openai, chatgpt or openrouter
    pub(crate) provider: Option<String>,
    /// Forget its key, or sign out
    #[arg(long, requires = "provider")]
    pub(crate) remove: bool,
    /// First try the key with one small tool call; one that is refused is not stored
    #[arg(long, requires = "provider", conflicts_with = "remove")]
    pub(crate) check: bool,
    /// List every provider that works by name
    #[arg(long, conflicts_with = "provider")]
    pub(crate) all: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "remove")]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct ModelsArgs {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// First fetch context sizes and prices from models.dev
    #[arg(long)]
    pub(crate) refresh: bool,
}

#[derive(Args)]
pub(crate) struct SearchArgs {
    /// Words that must all be in one passage. Nothing in them is syntax
    #[arg(value_name = "QUERY", required = true)]
    pub(crate) words: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Only this directory's sessions
    #[arg(long)]
    pub(crate) here: bool,
    /// The most matches to print
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(crate) limit: u16,
}

#[derive(Args)]
pub(crate) struct SummarizeArgs {
    /// Only find them
    #[arg(short = 'n', long)]
    pub(crate) dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct LoopArgs {
    /// What to do in each round. A directory may come first, as for `start`
    #[arg(value_name = "PROMPT", required = true)]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// End once this succeeds; it runs after each round
    #[arg(long, value_name = "COMMAND")]
    pub(crate) until: Option<String>,
    /// Begin a round at most this often, such as 10m
    #[arg(long, value_name = "TIME", value_parser = domain::milliseconds)]
    pub(crate) every: Option<u64>,
    /// End after this many rounds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) rounds: Option<u32>,
    /// Go on whenever a tree next starts, as after a reboot, unless you have stopped or paused it
    #[arg(long)]
    pub(crate) persist: bool,
    #[command(flatten)]
    pub(crate) budget: BudgetArgs,
}

#[derive(Args)]
#[command(mut_arg("worktree", |flag| flag.hide(true)))]
#[command(mut_arg("words", |words| words.help("What to do. A directory may come first, as for `start`")))]
pub(crate) struct SpawnArgs {
    #[command(flatten)]
    pub(crate) work: LoopArgs,
    /// Work in the directory itself
    #[arg(long, conflicts_with = "worktree")]
    pub(crate) no_worktree: bool,
}

#[derive(Args)]
pub(crate) struct TaskArgs {
    /// Work in a new git worktree and branch, as a task
    #[arg(long)]
    pub(crate) worktree: bool,
    /// Name the session, which makes it a task
    #[arg(long, value_name = "N")]
    pub(crate) name: Option<String>,
}

#[derive(Args)]
pub(crate) struct BudgetArgs {
    /// End after this long, such as 8h
    #[arg(long = "for", value_name = "TIME", value_parser = domain::milliseconds)]
    pub(crate) time: Option<u64>,
    /// End once this much has been spent, by subagents too
    #[arg(long, value_name = "DOLLARS", value_parser = domain::micros)]
    pub(crate) cost: Option<u64>,
    /// End after this many replies of the model, those of subagents included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) max_steps: Option<u64>,
}

impl BudgetArgs {
    pub(crate) fn budget(&self) -> Budget {
        Budget { cost_micros: self.cost, time_ms: self.time, steps: self.max_steps }
    }
}

#[derive(Subcommand)]
pub(crate) enum LoopsAction {
    /// Begin no more rounds for now
    Pause {
        /// The session's id
        id: String,
    },
    /// Go on with a loop that was paused
    Resume {
        /// The session's id
        id: String,
    },
    /// End the loop, and interrupt its round
    Stop {
        /// The session's id
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum HooksAction {
    /// Let the hooks run that are in this project, and in your settings for Claude Code and Codex
    Trust {
        /// Stop running those in your settings for Claude Code and Codex
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum JobsAction {
    /// Print the newest output of a job, also of one that has ended
    Logs {
        /// As `skein jobs` lists it
        id: String,
    },
    /// Stop a job, with all its processes
    Stop {
        /// As `skein jobs` lists it
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum McpAction {
    /// Start each server, and list its tools
    List,
    /// Add a server to your config
    Add(NewServerArgs),
    /// Take a server out of your config
    Remove {
        /// Whose config: user or project [default: user]
        #[arg(short, long, value_parser = super::server::scope)]
        scope: Option<Scope>,
        /// As `skein mcp` lists it
        name: String,
    },
    /// Log in to a server that has a URL, in a browser
    Login(McpLoginArgs),
    /// Forget the login to a server, and have it revoked
    Logout {
        /// As `skein mcp` lists it
        name: String,
    },
}

#[derive(Args)]
pub(crate) struct McpLoginArgs {
    /// As `skein mcp` lists it
    pub(crate) name: String,
    /// Ask for this in place of what the server names (may be repeated)
    #[arg(long)]
    pub(crate) scope: Vec<String>,
    /// An app that you have registered, or the URL of its metadata [default: skein registers itself]
    #[arg(long, value_name = "ID")]
    pub(crate) client_id: Option<String>,
    /// The variable that holds that app's secret
    #[arg(long, value_name = "VARIABLE", requires = "client_id")]
    pub(crate) client_secret_env: Option<String>,
    /// The port in that app's redirect, http://127.0.0.1:PORT/auth/callback [default: any]
    #[arg(long, requires = "client_id")]
    pub(crate) port: Option<u16>,
    /// Log in as the app itself, with its secret and no browser
    #[arg(long, requires = "client_secret_env", conflicts_with = "port")]
    pub(crate) client_credentials: bool,
}

#[derive(Args)]
pub(crate) struct RevertArgs {
    /// The session [default: this directory's latest]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Also overwrite files that have been changed or committed since
    #[arg(long)]
    pub(crate) force: bool,
    /// Only show the diff
    #[arg(short = 'n', long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct RewindArgs {
    /// The prompt to go back to, by its number in the list
    #[arg(value_name = "N")]
    pub(crate) number: Option<u32>,
    /// Only take back the files, and keep the conversation
    #[arg(long, requires = "number", conflicts_with = "conversation")]
    pub(crate) files: bool,
    /// Only take back the conversation, and keep the files
    #[arg(long, requires = "number", conflicts_with = "force")]
    pub(crate) conversation: bool,
    #[command(flatten)]
    pub(crate) revert: RevertArgs,
}

#[derive(Args)]
pub(crate) struct RecoverArgs {
    /// Which files, by their number in the list
    #[arg(value_name = "N", requires = "folder")]
    pub(crate) number: Option<u32>,
    /// Where to write them; no file there is overwritten
    #[arg(value_name = "FOLDER")]
    pub(crate) folder: Option<String>,
    /// The session [default: this directory's latest]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
}

#[derive(Args)]
pub(crate) struct SessionArgs {
    /// Go on with this directory's latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub(crate) resume: bool,
    /// Go on with this session
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// The model, as provider/model; demo/demo needs no server
    #[arg(short, long, value_name = "M")]
    pub(crate) model: Option<String>,
    /// How hard the model thinks: none, low, medium, high, xhigh or max
    #[arg(long, value_parser = effort)]
    pub(crate) effort: Option<Effort>,
    /// build, plan, or one of your own
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    #[command(flatten)]
    pub(crate) leeway: LeewayArgs,
}

impl SessionArgs {
    /// What these flags ask for, with a user present.
    pub(crate) fn request(self, directory: Option<PathBuf>) -> GrantRequest {
        let session = match self.session {
            Some(id) => SessionChoice::Named(id.as_str().into()),
            None if self.resume => SessionChoice::Latest,
            None => SessionChoice::New,
        };
        GrantRequest {
            directory,
            session,
            model: self.model,
            effort: self.effort,
            agent: self.agent,
            leeway: self.leeway.leeway(),
            ..GrantRequest::default()
        }
    }
}

fn effort(name: &str) -> Result<Effort, String> {
    let known = Effort::ALL.into_iter().find(|effort| effort.name().eq_ignore_ascii_case(name));
    known.ok_or_else(|| format!("use one of {}", Effort::ALL.map(Effort::name).join(", ")))
}

#[derive(Args)]
pub(crate) struct PermissionsArgs {
    /// Take back one that you always allow, by its number, or `all`
    #[arg(long, value_name = "N", conflicts_with = "explain")]
    pub(crate) revoke: Option<String>,
    /// Say what would happen to a call, and which rule decides. ARGUMENT is a command, a path, a URL or a JSON object
    #[arg(long, num_args = 2, value_names = ["TOOL", "ARGUMENT"], action = clap::ArgAction::Set)]
    pub(crate) explain: Vec<String>,
    /// With --explain: the agent that makes the call
    #[arg(long, value_name = "NAME", requires = "explain")]
    pub(crate) agent: Option<String>,
    /// With --explain: print JSON
    #[arg(long, requires = "explain")]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) leeway: LeewayArgs,
}
