//! What keys, pastes and the mouse do in a review.

use crate::app::App;
use crate::app::board::action::Action;
use crate::app::review::{Focus, Order, ROWS_ABOVE, Review};
use crate::direction::Direction::{Backward, Forward};
use crate::input::editor::{Editor, TooLong};
use crate::review::comments::{COMMENT_BYTES_MAX, COMMENTS_MAX, Subject};
use crate::review::pager::Pointed;
use crate::terminal::keys::Press;
use domain::text::size;
use keymap::{Chord, Command, Key};

impl App {
    pub(in crate::app::update) fn press_in_review(&mut self, press: Press) {
        let speed = self.settings.interface().scroll_speed as isize;
        let Some(Review { pager, focus, .. }) = &mut self.reviewing.open else { return };
        match (press, &*focus) {
            (Press::Key(chord), Focus::Diff) => self.key_in_diff(chord.on_us_layout()),
            (Press::Key(chord), Focus::Writing(..)) => self.key_in_comment(chord),
            (Press::Key(chord), Focus::Reverting(_)) => self.key_while_reverting(chord.on_us_layout()),
            (Press::Key(_), Focus::Keys) => *focus = Focus::Diff,
            (Press::Paste(text), Focus::Writing(..)) => self.edit_comment(|editor| editor.insert(&text)),
            (Press::Paste(_), _) => self.tell("Press c on a line to begin a comment, and paste again."),
            (Press::Wheel(notches), Focus::Diff | Focus::Writing(..)) => pager.scroll(notches * speed),
            (Press::Click(y), Focus::Diff) if (ROWS_ABOVE..ROWS_ABOVE + pager.height()).contains(&y) => {
                pager.point_at(y - ROWS_ABOVE);
                if let Pointed::Listed(file) = pager.pointed() {
                    pager.go_to_file(file);
                }
            }
            _ => {}
        }
    }

    fn key_in_diff(&mut self, chord: Chord) {
        let Some(Review { target, pager, focus }) = &mut self.reviewing.open else { return };
        let page = pager.height().saturating_sub(1).max(1) as isize;
        let mut has_moved = true;
        match chord.typed().map(Key::Char).or(chord.plain()) {
            _ if chord.control() == Some('c') => self.close_review(),
            Some(Key::Escape | Key::Char('q' | 'd')) => self.close_review(),
            Some(Key::Up | Key::Char('k')) => pager.step(-1),
            Some(Key::Down | Key::Char('j')) => pager.step(1),
            Some(Key::PageUp | Key::Char('b')) => pager.scroll(-page),
            Some(Key::PageDown | Key::Char(' ')) => pager.scroll(page),
            Some(Key::Home | Key::Char('g')) => pager.go_to_start(),
            Some(Key::End | Key::Char('G')) => pager.go_to_end(),
            Some(Key::Left | Key::Char('h')) => pager.choose_column(Backward),
            Some(Key::Right | Key::Char('l')) => pager.choose_column(Forward),
            Some(Key::Char('n')) => has_moved = pager.go_to_next_hunk(Forward),
            Some(Key::Char('p' | 'N')) => has_moved = pager.go_to_next_hunk(Backward),
            Some(Key::Char(']') | Key::Tab) => has_moved = pager.go_to_next_file(Forward),
            Some(Key::Char('[')) => has_moved = pager.go_to_next_file(Backward),
            Some(Key::Char('f')) => pager.go_to_list(),
            Some(Key::Char('v')) => pager.toggle_split(),
            Some(Key::Char('?') | Key::Function(1)) => *focus = Focus::Keys,
            Some(Key::Enter) if let Pointed::Listed(file) = pager.pointed() => pager.go_to_file(file),
            Some(Key::Enter | Key::Char('c')) => self.begin_comment(),
            Some(Key::Delete | Key::Char('x')) => self.delete_comment(),
            Some(Key::Char('s')) => self.send_comments(),
            Some(Key::Char('r')) => match pager.file() {
                Some(file) => *focus = Focus::Reverting(file),
                None => self.tell("Move to a file first."),
            },
            Some(Key::Char('u')) => {
                let target = target.clone();
                self.ask_for_review(target);
            }
            _ => self.run_in_review(chord),
        }
        if !has_moved {
            self.tell("There are no more in that direction.");
        }
    }

