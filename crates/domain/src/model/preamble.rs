//! What every request of a turn begins with.

use crate::Weigh;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preamble {
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: Cow<'static, str>,
    pub description: Cow<'static, str>,
    /// A JSON schema.
    pub parameters: Cow<'static, str>,
}

impl Weigh for Preamble {
    fn weight(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.parameters.len());
        self.system.len() + tools.sum::<usize>()
    }
}
