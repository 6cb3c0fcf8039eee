//! `/btw`: a side question. It goes on a connection of its own, and the draft and the turn go on beside it.

use crate::app::parts::aside::Aside;
use crate::app::{App, Effect};
use keymap::{Chord, Command, Key};
use proto::request::{AsideAnswer, AskAside};

pub(super) const USAGE: &str = "Ask about the conversation. The turn goes on, and does not see the question.";

impl App {
    pub(crate) fn aside(&self) -> Option<&Aside> {
        self.aside.as_ref()
    }

    pub(super) fn ask_aside(&mut self, question: &str) {
        if question.len() > AskAside::QUESTION_BYTES_MAX {
            let limit = domain::text::size(AskAside::QUESTION_BYTES_MAX as u64);
            return self.warn(format!("A side question can hold {limit}. Shorten it, or send it as a prompt."));
        }
        let asked = AskAside { session: self.settings.session().clone(), question: question.into() };
        self.composer.clear();
        self.aside = Some(Aside::new(asked.clone()));
        self.effects.push(Effect::AskAside(asked));
        if !domain::mention::find(question, |_| false).is_empty() {
            self.warn("A side question attaches no file or image. To have one read, send a prompt.");
        }
    }

    pub(super) fn aside_answered(&mut self, asked: AskAside, answer: Result<AsideAnswer, String>) {
        let Some(aside) = self.aside.as_mut().filter(|aside| aside.waits_for(&asked)) else { return };
        match answer {
            Ok(answer) => aside.answered(answer),
            Err(why) => {
                self.aside = None;
                let why = format!("The side question has no answer: {}.", why.trim_end_matches('.'));
                // Put before another draft, the question would take that for a part of itself.
                if self.composer.text().is_empty() {
                    self.composer.take_back(&format!("/btw {}", asked.question));
                    self.save();
                    self.warn(why);
                } else {
                    self.warn(format!("{why}\nIt was: {}", asked.question));
                }
            }
        }
    }

    /// Returns whether the key was the side question's. The keys that would interrupt the turn close it first.
    pub(super) fn press_in_aside(&mut self, chord: Chord) -> bool {
        // What waits for approval may have to be scrolled to be read.
        let is_asking = self.question().is_some();
        let closes =
            chord.plain() == Some(Key::Escape) || (chord.control() == Some('c') && self.composer.text().is_empty());
        let Some(aside) = &mut self.aside else { return false };
        match self.settings.command(chord) {
            _ if closes => self.aside = None,
            Some(Command::PageUp) if aside.has_pages() && !is_asking => aside.turn_pages(-1),
            Some(Command::PageDown) if aside.has_pages() && !is_asking => aside.turn_pages(1),
            _ => return false,
        }
        true
    }
}
