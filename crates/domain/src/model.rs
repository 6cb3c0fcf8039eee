//! Everything needed to call a model. The client resolves it, so no worker reads a project's config.

pub(crate) mod access;
pub(crate) mod feature;
pub(crate) mod preamble;
pub(crate) mod quirks;
pub(crate) mod reply;
pub(crate) mod server;

use crate::{Access, Dialect, Feature, Secret, Usage};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub dialect: Dialect,
    pub base_url: String,
    pub key: Option<Secret>,
    /// Where the key is read from, for error messages.
    pub key_variable: Option<String>,
    pub access: Access,
    pub route: Route,
    /// It is on this machine or this network.
    pub is_local: bool,
    /// How many requests its server is given at once.
    pub parallel: Option<u32>,
    pub facts: Facts,
    pub effort: Option<Effort>,
    /// The most tokens that the user lets one reply have.
    #[serde(default)]
    pub output_limit: Option<u64>,
    /// What requests leave out, since the server has refused it or the config rules it out.
    #[serde(default)]
    pub forgone: Vec<Feature>,
    pub first_byte_timeout: Duration,
    pub idle_timeout: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
    /// The built-in script that needs no server.
    Demo,
    Ollama,
}

/// How to reach a server, from the client's environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// It may hold a password.
    pub proxy: Option<Secret>,
    pub no_proxy: String,
    /// Authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
}

/// What the config or the catalogue says of a model. `None` where neither knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub context: Option<u64>,
    pub output: Option<u64>,
    pub price: Option<Price>,
    pub reasoning: Option<Reasoning>,
    pub images: Option<bool>,
    pub efforts: Option<Efforts>,
}

/// How a model is told how hard to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    #[serde(rename = "none")]
    No,
    Effort,
    /// The request says how many tokens the model may reason for.
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 6] = [Self::None, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    pub fn name(self) -> &'static str {
        ["none", "low", "medium", "high", "xhigh", "max"][self as usize]
    }
}

/// The efforts that a model takes, as a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Efforts(u8);

impl Efforts {
    /// A name that skein has no effort for is passed over. Gives `None` if no level of thinking is left.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let known = names.into_iter().filter_map(|name| Effort::ALL.into_iter().find(|effort| effort.name() == name));
        let efforts = Self(known.fold(0, |bits, effort| bits | 1 << effort as u8));
        efforts.iter().any(|effort| effort != Effort::None).then_some(efforts)
    }

    pub fn iter(self) -> impl Iterator<Item = Effort> {
        Effort::ALL.into_iter().filter(move |effort| self.0 & 1 << *effort as u8 != 0)
    }

    /// Of two that are as near, this is the lower. It never turns off thinking that was asked for.
    pub fn nearest(self, wanted: Effort) -> Effort {
        let candidates = self.iter().filter(|effort| *effort != Effort::None || wanted == Effort::None);
        candidates.min_by_key(|effort| (*effort as u8).abs_diff(wanted as u8)).unwrap_or(wanted)
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    /// The cost is in millionths of a dollar.
    pub fn of(&self, usage: &Usage) -> u64 {
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let items = [
            (fresh, self.input),
            (usage.cached_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        items.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>().round() as u64
    }
}

/// A line of `skein models --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub context: Option<u64>,
    pub price: Option<Price>,
    pub local: bool,
}

impl Model {
    /// Whether it was trained to change files with `apply_patch`, as OpenAI's closed models are from GPT-5 on.
    pub fn writes_patches(&self) -> bool {
        let id = self.id.to_lowercase();
        let generation = id.split_once("gpt-").and_then(|(_, rest)| rest.chars().next()?.to_digit(10));
        generation.is_some_and(|generation| generation >= 5)
    }

    /// Whether what it costs can be counted. OpenRouter says itself what each reply has cost.
    pub fn has_price(&self) -> bool {
        self.facts.price.is_some() || self.dialect.quirks().reports_cost
    }

    /// Whether its server is asked what it is, before it is sent a request.
    pub fn is_probed(&self) -> bool {
        self.is_local || self.api == Api::Ollama
    }

    /// `provider/model`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// The nearest to `wanted` that its vendor takes. The newest models of most cannot stop thinking.
    pub fn nearest_effort(&self, wanted: Effort) -> Effort {
        match self.facts.efforts.filter(|_| self.facts.reasoning == Some(Reasoning::Effort)) {
            Some(efforts) => efforts.nearest(wanted),
            None => self.usual_effort(wanted),
        }
    }

    /// The nearest effort for a model whose own are not in the catalogue.
    fn usual_effort(&self, wanted: Effort) -> Effort {
        let quirks = self.dialect.quirks();
        let always_thinks = quirks.always_thinks && self.facts.reasoning == Some(Reasoning::Effort);
        let taken = quirks.efforts.iter().copied().filter(|effort| !always_thinks || *effort != Effort::None);
        taken.min_by_key(|effort| (*effort as u8).abs_diff(wanted as u8)).unwrap_or(wanted)
    }

    /// `reported` is what the server itself has said, which only a smaller setting overrides.
    pub fn context_tokens(&self, reported: Option<u64>) -> u64 {
        /// A server with less says so in its first refusal.
        const ASSUMED: u64 = 128_000;
        /// Ollama sets aside memory for all that it is asked for. This holds a real task, and fits most machines.
        const ASKED_OF_OLLAMA: u64 = 32_768;
        let default = if self.api == Api::Ollama { ASKED_OF_OLLAMA } else { ASSUMED };
        reported.into_iter().chain(self.facts.context).min().unwrap_or(default)
    }

    /// What is kept free for the reply.
    pub fn reply_tokens(&self, reported: Option<u64>) -> u64 {
        let context_tokens = self.context_tokens(reported);
        match self.output_limit {
            Some(limit) => limit.min(context_tokens / 2),
            None => (context_tokens / 4).min(32_000).min(self.facts.output.unwrap_or(u64::MAX)),
        }
    }
}
