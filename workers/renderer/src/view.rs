//! Drawing: the transcript, then whatever needs the user's eye, the input and the footer.

use crate::app::{App, PALETTE};
use crate::blocks::Look;
use crate::layout::{MARGIN, Row, rows_of};
use crate::wrap::exact;
use proto::text::one_line;
use proto::{Api, Approval, SessionStatus};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

const INPUT_ROWS_MAX: usize = 8;
const QUEUED_ROWS_MAX: usize = 3;
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];

const QUIET: Style = Style::new().dim();
const ACCENT: Style = Style::new().fg(Color::Cyan);
const ALERT: Style = Style::new().fg(Color::Yellow).bold();

/// The mark in the margin, and the style. Only the terminal's own colours are used, so any theme suits.
fn dress(look: Look) -> (&'static str, Style) {
    match look {
        Look::Prompt => ("┃", ACCENT.bold()),
        Look::Answer => ("", Style::new()),
        Look::Reasoning => ("┊", QUIET.italic()),
        Look::Call => ("", Style::new().fg(Color::Magenta)),
        Look::Output => ("│", QUIET),
        Look::Command | Look::Change => ("│", Style::new().bold()),
        Look::Added => ("│", Style::new().fg(Color::Green)),
        Look::Removed => ("│", Style::new().fg(Color::Red)),
        Look::Quiet => ("", QUIET),
        Look::Error => ("!", Style::new().fg(Color::Red)),
    }
}

fn put(buffer: &mut Buffer, area: Rect, x: usize, text: &str, style: Style) {
    if x < area.width.into() && area.height > 0 {
        buffer.set_stringn(area.x + x as u16, area.y, text, usize::from(area.width) - x, style);
    }
}

fn put_rows(buffer: &mut Buffer, area: Rect, rows: &[Row]) {
    for (row, line) in rows.iter().zip(area.rows()) {
        let (mark, style) = dress(row.look);
        put(buffer, line, 0, mark, style);
        put(buffer, line, MARGIN, &row.text, style);
    }
}

/// Draws a frame, and says where the cursor goes. `beat` turns the spinner.
pub(crate) fn draw(app: &mut App, buffer: &mut Buffer, beat: usize) -> Option<Position> {
    let width = usize::from(buffer.area.width);
    let notes = notes(app, width);
    let input_rows = app.editor.height(width.saturating_sub(MARGIN), INPUT_ROWS_MAX);
    let palette_rows = if app.palette.is_some() { PALETTE.len() + 1 } else { 0 };
    let below = [notes.len(), palette_rows, 1, input_rows, 1].map(|rows| Constraint::Length(rows as u16));
    let [transcript, notes_area, palette, rule, input, footer] =
        Layout::vertical([Constraint::Fill(1)].into_iter().chain(below)).areas(buffer.area);

    let is_new = app.connected && app.window.info.messages == 0;
    let greeting: Vec<_> = app
        .attachment
        .greeting
        .iter()
        .filter(|_| is_new)
        .flat_map(|line| rows_of(&format!("{line}\n"), Look::Answer, width))
        .collect();
    let rows = app.transcript(width, transcript.height.into());
    put_rows(buffer, transcript, if is_new { &greeting } else { rows });
    put_rows(buffer, notes_area, &notes);
    for ((index, (_, name, key)), line) in PALETTE.iter().enumerate().zip(palette.rows().skip(1)) {
        let style = if app.palette == Some(index) { ACCENT.reversed() } else { Style::new() };
        put(buffer, line, MARGIN, &format!(" {key:<10} {name:<48}"), style);
    }
    put(buffer, rule, 0, &"─".repeat(width), QUIET);
    match &question(app) {
        Some(question) => put(buffer, rule, 1, question, ALERT),
        None if app.top.is_some() => put(buffer, rule, 1, " more below: ctrl+end ", ACCENT),
        None => {}
    }
    app.shown_question = app.question();
    draw_footer(app, buffer, footer, beat);
    draw_input(app, buffer, input)
}

