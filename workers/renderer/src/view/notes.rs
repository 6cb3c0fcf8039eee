//! What stands between the transcript and the input: anything that is wrong or slow, a loop, and queued prompts.

use crate::app::App;
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use crate::text::beside;
use crate::transcript::reader::Reader;
use crate::transcript::window::Want;
use domain::text::{counted, one_line, span};
use domain::{MessageState, PromptKind};
use keymap::Command;
use std::time::Duration;

const QUEUED_ROWS_MAX: usize = 3;

/// A model that has been silent for this long makes the user wonder.
const QUIET_MODEL_MS: u64 = 3000;

/// Keys that have not been echoed for this long do too.
const SLOW_CHANGE_MS: u64 = 300;

pub(super) struct Notes {
    pub(super) rows: Vec<Row>,
    /// The text of a queued prompt, which has no row until it has been fetched.
    pub(super) want: Option<Want>,
}

pub(super) fn notes(app: &App, reader: &mut Reader, width: usize) -> Notes {
    let mut notes = Notes { rows: vec![Row::default()], want: None };
    let info = app.info();
    if let Some(notice) = app.notice() {
        notes.say(&notice.text, notice.ink, width);
    }
    if let Some(trouble) = app.connection().trouble() {
        notes.say(trouble, Ink::Bad, width);
    }
    if let Some(why) = &info.health.aside {
        let text = format!("Set aside, since {why}. `skein restart --session {}` brings it back.", info.id);
        notes.say(&text, Ink::Bad, width);
    }
    if let Some(text) = why_waiting(app) {
        notes.rows.push(Row::of(&text, Ink::Quiet));
    }
    if let Some(text) = loop_state(app) {
        notes.rows.push(Row::of(&text, Ink::Accent));
    }
    if app.is_plan_offered() {
        let here = app.settings().hint(Command::CarryOut);
        let as_task = app.settings().hint(Command::CarryOutAsTask);
        notes.say(&format!("{here} carries out this plan · {as_task} gives it to a new task"), Ink::Accent, width);
    }
    notes.list_prompts(app, reader, width);
    notes
}

impl Notes {
    fn say(&mut self, text: &str, ink: Ink, width: usize) {
        let margin = Row::of("  ", Ink::Plain);
        for line in text.lines() {
            self.rows.extend(beside(&margin, &Row::of(line, ink), width));
        }
    }

    /// The prompts that wait for their turn, and those that wait to be accepted.
    fn list_prompts(&mut self, app: &App, reader: &mut Reader, width: usize) {
        let row = |label: &str, kind: PromptKind, text: &str| {
            let label = Row::of(&format!("  {label}: "), Ink::Quiet);
            label.and(kind.mark(), Ink::Plain).and(&one_line(text, 4 * width), Ink::Plain)
        };
        let queue = &app.info().queue;
        let waiting = if app.info().has_work() { "queued" } else { "held until your next prompt" };
        for queued in queue.iter().take(QUEUED_ROWS_MAX) {
            let label = if queued.kind == PromptKind::Steer { "at the next step" } else { waiting };
            match reader.page(queued.text, 0) {
                Ok((start, _)) => self.rows.push(row(label, queued.kind, &String::from_utf8_lossy(start))),
                Err(want) => self.want = self.want.or(Some(want)),
            }
        }
        if queue.len() > QUEUED_ROWS_MAX {
            self.rows.push(row(waiting, PromptKind::Say, &format!("{} more", queue.len() - QUEUED_ROWS_MAX)));
        }
        for prompt in app.outbox().prompts() {
            self.rows.push(row("sending", prompt.kind, &prompt.text));
        }
        if !queue.is_empty() {
            let steer = app.settings().hint(Command::Steer);
            let hint = format!("  up takes the last one back · {steer} sends a prompt into the running turn");
            self.rows.push(Row::of(&hint, Ink::Faint));
        }
    }
}

fn loop_state(app: &App) -> Option<String> {
    let state = app.info().looping.as_ref()?;
    let doing = if state.is_paused {
        "paused · /loop resume".into()
    } else if app.info().turn.is_some() {
        "running · /loop pause".into()
    } else {
        let minutes = state.next_at_ms.saturating_sub(app.now_ms()).div_ceil(60_000);
        format!("next round within {} · /loop pause", span(Duration::from_secs(minutes * 60)))
    };
    Some(format!("  Loop: {} done, {doing}, /loop stop", counted(state.rounds, "round")))
}

/// Why nothing is happening, once that has lasted long enough to wonder.
fn why_waiting(app: &App) -> Option<String> {
    let now_ms = app.now_ms();
    let seconds = |ms: u64| span(Duration::from_secs(ms.div_ceil(1000)));
    if app.changing_for_ms().is_some_and(|ms| ms >= SLOW_CHANGE_MS) {
        return Some("  Making the change · what you type applies after it".into());
    }
    let cancel = app.settings().hint(Command::Interrupt);
    let retry_at_ms = app.info().turn.as_ref().and_then(|turn| turn.steps.retry_at_ms);
    if let Some(at_ms) = retry_at_ms.filter(|at_ms| *at_ms > now_ms) {
        return Some(format!("  Trying again in {} · {cancel} cancels", seconds(at_ms - now_ms)));
    }
    if let Some(what) = app.connection().waiting_for() {
        return Some(format!("  Waiting for {what} · {cancel} cancels"));
    }
    let is_streaming = app.transcript().window().latest().is_some_and(|latest| latest.state == MessageState::Streaming);
    let quiet_ms = app.connection().quiet_for_ms(now_ms);
    (is_streaming && quiet_ms >= QUIET_MODEL_MS).then(|| format!("  Waiting for the model · {}", seconds(quiet_ms)))
}
