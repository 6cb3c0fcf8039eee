//! What each command does.

use crate::app::board::spawn;
use crate::app::parts::interruption::Interruption;
use crate::app::parts::panel::{Panel, Purpose};
use crate::app::parts::requests::{Copying, Reason};
use crate::app::{App, Effect, looping, menus};
use crate::direction::Direction;
use crate::transcript::position::Position;
use domain::PromptKind;
use keymap::{Command, Key};
use proto::client::Verdict;
use proto::front::{Change, Leave};
use proto::request::{Fork, ListPrompts, Move, NearestPrompt, Prose, RevertTurn};
use proto::revert::Revert;

impl App {
    pub(super) fn run(&mut self, command: Command) {
        let session = self.settings.session().clone();
        let selected = self.transcript.place().selected;
        let origin = self.transcript.origin();
        match command {
            Command::Send => self.submit(PromptKind::Say),
            Command::Steer => self.submit(PromptKind::Steer),
            Command::Newline => self.edit(|editor| editor.insert("\n")),
            Command::Compact => {
                self.send_prompt(PromptKind::Compact, domain::setup::Expanded::plain(String::new()));
            }
            Command::Context => self.ask(proto::request::MeasureContext { session }, Reason::Context),
            Command::Jobs => self.open_jobs(),
            Command::Allow => self.answer(Verdict::Allow),
            Command::Deny => self.answer(Verdict::Deny),
            Command::Loop => self.ask_for_words(command, looping::USAGE),
            Command::Board => self.go_to_board(),
            Command::Spawn => self.ask_for_words(command, spawn::USAGE),
            Command::Move => self.ask_for_words(command, "Name the directory."),
            Command::Aside => self.ask_for_words(command, super::aside::USAGE),
            Command::CarryOut => _ = self.carry_out(""),
            Command::CarryOutAsTask => _ = self.carry_out_as_task(""),

            Command::New => self.change(Change::NewSession),
            Command::Agent => {
                if let Some(next) = self.settings.next_agent() {
                    self.change(Change::Agent(next.into()));
                }
            }
            Command::Model => {
                self.open(Panel::new(Purpose::Models));
                self.effects.push(Effect::ListModels);
            }
            Command::Connect => {
                self.open(Panel::new(Purpose::Providers));
                self.effects.push(Effect::ListProviders);
            }
            Command::Effort => self.open(menus::efforts()),
            Command::Approval => self.open(menus::approvals(self.settings.mode())),
            Command::Palette => self.open(Panel::choosing("Commands", menus::commands(&self.settings))),
            Command::Help => self.open(menus::help(&self.settings)),
            Command::Sessions => self.open_sessions(),
            Command::Search => self.open(Panel::new(Purpose::Search)),
            Command::Rename => self.open(Panel::new(Purpose::Rename(session)).with_input(&self.info().title)),

            Command::Fork => self.ask(Fork { session, messages: selected.map(|no| no + 1) }, Reason::Fork),
            Command::Copy => self.ask(Prose { session, message: selected }, Reason::Copy(Copying::Whole)),
            Command::CopyCode => self.ask(Prose { session, message: selected }, Reason::Copy(Copying::ChosenBlock)),
            Command::Undo => self.revert(Revert::default()),
            Command::Redo => self.revert(Revert { redo: true, ..Revert::default() }),
            Command::Rewind => self.ask(ListPrompts { session, first: None }, Reason::ListPrompts),
            Command::Diff => self.review_own_changes(),

            Command::History => self.open_history(),
            Command::PasteImage => self.paste_image(),
            Command::Unfold if self.composer.editor().folds().is_empty() => {
                self.tell("Nothing in the prompt is folded.")
            }
            Command::Unfold => self.composer.unfold(),
            Command::Editor => self.leave(Leave::Edit),
            Command::Suspend => self.leave(Leave::Suspend),
            Command::Detach => self.leave(Leave::Quit),
            Command::Quit if self.turn().is_none() || !self.connection.is_open() => self.leave(Leave::Quit),
            Command::Quit => self.interrupt(Interruption::before_quitting(self.turn().cloned())),
            Command::Interrupt => self.interrupt(Interruption::of(self.turn().cloned())),

            Command::Open => match selected {
                Some(message) => self.transcript.cycle(message),
                None => self.transcript.toggle_all(),
            },
            Command::PreviousPrompt => self.jump_to_prompt(Direction::Backward),
            Command::NextPrompt => self.jump_to_prompt(Direction::Forward),
            Command::PreviousMessage if self.info().messages > 0 => self.transcript.select(origin.saturating_sub(1)),
            Command::NextMessage if origin + 1 < self.info().messages => self.transcript.select(origin + 1),
            Command::PreviousMessage | Command::NextMessage | Command::Bottom => self.transcript.follow_end(),
            Command::Top => self.transcript.go_to(Position::default()),
            Command::PageUp => self.transcript.scroll_pages(-1),
            Command::PageDown => self.transcript.scroll_pages(1),
            Command::Theme => self.settings.toggle_theme(),
            Command::Repaint => self.effects.push(Effect::Repaint),
        }
    }

