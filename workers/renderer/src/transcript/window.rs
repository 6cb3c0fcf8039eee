//! The part of the transcript that the renderer holds: some messages, and some pages of their text.
//!
//! Invariant: only the newest message ever changes, so nothing else here goes stale.

use super::lru::Lru;
use domain::{Message, Record, SessionId, SessionInfo, TextId, TextRef, ToolState, Weigh};
use fence::Fences;
use proto::client::ToSession;

/// Text is fetched, kept and laid out in pages of about one screenful.
pub(crate) const PAGE_BYTES: u64 = 4 << 10;

/// With the newest, 100.
pub(crate) const MESSAGES_MAX: usize = 99;
const MESSAGES_BYTES_MAX: usize = 256 << 10;

/// Several screens either side of what is shown. A page takes well under a millisecond to fetch again.
const PAGES_MAX: usize = 512;
const PAGES_BYTES_MAX: usize = 128 << 10;

/// Messages either side of the one that is wanted, which are fetched with it.
pub(crate) const FETCH_AROUND: u32 = 7;

/// Something that a frame needs and the window lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Want {
    MessageAndNeighbours(u32),
    /// For a message whose neighbours proved too large for one answer.
    Message(u32),
    Page(TextRef, u64),
}

impl Want {
    pub(crate) fn request(self) -> ToSession {
        match self {
            Self::MessageAndNeighbours(no) => {
                ToSession::Messages { from: no.saturating_sub(FETCH_AROUND), to: no + 1 + FETCH_AROUND }
            }
            Self::Message(no) => ToSession::Messages { from: no, to: no + 1 },
            Self::Page(text, page) => {
                ToSession::Read { text: text.id, offset: page * PAGE_BYTES, bytes: PAGE_BYTES as u32 }
            }
        }
    }
}

#[derive(Default)]
struct Page {
    /// The code fences that are open at the page's first byte.
    fences: Fences,
    bytes: Vec<u8>,
}

pub(crate) struct Window {
    info: SessionInfo,
    latest: Option<Message>,
    /// Each with its first words, if it came with them.
    older: Lru<u32, (Message, Option<String>)>,
    pages: Lru<(TextId, u64), Page>,
}

fn page_length(text: TextRef, page: u64) -> usize {
    text.bytes.saturating_sub(page * PAGE_BYTES).min(PAGE_BYTES) as usize
}

impl Window {
    pub(crate) fn new(session: SessionId) -> Self {
        Self {
            info: SessionInfo::new(session),
            latest: None,
            older: Lru::new("older messages", "messages", MESSAGES_MAX, MESSAGES_BYTES_MAX),
            pages: Lru::new("text", "pages", PAGES_MAX, PAGES_BYTES_MAX),
        }
    }

    pub(crate) fn info(&self) -> &SessionInfo {
        &self.info
    }

    pub(crate) fn latest(&self) -> Option<&Message> {
        self.latest.as_ref()
    }

    pub(crate) fn has_running_call(&self) -> bool {
        let mut calls = self.latest.iter().flat_map(Message::tools);
        self.info.turn.is_some() && calls.any(|(_, tool)| matches!(tool.state, ToolState::Running { .. }))
    }

    pub(super) fn open(&mut self, info: SessionInfo, latest: Option<Message>) {
        self.info = info;
        self.latest = latest;
    }

    pub(super) fn mark_used(&mut self, messages: &[u32], pages: &[(TextId, u64)]) {
        for no in messages {
            self.older.mark_used(*no);
        }
        for key in pages {
            self.pages.mark_used(*key);
        }
    }

    pub(super) fn begin_frame(&mut self) {
        self.older.begin_frame();
        self.pages.begin_frame();
    }

    pub(crate) fn shed(&mut self) {
        self.older.clear();
        self.pages.clear();
    }

    pub(super) fn apply(&mut self, record: &Record) {
        self.info.apply(record);
        if let Some(message) = Message::begin(record) {
            if let Some(finished) = self.latest.replace(message) {
                self.keep(finished, None);
            }
        } else if let Some(latest) = &mut self.latest {
            latest.apply(&record.event);
        }
    }

