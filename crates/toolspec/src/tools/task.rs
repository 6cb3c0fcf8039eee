//! The `task` tool, which starts a subagent. The session server runs it.

use crate::roster::roster;
use crate::{Access, Audience, Kind, Need, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Task {
    #[serde(default)]
    #[schemars(with = "String")]
    pub description: IgnoredAny,
    pub prompt: String,
    #[schemars(required)]
    subagent_type: Option<String>,
    /// Go on meanwhile; its reply is sent to you
    #[serde(default)]
    pub background: bool,
    /// Work on a git branch of its own
    #[serde(default)]
    pub worktree: bool,
}

impl Tool for Task {
    const NAME: &str = "task";
    const DESCRIPTION: &str = "Give a subagent a job that needs much reading. It sees only your prompt, and you get only its last reply. Types:";
    const ACCESS: Access = Access::Subagent;
    const KIND: Kind = Kind::Other;

    fn subject(&self) -> String {
        format!("{}: {}", self.agent(), self.prompt)
    }

    fn needs(&self) -> Vec<Need<'_>> {
        vec![Need::allowed_by_name(self.agent())]
    }

    fn describe(audience: &Audience<'_>) -> Option<String> {
        if audience.is_subagent {
            return None;
        }
        let mut description = String::from(Self::DESCRIPTION);
        let helpers = || audience.agents.iter().filter(|agent| agent.is_helper);
        description += &roster(helpers().map(|agent| (&*agent.name, &*agent.description)));
        if helpers().any(|agent| agent.is_abridged) {
            description += "\nThe `skill` tool looks these up by keywords.";
        }
        Some(description)
    }
}

impl Task {
    /// The name of the subagent. Models are told to give one, and some do not.
    pub fn agent(&self) -> &str {
        self.subagent_type.as_deref().unwrap_or("general")
    }
}
