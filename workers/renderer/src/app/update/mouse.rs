//! Telling a click from a drag, which selects text and copies it.

use crate::app::{App, Effect};
use crate::terminal::keys::Press;
use crate::terminal::selection::{Button, Selection};

impl App {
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
