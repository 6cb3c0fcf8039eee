//! Keys that `skein auth` has stored: one private file for each provider.

use domain::{Login, McpLogin, Secret};
use host::{Home, files};
use std::{fs, io};

/// Tokens from some gateways run to a few kilobytes.
pub const KEY_BYTES_MAX: u64 = 16 << 10;

/// Far more providers than anyone has. Only so many files are read when keys are gathered for redaction.
const KEYS_MAX: usize = 100;

pub fn has_stored_key(home: &Home, provider: &str) -> bool {
    stored(home, provider).is_some()
}

/// A key travels in an HTTP header, which takes only printable ASCII.
pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

fn path(home: &Home, provider: &str) -> io::Result<std::path::PathBuf> {
    let is_plain = provider.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c)) && !provider.starts_with('.');
    if !is_plain {
        return Err(io::Error::other(format!("{provider:?} is not a provider's name")));
    }
    Ok(home.keys().join(provider))
}

pub(crate) fn stored(home: &Home, provider: &str) -> Option<Secret> {
    let bytes = files::read_capped(&path(home, provider).ok()?, KEY_BYTES_MAX).ok()?;
    let key = str::from_utf8(&bytes).ok()?.trim();
    is_key(key).then(|| Secret(key.to_owned()))
}

/// The names of the files among the keys.
pub(crate) fn providers(home: &Home) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(home.keys()).into_iter().flatten().flatten().take(KEYS_MAX);
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// Every stored key, and the tokens of every login.
pub(crate) fn all(home: &Home) -> impl Iterator<Item = Secret> {
    let tokens = login(home).and_then(|login| login.tokens).into_iter();
    let keys = providers(home).filter_map(|name| stored(home, &name));
    keys.chain(tokens.flat_map(|it| [it.access, it.refresh])).chain(mcp_logins(home).flat_map(McpLogin::secrets))
}

fn mcp_logins(home: &Home) -> impl Iterator<Item = McpLogin> + use<> {
    let entries = fs::read_dir(home.mcp_logins()).into_iter().flatten().flatten().take(KEYS_MAX);
    entries.filter_map(|entry| {
        serde_json::from_slice(&files::read_capped(&entry.path(), McpLogin::FILE_BYTES_MAX).ok()?).ok()
    })
}

/// The login to ChatGPT, if the user is signed in.
pub(crate) fn login(home: &Home) -> Option<Login> {
    let bytes = files::read_capped(&home.login(), Login::FILE_BYTES_MAX).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|login: &Login| login.tokens.is_some())
}

/// The key in what a user has pasted.
pub fn pasted_key(text: &str) -> io::Result<Secret> {
    let key = text.trim_start_matches('\u{feff}').trim().trim_matches(['"', '\'']);
    if !is_key(key) || key.len() as u64 >= KEY_BYTES_MAX {
        return Err(io::Error::other("that is empty, or holds something that no key has; copy it again"));
    }
    Ok(Secret(key.into()))
}

pub fn store_key(home: &Home, provider: &str, key: &str) -> io::Result<()> {
    files::replace(&path(home, provider)?, pasted_key(key)?.0.as_bytes())
}

/// Returns whether there was one.
pub fn remove_key(home: &Home, provider: &str) -> bool {
    path(home, provider).and_then(fs::remove_file).is_ok()
}
