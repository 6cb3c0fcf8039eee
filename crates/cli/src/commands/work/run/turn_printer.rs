//! Prints one turn from the journal, from a cursor, so that a reconnection repeats nothing and skips nothing.

use super::answer::AnswerPrinter;
use crate::output::stored::Printer;
use crate::output::{Out, note};
use anyhow::{Result, bail};
use domain::{BudgetLimit, Event, Outcome, PromptId, SessionId, TextId};
use host::Home;
use journal::{Reader, StoredEvent};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// The model's text is printed.
    Answer,
    /// Each event is printed, as a line of JSON.
    Events,
}

enum Sink {
    Answer(AnswerPrinter),
    Events(Out),
}

/// What is known of why the turn will not have completed.
#[derive(Default)]
struct Trouble {
    error: Option<String>,
    is_withdrawn: bool,
    is_stopped_by_hook: bool,
    over_budget: Option<BudgetLimit>,
}

pub(super) struct TurnPrinter {
    home: Home,
    /// The store is opened once it exists.
    reader: Option<Reader>,
    /// The last event read. There is none until the session has been opened.
    cursor: Option<u64>,
    turn: PrintedTurn,
}

struct PrintedTurn {
    session: SessionId,
    prompt: PromptId,
    sink: Sink,
    /// Events up to this one were printed by the program that this one replaced.
    printed_before: u64,
    has_begun: bool,
    trouble: Trouble,
}

impl TurnPrinter {
    /// `printed` is the cursor of the program that this one has replaced, if it has replaced one.
    pub(super) fn new(home: Home, session: SessionId, prompt: PromptId, format: Format, printed: Option<u64>) -> Self {
        let sink = match format {
            Format::Answer => Sink::Answer(AnswerPrinter::new(session.clone())),
            Format::Events => Sink::Events(Out::new()),
        };
        let printed_before = printed.unwrap_or(0);
        let turn = PrintedTurn { session, prompt, sink, printed_before, has_begun: false, trouble: Trouble::default() };
        // A successor reads from the start, to learn whether the turn has begun.
        let cursor = if printed.is_some() { Some(0) } else { None };
        Self { home, reader: None, cursor, turn }
    }

    pub(super) fn format(&self) -> Format {
        match self.turn.sink {
            Sink::Answer(_) => Format::Answer,
            Sink::Events(_) => Format::Events,
        }
    }

    pub(super) fn cursor(&self) -> Option<u64> {
        self.cursor
    }

    pub(super) fn begin_after(&mut self, seq: u64) {
        self.cursor = Some(seq);
    }

    /// The open text `id` is now `bytes` long.
    pub(super) fn grow(&mut self, id: TextId, bytes: u64) -> Result<()> {
        match (&mut self.turn.sink, &self.reader) {
            (Sink::Answer(answer), Some(reader)) => answer.grow(reader, id, bytes),
            _ => Ok(()),
        }
    }

    /// Prints what is new. Gives the outcome once the turn has ended.
    pub(super) fn catch_up(&mut self) -> Result<Option<Outcome>> {
        self.open_store()?;
        let (Some(reader), Some(cursor)) = (&self.reader, &mut self.cursor) else { return Ok(None) };
        loop {
            let page = reader.events(&self.turn.session, *cursor)?;
            if page.is_empty() {
                return Ok(None);
            }
            for stored in page {
                *cursor = stored.seq;
                if let Some(outcome) = self.turn.take(reader, &stored)? {
                    return Ok(Some(outcome));
                }
            }
        }
    }

    /// Fails if the journal that the turn is being read from has been deleted.
    pub(super) fn require_journal(&self) -> Result<()> {
        if let Some(reader) = &self.reader {
            reader.require_in_place()?;
        }
        Ok(())
    }

    fn open_store(&mut self) -> Result<()> {
        if self.reader.is_some() {
            return Ok(());
        }
        self.reader = Reader::open(self.home.data())?;
        // A session's oldest events may have been dropped.
        if let (Some(reader), Some(0)) = (&self.reader, self.cursor) {
            self.cursor = Some(reader.dropped(&self.turn.session)?);
        }
        Ok(())
    }

