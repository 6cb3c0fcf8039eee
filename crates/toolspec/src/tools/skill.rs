//! The `skill` tool, which loads a skill's instructions.

use crate::roster::roster;
use crate::{Access, Audience, Kind, Need, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
}

impl Tool for Skill {
    const NAME: &str = "skill";
    const DESCRIPTION: &str = "Load the instructions for one of these, before such a task:";
    const ACCESS: Access = Access::ChangesNothing;
    const KIND: Kind = Kind::Other;

    fn subject(&self) -> String {
        self.name.clone()
    }

    fn needs(&self) -> Vec<Need<'_>> {
        vec![Need::allowed_by_name(&self.name)]
    }

    fn describe(audience: &Audience<'_>) -> Option<String> {
        let skills = || audience.skills.iter().filter(|skill| !skill.is_for_users_only);
        let has_more_agents = !audience.is_subagent && audience.agents.iter().any(|agent| agent.is_abridged);
        if skills().next().is_none() && !has_more_agents {
            return None;
        }
        let mut description = String::from(Self::DESCRIPTION);
        description += &roster(skills().map(|skill| (&*skill.name, &*skill.description)));
        if has_more_agents || skills().any(|skill| skill.is_abridged) {
            description += "\nGive a few keywords as `name` to look up the skills and subagents for a task.";
        }
        Some(description)
    }
}
