//! What a client can ask of the session server. Each request has one answer, of a type of its own.
//!
//! A request names the session that it is about, if any, so a connection need follow none to make one. Requests are
//! answered side by side. None starts a session's work, except those that say so.

use crate::bearings::{ContextUse, ListedStep, TurnMeter};
use crate::find::{Found, Matches, Spot};
use crate::history::{Freed, ImportStep, Retention};
use crate::mcp::McpListing;
use crate::revert::{Patch, PromptList, Revert, RevertReport, SavedFiles};
use crate::review::{FileKey, Review};
use crate::tasks::{FirstWork, Spawned, TaskOrder, Workplace};
use domain::{Constraint, LoopOrder, MergeOutcome, PromptId, SessionId, SessionInfo, Summary, TextRef, Weigh};
use serde::{Deserialize, Serialize};

/// The most text in one answer: more than a clipboard takes through a terminal.
pub const TEXT_BYTES_MAX: u32 = 256 << 10;

/// Ties a request to the type of its answer.
pub trait Request: Into<AnyRequest> {
    type Answer;

    /// `None` if this answers another kind of request.
    fn answer_in(any: AnyAnswer) -> Option<Self::Answer>;
}

/// Declares each request as a struct, and as a variant of [`AnyRequest`] and of [`AnyAnswer`].
macro_rules! requests {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } -> $answer:ty;)*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $kind),* }

            impl From<$name> for AnyRequest {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl Request for $name {
                type Answer = $answer;

                fn answer_in(any: AnyAnswer) -> Option<$answer> {
                    if let AnyAnswer::$name(answer) = any { Some(answer) } else { None }
                }
            }
        )*

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum AnyRequest { $($name($name)),* }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum AnyAnswer { $($name($answer)),* }
    };
}

requests! {
    /// The nearest of the user's messages before or after the message `from`.
    NearestPrompt { session: SessionId, from: u32, backward: bool } -> Option<u32>;
    /// The nearest match before or after a spot, in any case.
    Find { session: SessionId, words: String, from: Spot, backward: bool } -> Found;
    /// As many of the matches before a spot as can be found in a moment.
    FindMany { session: SessionId, words: String, from: Spot } -> Matches;
    /// The git branch that is checked out in a directory.
    Branch { directory: String } -> Option<String>;
    /// The model's latest list of steps.
    ListSteps { session: SessionId } -> Vec<ListedStep>;
    MeasureTurn { session: SessionId } -> Box<TurnMeter>;
    /// Needs a grant.
    MeasureContext { session: SessionId } -> Box<ContextUse>;
    /// The prompt that was sent in `directory` before or after the prompt `from`.
    Recall { directory: String, from: Option<PromptId>, backward: bool } -> Option<(PromptId, String)>;
    /// The prompts that were sent in `directory`, the newest first and each text once.
    EarlierPrompts { directory: String } -> Vec<(PromptId, String)>;
    /// The text of one message, or of the last answer.
    Prose { session: SessionId, message: Option<u32> } -> Excerpt;
    Source { text: TextRef, offset: u64 } -> Excerpt;
    /// The newest sessions that have all these words in their title, summary, directory or id, or in a message. Those
    /// of `directory` come first.
    ListSessions { directory: String, words: String } -> Vec<SessionInfo>;

    /// Stores a session before it has a prompt. The title may be empty.
    Create { session: SessionId, directory: String, title: String } -> ();
    Rename { session: SessionId, title: String } -> ();
    /// See [`domain::Event::Constrained`]. A change is refused while the session has work.
    Constrain { session: SessionId, constraint: Constraint } -> ();
    /// Copies a session's first `messages`, or all that are finished.
    Fork { session: SessionId, messages: Option<u32> } -> SessionId;
    Delete { session: SessionId } -> ();
    /// Takes a prompt back out of the queue, and gives it as it was typed.
    Withdraw { session: SessionId, prompt: PromptId } -> String;
    /// Takes a session to the directory `to`, which is read as the lender's shell would read it. Needs a grant.
    Move { session: SessionId, to: String } -> ();
    /// Starting or resuming a loop starts its work. Needs a grant.
    OrderLoop { session: SessionId, order: LoopOrder } -> ();
    /// Lets one piece of [`SessionInfo::persistent_work`] go on, unless it has a grant or has ended. Needs a grant.
    Restore { session: SessionId, work: PromptId } -> ();
    /// Undoes, rewinds or redoes. Needs a grant.
    RevertTurn { session: SessionId, how: Revert } -> Box<RevertReport>;
    /// All that a session has changed. Needs a grant.
    Diff { session: SessionId } -> Box<RevertReport>;
    /// The same, whole, for `git apply`. Needs a grant.
    MakePatch { session: SessionId } -> Patch;
    /// The same to page through, or what merging a task would bring. Needs a grant.
    OpenReview { session: SessionId } -> Box<Review>;
    /// Takes back all that the session has done to one file. Needs a grant.
    RevertFile { session: SessionId, file: FileKey } -> Box<RevertReport>;
    /// A page of prompts that begins with the number `first`, or else the newest page.
    ListPrompts { session: SessionId, first: Option<u32> } -> PromptList;
    /// What the session's undos and redos have saved, the newest first. Needs a grant.
    ListSaved { session: SessionId } -> Vec<SavedFiles>;
    /// Writes one of those into a folder, whose path is absolute. Needs a grant.
    Recover { session: SessionId, number: u32, folder: String } -> Box<RevertReport>;

    /// Makes a new session a task, and starts its work if it has any. Needs a grant, whose directory it starts from.
    Spawn { session: SessionId, name: Option<String>, workplace: Workplace, work: Option<FirstWork> } -> Box<Spawned>;
    /// Brings a task's work into its base branch. `check` replaces `worktree.check`. Needs a grant.
    Merge { session: SessionId, check: Option<String> } -> MergeOutcome;
    /// Tells a task's agent why its latest merge failed, and has it mend that. Needs a grant.
    HandBack { session: SessionId } -> ();
    /// Removes a task's worktree, and takes it off the board. The answer says what was done. Needs a grant.
    DropTask { session: SessionId, is_forced: bool } -> String;
    /// Needs a grant, which may be that of another session. The answer says what was done.
    OrderTask { session: SessionId, order: TaskOrder } -> String;

    /// What the grant's MCP servers offer. With no `session`, they are started for this request alone.
    ListTools { session: Option<SessionId> } -> McpListing;
    /// Answered with the sessions that were left as they are, since they are open.
    Import { steps: Vec<ImportStep> } -> Vec<SessionId>;
    /// The sessions that a user is looking at, or that have a turn or a loop running.
    InUse {} -> Vec<SessionId>;
    /// Those of these sessions that are not in memory and have no work, so that `tools` need keep nothing for them.
    Departed { sessions: Vec<SessionId> } -> Vec<SessionId>;
    /// The sessions that wait for a place among those that work.
    Queued {} -> Vec<SessionId>;
    /// Asks the grant's `small_model`, once the user's own requests leave room.
    Complete { system: String, text: String } -> Completion;
    /// Asks the grant's model about a session, with no tools. Only its cost is stored. Needs a grant.
    AskAside { session: SessionId, question: String } -> AsideAnswer;
    StoreSummary { session: SessionId, summary: Summary } -> ();
    Collect { retention: Retention } -> Freed;
}

