//! What a hook reads on stdin.

use crate::calls::{self, Call, PATCH};
use crate::matcher;
use domain::hooks::{EventHook, HookEvent};
use domain::{Approval, Mode, SessionId};
use proto::Grant;
use proto::hooks::HookOrder;
use serde::Serialize;
use serde_json::Value;

/// All that hooks are told about one occasion.
pub struct Occasion<'a> {
    pub order: &'a HookOrder,
    pub session: &'a SessionId,
    pub grant: &'a Grant,
    pub call: Option<&'a Call>,
    /// `None` if the file could not be written.
    pub transcript: Option<&'a str>,
}

/// What one run of a hook is about.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Whole,
    /// One file of a patch, by its position.
    File(usize),
}

#[derive(Serialize)]
struct Input<'a> {
    session_id: &'a SessionId,
    transcript_path: Option<&'a str>,
    cwd: &'a str,
    hook_event_name: HookEvent,
    permission_mode: &'static str,
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_id: Option<&'a str>,
    #[serde(flatten)]
    subagent: Option<Subagent<'a>>,
    #[serde(flatten)]
    details: Details<'a>,
}

#[derive(Serialize)]
struct Subagent<'a> {
    agent_id: &'a SessionId,
    agent_type: &'a str,
    agent_transcript_path: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Details<'a> {
    Start {
        source: &'a str,
    },
    Prompt {
        prompt: &'a str,
    },
    Call {
        tool_name: &'a str,
        tool_input: Value,
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        tool_response: Option<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a str>,
    },
    Stop {
        stop_hook_active: bool,
        last_assistant_message: &'a str,
    },
    BeforeCompaction {
        trigger: &'a str,
        custom_instructions: &'a str,
    },
    AfterCompaction {
        trigger: &'a str,
        compact_summary: &'a str,
    },
    End {
        reason: &'a str,
    },
    Nothing {},
}

impl Occasion<'_> {
    /// A hook that was written for `Edit` and `Write` knows nothing of patches, so it runs once for each file of one.
    pub fn views(&self, hook: &EventHook) -> Vec<View> {
        let knows_patches = hook.is_for_codex || hook.matcher.contains(PATCH);
        let Some(call) = self.call.filter(|call| !call.files.is_empty() && !knows_patches) else {
            return vec![View::Whole];
        };
        let meant = call.files.iter().enumerate().filter(|(_, (name, _))| matcher::matches(&hook.matcher, name));
        meant.map(|(index, _)| View::File(index)).collect()
    }

    /// One line of JSON.
    pub fn input(&self, hook: &EventHook, view: View) -> Vec<u8> {
        let Self { order, session, grant, transcript, .. } = *self;
        let subagent =
            Subagent { agent_id: session, agent_type: &grant.profile.agent, agent_transcript_path: transcript };
        let input = Input {
            session_id: order.parent.as_ref().unwrap_or(session),
            transcript_path: transcript,
            cwd: &grant.profile.directory,
            hook_event_name: order.event,
            permission_mode: permission_mode(grant),
            model: &grant.loan.model.id,
            turn_id: order.turn.as_ref().map(|prompt| prompt.0.as_str()),
            subagent: order.parent.is_some().then_some(subagent),
            details: self.details(hook, view),
        };
        let mut line = serde_json::to_vec(&input).expect("text and JSON can always be written as JSON");
        line.push(b'\n');
        line
    }

    fn details(&self, hook: &EventHook, view: View) -> Details<'_> {
        let HookOrder { event, label, text, .. } = self.order;
        if let Some(call) = self.call {
            let (tool_name, tool_input) = match view {
                View::Whole => (call.name.as_str(), Value::Object(call.input.clone())),
                View::File(index) => call.files[index].clone(),
            };
            let tool_response = match event {
                HookEvent::PostToolUse if hook.is_for_codex => Some(text.as_str().into()),
                HookEvent::PostToolUse => Some(calls::response(tool_name, &tool_input, text)),
                _ => None,
            };
            let error = (*event == HookEvent::PostToolUseFailure).then_some(text.as_str());
            return Details::Call { tool_name, tool_input, tool_use_id: label, tool_response, error };
        }
        match event {
            HookEvent::SessionStart => Details::Start { source: label },
            HookEvent::UserPromptSubmit => Details::Prompt { prompt: text },
            HookEvent::Stop | HookEvent::SubagentStop => {
                Details::Stop { stop_hook_active: self.order.is_stop_repeated, last_assistant_message: text }
            }
            HookEvent::PreCompact => Details::BeforeCompaction { trigger: label, custom_instructions: text },
            HookEvent::PostCompact => Details::AfterCompaction { trigger: label, compact_summary: text },
            HookEvent::SessionEnd => Details::End { reason: label },
            _ => Details::Nothing {},
        }
    }
}

fn permission_mode(grant: &Grant) -> &'static str {
    match grant.profile.mode {
        _ if grant.loan.agent.is_read_only => "plan",
        _ if grant.profile.approval == Approval::Allow => "bypassPermissions",
        Mode::Edits => "acceptEdits",
        Mode::Auto => "auto",
        _ => "default",
    }
}