    pub(crate) fn keep(&mut self, message: Message, words: Option<String>) {
        if self.latest.as_ref().is_some_and(|latest| message.no < latest.no) {
            let bytes = message.weight() + words.as_ref().map_or(0, String::len);
            self.older.insert(message.no, (message, words), bytes);
        }
    }

    /// Takes the answer to a fetch of messages. Returns what is to be fetched instead, if the one wanted was not in it.
    pub(crate) fn keep_fetched(&mut self, want: Option<Want>, mut messages: Vec<(Message, String)>) -> Option<Want> {
        let is_wanted =
            |no| matches!(want, Some(Want::Message(wanted) | Want::MessageAndNeighbours(wanted)) if wanted == no);
        // The one that is wanted goes in last, so that its neighbours cannot push it out.
        messages.sort_by_key(|(message, _)| is_wanted(message.no));
        let has_come = messages.last().is_some_and(|(message, _)| is_wanted(message.no));
        for (message, words) in messages {
            self.keep(message, Some(words));
        }
        match want {
            Some(Want::MessageAndNeighbours(no)) if !has_come => Some(Want::Message(no)),
            _ => None,
        }
    }

    /// What cannot be read gets a stand-in, or it would be asked for without end. Returns what is to be tried first.
    pub(crate) fn stand_in_for(&mut self, want: Want, reason: &str) -> Option<Want> {
        match want {
            Want::Page(text, page) => {
                self.fill(text, page, b"\n[damaged on disk; see `skein doctor`]\n".into(), Fences::default());
            }
            Want::Message(no) => self.keep(Message::lost(no, reason), Some("[damaged on disk]".into())),
            Want::MessageAndNeighbours(no) => return Some(Want::Message(no)),
        }
        None
    }

    fn keep_page(&mut self, key: (TextId, u64), page: Page) {
        let bytes = size_of::<Page>() + page.bytes.capacity();
        self.pages.insert(key, page, bytes);
    }

    pub(crate) fn append(&mut self, text: TextId, mut offset: u64, mut data: &[u8]) {
        if let Some(latest) = &mut self.latest {
            latest.grow(text, offset + data.len() as u64);
        }
        while !data.is_empty() {
            let no = offset / PAGE_BYTES;
            let within = (offset % PAGE_BYTES) as usize;
            let (piece, rest) = data.split_at(data.len().min(PAGE_BYTES as usize - within));
            let page = if within == 0 { self.empty_page(text, no) } else { self.pages.remove((text, no)) };
            // After a gap the page is left out, to be fetched if it is ever shown.
            if let Some(mut page) = page.filter(|page| page.bytes.len() == within) {
                page.bytes.extend_from_slice(piece);
                self.keep_page((text, no), page);
            }
            offset += piece.len() as u64;
            data = rest;
        }
    }

    /// `None` if the page before is not held whole, since that says which fences are open.
    fn empty_page(&self, text: TextId, no: u64) -> Option<Page> {
        if no == 0 {
            return Some(Page::default());
        }
        let before = self.pages.get((text, no - 1)).filter(|page| page.bytes.len() as u64 == PAGE_BYTES)?;
        let mut fences = before.fences.clone();
        fences.feed(&before.bytes);
        Some(Page { fences, bytes: Vec::new() })
    }

    /// Takes the answer to a [`Want::Page`]. A short one is padded, or it would be asked for without end.
    pub(crate) fn fill(&mut self, text: TextRef, page: u64, mut bytes: Vec<u8>, fences: Fences) {
        bytes.resize(bytes.len().max(page_length(text, page)), b' ');
        self.keep_page((text.id, page), Page { fences, bytes });
    }

    pub(super) fn message(&self, no: u32) -> Option<&Message> {
        match &self.latest {
            Some(latest) if latest.no == no => Some(latest),
            _ => self.older.get(no).map(|(message, _)| message),
        }
    }

    pub(super) fn glimpse(&self, no: u32) -> Option<(&Message, &str)> {
        let (message, words) = self.older.get(no)?;
        Some((message, words.as_deref()?))
    }

    pub(super) fn page(&self, text: TextRef, no: u64) -> Option<(&[u8], Fences)> {
        let length = page_length(text, no);
        match self.pages.get((text.id, no)) {
            Some(page) => Some((page.bytes.get(..length)?, page.fences.clone())),
            None if length == 0 => Some(Default::default()),
            None => None,
        }
    }
}
