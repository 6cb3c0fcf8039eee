//! The jobs that a session has running. Each is started, heard from and dropped in the same way.
//!
//! Invariant: nothing here is needed to recover. Dropping all of it is what a crash does, and the machine then asks for
//! the same jobs again.

pub(crate) mod call;
mod carrier;
mod context;
pub(crate) mod hook;
mod launcher;
pub(crate) mod relay_link;
mod review;
mod ruling;
mod step;
mod subagent;
mod summons;
pub(crate) mod tools_link;
mod waiting;

pub(crate) use ruling::Answer;
pub(crate) use step::first_room_bytes;

use crate::input::{Input, Line, Report, Ticket};
use crate::machine::place::takes_place;
use crate::machine::{Job, Preparations};
use crate::store::ledger::Ledger;
use call::Call;
use context::{begin, instructions, mcp_prompt, packages, situation};
use domain::{CallPlace, Event};
use hook::{HookJob, HookMemory};
use journal::Result;
use launcher::{Launcher, Progress};
use mailbox::{Context, Task};
use proto::Grant;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use step::{Stepper, Stream};
use subagent::delegate::{Aim, Delegate};
use waiting::next_day;
use waiting::standing::{self, Standing};

/// A timer stops while the machine sleeps, so a long wait looks at the clock this often.
const WAIT_MAX: Duration = Duration::from_secs(60);

/// Too short for a user to notice, and too long to cost anything.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// Nearly every checkpoint is done within this. One that is not goes on in `tools` after its turn has ended.
const HURRIED_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Jobs {
    /// The machine caps these: a step's calls, a cancel for each, its subagents in the background, and a wait.
    running: BTreeMap<Job, Running>,
    last_ticket: Ticket,
    stepper: Stepper,
    standing: Standing,
    pub(crate) hooks: HookMemory,
    /// The first message of the turn for which the instructions were last read.
    instructed_turn: Option<u32>,
    /// The session's `seq` when its calls were last looked at for the packages that they have worked in.
    packages_seq: u64,
}

struct Running {
    ticket: Ticket,
    state: JobState,
    /// What its task last said that it waits for.
    waiting_for: Option<String>,
}

impl Running {
    fn waiting_for(&self) -> Option<&str> {
        match &self.state {
            JobState::Step(stream) => stream.waiting_for(),
            JobState::Delegate(_) => None,
            _ => self.waiting_for.as_deref(),
        }
    }
}

/// Dropping a job's state ends its task.
enum JobState {
    Task {
        _task: Task,
    },
    Step(Box<Stream>),
    Call(Box<Call>),
    Hook(Box<HookJob>),
    Delegate(Delegate),
    /// A cancel has no task of its own. It stays in the set so that it is sent once.
    Sent,
}

impl From<Task> for JobState {
    fn from(task: Task) -> Self {
        Self::Task { _task: task }
    }
}

impl Jobs {
    pub(crate) fn looked_up_tools(&mut self, ledger: &Ledger) -> Vec<String> {
        self.stepper.mcp.looked_up(ledger)
    }

