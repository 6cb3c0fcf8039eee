//! The providers that can be named, and their models.

use super::access::{access, key_command};
use super::catalogue::Catalogued;
use super::consent::{Choices, Unchosen};
use super::hosted::{self, Hosted};
use super::known::{KNOWN, Known, known};
use super::route::{Distance, route};
use super::{catalogue, keys};
use crate::environment::{is_offline, variable};
use crate::error::Error;
use crate::file::providers::{ModelSettings, Provider};
use crate::file::top::File;
use crate::file::values::{authority, is_address};
use crate::layers::trust::Untrusted;
use domain::{Api, Dialect, Facts, KeySource, Listed, Login, Model, ProviderStatus, Reasoning, Secret};
use host::Home;
use std::time::Duration;

/// The built-in script that needs no server.
pub const DEMO_MODEL: &str = "demo/demo";

/// A local model may take this long to read a full context.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A name is stored with every step.
const NAME_BYTES_MAX: usize = 256;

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

    pub(crate) fn model(&self, name: &str) -> Result<Model, Error> {
        let name = name.trim();
        let (provider, id) = name.split_once('/').unwrap_or_default();
        if provider.is_empty() || id.is_empty() || name.len() > NAME_BYTES_MAX {
            return Err(Error::NotAModelName(name.into()));
        }
        if name == DEMO_MODEL {
            return Ok(Model { provider: provider.into(), id: id.into(), api: Api::Demo, ..Model::default() });
        }
        self.model_at(self.server(provider)?, id)
    }

    pub(crate) fn trial(&self, provider: &str, key: Secret) -> Result<Trial, Error> {
        let mut server = self.server_with(provider, Some(key), None)?;
        server.access.key_source = KeySource::Fixed;
        let prefix = format!("{provider}/");
        let configured = self.file.model.as_deref().and_then(|name| name.strip_prefix(&prefix));
        let named = configured.or(self.named_models(&server).first().copied()).map(String::from);
        let newest = || Some(catalogue::models(self.home, prefix.clone()).next()?.name.strip_prefix(&prefix)?.into());
        let is_guess = named.is_none() && self.is_asked(&server);
        let id = named.or_else(newest);
        Ok(Trial { server, id, is_guess })
    }

    pub(crate) fn model_at(&self, mut server: Model, id: &str) -> Result<Model, Error> {
        let provider = self.settings(&server.provider);
        let unset = ModelSettings::default();
        let settings = provider.and_then(|provider| provider.models.0.get(id)).unwrap_or(&unset);
        let ModelSettings { context, output, effort, reasoning, images, price, .. } = *settings;
        if let Some(provider) = provider {
            let own = access(&server.provider, provider, settings, None)?;
            server.access.headers = own.headers;
            server.access.body = own.body;
        }

        let Catalogued { facts: catalogued, api, .. } = self.catalogued(&server, id).unwrap_or_default();
        if self.hosted(&server.provider).is_some() && provider.is_none_or(|provider| provider.api.is_none()) {
            server.api = api.unwrap_or(server.api);
        }
        let facts = Facts {
            context: context.map(u64::from).or(catalogued.context),
            output: output.map(u64::from).or(catalogued.output),
            price: price.map(Into::into).or(catalogued.price),
            reasoning: reasoning.or(catalogued.reasoning),
            images: images.or(catalogued.images),
            efforts: catalogued.efforts,
        };
        let general_effort = if facts.reasoning == Some(Reasoning::No) { None } else { self.file.effort };
        let output_limit = output.map(u64::from);
        Ok(Model { id: id.into(), facts, output_limit, effort: effort.or(general_effort), ..server })
    }

    fn catalogued(&self, server: &Model, id: &str) -> Option<Catalogued> {
        if self.uses_login(&server.provider) {
            // These are OpenAI's models, with the plan's own context and no price.
            let mut model = catalogue::models(self.home, format!("openai/{id} ")).next().unwrap_or_default();
            let listed = keys::login(self.home)?.models.into_iter().find(|listed| listed.id == id);
            model.facts.context = listed.and_then(|listed| listed.context).or(model.facts.context);
            model.facts.price = None;
            return Some(model);
        }
        // A local server's context is its own setting, whatever the catalogue says of the model.
        if server.is_local && !known(&server.provider).is_some_and(Known::is_vendor) {
            return None;
        }
        catalogue::models(self.home, format!("{}/{id} ", server.provider)).next()
    }

    /// The servers of the providers that lack nothing, such as a key.
    fn usable(&self) -> impl Iterator<Item = Model> {
        self.names().into_iter().filter_map(|name| self.server(&name).ok())
    }

    /// All that is needed to call a provider's models, but for each model's own part.
    fn server(&self, name: &str) -> Result<Model, Error> {
        if self.uses_login(name) {
            let mut server = self.server_with(name, None, None)?;
            server.api = Api::Responses;
            server.dialect = Dialect::OpenAi;
            server.is_local = false;
            server.access.key_source = KeySource::Login;
            return Ok(server);
        }
        let (key, key_variable) = if self.has_key_command(name) { (None, None) } else { self.key(name) };
        self.server_with(name, key, key_variable)
    }

    fn server_with(&self, name: &str, key: Option<Secret>, key_variable: Option<String>) -> Result<Model, Error> {
        let unset = Provider::default();
        let settings = self.settings(name).unwrap_or(&unset);
        let base_url = self.base_url(name, settings)?;
        let by_name = known(name);
        let by_address = KNOWN.iter().find(|it| it.is_vendor() && authority(it.base_url) == authority(&base_url));

        let hosted = self.hosted(name);
        let is_local = Distance::to(&base_url) < Distance::Internet;
        if let Some(variable) = key_variable.clone() {
            let is_vendors_own =
                by_address.is_some_and(|vendor| vendor.name == name) || (hosted.is_some() && !is_local);
            match &key {
                None if is_vendors_own => return Err(Error::NoKey { provider: name.into(), variable }),
                Some(key) if !keys::is_key(&key.0) => return Err(Error::MalformedKey { variable }),
                _ => {}
            }
        }

        // `openai` with another base URL is any server that speaks Chat Completions.
        let speaks_like = by_address.or(by_name.filter(|known| known.name != "openai"));
        let dialect = match speaks_like.map(|known| known.dialect) {
            // A proxy for Anthropic may not know its newest fields.
            Some(Dialect::Anthropic) if by_address.is_none() => Dialect::Plain,
            dialect => dialect.unwrap_or_default(),
        };
        let dialect = dialect.or_known_as(name, authority(&base_url));
        // A user who names an API gets that one, whatever the server proves to be.
        let forgone = if settings.api.is_some() { vec![domain::Feature::OllamaApi] } else { Vec::new() };
        // A vendor's name at a local address is more likely a proxy. If it proves to be a model's server, it too
        // is given one request at a time.
        let serves_one = is_local && !by_name.is_some_and(Known::is_vendor);
        let usual_api = hosted.map(|hosted| hosted.api).or(speaks_like.map(|known| known.api));
        Ok(Model {
            provider: name.into(),
            api: settings.api.map(Api::from).or(usual_api).unwrap_or_default(),
            access: access(name, settings, &ModelSettings::default(), key_variable.as_deref())?,
            dialect,
            forgone,
            route: route(self.home, self.file, &base_url),
            parallel: settings.parallel.map(u32::from).or(serves_one.then_some(1)),
            base_url,
            key,
            key_variable,
            is_local,
            first_byte_timeout: settings.first_byte_timeout.map_or(FIRST_BYTE_TIMEOUT, |span| span.0),
            idle_timeout: settings.idle_timeout.map_or(IDLE_TIMEOUT, |span| span.0),
            ..Model::default()
        })
    }

    /// The first of: the provider's variable, its `base_url`, its entry in `local_servers`, and its usual address.
    fn base_url(&self, name: &str, settings: &Provider) -> Result<String, Error> {
        if self.uses_login(name) {
            return keys::login(self.home).map(|login| login.resource).ok_or(Error::NotSignedIn);
        }
        if let Some(hosted) = self.hosted(name) {
            // The project may mean another server by this name, and its prompts must not go to this one.
            return if self.waits_for_trust(name).is_some() { Err(self.unknown(name)) } else { hosted.base_url() };
        }
        let known = known(name);
        if let Some(url_variable) = known.and_then(|known| known.url_variable)
            && let Some(url) = variable(url_variable)
        {
            return if is_address(&url) { Ok(url) } else { Err(Error::NotAnAddress { variable: url_variable }) };
        }
        let configured = settings.base_url.as_ref().map(|address| address.0.as_str());
        let url = configured.or_else(|| self.local_server(name)).or(known.map(|known| known.base_url));
        url.map(str::to_owned).ok_or_else(|| self.unknown(name))
    }

    fn waits_for_trust(&self, provider: &str) -> Option<&Untrusted> {
        let prefix = format!("providers.{provider}.");
        self.untrusted.filter(|untrusted| untrusted.settings.iter().any(|line| line.starts_with(&prefix)))
    }

    fn unknown(&self, provider: &str) -> Error {
        if let Some(untrusted) = self.waits_for_trust(provider) {
            return Error::UntrustedProvider { provider: provider.into(), path: untrusted.path.clone() };
        }
        Error::UnknownProvider { provider: provider.into(), known: self.names(), config_file: self.home.config_file() }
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
