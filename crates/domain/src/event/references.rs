//! What an event refers to: its message and part, and its texts.

use super::Event;
use crate::TextRef;

impl Event {
    /// The message that this event begins or changes, and the part of it, if it concerns one.
    pub fn target(&self) -> Option<(u32, Option<u32>)> {
        use Event::*;
        match *self {
            SessionCreated { .. }
            | Renamed { .. }
            | Forked { .. }
            | Imported { .. }
            | Summarized { .. }
            | Moved { .. }
            | AgentSwitched { .. }
            | TaskCreated { .. }
            | MergeEnded { .. }
            | TaskDropped {}
            | LoopStarted { .. }
            | LoopUpdated { .. }
            | LoopEnded { .. }
            | Paused { .. }
            | Checkpointed { .. }
            | RevertStaged { .. }
            | FilesReverted { .. }
            | FileReverted { .. }
            | FileRedone { .. }
            | RevertCleared { .. }
            | RevertCommitted { .. }
            | Withdrawn { .. }
            | ContextUpdated { .. }
            | ContextSized { .. }
            | Pruned { .. }
            | Stripped { .. }
            | ModelSwitched { .. }
            | Situated { .. }
            | Instructed { .. }
            | FellBack { .. }
            | WorkerRestarted { .. }
            | SetAside { .. }
            | Reinstated {}
            | NotResumed { .. }
            | ClockSetBack { .. }
            | PromptAdmitted { .. }
            | TurnCancelled { .. }
            | Configured { .. }
            | Constrained { .. }
            | Resumed { .. }
            | SubagentSpent { .. }
            | SubagentDetached { .. }
            | SubagentJoined { .. }
            | SubagentCollected { .. }
            | JobStarted { .. }
            | HookStarted { .. }
            | HookEnded { .. }
            | TurnEnded { .. } => None,
            Prompted { message, .. }
            | ShellStarted { message, .. }
            | ShellEnded { message }
            | Steered { message, .. }
            | CompactionStarted { message, .. }
            | CompactionEnded { message, .. }
            | StepStarted { message, .. }
            | StepEnded { message, .. }
            | StepFailed { message, .. }
            | StepInterrupted { message, .. }
            | StepRecovered { message }
            | StepRetried { message, .. } => Some((message, None)),
            Noted { message, part, .. }
            | Advised { message, part, .. }
            | JobEnded { message, part, .. }
            | Attached { message, part, .. }
            | Reclassified { message, part }
            | Sealed { message, part, .. }
            | TextStarted { message, part, .. }
            | TextEnded { message, part, .. }
            | ReasoningStarted { message, part, .. }
            | ReasoningEnded { message, part, .. }
            | ToolInputStarted { message, part, .. }
            | ToolInputEnded { message, part, .. }
            | PermissionAsked { message, part, .. }
            | PermissionReplied { message, part, .. }
            | ToolCalled { message, part, .. }
            | ToolProgress { message, part, .. }
            | ToolInputReplaced { message, part, .. }
            | ToolOutputReplaced { message, part, .. }
            | ToolSucceeded { message, part, .. }
            | ToolFailed { message, part, .. } => Some((message, Some(part))),
        }
    }

    /// The finished texts that this event refers to, with the names of their fields.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, TextRef)> + use<> {
        let more = match self {
            Self::ToolSucceeded { diff, image, .. } => [("diff", *diff), ("image", *image)],
            Self::LoopStarted { state } => [("text", Some(state.text)), ("until", state.until)],
            _ => [("", None); 2],
        };
        self.main_text().into_iter().chain(more.into_iter().filter_map(|(name, text)| Some((name, text?))))
    }

    fn main_text(&self) -> Option<(&'static str, TextRef)> {
        use Event::*;
        match *self {
            Noted { text, .. }
            | Advised { text, .. }
            | JobEnded { text, .. }
            | PromptAdmitted { text, .. }
            | Steered { text, .. }
            | ContextUpdated { text }
            | CompactionEnded { text, .. }
            | Prompted { text, .. }
            | TextEnded { text, .. }
            | ReasoningEnded { text, .. } => Some(("text", text)),
            ToolInputEnded { input, .. }
            | ToolInputReplaced { input, .. }
            | Attached { input, .. }
            | ShellStarted { input, .. } => Some(("input", input)),
            Sealed { seal, .. } => Some(("seal", seal)),
            PermissionAsked { detail, .. } => Some(("detail", detail)),
            ToolProgress { output, .. }
            | ToolOutputReplaced { output, .. }
            | ToolSucceeded { output, .. }
            | ToolFailed { output, .. } => Some(("output", output)),
            _ => None,
        }
    }
}
