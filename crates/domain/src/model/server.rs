//! What a local server has said of itself.

use crate::{Api, Dialect, Model};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// It is llama.cpp, Ollama or LM Studio, and not a proxy for something larger.
    pub is_single: bool,
    pub is_ollama: bool,
    /// The API to use in place of the model's own: Ollama's where it has been found, and Chat Completions where it has not.
    pub api: Option<Api>,
    pub models: Vec<Served>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Served {
    pub id: String,
    /// Unknown until the model has been loaded. Through Ollama's own API, it is what skein asks for.
    pub context: Option<u64>,
    pub drops_tools: bool,
    pub is_blind: bool,
}

impl Served {
    pub fn is_named(&self, id: &str) -> bool {
        self.id == id || self.id.strip_suffix(":latest") == Some(id)
    }
}

impl Server {
    /// The model, as this server has to be asked for it.
    pub fn adapt(&self, model: &Model) -> Model {
        let mut adapted = model.clone();
        adapted.api = self.api.unwrap_or(model.api);
        if self.is_ollama {
            adapted.dialect = Dialect::Ollama;
            adapted.effort = model.effort.map(|wanted| adapted.nearest_effort(wanted));
        }
        if self.serving(&model.id).is_some_and(|served| served.is_blind) {
            adapted.facts.images.get_or_insert(false);
        }
        adapted
    }

    /// Ollama takes a name without its tag, and llama.cpp any name at all.
    pub fn serving(&self, id: &str) -> Option<&Served> {
        let named = self.models.iter().find(|served| served.is_named(id));
        named.or(self.models.first().filter(|_| self.is_single && self.models.len() == 1))
    }
}
