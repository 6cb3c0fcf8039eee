//! Between the session server and `relay`.
//!
//! A connection serves one job, which its first message names. A reply is the only job that outlives its connection:
//! `relay` keeps what `session` has not yet written, and the next connection joins it where the journal ends.

use domain::{
    CompactionReason, ContextState, Message, Model, ModelError, PartKind, Piece, Preamble, Price, Server, SessionId,
    TextRef, Usage, Weigh,
};
use serde::{Deserialize, Serialize};

/// `session` says what it has written whenever that has come to this much, so a slow reply seldom wakes `relay` for it.
pub const ACKNOWLEDGE_BYTES: usize = 8 << 10;

/// A reply, by the message that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplyKey {
    pub session: SessionId,
    pub message: u32,
}

/// All that a request is made from, besides the messages in the journal that come before its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestOrder {
    pub key: ReplyKey,
    /// The session itself, or for a subagent its parent. They have one share of a server between them.
    pub family: SessionId,
    pub model: Model,
    /// How many requests the model's server is given at once, if that is limited.
    pub places: Option<u32>,
    /// How often this request has failed already.
    pub retries: u32,
    pub preamble: Preamble,
    pub context: ContextState,
    /// How large the whole request may be.
    pub room_bytes: usize,
}

/// What the session wants next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    Step {
        may_compact: bool,
    },
    /// The user's `/compact`, with what the summary should keep.
    Compact {
        focus: Option<TextRef>,
    },
}

/// What has to be done for a [`Goal`], given the room that there is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fit {
    Ask(Purpose),
    /// Drop the tool output of the messages before this one, and look again.
    Prune(u32),
    NothingToCompact,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// The messages from `first` on are sent, in at most `room_bytes`. With their images they come to about `bytes`.
    Step { first: u32, room_bytes: usize, bytes: u64 },
    /// A request for a summary, which will replace the messages before `kept_from`.
    Summary { reason: CompactionReason, kept_from: u32, focus: Option<TextRef> },
}

/// A short request that is no step of a session, and that gives way to those that are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errand {
    pub model: Model,
    pub places: Option<u32>,
    pub system: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ErrandOutcome {
    Answered { text: String, reply_bytes: u64, usage: Option<Usage> },
    Failed(ModelError),
    GaveWay,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToRelay {
    /// This has no effect, so it can be asked again.
    Fit(Box<RequestOrder>, Goal),
    /// Sends the request. The message that holds its reply is in the journal already.
    Ask(Box<RequestOrder>, Purpose),
    Join(ReplyKey, Position),
    /// This many more of the batches that came on this connection are in the journal.
    Written {
        batches: usize,
    },
    Probe(Box<Model>),
    Errand(Box<Errand>),
    /// A side question about the messages before the order's. It is answered as an errand is.
    Aside(Box<RequestOrder>, String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromRelay {
    /// An error is a sentence for the user.
    Fit(Result<Fit, String>),
    Reply(News),
    /// The reply that was to be joined is not here. It went with an earlier `relay`, or was never asked for.
    Unknown,
    Probed(Option<Server>),
    Errand(ErrandOutcome),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    /// A connection that joins is told this first.
    Stage(Stage),
    Batch(Vec<Piece>),
    Failed(ModelError),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// Others have all the places at the model's server.
    Queued,
    /// The provider has asked for fewer requests.
    RateLimited,
    /// The disk has no room for the request.
    DiskFull,
    Sent(Terms),
}

/// What a session must know of a request in order to take its reply, even if a predecessor made that request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub purpose: Purpose,
    pub shape: Shape,
    pub price: Option<Price>,
}

/// What a request was like, for judging its failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub bytes: usize,
    /// It holds more than the prompt.
    pub shrinkable: bool,
    /// It holds signatures or images, which a provider may refuse.
    pub strippable: bool,
}

/// A place in a reply, in terms that can be read off its message. So nothing more has to be stored for joining it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Of text, reasoning and arguments together.
    pub bytes: u64,
    pub calls: usize,
    /// Of reasoning. A call's seal is not counted, since writing it twice does no harm.
    pub seals: usize,
}

impl Position {
    /// Where the message ends.
    pub fn of(message: &Message) -> Self {
        let mut position = Self::default();
        for part in message.parts.iter().filter(|part| part.kind != PartKind::Notice) {
            position.bytes += part.text.bytes;
            if part.tool().is_some() {
                position.calls += 1;
            } else if part.seal.is_some() {
                position.seals += 1;
            }
        }
        position
    }
}

impl Weigh for RequestOrder {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.preamble.weight()
    }
}

impl Weigh for News {
    fn weight(&self) -> usize {
        match self {
            Self::Batch(pieces) => pieces.weight(),
            Self::Stage(_) | Self::Failed(_) => 0,
        }
    }
}
