//! One session's actor: the thin shell that takes messages, asks the machine what is next, and does that.

mod answers;
mod background;
mod clients;
mod extras;
mod loops;
mod orders;
mod parent;
mod persistence;
mod presence;
mod spawn;
mod terms;

use crate::input::{Edit, Input, Report};
use crate::jobs::Jobs;
use crate::machine::{self, Change, Conditions, Effect, Job, Lent, State};
use crate::shared::HoldUp;
use crate::store::audience::Client;
use crate::store::ledger::{Ledger, NOTICE_PARTS_MAX};
use background::BackgroundWatch;
use domain::{Clocks, Outcome, PromptId, Weigh};
use extras::{KeepAwake, Titler};
use mailbox::{Actor, Address, Context, Limits, Spec, Task};
use presence::Presence;
use proto::client::{FromSession, Live};
use proto::relay::Position;
use proto::request::Refusal;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// A few reads from a model keep the actor busy, and one frame must fit.
const LIMITS: Limits = Limits { count: 8, bytes: (mailbox::FRAME_BYTES_MAX + (1 << 20)) as u32 };

/// An idle session stays in memory this long, which covers a client's reconnection.
const LINGER: Duration = Duration::from_secs(2);

/// A session that was only created or renamed has nothing to keep, and a script may do that to hundreds in a second.
const UNUSED_LINGER: Duration = Duration::from_millis(50);

/// How soon a journal that refused a write is tried again.
const TROUBLE_PAUSE_MS: u64 = 1000;

pub(crate) struct Session {
    ledger: Ledger,
    jobs: Jobs,
    /// See the fields of [`Conditions`] for these four.
    interrupt: Option<PromptId>,
    paused_until_ms: Option<u64>,
    hold: Weak<()>,
    resumed: Clocks,
    /// Why the journal cannot be written, as clients have been told.
    trouble: Option<String>,
    /// What the session waits its turn for, as clients have been told.
    waiting: Option<String>,
    presence: Presence,
    titler: Titler,
    keep_awake: KeepAwake,
    background: BackgroundWatch,
    /// Whoever is about to send this actor a message holds a clone, and it does not leave memory meanwhile.
    visits: Arc<()>,
    linger: Duration,
    lingering: Option<Task>,
}

type Cx = Context<Input>;

