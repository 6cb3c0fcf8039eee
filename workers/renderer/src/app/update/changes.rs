//! Changing the model, the agent, the effort, the approval mode or the session.
//!
//! Invariant: keys that follow a change take effect after it. If it is refused or takes too long, what they typed is
//! kept in the draft and nothing else comes of them.

use crate::app::parts::requests::Reason;
use crate::app::{App, Effect, Settings};
use crate::saved::Saved;
use domain::Origin;
use proto::client::ToSession;
use proto::front::{Attachment, Change};

impl App {
    pub(super) fn change(&mut self, change: Change) {
        self.changes.begin(change, self.now_ms);
    }

    /// Ends every update: moves a change along, and applies the keys that nothing holds back.
    pub(super) fn advance(&mut self) {
        loop {
            let is_overdue = self.changes.is_overdue(self.now_ms);
            if (self.outbox.prompts().is_empty() || is_overdue)
                && let Some(change) = self.changes.ask()
            {
                self.effects.push(Effect::Change(change));
            }
            let is_awaited = self.changes.is_under_way()
                || self.composer.is_waiting()
                || self.requests.reason().is_some_and(Reason::leads_to_change);
            if self.changes.is_holding_keys() && !is_awaited {
                self.keep_typed_ahead();
            } else if is_overdue {
                self.warn("The change has not been made yet, and may still be; `skein ps` shows what is slow.");
                self.keep_typed_ahead();
            }
            let Some(press) = self.changes.next_press() else { return };
            self.press(press);
            self.save();
        }
    }

    fn keep_typed_ahead(&mut self) {
        let typed = self.changes.give_up();
        self.composer.end_waiting();
        // On the board the keys were orders, and are no text to keep.
        if typed.is_empty() || self.board.is_some() {
            return;
        }
        self.composer.add_typed_ahead(&typed);
        self.save();
        let why = self.notice.take().map(|notice| notice.text + "\n").unwrap_or_default();
        self.warn(format!("{why}What you typed meanwhile is below, and has not been sent."));
    }

    pub(super) fn change_refused(&mut self, change: &Change, why: String) {
        self.changes.finish(change);
        self.pending_plan = None;
        self.warn(why);
    }

    pub(super) fn changed(&mut self, change: &Change, mut attachment: Attachment) {
        let warning = attachment.notice.take();
        self.settings = Settings::new(attachment, self.settings.light());
        self.save();
        // The feed keeps this for later connections too, so it is sent even if none is open.
        self.effects.push(Effect::Send(ToSession::Lend(self.settings.grant().clone().into())));
        self.connection.profile_changed();
        self.store_profile();
        if self.eases_turn(change) {
            self.send(ToSession::Ease);
        }
        match warning {
            Some(warning) => self.warn(warning),
            None => self.confirm(change),
        }
        self.go_on_with_plan(change);
        if self.changes.finish(change) {
            self.changes.release_keys();
        }
    }

    pub(super) fn store_profile(&mut self) {
        if self.connection.take_profile_due() {
            self.send(ToSession::Configure);
        }
    }

    /// Whether the change is of the approval mode, and can hold for the turn that is running.
    fn eases_turn(&self, change: &Change) -> bool {
        let turn = self.info().turn.as_ref().filter(|turn| turn.origin == Origin::User);
        let running = turn.and_then(|turn| turn.profile.as_ref());
        matches!(change, Change::Approval(_))
            && running.is_some_and(|running| running.mode.may_ease_into(self.settings.mode()))
    }

    /// The footer shows what has changed. This says what it does not.
    fn confirm(&mut self, change: &Change) {
        let mut sentences = Vec::new();
        if let Change::Approval(mode) = change {
            sentences.push(mode.meaning());
        }
        if self.eases_turn(change) {
            sentences.push("That holds from this turn's next call; what is asked already still needs your answer");
        } else if self.info().has_work() || self.info().looping.is_some() {
            sentences.push("The change holds from your next prompt; what is running or queued goes on as it began");
        }
        if !sentences.is_empty() {
            self.tell(sentences.join(". ") + ".");
        }
    }

    /// Starts afresh on another session. Only what belongs to the terminal is kept.
    pub(super) fn switched(&mut self, change: &Change, attachment: Attachment, mut saved: Saved) {
        saved.light = self.settings.light().or(saved.light);
        // A board that was open when that session was left is not what the user has asked for now.
        saved.board = None;
        saved.review.open = None;
        let before = std::mem::replace(self, Self::new(attachment, saved, self.now_ms));
        self.attention = before.attention;
        self.changes = before.changes;
        self.tree_bytes = before.tree_bytes;
        self.actions = before.actions;
        self.utc_offset_ms = before.utc_offset_ms;
        // A user who has looked in on the task comes back to the plan that it was given.
        self.given_plan = before.given_plan.or(self.given_plan.take());
        self.effects.splice(0..0, [Effect::Save, Effect::EndCompletion, Effect::Follow, Effect::LeaveBoard]);
        if *change == Change::Return {
            self.open_board(Some(before.settings.session().clone()));
        }
        if self.changes.finish(change) {
            self.changes.release_keys();
        } else if !before.composer.draft_to_keep().is_empty() {
            self.warn("The change has been made now. Your draft is kept with the session that you have left.");
        }
    }
}
