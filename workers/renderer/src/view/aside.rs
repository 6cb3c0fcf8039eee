//! A side question and its answer, between the transcript and the input.

use crate::app::App;
use crate::terminal::row::{Link, Row};
use crate::terminal::style::Ink;
use crate::text::{self, Look, Passage};
use domain::text::{dollars, head, one_line};
use domain::{TextId, TextRef};
use keymap::Command;

/// The answer is laid out for each frame. A model that is told to be brief writes a fraction of this.
const SHOWN_BYTES_MAX: usize = 16 << 10;

/// The question above the answer, and the keys below it.
const FRAME_ROWS: usize = 2;

const GUTTER: &str = "│ ";

#[derive(Default)]
pub(super) struct Shown {
    pub(super) rows: Vec<Row>,
    pub(super) pages: usize,
}

/// `room` is the number of rows that it shares with the transcript.
pub(super) fn draw(app: &App, width: usize, room: usize) -> Shown {
    let Some(aside) = app.aside().filter(|_| app.panel().is_none()) else { return Shown::default() };
    let gutter = || Row::of(GUTTER, Ink::Accent);
    let mut rows =
        vec![gutter().and("btw ", Ink::Accent.bold()).and(&one_line(aside.question(), 4 * width), Ink::Plain)];
    let mut remarks = Vec::new();
    let mut pages = 1;
    if let Some(answer) = aside.answer() {
        // What waits for approval needs the room more.
        let share = if app.question().is_some() { room / 3 } else { room * 2 / 3 };
        let height = share.saturating_sub(FRAME_ROWS).max(1);
        let all = answer_rows(&answer.text, width.saturating_sub(gutter().width() + 1).max(1));
        pages = all.len().div_ceil(height).max(1);
        let page = aside.page().min(pages - 1);
        rows.extend(all.iter().skip(page * height).take(height).map(|row| gutter().then(row)));
        if pages > 1 {
            let hint = |command| app.settings().hint(command);
            remarks.push(format!("{}/{pages}: {}, {}", page + 1, hint(Command::PageUp), hint(Command::PageDown)));
        }
        if answer.cost_micros > 0 {
            remarks.push(dollars(answer.cost_micros));
        }
        remarks.push("not in the conversation".into());
    } else {
        remarks.push("asking…".into());
    }
    remarks.push("esc closes".into());
    rows.push(gutter().and(&remarks.join(" · "), Ink::Quiet));
    rows.truncate(room);
    Shown { rows, pages }
}

fn answer_rows(answer: &str, width: usize) -> Vec<Row> {
    let shown = head(answer.trim(), SHOWN_BYTES_MAX);
    let of = TextRef { id: TextId(0), bytes: shown.len() as u64 };
    let passage = Passage { of, offset: 0, text: shown.into(), fences: Default::default() };
    let mut rows = text::rows(&passage, &Look::Answer, width);
    // The heading of a code block offers to copy it, which only works for a text that is stored.
    rows.retain(|row| !(matches!(row.link, Link::Code(..)) && row.text().trim_end().ends_with("  copy")));
    if shown.len() < answer.trim().len() {
        rows.push(Row::of("The rest is too long to show here. Ask it as a prompt.", Ink::Warning));
    }
    rows
}
