//! The last row: the model and some figures on the left, and the keys that matter now on the right.

use crate::app::{App, need_you};
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use domain::{Api, Mode};
use keymap::Command;
use proto::front::Standing;

/// From here on, the share of the context that is used is shown as a warning.
const FULL_CONTEXT_PERCENT: u64 = 80;

/// With fewer cells than this, a model's name cannot be told from another's.
const NAME_CELLS_MIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    WithoutTokens,
    WithoutMemory,
}

pub(super) fn footer(app: &App, width: usize, spinner: &str) -> Row {
    if let Some(panel) = app.panel() {
        return Row::of("  ", Ink::Plain).and(panel.keys(), Ink::Quiet);
    }
    let keys = keys(app);
    let model = app.settings().grant().model_in_use(&app.info().context);
    let name = if model.api == Api::Demo { "offline demo model".into() } else { model.name() };
    let short_name = name.rsplit('/').next().unwrap_or_default();
    // The count of tokens gives way first, then the model's provider, the end of its name, and the memory.
    // The approval mode stays, since it says what may run unasked.
    let mode = approval_mode(app);
    let left_width = width.saturating_sub(keys.width() + mode.width() + 3);
    let room_beside = |figures: &Row| left_width.saturating_sub(figures.width() + 2);
    let mut figures = figures(app, Detail::Full);
    if room_beside(&figures) < name.len() {
        figures = self::figures(app, Detail::WithoutTokens);
    }
    if room_beside(&figures) < short_name.len().min(NAME_CELLS_MIN) {
        figures = self::figures(app, Detail::WithoutMemory);
    }
    let room = room_beside(&figures);
    let name = Row::of(if name.len() > room { short_name } else { &name }, Ink::Quiet);
    let left = Row::of(if app.is_working() { spinner } else { " " }, Ink::Accent).and(" ", Ink::Plain);
    let left = left.then(&name.clipped(room.max(NAME_CELLS_MIN))).then(&figures);
    left.clipped(left_width).then(&mode).against(&keys, width.saturating_sub(1))
}

fn keys(app: &App) -> Row {
    let key = |command, does: &str| Row::of(&app.settings().hint(command), Ink::Plain).and(does, Ink::Quiet);
    let first = if app.turn().is_some() {
        key(Command::Interrupt, " interrupt · ")
    } else if app.transcript().place().selected.is_some() {
        key(Command::Open, " open · ").then(&key(Command::Copy, " copy · "))
    } else {
        Row::default()
    };
    // The way to the board takes the place of the way to the commands, since a narrow screen has no room for both.
    match app.others_waiting() {
        0 if app.settings().standing() == Standing::Visited => first.then(&key(Command::Board, " board")),
        0 => first.then(&key(Command::Palette, " commands")),
        count => first.then(&key(Command::Board, " ")).and(&need_you(count), Ink::Warning.bold()),
    }
}

fn figures(app: &App, detail: Detail) -> Row {
    let settings = app.settings();
    let info = app.info();
    let model = settings.grant().model_in_use(&info.context);
    let mut figures: Vec<(String, Ink)> = Vec::new();
    if model != settings.model() {
        figures.push(("fallback".into(), Ink::Warning));
    }
    if !app.connection().is_open() && info.seq > 0 {
        figures.push(("reconnecting".into(), Ink::Warning));
    }
    if settings.agent() != "build" {
        figures.push((settings.agent().into(), Ink::Accent));
    }
    if let Some(effort) = model.effort {
        figures.push((effort.name().into(), Ink::Quiet));
    }
    if detail == Detail::Full && info.context.tokens > 0 {
        figures.push((format!("{} tokens", crate::text::figures::tokens(info.context.tokens)), Ink::Quiet));
    }
    let percent = info.context.tokens.saturating_mul(100) / app.context_limit().max(1);
    figures
        .push((format!("{percent}% context"), if percent >= FULL_CONTEXT_PERCENT { Ink::Warning } else { Ink::Quiet }));
    if info.totals.spent.cost_micros > 0 {
        figures.push((domain::text::dollars(info.totals.spent.cost_micros), Ink::Quiet));
    }
    if let Some(bytes) = app.tree_bytes().filter(|_| detail != Detail::WithoutMemory) {
        figures.push((format!("{} MB", bytes.div_ceil(1 << 20)), Ink::Quiet));
    }
    joined(figures)
}

fn approval_mode(app: &App) -> Row {
    let settings = app.settings();
    let mut figures: Vec<(String, Ink)> = Vec::new();
    match settings.mode() {
        Mode::Ask => figures.push((settings.mode().name().into(), Ink::Quiet)),
        Mode::Edits | Mode::Auto => figures.push((settings.mode().name().into(), Ink::Accent)),
        Mode::Yes => figures.push(("--yes".into(), Ink::Warning)),
    }
    if settings.grant().profile.needs_sandbox && settings.mode() != Mode::Auto {
        figures.push(("sandbox".into(), Ink::Accent));
    }
    joined(figures)
}

fn joined(figures: Vec<(String, Ink)>) -> Row {
    figures.into_iter().fold(Row::default(), |row, (text, ink)| row.and(" · ", Ink::Faint).and(&text, ink))
}