    /// The few commands of the interface that mean something here.
    fn run_in_review(&mut self, chord: Chord) {
        match self.settings.command(chord) {
            Some(Command::Detach) => {
                self.close_review();
                self.run(Command::Detach);
            }
            Some(command @ (Command::Repaint | Command::Suspend | Command::Theme)) => self.run(command),
            _ => {}
        }
    }

    /// What a comment would be about, where the cursor is.
    fn pointed_subject(&self) -> Option<Subject> {
        let Review { target, pager, .. } = self.reviewing.open.as_ref()?;
        let (file, line) = match pager.pointed() {
            Pointed::Nothing => return None,
            Pointed::Comment(index) => return Some(pager.comments()[index].subject.clone()),
            Pointed::Listed(file) => (file, None),
            Pointed::Text(file, line) => (file, line),
        };
        Some(Subject { session: target.session.clone(), file: pager.sheet().files[file].name.clone(), line })
    }

    fn has_comment_on(&self, subject: &Subject) -> bool {
        self.reviewing.comments.iter().any(|comment| comment.subject == *subject)
    }

    fn begin_comment(&mut self) {
        match self.pointed_subject() {
            None => self.tell("Move to a line or a file first."),
            Some(subject) if self.reviewing.comments.len() >= COMMENTS_MAX && !self.has_comment_on(&subject) => {
                self.warn(format!("{COMMENTS_MAX} comments wait already. Send them with s, and then go on."));
            }
            Some(subject) => self.reviewing.begin_writing(subject),
        }
    }

    fn delete_comment(&mut self) {
        match self.pointed_subject().filter(|subject| self.has_comment_on(subject)) {
            Some(subject) => {
                self.reviewing.set_comment(subject, "");
                self.reviewing.show_comments();
            }
            None => self.tell("There is no comment here to delete."),
        }
    }

    /// Every way out keeps the words.
    fn key_in_comment(&mut self, chord: Chord) {
        let command = self.settings.command(chord);
        let ends = chord.plain() == Some(Key::Escape) || chord.control() == Some('c') || command == Some(Command::Send);
        if ends && let Some(review) = &mut self.reviewing.open {
            review.focus = Focus::Diff;
            return self.reviewing.show_comments();
        }
        match command {
            Some(Command::Newline) => self.edit_comment(|editor| editor.insert("\n")),
            Some(Command::Repaint | Command::Suspend) => self.run_in_review(chord),
            _ => self.edit_comment(|editor| editor.press(chord)),
        }
    }

    fn edit_comment(&mut self, change: impl FnOnce(&mut Editor) -> Result<(), TooLong>) {
        let Some(Review { focus: Focus::Writing(subject, editor), .. }) = &mut self.reviewing.open else { return };
        let before = editor.text().to_owned();
        if change(editor).is_err() || editor.text().len() > COMMENT_BYTES_MAX {
            editor.set(&before);
            return self
                .warn(format!("A comment can hold {}. Say the rest in a prompt.", size(COMMENT_BYTES_MAX as u64)));
        }
        let subject = subject.clone();
        let words = editor.text().to_owned();
        self.reviewing.set_comment(subject, &words);
    }

    fn key_while_reverting(&mut self, chord: Chord) {
        let Some(Review { target, pager, focus }) = &mut self.reviewing.open else { return };
        let Focus::Reverting(file) = std::mem::replace(focus, Focus::Diff) else { return };
        if chord.plain() == Some(Key::Char('y')) {
            let action = Action::Review(target.clone(), Order::Revert(pager.sheet().files[file].key));
            self.act(action);
        }
    }
}
