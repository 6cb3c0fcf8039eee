//! Putting a log's rows together as messages.
//!
//! A log has a reply's texts, its calls and their results in rows of their own, while skein stores a call with its
//! result. So a reply is held until the next message begins.

use crate::importer::PARTS_MAX;
use crate::{Call, Importer, NO_RESULT, in_our_terms, is_image};
use domain::{Message, MessageState, PartKind, Role, ToolFailure, ToolState, Usage};

/// A reply that has more goes on as another message.
const HELD_BYTES_MAX: usize = 4 << 20;

pub(crate) struct Transcript<'a, 'b> {
    pub(crate) out: &'a mut Importer<'b>,
    reply: Option<Reply>,
}

struct Reply {
    head: Message,
    parts: Vec<HeldPart>,
}

enum HeldPart {
    Words(PartKind, String),
    Call(HeldCall),
}

pub(crate) struct HeldCall {
    id: String,
    name: String,
    input: String,
    /// `None` until its result has come.
    pub(crate) output: Option<String>,
    pub(crate) has_failed: bool,
    pub(crate) diff: Option<String>,
    pub(crate) image: Option<String>,
}

impl HeldPart {
    fn bytes(&self) -> usize {
        match self {
            Self::Words(_, text) => text.len(),
            Self::Call(call) => {
                let results = [&call.output, &call.diff, &call.image].into_iter().flatten();
                call.id.len() + call.name.len() + call.input.len() + results.map(String::len).sum::<usize>()
            }
        }
    }

    fn is_waiting(&self) -> bool {
        matches!(self, Self::Call(call) if call.output.is_none())
    }
}

fn is_too_much(parts: &[HeldPart], bytes_max: usize) -> bool {
    parts.len() >= PARTS_MAX || parts.iter().map(HeldPart::bytes).sum::<usize>() > bytes_max
}

impl<'a, 'b> Transcript<'a, 'b> {
    /// The importer has begun the session.
    pub(crate) fn new(out: &'a mut Importer<'b>) -> Self {
        Self { out, reply: None }
    }

    pub(crate) fn end(mut self) {
        self.end_reply();
        self.out.end();
    }

    /// Adds a prompt or a summary, and returns its number. `images` are `data:` URLs.
    pub(crate) fn message(&mut self, head: Message, text: &str, images: &[String]) -> u32 {
        self.end_reply();
        let no = self.out.message(head);
        if !text.is_empty() {
            self.write(HeldPart::Words(PartKind::Text, text.into()));
        }
        for image in images {
            self.out.counts.parts += 1;
            if is_image(image) {
                self.out.attach_image("image", image);
            } else {
                self.out.note("Attached an image of a kind that models do not take.");
            }
        }
        no
    }

    pub(crate) fn begin_reply(&mut self, head: Message) {
        self.end_reply();
        self.reply = Some(Reply { head, parts: Vec::new() });
    }

    /// The reply that is held, without its parts.
    pub(crate) fn reply(&mut self) -> Option<&mut Message> {
        Some(&mut self.reply.as_mut()?.head)
    }

    /// The number that the held reply will have.
    pub(crate) fn reply_number(&self) -> u32 {
        self.out.session.messages
    }

    pub(crate) fn end_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            self.write_reply(reply.head, reply.parts);
        }
    }

    /// Adds to the latest message.
    pub(crate) fn words(&mut self, kind: PartKind, text: String) {
        if !text.trim().is_empty() {
            self.add(HeldPart::Words(kind, text));
        }
    }

    pub(crate) fn note(&mut self, text: String) {
        self.words(PartKind::Notice, text);
    }

    /// Counts something as lost, and marks the place.
    pub(crate) fn lose(&mut self, what: &str) {
        let note = self.out.lose_in_session(what);
        self.note(note);
    }

    pub(crate) fn unknown(&mut self, kind: &str, json: &str) {
        self.out.count_unknown("part", kind);
        self.note(format!("Of an unknown kind: {json}"));
    }

    pub(crate) fn call(&mut self, id: String, name: &str, input: &str) {
        let (name, input) = in_our_terms(name, input);
        let call = HeldCall {
            id,
            name: name.into(),
            input: input.into(),
            output: None,
            has_failed: false,
            diff: None,
            image: None,
        };
        self.add(HeldPart::Call(call));
    }

    /// The held call with this id, if it has no result yet.
    pub(crate) fn waiting_call(&mut self, id: &str) -> Option<&mut HeldCall> {
        self.write_excess();
        self.reply.as_mut()?.parts.iter_mut().find_map(|part| match part {
            HeldPart::Call(call) if call.id == id && call.output.is_none() => Some(call),
            _ => None,
        })
    }

    pub(crate) fn has_waiting_call(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.parts.iter().any(HeldPart::is_waiting))
    }

    /// Keeps a result that has come after the next message began, or whose call was lost.
    pub(crate) fn stray_result(&mut self, id: &str, output: &str) {
        self.note(format!("The result of the call {id}: {output}"));
    }

    fn add(&mut self, part: HeldPart) {
        self.write_excess();
        match &mut self.reply {
            Some(reply) => reply.parts.push(part),
            None => self.write(part),
        }
    }

    /// If too much is held, writes what is finished as a message of its own. Calls wait for their results while they can.
    fn write_excess(&mut self) {
        let Some(reply) = self.reply.as_mut().filter(|reply| is_too_much(&reply.parts, HELD_BYTES_MAX)) else { return };
        let mut written: Vec<_> = reply.parts.extract_if(.., |part| !part.is_waiting()).collect();
        if is_too_much(&reply.parts, 4 * HELD_BYTES_MAX) {
            written.append(&mut reply.parts);
        }
        if !written.is_empty() {
            // The usage stays with the last piece, since a log may give it late.
            let head = Message { usage: Usage::default(), ..reply.head.clone() };
            self.write_reply(head, written);
        }
    }

    fn write_reply(&mut self, head: Message, parts: Vec<HeldPart>) {
        if head.role == Role::Assistant && head.state == MessageState::Complete && head.model.is_some() {
            self.out.session.context.model.clone_from(&head.model);
        }
        self.out.message(head);
        for part in parts {
            self.write(part);
        }
    }

    fn write(&mut self, part: HeldPart) {
        self.out.counts.parts += 1;
        let call = match part {
            HeldPart::Words(kind, text) => return self.out.part(kind, &text),
            HeldPart::Call(call) => call,
        };
        let state = match call.output {
            None => ToolState::Failed(ToolFailure::Unknown),
            Some(_) if call.has_failed => ToolState::Failed(ToolFailure::Error),
            Some(_) => ToolState::Succeeded,
        };
        self.out.counts.tool_calls += 1;
        self.out.call(Call {
            id: &call.id,
            name: &call.name,
            input: &call.input,
            state,
            output: call.output.as_deref().unwrap_or(NO_RESULT),
            diff: call.diff.as_deref(),
            image: call.image.as_deref().filter(|url| is_image(url)),
        });
    }
}
