//! What is known of a session apart from its messages.

use crate::{Event, Outcome, PromptId, PromptKind, Record, SessionId, TextRef};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: SessionId,
    pub title: String,
    pub directory: String,
    pub parent: Option<SessionId>,
    pub model: Option<String>,
    pub created_ms: u64,
    pub updated_ms: u64,
    /// The newest event; 0 for a session that has not been stored.
    pub seq: u64,
    pub messages: u32,
    /// How much of the model's context the last step used.
    pub context_tokens: u64,
    pub status: SessionStatus,
    /// The prompt whose turn is unfinished.
    pub turn: Option<PromptId>,
    pub queue: Vec<QueuedPrompt>,
    /// Faults blamed on this session since its last completed step.
    pub strikes: u32,
    /// Why it was set aside.
    pub aside: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    Idle,
    Running,
    /// For an approval.
    Waiting,
    Cancelling,
    /// By `skein stop`. Queued prompts are held until the user sends another.
    Stopped,
    SetAside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedPrompt {
    pub prompt: PromptId,
    pub text: TextRef,
    pub kind: PromptKind,
}

impl SessionInfo {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            title: String::new(),
            directory: String::new(),
            parent: None,
            model: None,
            created_ms: 0,
            updated_ms: 0,
            seq: 0,
            messages: 0,
            context_tokens: 0,
            status: SessionStatus::Idle,
            turn: None,
            queue: Vec::new(),
            strikes: 0,
            aside: None,
        }
    }

    /// Whether it would do something if it were opened.
    pub fn has_work(&self) -> bool {
        self.turn.is_some() || (self.status == SessionStatus::Idle && !self.queue.is_empty())
    }

    pub fn apply(&mut self, record: &Record) {
        use SessionStatus::*;
        (self.seq, self.updated_ms) = (record.seq, record.time_ms);
        match &record.event {
            Event::SessionCreated { directory, title, parent } => {
                (self.directory, self.title, self.parent) = (directory.clone(), title.clone(), parent.clone());
                self.created_ms = record.time_ms;
            }
            Event::ModelSwitched { model } => self.model = Some(model.clone()),
            Event::WorkerRestarted { blamed, .. } => self.strikes += u32::from(*blamed),
            Event::SetAside { reason } => (self.status, self.aside) = (SetAside, Some(reason.clone())),
            Event::Reinstated {} => (self.status, self.aside, self.strikes) = (Stopped, None, 0),
            Event::PromptAdmitted { prompt, text, kind } => {
                self.queue.push(QueuedPrompt { prompt: prompt.clone(), text: *text, kind: *kind });
                if self.status == Stopped {
                    self.status = Idle;
                }
            }
            Event::Prompted { prompt, message, .. } | Event::ShellStarted { prompt, message, .. } => {
                self.queue.retain(|queued| queued.prompt != *prompt);
                (self.turn, self.status, self.messages) = (Some(prompt.clone()), Running, message + 1);
            }
            Event::StepStarted { message, .. } => self.messages = message + 1,
            Event::StepEnded { usage, .. } => {
                (self.strikes, self.context_tokens) = (0, usage.input_tokens.saturating_add(usage.output_tokens));
            }
            Event::Renamed { title } => self.title.clone_from(title),
            Event::Forked { messages, .. } => self.messages = *messages,
            Event::PermissionAsked { .. } => self.status = Waiting,
            Event::PermissionReplied { .. } => self.status = Running,
            Event::TurnCancelled {} => self.status = Cancelling,
            Event::TurnEnded { outcome, .. } => {
                (self.turn, self.status) = (None, if *outcome == Outcome::Stopped { Stopped } else { Idle });
            }
            _ => {}
        }
    }
}
