//! The prompt that is being written, with its completions and the earlier prompts that can stand in for it.

use crate::app::draft::NAME_BYTES_MAX;
use crate::direction::Direction;
use crate::input::editor::{Editor, TooLong, Viewport};
use crate::input::folds::Folds;
use crate::input::menu::Menu;
use crate::input::vim::{Handled, Vim};
use domain::{PromptId, Question};
use keymap::Chord;

/// An earlier prompt that is in the editor.
struct Recalled {
    prompt: PromptId,
    replaced_draft: String,
    replaced_folds: Folds,
}

pub(crate) struct Composer {
    editor: Editor,
    /// For the slash command or the file name at the cursor.
    completion: Option<Menu>,
    recalled: Option<Recalled>,
    /// What the latest undo put in the draft. Until that is edited, a command takes its place.
    undone_prompt: String,
    /// The question that was offered when the draft was begun. Only such a draft can be its answer.
    begun_at: Option<Question>,
    vim: Vim,
    /// The shell is looking at files or at the clipboard for the draft, and keys wait until it has.
    is_waiting: bool,
}

impl Composer {
    pub(crate) fn new(editor: Editor) -> Self {
        Self {
            editor,
            completion: None,
            recalled: None,
            undone_prompt: String::new(),
            begun_at: None,
            vim: Vim::default(),
            is_waiting: false,
        }
    }

    pub(crate) fn vim(&self) -> &Vim {
        &self.vim
    }

    pub(crate) fn begin_inserting(&mut self) {
        self.vim.begin_inserting();
    }

