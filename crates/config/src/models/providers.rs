//! The providers that can be named, and their models.

mod resolve;

use super::access::key_command;
use super::catalogue::Catalogued;
use super::consent::{Choices, Unchosen};
use super::hosted::{self, Hosted};
use super::known::{KNOWN, known};
use super::{catalogue, keys};
use crate::environment::{is_offline, variable};
use crate::file::providers::Provider;
use crate::file::top::File;
use crate::file::values::authority;
use crate::layers::trust::Untrusted;
use domain::{Facts, Listed, Login, Model, ProviderStatus, Secret};
use host::Home;

/// The built-in script that needs no server.
pub const DEMO_MODEL: &str = "demo/demo";

/// Where to try a key.
pub struct Trial {
    /// The provider's server, as it would be with that key.
    pub server: Model,
    /// The id of a model, if one is known.
    pub id: Option<String>,
    /// The server may lack that model, so its own list comes first.
    pub is_guess: bool,
}

/// How to connect a model, line by line.
pub fn no_model_help(home: &Home) -> Vec<String> {
    let config = format!("  Others  add a provider to {}", home.config_file().display());
    let lines = [
        "No model is connected.",
        "",
        "  Local   start llama.cpp, Ollama or LM Studio, and skein finds it",
        "  Hosted  /connect, or skein auth anthropic (openai, chatgpt, groq, ...)",
        "          or set ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENAI_BASE_URL, ...",
        &config,
    ];
    lines.map(str::to_owned).into()
}

/// The known providers, together with those of a config.
pub(crate) struct Providers<'a> {
    pub(crate) home: &'a Home,
    pub(crate) file: &'a File,
    /// With this, an error can say that a provider only waits for trust.
    pub(crate) untrusted: Option<&'a Untrusted>,
}

