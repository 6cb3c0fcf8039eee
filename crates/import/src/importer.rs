//! Turning sessions from any source into [`ImportStep`]s, and counting what was taken.

use domain::text::{head, one_line};
use domain::{
    Imported, Message, Part, PartKind, Role, SessionId, SessionInfo, TextId, TextRef, Tool, ToolState, Usage,
};
use proto::history::ImportStep;
use serde::Serialize;
use std::collections::VecDeque;

/// A text is sent in pieces of this size, many of which fit a batch.
const PIECE_BYTES: usize = 64 << 10;
/// A longer text is cut, as a reply of our own would be.
const TEXT_BYTES_MAX: usize = 64 << 20;
/// A row of a database or a message of an export is held whole, so a longer one is named and passed over.
pub const ROW_BYTES_MAX: usize = TEXT_BYTES_MAX;
/// A message is sent whole, so one with more parts goes on as another.
pub(crate) const PARTS_MAX: usize = 300;
/// A later time, which is some 30,000 years off, is a mistake. The journal could not store every one.
const TIME_MS_MAX: u64 = 1_000_000_000_000_000;
/// Past this many remarks, what is lost is only counted.
const REMARKS_MAX: usize = 20;
/// How far back the start of what a compaction kept is looked for. No context holds more.
const RECENT_MAX: usize = 2000;

/// The output of a call for which the source has none. Such a call is never run here.
pub const NO_RESULT: &str = "Outcome unknown: no result was recorded.";

/// Stands for a row that is over [`ROW_BYTES_MAX`].
#[derive(Clone, Copy)]
pub struct TooLong;

impl std::fmt::Display for TooLong {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "is over {}", domain::text::size(ROW_BYTES_MAX as u64))
    }
}

/// Whether this is the `data:` URL of an image that models take.
pub fn is_image(url: &str) -> bool {
    ["png", "jpeg", "gif", "webp"].iter().any(|kind| url.starts_with(&format!("data:image/{kind};base64,")))
}

/// Where the steps of an import go.
pub trait Destination {
    /// Whether it lacks this session, or has an older import of it.
    fn wants(&mut self, session: &SessionInfo) -> bool;
    /// Whether it has an import of this session from below `source_version`, and how that stands.
    fn outdated(&mut self, id: &SessionId, source_version: u64) -> Option<Outdated>;
    /// Removes a session. Returns whether it did.
    fn remove(&mut self, id: &SessionId) -> bool;
    /// Takes the next step. Returns false once the destination has failed.
    fn take(&mut self, step: ImportStep, counts: &Counts) -> bool;
}

/// How an import stands that a later version of its source would improve on.
#[derive(Clone, Copy, PartialEq)]
pub enum Outdated {
    Untouched,
    ChangedHere,
}

/// How much was imported. Things are counted as the source has them, however they are stored here.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub sessions: u64,
    pub messages: u64,
    pub parts: u64,
    pub tool_calls: u64,
    pub todos: u64,
    pub already_there: u64,
    /// Parts of a kind that is not known, which are kept as notes.
    pub unknown: u64,
    /// Rows and sessions that could not be read.
    pub lost: u64,
    pub remarks: Vec<String>,
}

/// A tool call that has finished.
pub struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub input: &'a str,
    pub state: ToolState,
    pub output: &'a str,
    pub diff: Option<&'a str>,
    pub image: Option<&'a str>,
}

/// The message that parts are being added to.
struct OpenMessage {
    message: Message,
    parts: usize,
}

pub struct Importer<'a> {
    destination: &'a mut dyn Destination,
    pub counts: Counts,
    /// The session that is being imported.
    pub session: SessionInfo,
    latest: Option<OpenMessage>,
    /// The source's ids for the latest messages, with their numbers here.
    recent: VecDeque<(String, u32)>,
    /// How many texts have been sent for the next part, which refers to them by their order.
    texts: u64,
    /// The destination has failed, so there is no use in reading on.
    pub has_failed: bool,
}