impl Session {
    pub(crate) fn start<M: Weigh + Send + 'static>(
        ledger: Ledger,
        visits: Arc<()>,
        parent: &Context<M>,
    ) -> Address<Input> {
        ledger.release_leases();
        let spec = Spec { name: "session", session: Some(ledger.info().id.clone()), limits: LIMITS };
        parent.start_child(spec, |cx| Self {
            presence: Presence::new(&ledger),
            ledger,
            jobs: Jobs::default(),
            interrupt: None,
            paused_until_ms: None,
            hold: Weak::new(),
            resumed: host::clocks(),
            trouble: None,
            waiting: None,
            titler: Titler::default(),
            keep_awake: KeepAwake::default(),
            background: BackgroundWatch::default(),
            visits,
            linger: UNUSED_LINGER,
            lingering: Some(cx.after(UNUSED_LINGER, Input::Lingered)),
        })
    }

    /// Does what the machine says, until it has nothing more to say.
    fn advance(&mut self, cx: &mut Cx) -> journal::Result<()> {
        loop {
            let seq = self.ledger.info().seq;
            let grant = self.ledger.grant();
            if let (Some(_), Some(latest), Some(grant)) = (&self.ledger.info().turn, self.ledger.latest(), &grant) {
                self.jobs.hooks.observe(self.ledger.info(), latest, grant);
            }
            let effects = self.plan(grant)?;
            if effects.is_empty() {
                break;
            }
            for effect in effects {
                self.carry_out(effect, cx)?;
                // The rest were planned for a state that is gone.
                if self.ledger.info().seq > seq {
                    self.set_trouble(None);
                    break;
                }
            }
        }
        if self.paused_until_ms.is_none() {
            self.interrupt = None;
        }
        Ok(())
    }

    fn plan(&self, grant: Option<Arc<proto::Grant>>) -> journal::Result<Vec<Effect>> {
        let fallback = grant.as_ref().and_then(|grant| grant.fallback_model()).map(domain::Model::name);
        let running = self.jobs.running();
        let now = host::clocks();
        let mut conditions = Conditions {
            interrupt: self.interrupt.as_ref(),
            paused_until_ms: self.paused_until_ms,
            is_held: self.hold.strong_count() > 0,
            is_retiring: self.ledger.shared.retirement.holds_steps(),
            calling: self.jobs.calling(),
            hooks: self.jobs.hooks.conditions(grant.as_deref()),
            lacks_place: self.jobs.lacks_place(),
            is_service_starting: self.ledger.shared.is_service_starting(),
            resumed_ms: self.resumed.wall_ms.saturating_sub(self.resumed.set_back_ms(now).unwrap_or(0)),
            ..Conditions::default()
        };
        if let Some(grant) = &grant {
            let approval_timeout_ms = grant.loan.setup.approval_timeout.as_millis() as u64;
            let turn_steps_max = grant.loan.constraints().filter_map(|constraint| constraint.steps).min();
            conditions.lent = Some(Lent {
                profile: &grant.profile,
                approval_timeout_ms,
                turn_steps_max,
                fallback: fallback.as_deref(),
            });
            // These two bear only on starting a step, and would otherwise be worked out for each piece of a reply.
            if !running.contains(&Job::Step) && self.paused_until_ms.is_none() {
                conditions.preparations = self.jobs.preparations(&self.ledger, grant);
                conditions.today = self.ledger.shared.today(grant.model_in_use(&self.ledger.info().context))?;
                conditions.shared_account = self.shared_account(grant)?;
            }
        }
        let state = State { info: self.ledger.info(), latest: self.ledger.latest(), conditions };
        Ok(machine::plan(&state, &running, now.wall_ms))
    }

    fn carry_out(&mut self, effect: Effect, cx: &mut Cx) -> journal::Result<()> {
        match effect {
            Effect::Commit(change @ Change::EndTurn { outcome, .. }) => {
                let grant = self.ledger.grant();
                self.ledger.commit_change(change)?;
                // The next turn goes to the back of the queue, or a loop would keep its place for ever.
                self.jobs.give_up_place();
                self.jobs.hooks.end_turn();
                if let Some(grant) = grant.filter(|_| outcome == Outcome::Completed) {
                    self.titler.start(&self.ledger, &grant, &self.jobs, cx);
                }
                host::heap::trim();
            }
            Effect::Commit(change) => self.ledger.commit_change(change)?,
            Effect::TimeOut(question) => answers::answer(&mut self.ledger, &self.jobs, question, None)?,
            Effect::Start(job) => self.jobs.start(job, &mut self.ledger, cx)?,
            Effect::Drop(job) => self.jobs.drop_job(&job),
        }
        Ok(())
    }

    fn take(&mut self, input: Input, cx: &mut Cx) -> journal::Result<()> {
        let is_look_due = self.background.is_due(&input);
        // A subagent looks at its parent as that leaves, and before each step.
        let concerns_parent =
            matches!(input, Input::Join(_) | Input::Leave(_) | Input::Wake | Input::Job(_, Report::Fitted(_)));
        match input {
            Input::Job(ticket, report) => {
                let written = self.ledger.latest().map(Position::of);
                if let Some(Job::Wait { .. }) = self.jobs.take(ticket, report, &mut self.ledger)? {
                    self.paused_until_ms = None;
                }
                // A reply that has been joined again grows with no commit.
                if self.ledger.latest().map(Position::of) != written {
                    self.set_trouble(None);
                }
            }
            Input::Join(client) => self.join(client),
            Input::Leave(client) => self.ledger.audience.leave(client),
            Input::FromClient(client, grant, message) => self.hear(client, grant, message, cx)?,
            Input::Interrupt(prompt) => self.want_stopped(prompt),
            Input::Edit(edit, responder) => _ = responder.send(self.edit(edit)),
            Input::Withdraw(prompt, responder) => _ = responder.send(clients::withdraw(&mut self.ledger, prompt)),
            Input::Order(order, grant, responder) => _ = responder.send(self.obey(*order, grant)),
            Input::Hold(token, responder) => _ = responder.send(self.put_on_hold(token)),
            Input::LookedUpTools(responder) => _ = responder.send(Ok(self.jobs.looked_up_tools(&self.ledger))),
            Input::Titled(title) => self.titler.finish(&mut self.ledger, title),
            Input::Incident(incident) => self.ledger.record(&incident)?,
            Input::Wake => self.ledger.release_leases(),
            Input::Lingered if self.is_idle() && Arc::strong_count(&self.visits) == 1 => {
                // A session that has been deleted has nowhere to record its hooks.
                if self.ledger.info().seq == 0 || !self.jobs.hooks.begin_ending() {
                    cx.stop();
                }
            }
            Input::Lingered | Input::LookAtBackground => {}
        }
        if is_look_due {
            background::tell_endings(&mut self.ledger);
        }
        if concerns_parent { self.stop_if_abandoned() } else { Ok(()) }
    }

    fn join(&mut self, client: Client) {
        let id = client.id;
        let opened =
            FromSession::Opened { info: self.ledger.info().clone().into(), latest: self.ledger.latest().cloned() };
        let terminal = client.is_terminal.then(|| client.feed.clone());
        self.ledger.audience.join(client);
        self.ledger.audience.tell(id, opened);
        if let Some(feed) = terminal {
            self.ledger.shared.askers.join(self.ledger.info().id.clone(), feed);
        }
        if self.trouble.is_some() {
            self.ledger.audience.tell(id, FromSession::Live(Live::Trouble(self.trouble.clone())));
        }
        if self.waiting.is_some() {
            self.ledger.audience.tell(id, FromSession::Live(Live::Waiting(self.waiting.clone())));
        }
    }

    /// An interrupt ends any pause, since there may be room for it by now.
    fn want_stopped(&mut self, prompt: PromptId) {
        self.interrupt = Some(prompt);
        self.paused_until_ms = None;
    }

    fn edit(&mut self, edit: Edit) -> Result<(), Refusal> {
        match edit {
            Edit::Create { directory, title } => clients::create(&mut self.ledger, directory, &title),
            Edit::Rename(title) => clients::rename(&mut self.ledger, &title),
            Edit::Spawn(task) => self.spawn(*task),
            Edit::Constrain(constraint) => terms::constrain(&mut self.ledger, *constraint),
            Edit::Delete(client) => clients::delete(&mut self.ledger, client),
            Edit::Loop(order, grant) => self.order_loop(order, &grant),
            Edit::Restore(work, grant) => self.restore(&work, &grant),
            Edit::Revive(id, grant) => self.resume(&grant, |work| *work.id == id),
            Edit::Note(_) if self.ledger.parts().len() >= NOTICE_PARTS_MAX => Ok(()),
            Edit::Note(line) => self.ledger.note(line).map_err(Refusal::new),
            Edit::NotResumed(reason) => self.note_not_resumed(reason),
            Edit::WhenIdle(event) => {
                self.require_idle()?;
                self.ledger.commit_event(*event).map_err(Refusal::new)
            }
            Edit::WhileHeld(event) => self.ledger.commit_event(*event).map_err(Refusal::new),
        }
    }

    fn put_on_hold(&mut self, token: Weak<()>) -> Result<domain::SessionInfo, Refusal> {
        self.require_idle()?;
        self.hold = token;
        Ok(self.ledger.info().clone())
    }

    fn require_idle(&self) -> Result<(), Refusal> {
        let info = self.ledger.info();
        if info.seq == 0 {
            Err(Refusal::new("this session has no messages yet"))
        } else if info.has_work() && self.ledger.grant().is_none() {
            Err(Refusal(format!(
                "a crash left its work unfinished; `skein --session {}` goes on with it, and can interrupt it",
                self.ledger.awaited_parent().unwrap_or(&info.id)
            )))
        } else if info.has_work() || self.hold.strong_count() > 0 {
            Err(Refusal::new("the session is busy; interrupt its turn, or pause its loop, first"))
        } else {
            Ok(())
        }
    }

    /// What was in flight is dropped as a crash would drop it, and is joined again in the same way.
    fn pause_for(&mut self, error: &journal::Error, cx: &mut Cx) {
        self.set_trouble(Some(error.to_string()));
        self.jobs.drop_all();
        self.paused_until_ms = Some(host::now_ms() + TROUBLE_PAUSE_MS);
        // All that the machine asks for now is the wait, which cannot fail.
        let _ = self.advance(cx);
    }

    fn set_trouble(&mut self, trouble: Option<String>) {
        if self.trouble == trouble {
            return;
        }
        if let Some(trouble) = &trouble {
            tracing::error!(session = %self.ledger.info().id, "{trouble}");
        }
        self.trouble.clone_from(&trouble);
        self.ledger.audience.publish(FromSession::Live(Live::Trouble(trouble)));
    }

    fn publish_waiting(&mut self) {
        let is_paused = self.ledger.info().activity.is_paused;
        let waiting =
            self.jobs.waiting_for().or(is_paused.then_some("you to resume it from the board, or with a prompt"));
        if self.waiting.as_deref() != waiting {
            self.waiting = waiting.map(Into::into);
            self.ledger.audience.publish(FromSession::Live(Live::Waiting(self.waiting.clone())));
        }
    }

    fn hold_up(&self) -> Option<HoldUp> {
        let trouble = self.trouble.as_ref().map(|trouble| format!("the journal: {trouble}"));
        let what = trouble.or_else(|| self.waiting.clone())?;
        Some(HoldUp { what, is_queued: self.jobs.is_queued() })
    }

    fn is_idle(&self) -> bool {
        self.ledger.audience.is_empty()
            && self.jobs.is_empty()
            && !self.titler.is_running()
            && self.hold.strong_count() == 0
            && !self.ledger.shared.leases().has(&self.ledger.info().id)
    }
}

impl Actor for Session {
    type Message = Input;

    fn handle(&mut self, input: Input, cx: &mut Cx) {
        if matches!(input, Input::Lingered) {
            self.lingering = None;
        }
        let kept_time = self.ledger.keep_time();
        if let Err(error) = self.take(input, cx).and(kept_time).and_then(|()| self.advance(cx)) {
            self.pause_for(&error, cx);
        }
        self.jobs.settle_place(&self.ledger);
        self.publish_waiting();
        self.presence.update(&self.ledger, self.hold_up());
        self.keep_awake.update(&self.ledger);
        self.background.update(&self.ledger, cx);
        // The end of a hold or a visit sends no word, so the timer runs through one.
        if !self.is_idle() && self.hold.strong_count() == 0 {
            self.linger = LINGER;
            self.lingering = None;
        } else if self.lingering.is_none() {
            self.lingering = Some(cx.after(self.linger, Input::Lingered));
        }
    }
}
