//! What a client lends to the turns that it starts.
//!
//! Invariant: grants hold keys, so they never go to disk or to a log.

use crate::{PromptId, SessionId, Weigh};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, fmt, sync::Arc, time::Duration};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub directory: String,
    pub env: Vec<(OsString, OsString)>,
    pub approval: Approval,
    pub model: Model,
}

/// What happens to a command or an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Approval {
    Ask,
    Allow,
    /// Nobody is there to ask.
    Deny,
}

/// The grant of one unfinished prompt. The supervisor and `session` each hold it, so either can restore the other's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub session: SessionId,
    pub prompt: PromptId,
    pub grant: Arc<Grant>,
}

/// Everything needed to call a model. The client resolves it, so no worker reads a project's config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub base_url: String,
    pub key: Option<Secret>,
    /// Where the key is read from, for error messages.
    pub key_variable: Option<String>,
    pub context_tokens: u64,
    pub first_byte_timeout: Duration,
    pub idle_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Api {
    Chat,
    /// The built-in script that needs no server.
    Demo,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret(pub String);

impl Grant {
    /// From the client's environment, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|(other, _)| other == name)?.1.to_str().filter(|value| !value.is_empty())
    }
}

impl Model {
    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grant").field("directory", &self.directory).finish_non_exhaustive()
    }
}

impl Weigh for Grant {
    fn weight(&self) -> usize {
        let env: usize = self.env.iter().map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len()).sum();
        size_of::<Self>() + self.directory.len() + env
    }
}
