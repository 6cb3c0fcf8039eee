//! The state of reviewing: the review that is open, if any, and the comments that have not been sent.
//!
//! Invariant: a comment is on disk from its first letter until its session has it.

use crate::input::editor::Editor;
use crate::review::comments::{Comment, Subject};
use crate::review::pager::{Bookmark, Pager};
use crate::review::sheet::Sheet;
use crate::terminal::Size;
use domain::SessionId;
use proto::client::Prompt;
use proto::review::FileKey;
use serde::{Deserialize, Serialize};

/// The heading and its rule are above the diff, and one row of keys is below it.
pub(crate) const ROWS_ABOVE: usize = 2;
pub(crate) const ROWS_BELOW: usize = 1;

/// Whose changes are reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(crate) session: SessionId,
    pub(crate) directory: String,
    /// What the board calls it, if it was opened from there.
    pub(crate) label: Option<String>,
}

/// What a review needs of the session server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Order {
    Open,
    Revert(FileKey),
    /// The prompt has these comments.
    Send(Prompt, Vec<Comment>),
}

/// What a renderer's successor needs in order to show the same review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedReview {
    pub(crate) open: Option<Target>,
    bookmark: Option<Bookmark>,
    comments: Vec<Comment>,
    /// The comment that is being written. It is among `comments` too.
    writing: Option<Subject>,
}

/// What the keys go to.
pub(crate) enum Focus {
    Diff,
    Writing(Subject, Box<Editor>),
    /// One key reverts this file, and any other does not.
    Reverting(usize),
    Keys,
}

pub(crate) struct Review {
    pub(crate) target: Target,
    pub(crate) pager: Pager,
    pub(crate) focus: Focus,
}

/// A review that has been asked for.
pub(super) struct Awaited {
    pub(super) target: Target,
    pub(super) since_ms: u64,
    pub(super) bookmark: Option<Bookmark>,
    pub(super) writing: Option<Subject>,
}

/// The fields are open to [`App::update`](super::App::update) alone.
pub(crate) struct Reviewing {
    /// While it is open, it has the screen and the keys.
    pub(super) open: Option<Review>,
    pub(super) awaited: Option<Awaited>,
    /// They may be about any session that the board lists.
    pub(super) comments: Vec<Comment>,
    screen: Size,
}

impl SavedReview {
    pub(crate) fn has_text(&self) -> bool {
        !self.comments.is_empty()
    }
}

impl Reviewing {
    pub(super) fn new(saved: SavedReview, now_ms: u64) -> Self {
        let SavedReview { open, bookmark, comments, writing } = saved;
        let awaited = open.map(|target| Awaited { target, since_ms: now_ms, bookmark, writing });
        Self { open: None, awaited, comments, screen: Size { width: 80, height: 24 } }
    }

    pub(super) fn saved(&self) -> SavedReview {
        let comments = self.comments.clone();
        match (&self.open, &self.awaited) {
            (Some(Review { target, pager, focus }), _) => {
                let writing = if let Focus::Writing(subject, _) = focus { Some(subject.clone()) } else { None };
                SavedReview { open: Some(target.clone()), bookmark: pager.bookmark(), comments, writing }
            }
            (None, Some(Awaited { target, bookmark, writing, .. })) => SavedReview {
                open: Some(target.clone()),
                bookmark: bookmark.clone(),
                comments,
                writing: writing.clone(),
            },
            (None, None) => SavedReview { comments, ..SavedReview::default() },
        }
    }

    pub(crate) fn open(&self) -> Option<&Review> {
        self.open.as_ref()
    }

    pub(crate) fn screen(&self) -> Size {
        self.screen
    }

    /// The last column stays empty, as in the transcript.
    fn pager_size(&self) -> Size {
        let height = self.screen.height.saturating_sub(ROWS_ABOVE + ROWS_BELOW).max(1);
        Size { width: self.screen.width.saturating_sub(1).max(1), height }
    }

    pub(super) fn resize(&mut self, screen: Size) {
        self.screen = screen;
        let size = self.pager_size();
        if let Some(review) = &mut self.open {
            review.pager.resize(size);
        }
    }

    pub(super) fn comments_on(&self, session: &SessionId) -> Vec<Comment> {
        self.comments.iter().filter(|comment| comment.subject.session == *session).cloned().collect()
    }

    /// A review that is open already gives way to the newer one, which goes on at the same place.
    pub(super) fn show(&mut self, awaited: Awaited, sheet: Sheet) {
        let Awaited { target, mut bookmark, mut writing, .. } = awaited;
        let mut wants_split = None;
        if let Some(before) = self.open.take() {
            bookmark = before.pager.bookmark();
            wants_split = before.pager.wants_split();
            writing = if let Focus::Writing(subject, _) = before.focus { Some(subject) } else { None };
        }
        let mut pager = Pager::new(sheet, self.comments_on(&target.session), self.pager_size(), wants_split);
        if let Some(bookmark) = bookmark {
            pager.go_to_bookmark(&bookmark);
        }
        self.open = Some(Review { target, pager, focus: Focus::Diff });
        if let Some(subject) = writing {
            self.begin_writing(subject);
        }
    }

    /// A subject has one comment, so what has been said about it is edited.
    pub(super) fn begin_writing(&mut self, subject: Subject) {
        let said = self.comments.iter().find(|comment| comment.subject == subject);
        let editor = Editor::new(said.map(|comment| comment.words.clone()).unwrap_or_default(), usize::MAX);
        if let Some(review) = &mut self.open {
            review.focus = Focus::Writing(subject, Box::new(editor));
        }
    }

    /// With no words, the comment is removed.
    pub(super) fn set_comment(&mut self, subject: Subject, words: &str) {
        match self.comments.iter().position(|comment| comment.subject == subject) {
            Some(index) if words.trim().is_empty() => _ = self.comments.remove(index),
            Some(index) => self.comments[index].words = words.into(),
            None if words.trim().is_empty() => {}
            None => self.comments.push(Comment { subject, words: words.into() }),
        }
    }

    /// Brings the diff up to date with the comments.
    pub(super) fn show_comments(&mut self) {
        let Some(session) = self.open.as_ref().map(|review| &review.target.session) else { return };
        let comments = self.comments_on(session);
        if let Some(review) = &mut self.open {
            review.pager.set_comments(comments);
        }
    }
}
