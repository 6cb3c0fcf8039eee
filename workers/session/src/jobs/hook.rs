//! The job of the hooks of one occasion. It travels to `tools` and back as a call does.
//!
//! Invariant: hooks leave here only for the run of `tools` that a synced `hook.started` names.

mod memory;
mod order;

pub(crate) use memory::HookMemory;
pub(super) use order::rulings;

use super::carrier::Carrier;
use super::launcher::{Launcher, Progress};
use crate::input::CallReport;
use crate::machine::Change;
use crate::shared::InFlight;
use crate::store::ledger::Ledger;
use domain::hooks::{HookEffect, HookKey, HookProgress};
use domain::{Event, Incarnation, ToolFailure};
use journal::Result;
use mailbox::Task;
use proto::Grant;
use proto::hooks::HookAnswer;
use proto::tools::{ToTools, ToolResult};
use std::sync::Arc;
use tokio::sync::{oneshot, watch};

pub(crate) struct HookJob {
    key: HookKey,
    /// The hooks of a session's end run when it has no work, and so no lease.
    grant: Arc<Grant>,
    task: Option<Task>,
    cancel: watch::Sender<bool>,
    _in_flight: InFlight,
}

/// The answer of hooks that may or may not have run.
pub(crate) fn unknown(key: HookKey, why: &str) -> Change {
    let mut line = format!("Outcome unknown for the {} hooks: {why}. They were not run again.", key.event);
    if key.event.is_before_call() {
        line += " The call was not run.";
    }
    Change::EndHooks(
        key,
        Box::new(HookAnswer { effect: HookEffect::Unknown, reasons: vec![line], ..Default::default() }),
    )
}

/// The answer of hooks that could not be started. A call or a prompt that they guard does not go ahead.
fn not_run(key: HookKey, why: &str) -> Change {
    let is_guard = key.event.is_before_call() || key.event == domain::hooks::HookEvent::UserPromptSubmit;
    let effect = if is_guard { HookEffect::Blocked } else { HookEffect::None };
    let reasons = vec![format!("The {} hooks could not be run. {why}", key.event)];
    Change::EndHooks(key, Box::new(HookAnswer { effect, reasons, ..Default::default() }))
}

pub(super) fn begin(key: HookKey, incarnation: Incarnation, ledger: &mut Ledger) -> Result<()> {
    ledger.commit_event(Event::HookStarted { hook: key.event, message: key.message, part: key.part, incarnation })
}

impl HookJob {
    /// `None` if no hook matches, which then costs no commit.
    pub(super) fn start(key: HookKey, ledger: &Ledger, grant: Arc<Grant>, launcher: Launcher<'_>) -> Option<Box<Self>> {
        if ledger.info().hooks.progress(key).is_none() && order::matching(key, ledger, &grant).is_empty() {
            return None;
        }
        let shared = ledger.shared.clone();
        let _in_flight = shared.retirement.in_flight();
        let (cancel, cancelled) = watch::channel(false);
        // A hook asks the user nothing.
        let (_, rulings) = watch::channel(None);
        let task = launcher.spawn(|line| Carrier { shared, line, cancelled, rulings }.run());
        Some(Box::new(Self { key, grant, task: Some(task), cancel, _in_flight }))
    }

    pub(super) fn cancel(&self) {
        self.cancel.send_replace(true);
    }

    pub(super) fn take(&mut self, mut report: CallReport, ledger: &mut Ledger) -> Result<Progress> {
        let key = self.key;
        report.redact(&self.grant);
        match report {
            CallReport::Connected(tools, _, reply) => return self.dispatch(tools, reply, ledger),
            CallReport::Finished(ToolResult { hooks, failure, output, .. }, committed) => {
                ledger.commit_change(match (hooks, failure) {
                    (Some(answer), _) => Change::EndHooks(key, answer),
                    (None, Some(ToolFailure::Unknown)) => unknown(key, "their answer was lost"),
                    (None, _) => not_run(key, &output),
                })?;
                let _ = committed.send(());
                // The task still has the acknowledgement to send.
                if let Some(task) = self.task.take() {
                    task.detach();
                }
            }
            CallReport::Unreachable(error) => {
                let why = format!("the tools process cannot be reached ({error}); `skein logs tools` may say why");
                let was_dispatched = ledger.info().hooks.progress(key).is_some();
                ledger.commit_change(if was_dispatched { unknown(key, &why) } else { not_run(key, &why) })?;
            }
            _ => return Ok(Progress::Running),
        }
        Ok(Progress::Done)
    }

    fn dispatch(&self, tools: Incarnation, reply: oneshot::Sender<ToTools>, ledger: &mut Ledger) -> Result<Progress> {
        let key = self.key;
        if ledger.info().hooks.progress(key).is_none() {
            begin(key, tools.clone(), ledger)?;
        }
        match ledger.info().hooks.progress(key) {
            Some(HookProgress::Running { incarnation, seq }) if *incarnation == tools => {
                let _ = reply.send(ToTools::Run(order::of(key, *seq, ledger, &self.grant).into()));
                return Ok(Progress::Running);
            }
            Some(HookProgress::Running { .. }) => {
                ledger.commit_change(unknown(key, "the process that ran them ended before they had answered"))?;
            }
            Some(HookProgress::Ended(_)) | None => {}
        }
        Ok(Progress::Done)
    }
}
