//! The job of a subagent in the background, while no call has joined it.

use super::assignment::Assignment;
use super::{Following, Subagent};
use crate::input::CallReport;
use crate::jobs::launcher::{Launcher, Progress};
use crate::machine::Change;
use crate::store::ledger::Ledger;
use domain::{CallPlace, Event};
use journal::Result;
use mailbox::Task;
use proto::Grant;
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aim {
    Watch,
    Dismiss,
}

pub(crate) struct Delegate {
    call: CallPlace,
    aim: Aim,
    /// It has a result or a question for its parent.
    is_calling: bool,
    _task: Option<Task>,
}

impl Delegate {
    /// `None` if there is nothing left to dismiss.
    pub(crate) fn start(
        call: CallPlace,
        aim: Aim,
        ledger: &mut Ledger,
        grant: &Grant,
        launcher: Launcher<'_>,
    ) -> Result<Option<Self>> {
        let assignment = match (Assignment::of(call, ledger, grant), aim) {
            (Ok(assignment), _) => assignment,
            // The call that joins it meets the same trouble, and tells the model.
            (Err(_), Aim::Watch) => return Ok(Some(Self { call, aim, is_calling: true, _task: None })),
            (Err(_), Aim::Dismiss) => return dismiss(call, ledger).map(|()| None),
        };
        let shared = ledger.shared.clone();
        let task = launcher.spawn(|line| async move {
            let (_cancel, cancelled) = watch::channel(aim == Aim::Dismiss);
            let (_rulings, ruled) = watch::channel(None);
            Subagent::run(shared, line, assignment, Following::FromAfar, cancelled, ruled).await;
        });
        Ok(Some(Self { call, aim, is_calling: false, _task: Some(task) }))
    }

    pub(crate) fn calling(&self) -> Option<CallPlace> {
        self.is_calling.then_some(self.call)
    }

    pub(crate) fn take(&mut self, report: CallReport, ledger: &mut Ledger) -> Result<Progress> {
        let CallPlace { message, part } = self.call;
        match report {
            CallReport::SubagentSpent(total) => ledger.commit_event(Event::SubagentSpent { message, part, total })?,
            CallReport::SubagentCalls(is_calling) => self.is_calling = is_calling,
            CallReport::Finished(..) if self.aim == Aim::Watch => self.is_calling = true,
            CallReport::Finished(..) => return dismiss(self.call, ledger).map(|()| Progress::Done),
            // The rest are for a call to show.
            _ => {}
        }
        Ok(Progress::Running)
    }
}

fn dismiss(call: CallPlace, ledger: &mut Ledger) -> Result<()> {
    let child = ledger.shared.journal().session(&ledger.info().id.subagent(call.message, call.part)).ok().flatten();
    let spent = child.as_ref().map(|child| child.totals.spent);
    let jobs = child.map(|child| child.background).unwrap_or_default();
    ledger.commit_change(Change::DismissSubagent { call, spent, jobs })
}
