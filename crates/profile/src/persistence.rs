//! Work that goes on with no client: what is stored for it, and how its grant is made again.
//!
//! Invariant: the grant that is made again has all that the first had, or the work does not go on and the error says why.

mod variables;

pub use variables::changes;

use crate::{GrantRequest, Prepared};
use anyhow::{Result, bail, ensure};
use domain::text::size;
use domain::{KeySource, Model, Persistence, Profile};
use host::Home;
use proto::Grant;
use std::collections::BTreeSet;
use std::path::Path;

/// The variables are written again with each event of the session. This is several times a long `PATH`.
const VARIABLES_BYTES_MAX: usize = 16 << 10;

const SET_FOR_TREE: &str =
    "set it where the tree starts, such as in ~/.config/environment.d or with `launchctl setenv`";

impl Prepared {
    /// Makes the grant's work persist. The warnings get each secret that it would then be without.
    pub fn persist(&mut self, home: &Home) -> Result<()> {
        let loan = &self.grant.loan;
        // A command is run again when the work goes on, and may fail at first while a password manager is locked.
        let has_key = loan.model.key.is_some() && loan.model.access.key_source == KeySource::Fixed;
        let mut persistence =
            Persistence { has_key, is_trusted: self.config.untrusted.is_none(), ..Default::default() };
        variables::keep(&loan.env, &loan.secrets, &mut persistence);
        ensure!(
            persistence.variables.values().map(String::len).sum::<usize>() <= VARIABLES_BYTES_MAX,
            "PATH and the other variables that --persist stores are together over {}; shorten the longest",
            size(VARIABLES_BYTES_MAX as u64)
        );

        let mut warnings = unstored_keys(home, &self.grant);
        for name in &persistence.withheld {
            warnings.push(format!(
                "{name} may hold a secret, so it is not stored. For this work to go on after a reboot, {SET_FOR_TREE}"
            ));
        }
        for (server, name) in self.config.token_variables().filter(|(_, name)| self.grant.variable(name).is_some()) {
            persistence.withheld.push(name.into());
            warnings.push(format!(
                "the token of the MCP server {server} is only in {name}, and no secret is stored. For this work to go on \
                 after a reboot, give the server an Authorization in its `headers`, or {SET_FOR_TREE}"
            ));
        }
        for name in provider_variables(&self.config, &self.grant) {
            persistence.withheld.push(name.into());
            warnings.push(format!(
                "{name} is not stored. For this work to go on after a reboot, put what it says in the provider's `headers` or \
                 `base_url`, or {SET_FOR_TREE}"
            ));
        }
        warnings.extend(inherited_secrets(&self.grant, &persistence));
        self.config.warnings.extend(warnings);
        self.grant.profile.persistence = Some(persistence.into());
        Ok(())
    }
}

fn models(grant: &Grant) -> impl Iterator<Item = &Model> {
    let agents = grant.loan.setup.models.iter().map(|named| &named.model);
    [&grant.loan.model].into_iter().chain(&grant.loan.small_model).chain(grant.fallback_model()).chain(agents)
}

/// The variables that the grant's providers take their headers or addresses from.
fn provider_variables(config: &config::Config, grant: &Grant) -> BTreeSet<&'static str> {
    let mut names = BTreeSet::new();
    for model in models(grant) {
        names.extend(config.variables_in_address(&model.provider));
        if model.provider == "anthropic" {
            names.extend(config::HEADER_VARIABLES.into_iter().filter(|name| grant.variable(name).is_some()));
        }
    }
    names
}

/// A warning for each provider whose key is only in the environment.
fn unstored_keys(home: &Home, grant: &Grant) -> Vec<String> {
    let mut warnings = BTreeSet::new();
    for Model { provider, key, key_variable, .. } in models(grant) {
        if let (Some(_), Some(name)) = (key, key_variable)
            && !config::has_stored_key(home, provider)
        {
            warnings.insert(format!(
                "the key of {provider} is only in {name}, and no secret is stored. For this work to have it after a reboot, \
                 run `skein auth {provider}`"
            ));
        }
    }
    warnings.into_iter().collect()
}

/// A command or an MCP server may read any variable, and nothing says which it needs. So this warns of those that look
/// like secrets.
fn inherited_secrets(grant: &Grant, persistence: &Persistence) -> Option<String> {
    let is_known = |name: &str| {
        persistence.withheld.iter().any(|withheld| withheld == name)
            || models(grant).any(|model| model.key_variable.as_deref() == Some(name))
    };
    let looks_secret = |name: &str| ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word));
    let names = grant.loan.env.iter().filter_map(|(name, _)| name.to_str());
    let names: Vec<_> = names.filter(|name| looks_secret(name) && !is_known(name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "no secret is stored, so after a reboot commands and MCP servers will not have {}. If one needs that, put \
             it in the server's `env` or `headers`, or {SET_FOR_TREE}",
            names.join(", ")
        )
    })
}

fn lacks_headers(model: &Model) -> bool {
    model.provider == "anthropic" && model.access.headers.is_empty()
}

/// The grant of the work that has `profile`. This process's environment must have had its [`changes`] made.
pub async fn grant_again(home: &Home, profile: &Profile, persistence: &Persistence) -> Result<Grant> {
    let directory = &profile.directory;
    ensure!(Path::new(directory).is_dir(), "its directory, {directory}, is not there");
    let request = GrantRequest {
        directory: Some(directory.into()),
        model: Some(profile.model.clone()),
        effort: profile.effort,
        agent: Some(profile.agent.clone()),
        leeway: profile.leeway(),
        ..GrantRequest::default()
    };
    let Prepared { mut grant, config, .. } = crate::prepare(home, &request).await?;
    if let Some(untrusted) = config.untrusted.as_ref().filter(|_| persistence.is_trusted) {
        bail!("{} is not trusted as it is now; run `skein trust` there", untrusted.path.display());
    }
    let Model { provider, key, .. } = &grant.loan.model;
    ensure!(key.is_some() || !persistence.has_key, "it has no key for {provider}; run `skein auth {provider}`");
    for name in &persistence.withheld {
        // The user may have moved a token into the config since.
        let is_needed = variables::listed().any(|listed| listed == name)
            || config.token_variables().any(|(_, variable)| variable == name)
            || (config::HEADER_VARIABLES.contains(&name.as_str()) && models(&grant).any(lacks_headers));
        let is_set = grant.loan.env.iter().any(|(other, value)| other == name.as_str() && !value.is_empty());
        ensure!(is_set || !is_needed, "it needs {name}, which was not stored since it may be a secret; {SET_FOR_TREE}");
    }
    grant.profile = profile.clone();
    Ok(grant)
}