impl Providers<'_> {
    /// The providers that are offered without being asked for by name, local ones first.
    pub(crate) fn names(&self) -> Vec<String> {
        let local = self.local_servers().map(name_of_server);
        let configured = self.file.providers.0.keys().cloned();
        let mut names = Vec::new();
        for name in local.chain(configured).chain(KNOWN.iter().map(|known| known.name.into())).chain(self.chosen()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// The other providers that the user has shown a wish for: by a login, a stored key or the provider's own variable.
    fn chosen(&self) -> Vec<String> {
        let stored: Vec<_> = keys::providers(self.home).collect();
        let is_chosen = |hosted: &Hosted| {
            stored.iter().any(|name| name == hosted.name)
                || (hosted.owns_variable && variable(hosted.key_variable).is_some())
        };
        let login = keys::login(self.home).map(|_| Login::PROVIDER);
        login.into_iter().chain(hosted::all().filter(is_chosen).map(|hosted| hosted.name)).map(String::from).collect()
    }

    /// Every provider that has a name here, with those of [`Self::names`] first.
    pub(crate) fn all_names(&self) -> Vec<String> {
        let mut names = self.names();
        for name in [Login::PROVIDER].into_iter().chain(hosted::all().map(|hosted| hosted.name)) {
            if !names.iter().any(|other| other == name) {
                names.push(name.into());
            }
        }
        names
    }

    /// `None` for a provider that takes no key.
    pub(crate) fn status(&self, name: &str) -> Option<ProviderStatus> {
        let (connected, source) = match self.key(name) {
            _ if self.uses_login(name) && keys::login(self.home).is_some() => (true, "signed in".into()),
            _ if self.uses_login(name) => (false, format!("Continue with ChatGPT: run `skein auth {name}`")),
            _ if self.has_key_command(name) => (true, "from its key_command".into()),
            (Some(_), Some(variable)) => (true, format!("from {variable}")),
            (Some(_), None) => (true, "stored".into()),
            (None, Some(variable)) => (false, format!("none: run `skein auth {name}`, or set {variable}")),
            (None, None) if known(name).is_none() && self.settings(name).is_some() => {
                (false, format!("none: if it needs one, run `skein auth {name}`"))
            }
            (None, None) => return None,
        };
        Some(ProviderStatus { name: name.into(), connected, source })
    }

    /// A provider of the user's own may have the login's name.
    pub(crate) fn uses_login(&self, name: &str) -> bool {
        name == Login::PROVIDER && !self.has_own_address(name)
    }

    pub(crate) fn has_key_command(&self, name: &str) -> bool {
        self.settings(name).and_then(key_command).is_some()
    }

    /// `None` if the provider is among `choices`, or if its key is not a variable that may have another purpose.
    pub(crate) fn unchosen(&self, name: &str, choices: &Choices) -> Option<Unchosen> {
        let hosted = self.hosted(name).filter(|hosted| !hosted.owns_variable)?;
        let is_chosen = choices.providers().any(|chosen| chosen == name)
            || self.has_key_command(name)
            || self.settings(name).is_some_and(|settings| settings.api_key_env.is_some())
            || keys::has_stored_key(self.home, name);
        let unchosen = Unchosen { provider: hosted.name, variable: hosted.key_variable };
        (!is_chosen && variable(hosted.key_variable).is_some()).then_some(unchosen)
    }

    fn has_own_address(&self, name: &str) -> bool {
        self.settings(name).is_some_and(|settings| settings.base_url.is_some())
    }

    /// One that the user has given another address is the user's own, and is not sent the key that goes with its name.
    pub(crate) fn hosted(&self, name: &str) -> Option<Hosted> {
        if known(name).is_some() || self.has_own_address(name) { None } else { hosted::named(name) }
    }

    /// The providers whose servers are asked what they serve: those that are configured, and those in the search.
    pub(crate) fn servers_to_ask(&self) -> Vec<Model> {
        self.usable().filter(|server| self.is_asked(server)).collect()
    }

    fn is_asked(&self, server: &Model) -> bool {
        if self.uses_login(&server.provider) || (self.hosted(&server.provider).is_some() && !server.is_local) {
            return false;
        }
        let Some(known) = known(&server.provider) else { return true };
        if known.is_vendor() {
            return known.base_url != server.base_url;
        }
        if self.settings(known.name).is_some() {
            return true;
        }
        match self.file.local_servers {
            Some(_) => self.local_server(known.name).is_some(),
            None => !is_offline(),
        }
    }

    /// What is known without asking any server: the config's models, and the catalogue's for each provider with a key.
    pub(crate) fn listed(&self) -> Vec<Listed> {
        let mut all = Vec::new();
        for server in self.usable() {
            let provider = &server.provider;
            let mut add = |name, facts: Facts| {
                all.push(Listed { name, context: facts.context, price: facts.price, local: server.is_local });
            };
            for id in self.named_models(&server) {
                if let Ok(model) = self.model(&format!("{provider}/{id}")) {
                    add(model.name(), model.facts);
                }
            }
            if self.uses_login(provider) {
                for model in keys::login(self.home).into_iter().flat_map(|login| login.models) {
                    add(format!("{provider}/{}", model.id), Facts { context: model.context, ..Facts::default() });
                }
            } else if !server.is_local {
                for Catalogued { name, facts, .. } in catalogue::models(self.home, format!("{provider}/")) {
                    add(name, facts);
                }
            }
        }
        all
    }

    /// The ids of the server's models in the config, and of the default one if the server is its vendor's.
    fn named_models(&self, server: &Model) -> Vec<&str> {
        let mut ids = Vec::new();
        if let Some(settings) = self.settings(&server.provider) {
            ids.extend(settings.models.0.keys().map(String::as_str));
        }
        if let Some(known) = known(&server.provider)
            && known.base_url == server.base_url
        {
            ids.extend(known.default_model);
        }
        ids
    }

    /// Every variable that may hold a provider's key.
    pub(crate) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let configured = self.file.providers.0.values().filter_map(|provider| provider.api_key_env.as_deref());
        let built_in = KNOWN.iter().flat_map(|known| known.key_variables).copied();
        let built_in: Vec<&str> = built_in.chain(hosted::all().map(|hosted| hosted.key_variable)).collect();
        built_in.into_iter().chain(configured)
    }

    /// A provider's key, and the variable that it is read from if it is not stored.
    pub(crate) fn key(&self, provider: &str) -> (Option<Secret>, Option<String>) {
        let hosted = self.hosted(provider);
        // A token that was set for something else must not displace the key that was stored for this provider.
        if hosted.is_some_and(|hosted| !hosted.owns_variable)
            && self.settings(provider).is_none_or(|settings| settings.api_key_env.is_none())
            && let Some(key) = keys::stored(self.home, provider)
        {
            return (Some(key), None);
        }
        let names = match self.settings(provider).and_then(|settings| settings.api_key_env.as_deref()) {
            Some(configured) => vec![configured],
            None => match known(provider) {
                Some(known) => known.key_variables.to_vec(),
                None => hosted.iter().map(|hosted| hosted.key_variable).collect(),
            },
        };
        for name in &names {
            if let Some(key) = variable(name) {
                return (Some(Secret(key)), Some((*name).into()));
            }
        }
        match keys::stored(self.home, provider) {
            Some(key) => (Some(key), None),
            None => (None, names.first().map(|name| (*name).into())),
        }
    }

    fn settings(&self, provider: &str) -> Option<&Provider> {
        self.file.providers.0.get(provider)
    }

    fn local_servers(&self) -> impl Iterator<Item = &str> {
        self.file.local_servers.iter().flatten().map(|address| address.0.as_str())
    }

    fn local_server(&self, name: &str) -> Option<&str> {
        self.local_servers().find(|address| name_of_server(address) == name)
    }
}

/// A server at a known provider's address has that provider's name, and any other is named by its address.
fn name_of_server(address: &str) -> String {
    let address = authority(address).replace("localhost", "127.0.0.1");
    match KNOWN.iter().find(|known| authority(known.base_url) == address) {
        Some(known) => known.name.into(),
        None => address,
    }
}
