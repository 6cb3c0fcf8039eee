//! Version 2's `policies`, and version 1's lists of providers. They can only take something away.

use super::{Translated, items, take};
use crate::names::provider_name;
use domain::setup::wildcard;
use serde_json::{Value, json};

/// What one file says of which names may be used. The last pattern that matches counts.
#[derive(Default)]
pub struct Policies(Vec<Policy>);

struct Policy {
    pattern: String,
    allows: bool,
}

impl Policies {
    pub fn denies(&self, name: &str) -> bool {
        self.0.iter().rfind(|policy| wildcard(&policy.pattern, name)).is_some_and(|policy| !policy.allows)
    }
}

impl Translated {
    pub(super) fn policies(&mut self, theirs: &mut Value) {
        let of_provider = |name: Value, effect| json!({ "action": "provider.use", "resource": name, "effect": effect });
        let mut all = Vec::new();
        let enabled = items(take(theirs, "enabled_providers"));
        if !enabled.is_empty() {
            all.push(of_provider("*".into(), "deny"));
        }
        all.extend(enabled.into_iter().map(|name| of_provider(name, "allow")));
        all.extend(items(take(theirs, "disabled_providers")).into_iter().map(|name| of_provider(name, "deny")));
        if let Some(experimental) = theirs.get_mut("experimental") {
            all.extend(items(take(experimental, "policies")));
        }
        all.extend(items(take(theirs, "policies")));
        for policy in all {
            if self.policy(&policy).is_none() {
                self.unsupported.push(format!("policies {policy}"));
            }
        }
    }

    /// `None` if it is not understood.
    fn policy(&mut self, theirs: &Value) -> Option<()> {
        let resource = theirs["resource"].as_str()?;
        // Any other effect may be a misspelt denial.
        let allows = theirs["effect"] == "allow";
        let rule = |tool, pattern| json!({ "action": tool, "resource": pattern, "effect": theirs["effect"] });
        let (action, resource) = match (theirs["action"].as_str()?, resource.split_once(':')) {
            ("integration.use", Some((kind, name))) => (kind, name),
            (action, _) => (action.strip_suffix(".use")?, resource),
        };
        match action {
            "provider" => self.provider_policies.0.push(Policy { pattern: provider_name(resource).into(), allows }),
            "mcp" => self.server_policies.0.push(Policy { pattern: resource.into(), allows }),
            "skill" => self.more_rules.policies.push(rule("skill", resource)),
            "tool" => {
                let (tool, pattern) = resource.split_once(':').unwrap_or((resource, "*"));
                self.more_rules.policies.push(rule(tool, pattern));
            }
            _ => return None,
        }
        Some(())
    }
}
