//! How a frame reads the window without changing it: what it lacks and what it used are both handed back.

use super::window::{PAGE_BYTES, Want, Window};
use crate::text::Passage;
use domain::{Message, SessionInfo, TextId, TextRef};
use fence::Fences;

/// What a frame has read, which the window keeps in preference to the rest. The screen and the window bound it.
#[derive(Default)]
pub(crate) struct Used {
    messages: Vec<u32>,
    pages: Vec<(TextId, u64)>,
}

impl Used {
    pub(crate) fn add(&mut self, more: Self) {
        self.messages.extend(more.messages);
        self.pages.extend(more.pages);
    }

    pub(super) fn mark_in(&self, window: &mut Window) {
        window.mark_used(&self.messages, &self.pages);
    }
}

pub(crate) struct Reader<'a> {
    window: &'a Window,
    used: Used,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(window: &'a Window) -> Self {
        Self { window, used: Used::default() }
    }

    /// What has been read since the last call of this.
    pub(crate) fn take_used(&mut self) -> Used {
        std::mem::take(&mut self.used)
    }

    pub(crate) fn info(&self) -> &'a SessionInfo {
        self.window.info()
    }

    pub(crate) fn message(&mut self, no: u32) -> Result<&'a Message, Want> {
        self.used.messages.push(no);
        self.window.message(no).ok_or(Want::MessageAndNeighbours(no))
    }

    /// An older message and its first words.
    pub(crate) fn glimpse(&mut self, no: u32) -> Result<(&'a Message, &'a str), Want> {
        self.used.messages.push(no);
        self.window.glimpse(no).ok_or(Want::MessageAndNeighbours(no))
    }

    /// Empty past the end of the text.
    pub(crate) fn page(&mut self, text: TextRef, no: u64) -> Result<(&'a [u8], Fences), Want> {
        self.used.pages.push((text.id, no));
        self.window.page(text, no).ok_or(Want::Page(text, no))
    }

    pub(crate) fn passage(&mut self, text: TextRef, no: u64) -> Result<Passage, Want> {
        let (own, mut fences) = self.page(text, no)?;
        let start = if no == 0 { 0 } else { first_break(own, &fences) };
        fences.feed(&own[..start]);
        let mut bytes = own[start..].to_vec();
        let (next, next_fences) = self.page(text, no + 1)?;
        bytes.extend(&next[..first_break(next, &next_fences)]);
        let offset = no * PAGE_BYTES + start as u64;
        Ok(Passage { of: text, offset, fences, text: String::from_utf8_lossy(&bytes).into_owned() })
    }
}

/// Where a page's own passage begins: between two blocks of Markdown if it can, or else after a line, a word or a
/// character. Until a growing page has the best kind of break, all of it belongs to the passage before.
fn first_break(page: &[u8], fences: &Fences) -> usize {
    const SEARCHED_BYTES: usize = PAGE_BYTES as usize / 2;
    let start = &page[..page.len().min(SEARCHED_BYTES)];
    let after = |wanted| start.iter().position(|byte| *byte == wanted).map(|at| at + 1);
    let between_blocks = |three: &[u8]| matches!(three, [b'\n', b'\n', next] if !next.is_ascii_whitespace());
    let best =
        if fences.open.is_some() { after(b'\n') } else { start.windows(3).position(between_blocks).map(|at| at + 1) };
    if let Some(best) = best {
        return best;
    }
    if page.len() < SEARCHED_BYTES {
        return page.len();
    }
    let after_character = || start.iter().take(3).take_while(|byte| byte.leading_ones() == 1).count();
    after(b'\n').or_else(|| after(b' ')).unwrap_or_else(after_character)
}
