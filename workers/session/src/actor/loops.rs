//! Starting, pausing, resuming and stopping a loop.

use super::clients::{introduce_work, leave_command, lend};
use super::{Session, terms};
use crate::machine::looping::DONE;
use crate::request::usage;
use crate::store::ledger::Ledger;
use domain::text::one_line;
use domain::{Event, Loop, LoopOrder, LoopRequest, PROMPT_BYTES_MAX, PromptId};
use proto::Grant;
use proto::request::Refusal;
use std::sync::Arc;

/// As much of a check's command as the model is shown.
const COMMAND_BYTES_MAX: usize = 500;

impl Session {
    pub(super) fn order_loop(&mut self, order: LoopOrder, grant: &Arc<Grant>) -> Result<(), Refusal> {
        match (order, self.ledger.info().looping.clone()) {
            (LoopOrder::Start(id, _), Some(running)) if running.id == id => {}
            (LoopOrder::Start(..), Some(_)) => {
                return Err(Refusal::new("this session has a loop already; stop it first"));
            }
            (LoopOrder::Start(id, request), None) => start(&mut self.ledger, id, request, grant, None)?,
            (_, None) => return Err(Refusal::new("this session has no loop, or it has ended")),
            (LoopOrder::Resume, Some(mut state)) => {
                // A loop that is running already takes the new grant too, which is how its key is renewed.
                let mut loops = (**grant).clone();
                self.ledger.info().keep_terms_of_loop(&state, &mut loops.profile);
                let loops = terms::imposed(&self.ledger, loops)?;
                usage::require_price(&loops)?;
                lend(&self.ledger, &state.id, Arc::new(loops))?;
                self.resumed = host::clocks();
                state.is_paused = false;
                let updated = self.ledger.commit_event(Event::LoopUpdated { state });
                self.ledger.release_leases();
                updated.map_err(Refusal::new)?;
            }
            (LoopOrder::Pause, Some(mut state)) => {
                state.is_paused = true;
                return self.ledger.commit_event(Event::LoopUpdated { state }).map_err(Refusal::new);
            }
            (LoopOrder::Stop, Some(_)) => return self.stop_loop(grant),
        }
        self.resume(grant, |_| true)
    }

    fn stop_loop(&mut self, grant: &Arc<Grant>) -> Result<(), Refusal> {
        let info = self.ledger.info();
        let round = info.running_loop().and(info.running_prompt()).cloned();
        // The round is cancelled first: after a crash between the two, the loop is then paused and not left running.
        if round.is_some() && info.status != domain::SessionStatus::Cancelling {
            self.ledger.commit_event(Event::TurnCancelled { over_budget: None }).map_err(Refusal::new)?;
        }
        self.ledger.end_loop(domain::Outcome::Interrupted, "it was stopped").map_err(Refusal::new)?;
        match round {
            Some(round) => self.cancel(round, grant),
            None => Ok(()),
        }
    }
}

/// `task` is a `task.created` that is to be stored with the loop.
pub(super) fn start(
    ledger: &mut Ledger,
    id: PromptId,
    request: LoopRequest,
    offered: &Grant,
    task: Option<Event>,
) -> Result<(), Refusal> {
    let LoopRequest { mut prompt, until, limits, command } = request;
    if prompt.trim().is_empty() || prompt.len() > PROMPT_BYTES_MAX || ledger.info().health.aside.is_some() {
        return Err(Refusal::new("a loop needs a prompt, and a session that is not set aside"));
    }
    let mut grant = terms::for_new_work(ledger, offered, command)?;
    grant.profile.budget = limits.budget();
    let grant = Arc::new(grant);
    usage::require_price(&grant)?;
    ledger.shared.leases().require_room_for_new_work()?;
    lend(ledger, &id, grant.clone())?;
    grant.redact(&mut prompt);
    let how = match &until {
        Some(command) => format!("This prompt repeats until `{}` succeeds.", one_line(command, COMMAND_BYTES_MAX)),
        None => format!("This prompt repeats. Once nothing is left to do, end your reply with the line {DONE}."),
    };
    let started = ledger.commit(|batch, ledger| {
        introduce_work(batch, ledger, &prompt, &grant);
        super::spawn::introduce_task(batch, ledger, task, &grant);
        let text = batch.text(format!("{prompt}\n\n({how})"));
        let mut state = Loop::new(id, text, limits, grant.profile.approval, host::now_ms(), ledger.info().totals);
        state.until = until.map(|command| batch.text(command));
        batch.push(Event::LoopStarted { state: state.into() });
        leave_command(batch, &grant, &offered.profile);
        Ok(())
    });
    ledger.release_leases();
    started.map_err(Refusal::new)
}
