//! The job of one call: it commits what the machine decides about the call, and what the call's task reports.
//!
//! Invariant: a call leaves here only for the run of `tools` that a synced `tool.called` names.

use super::carrier::Carrier;
use super::hook;
use super::launcher::{Launcher, Progress};
use super::ruling::{Answer, Ruling};
use super::subagent::assignment::{self, Assignment};
use super::subagent::{Following, Subagent};
use super::tools_link::owning_turn;
use crate::input::CallReport;
use crate::machine::Change;
use crate::machine::calls::{self, Dispatch, Runner};
use crate::machine::delegates::{self, SUBAGENTS_AT_ONCE_MAX};
use crate::shared::InFlight;
use crate::store::ledger::Ledger;
use domain::hooks::{HookEvent, HookKey};
use domain::setup::Rule;
use domain::{Event, Incarnation, Message, Origin, SessionStatus, ToolFailure, ToolState};
use journal::Result;
use mailbox::Task;
use proto::Grant;
use proto::client::{FromSession, Live};
use proto::hooks::Hooking;
use proto::tools::{Approver, CallKey, CallOrder, CallQuestion, Inspection, ToTools, ToolResult};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};
use toolspec::{Access, ParseError, ToolCall};

/// A running call's output is first written down after this. The gaps then double, so a day-long call has about fifteen.
const FIRST_OUTPUT_SAVE: Duration = Duration::from_secs(2);

pub(crate) struct Call {
    part: u32,
    task: Option<Task>,
    cancel: watch::Sender<bool>,
    /// The user's answers, for a subagent or for a command that wants to reach a host.
    rulings: watch::Sender<Option<Ruling>>,
    started: Instant,
    /// How long after `started` its output is next written down.
    next_output_save: Duration,
    /// A subagent's call has none, since it only waits for another session, whose own jobs are in flight.
    _in_flight: Option<InFlight>,
}

/// A call as the model wrote it, and as it was understood.
struct Parsed {
    name: String,
    input: String,
    call: ToolCall,
}

fn failed(why: impl ToString) -> ToolResult {
    ToolResult::failed(ToolFailure::Error, why.to_string())
}

/// The error is what to tell the model.
fn parse(part: u32, ledger: &Ledger, grant: &Grant) -> std::result::Result<Parsed, ToolResult> {
    let found = ledger.part(part).and_then(|part| Some((part.text, part.tool()?)));
    let (input, tool) = found.ok_or_else(|| failed("There is no such call."))?;
    let name = tool.name.clone();
    let input = ledger.shared.journal().text(input).map_err(failed)?;
    match toolspec::parse(&name, &input).map_err(failed)? {
        ToolCall::Mcp(_) if grant.server_of(&name).is_none() => Err(failed(ParseError::UnknownTool(name))),
        call => Ok(Parsed { name, input, call }),
    }
}

fn runner_of(call: &ToolCall) -> Runner {
    match call {
        ToolCall::Question(asked) => Runner::User { question: call.subject(), options: asked.options.clone() },
        ToolCall::Task(_) => Runner::Subagent,
        _ => Runner::Tools,
    }
}

/// Who carries out the call in this part of the newest message.
pub(crate) fn runner(part: u32, ledger: &Ledger, grant: &Grant) -> Runner {
    parse(part, ledger, grant).map_or(Runner::Tools, |parsed| runner_of(&parsed.call))
}

fn state_of(part: u32, ledger: &Ledger) -> ToolState {
    ledger.latest().and_then(|latest| latest.call(part)).map_or(ToolState::Pending, |tool| tool.state.clone())
}

fn approver(call: &ToolCall, state: &ToolState, ledger: &Ledger) -> Approver {
    // A call in the user's own message is their `!command`, or a file that they have named with `@`.
    // A loop's check is not counted, since it runs what the model has written with nobody looking.
    let is_users_turn = ledger.info().turn.as_ref().is_some_and(|turn| turn.origin == Origin::User);
    // Nor is a command that a saved prompt has in it.
    let is_typed = |message: &Message| message.is_shell() || (message.is_users() && matches!(call, ToolCall::Read(_)));
    if is_users_turn && ledger.latest().is_some_and(is_typed) {
        Approver::Typist
    } else if *state == ToolState::Allowed {
        Approver::User
    } else {
        Approver::Rules
    }
}

/// Commits a call's result. With a subagent's result come all that it has spent, and the jobs that it leaves running.
fn finish(part: u32, mut result: ToolResult, ledger: &mut Ledger) -> Result<()> {
    let mut spent = None;
    if calls::is_subagents(&state_of(part, ledger)) {
        let call = delegates::origin(ledger.info(), part);
        let child = ledger.shared.journal().session(&ledger.info().id.subagent(call.message, call.part));
        if let Ok(Some(child)) = child {
            spent = Some(child.totals.spent);
            result.jobs = child.background;
        }
    }
    let result = ledger.with_last_output(part, result)?;
    ledger.commit_change(Change::FinishCall { part, result, spent })
}

