//! Where vim's keys meet the rest of the interface.

use crate::app::{App, Effect};
use crate::input::vim::{Handled, Mode};
use keymap::{Chord, Command, Key, Modifiers};

impl App {
    /// Gives the key that the rest of the interface is to take, if there is one.
    pub(super) fn press_in_vim(&mut self, mut chord: Chord) -> Option<Chord> {
        let Some(vim) = self.vim() else { return Some(chord) };
        let is_inserting = vim.mode() == Mode::Insert;
        // With nothing to edit, an answer or a command needs no `i` before it.
        let begins_text = |c| c == '/' || c == '!' || (self.approvals.offered().is_some() && c != 'i');
        if self.composer.text().is_empty() && vim.pending().is_empty() && chord.typed().is_some_and(begins_text) {
            self.composer.begin_inserting();
        }
        // Most terminals send a quick Esc and a letter just as they send alt and that letter.
        let is_alt_and_letter = chord.held.alt && !chord.held.ctrl && matches!(chord.key, Key::Char(_));
        let is_for_vim = match self.settings.command(chord) {
            // Someone who is writing an objection must not approve a call with `yy`, or start a plan with `gg` or `w`.
            Some(Command::Allow | Command::CarryOut | Command::CarryOutAsTask) => {
                is_inserting && !self.composer.text().is_empty()
            }
            // `s`, `a`, `c`, `k` and `o` are what is most often typed after Esc.
            Some(Command::Steer | Command::Approval | Command::Copy | Command::CopyCode | Command::Unfold) => {
                is_inserting && !self.composer.text().is_empty()
            }
            command => command.is_none(),
        };
        if is_alt_and_letter && is_for_vim {
            if is_inserting {
                self.press_in_vim(Key::Escape.into());
            }
            chord = Chord::new(chord.key, Modifiers::default());
        }
        match self.composer.press_in_vim(chord) {
            Ok(Handled::Passed(chord)) => return Some(chord),
            Ok(Handled::Taken) => {}
            Err(_) => self.refuse_as_too_long(),
        }
        self.composer.set_completion(None);
        self.effects.push(Effect::EndCompletion);
        None
    }
}
