//! Between a client and the session server.
//!
//! A data connection may lend a grant, follow a session or all of them, and make requests, each without the others.
//! Following is not resuming: work starts only on the messages that say so. A control connection carries one
//! [`Interrupt`].

use crate::request::{AnyAnswer, AnyRequest, Refusal, RequestId};
use crate::tasks::BoardNews;
use crate::{Coalesce, Grant};
use domain::{
    CommandTerms, Event, Message, PromptId, PromptKind, Question, Record, SessionId, SessionInfo, TextId, Weigh,
};
use fence::Fences;
use serde::{Deserialize, Serialize};

/// The most text that one [`ToSession::Read`] returns.
pub const READ_BYTES_MAX: u32 = 64 << 10;

/// Merged deltas stop growing here, so that one frame never delays the screen.
const DELTA_BYTES_MAX: usize = 32 << 10;

/// All that follow `Ask` are about the session that is followed, and are handled in the order in which they were sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToSession {
    /// Gives this connection a grant, in place of any that it had. Nothing is stored or started.
    Lend(Box<Grant>),
    /// A connection follows once. A session that is not stored yet is stored with its first prompt.
    Follow(Filter),
    Ask(RequestId, AnyRequest),

    /// Lets the session's unfinished work go on under the connection's grant, unless it has a grant already.
    Resume,
    /// Stores the grant's profile as the session's, for the prompts to come. A prompt does that too.
    Configure,
    /// Lets the prompt that is running go on in the grant's mode, if [`domain::Mode::may_ease_into`] allows that.
    Ease,
    /// This also resumes the session.
    Prompt(Prompt),
    /// This also resumes the session. The reply is [`FromSession::Taken`].
    Answer {
        question: Question,
        verdict: Verdict,
    },
    /// As an [`Interrupt`], but the turn gets the grant that it needs to wind down, should a crash have taken its own.
    /// The reply is [`FromSession::Taken`].
    Cancel(PromptId),
    /// Asks for the messages `from..to`. If they are too large for one reply, the newest are sent.
    Messages {
        from: u32,
        to: u32,
    },
    Read {
        text: TextId,
        offset: u64,
        bytes: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    Session(SessionId),
    /// The connection gets a [`FromSession::Changed`] whenever any session changes.
    All,
    /// The connection gets [`FromSession::Board`].
    Board,
    /// As `Board`, but no lines are counted and no memory is measured for this connection's sake.
    States,
}

/// The user's answer to an approval or a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Allow,
    Always,
    Deny,
    /// The answer to a question, or the reason for a denial.
    Words(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub id: PromptId,
    pub text: String,
    pub kind: PromptKind,
    /// The terms of the saved command that the text came from.
    #[serde(default)]
    pub command: Option<Box<CommandTerms>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interrupt {
    pub session: SessionId,
    /// The turn to stop. If another has begun meanwhile, it is left alone.
    pub prompt: PromptId,
}

/// Replies and the feed share one queue, so each reply is current as of its place in the feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromSession {
    /// The state that the feed goes on from. A client that reconnects fetches what lies past its cursor.
    Opened {
        info: Box<SessionInfo>,
        latest: Option<Message>,
    },
    Durable(Record),
    Live(Live),
    /// The prompt is on disk, whether this time or an earlier one put it there.
    Accepted {
        prompt: PromptId,
    },
    Refused {
        prompt: PromptId,
        reason: String,
    },
    /// Each with its first words.
    Messages(Vec<(Message, String)>),
    Answer(RequestId, Result<AnyAnswer, Refusal>),
    /// An answer or a cancel has been dealt with.
    Taken,
    Changed(Nudge),
    Board(BoardNews),
    /// How many other sessions wait for the user. A terminal's follower gets this whenever it changes.
    OthersWaiting(u32),
    Text {
        text: TextId,
        offset: u64,
        data: Vec<u8>,
        /// The code fences that are open at `offset`.
        fences: Fences,
    },
    /// The session cannot be opened or read.
    Failed {
        reason: String,
    },
    /// This client fell too far behind. It should connect again.
    CutOff,
}

/// Published, never journalled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Live {
    /// New bytes of an open part. They are in the spool already.
    Delta { text: TextId, offset: u64, data: String },
    /// The end of what a running call has printed, and how much it has printed in all.
    ToolOutput { message: u32, part: u32, tail: String, bytes: u64 },
    /// Why the session cannot write to the journal; `None` once it can again.
    Trouble(Option<String>),
    /// What the session waits its turn for, as words that follow "waiting for"; `None` once it goes on.
    Waiting(Option<String>),
}

impl Weigh for ToSession {
    fn weight(&self) -> usize {
        match self {
            Self::Lend(grant) => grant.weight(),
            Self::Prompt(prompt) => prompt.text.len(),
            _ => 0,
        }
    }
}

impl Weigh for FromSession {
    fn weight(&self) -> usize {
        /// Ids and names, which are not worth adding up one by one.
        const SMALL: usize = 256;
        match self {
            Self::Opened { info, latest } => {
                SMALL * (4 + 2 * info.queue.len()) + latest.as_ref().map_or(0, Weigh::weight)
            }
            Self::Durable(Record {
                event: Event::StepFailed { error, .. } | Event::StepRetried { error, .. }, ..
            }) => SMALL + error.len(),
            Self::Live(Live::Delta { data: text, .. } | Live::ToolOutput { tail: text, .. }) => text.len(),
            Self::Messages(messages) => messages.iter().map(|(message, words)| message.weight() + words.len()).sum(),
            Self::Answer(_, Ok(answer)) => answer.weight(),
            Self::Board(BoardNews::Row(row)) => row.weight(),
            Self::Changed(nudge) => nudge.session.0.len(),
            Self::Text { data, .. } => data.len(),
            _ => SMALL,
        }
    }
}

impl Coalesce for FromSession {
    fn absorb(&mut self, next: &Self) -> bool {
        match (self, next) {
            (Self::Live(last), Self::Live(next)) => last.absorb(next),
            (Self::Changed(last), Self::Changed(next)) => last.session == next.session,
            _ => false,
        }
    }
}

impl Coalesce for Live {
    fn absorb(&mut self, next: &Self) -> bool {
        match (&mut *self, next) {
            (Live::Delta { text, offset, data }, Live::Delta { text: next_text, offset: next_offset, data: more })
                if text == next_text
                    && *offset + data.len() as u64 == *next_offset
                    && data.len() + more.len() <= DELTA_BYTES_MAX =>
            {
                data.push_str(more);
                true
            }
            (
                Live::ToolOutput { message, part, .. },
                Live::ToolOutput { message: next_message, part: next_part, .. },
            ) if (*message, *part) == (*next_message, *next_part) => {
                *self = next.clone();
                true
            }
            _ => false,
        }
    }
}

/// The journal has more of this session. It carries no text, so a follower of all sessions costs a turn next to nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nudge {
    pub session: SessionId,
    /// The last event before the news.
    pub after: u64,
}