/// Ends a call that cannot be sent. One that was dispatched before may have run all the same.
fn give_up(part: u32, why: ToolResult, ledger: &mut Ledger) -> Result<()> {
    if calls::is_dispatched(&state_of(part, ledger)) {
        return finish(part, ToolResult::unknown(why.output.trim_end_matches('.')), ledger);
    }
    finish(part, why, ledger)
}

impl Call {
    /// `None` if the call has got its result at once.
    pub(super) fn start(
        part: u32,
        ledger: &mut Ledger,
        grant: &Grant,
        launcher: Launcher<'_>,
    ) -> Result<Option<Box<Self>>> {
        let shared = ledger.shared.clone();
        let (cancel, cancelled) = watch::channel(false);
        let (rulings, ruled) = watch::channel(None);
        let mut _in_flight = None;
        let task = if calls::is_subagents(&state_of(part, ledger)) {
            let origin = delegates::origin(ledger.info(), part);
            let assignment = match Assignment::of(origin, ledger, grant) {
                Ok(assignment) => assignment,
                Err(why) => return give_up(part, failed(why), ledger).map(|()| None),
            };
            let following = if origin.message != ledger.message_no() {
                Following::WhileItAsks
            } else if assignment.is_for_background {
                Following::UntilStarted
            } else {
                Following::ToItsEnd
            };
            launcher.spawn(|line| Subagent::run(shared, line, assignment, following, cancelled, ruled))
        } else {
            if let Err(why) = parse(part, ledger, grant) {
                return give_up(part, why, ledger).map(|()| None);
            }
            _in_flight = Some(shared.retirement.in_flight());
            launcher.spawn(|line| Carrier { shared, line, cancelled, rulings: ruled }.run())
        };
        let started = Instant::now();
        let next_output_save = FIRST_OUTPUT_SAVE;
        Ok(Some(Box::new(Self { part, task: Some(task), cancel, rulings, started, next_output_save, _in_flight })))
    }

    pub(super) fn cancel(&self) {
        self.cancel.send_replace(true);
    }

    /// Passes down the answer to the question that reads `detail`.
    pub(crate) fn pass_down(&self, detail: &str, answer: Answer) {
        self.rulings.send_replace(Some(Ruling::new(detail, answer)));
    }

    pub(super) fn take(&mut self, mut report: CallReport, ledger: &mut Ledger, grant: &Arc<Grant>) -> Result<Progress> {
        let part = self.part;
        report.redact(grant);
        match report {
            CallReport::Connected(tools, inspection, reply) => {
                return self.dispatch(tools, inspection, reply, ledger, grant);
            }
            CallReport::Finished(result, committed) => {
                finish(part, result, ledger)?;
                let _ = committed.send(());
                // The task still has the acknowledgement to send.
                if let Some(task) = self.task.take() {
                    task.detach();
                }
                return Ok(Progress::Done);
            }
            CallReport::Unreachable(error) => {
                let why = format!("the tools process cannot be reached ({error}); `skein logs tools` may say why");
                let result = if calls::is_dispatched(&state_of(part, ledger)) {
                    ToolResult::unknown(&why)
                } else {
                    failed(format!("Nothing was run: {why}."))
                };
                finish(part, result, ledger)?;
                return Ok(Progress::Done);
            }
            CallReport::Progress { tail, bytes } => self.show_output(tail, bytes, ledger)?,
            CallReport::Asks(CallQuestion { detail, .. }) if grant.profile.has_nobody_to_ask() => {
                // The work may have been resumed by a script since the question was first asked.
                self.close_question(false, ledger)?;
                self.pass_down(&detail, Answer::NobodyToAsk);
            }
            CallReport::Asks(CallQuestion { detail, always }) => self.pass_up(detail, always, ledger)?,
            CallReport::SubagentAsks { detail, always } => self.pass_up(detail, always, ledger)?,
            CallReport::SubagentAnswered { allowed } => self.close_question(allowed, ledger)?,
            CallReport::SubagentSpent(total) => {
                let call = delegates::origin(ledger.info(), part);
                ledger.commit_event(Event::SubagentSpent { message: call.message, part: call.part, total })?;
            }
            CallReport::SubagentGoesOn(words) => {
                ledger.commit_change(Change::DetachSubagent { part, words })?;
                return Ok(Progress::Done);
            }
            // Only a subagent that is followed from afar says this.
            CallReport::SubagentCalls(_) => {}
        }
        Ok(Progress::Running)
    }

