//! What the session server sends.

use crate::app::parts::lookups::Lookup;
use crate::app::{App, Effect, need_you};
use crate::transcript::live::LiveOutput;
use crate::transcript::window::Want;
use domain::{Event, Outcome, PromptId};
use proto::client::{FromSession, Live, ToSession};
use proto::front::Leave;

impl App {
    pub(super) fn disconnected(&mut self, why: Option<String>) {
        self.connection.lost(why);
        if self.requests.connection_lost() {
            self.warn("The session server restarted before it had answered; try again.");
        }
    }

    pub(super) fn receive(&mut self, message: FromSession) {
        match message {
            FromSession::Opened { info, latest } => {
                self.transcript.open(*info, latest);
                self.opened();
            }
            FromSession::Durable(record) => {
                self.connection.heard(self.now_ms);
                self.transcript.apply(&record);
                self.keep_bearings(&record);
                self.on_event(&record.event);
            }
            FromSession::Live(live) => {
                self.connection.heard(self.now_ms);
                self.on_live(live);
            }
            FromSession::Accepted { prompt } => {
                self.outbox.remove(&prompt);
                self.save();
            }
            FromSession::Refused { prompt, reason } => self.prompt_refused(&prompt, &reason),
            FromSession::Messages(messages) => {
                let want = self.connection.end_fetch();
                if let Some(next) = self.transcript.window_mut().keep_fetched(want, messages) {
                    self.fetch(next);
                }
            }
            FromSession::Text { data, fences, .. } => {
                if let Some(Want::Page(text, page)) = self.connection.end_fetch() {
                    self.transcript.window_mut().fill(text, page, data, fences);
                }
            }
            FromSession::Answer(id, answer) if let Some(lookup) = Lookup::with_id(id) => self.looked_up(lookup, answer),
            FromSession::Answer(id, answer) => {
                let Some(reason) = self.requests.answered(id) else { return };
                match answer {
                    Ok(answer) => self.take_answer(reason, answer),
                    Err(why) => self.warn(format!("That cannot be done: {why}.")),
                }
                self.save();
            }
            FromSession::Failed { reason } => self.failed(reason),
            FromSession::CutOff => self.disconnected(None),
            FromSession::OthersWaiting(count) => self.count_others_waiting(count),
            FromSession::Taken | FromSession::Changed(_) | FromSession::Board(_) => {}
        }
        if self.info().seq > 0 && !self.outbox.is_session_stored() {
            self.outbox.note_session_stored();
            self.save();
        }
    }

    /// Sends what has waited for a connection, or may have been lost with the last one.
    fn opened(&mut self) {
        self.connection.opened();
        self.store_profile();
        for prompt in self.outbox.prompts().to_vec() {
            self.send(ToSession::Prompt(prompt));
        }
        self.send_unsent_request();
        self.take_bearings();
        self.send_interrupt();
        let is_interrupted = self.turn().is_some_and(|turn| self.interruption.is_of(turn));
        if let Some(question) = self.question().filter(|_| !is_interrupted)
            && let Some(verdict) = self.approvals.answer_to(question)
        {
            self.send(ToSession::Answer { question, verdict });
        }
    }

    fn on_live(&mut self, live: Live) {
        match live {
            Live::Delta { text, offset, data } => self.transcript.window_mut().append(text, offset, data.as_bytes()),
            Live::ToolOutput { message, part, tail, bytes } => {
                self.transcript.show_output(LiveOutput { message, part, tail, bytes });
            }
            Live::Waiting(what) => self.connection.set_waiting_for(what),
            Live::Trouble(trouble) => {
                self.connection.set_trouble(trouble.map(|why| format!("Paused, since nothing can be saved: {why}.")));
            }
        }
    }

    fn prompt_refused(&mut self, prompt: &PromptId, reason: &str) {
        if let Some(sent) = self.outbox.remove(prompt) {
            self.composer.take_back(&format!("{}{}", sent.kind.mark(), sent.text));
            self.save();
        }
        self.warn(format!("The prompt was not accepted: {reason}."));
    }

    fn failed(&mut self, reason: String) {
        // An answer that the user is told has failed must not take effect later.
        self.approvals.forget_answer();
        let Some(want) = self.connection.end_fetch() else { return self.connection.set_trouble(Some(reason)) };
        if let Some(next) = self.transcript.window_mut().stand_in_for(want, &reason) {
            self.fetch(next);
        }
    }

    fn count_others_waiting(&mut self, count: u32) {
        // The first count is no news: it is how things stood when this session was opened.
        let has_risen = self.others_waiting.is_some_and(|before| count > before);
        self.others_waiting = Some(count);
        if has_risen && self.settings.interface().notify {
            self.effects.push(Effect::Notify(format!("skein: {}", need_you(count))));
        }
    }

    fn on_event(&mut self, event: &Event) {
        match event {
            Event::Prompted { .. } | Event::ShellStarted { .. } | Event::CompactionStarted { .. } => {
                self.send_interrupt()
            }
            Event::TurnCancelled { .. } | Event::TurnEnded { .. } if self.interruption.ends_in_quitting() => {
                self.leave(Leave::Quit)
            }
            Event::Withdrawn { prompt } if self.interruption.is_of(prompt) && self.interruption.ends_in_quitting() => {
                self.leave(Leave::Quit)
            }
            Event::RevertCommitted { .. } => self.transcript.window_mut().shed(),
            Event::LoopEnded { .. } => self.notify("has ended its loop"),
            Event::TurnEnded { .. } if self.info().looping.is_some() => {}
            // One bell does for approvals that wait together.
            Event::PermissionAsked { .. } if self.questions_waiting() <= 1 => self.notify("needs your approval"),
            Event::TurnEnded { outcome: Outcome::Failed, .. } => self.notify("failed"),
            Event::TurnEnded { outcome: Outcome::Completed, .. } if self.turn().is_none() => self.notify("is done"),
            _ => {}
        }
    }

    fn notify(&mut self, what: &str) {
        if self.settings.interface().notify && !self.attention.is_watching(self.now_ms) {
            self.effects.push(Effect::Notify(format!("skein {what}: {}", self.info().title)));
        }
    }
}
