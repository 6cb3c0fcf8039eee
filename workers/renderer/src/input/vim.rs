//! Vim's keys, over an [`Editor`]. In insert mode all keys but Esc are left to the rest of the interface.

mod motion;
mod object;
mod order;
mod plan;
#[cfg(test)]
mod tests;

use super::editor::{Editor, TooLong};
use super::lines::{grapheme_before, line_around};
use domain::PROMPT_BYTES_MAX;
use keymap::{Chord, Key};
use motion::{Find, Motion};
use order::{Act, Operator, Order, Reading, Target};
use plan::{Plan, Rest};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Insert,
    Normal,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Handled {
    Taken,
    /// The rest of the interface is to take this key.
    Passed(Chord),
}

/// What was last cut or copied.
#[derive(Default)]
struct Register {
    text: String,
    is_lines: bool,
}

/// What `.` repeats.
#[derive(Clone)]
struct Change {
    order: Order,
    inserted: String,
}

#[derive(Default)]
pub(crate) struct Vim {
    mode: Mode,
    /// The keys of an order that is not whole yet.
    pending: String,
    register: Register,
    last_find: Option<Find>,
    last_change: Option<Change>,
    /// Where the text begins that the last change is inserting.
    inserting_at: Option<usize>,
}

impl Vim {
    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn pending(&self) -> &str {
        &self.pending
    }

    /// For a new draft. What was cut is kept.
    pub(crate) fn begin_inserting(&mut self) {
        self.mode = Mode::Insert;
        self.pending.clear();
        self.inserting_at = None;
    }

    pub(crate) fn press(&mut self, editor: &mut Editor, chord: Chord) -> Result<Handled, TooLong> {
        let outcome = match self.mode {
            Mode::Insert if chord.plain() == Some(Key::Escape) || chord.control() == Some('[') => {
                self.end_inserting(editor).map(|()| Handled::Taken)
            }
            Mode::Insert => {
                editor.group_edits();
                return Ok(Handled::Passed(chord));
            }
            Mode::Normal => self.press_in_normal(editor, chord),
        };
        if self.mode == Mode::Normal {
            editor.end_group();
            rest_on_character(editor);
        }
        outcome
    }

    fn press_in_normal(&mut self, editor: &mut Editor, chord: Chord) -> Result<Handled, TooLong> {
        // A draft that was put there from elsewhere has its cursor at the end.
        rest_on_character(editor);
        let key = match chord.plain() {
            Some(Key::Char(c)) => c,
            Some(Key::Left | Key::Backspace) => 'h',
            Some(Key::Right) => 'l',
            Some(Key::Delete) => 'x',
            _ if !self.pending.is_empty() => {
                self.pending.clear();
                return Ok(if chord.key == Key::Escape { Handled::Taken } else { Handled::Passed(chord) });
            }
            _ if chord.control() == Some('r') => {
                editor.redo();
                return Ok(Handled::Taken);
            }
            _ => return Ok(Handled::Passed(chord)),
        };
        self.pending.push(key);
        let order = match order::read(&self.pending) {
            Reading::Unfinished => return Ok(Handled::Taken),
            Reading::Unknown => None,
            Reading::Order(order) => Some(order),
        };
        self.pending.clear();
        match order {
            Some(order) => self.obey(editor, order),
            None => Ok(Handled::Taken),
        }
    }

    fn obey(&mut self, editor: &mut Editor, mut order: Order) -> Result<Handled, TooLong> {
        if let Act::Move(motion) | Act::Operate(_, Target::Motion(motion)) = &mut order.act {
            match (*motion, self.last_find) {
                (Motion::Find(find), _) => self.last_find = Some(find),
                (Motion::FindAgain, Some(find)) => *motion = Motion::Find(find.again()),
                (Motion::FindOpposite, Some(find)) => *motion = Motion::Find(find.again().opposite()),
                _ => {}
            }
        }
        match order.act {
            Act::Undo => {
                for _ in 0..order.times() {
                    editor.undo();
                }
            }
            Act::Repeat => self.repeat(editor, order.count)?,
            act => {
                let is_done = self.carry_out(editor, order)?;
                match act {
                    // Past the first or the last line, these go through earlier prompts as the arrows do.
                    Act::Move(Motion::Up) if !is_done => return Ok(Handled::Passed(Key::Up.into())),
                    Act::Move(Motion::Down) if !is_done => return Ok(Handled::Passed(Key::Down.into())),
                    Act::Move(_) | Act::Operate(Operator::Yank, _) => {}
                    _ if is_done => self.last_change = Some(Change { order, inserted: String::new() }),
                    _ => {}
                }
            }
        }
        Ok(Handled::Taken)
    }

