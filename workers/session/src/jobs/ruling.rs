//! The answer to a question that a running call has passed up, on its way back down.

use crate::machine::calls::UNANSWERED;
use proto::client::Verdict;
use proto::tools::CallAnswer;

#[derive(Clone)]
pub(crate) enum Answer {
    Given(Verdict),
    TimedOut,
    NobodyToAsk,
}

/// It names its question by the words, which stay the same across a restart of either side.
#[derive(Clone)]
pub(super) struct Ruling {
    detail_hash: u64,
    answer: Answer,
}

impl Ruling {
    pub(super) fn new(detail: &str, answer: Answer) -> Self {
        Self { detail_hash: host::stable_hash(detail.as_bytes()), answer }
    }

    pub(super) fn is_about(&self, detail: &str) -> bool {
        self.detail_hash == host::stable_hash(detail.as_bytes())
    }

    pub(super) fn for_subagent(self) -> Verdict {
        match self.answer {
            Answer::Given(verdict) => verdict,
            Answer::TimedOut | Answer::NobodyToAsk => Verdict::Words(UNANSWERED.into()),
        }
    }

    pub(super) fn for_command(self) -> CallAnswer {
        match self.answer {
            Answer::Given(Verdict::Allow | Verdict::Always) => CallAnswer::Allowed,
            Answer::Given(Verdict::Deny) => CallAnswer::Denied,
            // This is how a subagent hears that the time has run out in its parent.
            Answer::Given(Verdict::Words(words)) if words == UNANSWERED => CallAnswer::Unanswered,
            Answer::Given(Verdict::Words(words)) => CallAnswer::Words(words),
            Answer::TimedOut => CallAnswer::Unanswered,
            Answer::NobodyToAsk => CallAnswer::NobodyToAsk,
        }
    }
}
