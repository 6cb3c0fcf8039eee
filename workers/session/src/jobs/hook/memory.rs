//! What a session knows about its hooks only while it is in memory.

use crate::machine::hooks::HookConditions;
use domain::hooks::{HookEvent, HookKey};
use domain::{Message, MessageState, PromptKind, Role, SessionInfo};
use proto::Grant;
use std::sync::Arc;

/// See [`HookConditions`] for the fields.
#[derive(Default)]
pub(crate) struct HookMemory {
    /// These are all of one message, whose calls are capped.
    unmatched: Vec<HookKey>,
    has_started: bool,
    is_ending: bool,
    /// The grant of the session's latest work, if that has hooks for the session's end.
    last_grant: Option<Arc<Grant>>,
}

impl HookMemory {
    pub(crate) fn conditions<'a>(&'a self, grant: Option<&'a Grant>) -> HookConditions<'a> {
        HookConditions {
            configured: grant.map_or(&[], |grant| &grant.loan.setup.hooks),
            unmatched: &self.unmatched,
            has_started: self.has_started,
            is_ending: self.is_ending,
        }
    }

    /// Looks at a session that has a turn. `grant` is that turn's.
    pub(crate) fn observe(&mut self, info: &SessionInfo, latest: &Message, grant: &Arc<Grant>) {
        let is_users_compaction = info.turn.as_ref().is_some_and(|turn| turn.kind == PromptKind::Compact);
        match latest.role {
            Role::Assistant => self.has_started = true,
            Role::Summary if is_users_compaction && latest.state == MessageState::Complete => self.has_started = false,
            _ => {}
        }
        let has_ending = grant.loan.setup.hooks.iter().any(|hook| hook.event == HookEvent::SessionEnd);
        self.last_grant = (has_ending && grant.parent.is_none()).then(|| grant.clone());
        self.is_ending = false;
    }

    pub(crate) fn end_turn(&mut self) {
        self.unmatched.clear();
    }

    /// Returns whether the session has hooks to run before it leaves memory.
    pub(crate) fn begin_ending(&mut self) -> bool {
        self.is_ending = self.last_grant.is_some();
        self.is_ending
    }

    pub(in crate::jobs) fn last_grant(&self) -> Option<Arc<Grant>> {
        self.last_grant.clone()
    }

    pub(in crate::jobs) fn note_unmatched(&mut self, key: HookKey) {
        self.unmatched.retain(|other| other.message == key.message);
        self.unmatched.push(key);
        self.note_done(key);
    }

    pub(in crate::jobs) fn note_done(&mut self, key: HookKey) {
        if key.event == HookEvent::SessionEnd {
            *self = Self::default();
        }
    }
}
