//! The list in which earlier prompts are searched.

use crate::input::menu::{Choice, Item, Menu};
use domain::PromptId;
use domain::text::{counted, matches, one_line};

/// More than anyone scrolls through; past that they type another word.
const MATCHES_MAX: usize = 100;

/// A row of a wide screen.
const LABEL_BYTES_MAX: usize = 200;

/// A match further in than this might be off a narrow screen, so its row begins shortly before it.
const LEAD_BYTES_MAX: usize = 40;

pub(super) fn item((id, text): (PromptId, String)) -> Item {
    Item::new("", Choice::Recall(id, text.into()))
}

/// The prompts that have all the words, in any case, and the newest first.
pub(super) fn matching(prompts: &[Item], typed: &str) -> Menu {
    let row = |item: &Item| {
        let Choice::Recall(_, text) = &item.choice else { return None };
        let found: Option<Vec<_>> = typed.split_whitespace().map(|word| matches(text, word).next()).collect();
        let label = match found?.first() {
            Some(first) if first.start > LEAD_BYTES_MAX => {
                let start = text.floor_char_boundary(first.start - LEAD_BYTES_MAX / 2);
                format!("…{}", one_line(&text[start..], LABEL_BYTES_MAX))
            }
            _ => one_line(text, LABEL_BYTES_MAX),
        };
        let lines = text.lines().count();
        let aside = if lines > 1 { counted(lines, "line") } else { String::new() };
        Some(Item { label, aside, ..item.clone() })
    };
    Menu::new(prompts.iter().filter_map(row).take(MATCHES_MAX).collect())
}
