//! What a tool declares about itself.

use crate::lenient::{self, Fields, WrongArgument};
use domain::setup::{Action, Agent, Skill, literally};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// A built-in tool. The implementing struct holds the arguments of one call.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// It is in every request, and a local model may have 4,000 tokens in all, so keep it short.
    const DESCRIPTION: &str;
    const ACCESS: Access;
    const KIND: Kind;
    /// Whether the tool is offered even to a model whose context has room for only a few.
    const IS_ESSENTIAL: bool = false;
    /// The name by which permission rules know the tool.
    const RULE: &str = Self::NAME;
    /// The arguments that only a sandboxed session is told of.
    const SANDBOX_ARGUMENTS: &[&str] = &[];

    /// What the call is about, in full. An approval shows this, and its first line is the call's summary.
    fn subject(&self) -> String;

    /// Everything that the rules must allow before the call runs. A path or a command is judged by the rules for
    /// `read`, `edit` or `bash`, so a tool with another name also needs a [`Need::Use`] for its own rules to apply.
    fn needs(&self) -> Vec<Need<'_>>;

    /// The description that this audience gets, or `None` if it is not offered the tool.
    fn describe(_audience: &Audience<'_>) -> Option<String> {
        Some(Self::DESCRIPTION.into())
    }

    /// Reads the arguments. A tool overrides this only for what its types cannot express.
    fn read(fields: Fields) -> Result<Self, WrongArgument> {
        lenient::read(fields)
    }
}

/// What a call may do to the workspace, which decides what may run beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ChangesNothing,
    /// The call starts another session, whose own calls may change things.
    Subagent,
    MayChange,
}

/// The sort of work that a tool does, from which a client chooses how to show its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// The tool changes the files that it names, and its result has a diff if it did.
    Edit,
    Execute,
    Search,
    Fetch,
    Other,
}

/// One thing that a call needs permission for.
#[derive(Clone, Debug, PartialEq)]
pub enum Need<'a> {
    /// To run a shell command, and so all that the command runs, reads and writes.
    Command(&'a str),
    /// To type into a running program. That may be a shell or anything else, so it is a command that is not understood.
    Input(&'a str),
    /// To read a path, spelled as the model gave it.
    Read(&'a str),
    /// To change a path, spelled as the model gave it.
    Edit(&'a str),
    /// To fetch a URL.
    Site(&'a str),
    /// To use the tool, under the rules that bear its name.
    Use {
        /// What a rule's pattern is matched against.
        subject: &'a str,
        /// What happens where no rule matches.
        default: Action,
        /// The pattern that the answer "always" saves.
        always: String,
    },
}

impl<'a> Need<'a> {
    /// Whether the rules that bear this name, which is that of the need's own tool, decide about it.
    pub(crate) fn falls_under(&self, rule: &str) -> bool {
        match self {
            Self::Command(_) | Self::Input(_) => rule == "bash",
            Self::Read(_) => rule == "read",
            Self::Edit(_) => rule == "edit",
            Self::Site(_) | Self::Use { .. } => true,
        }
    }

    /// A use that is allowed unless a rule says otherwise. "Always" then allows every use of the tool.
    pub(crate) fn allowed(subject: &'a str) -> Self {
        Self::Use { subject, default: Action::Allow, always: "*".into() }
    }

    /// A use that is allowed unless a rule says otherwise. "Always" then allows this name alone.
    pub(crate) fn allowed_by_name(name: &'a str) -> Self {
        Self::Use { subject: name, default: Action::Allow, always: literally(name) }
    }
}

/// The session that tools are being offered to.
#[derive(Clone, Copy, Default)]
pub struct Audience<'a> {
    pub is_subagent: bool,
    pub is_read_only: bool,
    pub is_sandboxed: bool,
    /// Whether its context has room for the essential tools only.
    pub is_short_of_room: bool,
    /// Whether it gets `apply_patch` in place of `edit` and `write`.
    pub writes_patches: bool,
    /// Whether its MCP servers have too many tools to offer at once.
    pub has_tools_to_look_up: bool,
    pub agents: &'a [Agent],
    pub skills: &'a [Skill],
}
