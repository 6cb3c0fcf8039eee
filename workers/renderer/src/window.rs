//! The part of the transcript that the renderer holds: some messages, and some pages of their text.
//!
//! Invariant: only the newest message ever changes, so nothing else here goes stale.

use crate::lru::Lru;
use proto::client::ToSession;
use proto::{Message, Record, SessionId, SessionInfo, TextId, TextRef, Weigh};

/// Text is fetched, kept and laid out in pages of about one screenful.
pub(crate) const PAGE_BYTES: u64 = 4 << 10;

/// With the newest, 100.
const MESSAGES_MAX: usize = 99;
const MESSAGES_BYTES_MAX: usize = 256 << 10;

/// Several screens either side of what is shown. A page takes well under a millisecond to fetch again.
const PAGES_MAX: usize = 512;
const PAGES_BYTES_MAX: usize = 256 << 10;

/// Messages in one request.
const FETCH: u32 = 10;

/// Something that a frame needs and the window lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Want {
    Message(u32),
    Page(TextRef, u64),
}

impl Want {
    pub(crate) fn request(self) -> ToSession {
        match self {
            Self::Message(no) => ToSession::Messages { from: (no + 1).saturating_sub(FETCH), to: no + 1 },
            Self::Page(text, page) => {
                ToSession::Read { text: text.id, offset: page * PAGE_BYTES, bytes: PAGE_BYTES as u32 }
            }
        }
    }
}

pub(crate) struct Window {
    pub(crate) info: SessionInfo,
    pub(crate) latest: Option<Message>,
    older: Lru<u32, Message>,
    pages: Lru<(TextId, u64), Vec<u8>>,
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

    pub(crate) fn begin_frame(&mut self) {
        self.older.begin_frame();
        self.pages.begin_frame();
    }

    pub(crate) fn shed(&mut self) {
        self.older.clear();
        self.pages.clear();
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        self.info.apply(record);
        match Message::begin(record) {
            Some(message) => self.latest.replace(message).into_iter().for_each(|finished| self.keep(finished)),
            None => self.latest.iter_mut().for_each(|latest| latest.apply(&record.event)),
        }
    }

    pub(crate) fn keep(&mut self, message: Message) {
        if self.latest.as_ref().is_some_and(|latest| message.no < latest.no) {
            let bytes = message.weight();
            self.older.insert(message.no, message, bytes);
        }
    }

    pub(crate) fn append(&mut self, text: TextId, mut offset: u64, mut data: &[u8]) {
        self.latest.iter_mut().for_each(|latest| latest.grow(text, offset + data.len() as u64));
        while !data.is_empty() {
            let (page, within) = (offset / PAGE_BYTES, (offset % PAGE_BYTES) as usize);
            let (piece, rest) = data.split_at(data.len().min(PAGE_BYTES as usize - within));
            // After a gap the page is left out, to be fetched if it is ever shown.
            if let Some(mut held) =
                Some(self.pages.remove((text, page)).unwrap_or_default()).filter(|held| held.len() == within)
            {
                held.extend_from_slice(piece);
                let bytes = held.capacity();
                self.pages.insert((text, page), held, bytes);
            }
            (offset, data) = (offset + piece.len() as u64, rest);
        }
    }

    /// Takes the answer to a [`Want::Page`]. A short one is padded, or it would be asked for without end.
    pub(crate) fn fill(&mut self, text: TextRef, page: u64, mut data: Vec<u8>) {
        data.resize(data.len().max(page_length(text, page)), b' ');
        let bytes = data.capacity();
        self.pages.insert((text.id, page), data, bytes);
    }

    pub(crate) fn message(&mut self, no: u32) -> Result<&Message, Want> {
        self.latest.as_ref().filter(|latest| latest.no == no).or_else(|| self.older.get(no)).ok_or(Want::Message(no))
    }

    /// Empty past the end of the text.
    pub(crate) fn page(&mut self, text: TextRef, page: u64) -> Result<&[u8], Want> {
        match page_length(text, page) {
            0 => Ok(&[]),
            length => self.pages.get((text.id, page)).and_then(|held| held.get(..length)).ok_or(Want::Page(text, page)),
        }
    }

    /// A page moved to begin and end at line breaks, so that it wraps the same without the text before it.
    pub(crate) fn passage(&mut self, text: TextRef, page: u64) -> Result<String, Want> {
        let own = self.page(text, page)?;
        let mut bytes = own[if page == 0 { 0 } else { first_break(own) }..].to_vec();
        let next = self.page(text, page + 1)?;
        bytes.extend(&next[..first_break(next)]);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Where a page's own passage begins: after its first line; or, in a very long line, after a word or a character.
fn first_break(page: &[u8]) -> usize {
    let Some(start) = page.get(..PAGE_BYTES as usize / 2) else {
        return page.iter().position(|byte| *byte == b'\n').map_or(page.len(), |at| at + 1);
    };
    let after = |wanted| start.iter().position(|byte| *byte == wanted).map(|at| at + 1);
    after(b'\n')
        .or_else(|| after(b' '))
        .unwrap_or_else(|| start.iter().take(3).take_while(|byte| byte.leading_ones() == 1).count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn passages_add_up_to_the_text(pieces in prop::collection::vec(("[a击 \n]", 1..2500usize), 0..12), delta in 1..6000usize) {
            let whole: String = pieces.iter().map(|(piece, count)| piece.repeat(*count)).collect();
            let (mut window, text) = (Window::new("s".into()), TextRef { id: TextId(1), bytes: whole.len() as u64 });
            for (index, data) in whole.as_bytes().chunks(delta).enumerate() {
                window.append(text.id, (index * delta) as u64, data);
            }
            let passages: Result<String, _> = (0..text.bytes.div_ceil(PAGE_BYTES)).map(|page| window.passage(text, page)).collect();
            prop_assert_eq!(passages, Ok(whole));
        }
    }
}