fn question(app: &App) -> Option<String> {
    app.question()?;
    let (_, tool) = app.window.latest.as_ref()?.asking()?;
    let (verb, alt) = (
        if tool.name == "bash" { "Run this command" } else { "Make this change" },
        if app.editor.is_empty() { "" } else { "alt+" },
    );
    Some(format!(" {verb}?  {alt}y allow · {alt}n deny "))
}

/// What stands between the transcript and the input: queued prompts, and anything that is wrong.
fn notes(app: &mut App, width: usize) -> Vec<Row> {
    let (mut rows, info) = (vec![Row { text: String::new(), look: Look::Quiet }], &app.window.info);
    let (queue, label) = (info.queue.clone(), if info.has_work() { "queued" } else { "held until your next prompt" });
    let mut note = |label: &str, text: &str| {
        rows.push(Row { text: format!("{label}: {}", one_line(text, width)), look: Look::Quiet })
    };
    for queued in queue.iter().take(QUEUED_ROWS_MAX) {
        match app.window.page(queued.text, 0) {
            Ok(start) => note(label, &String::from_utf8_lossy(start)),
            Err(want) => app.want(want),
        }
    }
    if queue.len() > QUEUED_ROWS_MAX {
        note(label, &format!("{} more", queue.len() - QUEUED_ROWS_MAX));
    }
    app.outbox.iter().for_each(|(_, text)| note("sending", text));
    let info = &app.window.info;
    let aside = info
        .aside
        .as_ref()
        .map(|why| format!("Set aside, since {why}. `skein restart --session {}` brings it back.", info.id));
    let wrong = [app.notice.as_ref().or(aside.as_ref()), app.trouble.as_ref()];
    rows.extend(wrong.into_iter().flatten().flat_map(|text| rows_of(text, Look::Error, width)));
    rows
}

fn draw_input(app: &App, buffer: &mut Buffer, area: Rect) -> Option<Position> {
    put(buffer, area, 0, "›", ACCENT.bold());
    let [_, area] = Layout::horizontal([Constraint::Length(MARGIN as u16), Constraint::Fill(1)]).areas(area);
    if area.is_empty() {
        return None;
    }
    let editor = &app.editor.0;
    editor.render(area, buffer);
    // A paste may hold anything.
    for position in area.positions() {
        if buffer[position].symbol().chars().any(|c| proto::text::visible(c) != c) {
            buffer[position].set_char(char::REPLACEMENT_CHARACTER);
        }
    }
    let (cursor, (top, _)) = (editor.screen_cursor(), editor.scroll_offset());
    let within = |offset: usize, size: u16| offset.min(usize::from(size) - 1) as u16;
    Some(Position::new(
        area.x + within(cursor.col, area.width),
        area.y + within(cursor.row.saturating_sub(top.into()), area.height),
    ))
}

fn draw_footer(app: &App, buffer: &mut Buffer, area: Rect, beat: usize) {
    let (grant, spinner) = (&app.attachment.grant, SPINNER[beat % SPINNER.len()]);
    let keys = match (app.turn(), app.window.info.status) {
        (Some(_), SessionStatus::Waiting) => "esc interrupt · ctrl+p commands".into(),
        (Some(_), _) => format!("{spinner} esc interrupt · ctrl+p commands"),
        (None, _) => "ctrl+p commands".to_owned(),
    };
    let model =
        if grant.model.api == Api::Demo { "offline demo model (a fixed script)".into() } else { grant.model.name() };
    let project = grant.directory.rsplit('/').next().unwrap_or_default();
    let mode = if grant.approval == Approval::Allow { " · --yes" } else { "" };
    let state = if app.connected || app.window.info.seq == 0 { "" } else { "reconnecting · " };
    let x = usize::from(area.width).saturating_sub(keys.width() + 1);
    put(
        buffer,
        Rect { width: x.saturating_sub(2) as u16, ..area },
        MARGIN,
        &exact(&format!("{state}{model}{mode} · {project}")),
        QUIET,
    );
    put(buffer, area, x, &keys, QUIET);
}
