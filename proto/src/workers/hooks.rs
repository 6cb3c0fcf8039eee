//! Hooks on their way between the session server and `tools`, which runs those of one occasion as it runs one call.

use domain::hooks::{EventHook, HookEffect, HookEvent};
use domain::{PromptId, SessionId, Weigh};
use serde::{Deserialize, Serialize};

/// What hooks have to do with a [`crate::tools::CallOrder`].
#[derive(Clone, Serialize, Deserialize)]
pub enum Hooking {
    /// The order is a call of a tool, on which its hooks have ruled so far as this says.
    Ruled(HookRulings),
    /// The order is to run these hooks. Its `name` and `input` are those of their call, if they have one.
    Run(Box<HookOrder>),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct HookRulings {
    /// What the `PreToolUse` hooks have said.
    pub before_use: HookEffect,
    pub on_request: RequestRuling,
}

/// What the `PermissionRequest` hooks say, where the user would be asked.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum RequestRuling {
    /// There are none, or they leave it to the user.
    #[default]
    Nothing,
    Unheard,
    Allowed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HookOrder {
    pub event: HookEvent,
    /// Those that match.
    pub hooks: Vec<EventHook>,
    /// Why a session starts or ends or is compacted, the name of a subagent's agent, or the model's id for a call.
    pub label: String,
    /// The prompt, the call's result, the model's answer, the summary, or what a summary is to keep.
    pub text: String,
    pub turn: Option<PromptId>,
    /// A subagent's hooks are told its parent's id as the session's.
    pub parent: Option<SessionId>,
    /// A hook has kept this turn from ending before.
    pub is_stop_repeated: bool,
    /// What the hooks change in the files belongs to the turn, so that undo takes it back.
    pub records_changes: bool,
}

/// All that the hooks of one occasion have said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HookAnswer {
    pub effect: HookEffect,
    /// Each is a sentence on why a hook blocks.
    pub reasons: Vec<String>,
    /// The model is told these.
    pub context: Vec<String>,
    /// The user is shown these.
    pub notes: Vec<String>,
    /// The call's new arguments, under the tool's own names.
    pub input: Option<String>,
    pub output: Option<String>,
}

impl HookAnswer {
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { reasons, context, notes, input, output, .. } = self;
        reasons.iter_mut().chain(context).chain(notes).chain(input).chain(output)
    }
}

impl Weigh for HookAnswer {
    fn weight(&self) -> usize {
        let Self { reasons, context, notes, input, output, .. } = self;
        reasons.iter().chain(context).chain(notes).chain(input).chain(output).map(String::len).sum()
    }
}

impl Weigh for Hooking {
    fn weight(&self) -> usize {
        match self {
            Self::Ruled(_) => 0,
            Self::Run(order) => order.text.len() + order.hooks.iter().map(|hook| hook.command.len()).sum::<usize>(),
        }
    }
}