    pub(crate) fn running(&self) -> BTreeSet<Job> {
        self.running.keys().cloned().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(crate) fn drop_job(&mut self, job: &Job) {
        self.running.remove(job);
    }

    pub(crate) fn drop_all(&mut self) {
        self.running.clear();
    }

    /// The running call in this part of the newest message.
    pub(crate) fn call(&self, part: u32) -> Option<&Call> {
        match &self.running.get(&Job::Call(part))?.state {
            JobState::Call(call) => Some(call),
            _ => None,
        }
    }

    /// What the first job that waits is waiting for, if any does.
    pub(crate) fn waiting_for(&self) -> Option<&str> {
        if let Some(queued) = self.running.get(&Job::Place) {
            return queued.waiting_for();
        }
        let is_watch = |job: &Job| matches!(job, Job::Watch(_));
        let mut besides_waits = self.running.keys().filter(|job| !matches!(job, Job::Wait { .. }));
        if self.running.keys().any(is_watch) && besides_waits.all(is_watch) {
            return Some("its subagents in the background");
        }
        self.running.values().find_map(Running::waiting_for)
    }

    /// The calls whose subagents, in the background, have a result or a question.
    pub(crate) fn calling(&self) -> Vec<CallPlace> {
        let calling = |running: &Running| match &running.state {
            JobState::Delegate(delegate) => delegate.calling(),
            _ => None,
        };
        self.running.values().filter_map(calling).collect()
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.running.keys().any(|job| matches!(job, Job::Place | Job::NextDay { .. }))
    }

    pub(crate) fn lacks_place(&self) -> bool {
        matches!(self.standing, Standing::Out)
    }

    pub(crate) fn give_up_place(&mut self) {
        self.standing = Standing::Out;
    }

    /// Keeps the session's place only if one of its jobs is at work.
    pub(crate) fn settle_place(&mut self, ledger: &Ledger) {
        let with_place = || self.running.iter().filter(|(job, _)| takes_place(job, ledger.latest()));
        if with_place().next().is_none() {
            self.give_up_place();
        } else if with_place().all(|(_, running)| running.waiting_for().is_some()) {
            self.standing.park();
        } else {
            self.standing.work(ledger);
        }
    }

    /// How many requests the server of the session's model takes at once, if that is limited.
    pub(crate) fn places(&self, model: &domain::Model) -> Option<u32> {
        self.stepper.places(model)
    }

    pub(crate) fn preparations(&self, ledger: &Ledger, grant: &Grant) -> Preparations {
        let turn = ledger.info().turn.as_ref().map(|turn| turn.first_message);
        Preparations {
            lacks_instructions: self.instructed_turn != turn,
            lacks_packages: self.packages_seq != ledger.info().seq && packages::may_be_due(ledger.latest()),
            lacks_tools: self.stepper.mcp.is_stale(ledger, grant),
            lacks_probe: self.stepper.lacks_probe(grant.model_in_use(&ledger.info().context)),
            lacks_fit: self.stepper.lacks_fit(ledger.info()),
            will_compact: self.stepper.will_compact(),
        }
    }

    /// A job that has nothing to wait for is done by the time that this returns.
    pub(crate) fn start(&mut self, job: Job, ledger: &mut Ledger, cx: &mut Context<Input>) -> Result<()> {
        self.last_ticket = Ticket(self.last_ticket.0 + 1);
        let ticket = self.last_ticket;
        let launcher = Launcher::new(Line { actor: cx.address(), ticket }, cx);
        if takes_place(&job, ledger.latest()) {
            self.standing.work(ledger);
        }
        let state = match (&job, ledger.grant()) {
            (Job::Place, _) => self.standing.ask(ledger, launcher).map(Into::into),
            (Job::NextDay { .. }, _) => Some(next_day::start(ledger, launcher).into()),
            (Job::Wait { until_ms }, _) => {
                let time = Duration::from_millis(until_ms.saturating_sub(host::now_ms()));
                Some(launcher.report_after(time.min(WAIT_MAX)).into())
            }
            (Job::Hook(key), lent) => {
                let grant = lent.or_else(|| self.hooks.last_grant());
                let started = grant.and_then(|grant| HookJob::start(*key, ledger, grant, launcher));
                if started.is_none() {
                    self.hooks.note_unmatched(*key);
                }
                started.map(JobState::Hook)
            }
            (Job::CancelHook(key), _) => {
                if let Some(Running { state: JobState::Hook(hooks), .. }) = self.running.get(&Job::Hook(*key)) {
                    hooks.cancel();
                }
                Some(JobState::Sent)
            }
            // The machine asks for no other job without a grant.
            (Job::LookAgain, _) | (_, None) => Some(launcher.report_after(LOOK_AGAIN).into()),
            (Job::Begin(_), Some(grant)) => begin::start(ledger, &grant, launcher)?.map(Into::into),
            (Job::Instructions, Some(grant)) => Some(instructions::start(&ledger.shared.home, grant, launcher).into()),
            (Job::Packages, Some(grant)) => {
                let task = packages::start(ledger, grant, launcher);
                if task.is_none() {
                    self.packages_seq = ledger.info().seq;
                }
                task.map(Into::into)
            }
            (Job::ListTools, Some(grant)) => Some(self.stepper.mcp.refresh(ledger, grant, launcher).into()),
            (Job::Probe, Some(grant)) => Some(step::probe(ledger, grant, launcher).into()),
            (Job::Fit, Some(grant)) => Some(self.stepper.fit(ledger, &grant, launcher).into()),
            (Job::Step, Some(grant)) => self.stepper.start(ledger, &grant, launcher)?.map(JobState::Step),
            (Job::Call(part), Some(grant)) => Call::start(*part, ledger, &grant, launcher)?.map(JobState::Call),
            (Job::Watch(call), Some(grant)) => {
                Delegate::start(*call, Aim::Watch, ledger, &grant, launcher)?.map(JobState::Delegate)
            }
            (Job::Dismiss(call), Some(grant)) => {
                Delegate::start(*call, Aim::Dismiss, ledger, &grant, launcher)?.map(JobState::Delegate)
            }
            (Job::CancelCall(part), _) => {
                if let Some(call) = self.call(*part) {
                    call.cancel();
                }
                Some(JobState::Sent)
            }
            (Job::Snapshot, Some(grant)) => Some(tools_link::snapshot(ledger, grant, Duration::MAX, launcher).into()),
            (Job::HurriedSnapshot, Some(grant)) => {
                Some(tools_link::snapshot(ledger, grant, HURRIED_TIME, launcher).into())
            }
            (Job::Review, _) => {
                review::run(ledger)?;
                None
            }
        };
        if let Some(state) = state {
            let waiting_for = match job {
                Job::Place => Some(standing::wording(ledger)),
                Job::NextDay { limit_micros } => Some(next_day::wording(limit_micros)),
                _ => None,
            };
            self.running.insert(job, Running { ticket, state, waiting_for });
        }
        Ok(())
    }

    /// Takes what a job's task has to say. Returns the job, if that has ended it.
    pub(crate) fn take(&mut self, ticket: Ticket, report: Report, ledger: &mut Ledger) -> Result<Option<Job>> {
        let Some((job, mut running)) = self.running.extract_if(.., |_, running| running.ticket == ticket).next() else {
            return Ok(None);
        };
        let progress = match (report, ledger.grant()) {
            (Report::Waiting(what), _) => {
                running.waiting_for = what;
                Progress::Running
            }
            (report, grant) => match (&mut running.state, report, grant) {
                (JobState::Hook(hooks), Report::Call(report), _) => hooks.take(report, ledger)?,
                (state, report, Some(grant)) => self.hear(state, report, ledger, &grant)?,
                (_, _, None) => Progress::Done,
            },
        };
        if progress == Progress::Done {
            if let Job::Hook(key) = job {
                self.hooks.note_done(key);
            }
            return Ok(Some(job));
        }
        self.running.insert(job, running);
        Ok(None)
    }

    fn hear(
        &mut self,
        state: &mut JobState,
        report: Report,
        ledger: &mut Ledger,
        grant: &Arc<Grant>,
    ) -> Result<Progress> {
        match (state, report) {
            (JobState::Step(stream), Report::Step(report)) => {
                return self.stepper.take(stream, report, ledger, grant);
            }
            (JobState::Call(call), Report::Call(report)) => return call.take(report, ledger, grant),
            (JobState::Delegate(delegate), Report::Call(report)) => return delegate.take(report, ledger),
            (_, Report::Mentions(mentions)) => begin::finish(ledger, mentions, grant)?,
            (_, Report::Instructions { text, problems, situation }) => {
                situation::store(ledger, situation)?;
                instructions::store(ledger, &text, &problems)?;
                self.instructed_turn = ledger.info().turn.as_ref().map(|turn| turn.first_message);
            }
            (_, Report::ServedPrompt(fetched)) => mcp_prompt::finish(ledger, grant, fetched)?,
            (_, Report::Packages(found)) => {
                packages::store(ledger, *found)?;
                self.packages_seq = ledger.info().seq;
            }
            (_, Report::Tools(listing)) => self.stepper.mcp.take(listing, ledger, grant),
            (_, Report::Probed(server)) => {
                let model = grant.model_in_use(&ledger.info().context);
                self.stepper.take_probe(server, ledger, model)?;
            }
            (_, Report::Fitted(fitted)) => self.stepper.take_fit(fitted),
            (_, Report::Place(place)) => self.standing = Standing::Working(place),
            (_, Report::Snapshot(files)) => ledger.commit_event(Event::Checkpointed { files })?,
            (_, Report::TimeIsUp | Report::Waiting(_) | Report::Step(_) | Report::Call(_)) => {}
        }
        Ok(Progress::Done)
    }
}