    /// Fails, and says why, unless the turn has completed.
    pub(super) fn conclude(self, outcome: Outcome) -> Result<()> {
        let Trouble { error, is_withdrawn, is_stopped_by_hook, over_budget } = self.turn.trouble;
        match (outcome, over_budget) {
            (Outcome::Completed, _) => Ok(()),
            (Outcome::Failed, _) => bail!(error.unwrap_or_else(|| "the turn failed".into())),
            (Outcome::Interrupted, _) if is_withdrawn => bail!("the prompt was taken out of the queue"),
            (Outcome::Interrupted, _) if is_stopped_by_hook => bail!("a hook has stopped the turn"),
            (Outcome::Interrupted, Some(limit)) => bail!("the turn was stopped, since its {limit} ran out"),
            (Outcome::Interrupted, None) => bail!("the turn was interrupted"),
            (Outcome::Stopped, _) => bail!(error.unwrap_or_else(|| "the turn was ended by `skein stop`".into())),
        }
    }
}

impl PrintedTurn {
    fn take(&mut self, reader: &Reader, stored: &StoredEvent) -> Result<Option<Outcome>> {
        let event = stored.record().map(|record| record.event);
        self.has_begun |= matches!(&event, Some(Event::Prompted { prompt, .. }) if *prompt == self.prompt);
        if stored.seq <= self.printed_before || !self.is_ours(reader, stored.seq, event.as_ref())? {
            return Ok(None);
        }
        if let Sink::Events(out) = &mut self.sink {
            let mut printer = Printer::new(out, reader);
            printer.event(&self.session, stored)?;
            printer.finish()?;
        }
        let Some(event) = event else { return Ok(None) };
        let outcome = self.observe(reader, &event)?;
        // The note that a budget has run out is also the error that the run ends with.
        let is_said_later = matches!(event, Event::Noted { .. }) && self.trouble.over_budget.is_some();
        if let Sink::Answer(answer) = &mut self.sink
            && !is_said_later
        {
            answer.event(reader, &event)?;
        }
        Ok(outcome)
    }

    /// Until our turn begins, the session may be running another client's.
    fn is_ours(&self, reader: &Reader, seq: u64, event: Option<&Event>) -> Result<bool> {
        let is_creation = seq == 1;
        if self.has_begun || is_creation {
            return Ok(true);
        }
        Ok(match event {
            // A prompt's profile is committed with it, and just before it.
            Some(Event::Configured { .. }) => reader.admitted_at(&self.prompt)? == Some(seq + 1),
            Some(
                Event::PromptAdmitted { prompt, .. } | Event::Withdrawn { prompt } | Event::TurnEnded { prompt, .. },
            ) => *prompt == self.prompt,
            _ => false,
        })
    }

    /// Keeps track of trouble, and gives the outcome if `event` ends the turn.
    fn observe(&mut self, reader: &Reader, event: &Event) -> Result<Option<Outcome>> {
        match event {
            Event::TurnEnded { outcome, .. } => {
                if let Some(why) = reader.session(&self.session)?.and_then(|session| session.health.aside) {
                    let cure = format!("`skein restart --session {}` brings it back", self.session);
                    self.trouble.error = Some(format!("the session was set aside, since {why}. {cure}"));
                }
                return Ok(Some(*outcome));
            }
            Event::Withdrawn { prompt } if *prompt == self.prompt => {
                self.trouble.is_withdrawn = true;
                return Ok(Some(Outcome::Interrupted));
            }
            Event::HookEnded { hook, effect, .. } => self.trouble.is_stopped_by_hook |= effect.rejects(*hook),
            Event::TurnCancelled { over_budget } => self.trouble.over_budget = *over_budget,
            Event::StepFailed { error, .. } => self.trouble.error = Some(error.clone()),
            // The turn goes on, so the last step's error is not the one that it ends with.
            Event::StepStarted { .. } | Event::CompactionStarted { .. } => {
                if let (Some(error), Sink::Answer(_)) = (self.trouble.error.take(), &self.sink) {
                    note(error);
                }
            }
            _ => {}
        }
        Ok(None)
    }
}
