//! The line above the input, which says what typing there will do.

use super::pane::Pane;
use crate::app::App;
use crate::input::editor::Shown;
use crate::input::vim;
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use crate::text::beside;
use domain::text::size;
use domain::{Mode, Tool, ToolState};
use keymap::Command;

/// A longer draft is no answer, so the keys that answer past it are named.
const ANSWER_BYTES_MAX: usize = "yes".len();

/// How far this frame goes in putting the first question that waits to the user.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asking {
    Unseen,
    /// It can be read, but not yet answered.
    InView,
    Offered,
}

/// The caption, and the ink of the rules around the input.
pub(super) fn caption(app: &App, pane: &Pane, asking: Asking, input: &Shown) -> (Row, Ink) {
    if let Some(panel) = app.panel() {
        let count = app.match_count().map(|count| format!(" · {count}")).unwrap_or_default();
        return (Row::of(&panel.title(), Ink::Accent.bold()).and(&count, Ink::Plain), Ink::Faint);
    }
    let bottom = app.settings().hint(Command::Bottom);
    let draft = app.input().text();
    match app.asking() {
        Some(tool) if asking == Asking::Offered => (offer(app, pane, tool), Ink::Warning),
        Some(tool) if asking == Asking::InView => {
            let next = Row::of("Next", Ink::Warning.bold()).and(&others_waiting(app), Ink::Warning);
            (next.and(" · ", Ink::Quiet).and(&tool.summary, Ink::Quiet), Ink::Warning)
        }
        Some(_) if !pane.follows_end() => {
            let text = match app.questions_waiting() {
                1 => format!("An approval waits below: {bottom}"),
                count => format!("{count} approvals wait below: {bottom}"),
            };
            (Row::of(&text, Ink::Warning), Ink::Warning)
        }
        _ if !pane.follows_end() => {
            let figures = super::bearings::turn_figures(app);
            let between = if figures.text().is_empty() { "" } else { " · " };
            (Row::of(&format!("more below: {bottom}{between}"), Ink::Quiet).then(&figures), Ink::Faint)
        }
        _ if draft.starts_with('!') => (Row::of("shell", Ink::Warning), Ink::Faint),
        _ if !app.input().folds().is_empty() => {
            (Row::of(&format!("{} unfolds", app.settings().hint(Command::Unfold)), Ink::Quiet), Ink::Faint)
        }
        _ if input.is_cut => (Row::of(&size(draft.len() as u64), Ink::Quiet), Ink::Faint),
        _ => (super::bearings::turn_figures(app), Ink::Faint),
    }
}

/// Puts vim's mode, and the keys of an unfinished order, before the caption.
pub(super) fn with_vim_mode(app: &App, caption: Row) -> Row {
    let Some(vim) = app.vim() else { return caption };
    let mode = match vim.mode() {
        vim::Mode::Insert => Row::of("INSERT", Ink::Quiet),
        vim::Mode::Normal => Row::of(format!("NORMAL {}", vim.pending()).trim_end(), Ink::Accent.bold()),
    };
    if caption.text().is_empty() { mode } else { mode.and(" · ", Ink::Quiet).then(&caption) }
}

fn others_waiting(app: &App) -> String {
    match app.questions_waiting().saturating_sub(1) {
        0 => String::new(),
        1 => " · 1 more waits".into(),
        count => format!(" · {count} more wait"),
    }
}

pub(super) fn approval_question(tool: &Tool) -> &'static str {
    match &*tool.name {
        _ if tool.state.is_asking_for_host() => "Allow this connection?",
        "bash" => "Run this command?",
        "edit" | "write" | "apply_patch" => "Make this change?",
        _ => "Allow this?",
    }
}

fn offer(app: &App, pane: &Pane, tool: &Tool) -> Row {
    let hint = |command| app.settings().hint(command);
    let others = others_waiting(app);
    if tool.wants_words() {
        return Row::of("Type your answer, or a number", Ink::Warning.bold()).and(&others, Ink::Warning);
    }
    let keys = if app.input().text().len() > ANSWER_BYTES_MAX {
        format!("  {} or {}", hint(Command::Allow), hint(Command::Deny))
    } else {
        format!("  y or n, then {}", hint(Command::Send))
    };
    let begins_above = pane.rows().first().zip(app.question()).is_some_and(|((at, _), question)| at.is_in(question));
    let unseen = if begins_above {
        format!(" · It begins above: {}", hint(Command::PageUp))
    } else if !pane.follows_end() {
        format!(" · It goes on below: {}", hint(Command::PageDown))
    } else {
        String::new()
    };
    Row::of(approval_question(tool), Ink::Warning.bold())
        .and(&keys, Ink::Plain)
        .and(&unseen, Ink::Warning)
        .and(&others, Ink::Warning)
        .and(" · ", Ink::Quiet)
        .and(&tool.summary, Ink::Quiet)
}

/// The answers to an approval that its caption has no room for.
pub(super) fn other_answers(app: &App, width: usize) -> Vec<Row> {
    let Some(Tool { state: ToolState::Asking { always, .. }, .. }) = app.asking().filter(|tool| !tool.wants_words())
    else {
        return Vec::new();
    };
    let rules = always.iter().map(|rule| rule.to_string()).collect::<Vec<_>>().join(", ");
    let always = if always.is_empty() { String::new() } else { format!("a always allows {rules} · ") };
    let mut lines = vec![format!("{always}n and some words says why not")];
    if app.is_at_first_question() && app.settings().mode() == Mode::Ask {
        let key = app.settings().hint(Command::Approval);
        lines.push(format!("{key} offers auto mode, in which edits and sandboxed commands run unasked"));
    }
    let margin = Row::of("  ", Ink::Plain);
    lines.iter().flat_map(|line| beside(&margin, &Row::of(line, Ink::Quiet), width)).collect()
}
