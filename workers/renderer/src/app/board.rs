//! The board's state: the list of tasks, the one that is selected, and what is shown or typed below the list.
//!
//! Invariant: the selection is a session and not a place in the list. Whatever is being typed or confirmed names its
//! own session, so rows that move meanwhile cannot turn it on another.

pub(crate) mod action;
pub(crate) mod preview;
pub(crate) mod roster;
pub(crate) mod spawn;

use super::parts::connection::Connection;
use crate::input::editor::Editor;
use action::Action;
use domain::{Question, SessionId};
use preview::Preview;
use proto::tasks::BoardRow;
use roster::Roster;
use serde::{Deserialize, Serialize};

/// What a renderer's successor needs in order to show the same board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedBoard {
    pub(crate) selected: Option<SessionId>,
    pub(crate) is_zoomed: bool,
    pub(crate) typing: Option<(Typing, String)>,
}

/// What a line that is typed on the board is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Typing {
    Spawn,
    Steer(SessionId),
    /// The reason for a denial, or the answer to a question.
    Answer(SessionId, Question),
}

/// What the keys go to.
#[derive(Default)]
pub(crate) enum Focus {
    #[default]
    List,
    Typing(Typing, Editor),
    /// One key carries it out, and any other drops it.
    Confirming(Action),
}

/// What is below the list.
#[derive(Default)]
pub(crate) enum Lower {
    #[default]
    Transcript,
    Keys,
}

/// The fields are open to [`App::update`](super::App::update) alone.
pub(crate) struct Board {
    pub(super) roster: Roster,
    pub(super) connection: Connection,
    selected: Option<SessionId>,
    /// Of the selected session, once the list has that.
    pub(super) preview: Option<Preview>,
    pub(super) focus: Focus,
    pub(super) lower: Lower,
    /// The list has shrunk to its selected line.
    pub(super) is_zoomed: bool,
    /// Where in the order the last frame's list began.
    pub(super) first: usize,
    /// The rows of the screen that the last frame's list had, each with its session.
    pub(super) listed: Vec<(usize, SessionId)>,
}

impl Board {
    pub(super) fn new(saved: SavedBoard) -> Self {
        let focus = match saved.typing {
            Some((typing, text)) => Focus::Typing(typing, Editor::new(text, usize::MAX)),
            None => Focus::List,
        };
        Self {
            roster: Roster::default(),
            connection: Connection::new(0),
            selected: saved.selected,
            preview: None,
            focus,
            lower: Lower::Transcript,
            is_zoomed: saved.is_zoomed,
            first: 0,
            listed: Vec::new(),
        }
    }

    pub(super) fn saved(&self) -> SavedBoard {
        let typing = match &self.focus {
            Focus::Typing(typing, editor) => Some((typing.clone(), editor.text().into())),
            Focus::List | Focus::Confirming(_) => None,
        };
        SavedBoard { selected: self.selected.clone(), is_zoomed: self.is_zoomed, typing }
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn selected(&self) -> Option<&BoardRow> {
        self.roster.get(self.selected.as_ref()?)
    }

    /// Where in the order the selection is.
    pub(crate) fn place(&self) -> Option<usize> {
        self.roster.place_of(self.selected.as_ref()?)
    }

    pub(crate) fn preview(&self) -> Option<&Preview> {
        self.preview.as_ref()
    }

    pub(crate) fn focus(&self) -> &Focus {
        &self.focus
    }

    pub(crate) fn lower(&self) -> &Lower {
        &self.lower
    }

    /// Whether what is below the list has all the room that it can get.
    pub(crate) fn is_list_folded(&self) -> bool {
        self.is_zoomed || !matches!(self.lower, Lower::Transcript)
    }

    /// The first line to show, so that the selected one is in view and the list has moved as little as possible.
    pub(crate) fn first_shown(&self, height: usize) -> usize {
        let place = self.place().unwrap_or(0);
        let first = self.first.min(place).max((place + 1).saturating_sub(height));
        first.min(self.roster.len().saturating_sub(height))
    }

    /// Selects the line at `place`, or the last. Returns whether another session is to be previewed now.
    pub(super) fn select(&mut self, place: usize) -> bool {
        let last = self.roster.len().saturating_sub(1);
        self.selected = self.roster.line(place.min(last)).map(|(row, _)| row.session.clone());
        if self.preview.as_ref().map(Preview::session) == self.selected.as_ref() {
            return false;
        }
        self.preview = self.selected.clone().map(Preview::new);
        self.lower = Lower::Transcript;
        true
    }
}
