//! Where the user is and how the work is going. The rules around the input carry most of it, so that it takes no rows.
//!
//! Invariant: nothing here changes with time alone unless a spinner is turning anyway.

use crate::app::{App, need_you};
use crate::terminal::row::{Link, Row};
use crate::terminal::style::Ink;
use crate::text::figures::{elapsed, taken, time_of_day, tokens};
use crate::transcript::position::Position;
use domain::MessageState;
use domain::text::counted;
use proto::bearings::{ListedStep, StepState};

/// For a reply that is still streaming, whose tokens have not been counted.
const BYTES_PER_TOKEN: u64 = 4;

/// A rate over less time than this is noise, and a call that is quicker needs no clock.
const MEASURED_MS_MIN: u64 = 1000;

/// The pinned steps take at most this many rows, and a fifth of the screen.
const STEP_ROWS_MAX: usize = 8;

fn project(app: &App) -> &str {
    let folder = app.settings().directory().rsplit('/').next().unwrap_or_default();
    app.info().task.as_ref().map_or(folder, |task| &task.name)
}

/// The state comes first, since a tab shows only the start.
pub(crate) fn terminal_title(app: &App) -> String {
    if app.board().is_some() {
        return "Board · skein".into();
    }
    let state = match app.others_waiting() {
        _ if app.question().is_some() => "? ".into(),
        count @ 1.. => format!("{} · ", need_you(count)),
        0 if app.is_working() => "● ".into(),
        0 => String::new(),
    };
    let title = &app.info().title;
    format!("{state}{} · {}", if title.is_empty() { "skein" } else { title }, project(app))
}

/// The rule under the input: the session's title on the left, and the project and its branch on the right.
pub(super) fn place_rule(app: &App, ink: Ink, width: usize) -> Row {
    let mut place = Row::of(project(app), Ink::Quiet);
    if let Some(branch) = &app.bearings().branch {
        place = place.and(" · ", Ink::Faint).and(branch, Ink::Accent);
    }
    let title = Row::of(&app.info().title, Ink::Quiet);
    let room = width.saturating_sub("─  ─  ─".chars().count());
    let place = place.clipped(room - title.width().min(room / 2));
    let title = title.clipped(room - place.width());
    let place = Row::of(" ", ink).then(&place).and(" ─", ink);
    super::rule(title, ink, width.saturating_sub(place.width())).then(&place)
}

/// The time and the tokens of the turn that is running, or of the last.
pub(super) fn turn_figures(app: &App) -> Row {
    let meter = &app.bearings().meter;
    let mut output_tokens = meter.output_tokens;
    let mut replying_ms = meter.replying_ms;
    let mut about = "";
    let mut row = match (&app.info().turn, meter.started_ms.zip(meter.ended_ms)) {
        (Some(turn), _) if app.is_working() => {
            let time = elapsed(app.now_ms().saturating_sub(turn.started_ms));
            Row::of("Working", Ink::Accent).and(&format!(" · {time}"), Ink::Quiet)
        }
        (None, Some((started_ms, ended_ms))) if app.turn().is_none() && app.info().reverted.is_none() => {
            let ended = time_of_day(app.local_ms(ended_ms), app.local_ms(app.now_ms()));
            Row::of(&format!("Took {} · ended {ended}", taken(ended_ms.saturating_sub(started_ms))), Ink::Quiet)
        }
        _ => return Row::default(),
    };
    let streaming = app.transcript().window().latest().filter(|latest| latest.state == MessageState::Streaming);
    if let Some((reply, started_ms)) = streaming.filter(|reply| reply.bytes() > 0).zip(meter.reply_started_ms) {
        output_tokens += reply.bytes() / BYTES_PER_TOKEN;
        replying_ms += app.now_ms().saturating_sub(started_ms);
        about = "~";
    }
    if output_tokens > 0 && meter.started_ms.is_some() {
        let noun = if output_tokens == 1 { "token" } else { "tokens" };
        row.push(&format!(" · {about}{} {noun} out", tokens(output_tokens)), Ink::Quiet);
    }
    if output_tokens > 0 && replying_ms >= MEASURED_MS_MIN {
        row.push(
            &format!(" · {about}{}/s", tokens((output_tokens * 1000 + replying_ms / 2) / replying_ms)),
            Ink::Quiet,
        );
    }
    row
}

/// The line of a call that is running, with how long it has run. Any other row stays as it is.
pub(super) fn with_call_time(app: &App, at: Position, row: Row, width: usize) -> Row {
    let is_newest = at.message + 1 == app.info().messages;
    let call = app.bearings().meter.calls.iter().find(|(part, _)| row.link == Link::Toggle(Some(*part)));
    match call.map(|(_, started_ms)| app.now_ms().saturating_sub(*started_ms)) {
        Some(ms @ MEASURED_MS_MIN..) if is_newest => {
            let time = Row::of(&format!(" · {}", elapsed(ms)), Ink::Quiet);
            row.clipped(width.saturating_sub(time.width() + 1)).then(&time)
        }
        _ => row,
    }
}

/// The list of steps while some are left to do, and the jobs that are running.
pub(super) fn pinned(app: &App, width: usize, height: usize) -> Vec<Row> {
    // A question needs the room, and a list that nobody is working on does not.
    let is_worked_on = app.is_working() && !app.bearings().steps_are_of_earlier_turn;
    let step_rows = if is_worked_on { (height / 5).min(STEP_ROWS_MAX) } else { 0 };
    let mut rows = steps(&app.bearings().steps, step_rows);
    let jobs = &app.info().background;
    if !jobs.is_empty() {
        let commands: Vec<_> = jobs.iter().map(|job| &*job.summary).collect();
        let count = Row::of(&format!("  {} running", counted(jobs.len(), "job")), Ink::Accent);
        let row = count.and(&format!(" · {}", commands.join(" · ")), Ink::Quiet);
        let hint = Row::of("/jobs", Ink::Plain).and(" lists them", Ink::Quiet);
        rows.push(row.against(&hint, width.saturating_sub(1)));
    }
    rows
}

/// A heading, and as many as `rows_max` steps around the current one. With none, the heading names that one.
fn steps(steps: &[ListedStep], rows_max: usize) -> Vec<Row> {
    let first = |state| steps.iter().position(|step| step.state == state);
    let Some(current) = first(StepState::InProgress).or(first(StepState::Pending)) else { return Vec::new() };
    let done = steps.iter().filter(|step| step.state == StepState::Done).count();
    let heading = Row::of("  Steps", Ink::Accent).and(&format!(" · {done} of {} done", steps.len()), Ink::Quiet);
    if rows_max < 2 {
        return vec![heading.and(" · ", Ink::Quiet).and(&steps[current].text, Ink::Plain)];
    }
    let top = current.saturating_sub(1).min(steps.len().saturating_sub(rows_max));
    let row = |step: &ListedStep| {
        let (mark, style) = match step.state {
            StepState::Pending => ("  [ ] ", Ink::Plain.into()),
            StepState::InProgress => ("  [>] ", Ink::Plain.bold()),
            StepState::Done => ("  [x] ", Ink::Quiet.into()),
            StepState::Cancelled => ("  [-] ", Ink::Faint.into()),
        };
        Row::of(mark, Ink::Quiet).and(&step.text, style)
    };
    std::iter::once(heading).chain(steps.iter().skip(top).take(rows_max).map(row)).collect()
}
