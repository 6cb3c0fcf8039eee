//! Writing to the terminal.
//!
//! Invariant: one frame at most is on its way, and on another thread, so a terminal that has stopped reading costs no
//! memory and never makes the actor look wedged.

use super::input::{Cx, Input};
use crate::terminal::Size;
use crate::terminal::row::Row;
use crate::terminal::screen::{Frame, Screen};
use crate::terminal::selection::Selection;
use crate::terminal::style::Palette;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

/// A wall of pixels is under half of this. The size is the terminal's to claim, and each row costs memory.
const SIZE_MAX: Size = Size { width: 1000, height: 300 };

/// A copy and a few notifications, waiting for a terminal that has stopped reading.
const ASIDE_BYTES_MAX: usize = 512 << 10;

/// A tab shows far less.
const TITLE_BYTES_MAX: usize = 200;

const CANCEL_SEQUENCE: &str = "\x18";
const ASK_BACKGROUND: &str = "\x1b]11;?\x07";

pub(super) struct Output {
    terminal: Arc<File>,
    size: Size,
    screen: Screen,
    /// What goes to the terminal with the next frame.
    aside: String,
    is_writing: bool,
    /// The terminal's title, if it is known.
    title: Option<String>,
    /// What the screen showed when a drag began. It stays so, or text that streams would move away under the mouse.
    still: Option<Vec<Row>>,
}

impl Output {
    pub(super) fn new(terminal: OwnedFd) -> Self {
        Self {
            terminal: Arc::new(terminal.into()),
            size: Size { width: 80, height: 24 },
            screen: Screen::default(),
            // The last renderer may have died inside a sequence.
            aside: CANCEL_SEQUENCE.into(),
            is_writing: false,
            title: None,
            still: None,
        }
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    pub(super) fn is_writing(&self) -> bool {
        self.is_writing
    }

    /// Measures the terminal, and has the next frame written whole.
    pub(super) fn start_afresh(&mut self) {
        let (columns, rows) = host::terminal::size(&self.terminal);
        self.size = Size { width: SIZE_MAX.width.min(columns.into()), height: SIZE_MAX.height.min(rows.into()) };
        self.screen.forget();
        self.title = None;
        self.still = None;
    }

    pub(super) fn set_aside(&mut self, sequence: &str) {
        if self.aside.len() + sequence.len() <= ASIDE_BYTES_MAX {
            self.aside.push_str(sequence);
        }
    }

    pub(super) fn ask_for_background(&mut self) {
        self.set_aside(ASK_BACKGROUND);
    }

    /// A desktop notification, and a bell.
    pub(super) fn notify(&mut self, text: &str) {
        self.set_aside(&format!("\x1b]9;{}\x07\x07", domain::text::one_line(text, 200)));
    }

    pub(super) fn set_title(&mut self, title: String) {
        if self.title.as_ref() != Some(&title) {
            self.set_aside(&format!("\x1b]2;{}\x1b\\", domain::text::one_line(&title, TITLE_BYTES_MAX)));
            self.title = Some(title);
        }
    }

    /// Marks the selection on the screen as it stands, or puts `scrolled`, which is marked, in place of its first rows.
    /// Returns false if the screen has to be drawn first.
    pub(super) fn show_selection(
        &mut self,
        selection: Selection,
        scrolled: Option<Vec<Row>>,
        palette: Palette,
        cx: &mut Cx,
    ) -> bool {
        let Some(shown) = self.screen.rows() else { return false };
        let still = self.still.get_or_insert_with(|| shown.to_vec());
        let rows = match scrolled {
            Some(mut rows) => {
                rows.extend(still.iter().skip(rows.len()).cloned());
                rows
            }
            None => selection.marked(still),
        };
        self.write(Frame { rows, ..Frame::default() }, palette, cx);
        true
    }

    pub(super) fn selected_text(&self, selection: Selection) -> String {
        selection.text(self.screen.rows().unwrap_or_default())
    }

    /// [`Input::Written`] follows, unless nothing has changed.
    pub(super) fn show(&mut self, frame: Frame, palette: Palette, cx: &mut Cx) {
        self.still = None;
        self.write(frame, palette, cx);
    }

    fn write(&mut self, frame: Frame, palette: Palette, cx: &mut Cx) {
        let bytes = std::mem::take(&mut self.aside) + &self.screen.update(frame, palette);
        if bytes.is_empty() {
            return;
        }
        self.is_writing = true;
        let terminal = self.terminal.clone();
        let renderer = cx.address();
        tokio::task::spawn_blocking(move || renderer.control(Input::Written(write_all(&terminal, bytes.as_bytes()))));
    }

    pub(super) fn written(&mut self) {
        self.is_writing = false;
    }
}

/// Another program may have left the terminal non-blocking, which is not ours to change.
fn write_all(mut terminal: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match terminal.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