    /// A command with words after it, as in `/rename A title`. If they are wrong, the draft stays to be corrected.
    pub(super) fn run_with(&mut self, command: Command, words: &str) {
        let session = self.settings.session().clone();
        match command {
            Command::Loop => self.order_loop(words),
            Command::Spawn => {
                if self.spawn(words) {
                    self.composer.clear();
                }
            }
            Command::Aside => self.ask_aside(words),
            Command::CarryOut => {
                if self.carry_out(words) {
                    self.composer.clear();
                }
            }
            Command::CarryOutAsTask => {
                if self.carry_out_as_task(words) {
                    self.composer.clear();
                }
            }
            Command::Agent if self.settings.can_lead(words) => {
                self.composer.clear();
                self.change(Change::Agent(words.into()));
            }
            Command::Agent => {
                self.warn(format!("There is no agent {words}; {} goes through them.", self.settings.hint(command)));
            }
            Command::Approval => match domain::Mode::named(words) {
                Some(mode) => {
                    self.composer.clear();
                    self.change(Change::Approval(mode));
                }
                None => self.warn(format!("There is no approval mode {words}; there are ask, edits, auto and yes.")),
            },
            Command::Move => {
                self.composer.clear();
                self.ask(Move { session, to: words.into() }, Reason::Move);
            }
            Command::Model if words.contains('/') => self.enter_in_panel(command, words),
            Command::History => self.type_in_panel(command, words),
            Command::Effort | Command::Rename => self.enter_in_panel(command, words),
            Command::Connect | Command::Help | Command::Model | Command::Search | Command::Sessions => {
                self.type_in_panel(command, words)
            }
            _ => {
                let name = command.name();
                self.warn(format!("/{name} takes no words. To send this as a prompt, begin it with a space."));
            }
        }
    }

    /// Opens the command's panel, and puts the words where they would have been typed.
    fn type_in_panel(&mut self, command: Command, words: &str) {
        self.composer.clear();
        self.run(command);
        self.edit_panel(|input| input.replace(0..input.text().len(), words));
    }

    fn enter_in_panel(&mut self, command: Command, words: &str) {
        self.type_in_panel(command, words);
        self.press_in_panel(Key::Enter.into());
    }

    fn ask_for_words(&mut self, command: Command, usage: &str) {
        self.composer.put_in_front(&format!("/{} ", command.name()));
        self.tell(usage);
    }

    fn jump_to_prompt(&mut self, direction: Direction) {
        let session = self.settings.session().clone();
        let request = NearestPrompt { session, from: self.transcript.origin(), backward: direction.is_backward() };
        self.ask(request, Reason::Jump(direction));
    }

    pub(super) fn revert(&mut self, how: Revert) {
        self.ask(RevertTurn { session: self.settings.session().clone(), how }, Reason::Revert(how));
    }

    pub(super) fn leave(&mut self, leave: Leave) {
        self.effects.push(Effect::Leave(leave));
    }

    fn interrupt(&mut self, interruption: Interruption) {
        self.interruption = interruption;
        self.send_interrupt();
    }

    /// Called again when the turn begins and after a reconnection, since an interrupt may have come before either.
    pub(super) fn send_interrupt(&mut self) {
        // A prompt that waits for its directory or for a hook may never begin, so it is interrupted where it is.
        let is_held_up = self.connection.waiting_for().is_some() || self.info().hooks.is_any_running();
        let prompt = if is_held_up { self.turn() } else { self.info().running_prompt() };
        if let Some(running) = prompt.filter(|running| self.interruption.is_of(running)) {
            self.effects.push(Effect::Interrupt(running.clone()));
        }
    }
}
