//! What a session's events add up to, apart from its messages.
//!
//! Invariant: [`SessionInfo::apply`] is the only way that events change it, and each part folds its own fields.

mod activity;
pub(crate) mod background;
pub(crate) mod clock;
mod context;
mod listing;
pub(crate) mod looping;
mod reverted_files;
mod rewinds;
pub(crate) mod task;
mod turn;
mod work;

pub use activity::{Activity, Ending, Progress};
pub use context::{ContextState, Instructed, Outage, Scope, Situation};
pub use listing::{Imported, Listing, Summary};
pub use reverted_files::RevertedFiles;
pub use rewinds::{RewindScope, Rewinds};
pub use turn::{Asked, CallPlace, Joined, OpenCalls, Origin, QueuedPrompt, Steps, SubagentAccount, Turn, TurnReport};
pub use work::{Work, WorkKind};

use crate::hooks::HookRuns;
use crate::{
    Clocks, Constraint, Event, Loop, LoopTurn, Outcome, Profile, PromptId, PromptKind, Record, SessionId, Spending,
    StartedJob, Task,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: SessionId,
    pub title: String,
    pub directory: String,
    pub parent: Option<SessionId>,
    pub created_ms: u64,
    pub updated_ms: u64,
    /// The clocks as of the newest event. The journal notes them, since no event holds them.
    pub clocks: Option<Clocks>,
    /// The newest event; 0 for a session that has not been stored.
    pub seq: u64,
    pub messages: u32,
    /// The first message that is undone for now.
    pub reverted: Option<u32>,
    pub rewinds: Rewinds,
    pub listing: Listing,
    pub task: Option<Box<Task>>,
    pub context: ContextState,
    pub totals: Totals,
    pub health: Health,
    pub status: SessionStatus,
    /// The profile that the next prompt or loop will get.
    pub profile: Option<Box<Profile>>,
    /// What all its work is held to, whichever client lends the grant.
    pub constraints: Vec<Constraint>,
    pub queue: Vec<QueuedPrompt>,
    pub turn: Option<Box<Turn>>,
    /// The report of the turn that has just ended. It is emptied when the next begins.
    pub last_turn: TurnReport,
    pub activity: Activity,
    pub looping: Option<Box<Loop>>,
    pub loop_profile: Option<Box<Profile>>,
    /// What the session's last loop did, and why it ended.
    pub loop_account: Option<String>,
    /// The background jobs whose end it has yet to be told of. A session's share of jobs keeps them few.
    pub background: Vec<StartedJob>,
    pub hooks: HookRuns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    Idle,
    Running,
    /// At least one call waits for the user's answer. Others may be running.
    Waiting,
    Cancelling,
    /// By `skein stop`. Queued prompts are held until the user sends another.
    Stopped,
    SetAside,
    /// Its row cannot be read. Only the stand-in that lists show for it has this status, so it is never stored.
    Damaged,
}

/// Sums over the session's whole life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// This includes what its subagents have spent.
    pub spent: Spending,
    pub calls: u64,
}

/// Whether the session is harming the processes that it runs in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Faults blamed on this session since its last completed step.
    pub strikes: u32,
    /// Why it was set aside, or what its damage is.
    pub aside: Option<String>,
    /// Why its work has not gone on, though it was to persist.
    pub not_resumed: Option<String>,
}

