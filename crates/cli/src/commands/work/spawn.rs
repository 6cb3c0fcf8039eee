//! `skein spawn`, and the flags `--worktree` and `--name` of other commands.

mod missing_scripts;

use super::loops;
use super::preflight::prepare_unwatched;
use crate::args::{SpawnArgs, TaskArgs, split_directory};
use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::Result;
use domain::setup::Expanded;
use domain::{Mode, PromptId, PromptKind, SessionId};
use host::Home;
use profile::Prepared;
use proto::client::Prompt;
use proto::request::Spawn;
use proto::tasks::{FirstWork, Workplace};

pub(crate) async fn spawn(home: &Home, SpawnArgs { work: args, no_worktree }: SpawnArgs) -> Result<()> {
    let (directory, typed) = split_directory(&args.words)?;
    let limits = loops::limits(&args);
    let mut request = args.session.request(directory);
    request.leeway.mode.get_or_insert(Mode::Auto);
    let (mut prepared, Expanded { text, command }) = prepare_unwatched(home, &request, &typed, args.persist).await?;
    let work = if args.until.is_some() || args.every.is_some() || args.rounds.is_some() {
        let request = domain::LoopRequest { prompt: text, until: args.until, limits, command };
        FirstWork::Loop(PromptId(host::new_id("loop")), request)
    } else {
        prepared.grant.profile.budget = limits.budget();
        FirstWork::Prompt(Prompt { id: PromptId(host::new_id("prm")), text, kind: PromptKind::Say, command })
    };
    let task = TaskArgs { worktree: !no_worktree, name: args.task.name };
    let session = make_task(home, &mut prepared, task, Some(work)).await?;
    if args.persist {
        loops::mention_autostart(home);
    }
    let mut out = Out::new();
    out.line(session)?;
    Ok(out.flush()?)
}

impl TaskArgs {
    pub(crate) fn is_task(&self) -> bool {
        self.worktree || self.name.is_some()
    }
}

/// Makes the session a task, and moves `prepared` to where that works.
pub(super) async fn make_task(
    home: &Home,
    prepared: &mut Prepared,
    task: TaskArgs,
    work: Option<FirstWork>,
) -> Result<SessionId> {
    let session = prepared.session_or_new();
    let workplace = if task.worktree { Workplace::NewWorktree } else { Workplace::Here };
    if let Some(setup) = prepared.grant.loan.setup.worktree.setup.as_ref().filter(|_| task.worktree) {
        note(format_args!("preparing a worktree with `{setup}`"));
    }
    let request = Spawn { session: session.clone(), name: task.name, workplace, work };
    let spawned = launch::ask_until_answered(home, &prepared.grant, request).await?;
    let name = &spawned.task.name;
    match &spawned.task.worktree {
        Some(worktree) => {
            note(format_args!("the task {name} is on the branch {}, in {}", worktree.branch, worktree.path))
        }
        None => note(format_args!("the task {name} works in {}", spawned.directory)),
    }
    notes(&spawned.notes);
    prepared.session = Some(session.clone());
    if prepared.grant.profile.directory != spawned.directory {
        let hooks = &prepared.grant.loan.setup.hooks;
        notes(&missing_scripts::warnings(hooks, prepared.grant.profile.directory.as_ref(), spawned.directory.as_ref()));
        prepared.grant.move_to_worktree(spawned.directory);
    }
    Ok(session)
}