impl<'a> Importer<'a> {
    pub fn new(destination: &'a mut dyn Destination) -> Self {
        Self {
            destination,
            counts: Counts::default(),
            session: SessionInfo::new("".into()),
            latest: None,
            recent: VecDeque::new(),
            texts: 0,
            has_failed: false,
        }
    }

    fn step(&mut self, step: ImportStep) {
        if !self.has_failed {
            self.has_failed = !self.destination.take(step, &self.counts);
        }
    }

    /// Tells the user something, once.
    pub fn remark(&mut self, what: &str) {
        let what = one_line(what, 300);
        let remarks = &mut self.counts.remarks;
        if remarks.len() < REMARKS_MAX && !remarks.contains(&what) {
            remarks.push(what);
        }
    }

    /// Counts something as lost, and says what.
    pub fn lose(&mut self, what: &str) {
        self.counts.lost += 1;
        self.remark(what);
    }

    /// Does as [`Self::lose`], and marks the place in the session.
    pub fn lose_here(&mut self, what: &str) {
        let note = self.lose_in_session(what);
        self.note(&note);
    }

    /// Does as [`Self::lose`], and returns the note that is to mark the place.
    pub(crate) fn lose_in_session(&mut self, what: &str) -> String {
        self.session.listing.imported = Some(Imported::Partly);
        self.lose(&format!("{}: {what}", self.session.id));
        format!("Not imported: {}", one_line(what, 300))
    }

    /// Counts something of a kind that is not known. The caller keeps it as a note.
    pub fn count_unknown(&mut self, what: &str, kind: &str) {
        self.counts.unknown += 1;
        self.remark(&format!("a {what} of the unknown kind {kind:?} is kept as a note"));
    }

    /// See [`Destination::outdated`].
    pub fn outdated(&mut self, id: &SessionId, source_version: u64) -> Option<Outdated> {
        self.destination.outdated(id, source_version)
    }

    /// See [`Destination::remove`].
    pub fn remove(&mut self, id: &SessionId) -> bool {
        self.destination.remove(id)
    }

    /// Begins a session. Returns false if it is not to be imported.
    pub fn begin(&mut self, session: SessionInfo) -> bool {
        if !session.id.is_plain() {
            self.lose(&format!("{:?} cannot be a session's id", session.id.0));
            return false;
        }
        if !self.destination.wants(&session) {
            self.counts.already_there += 1;
            return false;
        }
        self.session = session;
        self.session.created_ms = self.time_ms(self.session.created_ms);
        self.session.updated_ms = self.time_ms(self.session.updated_ms);
        self.session.title = one_line(&self.session.title, 200);
        self.session.directory = head(&self.session.directory, 4096).into();
        self.session.parent.take_if(|parent| !parent.is_plain());
        self.session.listing.imported = Some(Imported::Whole);
        self.session.listing.is_titled = true;
        self.latest = None;
        self.recent.clear();
        self.step(ImportStep::Begin);
        true
    }

    /// A time that cannot be right counts as one that is not known, which is 0.
    fn time_ms(&mut self, written_ms: u64) -> u64 {
        if written_ms <= TIME_MS_MAX {
            return written_ms;
        }
        self.remark(&format!("{}: a time that cannot be right is left out", self.session.id));
        0
    }

    pub fn end(&mut self) {
        self.counts.sessions += 1;
        self.step(ImportStep::End(self.session.clone().into()));
    }

    /// Begins a message, whose parts follow, and returns its number.
    pub fn message(&mut self, mut message: Message) -> u32 {
        for text in [&mut message.model, &mut message.error, &mut message.origin].into_iter().flatten() {
            *text = one_line(text, 1000);
        }
        message.time_ms = self.time_ms(message.time_ms);
        let usage = &mut message.usage;
        let Usage { input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros } = usage;
        for count in [input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros] {
            *count = (*count).min(u32::MAX.into());
        }
        self.session.totals.spent.cost_micros += usage.cost_micros;
        if usage.input_tokens > 0 {
            self.session.context.tokens = usage.input_tokens + usage.output_tokens;
        }
        self.counts.messages += 1;
        self.open(message)
    }

