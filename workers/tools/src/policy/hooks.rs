//! What hooks add to the rules.
//!
//! Invariant: no hook lifts a denial, answers a doubt or lets a call out of the sandbox.

use super::{Question, Ruling};
use domain::hooks::HookEffect;
use proto::hooks::{HookRulings, RequestRuling};

/// Who can answer a question. Each can also answer those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Answerer {
    /// No rule speaks of the call, so a `PreToolUse` hook can allow it.
    AnyHook,
    /// A rule or a hook says to ask, and a `PermissionRequest` hook stands in for the user.
    RequestHook,
    User,
}

impl Ruling {
    pub(crate) fn heeding(self, hooks: HookRulings) -> Self {
        let question = match self {
            Self::Deny(_) => return self,
            Self::Allow if hooks.before_use != HookEffect::Asked => return self,
            Self::Allow => Question::of_hook(),
            // "Always" would not keep the hook from asking again.
            Self::Ask(question) if hooks.before_use == HookEffect::Asked => {
                let answerer = question.answerer.max(Answerer::RequestHook);
                Question { always: Vec::new(), is_asked_by_hook: true, answerer, ..question }
            }
            Self::Ask(question) => question,
        };
        let is_answered = match question.answerer {
            Answerer::User => false,
            Answerer::AnyHook if hooks.before_use == HookEffect::Allowed => true,
            Answerer::AnyHook | Answerer::RequestHook => hooks.on_request == RequestRuling::Allowed,
        };
        if is_answered { Self::Allow } else { Self::Ask(question) }
    }
}

impl Question {
    fn of_hook() -> Self {
        Self {
            remarks: vec!["a PreToolUse hook asks about this".into()],
            always: Vec::new(),
            cure: String::new(),
            is_asked_by_hook: true,
            is_about_leaving: false,
            answerer: Answerer::RequestHook,
        }
    }
}
