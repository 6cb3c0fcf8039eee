//! What clients ask of one session: resuming it, prompting it, and changing what is stored of it.

use super::{Cx, Session, answers, terms};
use crate::request::usage;
use crate::store::audience::ClientId;
use crate::store::ledger::Ledger;
use crate::store::pages;
use domain::text::{one_line, size};
use domain::{Event, Mode, Origin, PROMPT_BYTES_MAX, Profile, PromptId, PromptKind, SessionStatus, Work, WorkKind};
use journal::Batch;
use proto::client::{FromSession, Prompt, ToSession};
use proto::request::{Refusal, TEXT_BYTES_MAX};
use proto::{Grant, Lease};
use std::sync::Arc;

/// More than anyone types ahead of one turn.
const QUEUE_MAX: usize = 32;

/// A title that is a session's first words. One that the user gives may be twice as long.
const TITLE_BYTES_MAX: usize = 60;

impl Session {
    /// Takes a message about this session from a client that follows it, and has lent `grant`.
    pub(super) fn hear(
        &mut self,
        client: ClientId,
        grant: Option<Arc<Grant>>,
        message: ToSession,
        cx: &mut Cx,
    ) -> journal::Result<()> {
        let info = self.ledger.info();
        let reply = match (message, grant) {
            (ToSession::Messages { from, to }, _) => {
                pages::messages(&self.ledger.shared.journal(), &info.id, from..to.min(info.messages))
                    .map_err(Refusal::new)
            }
            (ToSession::Read { text, offset, bytes }, _) => {
                pages::text(&self.ledger.shared.journal(), text, offset, bytes).map_err(Refusal::new)
            }
            (ToSession::Prompt(prompt), Some(grant)) => {
                let id = prompt.id.clone();
                Ok(match self.admit(client, prompt, &grant) {
                    Ok(()) => FromSession::Accepted { prompt: id },
                    Err(Refusal(reason)) => FromSession::Refused { prompt: id, reason },
                })
            }
            (ToSession::Resume, Some(grant)) => match self.resume(&grant, |_| true) {
                Ok(()) => return Ok(()),
                Err(refusal) => Err(refusal),
            },
            (ToSession::Configure, Some(grant)) => match configure(&mut self.ledger, &grant) {
                Ok(()) => return Ok(()),
                Err(error) => Err(Refusal(format!("the change holds, but could not be saved: {error}"))),
            },
            (ToSession::Ease, Some(grant)) => match ease(&self.ledger, grant.profile.mode) {
                Ok(()) => return Ok(()),
                Err(refusal) => Err(refusal),
            },
            (ToSession::Answer { question, verdict }, Some(grant)) => {
                let resumed = self.resume(&grant, |_| true);
                // A subagent's call must be running again before it can be passed its answer.
                let answered = self
                    .advance(cx)
                    .and_then(|()| answers::answer(&mut self.ledger, &self.jobs, question, Some(verdict)));
                if let Err(error) = &answered {
                    self.ledger.audience.tell(
                        client,
                        FromSession::Failed { reason: format!("the answer could not be saved: {error}") },
                    );
                }
                answered?;
                resumed.map(|()| FromSession::Taken)
            }
            (ToSession::Cancel(prompt), Some(grant)) => self.cancel(prompt, &grant).map(|()| FromSession::Taken),
            _ => Err(Refusal::new("this connection has lent no grant")),
        };
        self.ledger.audience.tell(client, reply.unwrap_or_else(|Refusal(reason)| FromSession::Failed { reason }));
        Ok(())
    }

