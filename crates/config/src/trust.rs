//! The user's trust in a project's config.
//!
//! What is recorded is the list of settings that the user was shown, so trust lapses when one of them changes and
//! outlasts any other edit.

use crate::file::File;
use host::{Home, files};
use std::io;
use std::path::{Path, PathBuf};

/// A project's settings that wait for the user's trust.
pub struct Untrusted {
    pub path: PathBuf,
    /// Each as `key = "value"`, safe to print.
    pub settings: Vec<String>,
}

pub(crate) fn record(home: &Home, project_file: &Path) -> PathBuf {
    home.trust().join(format!("{:016x}", host::stable_hash(project_file.as_os_str().as_encoded_bytes())))
}

impl Untrusted {
    fn statement(&self) -> String {
        format!("{:?}\n{}\n", self.path, self.settings.join("\n"))
    }

    pub fn trust(&self, home: &Home) -> io::Result<()> {
        files::replace(&record(home, &self.path), self.statement().as_bytes())
    }
}

/// Removes from `project` whatever needs a trust that it lacks, and returns that.
pub(crate) fn withhold(home: &Home, path: &Path, project: &mut File) -> Option<Untrusted> {
    let mut settings = Vec::new();
    for (name, provider) in &project.providers {
        for (key, value) in
            [("base_url", provider.base_url.as_ref().map(|url| &url.0)), ("api_key_env", provider.api_key_env.as_ref())]
        {
            settings.extend(value.iter().map(|value| format!("providers.{}.{key} = {value:?}", name.escape_debug())));
        }
    }
    let rules = crate::setup::rules(&project.permission);
    settings.extend(
        rules
            .iter()
            .map(|rule| format!("permission.{}.{:?} = {:?}", rule.tool.escape_debug(), rule.pattern, rule.action)),
    );
    settings
        .extend(project.after_edit.iter().map(|hook| format!("after_edit {:?} runs {:?}", hook.files, hook.command)));
    for (name, server) in &project.mcp {
        settings.extend(
            server.command.iter().map(|command| format!("mcp.{name} runs {:?} with {:?}", command.0, server.env)),
        );
        settings.extend(
            server
                .url
                .iter()
                .map(|url| format!("mcp.{name} connects to {:?} with the token in {:?}", url.0, server.token_env)),
        );
    }
    let untrusted = Untrusted { path: path.into(), settings };
    let statement = untrusted.statement();
    let recorded = files::read_capped(&record(home, path), statement.len() as u64);
    if untrusted.settings.is_empty() || recorded.is_ok_and(|recorded| recorded == statement.as_bytes()) {
        return None;
    }
    project.providers.retain(|_, provider| provider.base_url.is_none() && provider.api_key_env.is_none());
    (project.permission, project.mcp, project.after_edit) = Default::default();
    Some(untrusted)
}
