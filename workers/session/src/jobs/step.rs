//! Steps and compactions: one request to the model and its reply, and the jobs that prepare for them.

mod habits;
mod mcp_offer;
mod reply;
mod sizing;

pub(crate) use sizing::first_room_bytes;

use super::launcher::{Launcher, Progress};
use super::{relay_link, tools_link};
use crate::input::{Fitted, Report, StepReport};
use crate::machine::repetition::Response;
use crate::machine::retry::{self, Remedy, Stuck};
use crate::machine::{Change, fallback};
use crate::request::preamble;
use crate::shared::InFlight;
use crate::store::ledger::Ledger;
use domain::{CompactionReason, Event, Interruption, MessageState, Model, ModelError, PromptKind, Server, SessionInfo};
use habits::CircleWatch;
use journal::Result;
use mailbox::Task;
use mcp_offer::McpOffer;
use proto::Grant;
use proto::relay::{
    Fit, FromRelay, Goal, News, Position, Purpose, ReplyKey, RequestOrder, Shape, Stage, Terms, ToRelay,
};
use reply::Written;
use sizing::ModelSizing;
use std::sync::Arc;
use std::time::Duration;

/// Each loss of a reply is paid for, and something that kills `relay` again and again will not stop by itself.
const LOSSES_MAX: u32 = 8;

/// What a session remembers from one step to the next, and can do without after a restart.
#[derive(Default)]
pub(super) struct Stepper {
    pub(super) mcp: McpOffer,
    sizing: ModelSizing,
    fitted: Option<Box<Fitted>>,
    stuck: Stuck,
    circles: CircleWatch,
    /// How many replies in a row have gone with `relay`.
    losses: u32,
}

/// The step in flight.
pub(super) struct Stream {
    /// `None` until `relay` has said.
    stage: Option<Stage>,
    _task: Task,
    _in_flight: InFlight,
}

impl Stream {
    /// `job` asks for the reply, or joins it.
    fn follow(job: ToRelay, ledger: &Ledger, launcher: Launcher<'_>) -> Box<Self> {
        let shared = ledger.shared.clone();
        let _in_flight = shared.retirement.in_flight();
        Box::new(Self { stage: None, _in_flight, _task: launcher.spawn(|line| relay_link::follow(shared, job, line)) })
    }

    fn terms(&self) -> Option<Terms> {
        match self.stage? {
            Stage::Sent(terms) => Some(terms),
            Stage::Queued | Stage::RateLimited | Stage::DiskFull => None,
        }
    }

    pub(super) fn waiting_for(&self) -> Option<&'static str> {
        match self.stage? {
            Stage::Queued => Some("the model's server, which is busy with another session"),
            Stage::RateLimited => Some("the provider's rate limit, which holds for all its sessions"),
            Stage::DiskFull => Some("room, since the disk is full; free some space"),
            Stage::Sent(_) => None,
        }
    }
}

pub(super) fn probe(ledger: &Ledger, grant: Arc<Grant>, launcher: Launcher<'_>) -> Task {
    let shared = ledger.shared.clone();
    let model = grant.model_in_use(&ledger.info().context).clone();
    launcher.report(async move {
        match relay_link::ask(&shared, ToRelay::Probe(model.into())).await {
            Some(FromRelay::Probed(server)) => Report::Probed(server),
            _ => Report::Probed(None),
        }
    })
}

fn goal(info: &SessionInfo) -> Goal {
    match &info.turn {
        Some(turn) if turn.kind == PromptKind::Compact => Goal::Compact { focus: turn.text },
        Some(turn) => Goal::Step { may_compact: turn.steps.may_compact },
        // With no turn running, the request is the beginning of a `/compact`.
        None => Goal::Compact { focus: info.queue.first().map(|queued| queued.text) },
    }
}

