//! Obeying what the user orders from the board, a shell or the gateway. Each answer says what was done.

use super::clients::accept;
use super::{Session, answers};
use domain::{Event, LoopOrder, Outcome, PromptKind, Question, SessionStatus, TaskState, WorkKind};
use proto::Grant;
use proto::client::{Prompt, Verdict};
use proto::request::Refusal;
use proto::tasks::TaskOrder;
use std::sync::Arc;

impl Session {
    /// `grant` is the session's own, if the order needs one.
    pub(super) fn obey(&mut self, order: TaskOrder, grant: Option<Arc<Grant>>) -> Result<String, Refusal> {
        let is_asking = self.ledger.info().status == SessionStatus::Waiting;
        match order {
            TaskOrder::Answer { question, verdict } => self.answer_first(question, verdict),
            // A grant comes only with words that were not meant as an answer, so a question that is newer waits on.
            TaskOrder::Send(prompt) if is_asking && grant.is_none() => {
                self.answer_first(None, Verdict::Words(prompt.text))
            }
            TaskOrder::Send(prompt) => self.send(prompt, grant),
            TaskOrder::Cancel => self.cancel_all(grant),
            TaskOrder::Pause => self.pause(),
            TaskOrder::Resume => self.unpause(grant),
        }
    }

    fn commit(&mut self, event: Event) -> Result<(), Refusal> {
        self.ledger.commit_event(event).map_err(|error| Refusal(format!("that could not be saved: {error}")))
    }

    /// Says why an order does not apply, and what state the session is in.
    fn refusal(&self, why: &str) -> Refusal {
        let row = crate::board::row_of(&self.ledger.shared, self.ledger.info());
        let state =
            if row.state == TaskState::Failed { "has failed".into() } else { format!("is {}", row.state.name()) };
        Refusal(format!("{} {why}: it {state}; `skein board` shows what each task is doing", self.ledger.info().name()))
    }

    fn answer_first(&mut self, wanted: Option<Question>, verdict: Verdict) -> Result<String, Refusal> {
        let info = self.ledger.info();
        let is_asking = info.status == SessionStatus::Waiting && self.ledger.grant().is_some();
        let Some(latest) = self.ledger.latest().filter(|_| is_asking) else {
            return Err(self.refusal("is not waiting for an answer"));
        };
        let Some(question) = latest.questions().find(|question| wanted.is_none_or(|wanted| wanted == *question)) else {
            return Err(Refusal(format!("that has been answered, and {} now asks something else", info.name())));
        };
        let what = client::board::summary_of(&self.ledger.shared.journal(), latest, question);
        let is_approval = latest.call(question.part).is_some_and(|tool| !tool.wants_words());
        let done = match verdict {
            Verdict::Deny => "denied",
            _ if !is_approval => "answered",
            Verdict::Allow => "approved",
            Verdict::Always => "approved from now on",
            Verdict::Words(_) => "denied with your words as the reason",
        };
        let mut done = format!("{done}, for {}: {what}", info.name());
        if let Some(next) = latest.questions().find(|other| *other != question) {
            done +=
                &format!("; it also asks {}", client::board::summary_of(&self.ledger.shared.journal(), latest, next));
        }
        answers::answer(&mut self.ledger, &self.jobs, question, Some(verdict))
            .map_err(|error| Refusal(format!("the answer could not be saved: {error}")))?;
        Ok(done)
    }

    fn send(&mut self, mut prompt: Prompt, grant: Option<Arc<Grant>>) -> Result<String, Refusal> {
        let info = self.ledger.info();
        let name = info.name().to_owned();
        let grant = grant.ok_or_else(|| Refusal(format!("{name}'s question has just been answered; send it again")))?;
        let is_working = info.turn.is_some() && info.status != SessionStatus::Cancelling;
        let is_command = prompt.command.is_some() || grant.prompt_call(&prompt.text).is_some();
        if matches!(prompt.kind, PromptKind::Say | PromptKind::Steer) {
            prompt.kind = if is_working { PromptKind::Steer } else { PromptKind::Say };
        }
        accept(&mut self.ledger, prompt, &grant, None)
            .map_err(|Refusal(why)| Refusal(format!("it was not sent: {why}")))?;
        // Prompts that `skein stop` has held back go on with this one.
        self.resume(&grant, |_| true)?;
        Ok(if is_working && is_command {
            format!("sent; {name} gets it when this turn ends")
        } else if is_working {
            format!("sent; {name} gets it at its next step")
        } else {
            format!("sent; {name} is working on it")
        })
    }

    fn cancel_all(&mut self, grant: Option<Arc<Grant>>) -> Result<String, Refusal> {
        let info = self.ledger.info().clone();
        if !info.is_unfinished() {
            return Err(self.refusal("has nothing to cancel"));
        }
        // The turn is first: after a crash between the steps, a loop is then paused and not left running.
        if info.turn.is_some() && info.status != SessionStatus::Cancelling {
            self.commit(Event::TurnCancelled { over_budget: None })?;
        }
        self.ledger.end_loop(Outcome::Interrupted, "it was cancelled").map_err(Refusal::new)?;
        for queued in self.ledger.info().queue.clone() {
            self.commit(Event::Withdrawn { prompt: queued.prompt })?;
        }
        match (info.running_prompt(), grant) {
            (Some(prompt), Some(grant)) => self.cancel(prompt.clone(), &grant)?,
            (Some(_), None) if self.ledger.grant().is_none() => self.ledger.stop().map_err(Refusal::new)?,
            _ => {}
        }
        Ok(format!("cancelled {}", info.name()))
    }

    fn pause(&mut self) -> Result<String, Refusal> {
        let info = self.ledger.info().clone();
        let name = info.name();
        if !info.is_unfinished() || info.status == SessionStatus::Cancelling {
            return Err(self.refusal("has nothing to pause"));
        }
        if let Some(mut state) = info.looping.clone().filter(|state| !state.is_paused) {
            state.is_paused = true;
            self.commit(Event::LoopUpdated { state })?;
        }
        if info.work().all(|work| work.kind == WorkKind::Loop) {
            return Ok(format!("paused {name}; it begins no further round"));
        }
        if !info.activity.is_paused {
            self.commit(Event::Paused { is_paused: true })?;
        }
        Ok(format!("paused {name}; it finishes its step, and takes no further one"))
    }

    fn unpause(&mut self, grant: Option<Arc<Grant>>) -> Result<String, Refusal> {
        let info = self.ledger.info();
        let done = format!("resumed {}", info.name());
        if !info.is_unfinished() {
            return Err(self.refusal("has nothing to resume, and `skein send` gives it more to do"));
        }
        if !info.activity.is_paused && grant.is_none() {
            return Err(self.refusal("is not paused"));
        }
        if info.activity.is_paused {
            self.commit(Event::Paused { is_paused: false })?;
        }
        if let Some(grant) = grant {
            self.order_loop(LoopOrder::Resume, &grant)?;
        }
        Ok(done)
    }
}
