//! From a model's name to all that is needed to call it.

use super::{DEMO_MODEL, Providers, Trial};
use crate::environment::variable;
use crate::error::Error;
use crate::file::providers::{ModelSettings, Provider};
use crate::file::values::{authority, is_address};
use crate::layers::trust::Untrusted;
use crate::models::access::access;
use crate::models::catalogue::Catalogued;
use crate::models::known::{KNOWN, Known, known};
use crate::models::route::{Distance, route};
use crate::models::{catalogue, keys};
use domain::{Api, Dialect, Facts, KeySource, Model, Reasoning, Secret};
use std::time::Duration;

/// A local model may take this long to read a full context.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A name is stored with every step.
const NAME_BYTES_MAX: usize = 256;

impl Providers<'_> {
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
    pub(super) fn usable(&self) -> impl Iterator<Item = Model> {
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
}
