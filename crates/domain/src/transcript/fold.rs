//! How events begin a message and change it.

use super::{Message, MessageState, Part, PartKind, Role, Tool, ToolState};
use crate::{Event, Finish, Record, TextId, TextRef};

impl Message {
    /// The message that `record` begins, if it begins one.
    pub fn begin(record: &Record) -> Option<Self> {
        let whole =
            |no, role, part| Self { parts: vec![part], ..Self::new(no, role, record.time_ms, MessageState::Complete) };
        let streaming = |no, role, model: &str| Self {
            model: Some(model.into()),
            ..Self::new(no, role, record.time_ms, MessageState::Streaming)
        };
        let words = |text| Part { no: 0, kind: PartKind::Text, text, open: false, seal: None };
        Some(match &record.event {
            Event::Prompted { message, text, .. } => whole(*message, Role::User, words(*text)),
            Event::Steered { message, text, .. } => whole(*message, Role::Steer, words(*text)),
            Event::ShellStarted { message, input, summary, .. } => {
                whole(*message, Role::User, Part::users_call(0, "bash", *input, summary))
            }
            Event::CompactionStarted { message, model, .. } => streaming(*message, Role::Summary, model),
            Event::StepStarted { message, model } => streaming(*message, Role::Assistant, model),
            _ => return None,
        })
    }

    /// Applies an event. One that concerns another message changes nothing.
    pub fn apply(&mut self, event: &Event) {
        if matches!(event, Event::RevertCommitted { message } if self.no >= *message) {
            self.state = MessageState::Undone;
        }
        match event.target() {
            Some((message, None)) if message == self.no => self.apply_to_step(event),
            Some((message, Some(part))) if message == self.no => self.apply_to_part(part, event),
            _ => {}
        }
    }

    fn apply_to_step(&mut self, event: &Event) {
        match event {
            Event::StepEnded { finish, usage, .. } => {
                self.state = if *finish == Finish::Length { MessageState::Truncated } else { MessageState::Complete };
                self.usage = *usage;
            }
            Event::CompactionEnded { usage, .. } => {
                self.state = MessageState::Complete;
                self.usage = *usage;
            }
            Event::StepFailed { error, .. } => {
                self.state = MessageState::Failed;
                self.error = Some(error.clone());
            }
            Event::StepInterrupted { .. } => {
                self.state = MessageState::Interrupted;
            }
            Event::StepRecovered { .. } => self.state = MessageState::Superseded,
            Event::StepRetried { error, .. } => {
                self.state = MessageState::Superseded;
                self.error = Some(error.clone());
            }
            _ => {}
        }
    }

    fn apply_to_part(&mut self, no: u32, event: &Event) {
        let opened = |kind, id: &TextId| Part { no, kind, text: TextRef::empty(*id), open: true, seal: None };
        match event {
            Event::Noted { text, .. } => {
                self.parts.push(Part { no, kind: PartKind::Notice, text: *text, open: false, seal: None })
            }
            Event::Advised { text, .. } => {
                self.parts.push(Part { no, kind: PartKind::Advice, text: *text, open: false, seal: None })
            }
            Event::JobEnded { text, .. } => {
                self.parts.push(Part { no, kind: PartKind::JobEnd, text: *text, open: false, seal: None })
            }
            Event::Attached { input, summary, .. } => self.parts.push(Part::users_call(no, "read", *input, summary)),
            Event::TextStarted { text_id, .. } => self.parts.push(opened(PartKind::Text, text_id)),
            Event::ReasoningStarted { text_id, .. } => self.parts.push(opened(PartKind::Reasoning, text_id)),
            Event::ToolInputStarted { text_id, call, tool, .. } => {
                let tool = Tool {
                    call: call.clone(),
                    name: tool.clone(),
                    summary: String::new(),
                    state: ToolState::Pending,
                    output: None,
                    diff: None,
                    image: None,
                    was_skipped: false,
                    has_failed_check: false,
                };
                self.parts.push(opened(PartKind::Tool(Box::new(tool)), text_id));
            }
            _ => {
                if let Some(part) = self.parts.iter_mut().find(|part| part.no == no) {
                    update(part, event);
                }
            }
        }
    }
}

impl Part {
    /// A call that the user made, and which so needs no approval.
    fn users_call(no: u32, name: &str, input: TextRef, summary: &str) -> Self {
        let tool = Tool {
            call: String::new(),
            name: name.into(),
            summary: summary.into(),
            state: ToolState::Allowed,
            output: None,
            diff: None,
            image: None,
            was_skipped: false,
            has_failed_check: false,
        };
        Self { no, kind: PartKind::Tool(tool.into()), text: input, open: false, seal: None }
    }
}

fn update(part: &mut Part, event: &Event) {
    if let Event::TextEnded { text, .. }
    | Event::ReasoningEnded { text, .. }
    | Event::ToolInputEnded { input: text, .. }
    | Event::ToolInputReplaced { input: text, .. } = event
    {
        part.text = *text;
        part.open = false;
    }
    match event {
        Event::Reclassified { .. } => part.kind = PartKind::Reasoning,
        Event::Sealed { seal, .. } => part.seal = Some(*seal),
        _ => {}
    }
    let PartKind::Tool(tool) = &mut part.kind else { return };
    match event {
        Event::ToolInputEnded { summary, .. } | Event::ToolInputReplaced { summary, .. } => {
            tool.summary.clone_from(summary)
        }
        Event::PermissionAsked { detail, always, for_subagent, .. } => {
            let running_in = tool.state.runner().filter(|_| !for_subagent);
            tool.state =
                ToolState::Asking { detail: *detail, always: always.clone(), for_subagent: *for_subagent, running_in };
        }
        Event::PermissionReplied { allowed, .. } => match tool.state.runner() {
            // Whatever the answer to its question, a subagent or a running command goes on.
            Some(incarnation) => tool.state = ToolState::Running { incarnation },
            None if *allowed => tool.state = ToolState::Allowed,
            None => {}
        },
        Event::ToolCalled { incarnation, .. } => tool.state = ToolState::Running { incarnation: incarnation.clone() },
        Event::ToolProgress { output, .. } | Event::ToolOutputReplaced { output, .. } => tool.output = Some(*output),
        Event::ToolSucceeded { output, diff, image, has_failed_check, .. } => {
            tool.state = ToolState::Succeeded;
            tool.output = Some(*output);
            tool.diff = *diff;
            tool.image = *image;
            tool.has_failed_check = *has_failed_check;
        }
        Event::ToolFailed { cause, output, .. } => {
            tool.was_skipped = !tool.may_have_run();
            tool.state = ToolState::Failed(*cause);
            tool.output = Some(*output);
        }
        _ => {}
    }
}
