//! What a hook's exit status and its output mean.

use crate::calls::{self, Call};
use crate::input::View;
use domain::hooks::{EventHook, HookEffect, HookEvent};
use domain::text::{head, one_line, size};
use proto::hooks::HookAnswer;
use serde_json::{Map, Value};

/// Of one hook's reason, context or message, this much is kept. It stays in every later request.
pub const TEXT_BYTES_MAX: usize = 10 << 10;

/// A patch may run a hook for each of 200 files, and all that is said travels in one frame.
const SAID_BYTES_MAX: usize = 64 << 10;

/// A call's own output is cut to about this too.
const OUTPUT_BYTES_MAX: usize = 64 << 10;

/// A hook is named by the start of its command, and a failure by the start of what it printed.
const NAME_BYTES_MAX: usize = 80;
const QUOTED_BYTES_MAX: usize = 300;

/// How one run of a hook has ended.
pub enum Exit {
    Exited {
        code: i32,
        stdout: String,
        stderr: String,
    },
    /// The words follow the hook's name, as "was ended, since…" does.
    Failed(String),
    /// skein could not start it, for the reason in this sentence.
    NotStarted(String),
}

impl Exit {
    /// Lets go of output that is too long to be kept for each file of a patch.
    pub fn shorten(&mut self) {
        if let Self::Exited { stdout, .. } = self {
            *stdout = head(stdout, SAID_BYTES_MAX).into();
        }
    }
}

/// Adds up what the hooks of one occasion say.
pub struct Replies<'a> {
    event: HookEvent,
    call: Option<&'a Call>,
    answer: HookAnswer,
    /// The hook that is being heard, as the subject of a sentence.
    speaker: String,
    view: View,
    said_bytes: usize,
}

type Fields = Map<String, Value>;

impl<'a> Replies<'a> {
    pub fn new(event: HookEvent, call: Option<&'a Call>) -> Self {
        Self { event, call, answer: HookAnswer::default(), speaker: String::new(), view: View::Whole, said_bytes: 0 }
    }

    pub fn finish(mut self) -> HookAnswer {
        if self.said_bytes > SAID_BYTES_MAX {
            let limit = size(SAID_BYTES_MAX as u64);
            self.answer.notes.push(format!("The {} hooks said over {limit}, and the rest is left out.", self.event));
        }
        self.answer
    }

    pub fn hear(&mut self, hook: &EventHook, view: View, exit: Exit) {
        self.speaker = format!("The {} hook `{}`", self.event, one_line(&hook.command, NAME_BYTES_MAX));
        self.view = view;
        match exit {
            // A guard that has had no say has let nothing pass.
            Exit::NotStarted(why) if self.event.is_before_call() || self.event == HookEvent::UserPromptSubmit => {
                self.block(&format!("It could not be started. {why}"));
            }
            Exit::NotStarted(why) => self.note(&format!("could not be started. {why}")),
            Exit::Failed(how) => self.note(&format!("{how}.")),
            Exit::Exited { code: 0, stdout, .. } => self.hear_stdout(stdout.trim_start_matches('\u{feff}').trim()),
            Exit::Exited { code: 2, stdout, stderr } => {
                self.block(if stderr.trim().is_empty() { &stdout } else { &stderr });
            }
            Exit::Exited { code, stdout, stderr } => {
                let printed = if stderr.trim().is_empty() { stdout } else { stderr };
                let printed = one_line(printed.trim(), QUOTED_BYTES_MAX);
                let colon = if printed.is_empty() { "." } else { ": " };
                self.note(&format!("failed with status {code}, which blocks nothing{colon}{printed}"));
            }
        }
    }

    /// `None` once too much has been said.
    fn keep(&mut self, text: &str) -> Option<String> {
        let mut kept = head(text.trim(), TEXT_BYTES_MAX).to_owned();
        if kept.len() < text.trim().len() {
            kept += &format!(" [Cut at {}.]", size(TEXT_BYTES_MAX as u64));
        }
        self.said_bytes += kept.len();
        (self.said_bytes <= SAID_BYTES_MAX).then_some(kept)
    }

