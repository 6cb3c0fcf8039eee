//! The bottom of the board: what is wrong, what is being asked, and the keys that matter now.

use crate::app::board::action::Action;
use crate::app::board::roster::{Status, label};
use crate::app::board::{Board, Focus, Lower, Typing, spawn};
use crate::app::{App, BoardDrawn};
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use crate::text::{beside, output_rows};
use crate::view::caption::approval_question;
use crate::view::hints::hint_row;
use crate::view::pane::Pane;
use domain::{MergeOutcome, SessionId, Tool, ToolState};
use keymap::Command;
use proto::front::Standing;

/// A key, and what it does.
type Hint = (&'static str, &'static str);

/// At most `rows_max` rows. A notice has the first claim to them.
pub(super) fn notes(app: &App, board: &Board, width: usize, rows_max: usize) -> Vec<Row> {
    let say = |text: &str, ink| -> Vec<Row> {
        let margin = Row::of("  ", Ink::Plain);
        text.lines().flat_map(|line| beside(&margin, &Row::of(line, ink), width.saturating_sub(1))).collect()
    };
    let mut urgent = app.notice().map(|notice| say(&notice.text, notice.ink)).unwrap_or_default();
    let trouble = board.connection().trouble().or(board.preview().and_then(|preview| preview.connection().trouble()));
    urgent.extend(trouble.map(|trouble| say(trouble, Ink::Bad)).unwrap_or_default());
    urgent.truncate(rows_max);

    let room = rows_max - urgent.len();
    let failed_merge =
        board.selected().filter(|row| Status::of(row).is_failed_merge()).and_then(|row| row.merge.as_ref());
    let asking = board.preview().and_then(|preview| preview.asking());
    let mut rows = match (failed_merge, asking) {
        _ if matches!(board.focus(), Focus::Typing(Typing::Spawn, _)) => say(spawn::USAGE, Ink::Quiet),
        _ if !matches!(board.lower(), Lower::Transcript) => Vec::new(),
        (Some(MergeOutcome::Conflict { files }), _) => {
            say(&format!("Not merged: it conflicts in {}.", files.join(", ")), Ink::Bad)
        }
        (Some(MergeOutcome::CheckFailed { command, output }), _) => {
            let mut rows = say(&format!("Not merged: `{command}` failed."), Ink::Bad);
            let output = output_rows(output.trim_end(), 0, width.saturating_sub(1));
            let skipped = (rows.len() + output.len()).saturating_sub(room);
            rows.extend(output.into_iter().skip(skipped));
            rows
        }
        (_, Some((_, Tool { state: ToolState::Asking { always, .. }, .. }))) if !always.is_empty() => {
            let rules: Vec<_> = always.iter().map(|rule| rule.to_string()).collect();
            say(&format!("a always allows {}", rules.join(", ")), Ink::Quiet)
        }
        _ => Vec::new(),
    };
    rows.truncate(room);
    rows.extend(urgent);
    if (1..rows_max).contains(&rows.len()) {
        rows.insert(0, Row::default());
    }
    rows
}

/// The words in the last rule, and that rule's ink.
pub(super) fn caption(board: &Board, pane: &Pane, drawn: &BoardDrawn) -> (Row, Ink) {
    let name = |session: &SessionId| board.roster().get(session).map_or("a task that has gone", label);
    let title = |text: String| (Row::of(&text, Ink::Accent.bold()), Ink::Faint);
    let asking = board.preview().and_then(|preview| preview.asking());
    match (board.focus(), asking) {
        (Focus::Typing(Typing::Spawn, _), _) => title("New task".into()),
        (Focus::Typing(Typing::Steer(session), _), _) => title(format!("Say to {}", name(session))),
        (Focus::Typing(Typing::Answer(session, _), _), Some((_, tool))) if !tool.wants_words() => {
            title(format!("Deny {}, and say why if you like", name(session)))
        }
        (Focus::Typing(Typing::Answer(session, _), _), _) => title(format!("Answer {}", name(session))),
        (Focus::Confirming(action), _) => {
            let name = action.session().map_or("", name);
            let (question, ink) = match action {
                Action::Merge(_) => (format!("Merge {name}?"), Ink::Warning),
                Action::Drop(_) => (format!("Drop {name} and its worktree?"), Ink::Warning),
                Action::DropByForce(_) => (format!("Drop {name} anyway, with any work that is not merged?"), Ink::Bad),
                _ => (format!("Cancel the work of {name}?"), Ink::Warning),
            };
            (Row::of(&question, ink.bold()), ink)
        }
        (Focus::List, Some((question, tool))) if drawn.question_offered == Some(question) => {
            let offer = if tool.wants_words() {
                Row::of("It asks you this", Ink::Warning.bold()).and("  s to answer", Ink::Plain)
            } else {
                Row::of(approval_question(tool), Ink::Warning.bold()).and("  y or n", Ink::Plain)
            };
            let unseen = match pane.rows().first() {
                Some((at, _)) if at.is_in(question) => " · It begins above: space or pgup",
                _ if !pane.follows_end() => " · It goes on below: pgdn",
                _ => "",
            };
            (offer.and(unseen, Ink::Warning), Ink::Warning)
        }
        (Focus::List, _) => (Row::default(), Ink::Faint),
    }
}

pub(super) fn footer(app: &App, board: &Board, width: usize) -> Row {
    let send = app.settings().hint(Command::Send);
    let leave = match app.settings().standing() {
        Standing::UnderBoard if !board.is_list_folded() => ("q", "quit"),
        _ => ("esc", "back"),
    };
    let (left, right) = match board.focus() {
        Focus::Typing(..) => (vec![(send.as_str(), "send"), ("esc", "cancel")], Vec::new()),
        Focus::Confirming(Action::DropByForce(_)) => (vec![("F", "drop it"), ("esc", "keep it")], Vec::new()),
        Focus::Confirming(_) => (vec![("enter", "yes"), ("esc", "no")], Vec::new()),
        Focus::List => (hints_for_selection(board), vec![("?", "keys"), leave]),
    };
    hint_row(left, &right, width)
}

fn hints_for_selection(board: &Board) -> Vec<Hint> {
    const OPEN: Hint = ("enter", "open");
    const DIFF: Hint = ("d", "diff");
    const NEW: Hint = ("t", "new task");
    const STEER: Hint = ("s", "steer");
    const CANCEL: Hint = ("c", "cancel");
    const DROP: Hint = ("x", "drop");
    let Some(row) = board.selected() else { return vec![NEW] };
    let is_task = row.name.is_some();
    match Status::of(row) {
        Status::Waiting => vec![OPEN, ("tab", "next"), DIFF, CANCEL, NEW],
        Status::Conflict | Status::CheckFailed => vec![("h", "hand back"), OPEN, DIFF, ("m", "merge"), DROP, NEW],
        Status::Running | Status::Queued => vec![OPEN, STEER, DIFF, ("p", "pause"), CANCEL, NEW],
        Status::Paused | Status::Interrupted => vec![("p", "resume"), OPEN, STEER, DIFF, CANCEL, NEW],
        Status::Merged => vec![DROP, OPEN, DIFF, NEW],
        Status::Done if is_task && row.branch.is_some() => vec![("m", "merge"), OPEN, DIFF, STEER, DROP, NEW],
        Status::Done | Status::Failed if is_task => vec![OPEN, DIFF, STEER, DROP, NEW],
        Status::Done | Status::Failed => vec![OPEN, DIFF, NEW],
    }
}
