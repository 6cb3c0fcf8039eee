//! What a call of `task` asks of a subagent, and the terms and the place in which it works.

use crate::jobs::tools_link::owning_turn;
use crate::request::usage;
use crate::shared::Shared;
use crate::store::ledger::Ledger;
use domain::setup::Agent;
use domain::{CallPlace, PromptId, PromptKind, SessionId, SessionInfo};
use proto::Grant;
use proto::client::Prompt;
use proto::request::{Refusal, Spawn};
use proto::tasks::{FirstWork, Workplace};
use toolspec::ToolCall;

/// There may be hundreds of subagents, which the model can look up.
const NAMES_BYTES_MAX: usize = 2 << 10;

pub(crate) struct Assignment {
    pub(crate) session: SessionId,
    pub(crate) grant: Grant,
    pub(crate) prompt: Prompt,
    pub(crate) is_for_background: bool,
    pub(crate) needs_worktree: bool,
}

impl Assignment {
    /// `call` is the model's own, in whichever message of the turn. A refusal is for the model.
    pub(crate) fn of(call: CallPlace, ledger: &Ledger, parents: &Grant) -> Result<Self, Refusal> {
        let parent = ledger.info();
        let journal = ledger.shared.journal();
        let message = journal.message(&parent.id, call.message).map_err(Refusal::new)?;
        let found = message.part(call.part).and_then(|part| Some((part.text, part.tool()?)));
        let (input, tool) = found.ok_or_else(|| Refusal::new("There is no such call."))?;
        let input = journal.text(input).map_err(Refusal::new)?;
        let ToolCall::Task(task) = toolspec::parse(&tool.name, &input).map_err(Refusal::new)? else {
            return Err(Refusal::new("That call starts no subagent."));
        };
        let session = parent.id.subagent(call.message, call.part);
        let mut grant = grant_for(task.agent(), parent, parents)?;
        let mut agents = parents.loan.setup.agents.iter();
        let is_isolated = agents.any(|agent| agent.name == task.agent() && !agent.outside_worktree.is_empty());
        let mut needs_worktree = (task.worktree || is_isolated) && !grant.loan.agent.is_read_only;
        if let Some(started) = journal.session(&session).map_err(Refusal::new)? {
            needs_worktree = false;
            if started.worktree().is_some() {
                grant.move_to_worktree(started.directory);
            }
        } else if task.worktree && !needs_worktree {
            return Err(Refusal::new("This subagent can change nothing, so it gets no worktree. Leave that out."));
        }
        let id = PromptId::of_assignment(&session);
        // A call in the user's own message is the subtask of a saved command.
        let terms = parents.profile.command.as_ref().filter(|_| message.is_users());
        let command = terms.map(|terms| terms.for_subagent().into());
        let prompt = Prompt { id, text: task.prompt, kind: PromptKind::Say, command };
        Ok(Self { session, grant, prompt, is_for_background: task.background, needs_worktree })
    }

    /// Starts the subagent as a task, as any client would. Gives what the model should know of its worktree.
    pub(crate) async fn spawn(&mut self, shared: &Shared) -> Result<Vec<String>, client::Error> {
        let work = Some(FirstWork::Prompt(self.prompt.clone()));
        let request = Spawn { session: self.session.clone(), name: None, workplace: Workplace::NewWorktree, work };
        let spawned = client::Connection::lending(&shared.home, &self.grant).await?.ask(request).await?;
        self.grant.move_to_worktree(spawned.directory);
        Ok(spawned.notes)
    }
}

/// What is added to the result of a subagent that has worked in a worktree.
pub(crate) fn how_to_merge(subagent: &SessionInfo) -> Option<String> {
    let name = &subagent.task.as_ref()?.name;
    let domain::Worktree { path, base, .. } = subagent.worktree()?;
    Some(format!(
        "[Its changes are not in your files. They are in the worktree of the task {name}, {path}. The command \
         `skein merge {name}` checks them and merges them into {base}, and `skein drop {name}` then removes the \
         worktree. The user can run those, and so can you, outside any sandbox.]"
    ))
}

/// The grant of the subagent `name`, which can do nothing that its parent cannot. A refusal is for the model.
pub(crate) fn grant_for(name: &str, parent: &SessionInfo, parents: &Grant) -> Result<Grant, Refusal> {
    let subtasks = parents.profile.command.as_ref().and_then(|terms| terms.subagent());
    let can_help = |agent: &&Agent| (agent.is_helper || subtasks == Some(&agent.name)) && parents.parent.is_none();
    let helpers = || parents.loan.setup.agents.iter().filter(can_help);
    let Some(agent) = helpers().find(|helper| helper.name == name).cloned() else {
        let names: Vec<_> = helpers().map(|helper| helper.name.as_str()).collect();
        let names = domain::text::one_line(&names.join(", "), NAMES_BYTES_MAX);
        return Err(Refusal(format!("There is no subagent `{name}`. There are: {names}.")));
    };
    let agent = agent.within(&parents.loan.agent);

    let mut grant = parents.clone();
    if let Some(model) = parents.loan.setup.model_of(&agent, Some(&parents.loan.model)).cloned() {
        grant.set_model(model);
    }
    grant.set_agent(agent);
    grant.parent = Some(owning_turn(parent, parents));
    grant.loan.small_model = None;
    // The terms of its parent's command have come to it with its parent's agent.
    grant.profile.command = None;
    // It is its parent that resumes it.
    grant.profile.persistence = None;
    // Its approvals are passed up to the user, but it cannot ask questions of its own.
    grant.profile.is_attended = false;
    if let Some(stored) = parent.turn.as_ref().and_then(|turn| turn.profile.as_ref()) {
        grant.profile.budget = stored.budget;
    }
    // A subagent that is only being wound down spends nothing.
    if parent.status != domain::SessionStatus::Cancelling {
        usage::require_price(&grant).map_err(|why| Refusal(format!("The subagent was not started: {why}.")))?;
    }
    Ok(grant)
}