    /// Notes that what the source calls `id` is in message `no`.
    pub fn remember(&mut self, id: &str, no: u32) {
        if self.recent.len() == RECENT_MAX {
            self.recent.pop_front();
        }
        self.recent.push_back((head(id, 200).into(), no));
    }

    /// The number of a recent message, from the source's id for it.
    pub fn number_of(&self, id: &str) -> Option<u32> {
        self.recent.iter().find(|(other, _)| other == id).map(|(_, no)| *no)
    }

    /// From here on the model is sent the summary in message `no`, and the messages from `kept_from` on.
    pub fn compact_at(&mut self, no: u32, kept_from: Option<u32>) {
        let context = &mut self.session.context;
        // The journal finds the text.
        context.scope.summary = Some(TextRef::empty(TextId(0)));
        context.scope.summary_at = no;
        context.scope.kept_from = kept_from.unwrap_or(no);
        // The last count was of the history that the summary replaces.
        context.tokens = 0;
    }

    fn open(&mut self, message: Message) -> u32 {
        self.step(ImportStep::Message(message.clone()));
        self.latest = Some(OpenMessage { message, parts: 0 });
        let no = self.session.messages;
        self.session.messages += 1;
        no
    }

    /// Sees to it that there is a message with room for a part.
    fn make_room(&mut self) {
        let next = match &self.latest {
            Some(open) if open.parts < PARTS_MAX => return,
            // The usage has been counted with the message's first parts.
            Some(full) => Message { usage: Default::default(), ..full.message.clone() },
            None => Message::finished(Role::Assistant, self.session.created_ms),
        };
        self.open(next);
    }

    fn text(&mut self, text: &str) -> TextRef {
        if text.len() > TEXT_BYTES_MAX {
            self.lose(&format!("{}: a text is cut at {}", self.session.id, domain::text::size(TEXT_BYTES_MAX as u64)));
        }
        let mut rest = head(text, TEXT_BYTES_MAX);
        while !rest.is_empty() {
            let piece = head(rest, PIECE_BYTES);
            rest = &rest[piece.len()..];
            self.step(ImportStep::Text(piece.into()));
        }
        self.step(ImportStep::EndText);
        self.texts += 1;
        TextRef::empty(TextId(self.texts - 1))
    }

    pub fn part(&mut self, kind: PartKind, text: &str) {
        self.make_room();
        let text = self.text(text);
        self.step(ImportStep::Part(Part { no: 0, kind, text, open: false, seal: None }));
        if let Some(open) = &mut self.latest {
            open.parts += 1;
        }
        self.texts = 0;
    }

    pub fn note(&mut self, text: &str) {
        self.part(PartKind::Notice, text);
    }

    /// Adds a file that came with a prompt, which is stored as a call that read it.
    pub fn attach(&mut self, name: &str, content: &str, image: Option<&str>) {
        // A prompt that began with a call would be taken for the user's own command.
        if self.latest.as_ref().is_some_and(|open| open.parts == 0) {
            self.note("Attached:");
        }
        let input = &serde_json::json!({ "filePath": name }).to_string();
        self.call(Call {
            id: "",
            name: "read",
            input,
            state: ToolState::Succeeded,
            output: content,
            diff: None,
            image,
        });
    }

    /// `url` is a `data:` URL.
    pub fn attach_image(&mut self, name: &str, url: &str) {
        self.attach(name, "[An image.]", Some(url));
    }

    pub fn call(&mut self, Call { id, name, input, state, output, diff, image }: Call<'_>) {
        self.make_room();
        let summary = toolspec::summary(name, input).unwrap_or_else(|| one_line(input, 200));
        let output = Some(self.text(output));
        let diff = diff.map(|diff| self.text(diff));
        let image = image.map(|image| self.text(image));
        let tool = Tool {
            call: head(id, 200).into(),
            name: one_line(name, 100),
            summary,
            state,
            output,
            diff,
            image,
            was_skipped: false,
            has_failed_check: false,
        };
        self.part(PartKind::Tool(tool.into()), input);
    }
}
