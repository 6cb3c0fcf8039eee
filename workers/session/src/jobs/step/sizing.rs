//! What a session has found out about its model and that model's server. It is found out again after a restart.

use domain::{Api, Feature, Model, Server, Usage};
use proto::relay::Shape;

/// Code runs at about this many bytes a token, and prose at more.
const BYTES_PER_TOKEN: f64 = 3.5;

/// This is past any model, and keeps a typing error in the config from sending a whole history.
const TOKENS_MAX: u64 = 10_000_000;

/// No real text runs at more bytes a token than this, so a server that counts fewer tokens has dropped some.
const BYTES_PER_TOKEN_MAX: u64 = 9;
const BYTES_PER_TOKEN_MIN: f64 = 1.5;

/// Below this, a request says too little about how it was counted.
const MEASURED_BYTES_MIN: usize = 8 << 10;

const DROPS_TOOLS: &str = "This server's chat template drops the tools, so the model cannot read or change anything. \
Start llama-server with --jinja, and a --chat-template-file that has tools.";

pub(super) struct ModelSizing {
    /// The model that all this is about.
    name: String,
    /// The size of request that it has proved to take.
    request_bytes_max: usize,
    bytes_per_token: f64,
    /// Its server is yet to be asked, or could not say what context it has.
    must_probe: bool,
    /// Its server has been asked since the last request, which is often enough.
    is_just_probed: bool,
    /// What its server last said of itself and of this model.
    server: Server,
    /// The features that its server has refused.
    refused: Vec<Feature>,
    /// What to tell the user with the next step.
    warning: Option<String>,
    has_warned_of_cut: bool,
}

impl Default for ModelSizing {
    fn default() -> Self {
        Self {
            name: String::new(),
            request_bytes_max: usize::MAX,
            bytes_per_token: BYTES_PER_TOKEN,
            must_probe: true,
            is_just_probed: false,
            server: Server::default(),
            refused: Vec::new(),
            warning: None,
            has_warned_of_cut: false,
        }
    }
}

/// How large a request may be before anything has been found out about the model.
pub(crate) fn first_room_bytes(model: &Model, context_limit: Option<u64>) -> usize {
    ModelSizing::default().room_bytes(model, context_limit)
}

impl ModelSizing {
    /// Forgets what was found out about any other model.
    pub(super) fn turn_to(&mut self, model: &Model) {
        let name = model.name();
        if self.name != name {
            *self = Self { name, ..Self::default() };
        }
    }

    pub(super) fn lacks_probe(&self, model: &Model) -> bool {
        model.is_probed() && (self.name != model.name() || (self.must_probe && !self.is_just_probed))
    }

    /// How many requests its server is given at once, if that is limited.
    pub(super) fn places(&self, model: &Model) -> Option<u32> {
        model.parallel.or((self.server.is_single && model.is_local).then_some(1))
    }

    /// The model as its server has described it, and without what that has refused.
    pub(super) fn as_served(&self, model: &Model) -> Model {
        let mut served = self.server.adapt(model);
        for feature in &self.refused {
            served.forgo(*feature);
        }
        served
    }

    pub(super) fn forgo(&mut self, feature: Feature) {
        self.refused.retain(|known| *known != feature);
        self.refused.push(feature);
    }

    /// How large a request may be, with room left for the reply. `context_limit` is what the server has said.
    pub(super) fn room_bytes(&self, model: &Model, context_limit: Option<u64>) -> usize {
        let tokens = model.context_tokens(context_limit) - model.reply_tokens(context_limit);
        let bytes = tokens.min(TOKENS_MAX) as f64 * self.bytes_per_token;
        self.request_bytes_max.min(bytes as usize)
    }

    /// Notes that a request is being sent, and gives any warning that is due.
    pub(super) fn begin_request(&mut self) -> Option<String> {
        self.is_just_probed = false;
        self.warning.take()
    }

    /// Returns the model's context, if the server has said. `known` is the context that the session has had so far.
    pub(super) fn take_probe(&mut self, server: Server, model: &Model, known: Option<u64>) -> Option<u64> {
        let served = server.serving(&model.id).cloned().unwrap_or_default();
        let has_warned = self.server.serving(&model.id).is_some_and(|earlier| earlier.drops_tools);
        self.is_just_probed = true;
        self.must_probe = server.is_single && served.context.is_none();
        // Ollama refuses the request instead, and says why.
        if served.drops_tools && !server.is_ollama && !has_warned {
            self.warning = Some(DROPS_TOOLS.into());
        }
        if server.api == Some(Api::Ollama)
            && let Some(tokens) = served.context.filter(|tokens| Some(*tokens) != known)
        {
            let Model { provider, id, .. } = model;
            self.warning = Some(format!(
                "Ollama is asked for a context of {tokens} tokens. providers.{provider}.models.\"{id}\".context \
                 changes that, up to what the model was trained for."
            ));
        }
        let context = served.context;
        self.server = Server { models: vec![served], ..server };
        context
    }

    /// Before the next prompt, the user may load the model with another context, or put another in its place.
    pub(super) fn end_turn(&mut self) {
        self.must_probe |= self.server.is_single;
    }

    /// A server that has no list of its models is not asked again.
    pub(super) fn take_failed_probe(&mut self) {
        self.is_just_probed = true;
        self.must_probe = false;
    }

    /// The server may be loading, or may have been restarted with another context.
    pub(super) fn probe_again(&mut self) {
        self.must_probe = true;
    }

    pub(super) fn shrink_to(&mut self, request_bytes: usize) {
        self.request_bytes_max = request_bytes;
    }

    /// Compares what the server counted with what it was sent. Gives a warning, once, if it has cut the prompt.
    pub(super) fn measure(&mut self, request: Shape, usage: Usage, model: &Model) -> Option<String> {
        if request.bytes < MEASURED_BYTES_MIN {
            return None;
        }
        let measured = request.bytes as f64 / usage.input_tokens as f64;
        self.bytes_per_token = measured.clamp(BYTES_PER_TOKEN_MIN, BYTES_PER_TOKEN);
        let was_cut = model.is_local && usage.input_tokens < request.bytes as u64 / BYTES_PER_TOKEN_MAX;
        if !was_cut || self.has_warned_of_cut {
            return None;
        }
        self.has_warned_of_cut = true;
        self.must_probe = true;
        Some(format!(
            "The server read {} tokens of a prompt of about {}, so it has cut the prompt. Give it more context: \
             -c for llama.cpp; Context Length in LM Studio; for Ollama, api = \"ollama\" or OLLAMA_CONTEXT_LENGTH.",
            usage.input_tokens,
            request.bytes / 4
        ))
    }
}