    /// Unlike [`Self::edit`], a key that only moves leaves an earlier prompt in its place in the history.
    pub(crate) fn press_in_vim(&mut self, chord: Chord) -> Result<Handled, TooLong> {
        let revision = self.editor.revision();
        let was_empty = self.text().is_empty();
        let outcome = self.vim.press(&mut self.editor, chord);
        if self.editor.revision() != revision {
            self.recalled = None;
            self.undone_prompt.clear();
            // What is put back or undone into an empty draft was not typed as an answer.
            self.begun_at = self.begun_at.filter(|_| !was_empty);
        }
        outcome
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub(crate) fn begin_waiting(&mut self) {
        self.is_waiting = true;
    }

    /// Returns whether it was waiting.
    pub(crate) fn end_waiting(&mut self) -> bool {
        std::mem::take(&mut self.is_waiting)
    }

    pub(crate) fn unfold(&mut self) {
        self.editor.unfold();
    }

    pub(crate) fn editor(&self) -> &Editor {
        &self.editor
    }

    pub(crate) fn text(&self) -> &str {
        self.editor.text()
    }

    /// While earlier prompts are looked through, the draft that they replaced is the one worth keeping.
    pub(crate) fn draft_to_keep(&self) -> &str {
        match &self.recalled {
            Some(recalled) if !recalled.replaced_draft.is_empty() => &recalled.replaced_draft,
            _ => self.text(),
        }
    }

    /// The folds of [`Self::draft_to_keep`].
    pub(crate) fn folds_to_keep(&self) -> &Folds {
        match &self.recalled {
            Some(recalled) if !recalled.replaced_draft.is_empty() => &recalled.replaced_folds,
            _ => self.editor.folds(),
        }
    }

    /// What follows the `@` that the cursor is in the word of.
    pub(crate) fn mention(&self) -> Option<&str> {
        let cursor = self.editor.cursor();
        let before = domain::text::tail(&self.text()[self.editor.folds().end_before(cursor)..cursor], NAME_BYTES_MAX);
        before.rsplit(char::is_whitespace).next()?.strip_prefix('@')
    }

    /// An edit by the user, while the question `offered` is on screen.
    pub(crate) fn edit(
        &mut self,
        offered: Option<Question>,
        change: impl FnOnce(&mut Editor) -> Result<(), TooLong>,
    ) -> Result<(), TooLong> {
        let was_empty = self.text().is_empty();
        if was_empty {
            self.begun_at = offered;
        }
        let outcome = change(&mut self.editor);
        let undone_prompt = std::mem::take(&mut self.undone_prompt);
        if !was_empty && self.text().strip_suffix('/') == Some(&undone_prompt) {
            self.editor.set("/");
        }
        self.recalled = None;
        outcome
    }

    /// False if there is no row there, or an earlier prompt is being looked at.
    pub(crate) fn move_by_row(&mut self, direction: Direction) -> bool {
        self.recalled.is_none() && self.editor.move_by_row(direction)
    }

    pub(crate) fn put_in_front(&mut self, text: &str) {
        self.editor.splice(0..0, text);
    }

    /// Takes back a prompt that was sent, on a line of its own before the draft.
    pub(crate) fn take_back(&mut self, prompt: &str) {
        let draft = format!("{prompt}\n{}", self.text());
        self.editor = Editor::new(draft.trim_end().into(), usize::MAX);
    }

    /// Adds text that was typed blind, and so answers no question.
    pub(crate) fn add_typed_ahead(&mut self, text: &str) {
        let cursor = self.editor.cursor();
        self.editor.splice(cursor..cursor, text);
        self.recalled = None;
        self.begun_at = None;
    }

    /// Empties the draft, in a way that can be undone.
    pub(crate) fn erase(&mut self) {
        self.editor.set("");
        self.vim.begin_inserting();
    }

    /// The draft was a command or an answer, and has been carried out.
    pub(crate) fn clear(&mut self) {
        self.editor.clear();
        self.vim.begin_inserting();
        self.completion = None;
    }

    /// The draft has been sent. If it was an earlier prompt, the draft that it replaced comes back.
    pub(crate) fn sent(&mut self) {
        self.editor = match self.recalled.take() {
            Some(recalled) => Editor::new(recalled.replaced_draft, usize::MAX).with_folds(recalled.replaced_folds),
            None => Editor::default(),
        };
        self.vim.begin_inserting();
        self.completion = None;
    }

    /// Offers an undone prompt for editing, unless the user has a draft of their own.
    pub(crate) fn offer_undone(&mut self, prompt: String) {
        if self.text().is_empty() || self.text() == self.undone_prompt {
            self.editor.set(&prompt);
            self.undone_prompt = prompt;
        }
    }

    pub(crate) fn recalled_prompt(&self) -> Option<&PromptId> {
        self.recalled.as_ref().map(|recalled| &recalled.prompt)
    }

    pub(crate) fn show_recalled(&mut self, prompt: PromptId, text: &str) {
        self.recalled = Some(match self.recalled.take() {
            Some(recalled) => Recalled { prompt, ..recalled },
            None => {
                Recalled { prompt, replaced_draft: self.text().into(), replaced_folds: self.editor.folds().clone() }
            }
        });
        self.begun_at = None;
        self.editor.set(text);
    }

    pub(crate) fn end_recall(&mut self) {
        if let Some(recalled) = self.recalled.take() {
            self.editor.set(&recalled.replaced_draft);
            self.editor = std::mem::take(&mut self.editor).with_folds(recalled.replaced_folds);
        }
    }

    pub(crate) fn can_answer(&self, question: Question) -> bool {
        self.begun_at == Some(question)
    }

    /// Says which question the draft can answer from now on.
    pub(crate) fn address_to(&mut self, question: Option<Question>) {
        self.begun_at = question;
    }

    pub(crate) fn completion(&self) -> Option<&Menu> {
        self.completion.as_ref()
    }

    pub(crate) fn completion_mut(&mut self) -> Option<&mut Menu> {
        self.completion.as_mut()
    }

    pub(crate) fn set_completion(&mut self, menu: Option<Menu>) {
        self.completion = menu;
    }

    pub(crate) fn drawn(&mut self, viewport: Viewport) {
        self.editor.drawn(viewport);
    }
}
