//! What the machine is given, and what it answers with.

use super::budget::{Account, Today};
use super::change::Change;
use super::hooks::HookConditions;
use domain::hooks::HookKey;
use domain::{CallPlace, Message, Profile, PromptId, Question, SessionInfo};
use std::collections::BTreeSet;

/// A piece of work that takes time or touches the world. A job is never stored: after a crash, what is committed makes
/// [`super::plan`] want the same jobs again, and each is either harmless to repeat or is joined where it runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Job {
    /// Reads this queued prompt, looks for the files that it names, and begins its turn.
    Begin(PromptId),
    /// Reads `AGENTS.md` and its like.
    Instructions,
    /// Reads the instructions of the packages that the last calls have worked in.
    Packages,
    /// Asks the MCP servers what they offer.
    ListTools,
    /// Asks a local server what context its model has.
    Probe,
    /// Asks `relay` whether the history fits the context, and what to do if it does not.
    Fit,
    /// One request to the model: sent or joined, until its reply is committed.
    Step,
    /// The call in this part of the newest message: checked, dispatched or joined, until its result is committed.
    Call(u32),
    /// Tells whoever runs the call in this part to end it. The call still gives its result.
    CancelCall(u32),
    /// The hooks of one occasion: matched, dispatched or joined, until their answer is committed.
    Hook(HookKey),
    /// Tells `tools` to end these hooks. They still give their answer.
    CancelHook(HookKey),
    /// Keeps the background subagent of this call going, and notes when it has a result or a question.
    Watch(CallPlace),
    /// Ends the background subagent of this call, and counts what it has spent.
    Dismiss(CallPlace),
    /// Records what the turn has changed in the files.
    Snapshot,
    /// Does the same for a turn that is being cancelled, and so waits only a moment for it.
    HurriedSnapshot,
    /// Reads what the loop's last turn did.
    Review,
    Wait {
        until_ms: u64,
    },
    /// A short wait, for a condition that sends no word when it changes.
    LookAgain,
    /// Takes a place among the sessions that work at once, after a wait in their queue if need be.
    Place,
    /// Waits until the daily budget, which has been spent, is renewed or changed.
    NextDay {
        limit_micros: u64,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Commit(Change),
    /// Denies a question that nobody has answered in time.
    TimeOut(Question),
    Start(Job),
    /// Forgets a running job, as a crash would.
    Drop(Job),
}

pub(crate) struct State<'a> {
    pub(crate) info: &'a SessionInfo,
    /// The newest message.
    pub(crate) latest: Option<&'a Message>,
    pub(crate) conditions: Conditions<'a>,
}

/// What bears on the decision and is not in the journal. A crash resets all of it, and loses nothing by that.
#[derive(Default)]
pub(crate) struct Conditions<'a> {
    /// `None` while nobody has lent the next work its secrets.
    pub(crate) lent: Option<Lent<'a>>,
    /// The user wants this prompt stopped, and that is not committed yet.
    pub(crate) interrupt: Option<&'a PromptId>,
    /// The journal has refused a write, so nothing is done until this time.
    pub(crate) paused_until_ms: Option<u64>,
    /// An undo is restoring files, so no turn may begin.
    pub(crate) is_held: bool,
    /// The process wants to exit, and a step that began now would hold that up.
    pub(crate) is_retiring: bool,
    /// The session has no place among those that work at once.
    pub(crate) lacks_place: bool,
    /// A service is starting, and it may be the model's server.
    pub(crate) is_service_starting: bool,
    pub(crate) preparations: Preparations,
    /// The account of the budget that a parent shares with its subagents, with all that any of them has spent.
    pub(crate) shared_account: Option<Account>,
    pub(crate) today: Today,
    /// The calls whose subagents, in the background, have a result or a question.
    pub(crate) calling: Vec<CallPlace>,
    /// When this process took up the session's work. Nobody could answer a question before that.
    pub(crate) resumed_ms: u64,
    pub(crate) hooks: HookConditions<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lent<'a> {
    pub(crate) profile: &'a Profile,
    /// How long a loop waits for an answer.
    pub(crate) approval_timeout_ms: u64,
    /// The most replies that the agent may take in one turn.
    pub(crate) turn_steps_max: Option<u64>,
    /// The name of the model that can stand in for the profile's.
    pub(crate) fallback: Option<&'a str>,
}

/// What this process has yet to find out before it can build a request.
#[derive(Clone, Copy, Default)]
pub(crate) struct Preparations {
    /// The instructions have not been read in this turn.
    pub(crate) lacks_instructions: bool,
    /// The last calls may have worked in a package whose instructions the model lacks.
    pub(crate) lacks_packages: bool,
    pub(crate) lacks_tools: bool,
    pub(crate) lacks_probe: bool,
    /// This depends on the others.
    pub(crate) lacks_fit: bool,
    /// The fit has found that the next request is a compaction.
    pub(crate) will_compact: bool,
}

/// One part of the machine's decision.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Commit(Change),
    TimeOut(Question),
    /// Exactly these jobs should be running.
    Run(BTreeSet<Job>),
}

impl Next {
    pub(super) fn rest() -> Self {
        Self::Run(BTreeSet::new())
    }

    pub(super) fn run(job: Job) -> Self {
        Self::Run([job].into())
    }
}
