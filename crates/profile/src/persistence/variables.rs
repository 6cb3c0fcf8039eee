//! Which variables of the environment are stored with work that is to persist.
//!
//! Invariant: a value is stored only if its name is listed here, and nothing in it looks like a secret.

use domain::{Persistence, Secret};
use std::ffi::OsString;

/// These say where programs, settings and certificates are. `docs/agent.md` has the same list.
const PLACES: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME \
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT JAVA_HOME NVM_DIR NODE_PATH \
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH LD_LIBRARY_PATH PKG_CONFIG_PATH \
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS NO_PROXY no_proxy \
    SKEIN_OFFLINE OPENCODE_CONFIG OPENCODE_CONFIG_DIR CLAUDE_CONFIG_DIR CODEX_HOME";

const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy";

/// This is a whole config. It may have rules that the work must not lose, and keys that must not be stored.
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// A longer part of an address's path than `anthropic` or `v1beta` may be a token.
const SEGMENT_BYTES_MAX: usize = 12;

fn addresses() -> impl Iterator<Item = &'static str> {
    PROXIES.split(' ').chain(config::address_variables().map(|(address, _)| address))
}

pub(super) fn listed() -> impl Iterator<Item = &'static str> {
    PLACES.split(' ').chain(addresses()).chain([INLINE_CONFIG])
}

/// Stores each listed variable of `env` in `persistence`, or else names it as withheld.
pub(super) fn keep(env: &[(OsString, OsString)], secrets: &[Secret], persistence: &mut Persistence) {
    for name in listed() {
        let Some((_, value)) = env.iter().find(|(other, value)| other == name && !value.is_empty()) else { continue };
        match value.to_str().filter(|value| !may_hold_secret(name, value, secrets)) {
            Some(value) => _ = persistence.variables.insert(name.into(), value.into()),
            None => persistence.withheld.push(name.into()),
        }
    }
}

fn may_hold_secret(name: &str, value: &str, secrets: &[Secret]) -> bool {
    // What comes before these is the scheme, nothing, and the host.
    let has_long_segment = value.split('/').skip(3).any(|segment| segment.len() > SEGMENT_BYTES_MAX);
    let is_secret_address =
        addresses().any(|address| address == name) && (value.contains(['@', '?']) || has_long_segment);
    is_secret_address || name == INLINE_CONFIG || secrets.iter().any(|Secret(key)| value.contains(key))
}

/// How the tree's environment, which `inherited` reads, must change for this work. A value of `None` removes one.
pub fn changes(
    persistence: &Persistence,
    inherited: impl Fn(&str) -> Option<String>,
) -> Vec<(&'static str, Option<&str>)> {
    let is_stored = |name: &&str| !persistence.withheld.iter().any(|withheld| withheld == name);
    let stored = |name: &str| persistence.variables.get(name).map(String::as_str);
    let mut changes: Vec<_> = listed().filter(is_stored).map(|name| (name, stored(name))).collect();
    for (address, keys) in config::address_variables() {
        // The tree's key is for the tree's server, and must not be sent to another.
        if is_stored(&address) && inherited(address).as_deref() != stored(address) {
            changes.extend(keys.iter().map(|key| (*key, None)));
            if address == "ANTHROPIC_BASE_URL" {
                changes.extend(config::HEADER_VARIABLES.map(|name| (name, None)));
            }
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_every_variable() {
        let manual = include_str!("../../../../docs/agent.md");
        for name in listed() {
            assert!(manual.contains(&format!("`{}`", name.to_uppercase())), "{name}");
        }
    }

    #[test]
    fn an_address_that_may_hold_a_token_is_not_stored() {
        let is_withheld = |address| may_hold_secret("OPENAI_BASE_URL", address, &[]);
        assert!(!is_withheld("https://a-long-name-of-a-host.example/openai/v1"));
        for address in
            ["https://me:word@a.example", "https://a.example/v1?key=1", "https://a.example/tok_0123456789/v1"]
        {
            assert!(is_withheld(address), "{address}");
        }
    }

    #[test]
    fn the_trees_key_is_not_sent_to_another_server_than_the_trees() {
        let variables = [("OPENAI_BASE_URL".into(), "http://a.example".into())].into();
        let persistence = Persistence { variables, ..Persistence::default() };
        let keeps_key = |address: &str| {
            let inherited = |name: &str| (name == "OPENAI_BASE_URL").then(|| address.into());
            !changes(&persistence, inherited).contains(&("OPENAI_API_KEY", None))
        };
        assert_eq!(["http://a.example", "http://b.example"].map(keeps_key), [true, false]);
    }
}
