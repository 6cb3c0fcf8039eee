//! A panel: a line of input of its own in place of the draft, most often with a list above it.

use crate::input::editor::{Editor, TooLong, Viewport};
use crate::input::menu::{Choice, Item, Menu};
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use crate::text;
use domain::SessionId;
use domain::diff::Diff;
use proto::find::Spot;
use proto::front::Change;
use std::cell::Cell;

/// What is typed here travels in small messages.
pub(crate) const INPUT_BYTES_MAX: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// From a fixed list, under this title.
    Choose(String),
    Help,
    /// Earlier prompts.
    History,
    Sessions,
    Models,
    Providers,
    Rename(SessionId),
    Search,
}

/// How a search stands.
#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Quiet,
    Looking,
    NothingFound,
}

pub(crate) struct Panel {
    purpose: Purpose,
    input: Editor,
    /// All the items, of which the menu has those that match the input.
    items: Vec<Item>,
    menu: Menu,
    page: Option<Page>,
    /// The last match of a search.
    hit: Option<Spot>,
    progress: Progress,
    /// It was opened from the list of sessions, and goes back there.
    is_over_sessions: bool,
}

/// Some sentences and then a diff, to read in place of the transcript.
pub(crate) struct Page {
    sentences: Vec<String>,
    ink: Ink,
    diff: Diff,
    /// How far it is scrolled. That counts the rows of the sentences, since one may fill screens, and then the diff's lines.
    top: usize,
    /// How many rows the sentences took when they were last drawn.
    sentence_rows: Cell<usize>,
}

impl Page {
    pub(crate) fn new(sentences: Vec<String>, ink: Ink, diff: Diff) -> Self {
        Self { sentence_rows: Cell::new(sentences.len()), sentences, ink, diff, top: 0 }
    }

    pub(crate) fn scroll(&mut self, lines: isize) {
        let length = self.sentence_rows.get() + self.diff.entries().count();
        self.top = self.top.saturating_add_signed(lines).min(length.saturating_sub(1));
    }

    pub(crate) fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        let margin = Row::of("    ", Ink::Plain);
        let wrap = |sentence: &String| text::beside(&margin, &Row::of(sentence, self.ink.bold()), width);
        let all: Vec<_> = self.sentences.iter().flat_map(wrap).collect();
        self.sentence_rows.set(all.len());
        let diff_top = self.top.saturating_sub(all.len());
        let mut rows: Vec<_> = all.into_iter().skip(self.top).take(height).collect();
        rows.extend(text::diff::window(&self.diff, diff_top, width, height - rows.len()));
        rows
    }
}

