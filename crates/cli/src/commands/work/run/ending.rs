//! How a run has ended: its exit status, and what it prints last.

use super::account::{Account, Denial, Reply};
use crate::args::OutputArgs;
use crate::error::{CommandError, exit_status};
use crate::output::stored::Printer;
use crate::output::{Out, is_closed_pipe};
use anyhow::Result;
use client::json::encode;
use domain::text::counted;
use domain::{BudgetLimit, SessionId, Usage};
use journal::Reader;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RunOutcome {
    Completed,
    Failed,
    Interrupted,
    /// `skein stop` has ended it.
    Stopped,
    OverBudget,
    /// No answer has fitted the schema.
    InvalidOutput,
}

/// Why a run has not completed. Any other error counts as [`RunOutcome::Failed`].
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub(super) struct Unfinished {
    outcome: RunOutcome,
    why: String,
}

impl RunOutcome {
    pub(super) fn because(self, why: impl Into<String>) -> anyhow::Error {
        Unfinished { outcome: self, why: why.into() }.into()
    }
}

pub(super) fn over_budget(limit: BudgetLimit) -> anyhow::Error {
    RunOutcome::OverBudget.because(format!("the turn was stopped, since its {limit} ran out"))
}

/// What the journal has of a run. One that has failed early has nothing there.
#[derive(Default)]
pub(super) struct Trace<'a> {
    pub(super) reader: Option<&'a Reader>,
    pub(super) session: Option<&'a SessionId>,
    /// The last event that was read.
    pub(super) seq: u64,
    pub(super) account: Account,
}

/// The last line of `--json`, but for its text. It begins as the line of an event does.
#[derive(Serialize)]
struct LastLine<'a> {
    seq: u64,
    r#type: &'static str,
    session: Option<&'a SessionId>,
    time_ms: u64,
    outcome: RunOutcome,
    exit_status: u8,
    error: Option<String>,
    output: Option<&'a Value>,
    denied: u64,
    denials: &'a [Denial],
    steps: u64,
    usage: Usage,
    /// This is in dollars.
    cost: f64,
}

/// Prints what is left to print. `ended` has the answer that fits the schema, if there is one.
pub(super) fn conclude(args: &OutputArgs, trace: Trace<'_>, ended: Result<Option<Value>>) -> Result<()> {
    let (outcome, output, result) = match ended {
        Ok(output) if args.strict => {
            (RunOutcome::Completed, output, judge_strictly(&trace.account).map_err(anyhow::Error::from))
        }
        Ok(output) => (RunOutcome::Completed, output, Ok(())),
        Err(error) if is_closed_pipe(&error) => return Err(closed_stdout(&trace)),
        Err(error) => {
            let outcome = error.downcast_ref::<Unfinished>().map_or(RunOutcome::Failed, |known| known.outcome);
            (outcome, None, Err(error))
        }
    };
    let printed = match (&output, outcome) {
        _ if args.json => print_last_line(&trace, outcome, output.as_ref(), result.as_ref().err()),
        (Some(output), _) => print_json(output),
        (None, RunOutcome::Completed) if args.is_final => print_reply(&trace),
        (None, _) => Ok(()),
    };
    result?;
    printed.map_err(|error| if is_closed_pipe(&error) { closed_stdout(&trace) } else { error })
}

fn closed_stdout(trace: &Trace<'_>) -> anyhow::Error {
    let session = trace.session.map_or("ID", |session| &session.0);
    anyhow::anyhow!("stdout was closed. Nothing is lost: `skein export {session}` prints the turn")
}

fn judge_strictly(account: &Account) -> Result<(), CommandError> {
    if let Some(Denial { tool, summary, .. }) = account.denials.first() {
        let calls = counted(account.denied, "denied call");
        return Err(CommandError::NeedsUser(format!(
            "--strict fails the run for {calls}, beginning with `{tool} {summary}`; --allow may allow that"
        )));
    }
    if account.has_overruled_hooks {
        let why = "--strict fails the run, since a Stop or SubagentStop hook never passed; `skein hooks` lists them";
        return Err(CommandError::NeedsUser(why.into()));
    }
    Ok(())
}

fn print_json(output: &Value) -> Result<()> {
    let mut out = Out::new();
    out.json(output)?;
    Ok(out.flush()?)
}

fn print_reply(trace: &Trace<'_>) -> Result<()> {
    let mut out = Out::new();
    let mut is_in_line = false;
    let printed = each_piece(&mut out, trace, |out, piece| {
        is_in_line = !piece.ends_with('\n');
        Ok(out.text(piece)?)
    });
    if is_in_line {
        out.raw("\n")?;
    }
    out.flush()?;
    printed
}

fn print_last_line(
    trace: &Trace<'_>,
    outcome: RunOutcome,
    output: Option<&Value>,
    error: Option<&anyhow::Error>,
) -> Result<()> {
    let account = &trace.account;
    let head = encode(&LastLine {
        seq: trace.seq,
        r#type: "run.ended",
        session: trace.session,
        time_ms: host::now_ms(),
        outcome,
        exit_status: error.map_or(0, exit_status),
        error: error.map(|error| format!("{error:#}")),
        output,
        denied: account.denied,
        denials: &account.denials,
        steps: account.steps,
        usage: account.usage,
        cost: account.usage.cost_micros as f64 / 1e6,
    })?;
    let mut out = Out::new();
    out.raw(&head[..head.len() - 1])?;
    out.raw(",\"text\":\"")?;
    let printed = each_piece(&mut out, trace, |out, piece| {
        let quoted = encode(piece)?;
        Ok(out.raw(&quoted[1..quoted.len() - 1])?)
    });
    // The line is JSON even if its text could not all be read.
    out.raw("\"}\n")?;
    out.flush()?;
    printed
}

/// The last reply is never held whole, since it may be 64 MB.
fn each_piece(out: &mut Out, trace: &Trace<'_>, mut write: impl FnMut(&mut Out, &str) -> Result<()>) -> Result<()> {
    let Some(reader) = trace.reader else { return Ok(()) };
    let Reply { texts, .. } = &trace.account.reply;
    let mut printer = Printer::new(out, reader);
    for (before, text) in texts {
        if !before.is_empty() {
            write(printer.out, before)?;
        }
        printer.pieces(*text, 0, &mut write)?;
    }
    printer.finish()
}
