//! From `provider/model` to everything needed to call it.

use crate::file::{self, Provider};
use crate::{Config, Error};
use host::Home;
use proto::{Api, Model, Secret};
use std::time::Duration;

/// The built-in script that needs no server.
pub const DEMO_MODEL: &str = "demo/demo";

/// Assumed unless the config says otherwise. A server with less says so, and the request is then cut to fit.
const CONTEXT_TOKENS: u64 = 128_000;

/// A local model may take this long to read a full context.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A name is stored with every step.
const NAME_BYTES_MAX: usize = 256;

/// How to connect a model, line by line.
pub fn no_model_help(home: &Home) -> Vec<String> {
    let config = format!("To keep it, set `model` and a provider in {}", home.config_file().display());
    let lines = [
        "No model is connected. Any server that speaks OpenAI's Chat Completions will do:",
        "",
        "  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1   # llama.cpp, Ollama, ...",
        "  export OPENAI_API_KEY=...                         # if it needs a key",
        "  export SKEIN_MODEL=openai/MODEL",
        "",
        &config,
    ];
    lines.map(str::to_owned).into()
}

impl Config {
    /// `variable` reads the client's environment.
    pub fn model(&self, name: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Model, Error> {
        let variable =
            |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let wrong = |problem: String| Err(Error::Model(problem));
        let parts = name.trim().split_once('/').filter(|(provider, id)| !provider.is_empty() && !id.is_empty());
        let Some((provider, id)) = parts.filter(|_| name.len() <= NAME_BYTES_MAX) else {
            return wrong(format!("{name:?} is not a model's name; write provider/model, such as openai/gpt-5"));
        };
        let Provider { api, mut base_url, mut api_key_env, idle_timeout, first_byte_timeout, models } =
            self.merged.providers.get(provider).cloned().unwrap_or_default();
        let is_demo = name.trim() == DEMO_MODEL;
        if api.map_or(provider == "anthropic", |api| api != file::Api::Chat) {
            return wrong(format!(
                "this version speaks only Chat Completions; give providers.{provider} api = \"chat\" and a base_url that speaks it"
            ));
        }
        if provider == "openai" {
            let key_variable = api_key_env.get_or_insert("OPENAI_API_KEY".into());
            base_url = match variable("OPENAI_BASE_URL").or(base_url) {
                Some(url) if file::is_address(&url) => Some(url),
                Some(_) => return wrong("OPENAI_BASE_URL must begin with http:// or https://".into()),
                None if variable(key_variable).is_some() => Some("https://api.openai.com/v1".into()),
                None => {
                    return wrong(format!(
                        "{name} needs a key in {key_variable}, or another server in OPENAI_BASE_URL"
                    ));
                }
            };
        }
        let Some(base_url) = base_url.or(is_demo.then(String::new)) else {
            return wrong(match &self.untrusted {
                Some(untrusted)
                    if untrusted.settings.iter().any(|line| line.starts_with(&format!("providers.{provider}."))) =>
                {
                    format!(
                        "the provider `{provider}` is set in {}, which you have not trusted; run `skein trust`",
                        untrusted.path.display()
                    )
                }
                _ => format!(
                    "the provider `{provider}` is unknown; add [providers.{provider}] with its base_url to {}",
                    self.user_path.display()
                ),
            });
        };
        let key = api_key_env.as_deref().and_then(variable);
        if let (Some(key), Some(variable)) = (&key, &api_key_env)
            && !key.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        {
            return wrong(format!(
                "the key in {variable} holds a line break or another character that no key has; copy it again"
            ));
        }
        Ok(Model {
            provider: provider.into(),
            id: id.into(),
            api: if is_demo { Api::Demo } else { Api::Chat },
            base_url,
            key: key.map(Secret),
            key_variable: api_key_env,
            context_tokens: models.get(id).and_then(|model| model.context).map_or(CONTEXT_TOKENS, u64::from),
            first_byte_timeout: first_byte_timeout.map_or(FIRST_BYTE_TIMEOUT, |span| span.0),
            idle_timeout: idle_timeout.map_or(IDLE_TIMEOUT, |span| span.0),
        })
    }
}
