//! One session's committed state, and the only way to change it: write, then remember, then publish.

use super::audience::Audience;
use crate::board::Before;
use crate::machine::mentions::Mentions;
use crate::machine::{Change, Opening, calls};
use crate::shared::Shared;
use domain::{
    Event, Interruption, Message, MessageState, Outcome, Part, PartKind, PromptKind, QueuedPrompt, SessionId,
    SessionInfo, SessionStatus, TextRef, WorkKind,
};
use journal::{Batch, Result};
use proto::Grant;
use proto::client::{FromSession, Live};
use proto::link::Incident;
use proto::tools::ToolResult;
use std::sync::Arc;

/// Faults in a row, all this session's doing, after which it is set aside so that the others can carry on.
const STRIKES_MAX: u32 = 3;

/// A message with this many parts takes no more notices, so that it stays small enough to send whole.
pub(crate) const NOTICE_PARTS_MAX: usize = 320;

pub(crate) struct Ledger {
    pub(crate) shared: Arc<Shared>,
    pub(crate) audience: Audience,
    info: SessionInfo,
    /// The newest message. The rest of the transcript stays on disk.
    latest: Option<Message>,
    _loaded: Arc<SessionId>,
}

impl Ledger {
    /// A session that has not been stored yet loads as an empty one.
    pub(crate) fn load(shared: Arc<Shared>, id: &SessionId) -> Result<Self> {
        let mut ledger = Self::load_without_messages(shared, id)?;
        if let Some(no) = ledger.info.messages.checked_sub(1) {
            ledger.latest = Some(ledger.shared.journal().message(id, no)?);
        }
        Ok(ledger)
    }

    /// This is enough to set aside a session whose newest message cannot be read.
    pub(crate) fn load_without_messages(shared: Arc<Shared>, id: &SessionId) -> Result<Self> {
        let info = shared.journal().session(id)?.unwrap_or_else(|| SessionInfo::new(id.clone()));
        Ok(Self { _loaded: shared.loaded.enter(id), shared, info, latest: None, audience: Audience::default() })
    }

    pub(crate) fn info(&self) -> &SessionInfo {
        &self.info
    }

    pub(crate) fn latest(&self) -> Option<&Message> {
        self.latest.as_ref()
    }

    /// The newest message's number.
    pub(crate) fn message_no(&self) -> u32 {
        self.info.messages.saturating_sub(1)
    }

    pub(crate) fn parts(&self) -> &[Part] {
        self.latest.as_ref().map_or(&[], |message| &message.parts)
    }

    pub(crate) fn part(&self, no: u32) -> Option<&Part> {
        self.latest.as_ref()?.part(no)
    }

    pub(crate) fn next_part_no(&self) -> u32 {
        self.latest.as_ref().map_or(0, Message::next_part_no)
    }

    /// The grant that has been lent to the session's next work. Without one, the session waits.
    pub(crate) fn grant(&self) -> Option<Arc<Grant>> {
        self.shared.leases().grant(&self.info.id, self.info.work().next()?.id)
    }

    /// The session's parent, if the work that is next is the assignment that the parent gave.
    pub(crate) fn assigner(&self) -> Option<&SessionId> {
        let is_assignment = self.info.work().next()?.kind == WorkKind::Subagent;
        self.info.parent.as_ref().filter(|_| is_assignment)
    }

    /// The session that must be opened for this one to go on, if this is a subagent whose work a crash has left.
    pub(crate) fn awaited_parent(&self) -> Option<&SessionId> {
        self.assigner().filter(|_| self.grant().is_none())
    }

    /// Gives back the grants of the work that is finished.
    pub(crate) fn release_leases(&self) {
        self.shared.leases().retain(&self.info.id, |id| self.info.work().any(|work| work.id == id));
    }