    fn repeat(&mut self, editor: &mut Editor, count: Option<usize>) -> Result<(), TooLong> {
        let Some(change) = &mut self.last_change else { return Ok(()) };
        change.order.count = count.or(change.order.count);
        let Change { order, inserted } = change.clone();
        self.carry_out(editor, order)?;
        if self.mode == Mode::Insert {
            editor.paste(&inserted)?;
            self.end_inserting(editor)?;
        }
        Ok(())
    }

    /// Returns whether the order applies where the cursor is.
    fn carry_out(&mut self, editor: &mut Editor, order: Order) -> Result<bool, TooLong> {
        if matches!(order.act, Act::Put(_)) && self.register.text.len().saturating_mul(order.times()) > PROMPT_BYTES_MAX
        {
            return Err(TooLong);
        }
        let compact = editor.compact();
        let planned = plan::plan(&compact.text, compact.place_of(editor.cursor()), order, &self.register);
        let Some(Plan { keep, edits, rest, inserts }) = planned else { return Ok(false) };
        if let Some((range, is_lines)) = keep {
            self.register = Register { text: editor.text()[compact.range_in_whole(range)].into(), is_lines };
        }
        let edits: Vec<_> = edits.into_iter().map(|(range, with)| (compact.range_in_whole(range), with)).collect();
        editor.group_edits();
        for (range, with) in edits.into_iter().rev() {
            editor.replace(range, "")?;
            editor.paste(&with)?;
        }
        let compact = editor.compact();
        let text = &*compact.text;
        let place = match rest {
            Rest::At(place) => text.floor_char_boundary(place),
            Rest::OnLineOf(place) => motion::first_non_blank(text, text.floor_char_boundary(place)),
            Rest::OnLastPut => grapheme_before(text, compact.place_of(editor.cursor())),
        };
        editor.move_to(compact.in_whole(place));
        if inserts {
            self.mode = Mode::Insert;
            self.inserting_at = Some(editor.cursor());
        }
        Ok(true)
    }

    fn end_inserting(&mut self, editor: &mut Editor) -> Result<(), TooLong> {
        self.mode = Mode::Normal;
        if let (Some(start), Some(change)) = (self.inserting_at.take(), &mut self.last_change) {
            change.inserted = editor.text().get(start..editor.cursor()).unwrap_or_default().into();
            let again = match change.order.act {
                Act::Insert(_) => change.inserted.clone(),
                Act::OpenLine(_) => format!("\n{}", change.inserted),
                _ => String::new(),
            };
            if again.len().saturating_mul(change.order.times()) > PROMPT_BYTES_MAX {
                return Err(TooLong);
            }
            editor.insert(&again.repeat(change.order.times() - 1))?;
        }
        let compact = editor.compact();
        let at = compact.place_of(editor.cursor());
        let before = grapheme_before(&compact.text, at).max(line_around(&compact.text, at).start);
        editor.move_to(compact.in_whole(before));
        Ok(())
    }
}

/// In normal mode the cursor is on a character, and so is never past the end of a line.
fn rest_on_character(editor: &mut Editor) {
    let compact = editor.compact();
    let at = compact.place_of(editor.cursor());
    let line = line_around(&compact.text, at);
    if at == line.end && !line.is_empty() {
        editor.move_to(compact.in_whole(grapheme_before(&compact.text, at)));
    }
}
