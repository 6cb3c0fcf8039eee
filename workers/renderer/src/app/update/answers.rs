//! What is done with the answer to a request.

use crate::app::parts::requests::{Copying, Reason};
use crate::app::{App, Effect, menus};
use crate::direction::Direction;
use crate::text::{code_blocks, first_code_block};
use domain::text::size;
use proto::front::Change;
use proto::request::{AnyAnswer, Excerpt, TEXT_BYTES_MAX};
use proto::revert::{Revert, RevertReport};

impl App {
    pub(super) fn take_answer(&mut self, reason: Reason, answer: AnyAnswer) {
        match (reason, answer) {
            (Reason::Jump(_), AnyAnswer::NearestPrompt(Some(message))) => self.transcript.select_at_top(message),
            (Reason::Jump(Direction::Forward), _) => self.transcript.follow_end(),
            (Reason::Find(direction), AnyAnswer::Find(found)) => self.show_found(found, direction),
            (Reason::Recall { last_key_ms, .. }, _) if last_key_ms != self.attention.last_key_ms() => {}
            (Reason::Recall { .. }, AnyAnswer::Recall(Some((prompt, text)))) => {
                self.composer.show_recalled(prompt, &text)
            }
            (Reason::Recall { direction: Direction::Forward, .. }, _) => self.composer.end_recall(),
            (Reason::Context, AnyAnswer::MeasureContext(used)) => {
                self.open(crate::app::context_use::panel(&used, self.info().context.tokens, self.context_limit()))
            }
            (Reason::EarlierPrompts, AnyAnswer::EarlierPrompts(prompts)) => self.list_history(prompts),
            (Reason::Withdraw, AnyAnswer::Withdraw(text)) => self.composer.put_in_front(&text),
            (Reason::Loop, _) if self.composer.text().starts_with("/loop") => self.composer.erase(),
            (Reason::Copy(what), AnyAnswer::Prose(excerpt) | AnyAnswer::Source(excerpt)) => self.copy(what, excerpt),
            (Reason::Plan, AnyAnswer::Prose(plan)) => self.spawn_with_plan(plan),
            (Reason::Revert(how), AnyAnswer::RevertTurn(report)) => self.show_revert(*report, how),
            (Reason::ListPrompts, AnyAnswer::ListPrompts(list)) if list.total == 0 => {
                self.tell("There is no prompt to go back to.")
            }
            (Reason::ListPrompts, AnyAnswer::ListPrompts(list)) => self.open(menus::prompts(&list, self.now_ms)),
            (Reason::ServedPrompts, AnyAnswer::ListTools(listing)) => self.take_served_prompts(listing),
            (Reason::ListSessions, AnyAnswer::ListSessions(sessions)) => self.list_sessions(&sessions),
            (Reason::OpenFirstSession, AnyAnswer::ListSessions(sessions)) => {
                self.list_sessions(&sessions);
                self.changes.release_keys();
                self.choose();
            }
            (Reason::EditInList, _) => self.open_sessions(),
            (Reason::Fork, AnyAnswer::Fork(fork)) => self.change(Change::Session(fork)),
            // The grant is made anew, for the directory that the session has now.
            (Reason::Move, _) => self.change(Change::Session(self.settings.session().clone())),
            (Reason::DeleteOwnSession, _) => self.change(Change::NewSession),
            _ => {}
        }
    }

    fn show_revert(&mut self, report: RevertReport, how: Revert) {
        if !how.apply {
            return self.open(menus::confirm_reverting(report, how));
        }
        let lines = client::wording::revert_lines(&report, how, Some(self.settings.session()));
        if report.is_exact() {
            self.tell(lines.join("\n"));
        } else {
            self.open(menus::exceptions(lines));
        }
        if how.scope.has_conversation() {
            self.composer.offer_undone(report.prompt);
        }
    }

    fn copy(&mut self, what: Copying, Excerpt { text, is_whole }: Excerpt) {
        let found = match what {
            Copying::Whole => Some(text),
            Copying::FirstBlock => first_code_block(&text, is_whole),
            Copying::ChosenBlock => {
                let mut blocks = code_blocks(&text);
                if blocks.len() > 1 {
                    return self.open(menus::code_blocks(blocks));
                }
                blocks.pop().map(|(_, code)| code)
            }
        };
        match found.filter(|text| !text.is_empty()) {
            Some(text) => self.effects.push(Effect::Copy(text)),
            None if !is_whole => self.warn(format!(
                "That is over {}, which is too much for a clipboard. `skein export {}` prints it.",
                size(TEXT_BYTES_MAX.into()),
                self.settings.session()
            )),
            None if what == Copying::Whole => self.tell("There is no text there to copy."),
            None => self.tell("There is no code block there."),
        }
    }
}
