//! Hooks: the user's commands that run at events of a session, and what a session remembers of their runs.

use crate::{Event, Incarnation, PromptKind, Record};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// The names are those that Claude Code and Codex share, and they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    Interrupt,
    SessionEnd,
}

impl HookEvent {
    pub const ALL: [Self; 13] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::PreCompact,
        Self::PostCompact,
        Self::Interrupt,
        Self::SessionEnd,
    ];

    pub fn is_before_call(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PermissionRequest)
    }

    pub fn is_after_call(self) -> bool {
        matches!(self, Self::PostToolUse | Self::PostToolUseFailure)
    }

    pub fn is_about_call(self) -> bool {
        self.is_before_call() || self.is_after_call()
    }

    /// Whether the model has finished, and a hook may have it go on.
    pub fn is_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One command for one event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventHook {
    pub event: HookEvent,
    /// Names with `|` between them, or a regular expression. An empty one matches everything.
    pub matcher: String,
    pub command: String,
    pub timeout: Duration,
    /// For a project's hook, how many folders above the session's directory that project begins. It is not a path,
    /// since a task takes its hooks along to its worktree.
    pub project_depth: Option<usize>,
    /// It is from one of Codex's files, and so expects a patch and a result as Codex gives them.
    pub is_for_codex: bool,
}

/// One occasion in a session on which hooks run. `part` is that of the call, and otherwise 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HookKey {
    pub event: HookEvent,
    pub message: u32,
    pub part: u32,
}

/// What the hooks of one occasion come to. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookEffect {
    #[default]
    None,
    Allowed,
    Asked,
    /// The call does not run, the prompt is not sent, or the model does not get to finish.
    Blocked,
    /// The turn is to end.
    Stopped,
    /// They may have run, wholly or in part.
    Unknown,
}

impl HookEffect {
    /// Whether it stops the turn, or keeps a prompt from the model. A guard whose answer is lost has let nothing pass.
    pub fn rejects(self, event: HookEvent) -> bool {
        match self {
            Self::Stopped => !event.is_stop(),
            Self::Blocked | Self::Unknown => event == HookEvent::UserPromptSubmit,
            Self::None | Self::Allowed | Self::Asked => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookProgress {
    /// `seq` is that of its `hook.started`, by which `tools` knows it.
    Running {
        incarnation: Incarnation,
        seq: u64,
    },
    Ended(HookEffect),
}

/// What a session remembers of its hooks. It forgets a run once there is a newer message, so there are few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookRuns {
    runs: Vec<(HookKey, HookProgress)>,
    /// How often hooks have kept this turn from ending.
    pub stop_blocks: u32,
    /// The newest message holds a hook's words, and not the user's.
    pub owns_message: bool,
}

impl HookRuns {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `None` if it has not been started.
    pub fn progress(&self, key: HookKey) -> Option<&HookProgress> {
        self.runs.iter().find(|(other, _)| *other == key).map(|(_, progress)| progress)
    }

    /// `None` until it has ended.
    pub fn effect(&self, key: HookKey) -> Option<HookEffect> {
        match self.progress(key)? {
            HookProgress::Ended(effect) => Some(*effect),
            HookProgress::Running { .. } => None,
        }
    }

    pub fn running(&self) -> impl Iterator<Item = HookKey> {
        self.runs.iter().filter(|(_, progress)| matches!(progress, HookProgress::Running { .. })).map(|(key, _)| *key)
    }

    pub fn is_any_running(&self) -> bool {
        self.running().next().is_some()
    }

    /// Whether a hook is why the turn is being cancelled.
    pub fn has_stopped_turn(&self) -> bool {
        let rejects = |(key, progress): &(HookKey, HookProgress)| match progress {
            HookProgress::Ended(effect) => effect.rejects(key.event),
            HookProgress::Running { .. } => false,
        };
        self.runs.iter().any(rejects)
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        match record.event {
            Event::HookStarted { hook, message, part, ref incarnation } => {
                let progress = HookProgress::Running { incarnation: incarnation.clone(), seq: record.seq };
                self.runs.push((HookKey { event: hook, message, part }, progress));
            }
            Event::HookEnded { hook, message, part, effect } => {
                let key = HookKey { event: hook, message, part };
                self.runs.retain(|(other, _)| *other != key);
                self.runs.push((key, HookProgress::Ended(effect)));
                if hook.is_stop() && effect == HookEffect::Blocked {
                    self.stop_blocks += 1;
                }
            }
            Event::Steered { .. } | Event::StepStarted { .. } | Event::CompactionStarted { .. } => {
                // No other message begins while a hook runs.
                self.owns_message = self.is_any_running();
                self.runs.clear();
            }
            // A `/compact` that a hook has stopped leaves no message, and the next must be put to the hook again.
            Event::PromptAdmitted { kind: PromptKind::Compact, .. } => self.runs.retain(|(key, progress)| {
                key.event != HookEvent::PreCompact || *progress != HookProgress::Ended(HookEffect::Stopped)
            }),
            Event::Prompted { .. } | Event::ShellStarted { .. } | Event::TurnEnded { .. } => *self = Self::default(),
            _ => {}
        }
    }
}
