//! A list to choose from.

use crate::terminal::row::Row;
use crate::terminal::style::{Fill, Ink};
use domain::{PromptId, SessionId};
use keymap::Command;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use proto::front::Change;
use proto::revert::Revert;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Choice {
    Nothing,
    Run(Command),
    Session(SessionId),
    Delete(SessionId),
    Copy(String),
    File(String),
    /// Ask for this provider's key.
    Connect(String),
    Change(Change),
    Revert(Revert),
    /// Put this in the editor.
    Type(String),
    /// Show this earlier prompt in the editor. Its text is shared, since the list is made anew for each key.
    Recall(PromptId, Arc<str>),
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) label: String,
    pub(crate) detail: String,
    /// On the right: a key, or an age.
    pub(crate) aside: String,
    pub(crate) choice: Choice,
}

impl Item {
    pub(crate) fn new(label: impl Into<String>, choice: Choice) -> Self {
        Self { label: label.into(), detail: String::new(), aside: String::new(), choice }
    }

    pub(crate) fn detailed(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

#[derive(Default)]
pub(crate) struct Menu {
    items: Vec<Item>,
    selected: usize,
    /// The first item that the last frame showed.
    first: usize,
}

/// Scores text by how well it has the letters that were typed, in order.
pub(crate) fn scorer(typed: &str, config: Config) -> impl FnMut(&str) -> Option<u32> + use<> {
    let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(config);
    let mut buffer = Vec::new();
    move |text| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher)
}

impl Menu {
    pub(crate) fn new(items: Vec<Item>) -> Self {
        Self { items, ..Self::default() }
    }

    /// Those whose label matches come first, best first; then those that have the words elsewhere.
    pub(crate) fn filtered(items: &[Item], typed: &str) -> Self {
        let mut score = scorer(typed, Config::DEFAULT);
        let mut rank = |item: &Item| {
            let has = |word| {
                [&item.detail, &item.aside].iter().any(|text| domain::text::matches(text, word).next().is_some())
            };
            let exact = (item.label.trim_start_matches('/') == typed).then_some(u32::MAX);
            exact.or(score(&item.label)).or(typed.split_whitespace().all(has).then_some(0))
        };
        let mut ranked: Vec<_> = items.iter().filter_map(|item| Some((rank(item)?, item.clone()))).collect();
        ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        Self::new(ranked.into_iter().map(|(_, item)| item).collect())
    }

    pub(crate) fn push(&mut self, item: Item) {
        self.items.push(item);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn current(&self) -> Option<&Item> {
        self.items.get(self.selected)
    }

    /// One step wraps around, and more stop at the end.
    pub(crate) fn step(&mut self, by: isize) {
        let to = self.selected as isize + by;
        let count = self.items.len().max(1) as isize;
        self.selected = if by.abs() == 1 { to.rem_euclid(count) } else { to.clamp(0, count - 1) } as usize;
    }

    /// Selects the item on this row of those that are shown, if there is one.
    pub(crate) fn point_at(&mut self, row: usize) -> bool {
        let exists = self.first + row < self.items.len();
        if exists {
            self.selected = self.first + row;
        }
        exists
    }

    /// The first item to show, so that the selected one is in view and the list has moved as little as possible.
    pub(crate) fn first_shown(&self, height: usize) -> usize {
        self.first.min(self.selected).max((self.selected + 1).saturating_sub(height))
    }

    pub(crate) fn drawn(&mut self, first: usize) {
        self.first = first;
    }

    pub(crate) fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        let column =
            self.items.iter().map(|item| crate::terminal::row::width(&item.label)).max().unwrap_or(0).min(width / 2);
        let row = |(index, item): (usize, &Item)| {
            let is_selected = index == self.selected;
            let label = Row::of(&item.label, if is_selected { Ink::Plain.bold() } else { Ink::Plain.into() });
            let label = if item.detail.is_empty() { label } else { label.clipped(column).padded(column + 2) };
            let left =
                Row::of(if is_selected { "› " } else { "  " }, Ink::Accent).then(&label).and(&item.detail, Ink::Quiet);
            let row = left.against(&Row::of(&item.aside, Ink::Quiet), width.saturating_sub(1));
            if is_selected { row.filled(Fill::Selected, width) } else { row }
        };
        self.items.iter().enumerate().skip(self.first_shown(height)).take(height).map(row).collect()
    }
}
