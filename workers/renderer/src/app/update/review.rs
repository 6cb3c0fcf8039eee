//! Opening and closing a review, sending its comments, and what comes of its orders.

mod keys;

use crate::app::board::Focus as BoardFocus;
use crate::app::board::action::{Action, Done};
use crate::app::board::roster::Status;
use crate::app::review::{Awaited, Order, Target};
use crate::app::{App, Effect};
use crate::review::comments::{self, Comment};
use crate::review::sheet::Sheet;
use domain::setup::Expanded;
use domain::text::counted;
use domain::{PromptId, PromptKind};
use proto::client::Prompt;

impl App {
    pub(super) fn review_own_changes(&mut self) {
        if self.info().messages == 0 && self.connection.is_open() {
            return self.tell("This session has changed nothing.");
        }
        let session = self.settings.session().clone();
        self.ask_for_review(Target { session, directory: self.settings.directory().into(), label: None });
    }

    pub(super) fn ask_for_review(&mut self, target: Target) {
        let action = Action::Review(target.clone(), Order::Open);
        self.reviewing.awaited = Some(Awaited { target, since_ms: self.now_ms, bookmark: None, writing: None });
        if !self.actions.has(&action) {
            self.act(action);
        }
    }

    pub(super) fn review_acted(&mut self, target: Target, order: Order, outcome: Result<Done, String>) {
        match (order, outcome) {
            (Order::Open, outcome) => {
                let Some(awaited) = self.reviewing.awaited.take_if(|awaited| awaited.target == target) else { return };
                match outcome {
                    Ok(Done::Review(sheet)) => self.show_review(awaited, *sheet),
                    Ok(Done::Said(why)) | Err(why) => self.warn(format!("The changes cannot be shown: {why}")),
                }
            }
            (Order::Revert(_), outcome) => {
                match outcome {
                    Ok(Done::Said(what)) => self.tell(what),
                    Ok(Done::Review(_)) => {}
                    Err(why) => self.warn(format!("The file was not reverted: {why}")),
                }
                if self.reviewing.open.as_ref().is_some_and(|review| review.target == target) {
                    self.ask_for_review(target);
                }
            }
            (Order::Send(_, sent), Ok(_)) => {
                self.comments_sent(&target, &sent);
                self.tell(format!("Sent {} to {}.", counted(sent.len(), "comment"), target.label.unwrap_or_default()));
            }
            (Order::Send(..), Err(why)) => self.warn(format!("The comments are kept, and were not sent: {why}")),
        }
        self.save();
    }

    /// Letters are orders in a review, so it must not open under someone who has gone on to something else.
    fn has_moved_on(&self, awaited: &Awaited) -> bool {
        let has_pressed = self.attention.last_key_ms() > awaited.since_ms;
        match &self.board {
            _ if self.reviewing.open.is_some() || !has_pressed => false,
            Some(board) => {
                let is_selected = board.selected().is_some_and(|row| row.session == awaited.target.session);
                !is_selected || !matches!(board.focus, BoardFocus::List)
            }
            None => awaited.target.label.is_some() || self.panel.is_some() || !self.composer.text().is_empty(),
        }
    }

    fn show_review(&mut self, awaited: Awaited, sheet: Sheet) {
        if self.has_moved_on(&awaited) {
            return self.tell("The changes were not shown, since you had gone on to something else.");
        }
        let has_comments = !self.reviewing.comments_on(&awaited.target.session).is_empty();
        if sheet.files.is_empty() && sheet.notes.is_empty() && !has_comments {
            if self.reviewing.open.take().is_none() || self.notice.is_none() {
                self.tell(format!(
                    "{} has changed nothing.",
                    awaited.target.label.as_deref().unwrap_or("This session")
                ));
            }
            return;
        }
        self.reviewing.show(awaited, sheet);
        // Any question is off the screen now, and must be read again before it is answered.
        self.approvals.drawn(None, None, self.now_ms);
        if let Some(preview) = self.board.as_mut().and_then(|board| board.preview.as_mut()) {
            let fetch = preview.drawn(Default::default(), self.now_ms);
            self.effects.extend(fetch.map(Effect::FetchForPreview));
        }
    }

    fn close_review(&mut self) {
        self.reviewing.awaited = None;
        let Some(Target { session, label, .. }) = self.reviewing.open.take().map(|review| review.target) else {
            return;
        };
        let kept = self.reviewing.comments_on(&session).len();
        if kept > 0 {
            let way_back = if label.is_some() { "d" } else { "/diff" };
            self.tell(format!("Kept and not sent: {}. {way_back} and then s sends them.", counted(kept, "comment")));
        }
    }

    fn send_comments(&mut self) {
        let Some(target) = self.reviewing.open.as_ref().map(|review| review.target.clone()) else { return };
        let comments = self.reviewing.comments_on(&target.session);
        if comments.is_empty() {
            return self.tell("There is no comment to send. Press c on a line to write one.");
        }
        let text = comments::prompt(&comments);
        if target.session == *self.settings.session() {
            // The outbox and the comments are saved together, so a kill finds the words in one or the other.
            if self.send_prompt(PromptKind::Say, Expanded::plain(text)) {
                self.comments_sent(&target, &comments);
            }
            return;
        }
        let row = self.board.as_ref().and_then(|board| board.roster.get(&target.session));
        if row.is_some_and(|row| Status::of(row) == Status::Waiting) {
            return self
                .warn("It has a question, and would take these for the answer. They are kept: answer it first.");
        }
        if self.actions.is_sending_comments() {
            return self.tell("That is under way already.");
        }
        let prompt = Prompt { id: PromptId(host::new_id("prm")), text, kind: PromptKind::Say, command: None };
        self.act(Action::Review(target, Order::Send(prompt, comments)));
    }

    /// A comment that has been written or edited meanwhile stays, and so does the review then.
    fn comments_sent(&mut self, target: &Target, sent: &[Comment]) {
        self.reviewing.comments.retain(|comment| !sent.contains(comment));
        self.reviewing.show_comments();
        let is_open = self.reviewing.open.as_ref().is_some_and(|review| review.target == *target);
        if is_open && self.reviewing.comments_on(&target.session).is_empty() {
            self.close_review();
        }
    }
}
