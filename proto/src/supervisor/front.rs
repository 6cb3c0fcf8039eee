//! Between `skein start`, the user's foreground process, and the supervisor.
//!
//! After the handshake the client passes two descriptors: a pipe that carries the keys, and the terminal.
//!
//! A [`Change`] goes from the renderer through the supervisor to the client, which has the user's environment and so
//! can resolve it. [`Changed`] goes back the same way, and the supervisor keeps its attachment for the next renderer.

use crate::{Coalesce, Grant, Packed};
use domain::setup::Template;
use domain::{Effort, Leeway, Mode, SessionId, Weigh};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// All that a renderer needs in order to show a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub session: SessionId,
    pub grant: Grant,
    /// The file in which the renderer keeps the draft and the scroll position.
    pub view: PathBuf,
    pub interface: Interface,
    /// Three processes keep these, and they are read only when the user types a command.
    pub templates: Packed<Vec<Template>>,
    /// Shown until the next key.
    pub notice: Option<String>,
    /// Shown until the first prompt is sent.
    pub greeting: Vec<String>,
    pub standing: Standing,
}

/// What the attached session is to its terminal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    /// The terminal's own, on the terminal's terms.
    Own,
    /// It only lends its grant to `skein board`, and is never shown.
    UnderBoard,
    /// It is on its own terms, and [`Change::Return`] goes back to the one before.
    Visited,
}

/// The user's settings for the interface.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub transcript_window: u32,
    pub theme: Theme,
    /// Rows for each notch of the wheel.
    pub scroll_speed: u16,
    pub mouse: bool,
    /// The prompt is edited with vim's keys.
    pub vim: bool,
    pub notify: bool,
    pub keys: Vec<Rebinding>,
}

/// One entry under `[keys]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rebinding {
    /// The name of a command, such as `copy-code`.
    pub command: String,
    /// As the user wrote them, such as `ctrl+k`.
    pub keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Theme {
    /// Ask the terminal.
    Auto,
    Dark,
    Light,
}

/// A terminal's modes, as `tcgetattr` gave them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalModes {
    pub input: u64,
    pub output: u64,
    pub local: u64,
    pub characters: Vec<u8>,
}

/// What a gateway runs with. It is never on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Serving {
    /// What the flags of `skein serve` say. Each directory's config decides the rest.
    pub leeway: Leeway,
    /// Its environment becomes the gateway's. The rest is for a request that does not say otherwise.
    pub grant: Grant,
    pub user: String,
    pub password: domain::Secret,
    /// That a browser may call it from.
    pub origins: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromFront {
    /// `before` is what to restore if the client dies. `orphaned`: its last supervisor died under it.
    Attach {
        attachment: Box<Attachment>,
        before: TerminalModes,
        orphaned: bool,
    },
    /// From `skein serve`, whose descriptors are both its listening socket.
    Serve(Box<Serving>),
    Resized,
    Changed(Changed),
    /// Asks for the renderer to be ended, so that the terminal can be handed back.
    Leave(Leave),
}

/// What the supervisor says to `skein start`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToFront {
    /// Is answered by [`FromFront::Changed`].
    Change(Change),
    /// The renderer keeps its draft in this file now, and will write to no earlier one.
    Showing { view: PathBuf },
    /// The last message, sent once the renderer is dead.
    Leave(Leave),
}

/// What the user wants to be different about the attachment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    NewSession,
    Session(SessionId),
    /// Opens a session from the board, on that session's own terms.
    Visit(SessionId),
    /// Ends a visit.
    Return,
    Agent(String),
    Model(String),
    /// `None` is the configured effort.
    Effort(Option<Effort>),
    Approval(Mode),
}

/// The client's answer to a [`Change`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub change: Change,
    pub outcome: ChangeOutcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ChangeOutcome {
    Made(Box<Attachment>),
    /// Nothing has changed, for this reason.
    Refused(String),
}

/// Why a renderer or a gateway has gone for good. It is the supervisor's only message to `skein serve`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Leave {
    Quit,
    /// Run the user's editor on the draft, and attach again.
    Edit,
    /// Ask for this provider's key on the plain terminal, and attach again. So no key passes through the tree.
    Connect(String),
    /// Ctrl+Z: attach again on resuming.
    Suspend,
    /// The client was stopped from outside, and the supervisor has handed the terminal back.
    Frozen,
    /// `skein stop` has ended it.
    Stopped,
    /// The tree is being replaced by one that runs this program.
    Moved {
        program: PathBuf,
    },
    Failed(String),
}

impl Weigh for Leave {
    fn weight(&self) -> usize {
        match self {
            Self::Failed(text) | Self::Connect(text) => text.len(),
            _ => 0,
        }
    }
}

impl Weigh for Attachment {
    fn weight(&self) -> usize {
        self.grant.weight()
    }
}

impl Weigh for Changed {
    fn weight(&self) -> usize {
        match &self.outcome {
            ChangeOutcome::Made(attachment) => attachment.weight(),
            ChangeOutcome::Refused(reason) => reason.len(),
        }
    }
}

impl Weigh for ToFront {
    fn weight(&self) -> usize {
        match self {
            Self::Leave(leave) => leave.weight(),
            Self::Change(_) | Self::Showing { .. } => 0,
        }
    }
}

impl Coalesce for ToFront {
    fn absorb(&mut self, next: &Self) -> bool {
        let are_both_views = matches!((&*self, next), (Self::Showing { .. }, Self::Showing { .. }));
        if are_both_views {
            self.clone_from(next);
        }
        are_both_views
    }
}
