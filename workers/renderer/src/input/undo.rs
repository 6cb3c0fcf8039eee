//! The earlier states of a text, and those that have been undone.

use super::folds::Folds;
use domain::PROMPT_BYTES_MAX;

/// Each step is a copy of the text.
const STEPS_MAX: usize = 100;
const BYTES_MAX: usize = 2 * PROMPT_BYTES_MAX;

#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) text: String,
    pub(super) cursor: usize,
    pub(super) folds: Folds,
}

#[derive(Default)]
pub(super) struct Undo {
    earlier: Vec<State>,
    undone: Vec<State>,
}

impl Undo {
    /// Keeps the state from before an edit.
    pub(super) fn keep(&mut self, state: &State) {
        self.undone.clear();
        self.earlier.push(state.clone());
        while self.earlier.len() > STEPS_MAX
            || self.earlier.iter().map(|step| step.text.len()).sum::<usize>() > BYTES_MAX
        {
            self.earlier.remove(0);
        }
    }

    pub(super) fn undo(&mut self, state: &mut State) {
        if let Some(earlier) = self.earlier.pop() {
            self.undone.push(std::mem::replace(state, earlier));
        }
    }

    pub(super) fn redo(&mut self, state: &mut State) {
        if let Some(undone) = self.undone.pop() {
            self.earlier.push(std::mem::replace(state, undone));
        }
    }
}