/// The event that begins the message of a reply. A request that cannot be made has no `purpose`, and gets one too.
fn beginning(info: &SessionInfo, purpose: Option<Purpose>, model: String) -> Event {
    let message = info.messages;
    let reason = match (goal(info), purpose) {
        (_, Some(Purpose::Summary { reason, .. })) => reason,
        (Goal::Compact { .. }, _) => CompactionReason::Manual,
        (Goal::Step { .. }, _) => return Event::StepStarted { message, model },
    };
    let prompt = info.queue.first().filter(|_| info.turn.is_none()).map(|queued| queued.prompt.clone());
    Event::CompactionStarted { message, reason, model, prompt }
}

impl Stepper {
    pub(super) fn places(&self, model: &Model) -> Option<u32> {
        self.sizing.places(model)
    }

    pub(super) fn lacks_probe(&self, model: &Model) -> bool {
        self.sizing.lacks_probe(model)
    }

    pub(super) fn take_probe(&mut self, server: Option<Server>, ledger: &mut Ledger, model: &Model) -> Result<()> {
        self.sizing.turn_to(model);
        if let Some(server) = server {
            let known = ledger.info().context.limit;
            return learn_context(ledger, self.sizing.take_probe(server, model, known));
        }
        self.sizing.take_failed_probe();
        if ledger.shared.is_service_starting() {
            self.sizing.probe_again();
        }
        Ok(())
    }

    pub(super) fn lacks_fit(&self, info: &SessionInfo) -> bool {
        self.fitted.as_ref().is_none_or(|fitted| fitted.seq != info.seq)
    }

    pub(super) fn will_compact(&self) -> bool {
        self.fitted.as_ref().is_some_and(|fitted| matches!(fitted.fit, Ok(Fit::Ask(Purpose::Summary { .. }))))
    }

    pub(super) fn fit(&mut self, ledger: &Ledger, grant: &Grant, launcher: Launcher<'_>) -> Task {
        self.sizing.turn_to(grant.model_in_use(&ledger.info().context));
        let shared = ledger.shared.clone();
        let seq = ledger.info().seq;
        let goal = goal(ledger.info());
        let order = Box::new(self.order(ledger, grant));
        launcher.report(async move {
            let fit = match relay_link::ask(&shared, ToRelay::Fit(order.clone(), goal)).await {
                Some(FromRelay::Fit(fit)) => fit,
                _ => Err(relay_link::UNREACHABLE.into()),
            };
            Report::Fitted(Box::new(Fitted { seq, order, fit }))
        })
    }

    fn order(&self, ledger: &Ledger, grant: &Grant) -> RequestOrder {
        let info = ledger.info();
        let model = self.sizing.as_served(grant.model_in_use(&info.context));
        let room_bytes = self.sizing.room_bytes(&model, info.context.limit);
        let instructions = info.context.instructions.and_then(|text| ledger.shared.journal().text(text).ok());
        RequestOrder {
            key: ReplyKey { session: info.id.clone(), message: info.messages },
            family: tools_link::owning_turn(info, grant).session,
            places: self.sizing.places(&model),
            retries: info.turn.as_ref().map_or(0, |turn| turn.steps.retries),
            preamble: preamble::preamble(
                grant,
                &info.context,
                &instructions.unwrap_or_default(),
                self.mcp.served(),
                room_bytes,
            ),
            context: info.context.clone(),
            model,
            room_bytes,
        }
    }

    pub(super) fn take_fit(&mut self, fitted: Box<Fitted>) {
        self.fitted = Some(fitted);
    }

