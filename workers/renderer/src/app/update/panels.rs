//! What keys do while a panel is open, and filling the panels whose lists come from elsewhere.

use crate::app::parts::panel::{Panel, Purpose};
use crate::app::parts::requests::Reason;
use crate::app::{App, Effect, history, menus};
use crate::direction::Direction;
use crate::input::editor::{Editor, TooLong};
use crate::input::menu::{Choice, Item};
use domain::{Listed, PromptId, ProviderStatus, SessionId, SessionInfo};
use keymap::{Chord, Command, Key};
use proto::find::{Found, Spot};
use proto::front::{Change, Leave};
use proto::request::{Delete, EarlierPrompts, Find, Fork, ListSessions, Rename};

/// How far page up and page down go.
const PAGE_LINES: isize = 12;
const MENU_ITEMS: isize = 8;

impl App {
    pub(super) fn open(&mut self, panel: Panel) {
        self.panel = Some(panel);
        self.composer.set_completion(None);
        self.requests.forget();
    }

    fn close_panel(&mut self) {
        self.requests.forget();
        if self.panel.take().is_some_and(|panel| panel.is_over_sessions()) {
            self.open_sessions();
        }
    }

    /// The panel that is open, if it has this purpose.
    fn panel_for(&mut self, purpose: &Purpose) -> Option<&mut Panel> {
        self.panel.as_mut().filter(|panel| panel.purpose() == purpose)
    }

    pub(super) fn open_sessions(&mut self) {
        self.open(Panel::new(Purpose::Sessions));
        self.find_sessions(String::new());
    }

    fn find_sessions(&mut self, words: String) {
        self.ask(ListSessions { directory: self.settings.directory().into(), words }, Reason::ListSessions);
    }

    pub(super) fn list_sessions(&mut self, sessions: &[SessionInfo]) {
        let items = sessions.iter().map(|info| menus::session(info, &self.settings, self.now_ms)).collect();
        if let Some(panel) = self.panel_for(&Purpose::Sessions) {
            panel.set_items(items);
        }
    }

    /// Keys wait for the list, so that an Enter that is typed ahead takes a prompt from it.
    pub(super) fn open_history(&mut self) {
        self.open(Panel::new(Purpose::History));
        self.ask(EarlierPrompts { directory: self.settings.directory().into() }, Reason::EarlierPrompts);
    }

    pub(super) fn list_history(&mut self, prompts: Vec<(PromptId, String)>) {
        self.changes.release_keys();
        if prompts.is_empty() {
            self.close_panel();
            self.tell("No prompt has been sent in this directory yet.");
        } else if let Some(panel) = self.panel_for(&Purpose::History) {
            panel.set_items(prompts.into_iter().map(history::item).collect());
        }
    }

    pub(super) fn list_models(&mut self, models: &[Listed]) {
        let current = self.settings.model().name();
        let Some(panel) = self.panel_for(&Purpose::Models) else { return };
        panel.set_items(models.iter().map(|listed| menus::model(listed, &current)).collect());
        if models.is_empty() {
            self.warn("No model was found. Start a local server, or use /connect.");
        }
    }

    pub(super) fn list_providers(&mut self, providers: Result<Vec<ProviderStatus>, String>) {
        let Some(panel) = self.panel_for(&Purpose::Providers) else { return };
        match providers {
            Ok(providers) => panel.set_items(providers.into_iter().map(menus::provider).collect()),
            Err(why) => self.warn(why),
        }
    }

    pub(super) fn fail_to_list_models(&mut self, why: String) {
        if self.panel_for(&Purpose::Models).is_some() {
            self.warn(why);
        }
    }

    pub(super) fn edit_panel(&mut self, change: impl FnOnce(&mut Editor) -> Result<(), TooLong>) {
        let Some(panel) = &mut self.panel else { return };
        if !panel.edit(change) {
            return;
        }
        let typed = panel.input().text().to_owned();
        match panel.purpose() {
            Purpose::Sessions => self.find_sessions(typed),
            Purpose::Search => {
                self.search(Direction::Backward);
                self.count_matches();
            }
            _ => {}
        }
    }

    /// Goes on from the last match, or else from the end.
    fn search(&mut self, direction: Direction) {
        let end = Spot::end_of(self.info().messages);
        let Some(panel) = self.panel_for(&Purpose::Search) else { return };
        panel.begin_search();
        let from = panel.hit().unwrap_or(end);
        self.search_from(from, direction);
    }

