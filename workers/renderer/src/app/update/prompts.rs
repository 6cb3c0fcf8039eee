//! Writing the draft, and sending it as a prompt, a command or an answer.

use crate::app::draft::{self, Meaning};
use crate::app::{App, Effect, menus};
use crate::input::editor::{Editor, TooLong};
use crate::input::menu::{Choice, Item, Menu};
use domain::mention::Mention;
use domain::setup::Expanded;
use domain::{PROMPT_BYTES_MAX, PromptId, PromptKind, Question};
use keymap::{Chord, Command, Key};
use proto::client::{Prompt, ToSession, Verdict};

impl App {
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<(), TooLong>) {
        let was_mentioning = self.composer.mention().is_some();
        if self.composer.edit(self.approvals.offered(), change).is_err() {
            self.refuse_as_too_long();
        }
        // A name that has lines after it is complete.
        if let Some(typed) = self.composer.mention().filter(|typed| Mention::read(typed).lines.is_none()) {
            return self.effects.push(Effect::Complete(typed.into()));
        }
        let name = draft::slash_command(self.composer.text());
        let commands = name.map(|name| Menu::filtered(&menus::commands(&self.settings), name));
        self.composer.set_completion(commands);
        self.complete_served_prompt();
        if was_mentioning {
            self.effects.push(Effect::EndCompletion);
        }
    }

    pub(super) fn set_draft(&mut self, text: &str) {
        self.edit(|editor| editor.replace(0..editor.text().len(), text));
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.edit(|editor| editor.paste(text));
        // A paste may say why not, or answer in words, but it never approves.
        if !matches!(self.draft_as_verdict(), Some(Verdict::Words(_))) {
            self.composer.address_to(None);
        }
        self.look_for_dropped_images(text);
    }

    pub(super) fn refuse_as_too_long(&mut self) {
        let limit = domain::text::size(PROMPT_BYTES_MAX as u64);
        self.warn(format!("A prompt can hold {limit}. Put the text in a file, and name the file."));
    }

    pub(super) fn offer_files(&mut self, typed: &str, paths: Vec<String>) {
        if self.composer.mention() != Some(typed) {
            return;
        }
        // A name that is complete needs no menu, so Enter sends.
        let is_complete = paths.iter().any(|path| path == typed && !path.ends_with('/'));
        let items = paths.into_iter().map(|path| Item::new(path.clone(), Choice::File(path)));
        self.composer.set_completion((!is_complete).then(|| Menu::new(items.collect())));
    }

    /// Returns whether the key was the menu's.
    pub(super) fn press_in_completion(&mut self, chord: Chord) -> bool {
        let Some(menu) = self.composer.completion_mut() else { return false };
        let Some(choice) = menu.current().map(|item| item.choice.clone()) else { return false };
        let Some(key) = chord.plain() else { return false };
        match (key, choice) {
            (Key::Up, _) => menu.step(-1),
            (Key::Down, _) => menu.step(1),
            (Key::Escape, _) => self.composer.set_completion(None),
            (Key::Tab, Choice::Run(command)) => self.set_draft(&format!("/{}", command.name())),
            (Key::Enter, Choice::Run(command)) => {
                self.composer.clear();
                self.run(command);
            }
            (Key::Enter, Choice::Type(text)) if text.trim_end() == self.composer.text() => return false,
            (Key::Tab | Key::Enter, Choice::Type(text)) => self.set_draft(&text),
            (Key::Tab | Key::Enter, Choice::File(path)) => self.complete_name(path, key),
            _ => return false,
        }
        true
    }

    /// Tab goes on into a directory, and Enter takes the directory itself.
    fn complete_name(&mut self, path: String, key: Key) {
        let name = if path.contains(char::is_whitespace) {
            format!("\"{path}\" ")
        } else if path.ends_with('/') && key == Key::Tab {
            path
        } else {
            format!("{path} ")
        };
        let end = self.composer.editor().cursor();
        let start = end - self.composer.mention().map_or(0, str::len);
        self.edit(|editor| editor.replace(start..end, &name));
    }

    /// An ordinary prompt is sent as one of the kind `manner`.
    pub(super) fn submit(&mut self, manner: PromptKind) {
        if let Some(question) = self.question()
            && let Some(verdict) = self.draft_as_verdict()
        {
            return self.submit_answer(question, verdict);
        }
        if manner == PromptKind::Say && self.is_answer_not_offered() {
            return self.say_what_is_offered();
        }
        if !self.check_draft(manner) {
            self.submit_checked(manner);
        }
    }

    /// Whether the draft was meant for the question that waits. Queued as a prompt, it would leave that waiting.
    fn is_answer_not_offered(&self) -> bool {
        let Some(question) = self.question() else { return false };
        let text = self.composer.text().trim();
        let is_always = ["a", "always"].iter().any(|word| word.eq_ignore_ascii_case(text));
        is_always || (self.composer.can_answer(question) && !text.is_empty() && !text.starts_with(['/', '!']))
    }

    fn say_what_is_offered(&mut self) {
        let can_save = self.asking().is_some_and(|tool| draft::verdict("a", tool).is_some());
        let always = if can_save { ", a for always" } else { "" };
        let steer = self.settings.hint(Command::Steer);
        self.warn(format!(
            "That is not one of the answers: y{always}, n, or n and a reason. {steer} sends it as a prompt."
        ));
    }

    /// The draft is no answer, and whatever it names is there.
    pub(super) fn submit_checked(&mut self, manner: PromptKind) {
        let typed = self.composer.text();
        let meaning = match draft::meaning(typed, &self.settings.templates(), manner) {
            // Only the server knows which prompts it has.
            Meaning::UnknownCommand(_) if self.settings.grant().prompt_call(typed).is_some() => {
                Meaning::Prompt(manner, typed.into())
            }
            meaning => meaning,
        };
        match meaning {
            Meaning::Nothing => {}
            Meaning::Prompt(kind, text) => {
                if self.send_prompt(kind, Expanded::plain(text)) {
                    self.composer.sent();
                    self.effects.push(Effect::EndCompletion);
                }
            }
            Meaning::Expanded(prompt) => {
                if self.send_prompt(manner, prompt) {
                    self.composer.clear();
                }
            }
            Meaning::Unusable(why) => self.warn(why),
            Meaning::Command(command) => {
                self.composer.clear();
                self.run(command);
            }
            Meaning::CommandWith(command, words) => self.run_with(command, &words),
            Meaning::UnknownCommand(name) => {
                let palette = self.settings.hint(Command::Palette);
                self.warn(format!(
                    "There is no command /{name}; {palette} lists them. Add words after it to send it as it is."
                ));
            }
        }
    }

    /// False if there is no room for it.
    pub(super) fn send_prompt(&mut self, kind: PromptKind, Expanded { text, command }: Expanded) -> bool {
        if !self.outbox.has_room_for(&text) {
            self.warn("Earlier prompts are still waiting for the session server; see `skein ps`.");
            return false;
        }
        let prompt = Prompt { id: PromptId(host::new_id("prm")), text, kind, command };
        self.outbox.push(prompt.clone());
        self.send(ToSession::Prompt(prompt));
        self.transcript.follow_end();
        true
    }

    fn draft_as_verdict(&self) -> Option<Verdict> {
        draft::verdict(self.composer.text(), self.asking()?)
    }

    fn submit_answer(&mut self, question: Question, verdict: Verdict) {
        if self.composer.can_answer(question) {
            if self.approvals.offered() == Some(question) {
                self.composer.clear();
            }
            return self.answer(verdict);
        }
        self.approvals.prolong_pause(self.now_ms);
        self.transcript.follow_end();
        if matches!(verdict, Verdict::Words(_)) {
            // Words are kept: they are work, and they approve nothing.
            self.composer.address_to(Some(question));
            self.warn("That was begun before the question was on screen. Send it again if it is the answer.");
        } else {
            self.composer.erase();
            self.warn("That was begun before the question was on screen. Read it, then answer again.");
        }
    }

    /// Only the question that is offered can be answered. One that is not on screen is brought there.
    pub(super) fn answer(&mut self, verdict: Verdict) {
        // A key that is held down goes on repeating while no question waits, too.
        self.approvals.prolong_pause(self.now_ms);
        let Some(question) = self.question() else { return };
        if self.approvals.offered() == Some(question) {
            self.approvals.keep_answer(question, verdict.clone());
            self.send(ToSession::Answer { question, verdict });
        }
        self.transcript.follow_end();
    }
}
