//! Which question the user can answer.
//!
//! Invariant: an answer counts only for the question that the last frame offered, and a question that takes another's
//! place is not offered until it has been on screen for long enough to be noticed.

use domain::Question;
use proto::client::Verdict;

/// Longer than the gap in a double tap, and than the usual delay before a key that is held down repeats.
pub(crate) const PAUSE_MS: u64 = 600;

struct Pause {
    /// The question that was offered before. It may be offered again at once.
    after: Question,
    until_ms: u64,
}

#[derive(Default)]
pub(crate) struct Approvals {
    in_view: Option<Question>,
    offered: Option<Question>,
    pause: Option<Pause>,
    /// The first question that was on screen, which is the one that tells of `auto` mode.
    first: Option<Question>,
    /// The latest answer, which is sent again if a new connection finds its question still waiting.
    answered: Option<(Question, Verdict)>,
}

impl Approvals {
    pub(crate) fn offered(&self) -> Option<Question> {
        self.offered
    }

    pub(crate) fn keep_answer(&mut self, question: Question, verdict: Verdict) {
        self.answered = Some((question, verdict));
    }

    pub(crate) fn forget_answer(&mut self) {
        self.answered = None;
    }

    pub(crate) fn answer_to(&self, question: Question) -> Option<Verdict> {
        self.answered.clone().filter(|(answered, _)| *answered == question).map(|(_, verdict)| verdict)
    }

    pub(crate) fn is_first(&self, question: Question) -> bool {
        self.first.is_none_or(|first| first == question)
    }

    pub(crate) fn is_about_to_offer(&self) -> bool {
        self.in_view.is_some() && self.offered.is_none()
    }

    pub(crate) fn may_offer(&self, question: Question, now_ms: u64) -> bool {
        if let Some(offered) = self.offered {
            return offered == question;
        }
        match &self.pause {
            Some(pause) => pause.after == question || !pause.is_on(now_ms),
            None => true,
        }
    }

    pub(crate) fn drawn(&mut self, in_view: Option<Question>, offered: Option<Question>, now_ms: u64) {
        if let Some(after) = self.offered.filter(|before| Some(*before) != offered) {
            self.pause = Some(Pause { after, until_ms: now_ms + PAUSE_MS });
        }
        // The time in which its text was fetched is no time in which a question could be read.
        if in_view.is_some() && in_view != self.in_view {
            self.prolong_pause(now_ms);
        }
        self.first = self.first.or(in_view);
        self.in_view = in_view;
        self.offered = offered;
    }

    /// For as long as answers keep coming early, they are not about the question on screen.
    pub(crate) fn prolong_pause(&mut self, now_ms: u64) {
        if let Some(pause) = self.pause.as_mut().filter(|pause| pause.is_on(now_ms)) {
            pause.until_ms = now_ms + PAUSE_MS;
        }
    }
}

impl Pause {
    /// A clock that is set back ends the pause, or it could last for hours.
    fn is_on(&self, now_ms: u64) -> bool {
        (self.until_ms - PAUSE_MS..self.until_ms).contains(&now_ms)
    }
}
