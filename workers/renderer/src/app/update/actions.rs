//! Beginning an action on a task, and telling the user how it has ended.

use crate::app::board::action::{AT_ONCE_MAX, Action, Done};
use crate::app::board::spawn::Spawn;
use crate::app::board::{Board, Focus, Typing};
use crate::app::{App, Effect};
use crate::input::editor::Editor;
use domain::SessionId;
use proto::client::Verdict;
use proto::tasks::TaskOrder;

impl App {
    /// Returns whether it has begun.
    pub(super) fn act(&mut self, action: Action) -> bool {
        if self.actions.has(&action) {
            self.tell("That is under way already.");
            return false;
        }
        if self.actions.is_full() {
            self.warn(format!("{AT_ONCE_MAX} spawns and merges are under way; try again when one has ended."));
            return false;
        }
        self.actions.begin(action.clone());
        self.effects.push(Effect::Act(action));
        true
    }

    /// Returns whether it has begun.
    pub(super) fn spawn(&mut self, words: &str) -> bool {
        // A task that is spawned from another's worktree would start from that one's branch.
        let worktree = self.info().task.as_ref().and_then(|task| task.worktree.as_ref());
        let directory = worktree.map_or(self.settings.directory(), |worktree| &worktree.checkout);
        match Spawn::read(words, directory, &self.settings) {
            Ok(spawn) => {
                self.tell("Starting the task…");
                self.act(Action::Spawn(spawn))
            }
            Err(why) => {
                self.warn(format!("No task was started: {why}."));
                false
            }
        }
    }

    pub(super) fn acted(&mut self, action: Action, outcome: Result<Done, String>) {
        self.actions.end(&action);
        if let Action::Review(target, order) = action {
            return self.review_acted(target, order, outcome);
        }
        match outcome {
            Ok(Done::Said(text)) if text.is_empty() => self.notice = None,
            Ok(Done::Said(text)) => self.tell(text),
            Ok(Done::Review(_)) => {}
            Err(why) => {
                self.warn(why);
                self.offer_again(action);
            }
        }
    }

    /// The board, if the user has begun nothing else on it and has not moved on from this session.
    fn board_still_on(&mut self, session: Option<&SessionId>) -> Option<&mut Board> {
        let board = self.board.as_mut().filter(|board| matches!(board.focus, Focus::List))?;
        let selected = board.selected().map(|row| &row.session);
        (session.is_none() || session == selected).then_some(board)
    }

    /// Words that were refused come back, and a drop that was refused can be forced.
    fn offer_again(&mut self, action: Action) {
        if matches!(&action, Action::Spawn(spawn) if self.offer_plan_again(&spawn.words)) {
            return;
        }
        let board = self.board_still_on(action.session());
        let (typing, words) = match action {
            Action::Spawn(spawn) => (Typing::Spawn, spawn.words),
            Action::Order(session, TaskOrder::Send(prompt)) => (Typing::Steer(session), prompt.text),
            Action::Order(session, TaskOrder::Answer { verdict: Verdict::Words(words), .. }) => {
                (Typing::Steer(session), words)
            }
            Action::Loop(command) => {
                self.composer.take_back(&format!("/loop {}", command.words));
                return self.save();
            }
            Action::Drop(session) => {
                if let Some(board) = board {
                    board.focus = Focus::Confirming(Action::DropByForce(session));
                }
                return;
            }
            _ => return,
        };
        match board {
            Some(board) => board.focus = Focus::Typing(typing, Editor::new(words, usize::MAX)),
            None if typing == Typing::Spawn => self.composer.take_back(&format!("/spawn {words}")),
            None => {
                let why = self.notice.take().map(|notice| notice.text).unwrap_or_default();
                self.warn(format!("{why}\nThis was not sent: {words}"));
            }
        }
        self.save();
    }
}
