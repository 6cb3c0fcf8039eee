//! The terms on which a session works.
//!
//! Invariant: a profile is journalled, so it holds no secret. What a client lends for it is in `proto::Loan`.

use crate::text::{counted, dollars, span};
use crate::{CommandTerms, Effort};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// What the model is told of a call that needs approval in a headless run.
pub const NOBODY_TO_APPROVE: &str = "Denied: this run has nobody to approve commands and edits. The user can allow them \
by running again with --yes. Do not try another way; say what you would have done.";

/// A prompt or a loop keeps the profile that the session had when it was accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// The workspace: where commands run, and what counts as inside the project.
    pub directory: String,
    /// Written as `provider/model`.
    pub model: String,
    pub effort: Option<Effort>,
    pub agent: String,
    pub approval: Approval,
    pub mode: Mode,
    /// Commands run in the sandbox whatever the mode, and not at all if there is none.
    pub needs_sandbox: bool,
    /// Whether a user may be there to answer a question.
    pub is_attended: bool,
    /// A script waits for the outcome, so a usage limit that lasts long fails the work instead of being waited out.
    pub is_scripted: bool,
    pub budget: Budget,
    /// Work that has this goes on whenever a tree starts.
    pub persistence: Option<Box<Persistence>>,
    /// The terms of the saved command that the work came from. Its agent takes the place of `agent`.
    pub command: Option<Box<CommandTerms>>,
}

impl Profile {
    /// Whether the model's commands are to run in the sandbox.
    pub fn is_sandboxed(&self) -> bool {
        self.mode == Mode::Auto || self.needs_sandbox
    }

    /// Whether a question would wait in vain. Even `--yes` does not answer one about leaving the sandbox.
    pub fn has_nobody_to_ask(&self) -> bool {
        match self.approval {
            Approval::Ask => false,
            Approval::Allow => self.is_scripted,
            Approval::Deny => true,
        }
    }

    /// What asks for the same terms again.
    pub fn leeway(&self) -> Leeway {
        Leeway { mode: Some(self.mode), needs_sandbox: self.needs_sandbox }
    }

    /// Changes the mode, and with it what happens to a question.
    pub fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
        self.approval = match mode {
            Mode::Yes => Approval::Allow,
            _ if self.is_scripted => Approval::Deny,
            _ => Approval::Ask,
        };
    }

    /// Takes on terms that were stored or handed over. Release 0.1.0 had no modes, so there `approval` speaks alone.
    pub fn restore_approval(&mut self, approval: Approval, leeway: Leeway) {
        self.approval = approval;
        self.mode = if approval == Approval::Allow { Mode::Yes } else { leeway.mode.unwrap_or_default() };
        self.needs_sandbox |= leeway.needs_sandbox;
    }
}

/// What is needed to make a work's grant again with no client, and to tell whether that grant is as good as the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Persistence {
    /// `PATH` and its like, as the client had them.
    pub variables: BTreeMap<String, String>,
    /// The names of the variables that the work needs and that may hold a secret, so that their values are not here.
    pub withheld: Vec<String>,
    /// The model had a key.
    pub has_key: bool,
    /// Nothing in the project's config was waiting for trust.
    pub is_trusted: bool,
}

/// How much runs unasked where no rule speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Ask,
    /// Edits in the workspace are not asked about.
    Edits,
    /// Edits in the workspace, and commands in the sandbox, are not asked about.
    Auto,
    /// Whatever no rule denies is approved.
    Yes,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Ask, Self::Edits, Self::Auto, Self::Yes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Edits => "edits",
            Self::Auto => "auto",
            Self::Yes => "yes",
        }
    }

    /// What it lets run, as a picker says it.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Ask => "Commands and edits wait for your approval",
            Self::Edits => "Edits in the project are made without asking; commands wait for your approval",
            Self::Auto => "Edits in the project, and commands in the sandbox, run without asking",
            Self::Yes => "Commands and edits run without asking, unless a rule denies them",
        }
    }

    /// Whether work that is under way can change to `other`. A call may have been judged already and not yet be running,
    /// so the change must not take a sandbox away, and there would be no point in one that adds a question.
    pub fn may_ease_into(self, other: Self) -> bool {
        matches!((self, other), (Self::Ask, Self::Edits | Self::Auto) | (Self::Edits, Self::Auto))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name))
    }
}

/// What the user has said, by flags or keys, about approvals and the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leeway {
    /// With none, the config decides.
    pub mode: Option<Mode>,
    /// See [`Profile::needs_sandbox`].
    pub needs_sandbox: bool,
}

/// What happens to a call that neither a rule nor the mode allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    #[default]
    Ask,
    Allow,
    /// Nobody is there to ask.
    Deny,
}

/// The most that one turn, or one whole loop, may spend. Its subagents spend from the same budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// The cost is in millionths of a dollar.
    pub cost_micros: Option<u64>,
    pub time_ms: Option<u64>,
    pub steps: Option<u64>,
}

impl Budget {
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }
}

/// The config's `[tasks]`, which holds for the whole tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedLimits {
    /// How many tasks work at once.
    pub parallel: u32,
    /// What all sessions together may spend in a day, in millionths of a dollar.
    pub daily_cost_micros: Option<u64>,
    /// When the config that says so was written. It tells a client that has read the present one from an older client.
    pub config_written: u64,
}

impl SharedLimits {
    /// The rest of the places of the sessions that work at once are never taken by tasks.
    pub const PARALLEL_MAX: u32 = 240;
}

impl Default for SharedLimits {
    fn default() -> Self {
        Self { parallel: 128, daily_cost_micros: None, config_written: 0 }
    }
}

/// The part of a budget that has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetLimit {
    CostMicros(u64),
    TimeMs(u64),
    Steps(u64),
    DailyCostMicros(u64),
}

impl fmt::Display for BudgetLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = match *self {
            Self::CostMicros(micros) => dollars(micros),
            Self::TimeMs(ms) => span(Duration::from_millis(ms)),
            Self::Steps(steps) => counted(steps, "step"),
            Self::DailyCostMicros(micros) => {
                return write!(f, "daily budget of {} (tasks.daily_cost, renewed at 00:00 UTC)", dollars(micros));
            }
        };
        write!(f, "budget of {amount}")
    }
}

/// What a budget is measured against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    /// The cost is in millionths of a dollar.
    pub cost_micros: u64,
    /// A step that is asked for again after a fault counts once.
    pub steps: u64,
}

impl Spending {
    pub fn plus(self, more: Self) -> Self {
        Self { cost_micros: self.cost_micros + more.cost_micros, steps: self.steps + more.steps }
    }

    pub fn minus(self, less: Self) -> Self {
        Self {
            cost_micros: self.cost_micros.saturating_sub(less.cost_micros),
            steps: self.steps.saturating_sub(less.steps),
        }
    }
}