impl SessionInfo {
    /// The prompt from which a redo would bring back the conversation, or else the files. `None` if nothing is undone.
    pub fn first_undone(&self) -> Option<u32> {
        self.reverted.or(self.rewinds.files_back_to(self.messages))
    }

    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            title: String::new(),
            directory: String::new(),
            parent: None,
            created_ms: 0,
            updated_ms: 0,
            clocks: None,
            seq: 0,
            messages: 0,
            reverted: None,
            rewinds: Rewinds::default(),
            listing: Listing::default(),
            task: None,
            context: ContextState::default(),
            totals: Totals::default(),
            health: Health::default(),
            status: SessionStatus::Idle,
            profile: None,
            constraints: Vec::new(),
            queue: Vec::new(),
            turn: None,
            last_turn: TurnReport::default(),
            activity: Activity::default(),
            looping: None,
            loop_profile: None,
            loop_account: None,
            background: Vec::new(),
            hooks: HookRuns::default(),
        }
    }

    /// The model that the session goes on with, unless the user chooses another.
    pub fn model_name(&self) -> Option<&str> {
        self.profile_in_force().map(|profile| profile.model.as_str()).or(self.context.model.as_deref())
    }

    /// The agent that the session goes on with, unless the user chooses another.
    pub fn agent_name(&self) -> Option<&str> {
        self.profile_in_force().map(|profile| profile.agent.as_str()).or(self.context.agent.as_deref())
    }

    /// The profile of the work that is next, or else the one that new work would get.
    pub fn profile_in_force(&self) -> Option<&Profile> {
        self.work().next().and_then(|work| work.profile).or(self.profile.as_deref())
    }

    /// What is wrong and how to cure it, if this stands in for a session whose row cannot be read.
    pub fn damage(&self) -> Option<&str> {
        self.health.aside.as_deref().filter(|_| self.status == SessionStatus::Damaged)
    }

    /// The prompt whose turn is unfinished.
    pub fn running_prompt(&self) -> Option<&PromptId> {
        self.turn.as_ref().map(|turn| &turn.prompt)
    }

    /// The loop that the unfinished turn belongs to.
    pub fn running_loop(&self) -> Option<&Loop> {
        let Origin::Loop(id) = &self.turn.as_ref()?.origin else { return None };
        self.looping.as_deref().filter(|state| state.id == *id)
    }

    /// The event that is due, if the wall clock has been set back under a turn or a loop.
    pub fn clock_correction(&self, now: Clocks) -> Option<Event> {
        if self.turn.is_none() && self.looping.is_none() {
            return None;
        }
        let last = self.clocks.unwrap_or(Clocks { wall_ms: self.updated_ms, ..Clocks::default() });
        Some(Event::ClockSetBack { by_ms: last.set_back_ms(now)? })
    }

    pub fn apply(&mut self, record: &Record) {
        let event = &record.event;
        let before = activity::Before::of(self);
        self.seq = record.seq;
        // skein writes these in idle time, and they must not make an old session look recent.
        if !matches!(event, Event::Summarized { .. } | Event::JobEnded { .. } | Event::NotResumed { .. }) {
            self.updated_ms = record.time_ms;
        }
        self.listing.apply(event);
        Task::apply(&mut self.task, event);
        self.context.apply(event);
        self.health.apply(event);
        self.hooks.apply(record);
        self.totals.apply(event, self.turn.as_deref());
        self.apply_to_work(record);
        self.apply_to_transcript(record);
        if let Some(turn) = &mut self.turn {
            turn.apply(record);
        }
        self.status = self.status_after(event);
        self.activity = self.activity.apply(record, &before, self);
    }

    fn apply_to_transcript(&mut self, record: &Record) {
        match &record.event {
            Event::SessionCreated { directory, title, parent } => {
                self.directory.clone_from(directory);
                self.title.clone_from(title);
                self.parent.clone_from(parent);
                self.created_ms = record.time_ms;
            }
            Event::Renamed { title, .. } => self.title.clone_from(title),
            Event::Moved { directory } => self.directory.clone_from(directory),
            Event::Imported { messages } | Event::Forked { messages, .. } => self.messages = *messages,
            Event::Prompted { message, .. }
            | Event::ShellStarted { message, .. }
            | Event::Steered { message, .. }
            | Event::StepStarted { message, .. }
            | Event::CompactionStarted { message, .. } => self.messages = message + 1,
            Event::RevertStaged { message, keeps_files } => {
                self.reverted = Some(*message);
                let scope = if *keeps_files { RewindScope::Conversation } else { RewindScope::Both };
                self.rewinds.add(*message..self.messages, scope);
            }
            Event::FilesReverted { message } => self.rewinds.add(*message..self.messages, RewindScope::Files),
            Event::RevertCleared { .. } => {
                self.reverted = None;
                self.rewinds.redo(self.messages);
            }
            Event::RevertCommitted { .. } => self.reverted = None,
            _ => {}
        }
    }

    fn apply_to_work(&mut self, record: &Record) {
        match &record.event {
            Event::Configured { profile } => self.profile = Some(profile.clone()),
            Event::Constrained { constraint } => {
                self.constraints.retain(|other| other.source != constraint.source);
                if constraint.restricts() {
                    self.constraints.push((**constraint).clone());
                }
            }
            Event::Resumed { work, profile } => self.set_profile_of_work(work, profile),
            Event::PromptAdmitted { prompt, text, kind, origin } => {
                let profile = match origin {
                    Origin::Loop(_) => self.loop_profile.clone(),
                    Origin::User | Origin::Parent => self.profile.clone(),
                };
                let origin = origin.clone();
                self.queue.push(QueuedPrompt { prompt: prompt.clone(), text: *text, kind: *kind, origin, profile });
            }
            Event::Withdrawn { prompt } | Event::Steered { prompt, .. } => {
                self.queue.retain(|queued| queued.prompt != *prompt);
            }
            Event::Prompted { prompt, .. }
            | Event::ShellStarted { prompt, .. }
            | Event::CompactionStarted { prompt: Some(prompt), .. } => self.begin_turn(prompt, record.time_ms),
            Event::TurnEnded { outcome, .. } => self.end_turn(*outcome),
            Event::LoopStarted { state } => {
                self.looping = Some(state.clone());
                self.loop_profile.clone_from(&self.profile);
            }
            Event::LoopUpdated { state } => self.looping = Some(state.clone()),
            Event::ClockSetBack { by_ms } => {
                if let Some(state) = &mut self.looping {
                    state.started_ms = state.started_ms.saturating_sub(*by_ms);
                    state.next_at_ms = state.next_at_ms.saturating_sub(*by_ms);
                }
            }
            Event::LoopEnded { account, .. } => {
                self.looping = None;
                self.loop_profile = None;
                self.loop_account = Some(account.clone());
            }
            Event::JobStarted { job } => self.background.push((**job).clone()),
            Event::JobEnded { job, .. } => self.background.retain(|started| started.id != *job),
            _ => {}
        }
    }

    fn begin_turn(&mut self, prompt: &PromptId, time_ms: u64) {
        let mut turn = Turn {
            prompt: prompt.clone(),
            kind: PromptKind::Say,
            text: None,
            origin: Origin::User,
            profile: None,
            first_message: self.messages,
            started_ms: time_ms,
            spent_before: self.totals.spent,
            must_checkpoint: false,
            steps: Steps::default(),
            calls: OpenCalls::default(),
            report: TurnReport::default(),
        };
        // A store that is rebuilt from damaged events may have lost the prompt's admission.
        if let Some(queued) = self.queue.extract_if(.., |queued| queued.prompt == *prompt).next() {
            turn.kind = queued.kind;
            turn.text = Some(queued.text);
            turn.origin = queued.origin;
            turn.profile = queued.profile;
            turn.report.is_of_built_in = turn.command().is_some_and(|terms| terms.built_in.is_some());
        }
        self.turn = Some(Box::new(turn));
        self.last_turn = TurnReport::default();
    }

    fn end_turn(&mut self, outcome: Outcome) {
        let is_loops = self.running_loop().is_some();
        let Some(turn) = self.turn.take() else { return };
        self.last_turn = turn.report;
        if let Some(state) = self.looping.as_mut().filter(|_| is_loops) {
            state.last_turn = Some(LoopTurn { message: turn.first_message, outcome });
        }
    }

    /// The rest of the session has had `event` applied already.
    fn status_after(&self, event: &Event) -> SessionStatus {
        use SessionStatus::*;
        let is_asking = self.turn.as_ref().is_some_and(|turn| !turn.calls.asked.is_empty());
        match (self.status, event) {
            (_, Event::SetAside { .. }) => SetAside,
            (_, Event::Reinstated {} | Event::TurnEnded { outcome: Outcome::Stopped, .. }) => Stopped,
            (_, Event::TurnEnded { .. }) => Idle,
            (_, Event::TurnCancelled { .. }) => Cancelling,
            (Stopped, Event::PromptAdmitted { .. } | Event::LoopStarted { .. } | Event::LoopUpdated { .. }) => Idle,
            (Idle | Stopped, _) if self.turn.is_some() => Running,
            (Running, Event::PermissionAsked { .. }) => Waiting,
            (Waiting, Event::PermissionReplied { .. } | Event::ToolSucceeded { .. } | Event::ToolFailed { .. })
                if !is_asking =>
            {
                Running
            }
            (status, _) => status,
        }
    }
}

