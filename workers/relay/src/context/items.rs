//! What one stored message says, in the form in which it is sent.

use super::Context;
use super::fit::{IMAGES_BYTES_MAX, is_pruned};
use domain::text::head;
use domain::{Api, Message, Part, PartKind, Seal, TextRef, Tool, ToolState, call_id};
use journal::Result;
use models::{Call, Image, Item, Text};
use std::collections::HashSet;
use std::io;

pub(super) const GO_ON: &str = "Go on with the task from where you were.";

/// The start of a `data:` URL, up to its comma, is well within this.
const IMAGE_HEADER_BYTES_MAX: u32 = 128;

/// How much of a message is sent.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Whole,
    /// Each text is cut to this many bytes, and the reasoning is left out.
    CutTo(usize),
}

impl Extent {
    pub(super) fn text_bytes_max(self) -> usize {
        match self {
            Self::Whole => usize::MAX,
            Self::CutTo(bytes) => bytes,
        }
    }
}

/// Hashes of the calls' ids that a request has so far. Two that collide only give one call an id of skein's.
pub(super) type CallIds = HashSet<u64>;

impl<'a> Context<'a> {
    /// An image that cannot be read is left out, as is any that follows a full load of them.
    pub(super) fn open_images(&self, message: &Message) -> Vec<Image<'a>> {
        let mut images = Vec::new();
        let mut bytes = 0;
        for image in self.images(message, self.scope.pruned_before) {
            if bytes >= IMAGES_BYTES_MAX {
                break;
            }
            bytes += image.bytes;
            images.extend(self.open_image(image));
        }
        images
    }

    fn open_image(&self, url: TextRef) -> Option<Image<'a>> {
        // Half an image cannot be taken back out of a request, so it is checked first.
        if !self.reader.pieces(url, 0).all(|piece| piece.is_ok()) {
            return None;
        }
        let start = self.excerpt(url, 0, IMAGE_HEADER_BYTES_MAX.into()).ok()?;
        let (header, _) = start.split_once(',')?;
        let media_type = header.strip_prefix("data:")?.strip_suffix(";base64")?.to_owned();
        let pieces = self.reader.pieces(url, header.len() as u64 + 1);
        Some(Image { media_type, base64: Text::streamed(pieces.map(|piece| piece.map_err(io::Error::other))) })
    }

    fn output(&self, message: &Message, part: &Part, tool: &Tool, share: usize, pruned_before: u32) -> Result<String> {
        let Some(output) = tool.output.filter(|_| tool.state.is_finished()) else {
            return Ok("Interrupted before it finished.".into());
        };
        if is_pruned(message, output, pruned_before) {
            return Ok("[Old output, dropped to save room.]".into());
        }
        let output = self.text(output, share)?;
        if tool.image.is_some() && self.image(message, part, pruned_before).is_none() {
            return Ok(format!("{output}\n[The image is not shown: it is old, or this model cannot take it.]"));
        }
        Ok(if output.trim().is_empty() { "(no output)".into() } else { output })
    }

    /// A prompt with the files that it names, or the user's own command with its output. The user's own words are cut
    /// only once they have been answered.
    pub(super) fn words(&self, prompt: &Message, share: usize, pruned_before: u32) -> Result<String> {
        let is_answered = self.newest_sent.is_some_and(|newest| newest > prompt.no) || prompt.no < self.scope.kept_from;
        let own_share = if is_answered { share } else { usize::MAX };
        let mut pieces = Vec::new();
        for part in &prompt.parts {
            match &part.kind {
                PartKind::Text => pieces.push(self.text(part.text, own_share)?),
                // Such a call is skein's own, and gives the model what a subagent in the background has to say.
                PartKind::Tool(tool) if prompt.role == domain::Role::Steer => {
                    pieces.push(self.output(prompt, part, tool, share, pruned_before)?);
                }
                PartKind::Tool(tool) => {
                    let what = match &*tool.name {
                        _ if prompt.is_shell() => "I ran",
                        "bash" => "Output of",
                        "task" => "The answer of",
                        _ => "Contents of",
                    };
                    let output = self.output(prompt, part, tool, share, pruned_before)?;
                    pieces.push(format!("{what} `{}`:\n{output}", tool.summary));
                }
                PartKind::JobEnd | PartKind::Advice => pieces.push(self.notice(part)?),
                PartKind::Reasoning | PartKind::Notice => {}
            }
        }
        let words = pieces.join("\n\n");
        Ok(if words.trim().is_empty() { GO_ON.into() } else { words })
    }

    /// The line goes where the user's words do, and its brackets set it apart from them.
    pub(super) fn notice(&self, part: &Part) -> Result<String> {
        Ok(format!("[{}]", self.text(part.text, usize::MAX)?))
    }

    fn read_seal(&self, step: &Message, part: &Part) -> Option<Seal> {
        let json = self.reader.text(self.seal(step, part)?).ok()?;
        serde_json::from_str(&json).ok()
    }

    pub(super) fn items(&self, step: &Message, extent: Extent, ids: &mut CallIds) -> Result<Vec<Item>> {
        let share = extent.text_bytes_max();
        let mut items = Vec::new();
        for part in &step.parts {
            let seal = self.read_seal(step, part);
            match (&part.kind, seal, extent) {
                (PartKind::Text, seal, _) => {
                    let text = self.text(part.text, share)?;
                    if !text.trim().is_empty() {
                        let phase = if let Some(Seal::Phase(phase)) = seal { Some(phase) } else { None };
                        items.push(Item::Text { text, phase });
                    }
                }
                (PartKind::Reasoning, Some(seal), Extent::Whole) => {
                    let place = if seal.is_for_whole_message() { 0 } else { items.len() };
                    items.insert(place, Item::Reasoning { text: self.text(part.text, usize::MAX)?, seal });
                }
                (PartKind::Tool(tool), seal, _) => items.push(Item::Call(Call {
                    id: self.unique_id(step, part, given_id(tool, seal.as_ref()), ids),
                    name: valid_name(&tool.name),
                    arguments: valid_arguments(self.text(part.text, share)?),
                    result: self.output(step, part, tool, share, self.scope.pruned_before)?,
                    failed: tool.state != ToolState::Succeeded,
                    seal,
                })),
                (PartKind::Reasoning | PartKind::Notice | PartKind::JobEnd | PartKind::Advice, ..) => {}
            }
        }
        // Reasoning is never sent without what followed it.
        while matches!(items.last(), Some(Item::Reasoning { .. })) {
            items.pop();
        }
        Ok(items)
    }

    /// The id that the model gave a call, if it can be sent back, and otherwise one of skein's.
    fn unique_id(&self, step: &Message, part: &Part, given: &str, ids: &mut CallIds) -> String {
        let is_valid = !given.is_empty() && (self.order.model.api != Api::Anthropic || given.chars().all(is_plain));
        if is_valid && self.is_by_this_model(step) && ids.insert(host::stable_hash(given.as_bytes())) {
            return given.into();
        }
        call_id(step.no, part.no)
    }
}

fn given_id<'a>(tool: &'a Tool, seal: Option<&'a Seal>) -> &'a str {
    if let Some(Seal::CallId(id)) = seal { id } else { &tool.call }
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

/// Servers reject a whole request for one odd name in its history.
fn valid_name(name: &str) -> String {
    let valid: String = head(name, 64).chars().filter(|letter| is_plain(*letter)).collect();
    if valid.is_empty() { "unnamed".into() } else { valid }
}

/// Servers also reject arguments that are not a JSON object. The call's result says what was wrong with them.
fn valid_arguments(arguments: String) -> String {
    let is_object = arguments.trim_start().starts_with('{')
        && serde_json::from_str::<&serde_json::value::RawValue>(&arguments).is_ok();
    if is_object { arguments } else { "{}".into() }
}
