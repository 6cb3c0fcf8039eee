//! What differs between servers that speak the same API. [`SERVERS`] is the one place that says so: no other code asks
//! whose server it is talking to.

use crate::Effort;
use serde::{Deserialize, Serialize};

/// Whose variant of an API a server speaks. Each has a row in [`SERVERS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    #[default]
    Plain,
    Anthropic,
    OpenAi,
    OpenRouter,
    Gemini,
    DeepSeek,
    Ollama,
    Mistral,
    Groq,
    Together,
    Cerebras,
}

pub struct Quirks {
    dialect: Dialect,
    /// Providers' names and hosts that mean this dialect. The config decides for a row that has none.
    known_as: &'static [&'static str],
    /// The efforts that the API has words for.
    pub efforts: &'static [Effort],
    /// Those of its models that take an effort cannot be told not to think.
    pub always_thinks: bool,
    pub effort_field: EffortField,
    /// It has replaced `max_tokens` with `max_completion_tokens`.
    pub has_max_completion_tokens: bool,
    /// It takes `stream_options`, and gives no usage without that.
    pub has_stream_options: bool,
    /// It takes `prompt_cache_key`, which keeps a session's requests on one cache.
    pub has_cache_key: bool,
    /// It takes `session_id`, which keeps a session's requests on one of the providers behind it.
    pub has_session_id: bool,
    /// A model whose id begins with one of these is cached only if the request asks for that.
    pub cached_on_request: &'static [&'static str],
    /// It says what each reply has cost.
    pub reports_cost: bool,
    /// It refuses a step whose first call has no signature.
    pub needs_signed_calls: bool,
    /// Each call that is sent back must have its `index`.
    pub needs_numbered_calls: bool,
    pub refuses_null_content: bool,
    /// It wants `reasoning_content` in every step, even in one that called nothing or did not reason.
    pub needs_all_reasoning: bool,
    /// It refuses a user's message straight after a tool's result.
    pub needs_reply_after_results: bool,
    /// It sends nothing of a call until all of it has been generated, which may take as long as reading the prompt.
    pub holds_calls_back: bool,
    /// It holds each argument of a call back, unless the tool has `eager_input_streaming`.
    pub has_eager_input: bool,
    /// The `anthropic-beta` under which thinking may outlive a change to the history before it.
    pub thinking_binding_beta: Option<&'static str>,
}

/// How Chat Completions is told the effort.
#[derive(Clone, Copy, PartialEq)]
pub enum EffortField {
    /// The effort is sent as `reasoning_effort`.
    Flat,
    /// As `reasoning_effort`, except that `none` is `thinking: {type: disabled}`.
    FlatOrSwitch,
    /// The effort is sent as `reasoning: {effort}`.
    Nested,
}

const LOW_TO_HIGH: &[Effort] = &[Effort::Low, Effort::Medium, Effort::High];
const NONE_TO_HIGH: &[Effort] = &[Effort::None, Effort::Low, Effort::Medium, Effort::High];

const PLAIN: Quirks = Quirks {
    dialect: Dialect::Plain,
    known_as: &[],
    efforts: &Effort::ALL,
    always_thinks: false,
    effort_field: EffortField::Flat,
    has_max_completion_tokens: false,
    has_stream_options: true,
    has_cache_key: false,
    has_session_id: false,
    cached_on_request: &[],
    reports_cost: false,
    needs_signed_calls: false,
    needs_numbered_calls: false,
    refuses_null_content: false,
    needs_all_reasoning: false,
    needs_reply_after_results: false,
    holds_calls_back: false,
    has_eager_input: false,
    thinking_binding_beta: None,
};

const SERVERS: &[Quirks] = &[
    Quirks {
        dialect: Dialect::Anthropic,
        always_thinks: true,
        has_eager_input: true,
        thinking_binding_beta: Some("thinking-binding-controls-2026-08-01"),
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::OpenAi,
        always_thinks: true,
        has_max_completion_tokens: true,
        has_cache_key: true,
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::OpenRouter,
        effort_field: EffortField::Nested,
        has_max_completion_tokens: true,
        has_session_id: true,
        cached_on_request: &["anthropic/", "~anthropic/", "openrouter/auto"],
        reports_cost: true,
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::Gemini,
        efforts: LOW_TO_HIGH,
        needs_signed_calls: true,
        refuses_null_content: true,
        ..PLAIN
    },
    Quirks { dialect: Dialect::DeepSeek, effort_field: EffortField::FlatOrSwitch, needs_all_reasoning: true, ..PLAIN },
    Quirks { dialect: Dialect::Ollama, known_as: &["ollama"], efforts: NONE_TO_HIGH, holds_calls_back: true, ..PLAIN },
    Quirks {
        dialect: Dialect::Mistral,
        known_as: &["mistral", "api.mistral.ai", "codestral.mistral.ai"],
        has_stream_options: false,
        has_cache_key: true,
        needs_reply_after_results: true,
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::Groq,
        known_as: &["groq", "api.groq.com"],
        efforts: NONE_TO_HIGH,
        has_max_completion_tokens: true,
        has_stream_options: false,
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::Together,
        known_as: &["together", "togetherai", "api.together.xyz", "api.together.ai"],
        efforts: LOW_TO_HIGH,
        has_stream_options: false,
        needs_numbered_calls: true,
        ..PLAIN
    },
    Quirks {
        dialect: Dialect::Cerebras,
        known_as: &["cerebras", "api.cerebras.ai"],
        efforts: &[Effort::None, Effort::Low, Effort::Medium, Effort::High, Effort::Max],
        has_max_completion_tokens: true,
        ..PLAIN
    },
];

impl Dialect {
    pub fn quirks(self) -> &'static Quirks {
        SERVERS.iter().find(|row| row.dialect == self).unwrap_or(&PLAIN)
    }

    /// This dialect; or if it is plain, the one that the server's host or else the provider's name is known to mean.
    pub fn or_known_as(self, provider: &str, host: &str) -> Self {
        let known_as = |word| SERVERS.iter().find(|row| row.known_as.contains(&word));
        match known_as(host).or(known_as(provider)) {
            Some(row) if self == Self::Plain => row.dialect,
            _ => self,
        }
    }
}
