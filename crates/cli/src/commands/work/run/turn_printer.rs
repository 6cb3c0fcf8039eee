//! Prints one turn from the journal, from a cursor, so that a reconnection repeats nothing and skips nothing.

use super::account::Account;
use super::answer::AnswerPrinter;
use super::ending::{RunOutcome, Trace, over_budget};
use crate::args::OutputArgs;
use crate::output::stored::Printer;
use crate::output::{Out, note};
use anyhow::Result;
use domain::{Budget, BudgetLimit, Event, Outcome, PromptId, SessionId, TextId};
use host::Home;
use journal::{Reader, StoredEvent};

enum Sink {
    Answer(AnswerPrinter),
    Events(Out),
}

impl Sink {
    fn new(args: &OutputArgs, session: &SessionId) -> Self {
        if args.json && !args.is_final {
            return Self::Events(Out::new());
        }
        let printer = AnswerPrinter::new(session.clone());
        Self::Answer(if args.is_final || args.output_schema.is_some() { printer.muted() } else { printer })
    }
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
    /// The first event of each of the run's turns. It has more than one if an answer is sent back.
    beginnings: Vec<u64>,
    trouble: Trouble,
}

impl TurnPrinter {
    /// `printed` is the cursor of the program that this one has replaced, if it has replaced one.
    pub(super) fn new(
        home: Home,
        session: SessionId,
        prompt: PromptId,
        args: &OutputArgs,
        printed: Option<u64>,
    ) -> Self {
        let turn = PrintedTurn {
            sink: Sink::new(args, &session),
            session,
            prompt,
            printed_before: printed.unwrap_or(0),
            has_begun: false,
            beginnings: Vec::new(),
            trouble: Trouble::default(),
        };
        // A successor reads from the start, to learn whether the turn has begun.
        let cursor = if printed.is_some() { Some(0) } else { None };
        Self { home, reader: None, cursor, turn }
    }

    /// Goes on to the turn of another prompt.
    pub(super) fn turn_to(&mut self, prompt: PromptId) {
        self.turn.prompt = prompt;
        self.turn.has_begun = false;
        self.turn.trouble = Trouble::default();
    }

    /// What the run has come to so far.
    pub(super) fn trace(&self) -> Result<Trace<'_>> {
        let PrintedTurn { session, beginnings, .. } = &self.turn;
        let account = self.reader.as_ref().map(|reader| Account::of(reader, session, beginnings)).transpose()?;
        Ok(Trace { reader: self.reader.as_ref(), account: account.unwrap_or_default(), ..self.bare_trace() })
    }

    /// The same, without anything that has to be read from the journal.
    pub(super) fn bare_trace(&self) -> Trace<'_> {
        Trace { session: Some(&self.turn.session), seq: self.cursor.unwrap_or(0), ..Trace::default() }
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

    /// Fails, and says why, unless the turn has completed. `budget` is that of the whole run.
    pub(super) fn require_completed(&mut self, outcome: Outcome, budget: Budget) -> Result<()> {
        let trouble = std::mem::take(&mut self.turn.trouble);
        let error_or = |otherwise: &str| trouble.error.clone().unwrap_or_else(|| otherwise.into());
        let interrupted = |why: &str| RunOutcome::Interrupted.because(why);
        Err(match (outcome, trouble.over_budget) {
            (Outcome::Completed, _) => return Ok(()),
            (Outcome::Failed, _) => RunOutcome::Failed.because(error_or("the turn failed")),
            (Outcome::Interrupted, _) if trouble.is_withdrawn => interrupted("the prompt was taken out of the queue"),
            (Outcome::Interrupted, _) if trouble.is_stopped_by_hook => interrupted("a hook has stopped the turn"),
            (Outcome::Interrupted, Some(limit)) => over_budget(as_given(limit, budget)),
            (Outcome::Interrupted, None) => interrupted("the turn was interrupted"),
            (Outcome::Stopped, _) => RunOutcome::Stopped.because(error_or("the turn was ended by `skein stop`")),
        })
    }
}

/// A later turn has only what was left of the run's budget, and the user knows the whole.
fn as_given(limit: BudgetLimit, budget: Budget) -> BudgetLimit {
    let given = match limit {
        BudgetLimit::CostMicros(_) => budget.cost_micros.map(BudgetLimit::CostMicros),
        BudgetLimit::TimeMs(_) => budget.time_ms.map(BudgetLimit::TimeMs),
        BudgetLimit::Steps(_) => budget.steps.map(BudgetLimit::Steps),
        BudgetLimit::DailyCostMicros(_) => None,
    };
    given.unwrap_or(limit)
}

impl PrintedTurn {
    fn take(&mut self, reader: &Reader, stored: &StoredEvent) -> Result<Option<Outcome>> {
        let event = stored.record().map(|record| record.event);
        if matches!(&event, Some(Event::Prompted { prompt, .. }) if *prompt == self.prompt) {
            self.has_begun = true;
            self.beginnings.push(stored.seq);
        }
        if stored.seq <= self.printed_before {
            // A successor goes through the turns that have ended, and so comes to the same next prompt.
            return Ok(match event {
                Some(Event::TurnEnded { prompt, outcome }) if prompt == self.prompt => Some(outcome),
                _ => None,
            });
        }
        if !self.is_ours(reader, stored.seq, event.as_ref())? {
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
