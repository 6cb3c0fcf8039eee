//! A prompt on its way through a session: first in the queue, and then as a turn.

use crate::{
    BudgetLimit, CommandTerms, Event, Finish, Incarnation, Profile, PromptId, PromptKind, Record, Spending, TextRef,
};
use serde::{Deserialize, Serialize};

/// Who sent a prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    User,
    /// The loop with this id admitted it, as a round or as a check.
    Loop(PromptId),
    /// The session is a subagent, and this is the assignment that its parent gave it.
    Parent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedPrompt {
    pub prompt: PromptId,
    pub text: TextRef,
    pub kind: PromptKind,
    #[serde(default)]
    pub origin: Origin,
    /// Work that release 0.1.0 stored has no profile until it is resumed.
    #[serde(default)]
    pub profile: Option<Box<Profile>>,
}

/// The turn that is unfinished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub prompt: PromptId,
    pub kind: PromptKind,
    pub text: Option<TextRef>,
    pub origin: Origin,
    /// See [`QueuedPrompt::profile`].
    pub profile: Option<Box<Profile>>,
    pub first_message: u32,
    pub started_ms: u64,
    /// What the session had spent when the turn began.
    pub spent_before: Spending,
    /// It may have changed files since its last checkpoint.
    pub must_checkpoint: bool,
    pub steps: Steps,
    pub calls: OpenCalls,
    pub report: TurnReport,
}

/// How the turn's requests to the model are going.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// A step has been counted and has not had its reply. Asking for that reply again is not another step.
    pub is_owed_reply: bool,
    /// How many steps in a row were cut off, or gave no answer.
    pub unfinished: u32,
    /// False from a compaction until the next step has ended, and from one that failed until the next turn.
    pub may_compact: bool,
    pub compaction_failed: bool,
    /// How often the present request has been tried again.
    pub retries: u32,
    /// When the request that failed will be tried again.
    pub retry_at_ms: Option<u64>,
}

/// What the session must remember of the newest message's unfinished calls. A message's calls are capped, and so is this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenCalls {
    pub asked: Vec<Asked>,
    /// Those in the background are here too, whichever message started them.
    pub subagents: Vec<SubagentAccount>,
    #[serde(default)]
    pub joined: Option<Joined>,
}

/// Where a call is in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallPlace {
    pub message: u32,
    pub part: u32,
}

/// The newest message is one that skein has added in order to hear from a subagent in the background.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Joined {
    /// The call that started the subagent.
    pub call: CallPlace,
    /// The model has something to reply to. A subagent's question, which is for the user, does not make it so.
    pub is_reply_due: bool,
}

/// A call that waits for the user's answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub part: u32,
    pub at_ms: u64,
}

/// How much of a running subagent's spending has been added to its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubagentAccount {
    pub message: u32,
    pub part: u32,
    pub counted: Spending,
    #[serde(default)]
    pub is_in_background: bool,
}

impl SubagentAccount {
    pub fn call(&self) -> CallPlace {
        CallPlace { message: self.message, part: self.part }
    }
}

/// What is still of use once a turn has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnReport {
    /// How many files its last checkpoint found changed.
    pub files_changed: u32,
    /// Waiting may cure what its last step failed with.
    pub may_recover: bool,
    pub over_budget: Option<BudgetLimit>,
    /// Its prompt came from one of skein's own commands, such as `/review`.
    pub is_of_built_in: bool,
}

impl Turn {
    /// The terms of the saved command that its prompt came from.
    pub fn command(&self) -> Option<&CommandTerms> {
        self.profile.as_ref()?.command.as_deref()
    }

    pub(super) fn apply(&mut self, record: &Record) {
        self.steps.apply(record);
        self.calls.apply(record);
        match record.event {
            Event::ToolCalled { may_change_files, .. } => self.must_checkpoint |= may_change_files,
            Event::Checkpointed { files } => {
                self.must_checkpoint = false;
                self.report.files_changed = files;
            }
            Event::StepFailed { may_recover, .. } => self.report.may_recover = may_recover,
            Event::TurnCancelled { over_budget } => self.report.over_budget = over_budget,
            Event::ClockSetBack { by_ms } => self.move_back(by_ms),
            _ => {}
        }
    }