    /// Lends `grant` to each piece of the session's work that has none, and for which `is_meant` is true.
    pub(super) fn resume(&mut self, grant: &Arc<Grant>, is_meant: impl Fn(&Work<'_>) -> bool) -> Result<(), Refusal> {
        let Ledger { shared, .. } = &self.ledger;
        let info = self.ledger.info();
        shared.sweep_timer().offer(grant);
        for work in info.work().filter(is_meant) {
            let is_lent = shared.leases().grant(&info.id, work.id).is_some();
            if is_lent || (work.kind == WorkKind::Subagent) != grant.parent.is_some() {
                continue;
            }
            let grant = Grant { profile: info.profile_to_resume(work, &grant.profile), ..(**grant).clone() };
            let grant = terms::imposed(&self.ledger, grant)?;
            // A turn that only winds down spends nothing.
            if self.interrupt.is_none() {
                usage::require_price(&grant)?;
            }
            lend(&self.ledger, work.id, Arc::new(grant))?;
            self.resumed = host::clocks();
        }
        Ok(())
    }

    /// Stops a turn, or withdraws a prompt. A turn that a crash has left is lent `grant`, which it needs to wind down.
    pub(super) fn cancel(&mut self, prompt: PromptId, grant: &Arc<Grant>) -> Result<(), Refusal> {
        let turn = self.ledger.info().turn.as_ref().filter(|turn| turn.prompt == prompt);
        let work_id = turn.map(|turn| turn.work().id.clone());
        // The machine commits the interrupt before it starts anything.
        self.want_stopped(prompt);
        self.resume(grant, |work| Some(work.id) == work_id.as_ref())
    }

    /// Returns once the prompt is on disk, whether this time or an earlier one put it there.
    fn admit(&mut self, client: ClientId, prompt: Prompt, grant: &Arc<Grant>) -> Result<(), Refusal> {
        accept(&mut self.ledger, prompt, grant, None)?;
        // The prompt is accepted whatever becomes of the work before it.
        if let Err(Refusal(reason)) = self.resume(grant, |_| true) {
            self.ledger.audience.tell(client, FromSession::Failed { reason });
        }
        Ok(())
    }
}

/// Stores a prompt, unless it has been stored before. `task` is a `task.created` that is to be stored with it.
pub(super) fn accept(ledger: &mut Ledger, prompt: Prompt, grant: &Grant, task: Option<Event>) -> Result<(), Refusal> {
    let unsaved = |error: journal::Error| Refusal(format!("it could not be saved: {error}"));
    if ledger.shared.journal().admitted_at(&prompt.id).map_err(unsaved)?.is_some() {
        return Ok(());
    }
    check(ledger, &prompt)?;
    let own = Arc::new(terms::for_new_work(ledger, grant, prompt.command.clone())?);
    usage::require_price(&own)?;
    if grant.parent.is_none() {
        ledger.shared.leases().require_room_for_new_work()?;
    }
    // Before the commit, so that the supervisor has the grant of any prompt that a crash leaves behind.
    lend(ledger, &prompt.id, own.clone())?;
    let stored = store_prompt(ledger, prompt, &own, &grant.profile, task);
    ledger.release_leases();
    stored.map_err(unsaved)
}

fn check(ledger: &Ledger, prompt: &Prompt) -> Result<(), Refusal> {
    let info = ledger.info();
    let why = if prompt.kind == PromptKind::Compact && info.messages == 0 {
        "there is nothing to compact yet".into()
    } else if prompt.kind != PromptKind::Compact && prompt.text.trim().is_empty() {
        "it is empty; say what you want done".into()
    } else if prompt.text.len() > PROMPT_BYTES_MAX {
        format!("it is over {}; put it in a file and name the file", size(PROMPT_BYTES_MAX as u64))
    } else if let Some(reason) = &info.health.aside {
        format!("this session is set aside, since {reason}. `skein restart --session {}` brings it back", info.id)
    } else if let Some(parent) = ledger.awaited_parent() {
        format!("a crash left this subagent's work unfinished; `skein --session {parent}` goes on with it")
    } else if info.queue.len() >= QUEUE_MAX && info.status != SessionStatus::Stopped {
        format!("{QUEUE_MAX} prompts are queued already; wait for the turn, or interrupt it")
    } else {
        return Ok(());
    };
    Err(Refusal(why))
}

pub(super) fn lend(ledger: &Ledger, work: &PromptId, grant: Arc<Grant>) -> Result<(), Refusal> {
    ledger.shared.offer_limits(grant.loan.setup.limits);
    let lease = Lease { session: ledger.info().id.clone(), work: work.clone(), grant };
    ledger.shared.leases().hold(lease)
}

/// The machine journals the change, as it does whenever a lease differs from what is stored.
fn ease(ledger: &Ledger, mode: Mode) -> Result<(), Refusal> {
    let work = ledger.info().turn.as_ref().map(|turn| turn.work()).filter(|work| work.kind == WorkKind::Prompt);
    let Some((work, grant)) = work.zip(ledger.grant()) else { return Ok(()) };
    if !grant.profile.mode.may_ease_into(mode) {
        return Ok(());
    }
    let mut eased = Arc::unwrap_or_clone(grant);
    eased.profile.set_mode(mode);
    lend(ledger, work.id, Arc::new(eased))
}

/// `grant` is the prompt's own, and `offered` is the profile of the client that sent it.
fn store_prompt(
    ledger: &mut Ledger,
    prompt: Prompt,
    grant: &Grant,
    offered: &Profile,
    task: Option<Event>,
) -> journal::Result<()> {
    let Prompt { id, mut text, mut kind, command } = prompt;
    // Words that steer a turn would run under that turn's terms, and not under their command's.
    // An MCP server's prompt is fetched only as a turn begins.
    let needs_own_turn = command.is_some() || grant.prompt_call(&text).is_some();
    if needs_own_turn && kind == PromptKind::Steer {
        kind = PromptKind::Say;
    }
    grant.redact(&mut text);
    let origin = if grant.parent.is_some() { Origin::Parent } else { Origin::User };
    ledger.commit(|batch, ledger| {
        introduce_work(batch, ledger, &text, grant);
        super::spawn::introduce_task(batch, ledger, task, grant);
        let text = batch.text(text);
        batch.push(Event::PromptAdmitted { prompt: id, text, kind, origin });
        leave_command(batch, grant, offered);
        Ok(())
    })
}

/// A text that is embedded in the prompt, such as a plan or an editor's file, has no part in the title.
fn title_from(prompt: &str) -> String {
    one_line(&domain::embedded::own_words(prompt), TITLE_BYTES_MAX)
}

/// What must be stored before a prompt or a loop: the session itself, a title from `words`, and the profile.
pub(super) fn introduce_work(batch: &mut Batch<'_>, ledger: &Ledger, words: &str, grant: &Grant) {
    let info = ledger.info();
    if info.seq == 0 {
        batch.push(Event::SessionCreated {
            directory: grant.profile.directory.clone(),
            title: title_from(words),
            parent: grant.parent.as_ref().map(|turn| turn.session.clone()),
        });
    } else if info.title.is_empty() {
        batch.push(Event::Renamed { title: title_from(words), provisional: true });
    }
    if info.profile.as_deref() != Some(&grant.profile) {
        batch.push(Event::Configured { profile: grant.profile.clone().into() });
    }
}

/// A command's terms are for its own work alone, so the session goes back to the profile that the client has.
pub(super) fn leave_command(batch: &mut Batch<'_>, grant: &Grant, offered: &Profile) {
    if grant.profile.command.is_some() {
        batch.push(Event::Configured { profile: offered.clone().into() });
    }
}

/// A session that is not stored yet gets its profile with its first prompt.
fn configure(ledger: &mut Ledger, grant: &Grant) -> journal::Result<()> {
    let info = ledger.info();
    if info.seq == 0 || info.profile.as_deref() == Some(&grant.profile) {
        return Ok(());
    }
    ledger.commit_event(Event::Configured { profile: grant.profile.clone().into() })
}

pub(super) fn rename(ledger: &mut Ledger, title: &str) -> Result<(), Refusal> {
    let title = one_line(title, 2 * TITLE_BYTES_MAX);
    if title.is_empty() || ledger.info().seq == 0 {
        return Err(Refusal::new("a session can be given a title, which cannot be empty, once it has a prompt"));
    }
    ledger.commit_event(Event::Renamed { title, provisional: false }).map_err(Refusal::new)
}

pub(super) fn create(ledger: &mut Ledger, directory: String, title: &str) -> Result<(), Refusal> {
    if ledger.info().seq == 0 {
        let created = Event::SessionCreated { directory, title: String::new(), parent: None };
        ledger.commit_event(created).map_err(Refusal::new)?;
    }
    if title.trim().is_empty() { Ok(()) } else { rename(ledger, title) }
}

pub(super) fn delete(ledger: &mut Ledger, client: ClientId) -> Result<(), Refusal> {
    if ledger.info().has_work() {
        return Err(Refusal::new("that session has an unfinished turn; open it and interrupt that first"));
    }
    if ledger.audience.has_other_than(client) {
        return Err(Refusal::new("that session is open in another terminal; leave it there first"));
    }
    ledger.delete().map_err(Refusal::new)
}

/// Gives the prompt as it was typed.
pub(super) fn withdraw(ledger: &mut Ledger, prompt: PromptId) -> Result<String, Refusal> {
    let queued = ledger.info().queue.iter().find(|queued| queued.prompt == prompt);
    let queued = queued.ok_or_else(|| Refusal::new("that prompt has just been sent"))?;
    if queued.text.bytes > TEXT_BYTES_MAX.into() {
        return Err(Refusal::new("that prompt is too long to take back, and stays in the queue"));
    }
    let typed = format!("{}{}", queued.kind.mark(), ledger.words_of(queued).map_err(Refusal::new)?);
    ledger.commit_event(Event::Withdrawn { prompt }).map_err(Refusal::new)?;
    Ok(typed)
}
