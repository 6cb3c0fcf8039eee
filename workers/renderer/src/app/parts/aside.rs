//! The side question that is on screen, and its answer. Neither is saved anywhere.

use proto::request::{AsideAnswer, AskAside};

pub(crate) struct Aside {
    asked: AskAside,
    answer: Option<AsideAnswer>,
    /// The page of the answer that is shown, and how many the last frame found it to have.
    page: usize,
    pages: usize,
}

impl Aside {
    pub(crate) fn new(asked: AskAside) -> Self {
        Self { asked, answer: None, page: 0, pages: 1 }
    }

    pub(crate) fn question(&self) -> &str {
        &self.asked.question
    }

    pub(crate) fn answer(&self) -> Option<&AsideAnswer> {
        self.answer.as_ref()
    }

    pub(crate) fn page(&self) -> usize {
        self.page
    }

    pub(crate) fn has_pages(&self) -> bool {
        self.pages > 1
    }

    pub(crate) fn waits_for(&self, asked: &AskAside) -> bool {
        self.answer.is_none() && self.asked == *asked
    }

    pub(crate) fn answered(&mut self, answer: AsideAnswer) {
        self.answer = Some(answer);
    }

    pub(crate) fn turn_pages(&mut self, by: isize) {
        self.page = self.page.saturating_add_signed(by).min(self.pages - 1);
    }

    pub(crate) fn drawn(&mut self, pages: usize) {
        self.pages = pages.max(1);
        self.turn_pages(0);
    }
}