impl Totals {
    /// `turn` has not had `event` applied yet.
    fn apply(&mut self, event: &Event, turn: Option<&Turn>) {
        match *event {
            Event::StepStarted { .. } if turn.is_none_or(|turn| !turn.steps.is_owed_reply) => self.spent.steps += 1,
            Event::StepEnded { usage, .. } | Event::CompactionEnded { usage, .. } => {
                self.spent.cost_micros += usage.cost_micros;
            }
            Event::SubagentSpent { message, part, total } => {
                let counted = turn.map(|turn| turn.calls.counted(CallPlace { message, part })).unwrap_or_default();
                self.spent = self.spent.plus(total).minus(counted);
            }
            Event::ToolCalled { .. } => self.calls += 1,
            _ => {}
        }
    }
}

impl Health {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::WorkerRestarted { blamed: true, .. } => self.strikes += 1,
            Event::StepEnded { .. } | Event::CompactionEnded { .. } => self.strikes = 0,
            Event::SetAside { reason } => self.aside = Some(reason.clone()),
            Event::NotResumed { reason } => self.not_resumed = Some(reason.clone()),
            Event::Resumed { .. } | Event::StepStarted { .. } | Event::LoopUpdated { .. } | Event::LoopEnded { .. } => {
                self.not_resumed = None;
            }
            Event::Reinstated {} => *self = Self::default(),
            _ => {}
        }
    }
}
