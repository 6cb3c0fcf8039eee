//! The parts of a request that a server may refuse, and how a model is asked without each.

use crate::{Api, Effort, Model, Reasoning};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feature {
    /// Chat Completions, whose place Responses can take.
    ChatApi,
    /// Changing from Chat Completions to Ollama's own API, if the server proves to be Ollama.
    OllamaApi,
    Images,
    /// `xhigh` and `max`.
    TopEfforts,
    Effort,
    AdaptiveThinking,
    ReasoningSummary,
    EncryptedReasoning,
    /// Sending the text of earlier reasoning back.
    ReasoningEcho,
    /// The name `max_tokens`, whose place `max_completion_tokens` can take.
    MaxTokens,
    OutputLimit,
    StreamOptions,
    CacheKey,
    UserAfterResults,
}

impl Feature {
    /// What skein does instead, to follow "From here on, ".
    pub fn alternative(self) -> &'static str {
        match self {
            Self::ChatApi => "the Responses API is used",
            Self::OllamaApi => "Chat Completions is used",
            Self::Images => "no images are sent",
            Self::TopEfforts => "the effort is high",
            Self::Effort => "the model chooses its own effort",
            Self::AdaptiveThinking => "its thinking is given a budget",
            Self::ReasoningSummary => "no summary of its reasoning is asked for",
            Self::EncryptedReasoning | Self::ReasoningEcho => "its reasoning is not sent back",
            Self::MaxTokens => "the limit is sent as max_completion_tokens",
            Self::OutputLimit => "no limit on output is sent",
            Self::StreamOptions => "usage is not asked for, and may be estimated",
            Self::CacheKey => "no key for the cache is sent",
            Self::UserAfterResults => "a short reply is put between a tool's result and the user's words",
        }
    }
}

impl Model {
    /// Whether a request to this model may have the feature.
    pub fn uses(&self, feature: Feature) -> bool {
        let quirks = self.dialect.quirks();
        let applies = match feature {
            Feature::ChatApi | Feature::OllamaApi | Feature::ReasoningEcho => self.api == Api::Chat,
            Feature::Images => self.facts.images != Some(false),
            Feature::TopEfforts => matches!(self.effort, Some(Effort::XHigh | Effort::Max)),
            Feature::Effort => self.effort.is_some(),
            Feature::AdaptiveThinking => self.api == Api::Anthropic,
            Feature::ReasoningSummary => self.api == Api::Responses,
            Feature::EncryptedReasoning => self.api == Api::Responses && self.facts.reasoning != Some(Reasoning::No),
            Feature::MaxTokens => self.api == Api::Chat && !quirks.has_max_completion_tokens,
            Feature::OutputLimit => self.output_limit.is_some(),
            Feature::StreamOptions => quirks.has_stream_options,
            Feature::CacheKey => quirks.has_cache_key,
            Feature::UserAfterResults => !quirks.needs_reply_after_results,
        };
        applies && !self.forgone.contains(&feature)
    }

    /// Leaves the feature out of all later requests.
    pub fn forgo(&mut self, feature: Feature) {
        if !self.uses(feature) {
            return;
        }
        self.forgone.push(feature);
        match feature {
            Feature::ChatApi => self.api = Api::Responses,
            Feature::Images => self.facts.images = Some(false),
            Feature::TopEfforts => self.effort = Some(Effort::High),
            Feature::Effort => self.effort = None,
            Feature::AdaptiveThinking => self.facts.reasoning = Some(Reasoning::Budget),
            _ => {}
        }
    }
}