impl Panel {
    pub(crate) fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            input: Editor::default(),
            items: Vec::new(),
            menu: Menu::default(),
            page: None,
            hit: None,
            progress: Progress::default(),
            is_over_sessions: false,
        }
    }

    pub(crate) fn choosing(title: impl Into<String>, items: Vec<Item>) -> Self {
        Self::new(Purpose::Choose(title.into())).with_items(items)
    }

    pub(crate) fn with_items(self, items: Vec<Item>) -> Self {
        Self { menu: Menu::new(items.clone()), items, ..self }
    }

    pub(crate) fn with_input(self, text: &str) -> Self {
        Self { input: Editor::new(text.into(), usize::MAX), ..self }
    }

    pub(crate) fn with_page(self, page: Page) -> Self {
        Self { page: Some(page), ..self }
    }

    pub(crate) fn over_sessions(self) -> Self {
        Self { is_over_sessions: true, ..self }
    }

    pub(crate) fn purpose(&self) -> &Purpose {
        &self.purpose
    }

    pub(crate) fn is_help(&self) -> bool {
        self.purpose == Purpose::Help
    }

    pub(crate) fn is_over_sessions(&self) -> bool {
        self.is_over_sessions
    }

    pub(crate) fn input(&self) -> &Editor {
        &self.input
    }

    pub(crate) fn menu(&self) -> &Menu {
        &self.menu
    }

    pub(crate) fn menu_mut(&mut self) -> &mut Menu {
        &mut self.menu
    }

    pub(crate) fn page(&self) -> Option<&Page> {
        self.page.as_ref()
    }

    pub(crate) fn page_mut(&mut self) -> Option<&mut Page> {
        self.page.as_mut()
    }

    pub(crate) fn title(&self) -> String {
        let title = match (&self.purpose, self.progress) {
            (Purpose::Choose(title), _) => title,
            (Purpose::Models, _) => "Model",
            (Purpose::Providers, _) => "Connect",
            (Purpose::Help, _) => "Keys",
            (Purpose::History, _) if self.menu.is_empty() && !self.items.is_empty() => "Earlier prompts · no match",
            (Purpose::History, _) => "Earlier prompts",
            (Purpose::Sessions, _) => "Sessions",
            (Purpose::Rename(_), _) => "Rename",
            (Purpose::Search, Progress::Quiet) => "Search",
            (Purpose::Search, Progress::Looking) => "Search · looking",
            (Purpose::Search, Progress::NothingFound) if self.hit.is_some() => "Search · no more matches",
            (Purpose::Search, Progress::NothingFound) => "Search · no match",
        };
        title.into()
    }

    pub(crate) fn keys(&self) -> &'static str {
        match self.purpose {
            Purpose::Choose(_) if self.page.is_some() => "pgup, pgdn scroll · enter choose · esc close",
            Purpose::Choose(_) if self.items.iter().all(|item| item.choice == Choice::Nothing) => "esc close",
            Purpose::Choose(_) | Purpose::Providers => "enter choose · esc close",
            Purpose::Models => "enter choose · or type provider/model · esc close",
            Purpose::Help => "type to filter · esc close",
            Purpose::History => "type to search · ctrl+r or down older · enter edit · esc close",
            Purpose::Sessions => "enter open · ctrl+r rename · ctrl+f fork · ctrl+x delete · esc close",
            Purpose::Rename(_) => "enter save · esc cancel",
            Purpose::Search => "enter or up older · down newer · esc close",
        }
    }

    /// Returns whether the text of the input has changed. An edit that makes it too long does not happen.
    pub(crate) fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<(), TooLong>) -> bool {
        let before = self.input.text().to_owned();
        if change(&mut self.input).is_err() || self.input.text().len() > INPUT_BYTES_MAX {
            self.input.set(&before);
        }
        let has_changed = self.input.text() != before;
        if has_changed {
            self.hit = None;
            self.filter();
        }
        has_changed
    }

    pub(crate) fn set_items(&mut self, items: Vec<Item>) {
        if self.purpose == Purpose::Sessions {
            self.menu = Menu::new(items);
        } else {
            self.items = items;
            self.filter();
        }
    }

    fn filter(&mut self) {
        // Sessions are found by the session server, which also reads their messages.
        if self.purpose == Purpose::Sessions {
            return;
        }
        let typed = self.input.text().trim();
        self.menu = match self.purpose {
            Purpose::History => crate::app::history::matching(&self.items, typed),
            _ => Menu::filtered(&self.items, typed),
        };
        let is_model_name = typed.split_once('/').is_some_and(|(_, id)| !id.is_empty());
        if self.purpose == Purpose::Models && is_model_name && self.items.iter().all(|item| item.label != typed) {
            self.menu.push(Item::new(typed, Choice::Change(Change::Model(typed.into()))).detailed("as typed"));
        }
    }

    /// The words that are searched for, if this is a search.
    pub(crate) fn searched(&self) -> Option<&str> {
        (self.purpose == Purpose::Search).then(|| self.input.text())
    }

    pub(crate) fn hit(&self) -> Option<Spot> {
        self.hit
    }

    pub(crate) fn begin_search(&mut self) {
        self.progress = Progress::Quiet;
    }

    pub(crate) fn keep_searching(&mut self) {
        self.progress = Progress::Looking;
    }

    pub(crate) fn end_search(&mut self, found: Option<Spot>) {
        self.progress = if found.is_some() { Progress::Quiet } else { Progress::NothingFound };
        self.hit = found.or(self.hit);
    }

    pub(crate) fn drawn(&mut self, viewport: Viewport) {
        self.input.drawn(viewport);
    }
}