    /// `None` if there is no reply to follow: old output was pruned to make room, or the step has failed already.
    pub(super) fn start(
        &mut self,
        ledger: &mut Ledger,
        grant: &Grant,
        launcher: Launcher<'_>,
    ) -> Result<Option<Box<Stream>>> {
        self.sizing.turn_to(grant.model_in_use(&ledger.info().context));
        if let Some(latest) = ledger.latest().filter(|latest| latest.state == MessageState::Streaming) {
            let key = ReplyKey { session: ledger.info().id.clone(), message: latest.no };
            return Ok(Some(Stream::follow(ToRelay::Join(key, Position::of(latest)), ledger, launcher)));
        }
        let Some(fitted) = self.fitted.take() else { return Ok(None) };
        let Fitted { order, fit, .. } = *fitted;
        let purpose = match fit {
            Ok(Fit::Prune(before)) => return ledger.commit_event(Event::Pruned { before }).map(|()| None),
            Ok(Fit::Ask(purpose)) => Ok(purpose),
            Ok(Fit::NothingToCompact) => Err("There is nothing to compact yet.".to_owned()),
            Err(error) => Err(error),
        };
        let circling = match self.circles.look(ledger) {
            // The history has grown, so it is fitted again before the step.
            Some(Response::Nudge(line)) => return ledger.commit_change(Change::Advise(line)).map(|()| None),
            Some(Response::Stop(why)) => Some(why),
            None => None,
        };
        let stuck = self.stuck.after(ledger.latest().filter(|latest| latest.state != MessageState::Superseded));
        let stuck = stuck.or(circling);
        ledger.commit_event(beginning(ledger.info(), purpose.clone().ok(), order.model.name()))?;
        let servers_warning = self.sizing.begin_request();
        for warning in servers_warning.into_iter().chain(self.mcp.take_warnings()) {
            ledger.note(warning)?;
        }
        match (stuck, purpose) {
            (None, Ok(purpose)) => Ok(Some(Stream::follow(ToRelay::Ask(order, purpose), ledger, launcher))),
            (Some(error), _) | (None, Err(error)) => {
                let failed =
                    Event::StepFailed { message: order.key.message, error, may_recover: false, is_declined: false };
                ledger.commit_change(Change::EndStep(vec![failed]))?;
                Ok(None)
            }
        }
    }

    pub(super) fn take(
        &mut self,
        stream: &mut Stream,
        report: StepReport,
        ledger: &mut Ledger,
        grant: &Grant,
    ) -> Result<Progress> {
        match report {
            StepReport::News(news, written) => {
                let progress = self.take_news(stream, news, ledger, grant)?;
                let _ = written.send(());
                Ok(progress)
            }
            // The message is still streaming, so the machine starts the job again.
            StepReport::Disconnected => Ok(Progress::Done),
            StepReport::Lost => {
                ledger.commit_change(self.after_loss(ledger.message_no()))?;
                Ok(Progress::Done)
            }
        }
    }

    fn after_loss(&mut self, message: u32) -> Change {
        self.losses += 1;
        if self.losses < LOSSES_MAX {
            return Change::abandon_step(message, Interruption::Crash);
        }
        self.losses = 0;
        let error =
            format!("skein's relay died {LOSSES_MAX} times during this reply. `skein logs supervisor` says why.");
        Change::EndStep(vec![Event::StepFailed { message, error, may_recover: true, is_declined: false }])
    }

    fn take_news(&mut self, stream: &mut Stream, news: News, ledger: &mut Ledger, grant: &Grant) -> Result<Progress> {
        let written = match news {
            News::Stage(stage) => {
                stream.stage = Some(stage);
                Written::Partly
            }
            News::Batch(pieces) => {
                host::fault::point("session.delta");
                let terms = stream.terms().expect("the relay gives a reply's terms before any of its pieces");
                reply::write(ledger, grant, terms, pieces)?
            }
            News::Failed(error) => Written::Refused(error),
        };
        let request = stream.terms().map(|terms| terms.shape).unwrap_or_default();
        match written {
            Written::Partly => return Ok(Progress::Running),
            Written::Whole(usage) => {
                if ledger.latest().is_some_and(|step| step.tools().next().is_none()) {
                    self.sizing.end_turn();
                }
                let model = grant.model_in_use(&ledger.info().context);
                if let Some(warning) = usage.and_then(|usage| self.sizing.measure(request, usage, model)) {
                    ledger.note(warning)?;
                }
            }
            Written::Refused(error) => self.fail(error, request, ledger, grant)?,
        }
        self.losses = 0;
        Ok(Progress::Done)
    }

