//! Everything that can happen to the renderer's actor.

use crate::app::Message;
use domain::Weigh;
use proto::client::FromSession;
use proto::front::Changed;
use std::io;

pub(super) type Cx = mailbox::Context<Input>;

pub(crate) enum Input {
    Message(Message),
    /// An event has come from the feed of this number.
    Feed(u64, FeedEvent),
    Changed(Changed),
    /// The number is the size of what was copied.
    Copied(Copied, usize),
    Resized,
    Shed,
    FrameDue,
    /// A time on the board has changed.
    ClockDue,
    Written(io::Result<()>),
}

pub(crate) enum FeedEvent {
    /// The connection of this number has opened.
    Connected(u64),
    Message(FromSession),
    /// With the reason, if it is not an ordinary restart.
    Lost(Option<String>),
}

pub(crate) enum Copied {
    /// A program has said that it is on the clipboard.
    Surely,
    ToTmux,
    /// Write this to the terminal, which will not say whether it took it.
    Perhaps(String),
}

impl Weigh for Input {
    fn weight(&self) -> usize {
        match self {
            Self::Message(Message::Presses(presses)) => presses.iter().map(Weigh::weight).sum(),
            Self::Feed(_, FeedEvent::Message(message)) => message.weight(),
            Self::Changed(changed) => changed.weight(),
            Self::Copied(Copied::Perhaps(sequence), _) => sequence.len(),
            _ => 0,
        }
    }
}