    fn dispatch(
        &self,
        tools: Incarnation,
        inspection: Option<Inspection>,
        reply: oneshot::Sender<ToTools>,
        ledger: &mut Ledger,
        grant: &Arc<Grant>,
    ) -> Result<Progress> {
        let part = self.part;
        let message = ledger.message_no();
        let Parsed { name, input, call } = match parse(part, ledger, grant) {
            Ok(parsed) => parsed,
            Err(why) => return give_up(part, why, ledger).map(|()| Progress::Done),
        };
        let mut state = state_of(part, ledger);
        let was_given_to_another = matches!(&state, ToolState::Running { incarnation } if *incarnation != tools);
        if was_given_to_another && host::fault::point("session.run_again") {
            state = ToolState::Allowed;
        }
        let may_change_files = toolspec::access(&name) != Access::ChangesNothing;
        let key = CallKey { session: ledger.info().id.clone(), message, part, hook: None };
        let turn = owning_turn(ledger.info(), grant);
        let approver = approver(&call, &state, ledger);
        let hooking = Hooking::Ruled(hook::rulings(part, ledger, grant));
        let order = Box::new(CallOrder { key, name, input, turn, approver, hooking, grant: grant.clone() });
        let to_tools = match calls::dispatch(part, &state, runner_of(&call), &grant.profile, tools, inspection) {
            Dispatch::Inspect => ToTools::Inspect(order),
            Dispatch::Join => ToTools::Run(order),
            Dispatch::AskHooks(tools) => {
                let key = HookKey { event: HookEvent::PermissionRequest, message, part };
                return hook::begin(key, tools, ledger).map(|()| Progress::Done);
            }
            Dispatch::Settle(Change::FinishCall { result, .. }) => {
                return finish(part, result, ledger).map(|()| Progress::Done);
            }
            Dispatch::Settle(change) => return ledger.commit_change(change).map(|()| Progress::Done),
            Dispatch::Begin(incarnation) => {
                if let ToolCall::Task(task) = &call
                    && let Err(why) = assignment::grant_for(task.agent(), ledger.info(), grant)
                {
                    return finish(part, failed(why), ledger).map(|()| Progress::Done);
                }
                if matches!(&call, ToolCall::Task(task) if task.background) && !delegates::has_room(ledger.info()) {
                    let why = format!(
                        "{SUBAGENTS_AT_ONCE_MAX} subagents are at work already. End your reply to wait for one."
                    );
                    return finish(part, failed(why), ledger).map(|()| Progress::Done);
                }
                let is_subagents = incarnation == Incarnation::subagent();
                ledger.commit_event(Event::ToolCalled { message, part, incarnation, may_change_files })?;
                if is_subagents {
                    // The machine starts the job again, and it then joins the subagent as it would after a crash.
                    return Ok(Progress::Done);
                }
                ToTools::Run(order)
            }
        };
        let _ = reply.send(to_tools);
        Ok(Progress::Running)
    }

    fn show_output(&mut self, tail: String, bytes: u64, ledger: &mut Ledger) -> Result<()> {
        let part = self.part;
        let message = ledger.message_no();
        let elapsed = self.started.elapsed();
        if elapsed >= self.next_output_save {
            self.next_output_save = 2 * elapsed;
            ledger.commit_text(&tail, |output| Event::ToolProgress { message, part, output })?;
        }
        ledger.audience.publish(FromSession::Live(Live::ToolOutput { message, part, tail, bytes }));
        Ok(())
    }

    /// Takes back the question that the call has passed up, if one waits.
    fn close_question(&self, allowed: bool, ledger: &mut Ledger) -> Result<()> {
        if !matches!(state_of(self.part, ledger), ToolState::Asking { .. }) {
            return Ok(());
        }
        ledger.commit_change(Change::Reply { part: self.part, allowed, result: None })
    }

    /// Asks the user the question of a subagent or of a running command, unless it was asked before a restart and still waits.
    fn pass_up(&self, detail: String, always: Vec<Rule>, ledger: &mut Ledger) -> Result<()> {
        let is_asked = match state_of(self.part, ledger) {
            ToolState::Asking { detail: asked, .. } => {
                ledger.shared.journal().text(asked).is_ok_and(|asked| asked == detail)
            }
            _ => false,
        };
        if is_asked || ledger.info().status == SessionStatus::Cancelling {
            return Ok(());
        }
        let for_subagent = calls::is_subagents(&state_of(self.part, ledger));
        ledger.commit_change(Change::Ask { part: self.part, detail, always, for_subagent })
    }
}