    /// Ends the step as one that has failed, or as one that will be tried again. The wait for that is a job.
    fn fail(&mut self, error: ModelError, request: Shape, ledger: &mut Ledger, grant: &Grant) -> Result<()> {
        tracing::warn!(session = %ledger.info().id, "{error}");
        let message = ledger.message_no();
        let retries = ledger.info().turn.as_ref().map_or(0, |turn| turn.steps.retries);
        let retried = |delay: Duration, error: String| Event::StepRetried {
            message,
            attempt: retries + 1,
            delay_ms: delay.as_millis() as u64,
            error,
        };
        let is_down = matches!(error, ModelError::Unreachable(_) | ModelError::Transient { .. });
        if is_down {
            self.sizing.probe_again();
        }
        if is_down && ledger.shared.is_service_starting() {
            let why = "The model is not answering yet; waiting for the services to be ready.".into();
            return ledger.commit_change(Change::EndStep(vec![retried(Duration::ZERO, why)]));
        }
        let remedy = retry::judge(&error, retries, request, &grant.profile);
        if let Some(events) = change_of_model(&error, &remedy, ledger.info(), grant) {
            return ledger.commit_change(Change::EndStep(events));
        }
        let is_declined = matches!(error, ModelError::Declined(_));
        let events = match remedy {
            Remedy::Fail(error) => vec![Event::StepFailed { message, error, may_recover: is_down, is_declined }],
            Remedy::Wait(delay) => vec![retried(delay, error.to_string())],
            Remedy::WaitOut(delay) => {
                let delay_ms = delay.as_millis() as u64;
                vec![Event::StepRetried { message, attempt: 1, delay_ms, error: error.to_string() }]
            }
            Remedy::Strip => vec![retried(Duration::ZERO, error.to_string()), Event::Stripped { before: message }],
            Remedy::Forgo(feature) => {
                self.sizing.forgo(feature);
                vec![retried(Duration::ZERO, error.to_string())]
            }
            Remedy::Shrink(stated) => {
                // A context that has just been learned does most of the shrinking by itself.
                let is_news =
                    stated.is_some_and(|tokens| ledger.info().context.limit.is_none_or(|known| tokens < known));
                self.sizing.shrink_to(if is_news { request.bytes / 10 * 9 } else { request.bytes / 3 * 2 });
                learn_context(ledger, stated)?;
                vec![retried(Duration::ZERO, error.to_string())]
            }
        };
        ledger.commit_change(Change::EndStep(events))
    }
}

/// The events that end a failed step, if the other model is a better cure than `remedy`.
fn change_of_model(error: &ModelError, remedy: &Remedy, info: &SessionInfo, grant: &Grant) -> Option<Vec<Event>> {
    let fallback = grant.fallback_model()?.name();
    let model = grant.profile.model.clone();
    let message = info.messages.saturating_sub(1);
    let retried = |delay_ms| Event::StepRetried { message, attempt: 1, delay_ms, error: error.to_string() };
    if grant.model_in_use(&info.context).name() == fallback {
        // Both are out of quota, so the session waits for whichever is back first.
        let Remedy::WaitOut(wait) = remedy else { return None };
        let left_ms = info.context.outage.as_ref()?.until_ms.saturating_sub(host::now_ms());
        return (Duration::from_millis(left_ms) < *wait)
            .then(|| vec![retried(left_ms), Event::ModelSwitched { model }]);
    }
    let absence = fallback::absence(error, info.turn.as_ref()?.steps.retries, remedy)?;
    let until_ms = host::now_ms() + absence.as_millis() as u64;
    Some(vec![retried(0), Event::FellBack { model, fallback, until_ms }])
}

fn learn_context(ledger: &mut Ledger, tokens: Option<u64>) -> Result<()> {
    match tokens {
        Some(tokens) if Some(tokens) != ledger.info().context.limit => {
            ledger.commit_event(Event::ContextSized { tokens })
        }
        _ => Ok(()),
    }
}