    /// Commits whatever `fill` puts in the batch.
    pub(crate) fn commit<T>(&mut self, fill: impl FnOnce(&mut Batch<'_>, &Self) -> Result<T>) -> Result<T> {
        let shared = self.shared.clone();
        let before = Before::of(&self.info, self.latest(), self.grant());
        let mut journal = shared.journal();
        let mut batch = journal.batch();
        let filled = fill(&mut batch, self)?;
        let committed = batch.commit(&mut self.info);
        drop(journal);
        if let Err(journal::Error::Deleted(_)) = committed {
            shared.end_if_journal_is_deleted();
        }
        for record in committed? {
            shared.followers.nudge(&self.info.id, record.seq - 1);
            if may_follow_changes(&record.event) {
                shared.measures.outdate(&self.info.id);
            }
            if let Some(message) = Message::begin(&record) {
                self.latest = Some(message);
            } else if let Some(latest) = &mut self.latest {
                latest.apply(&record.event);
            }
            self.audience.publish(FromSession::Durable(record));
        }
        shared.board.touch(&self.info.id);
        if let Some(before) = before {
            before.notify(&shared, &self.info, self.latest());
        }
        Ok(filled)
    }

    /// Moves the session's deadlines back, if the wall clock has been set back.
    pub(crate) fn keep_time(&mut self) -> Result<()> {
        if self.info.clock_correction(host::clocks()).is_none() {
            return Ok(());
        }
        // The journal adds the correction to any commit.
        self.commit(|_, _| Ok(()))
    }

    pub(crate) fn commit_change(&mut self, change: Change) -> Result<()> {
        self.commit(|batch, ledger| {
            if matches!(change, Change::EndStep(_) | Change::MendStep(..)) {
                ledger.close_parts(batch, |_| true)?;
            }
            for event in change.into_events(&ledger.info, ledger.latest(), &mut |text| batch.text(text)) {
                batch.push(event);
            }
            Ok(())
        })?;
        self.release_leases();
        Ok(())
    }

    pub(crate) fn commit_event(&mut self, event: Event) -> Result<()> {
        self.commit_change(Change::Event(event))
    }

    /// Commits an event that brings one new text.
    pub(crate) fn commit_text(&mut self, text: &str, event: impl FnOnce(TextRef) -> Event) -> Result<()> {
        self.commit(|batch, _| {
            let text = batch.text(text);
            batch.push(event(text));
            Ok(())
        })
    }

    /// Adds a remark of skein's own to the newest message.
    pub(crate) fn note(&mut self, line: String) -> Result<()> {
        self.commit_change(Change::Note(line))
    }

    /// Adds to an open part of the newest message.
    pub(crate) fn append(&mut self, text: TextRef, data: String) -> Result<()> {
        if !host::fault::point("session.skip_spool") {
            self.shared.journal().append(text, &data)?;
        }
        self.shared.followers.nudge(&self.info.id, self.info.seq);
        if let Some(latest) = &mut self.latest {
            latest.grow(text.id, text.bytes + data.len() as u64);
        }
        self.audience.publish(FromSession::Live(Live::Delta { text: text.id, offset: text.bytes, data }));
        Ok(())
    }

    /// Ends each open part of the newest message for which `ends` is true.
    pub(crate) fn close_parts(&self, batch: &mut Batch<'_>, ends: impl Fn(&Part) -> bool) -> Result<()> {
        let message = self.message_no();
        for open in self.parts().iter().filter(|part| part.open && ends(part)) {
            let part = open.no;
            let text = batch.seal(open.text.id)?;
            let event = match &open.kind {
                PartKind::Tool(tool) => {
                    let summary = toolspec::summary(&tool.name, &batch.reader().text(text)?);
                    Event::ToolInputEnded { message, part, input: text, summary: summary.unwrap_or_default() }
                }
                PartKind::Reasoning => Event::ReasoningEnded { message, part, text },
                PartKind::Text | PartKind::Notice | PartKind::JobEnd | PartKind::Advice => {
                    Event::TextEnded { message, part, text }
                }
            };
            batch.push(event);
        }
        Ok(())
    }

    /// A prompt that is damaged on disk reads as empty, so that it cannot block the queue.
    pub(crate) fn words_of(&self, queued: &QueuedPrompt) -> Result<String> {
        match self.shared.journal().text(queued.text) {
            Err(journal::Error::Damaged(_)) => Ok(String::new()),
            read => read,
        }
    }

    /// Adds what a call was last known to have printed to a result that says that its outcome is unknown.
    pub(crate) fn with_last_output(&self, part: u32, mut result: ToolResult) -> Result<ToolResult> {
        let last = self.latest().and_then(|latest| latest.call(part)?.output);
        if let Some(last) = last.filter(|_| result.failure == Some(domain::ToolFailure::Unknown)) {
            result.output += &format!("\nIts last known output:\n{}", self.shared.journal().text(last)?);
        }
        Ok(result)
    }

    pub(crate) fn end_loop(&mut self, outcome: Outcome, why: &str) -> Result<()> {
        let Some(state) = self.info.looping.clone() else { return Ok(()) };
        self.commit_change(Change::EndLoop { state, outcome, why: why.into(), now_ms: host::now_ms() })
    }

    pub(crate) fn delete(&mut self) -> Result<()> {
        self.shared.journal().delete(&self.info.id)?;
        self.shared.board.touch(&self.info.id);
        self.info = SessionInfo::new(self.info.id.clone());
        self.latest = None;
        self.release_leases();
        Ok(())
    }

    /// Ends all unfinished work for good, from whatever state it was left in.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.end_loop(Outcome::Stopped, "skein was stopped, or the session set aside")?;
        // A prompt that was about to run gets a turn, so that whoever waits for it hears how it ended.
        if let Some(queued) = self.info.queue.first().filter(|_| self.info.turn.is_none() && self.info.has_work()) {
            let opening = match queued.kind {
                PromptKind::Compact => Opening::Compaction,
                PromptKind::Shell => Opening::Command(self.words_of(queued)?),
                PromptKind::Say | PromptKind::Steer => Opening::Words(Mentions::default()),
            };
            self.commit_change(Change::BeginTurn(queued.clone(), opening))?;
        }
        if self.latest().is_some_and(|latest| latest.state == MessageState::Streaming) {
            self.commit_change(Change::abandon_step(self.message_no(), Interruption::Stop))?;
        }
        for part in self.parts().to_vec() {
            let result = match part.tool().map(|tool| &tool.state) {
                Some(state) if calls::is_dispatched(state) => ToolResult::unknown("it was stopped as it ran"),
                Some(state) if !state.is_finished() => calls::skipped(),
                _ => continue,
            };
            self.commit_change(Change::finish_call(part.no, self.with_last_output(part.no, result)?))?;
        }
        for key in self.info.hooks.running().collect::<Vec<_>>() {
            self.commit_change(crate::jobs::hook::unknown(key, "they were stopped as they ran"))?;
        }
        if self.info.turn.is_some() {
            self.commit_change(Change::EndTurn { outcome: Outcome::Stopped, note: None })?;
        }
        Ok(())
    }

