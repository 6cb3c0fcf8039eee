//! The `bash` tool, which runs a command.

use crate::{Access, Kind, Need, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Bash {
    pub command: String,
    /// Milliseconds; default 120000
    #[serde(rename = "timeout")]
    pub timeout_ms: Option<u64>,
    /// A few words on its purpose
    #[serde(default)]
    #[schemars(with = "String")]
    pub description: IgnoredAny,
    /// Leave it running, as for a server
    #[serde(default)]
    pub background: bool,
    /// Only once the sandbox has blocked it: why it must run outside. The user is asked
    #[serde(rename = "unsandboxed")]
    pub reason_to_leave: Option<String>,
    /// Models that know other agents send this. The rest use `cd`, so the schema spends nothing on it.
    #[schemars(skip)]
    pub workdir: Option<String>,
}

/// One word, as a shell must be given it.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// As [`quoted`], but a tilde that stands for the home directory is left for the shell to expand.
fn quoted_path(path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("~/{}", quoted(rest)),
        None if path == "~" => path.into(),
        None => quoted(path),
    }
}

impl Bash {
    /// Why the command asks to run outside the sandbox, if it does. Some models fill in every argument, with nothing.
    pub fn leaving(&self) -> Option<&str> {
        self.reason_to_leave.as_deref().map(str::trim).filter(|reason| !matches!(*reason, "" | "false"))
    }
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const DESCRIPTION: &str = "Run a shell command in the working directory, with no terminal and no stdin. Long output is cut in the middle.";
    const ACCESS: Access = Access::MayChange;
    const KIND: Kind = Kind::Execute;
    const IS_ESSENTIAL: bool = true;
    const SANDBOX_ARGUMENTS: &[&str] = &["unsandboxed"];

    fn subject(&self) -> String {
        match self.workdir.as_deref() {
            None | Some(".") => self.command.clone(),
            Some(directory) => format!("cd {} && {}", quoted_path(directory), self.command),
        }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        vec![Need::Command(&self.command)]
    }
}