    fn move_back(&mut self, by_ms: u64) {
        self.started_ms = self.started_ms.saturating_sub(by_ms);
        self.steps.retry_at_ms = self.steps.retry_at_ms.map(|at_ms| at_ms.saturating_sub(by_ms));
        for asked in &mut self.calls.asked {
            asked.at_ms = asked.at_ms.saturating_sub(by_ms);
        }
    }
}

impl Default for Steps {
    fn default() -> Self {
        Self {
            is_owed_reply: false,
            unfinished: 0,
            may_compact: true,
            compaction_failed: false,
            retries: 0,
            retry_at_ms: None,
        }
    }
}

impl Steps {
    fn apply(&mut self, record: &Record) {
        match record.event {
            Event::StepStarted { .. } => {
                self.is_owed_reply = true;
                self.retry_at_ms = None;
            }
            Event::CompactionStarted { .. } => self.retry_at_ms = None,
            Event::StepRetried { attempt, delay_ms, .. } => {
                self.retries = attempt;
                self.retry_at_ms = Some(record.time_ms + delay_ms);
            }
            Event::StepEnded { finish, .. } => {
                let is_unfinished = matches!(finish, Finish::Length | Finish::NoAnswer);
                self.unfinished = if is_unfinished { self.unfinished + 1 } else { 0 };
                self.is_owed_reply = false;
                self.may_compact = !self.compaction_failed;
                self.retries = 0;
            }
            Event::CompactionEnded { .. } => {
                self.may_compact = false;
                self.retries = 0;
            }
            Event::StepFailed { .. } => {
                self.may_compact = false;
                self.compaction_failed = true;
                self.retries = 0;
            }
            Event::Steered { .. } => self.unfinished = 0,
            _ => {}
        }
    }
}

impl OpenCalls {
    /// How much of the spending of the subagent of `call` has been added to the session's.
    pub fn counted(&self, call: CallPlace) -> Spending {
        let account = self.subagents.iter().find(|account| account.call() == call);
        account.map(|account| account.counted).unwrap_or_default()
    }

    /// The calls whose subagents are in the background.
    pub fn in_background(&self) -> impl Iterator<Item = CallPlace> {
        self.subagents.iter().filter(|account| account.is_in_background).map(SubagentAccount::call)
    }

    /// The call that started the subagent which `call`, of the newest message, waits for.
    pub fn origin(&self, call: CallPlace) -> CallPlace {
        self.joined.map_or(call, |joined| joined.call)
    }

    fn apply(&mut self, record: &Record) {
        match record.event {
            Event::PermissionAsked { part, .. } => {
                self.asked.retain(|asked| asked.part != part);
                self.asked.push(Asked { part, at_ms: record.time_ms });
            }
            Event::PermissionReplied { part, .. } => self.asked.retain(|asked| asked.part != part),
            Event::ToolCalled { message, part, ref incarnation, .. } if *incarnation == Incarnation::subagent() => {
                self.account(self.origin(CallPlace { message, part }));
            }
            Event::SubagentSpent { message, part, total } => self.account(CallPlace { message, part }).counted = total,
            Event::SubagentDetached { message, part } => {
                self.account(CallPlace { message, part }).is_in_background = true;
            }
            Event::SubagentJoined { message, part, is_reply_due } => {
                self.joined = Some(Joined { call: CallPlace { message, part }, is_reply_due });
            }
            Event::SubagentCollected { message, part } => {
                self.subagents.retain(|account| account.call() != CallPlace { message, part });
                if let Some(joined) = &mut self.joined {
                    joined.is_reply_due = true;
                }
            }
            Event::ToolSucceeded { part, .. } | Event::ToolFailed { part, .. } => {
                self.asked.retain(|asked| asked.part != part);
                self.subagents.retain(|account| account.is_in_background || account.part != part);
            }
            Event::Steered { .. } | Event::StepStarted { .. } | Event::CompactionStarted { .. } => self.joined = None,
            _ => {}
        }
    }

    /// Opens the account if there is none.
    fn account(&mut self, call: CallPlace) -> &mut SubagentAccount {
        let index = self.subagents.iter().position(|account| account.call() == call).unwrap_or(self.subagents.len());
        if index == self.subagents.len() {
            let CallPlace { message, part } = call;
            self.subagents.push(SubagentAccount {
                message,
                part,
                counted: Spending::default(),
                is_in_background: false,
            });
        }
        &mut self.subagents[index]
    }
}
