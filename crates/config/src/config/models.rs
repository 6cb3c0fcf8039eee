//! What the config says of models, and of how they are reached.

use super::Config;
use crate::environment::{is_offline, variable};
use crate::error::Error;
use crate::models::consent::provider_of;
use crate::models::providers::{Providers, Trial};
use crate::models::{access, keys, route};
use domain::{Listed, Model, ProviderStatus, Route, Secret};

const CATALOGUE_URL: &str = "https://models.dev/api.json";

impl Config {
    pub(super) fn all_providers(&self) -> Providers<'_> {
        Providers { home: &self.home, file: self.file(), untrusted: self.untrusted.as_ref() }
    }

    /// Everything needed to call `provider/model`.
    pub fn model(&self, name: &str) -> Result<Model, Error> {
        self.all_providers().model(name)
    }

    /// The model of `server` that has this id.
    pub fn model_at(&self, server: Model, id: &str) -> Result<Model, Error> {
        self.all_providers().model_at(server, id)
    }

    /// Where to try `key`, which is for `provider`.
    pub fn trial(&self, provider: &str, key: Secret) -> Result<Trial, Error> {
        self.all_providers().trial(provider, key)
    }

    /// The providers that are offered without being asked for by name, local ones first.
    pub fn providers(&self) -> Vec<String> {
        let mut names = self.all_providers().names();
        names.retain(|name| !self.stack.hides_provider(name));
        names
    }

    /// Every provider that has a name here.
    pub fn every_provider(&self) -> Vec<String> {
        self.all_providers().all_names()
    }

    /// Where a provider's key comes from. `None` if it takes none.
    pub fn provider_status(&self, provider: &str) -> Option<ProviderStatus> {
        self.all_providers().status(provider)
    }

    /// Whether the provider is the login to ChatGPT, which takes no key.
    pub fn uses_login(&self, provider: &str) -> bool {
        self.all_providers().uses_login(provider)
    }

    pub fn has_key_command(&self, provider: &str) -> bool {
        self.all_providers().has_key_command(provider)
    }

    /// The variables that a provider of models.dev makes its address from.
    pub fn variables_in_address(&self, provider: &str) -> Vec<&'static str> {
        self.all_providers().hosted(provider).into_iter().flat_map(|hosted| hosted.address_variables()).collect()
    }

    /// The models that have a table under their provider, as `provider/model`.
    pub fn models_with_settings(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (provider, settings) in &self.file().providers.0 {
            names.extend(settings.models.0.keys().map(|id| format!("{provider}/{id}")));
        }
        names
    }

    /// The providers whose servers are asked what they serve.
    pub fn servers(&self) -> Vec<Model> {
        let mut servers = self.all_providers().servers_to_ask();
        servers.retain(|server| !self.stack.hides_provider(&server.provider));
        servers
    }

    /// The models that are known without asking any server.
    pub fn listed(&self) -> Vec<Listed> {
        let mut models = self.all_providers().listed();
        models.retain(|listed| !self.stack.hides_provider(provider_of(&listed.name)));
        models
    }

    /// A provider's key, and the variable that it is read from if it is not stored.
    pub fn key(&self, provider: &str) -> (Option<Secret>, Option<String>) {
        self.all_providers().key(provider)
    }

    /// Each provider's key that is written in the user's own opencode config.
    pub fn opencode_keys(&self) -> &[(String, String)] {
        &self.stack.inherited.keys
    }

    /// All the keys that this client can see, so that none is ever stored.
    pub fn secrets(&self) -> Vec<Secret> {
        let providers = self.all_providers();
        let token_variables = self.file().mcp.values().filter_map(|server| server.token_env.as_deref());
        let variables = providers.key_variables().chain(token_variables);
        let mut secrets: Vec<_> = variables.filter_map(variable).map(Secret).collect();
        secrets.extend(keys::all(&self.home));
        secrets.extend(access::header_secrets(self.file()));
        secrets.extend(self.opencode_keys().iter().map(|(_, key)| Secret(key.clone())));
        secrets.retain(Secret::is_distinctive);
        // Providers share variables. The longest comes first, in case another is a part of it.
        secrets.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.0.cmp(&b.0)));
        secrets.dedup();
        secrets
    }

    /// Each MCP server that takes its token from a variable, with that variable.
    pub fn token_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let enabled = self.file().mcp.iter().filter(|(_, server)| server.enabled != Some(false));
        enabled.filter_map(|(name, server)| Some((name.as_str(), server.token_env.as_deref()?)))
    }

    pub fn route(&self, url: &str) -> Route {
        route::route(&self.home, self.file(), url)
    }

    /// `None` if no catalogue may be fetched.
    pub fn catalogue_url(&self) -> Option<&str> {
        match &self.file().catalogue_url {
            Some(address) => Some(&address.0),
            None if is_offline() => None,
            None => Some(CATALOGUE_URL),
        }
    }
}
