//! The row of keys at the bottom of the board and of a review.

use crate::terminal::row::Row;
use crate::terminal::style::Ink;

/// Each hint is a key and what it does. Those at the end of `left` are left out until the rest fit.
pub(super) fn hint_row(mut left: Vec<(&str, &str)>, right: &[(&str, &str)], width: usize) -> Row {
    let right = joined(right);
    while left.len() > 1 && joined(&left).width() + right.width() + 5 > width {
        left.pop();
    }
    Row::of("  ", Ink::Plain).then(&joined(&left)).against(&right, width.saturating_sub(1))
}

fn joined(hints: &[(&str, &str)]) -> Row {
    let mut row = Row::default();
    for (key, does) in hints {
        if !row.text().is_empty() {
            row.push(" · ", Ink::Faint);
        }
        row = row.and(key, Ink::Plain).and(" ", Ink::Plain).and(does, Ink::Quiet);
    }
    row
}
