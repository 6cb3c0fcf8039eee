//! What goes into [`App::update`](super::App::update), and what comes out.

use super::board::action::{Action, Done};
use super::dropped::{Image, ImageSource};
use crate::input::editor::Viewport;
use crate::saved::Saved;
use crate::terminal::keys::Press;
use crate::terminal::selection::Selection;
use crate::transcript::LaidOut;
use crate::transcript::position::Position;
use crate::transcript::reader::Used;
use crate::transcript::window::Want;
use domain::{Listed, PromptId, PromptKind, ProviderStatus, Question, SessionId};
use proto::client::{FromSession, ToSession};
use proto::front::{Attachment, Change, Leave};
use proto::request::{AsideAnswer, AskAside};
use proto::tools::JobStatus;
use std::ops::Range;

pub(crate) enum Message {
    Presses(Vec<Press>),
    Session(FromSession),
    /// With the reason, if it is not an ordinary restart.
    Disconnected(Option<String>),
    /// The foreground process has made a change, and the session on screen stays.
    Changed(Change, Box<Attachment>),
    /// The foreground process has made a change that leads to another session, with what was saved of that.
    Switched(Change, Box<Attachment>, Box<Saved>),
    ChangeRefused(Change, String),
    /// The paths that complete what was typed.
    Files {
        typed: String,
        paths: Vec<String>,
    },
    /// What came of an [`Effect::FindImages`].
    Images(ImageSource, Result<Vec<Image>, String>),
    /// An [`Effect::CheckDraft`] has ended, and has found this fault if any.
    DraftChecked(PromptKind, Option<String>),
    Models(Vec<Listed>),
    ModelsFailed(String),
    Jobs(Result<Vec<JobStatus>, String>),
    Providers(Result<Vec<ProviderStatus>, String>),
    AsideAnswered(AskAside, Result<AsideAnswer, String>),
    Told(String),
    NotSaved(std::io::Error),
    TreeMemory(u64),
    /// Memory is short.
    Shed,
    /// The next frame has this size, which the last did not.
    Sized(crate::terminal::Size),
    /// Only time has passed.
    Tick,
    Drawn(Box<Drawn>),
    /// A drag at the transcript's edge has brought this row to the top.
    DragScrolled {
        top: Position,
        used: Used,
        want: Option<Want>,
    },
    Board(BoardMessage),
    /// An [`Effect::Act`] has ended, or has failed for this reason.
    Acted(Action, Result<Done, String>),
}

/// These come only while the board is open.
pub(crate) enum BoardMessage {
    /// Every row is about to be sent.
    Connected,
    Feed(FromSession),
    Disconnected(Option<String>),
    /// This comes from the feed of the selected session.
    Preview(FromSession),
    PreviewDisconnected,
    Drawn(Box<BoardDrawn>),
}

/// What a frame of the board has shown and found out.
#[derive(Default)]
pub(crate) struct BoardDrawn {
    /// The session on each row of the screen that the list has, with that row.
    pub(crate) listed: Vec<(usize, SessionId)>,
    /// Where in the order the first of those is.
    pub(crate) first: usize,
    pub(crate) lower_height: usize,
    pub(crate) laid_out: Option<LaidOut>,
    pub(crate) used: Used,
    pub(crate) want: Option<Want>,
    pub(crate) input: Viewport,
    pub(crate) question_in_view: Option<Question>,
    pub(crate) question_offered: Option<Question>,
    /// How long the frame stays right if nothing happens. With `None` it does for good.
    pub(crate) good_for_ms: Option<u64>,
}

/// What a frame has shown and found out. Nothing else is there for a click or an answer to refer to.
pub(crate) struct Drawn {
    pub(crate) transcript_height: usize,
    /// `None` if the rows of the frame before were still good.
    pub(crate) laid_out: Option<LaidOut>,
    pub(crate) used: Used,
    /// The first thing that the frame lacked.
    pub(crate) want: Option<Want>,
    pub(crate) input: Viewport,
    pub(crate) menu_rows: Range<usize>,
    /// The item on the first of the menu's rows.
    pub(crate) menu_first: usize,
    /// How many pages the answer to a side question has.
    pub(crate) aside_pages: usize,
    pub(crate) question_in_view: Option<Question>,
    /// The question that the frame invited an answer to.
    pub(crate) question_offered: Option<Question>,
}

#[derive(Debug)]
pub(crate) enum Effect {
    /// Write [`App::saved`](super::App::saved). It comes before all other effects of its update.
    Save,
    Send(ToSession),
    Interrupt(PromptId),
    /// Ask the foreground process for this.
    Change(Change),
    /// Let go of the session so far, and follow the one that is attached now.
    Follow,
    Leave(Leave),
    Repaint,
    Copy(String),
    /// Copy what the screen shows there.
    CopySelection(Selection),
    /// Find the files whose names have these letters.
    Complete(String),
    /// No name is being completed any more.
    EndCompletion,
    FindImages(ImageSource),
    /// See whether what this text and its command name is there. The draft is then sent as a prompt of this kind.
    CheckDraft(PromptKind, String, Option<Box<domain::CommandTerms>>),
    ListJobs,
    ListModels,
    ListProviders,
    AskAside(AskAside),
    Notify(String),
    FollowBoard,
    /// Let go of the board, and of the session that it previews.
    LeaveBoard,
    /// Follow this session for the board, without resuming it, in place of any other.
    Preview(Option<SessionId>),
    FetchForPreview(ToSession),
    Act(Action),
}
