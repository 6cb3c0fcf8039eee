//! Durable events: the journal's record of a session. What is only live is in `proto::client::Live`.
//!
//! Invariant: these are stored as JSON, so names never change and a new field needs `#[serde(default)]`.

mod references;
mod values;

pub use values::{CompactionReason, Finish, Interruption, Outcome, PromptKind, ToolFailure, Usage};

use crate::hooks::{HookEffect, HookEvent};
use crate::setup::Rule;
use crate::{
    BudgetLimit, Constraint, Incarnation, JobId, Loop, MergeOutcome, Origin, Profile, PromptId, Scope, SessionId,
    Spending, StartedJob, TextId, TextRef, Worktree,
};
use serde::{Deserialize, Serialize};

/// An event with its place in the session's gapless sequence, which starts at 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub seq: u64,
    pub time_ms: u64,
    pub event: Event,
}

/// `message` counts from 0 in a session, and `part` from 0 in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    #[serde(rename = "session.created")]
    SessionCreated { directory: String, title: String, parent: Option<SessionId> },
    /// A `provisional` title is the first words of a session that was created with none.
    #[serde(rename = "session.renamed")]
    Renamed { title: String, provisional: bool },
    /// It begins with copies of another session's first messages.
    #[serde(rename = "session.forked")]
    Forked { from: SessionId, messages: u32, scope: Scope },
    /// It begins with messages from elsewhere.
    #[serde(rename = "session.imported")]
    Imported { messages: u32 },
    #[serde(rename = "session.summarized")]
    Summarized { summary: String, messages: u32 },
    #[serde(rename = "session.moved")]
    Moved { directory: String },
    /// Prompts and loops that are accepted from here on get this profile.
    #[serde(rename = "session.configured")]
    Configured { profile: Box<Profile> },
    /// The unfinished prompt or loop `work` goes on under the profile of the client that resumed it.
    #[serde(rename = "session.resumed")]
    Resumed { work: PromptId, profile: Box<Profile> },
    /// All the session's work is held to this from here on. It replaces the constraint that has the same source.
    #[serde(rename = "session.constrained")]
    Constrained { constraint: Box<Constraint> },
    #[serde(rename = "session.agent_switched")]
    AgentSwitched { agent: String },
    /// The session is a task from here on.
    #[serde(rename = "task.created")]
    TaskCreated { name: String, worktree: Option<Box<Worktree>> },
    #[serde(rename = "task.merge_ended")]
    MergeEnded {
        /// In the JSON of other events, an `outcome` is a string.
        #[serde(rename = "result")]
        outcome: Box<MergeOutcome>,
    },
    #[serde(rename = "task.dropped")]
    TaskDropped {},
    #[serde(rename = "loop.started")]
    LoopStarted { state: Box<Loop> },
    #[serde(rename = "loop.updated")]
    LoopUpdated { state: Box<Loop> },
    #[serde(rename = "loop.ended")]
    LoopEnded {
        account: String,
        /// Release 0.1.0 did not record this.
        #[serde(default)]
        outcome: Option<Outcome>,
    },
    /// While it is paused, the session asks the model nothing more.
    #[serde(rename = "session.paused")]
    Paused { is_paused: bool },
    /// What the turn changed in the files has been recorded.
    #[serde(rename = "checkpoint.taken")]
    Checkpointed { files: u32 },
    /// The messages from this one on are undone, and can still be brought back.
    #[serde(rename = "revert.staged")]
    RevertStaged {
        message: u32,
        #[serde(default)]
        keeps_files: bool,
    },
    /// The files are taken back to before `message`, and the conversation stays.
    #[serde(rename = "revert.files")]
    FilesReverted { message: u32 },
    /// The user has taken back all that the session did to this file. The model is told with the next prompt.
    #[serde(rename = "file.reverted")]
    FileReverted { file: String },
    /// A redo has brought such a file back.
    #[serde(rename = "file.redone")]
    FileRedone { file: String },
    #[serde(rename = "revert.cleared")]
    RevertCleared { message: u32 },
    /// They stay in the transcript, marked, and are never sent again.
    #[serde(rename = "revert.committed")]
    RevertCommitted { message: u32 },
    #[serde(rename = "prompt.withdrawn")]
    Withdrawn { prompt: PromptId },
    /// Given to the model within the turn that is running.
    #[serde(rename = "prompt.steered")]
    Steered { prompt: PromptId, message: u32, text: TextRef },
    /// The instructions in `AGENTS.md` and its like are now these.
    #[serde(rename = "session.context_updated")]
    ContextUpdated { text: TextRef },
    /// The server has said how much context the model has.
    #[serde(rename = "context.sized")]
    ContextSized { tokens: u64 },
    /// The tool output of the messages before this one is no longer sent.
    #[serde(rename = "context.pruned")]
    Pruned { before: u32 },
    /// Nor are their signatures and images, since the provider has refused one.
    #[serde(rename = "context.stripped")]
    Stripped { before: u32 },
    /// Begins a message that holds the summary. With `prompt`, it also begins that prompt's turn.
    #[serde(rename = "compaction.started")]
    CompactionStarted { message: u32, reason: CompactionReason, model: String, prompt: Option<PromptId> },
    /// From here on the model is sent `text`, and then the messages from `recent` on.
    #[serde(rename = "compaction.ended")]
    CompactionEnded { message: u32, reason: CompactionReason, text: TextRef, recent: u32, usage: Usage },
    #[serde(rename = "session.model_switched")]
    ModelSwitched { model: String },
    /// A remark of skein's own, added to a message. It is shown to the user and never sent to the model.
    #[serde(rename = "session.noted")]
    Noted { message: u32, part: u32, text: TextRef },
    /// A remark of skein's own to the model, added to a message. The user sees it too.
    #[serde(rename = "session.advised")]
    Advised { message: u32, part: u32, text: TextRef },
    /// The advice in this message has given the model these files of instructions.
    #[serde(rename = "session.instructed")]
    Instructed { message: u32, files: Vec<String> },
    /// The date and the branch are now as this line says.
    #[serde(rename = "session.situated")]
    Situated { situation: String },
    /// `model` is down or out of quota, and is not worth asking before `until_ms`.
    #[serde(rename = "session.fell_back")]
    FellBack { model: String, fallback: String, until_ms: u64 },
    /// A process or actor that this session depends on was replaced. `blamed`: this session was the cause.
    #[serde(rename = "session.worker_restarted")]
    WorkerRestarted { worker: String, reason: String, blamed: bool },
    #[serde(rename = "session.set_aside")]
    SetAside { reason: String },
    #[serde(rename = "session.reinstated")]
    Reinstated {},
    /// A tree has started, and could not go on with the work that was to persist.
    #[serde(rename = "session.not_resumed")]
    NotResumed { reason: String },
    /// The wall clock has been set back by this much, and the times of the session's turn and loop move back with it.
    #[serde(rename = "session.clock_set_back")]
    ClockSetBack { by_ms: u64 },

    /// Accepted into the queue.
    #[serde(rename = "prompt.admitted")]
    PromptAdmitted {
        prompt: PromptId,
        text: TextRef,
        kind: PromptKind,
        #[serde(default)]
        origin: Origin,
    },
    /// Given to the model. This begins a turn.
    #[serde(rename = "prompt.prompted")]
    Prompted { prompt: PromptId, message: u32, text: TextRef },
    /// A file that the prompt names with `@`, to be read as a call is run.
    #[serde(rename = "prompt.attached")]
    Attached { message: u32, part: u32, input: TextRef, summary: String },
    /// The user's own command. This begins a turn that has one call and no step.
    #[serde(rename = "shell.started")]
    ShellStarted { prompt: PromptId, message: u32, input: TextRef, summary: String },
    #[serde(rename = "shell.ended")]
    ShellEnded { message: u32 },
    /// The user, or a budget that has run out, asks the turn to stop. It ends once its running calls have.
    #[serde(rename = "turn.cancelled")]
    TurnCancelled {
        #[serde(default)]
        over_budget: Option<BudgetLimit>,
    },
    #[serde(rename = "turn.ended")]
    TurnEnded { prompt: PromptId, outcome: Outcome },

    /// One request to the model, and the assistant message that answers it.
    #[serde(rename = "step.started")]
    StepStarted { message: u32, model: String },
    #[serde(rename = "step.ended")]
    StepEnded { message: u32, finish: Finish, usage: Usage },
    #[serde(rename = "step.failed")]
    StepFailed {
        message: u32,
        error: String,
        may_recover: bool,
        /// The model, or its provider's policy on content, declined the request.
        #[serde(default)]
        is_declined: bool,
    },
    #[serde(rename = "step.interrupted")]
    StepInterrupted { message: u32, by: Interruption },
    /// The interrupted step's request is sent again; its partial text is superseded.
    #[serde(rename = "step.recovered")]
    StepRecovered { message: u32 },
    #[serde(rename = "step.retried")]
    StepRetried { message: u32, attempt: u32, delay_ms: u64, error: String },

    #[serde(rename = "text.started")]
    TextStarted { message: u32, part: u32, text_id: TextId },
    #[serde(rename = "text.ended")]
    TextEnded { message: u32, part: u32, text: TextRef },
    #[serde(rename = "reasoning.started")]
    ReasoningStarted { message: u32, part: u32, text_id: TextId },
    #[serde(rename = "reasoning.ended")]
    ReasoningEnded { message: u32, part: u32, text: TextRef },

    /// A text has turned out to be reasoning, whose opening tag the server's template had written.
    #[serde(rename = "text.reclassified")]
    Reclassified { message: u32, part: u32 },
    /// What the provider wants back with this part.
    #[serde(rename = "part.sealed")]
    Sealed { message: u32, part: u32, seal: TextRef },
    #[serde(rename = "tool.input.started")]
    ToolInputStarted { message: u32, part: u32, text_id: TextId, call: String, tool: String },
    #[serde(rename = "tool.input.ended")]
    ToolInputEnded { message: u32, part: u32, input: TextRef, summary: String },
    /// `detail` is exactly what the user is asked to approve. After `tool.called`, that is a host or a subagent's call.
    #[serde(rename = "permission.asked")]
    PermissionAsked { message: u32, part: u32, detail: TextRef, always: Vec<Rule>, for_subagent: bool },
    #[serde(rename = "permission.replied")]
    PermissionReplied { message: u32, part: u32, allowed: bool },
    /// Synced before the call is dispatched.
    #[serde(rename = "tool.called")]
    ToolCalled { message: u32, part: u32, incarnation: Incarnation, may_change_files: bool },
    /// All that the subagent of this call has spent so far. It is a total, so that counting it again changes nothing.
    #[serde(rename = "subagent.spent")]
    SubagentSpent { message: u32, part: u32, total: Spending },
    /// The subagent of this call goes on in the background. The turn does not end before `subagent.collected`.
    #[serde(rename = "subagent.detached")]
    SubagentDetached { message: u32, part: u32 },
    /// The newest message is skein's own. Its call takes the question, or the result, of this call's subagent.
    #[serde(rename = "subagent.joined")]
    SubagentJoined { message: u32, part: u32, is_reply_due: bool },
    /// The background subagent of this call has ended, and its parent has all that it will get from it.
    #[serde(rename = "subagent.collected")]
    SubagentCollected { message: u32, part: u32 },
    /// The end of what a long call has printed so far.
    #[serde(rename = "tool.progress")]
    ToolProgress { message: u32, part: u32, output: TextRef },
    /// `diff` is for the user, and is not sent to the model.
    #[serde(rename = "tool.success")]
    ToolSucceeded {
        message: u32,
        part: u32,
        output: TextRef,
        diff: Option<TextRef>,
        image: Option<TextRef>,
        /// The files were changed, and then an `after_edit` command failed.
        #[serde(default)]
        has_failed_check: bool,
    },
    #[serde(rename = "tool.failed")]
    ToolFailed { message: u32, part: u32, cause: ToolFailure, output: TextRef },
    /// A hook has changed the call's arguments. They are judged, run and sent to the model as they are now.
    #[serde(rename = "tool.input.replaced")]
    ToolInputReplaced { message: u32, part: u32, input: TextRef, summary: String },
    /// A hook has changed what the model gets as the call's result.
    #[serde(rename = "tool.output.replaced")]
    ToolOutputReplaced { message: u32, part: u32, output: TextRef },

    /// Synced before the hooks of this occasion are dispatched. `part` is that of their call, and otherwise 0.
    #[serde(rename = "hook.started")]
    HookStarted { hook: HookEvent, message: u32, part: u32, incarnation: Incarnation },
    #[serde(rename = "hook.ended")]
    HookEnded { hook: HookEvent, message: u32, part: u32, effect: HookEffect },

    /// A call of this session, or of its subagent, has left a job running in the background.
    #[serde(rename = "job.started")]
    JobStarted { job: Box<StartedJob> },
    /// `text` says how. It is added to a message, and both the user and the model get it.
    #[serde(rename = "job.ended")]
    JobEnded { job: JobId, message: u32, part: u32, text: TextRef },
}

impl Event {
    /// Whether a promise rests on this event surviving a power cut, and not only a kill.
    pub fn needs_sync(&self) -> bool {
        matches!(
            self,
            Event::PromptAdmitted { .. }
                | Event::LoopStarted { .. }
                | Event::ToolCalled { .. }
                | Event::HookStarted { .. }
        )
    }
}
