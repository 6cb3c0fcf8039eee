//! What can go wrong with a model, each with its cure.

use proto::Model;
use proto::text::{one_line, span};
use serde_json::Value;
use std::time::Duration;

/// Enough of a server's message to act on.
const MESSAGE_BYTES_MAX: usize = 600;

/// How llama.cpp, OpenAI, Anthropic, vLLM, LM Studio, Ollama and Gemini say that a request is too long.
const OVERFLOW_PHRASES: [&str; 8] = [
    "exceed_context_size_error",
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "maximum context length is",
    "greater than the context length",
    "prompt too long",
    "input token count",
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// Sending the same request again will not help.
    #[error("{0}")]
    Fatal(String),
    /// Nothing listens at the address.
    #[error("{0}")]
    Unreachable(String),
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    /// The request is longer than the model's context, which the server may have stated.
    #[error("{message}")]
    Overflow { message: String, context_tokens: Option<u64> },
}

impl ModelError {
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), retry_after: None }
    }

    pub(crate) fn silent(model: &Model, setting: &str, limit: Duration) -> Self {
        let (provider, limit) = (&model.provider, span(limit));
        Self::transient(format!(
            "{provider} sent nothing for {limit}. If it is only slow, raise providers.{provider}.{setting}."
        ))
    }

    pub(crate) fn unreachable(model: &Model, error: &reqwest::Error) -> Self {
        let (provider, cause) = (&model.provider, root_cause(error));
        if !(error.is_connect() || error.is_builder()) {
            return Self::transient(format!("The connection to {provider} broke: {cause}."));
        }
        let setting = match provider.as_str() {
            "openai" => "OPENAI_BASE_URL".to_owned(),
            _ => format!("providers.{provider}.base_url"),
        };
        Self::Unreachable(format!(
            "Could not reach {}: {cause}. Start the server, or correct {setting}.",
            address(model)
        ))
    }

    /// A refusal, from its HTTP status and body. An error inside a stream has no status.
    pub(crate) fn refused(model: &Model, status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let said = error.as_str().or_else(|| error["message"].as_str()).unwrap_or(body);
        let said = match &model.key {
            // Some servers quote the key. A very short one is a placeholder, and would match ordinary words.
            Some(key) if key.0.len() >= 8 => said.replace(&key.0, "[key]"),
            _ => said.to_owned(),
        };
        let said = match said.trim_start().as_bytes() {
            [] => "no reason given".to_owned(),
            [b'<', ..] => "a web page, not an API's answer".to_owned(),
            _ => one_line(said.trim_end_matches('.'), MESSAGE_BYTES_MAX),
        };
        let (provider, id, lower) = (&model.provider, &model.id, body.to_lowercase());
        let what = match status {
            Some(status) => format!("{provider} answered HTTP {status}: {said}."),
            None => format!("{provider} failed in mid-reply: {said}."),
        };
        let unpaid = lower.contains("insufficient_quota");
        match status.or_else(|| error["code"].as_u64()?.try_into().ok()) {
            code if code == Some(413) || OVERFLOW_PHRASES.iter().any(|phrase| lower.contains(phrase)) => {
                Self::Overflow {
                    message: format!(
                        "{what} Set providers.{provider}.models.\"{id}\".context to the model's real context."
                    ),
                    context_tokens: error["n_ctx"].as_u64(),
                }
            }
            Some(401 | 403) => Self::Fatal(match (&model.key_variable, &model.key) {
                (Some(variable), Some(_)) => format!("{what} Check the key in {variable}."),
                (Some(variable), None) => format!("{what} Set {variable} to your key."),
                (None, _) => {
                    format!("{what} Name the variable that holds your key in providers.{provider}.api_key_env.")
                }
            }),
            code if code == Some(402) || unpaid => Self::Fatal(format!("{what} Check your account's balance.")),
            Some(200..=399 | 404 | 405) => Self::Fatal(format!(
                "{what} Check the model's name (`{id}`) and the address ({}), which usually ends in /v1.",
                address(model)
            )),
            None | Some(408 | 409 | 429 | 500..) => Self::Transient { message: what, retry_after },
            Some(_) => Self::Fatal(format!("{what} Check that `{id}` is a chat model that can call tools.")),
        }
    }
}

/// The base URL without any password or query, since errors are stored.
fn address(model: &Model) -> String {
    match reqwest::Url::parse(&model.base_url) {
        Ok(url) => url.origin().ascii_serialization() + url.path(),
        Err(_) => format!("the address of {}", model.provider),
    }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn model() -> Model {
        Model {
            provider: "local".into(),
            id: "m".into(),
            api: proto::Api::Chat,
            base_url: "http://user:hunter2@127.0.0.1:1/v1".into(),
            key: Some(proto::Secret("sk-123456789".into())),
            key_variable: Some("LOCAL_KEY".into()),
            context_tokens: 4096,
            first_byte_timeout: Duration::MAX,
            idle_timeout: Duration::MAX,
        }
    }

    #[test]
    fn llama_cpp_overflow_gives_the_real_context() {
        let error =
            ModelError::refused(&model(), Some(400), include_str!("../fixtures/chat-overflow.http400.json"), None);
        assert!(matches!(error, ModelError::Overflow { context_tokens: Some(4096), .. }), "{error:?}");
    }

    #[test]
    fn refusals_name_a_cure_and_no_secret() {
        for (status, body, transient, wanted) in [
            (
                401,
                r#"{"error":{"message":"bad key sk-123456789"}}"#,
                false,
                "bad key [key]. Check the key in LOCAL_KEY",
            ),
            (404, "<html>", false, "http://127.0.0.1:1/v1"),
            (429, r#"{"error":{"code":"insufficient_quota","message":"m"}}"#, false, "balance"),
            (429, r#"[{"error":"slow down"}]"#, true, "slow down"),
            (503, "", true, "no reason given"),
        ] {
            let error = ModelError::refused(&model(), Some(status), body, None);
            assert_eq!(matches!(error, ModelError::Transient { .. }), transient, "{error}");
            assert!(error.to_string().contains(wanted) && !error.to_string().contains("hunter2"), "{error}");
        }
    }
}
