//! What keys, pastes and the mouse do while no panel is open.

use crate::app::App;
use crate::app::parts::lookups::Lookup;
use crate::app::parts::panel::{INPUT_BYTES_MAX, Panel};
use crate::app::parts::requests::{Copying, Reason};
use crate::direction::Direction;
use crate::terminal::keys::Press;
use crate::terminal::row::Link;
use keymap::{Chord, Command, Key};
use proto::request::{Recall, Source, Withdraw};

/// Each notch of the wheel scrolls this many lines.
const PAGE_LINES: isize = 3;
const MENU_ITEMS: isize = 2;

impl App {
    pub(super) fn take_presses(&mut self, presses: Vec<Press>) {
        for press in presses {
            match press {
                // What the terminal says of itself does not wait behind a change.
                Press::Focus(_) | Press::IsLight(_) => {
                    self.press(press);
                    self.save();
                }
                _ => self.changes.push(press),
            }
        }
    }

    pub(super) fn press(&mut self, press: Press) {
        // The button's release may never be reported, and the screen must not stay still for good.
        if matches!(press, Press::Key(_) | Press::Paste(_) | Press::Wheel(_) | Press::Focus(false)) {
            self.selection = None;
        }
        if matches!(press, Press::Key(_) | Press::Paste(_) | Press::Click(_)) {
            self.notice = None;
            self.attention.note_key(self.now_ms);
        }
        match press {
            Press::Key(_) | Press::Paste(_) | Press::Wheel(_) | Press::Click(_) if self.reviewing.open().is_some() => {
                self.press_in_review(press)
            }
            Press::Key(_) | Press::Paste(_) | Press::Wheel(_) | Press::Click(_) if self.board.is_some() => {
                self.press_on_board(press)
            }
            Press::Key(chord) if self.panel.is_some() => self.press_in_panel(chord),
            Press::Key(chord) => self.key(chord),
            Press::Paste(text) if self.panel.is_some() => {
                self.edit_panel(|input| input.insert(&domain::text::one_line(&text, INPUT_BYTES_MAX)))
            }
            Press::Paste(text) => self.paste(&text),
            Press::PasteTooLong => self.refuse_as_too_long(),
            Press::Wheel(notches) => self.turn_wheel(notches),
            Press::Click(row) => self.click(row),
            Press::Button(button) => self.use_button(button),
            Press::Focus(has_focus) => {
                self.attention.note_focus(has_focus);
                // The user may have been switching branches in another window.
                self.look_up(Lookup::Branch);
            }
            Press::IsLight(is_light) => self.settings.note_background(is_light),
        }
    }

    fn key(&mut self, chord: Chord) {
        if self.press_in_completion(chord) || self.press_in_aside(chord) {
            return;
        }
        let Some(chord) = self.press_in_vim(chord) else { return };
        let is_selecting = self.turn().is_none() && self.transcript.place().selected.is_some();
        // As in a shell, ctrl+d deletes if there is anything to delete.
        let deletes = chord.control() == Some('d') && !self.composer.text().is_empty();
        match (self.settings.command(chord), chord.plain()) {
            (_, Some(Key::Escape)) if is_selecting => self.transcript.deselect(),
            (Some(command), _) if !deletes => self.run(command),
            (_, Some(Key::Up)) => self.press_up(),
            (_, Some(Key::Down)) => self.move_or_recall(Direction::Forward),
            _ if chord.control() == Some('c') => self.press_ctrl_c(),
            _ => self.edit(|editor| editor.press(chord)),
        }
    }

    fn press_ctrl_c(&mut self) {
        if !self.composer.text().is_empty() {
            self.set_draft("");
            self.composer.begin_inserting();
        } else if self.turn().is_some_and(|turn| !self.interruption.is_of(turn)) {
            self.run(Command::Interrupt);
        } else {
            self.run(Command::Detach);
        }
    }

    fn press_up(&mut self) {
        if self.requests.reason() == Some(Reason::Withdraw) {
            return;
        }
        match self.info().queue.last() {
            Some(queued) if self.composer.text().is_empty() => {
                let request = Withdraw { session: self.settings.session().clone(), prompt: queued.prompt.clone() };
                self.ask(request, Reason::Withdraw);
            }
            _ => self.move_or_recall(Direction::Backward),
        }
    }

    fn move_or_recall(&mut self, direction: Direction) {
        if self.composer.move_by_row(direction) {
            return;
        }
        let from = self.composer.recalled_prompt().cloned();
        if direction.is_backward() || from.is_some() {
            let request =
                Recall { directory: self.settings.directory().into(), from, backward: direction.is_backward() };
            self.ask(request, Reason::Recall { direction, last_key_ms: self.attention.last_key_ms() });
        }
    }

    fn turn_wheel(&mut self, notches: isize) {
        if let Some(page) = self.panel.as_mut().and_then(Panel::page_mut) {
            page.scroll(PAGE_LINES * notches);
        } else if let Some(menu) = self.menu_mut() {
            menu.step(MENU_ITEMS * notches);
        } else {
            self.transcript.scroll_by(notches * self.settings.interface().scroll_speed as isize);
        }
    }

    fn click(&mut self, y: usize) {
        let menu_rows = self.menu_rows.clone();
        if menu_rows.contains(&y) && self.menu_mut().is_some_and(|menu| menu.point_at(y - menu_rows.start)) {
            return self.press(Press::Key(Key::Enter.into()));
        }
        match self.transcript.row(y) {
            Some((at, Link::Toggle(part))) => self.transcript.toggle(at.message, part),
            Some((_, Link::Code(text, offset))) => self.ask(Source { text, offset }, Reason::Copy(Copying::FirstBlock)),
            Some((_, Link::None)) | None => {}
        }
    }
}