/// Comes back with the answer. The client chooses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestId(pub u32);

impl RequestId {
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

/// Why something was not done, in words for the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// None of the text was left out.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Completion {
    Text(String),
    /// The request does not fit the model's context.
    TooLong,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsideAnswer {
    pub text: String,
    /// The cost is in millionths of a dollar.
    pub cost_micros: u64,
}

impl AskAside {
    /// The question shares the context with the conversation.
    pub const QUESTION_BYTES_MAX: usize = 16 << 10;
}

impl Weigh for AnyAnswer {
    fn weight(&self) -> usize {
        let session_weight = |info: &SessionInfo| {
            let summary = info.listing.summary.as_ref().map_or(0, |summary| summary.text.len());
            size_of_val(info) + info.title.len() + info.directory.len() + summary
        };
        match self {
            Self::Recall(Some((_, text))) | Self::Withdraw(text) | Self::Complete(Completion::Text(text)) => text.len(),
            Self::EarlierPrompts(prompts) => prompts.iter().map(|(id, text)| id.0.len() + text.len()).sum(),
            Self::Prose(excerpt) | Self::Source(excerpt) => excerpt.text.len(),
            Self::ListSteps(steps) => steps.iter().map(|step| size_of_val(step) + step.text.len()).sum(),
            Self::FindMany(matches) => size_of_val(&*matches.spots),
            Self::AskAside(answer) => answer.text.len(),
            Self::ListSessions(sessions) => sessions.iter().map(session_weight).sum(),
            Self::RevertTurn(report) | Self::Diff(report) => report.diff.weight() + report.prompt.len(),
            Self::ListPrompts(list) => list.prompts.iter().map(|prompt| size_of_val(prompt) + prompt.words.len()).sum(),
            _ => 0,
        }
    }
}