    fn search_from(&mut self, from: Spot, direction: Direction) {
        self.requests.forget();
        let Some(words) = self.panel.as_ref().and_then(Panel::searched).filter(|words| !words.is_empty()) else {
            return;
        };
        let session = self.settings.session().clone();
        self.ask(
            Find { session, words: words.into(), from, backward: direction.is_backward() },
            Reason::Find(direction),
        );
    }

    pub(super) fn show_found(&mut self, found: Found, direction: Direction) {
        let Some(panel) = self.panel_for(&Purpose::Search) else { return };
        match found {
            Found::NotYet(spot) => {
                panel.keep_searching();
                self.search_from(spot, direction);
            }
            Found::At(spot) => {
                panel.end_search(Some(spot));
                self.transcript.reveal(spot);
            }
            Found::Nothing => panel.end_search(None),
        }
    }

    pub(super) fn press_in_panel(&mut self, chord: Chord) {
        let Some(panel) = &mut self.panel else { return };
        let is_search = panel.searched().is_some();
        let item = panel.menu().current().cloned();
        let sign = if chord.key == Key::PageUp { -1 } else { 1 };
        match (chord.plain(), chord.control()) {
            (Some(Key::Escape), _) | (_, Some('c')) => self.close_panel(),
            (Some(Key::Enter | Key::Up), _) if is_search => self.search(Direction::Backward),
            (Some(Key::Down), _) if is_search => self.search(Direction::Forward),
            (Some(Key::Enter), _) => self.choose(),
            (Some(Key::Up), _) | (_, Some('p')) => panel.menu_mut().step(-1),
            (Some(Key::Down | Key::Tab), _) | (_, Some('n')) => panel.menu_mut().step(1),
            (Some(Key::PageUp | Key::PageDown), _) if let Some(page) = panel.page_mut() => {
                page.scroll(sign * PAGE_LINES)
            }
            (Some(Key::PageUp | Key::PageDown), _) if item.is_some() => panel.menu_mut().step(sign * MENU_ITEMS),
            (_, Some(letter @ ('r' | 'f' | 'x')))
                if let Some(Item { choice: Choice::Session(id), label, .. }) = item =>
            {
                self.act_on_session(letter, id, &label);
            }
            _ => match self.settings.command(chord) {
                Some(Command::History) if *panel.purpose() == Purpose::History => panel.menu_mut().step(1),
                Some(command @ (Command::PageUp | Command::PageDown | Command::Repaint | Command::Suspend)) => {
                    self.run(command)
                }
                _ => self.edit_panel(|input| input.press(chord)),
            },
        }
    }

    /// Ctrl and a letter, in the list of sessions.
    fn act_on_session(&mut self, letter: char, session: SessionId, title: &str) {
        match letter {
            'f' => self.ask(Fork { session, messages: None }, Reason::Fork),
            'r' => self.open(Panel::new(Purpose::Rename(session)).with_input(title).over_sessions()),
            _ => self.open(menus::confirm_deleting(session, title).over_sessions()),
        }
    }

    /// Enter, in any panel but the search.
    pub(super) fn choose(&mut self) {
        // The list may be of what was typed before the last key.
        if self.requests.reason() == Some(Reason::ListSessions) {
            self.requests.change_reason(Reason::OpenFirstSession);
            return self.changes.hold_keys(self.now_ms);
        }
        let can_close = |panel: &mut Panel| !panel.menu().is_empty() || matches!(panel.purpose(), Purpose::Rename(_));
        let Some(panel) = self.panel.take_if(can_close) else { return };
        let edit = if panel.is_over_sessions() { Reason::EditInList } else { Reason::Edit };
        if let Purpose::Rename(session) = panel.purpose() {
            return self.ask(Rename { session: session.clone(), title: panel.input().text().into() }, edit);
        }
        let Some(item) = panel.menu().current() else { return };
        let own = self.settings.session();
        match item.choice.clone() {
            Choice::Run(command) => self.run(command),
            Choice::Change(change) => self.change(change),
            Choice::Session(session) if session == *own => {}
            Choice::Session(session) => self.change(Change::Session(session)),
            Choice::Delete(session) if session == *own => self.ask(Delete { session }, Reason::DeleteOwnSession),
            Choice::Delete(session) => self.ask(Delete { session }, edit),
            Choice::Connect(provider) => self.leave(Leave::Connect(provider)),
            Choice::Revert(how) => self.revert(how),
            Choice::Type(text) => self.composer.put_in_front(&text),
            Choice::Recall(prompt, text) => self.composer.show_recalled(prompt, &text),
            Choice::Copy(text) => self.effects.push(Effect::Copy(text)),
            Choice::Nothing if panel.is_over_sessions() => self.open_sessions(),
            Choice::Nothing | Choice::File(_) => {}
        }
    }
}
