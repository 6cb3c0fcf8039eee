//! Telling a click from a drag, which selects text and copies it.

use crate::app::{App, Effect};
use crate::terminal::keys::Press;
use crate::terminal::selection::{Button, Selection};
use crate::transcript::position::Position;
use crate::transcript::reader::Used;
use crate::transcript::window::Want;

impl App {
    pub(super) fn drag_scrolled(&mut self, top: Position, used: &Used, want: Option<Want>) {
        self.transcript.dragged_to(top, used);
        if let Some(want) = want {
            self.fetch(want);
        }
    }

    pub(super) fn use_button(&mut self, button: Button) {
        match button {
            Button::Down(cell) => self.selection = Some(Selection::at(cell)),
            Button::Dragged(cell) => {
                if let Some(selection) = &mut self.selection {
                    selection.extend_to(cell);
                }
            }
            Button::Up => match self.selection.take() {
                Some(selection) if selection.is_drag() => self.effects.push(Effect::CopySelection(selection)),
                Some(selection) => self.press(Press::Click(selection.first_row())),
                None => {}
            },
        }
    }
}
