//! The draft, and the keys that edit it.

use proto::PROMPT_BYTES_MAX;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, Input, Key, TextArea, WrapMode};
use termina::event::{KeyCode, Modifiers};
use unicode_width::UnicodeWidthStr;

/// Each step may hold a whole paste.
const UNDO_STEPS: usize = 16;

pub(crate) struct Editor(pub(crate) TextArea<'static>);

impl Editor {
    pub(crate) fn new(text: &str, (line, column): (usize, usize)) -> Self {
        let mut area = TextArea::new(text.split('\n').map(str::to_owned).collect());
        area.set_wrap_mode(WrapMode::Glyph);
        area.set_max_histories(UNDO_STEPS);
        // The terminal's own cursor marks the place, as input methods need.
        area.set_cursor_style(Style::new());
        area.set_cursor_line_style(Style::new());
        area.move_cursor(CursorMove::Jump(line.try_into().unwrap_or(u16::MAX), column.try_into().unwrap_or(u16::MAX)));
        Self(area)
    }

    pub(crate) fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    pub(crate) fn cursor(&self) -> (usize, usize) {
        (self.0.cursor().0, self.0.cursor().1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The rows that it needs at this width, up to `max`.
    pub(crate) fn height(&self, width: usize, max: usize) -> usize {
        let rows = |line: &String| proto::text::head(line, 4 * width * max).width() / width.max(1) + 1;
        self.0.lines().iter().take(max).map(rows).sum::<usize>().min(max)
    }

    /// False, with nothing changed, if the draft would be longer than a prompt may be.
    pub(crate) fn insert(&mut self, text: &str) -> bool {
        let bytes: usize = self.0.lines().iter().map(|line| line.len() + 1).sum();
        let fits = bytes + text.len() <= PROMPT_BYTES_MAX + 1;
        if fits {
            self.0.insert_str(text);
        }
        fits
    }

    /// As [`Self::insert`], for a key.
    pub(crate) fn press(&mut self, code: KeyCode, modifiers: Modifiers) -> bool {
        let (ctrl, alt) = (modifiers.contains(Modifiers::CONTROL), modifiers.contains(Modifiers::ALT));
        let key = match code {
            KeyCode::Char(c) if !ctrl && !alt => return self.insert(c.encode_utf8(&mut [0; 4])),
            KeyCode::Enter => return self.insert("\n"),
            KeyCode::Char('j') if ctrl => return self.insert("\n"),
            // As in a shell, where the library has undo. Undo is ctrl+_, which terminals send as ctrl+7.
            KeyCode::Char('u') if ctrl => Key::Char('j'),
            KeyCode::Char('7') if ctrl => Key::Char('u'),
            KeyCode::Char(c) if "abdefhknw".contains(c) => Key::Char(c),
            KeyCode::Backspace => Key::Backspace,
            KeyCode::Delete => Key::Delete,
            KeyCode::Left => Key::Left,
            KeyCode::Right => Key::Right,
            KeyCode::Up => Key::Up,
            KeyCode::Down => Key::Down,
            KeyCode::Home => Key::Home,
            KeyCode::End => Key::End,
            _ => return true,
        };
        self.0.input(Input { key, ctrl, alt, shift: false });
        true
    }
}