    /// Ends the session's work, and keeps it from taking more until the user brings it back.
    pub(crate) fn set_aside(&mut self, reason: String) -> Result<()> {
        let before = Before::of(&self.info, self.latest(), self.grant());
        self.stop()?;
        self.commit_event(Event::SetAside { reason })?;
        if let Some(before) = before {
            before.notify(&self.shared, &self.info, self.latest());
        }
        Ok(())
    }

    /// Journals a restart, with one line for the user. The third in a row that is this session's fault sets it aside.
    pub(crate) fn record(&mut self, incident: &Incident) -> Result<()> {
        let Incident { worker, reason, blamed, .. } = incident;
        if self.info.seq == 0 || self.info.status == SessionStatus::SetAside {
            return Ok(());
        }
        self.commit(|batch, ledger| {
            batch.push(Event::WorkerRestarted { worker: worker.clone(), reason: reason.clone(), blamed: *blamed });
            if ledger.latest.is_some() && ledger.parts().len() < NOTICE_PARTS_MAX {
                let text = batch.text(format!("{worker} restarted ({reason})"));
                batch.push(Event::Noted { message: ledger.message_no(), part: ledger.next_part_no(), text });
            }
            Ok(())
        })?;
        if self.info.health.strikes >= STRIKES_MAX {
            self.set_aside(format!("it failed {STRIKES_MAX} times in a row; last: {worker} {reason}"))?;
        }
        Ok(())
    }

    pub(crate) fn reinstate(&mut self) -> Result<()> {
        if self.info.status == SessionStatus::SetAside {
            self.commit_event(Event::Reinstated {})?;
        }
        Ok(())
    }
}

/// Whether the session's files may have changed just before this event.
fn may_follow_changes(event: &Event) -> bool {
    use Event::*;
    matches!(
        event,
        ToolSucceeded { .. }
            | ToolFailed { .. }
            | Checkpointed { .. }
            | RevertStaged { .. }
            | FilesReverted { .. }
            | FileReverted { .. }
            | FileRedone { .. }
            | RevertCleared { .. }
    )
}

/// After `skein stop`: no session resumes by itself, ever.
pub(crate) fn stop_all(shared: &Arc<Shared>) -> Result<()> {
    let mut after = None;
    loop {
        let page = shared.journal().sessions_with_work(after.as_ref())?;
        let Some(last) = page.last() else { return Ok(()) };
        after = Some(last.id.clone());
        for session in &page {
            match Ledger::load(shared.clone(), &session.id).and_then(|mut ledger| ledger.stop()) {
                // One damaged session must not keep the rest from starting.
                Err(error @ journal::Error::Damaged(_)) => tracing::error!(session = %session.id, "{error}"),
                other => other?,
            }
        }
    }
}