    fn note(&mut self, predicate: &str) {
        let note = format!("{} {predicate}", self.speaker);
        if !self.answer.notes.contains(&note) {
            let kept = self.keep(&note);
            self.answer.notes.extend(kept);
        }
    }

    fn tell_model(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let kept = self.keep(&format!("From a {} hook: {}", self.event, text.trim()));
            self.answer.context.extend(kept);
        }
    }

    fn raise(&mut self, effect: HookEffect) {
        self.answer.effect = self.answer.effect.max(effect);
    }

    fn block(&mut self, reason: &str) {
        let reason = if reason.trim().is_empty() { "It gave no reason." } else { reason.trim() };
        let what = match self.event {
            event if event.is_before_call() => "blocked this call",
            event if event.is_stop() => "says that the work is not done",
            event if event.is_after_call() => return self.tell_model(reason),
            HookEvent::UserPromptSubmit => "blocked this prompt",
            _ => return self.note(&format!("cannot block at this event. It said: {reason}")),
        };
        self.raise(HookEffect::Blocked);
        let kept = self.keep(&format!("{} {what}: {reason}", self.speaker));
        self.answer.reasons.extend(kept);
    }

    fn hear_stdout(&mut self, stdout: &str) {
        let decides = self.event.is_before_call() || self.event.is_stop();
        let is_for_model = matches!(self.event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
        let quoted = one_line(stdout, QUOTED_BYTES_MAX);
        match serde_json::from_str::<Fields>(stdout) {
            Ok(fields) => self.hear_json(fields),
            Err(error) if stdout.starts_with('{') => {
                self.note(&format!("printed JSON that cannot be read ({error}), so it has no effect: {quoted}"));
            }
            Err(_) if is_for_model => self.tell_model(stdout),
            Err(_) if decides && !stdout.is_empty() => {
                self.note(&format!("printed what is not JSON, so it has no effect: {quoted}"));
            }
            // A formatter's chatter is meant for nobody.
            Err(_) => {}
        }
    }

    /// Each field that is honoured is taken out, and the rest are named.
    fn hear_json(&mut self, mut fields: Fields) {
        if let Some(message) = take_text(&mut fields, "systemMessage").filter(|message| !message.is_empty()) {
            self.note(&format!("says: {message}"));
        }
        let reason = take_text(&mut fields, "reason").unwrap_or_default();
        match take_text(&mut fields, "decision").as_deref() {
            Some("block" | "deny") => self.block(&reason),
            Some("approve" | "allow") if self.event == HookEvent::PreToolUse => self.allow(),
            Some("approve" | "allow") | None => {}
            Some(other) => self.note_unknown(&format!("decision: {other}")),
        }
        let stop_reason = take_text(&mut fields, "stopReason");
        if take(&mut fields, "continue", Value::as_bool) == Some(false) {
            self.stop(stop_reason.as_deref());
        }
        let mut specific = take_object(&mut fields, "hookSpecificOutput").unwrap_or_default();
        self.hear_specific(&mut specific);
        // Nothing of a hook's stdout is shown anyway, and the event is known.
        fields.shift_remove("suppressOutput");
        specific.shift_remove("hookEventName");
        for (key, _) in fields.iter().chain(&specific).filter(|(_, value)| !value.is_null()) {
            self.note_unknown(key);
        }
    }

    fn note_unknown(&mut self, what: &str) {
        self.note(&format!("gave `{}`, which has no effect here.", one_line(what, NAME_BYTES_MAX)));
    }

    fn stop(&mut self, reason: Option<&str>) {
        if matches!(self.event, HookEvent::Interrupt | HookEvent::SessionEnd) {
            return;
        }
        self.raise(HookEffect::Stopped);
        self.note(&format!("stopped the turn: {}", reason.unwrap_or("It gave no reason.")));
    }

    /// One file's hook does not speak for the rest of a patch.
    fn allow(&mut self) {
        if self.view == View::Whole || self.call.is_some_and(|call| call.files.len() == 1) {
            self.raise(HookEffect::Allowed);
        }
    }

    fn hear_specific(&mut self, fields: &mut Fields) {
        use HookEvent::{Interrupt, PermissionRequest, PostCompact, PreCompact, SessionEnd};
        let takes_context =
            !matches!(self.event, PermissionRequest | PreCompact | PostCompact | Interrupt | SessionEnd);
        if takes_context && let Some(context) = take_text(fields, "additionalContext") {
            // The model could not hear it otherwise.
            if self.event.is_stop() && !context.trim().is_empty() {
                self.block(&context)
            } else {
                self.tell_model(&context)
            }
        }
        match self.event {
            HookEvent::PreToolUse => self.hear_decision(fields),
            HookEvent::PermissionRequest => self.hear_behavior(fields),
            event if event.is_after_call() => {
                for key in ["updatedMCPToolOutput", "updatedToolOutput"] {
                    if let Some(response) = fields.shift_remove(key).filter(|response| !response.is_null()) {
                        self.replace_output(&calls::output_from(&response));
                    }
                }
            }
            _ => {}
        }
    }

    fn replace_output(&mut self, output: &str) {
        let mut kept = head(output, OUTPUT_BYTES_MAX).to_owned();
        if kept.len() < output.len() {
            kept += &format!("\n[Cut at {}.]", size(OUTPUT_BYTES_MAX as u64));
        }
        self.answer.output = Some(kept);
    }

    fn hear_decision(&mut self, fields: &mut Fields) {
        let reason = take_text(fields, "permissionDecisionReason").unwrap_or_default();
        match take_text(fields, "permissionDecision").as_deref() {
            Some("allow") => self.allow(),
            Some("deny" | "block") => self.block(&reason),
            Some("ask") => {
                self.raise(HookEffect::Asked);
                self.note(format!("asks for your approval. {reason}").trim_end());
            }
            // Whatever it means, the hook does not want the call to run as it stands.
            Some(other) => {
                self.raise(HookEffect::Asked);
                let other = one_line(other, NAME_BYTES_MAX);
                self.note(&format!("gave the decision `{other}`, which skein does not have, so you are asked."));
            }
            None => {}
        }
        self.hear_input(fields);
    }

    fn hear_behavior(&mut self, fields: &mut Fields) {
        let Some(mut decision) = take_object(fields, "decision") else { return };
        let message = take_text(&mut decision, "message");
        match take_text(&mut decision, "behavior").as_deref() {
            Some("allow") => self.allow(),
            Some("deny") => self.block(message.as_deref().unwrap_or_default()),
            other => self.note_unknown(&format!("behavior: {}", other.unwrap_or("null"))),
        }
        if take(&mut decision, "interrupt", Value::as_bool) == Some(true) {
            self.stop(message.as_deref());
        }
        self.hear_input(&mut decision);
        fields.extend(decision);
    }

    /// A change that cannot be made blocks the call, since the hook did not want it to run as it is.
    fn hear_input(&mut self, fields: &mut Fields) {
        let Some((call, updated)) = self.call.zip(fields.shift_remove("updatedInput")) else { return };
        let arguments = match (updated, self.view) {
            (Value::Null, _) => return,
            (Value::Object(updated), View::Whole) if updated == call.input => return,
            (updated, View::File(index)) if updated == call.files[index].1 => return,
            (Value::Object(updated), View::Whole) => call.arguments_from(updated).map_err(|error| error.to_string()),
            (_, View::Whole) => Err("It is not an object.".into()),
            (_, View::File(_)) => Err("One file of a patch cannot be changed.".into()),
        };
        match arguments {
            Ok(arguments) => {
                let is_second = self.answer.input.replace(arguments).is_some();
                self.note(if is_second { "changed a call, in place of another's change." } else { "changed a call." });
            }
            Err(why) => self.block(&format!("Its `updatedInput` cannot be used. {why}")),
        }
    }
}

/// A field of another type stays, and so is named.
fn take<T>(fields: &mut Fields, key: &str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
    let value = read(fields.get(key)?)?;
    fields.shift_remove(key);
    Some(value)
}

fn take_text(fields: &mut Fields, key: &str) -> Option<String> {
    take(fields, key, |value| value.as_str().map(Into::into))
}

fn take_object(fields: &mut Fields, key: &str) -> Option<Fields> {
    take(fields, key, |value| value.as_object().cloned())
}
