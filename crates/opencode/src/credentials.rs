//! The keys that opencode 2 keeps in its database. They never reach `auth.json`.

use crate::names::provider_name;
use crate::source::{Source, text};
use anyhow::{Context, Result};
use serde_json::Value;
use std::ops::ControlFlow;
use std::path::Path;

/// Far more than there are providers.
const PROVIDERS_MAX: usize = 1000;

/// Each provider with the key that is in use for it, or `None` for a login that skein cannot use.
pub fn database_keys(path: &Path) -> Result<Vec<(String, Option<String>)>> {
    let mut keys: Vec<(String, Option<String>)> = Vec::new();
    let source = Source::open(&path.canonicalize()?);
    let condition = "integration_id <> ? ORDER BY active DESC, time_updated DESC";
    let read = source.and_then(|source| {
        source.each("credential", condition, "", |row| {
            let provider = provider_name(&text(row, "integration_id").unwrap_or_default()).to_owned();
            let value: Value = serde_json::from_str(&text(row, "value").unwrap_or_default()).unwrap_or_default();
            if !keys.iter().any(|(other, _)| *other == provider) {
                keys.push((provider, value["key"].as_str().filter(|_| value["type"] == "key").map(String::from)));
            }
            if keys.len() < PROVIDERS_MAX { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    read.with_context(|| format!("the keys in {} cannot be read", path.display()))?;
    Ok(keys)
}
