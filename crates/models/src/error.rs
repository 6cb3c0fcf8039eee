//! What can go wrong with a model, each with its cure.

mod wording;

use crate::limit;
use domain::text::{one_line, span};
use domain::{Feature, KeySource, Model, ModelError};
use serde_json::Value;
use std::time::Duration;

/// Enough of a server's message to act on.
const MESSAGE_BYTES_MAX: usize = 600;

/// Gemini names a wait of under a minute even when the day's quota is gone, so only a longer one is believed of that.
const DAILY_WAIT_MIN: Duration = Duration::from_secs(61);

/// A shorter key is a placeholder, and would match ordinary words.
const KEY_BYTES_MIN: usize = 8;

/// No model has a smaller context, so a smaller number in a refusal is something else.
const CONTEXT_TOKENS_MIN: u64 = 512;

pub(crate) fn silent(model: &Model, setting: &str, limit: Duration) -> ModelError {
    let provider = &model.provider;
    let limit = span(limit);
    ModelError::transient(format!(
        "{provider} sent nothing for {limit}. If it is only slow, raise providers.{provider}.{setting}."
    ))
}

pub(crate) fn filtered(model: &Model, reason: &str) -> ModelError {
    let reason = quoted(model, reason);
    ModelError::Declined(format!(
        "{} refused to go on with this reply ({reason}). Rephrase the request.",
        model.provider
    ))
}

pub(crate) fn broken_off(model: &Model, reason: &str) -> ModelError {
    ModelError::transient(format!("{} broke off the reply ({}).", model.provider, quoted(model, reason)))
}

pub(crate) fn unreachable(model: &Model, error: &reqwest::Error) -> ModelError {
    let provider = &model.provider;
    let cause = root_cause(error);
    if !(error.is_connect() || error.is_builder()) {
        return ModelError::transient(format!("The connection to {provider} broke: {cause}."));
    }
    let setting = match provider.as_str() {
        "openai" | "anthropic" => format!("{}_BASE_URL", provider.to_uppercase()),
        _ => format!("providers.{provider}.base_url"),
    };
    let address = address(model);
    if cause.contains("certificate") {
        return ModelError::Fatal(format!(
            "{address} is not trusted: {cause}. If its authority is your own, name its file in ca_file."
        ));
    }
    let cure = match (&model.route.proxy, model.is_local) {
        (Some(_), _) => "Check the proxy",
        (None, true) => "Start the server",
        (None, false) => "Check the network",
    };
    ModelError::Unreachable(format!("Could not reach {address}: {cause}. {cure}, or correct {setting}."))
}

/// An error that came inside a stream, and so has no HTTP status.
pub(crate) fn in_stream(model: &Model, body: &str) -> ModelError {
    refused(model, None, body, None)
}

/// A refusal, from its HTTP status and body.
pub(crate) fn refused(model: &Model, status: Option<u16>, body: &str, retry_after: Option<Duration>) -> ModelError {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini puts its error in a list.
    let outer = json.get(0).unwrap_or(&json);
    let error = outer.get("error").unwrap_or(outer);
    let Model { provider, id, .. } = model;
    let words = servers_words(error, body);
    let said = quoted(model, &words);
    let what = match status {
        Some(status) => format!("{provider} answered HTTP {status}: {said}."),
        None => format!("{provider} failed in mid-reply: {said}."),
    };
    let exhausted = |cure: &str| ModelError::OutOfQuota(format!("{what} {cure}"));
    let fatal = |cure: &str| ModelError::Fatal(format!("{what} {cure}"));

    let lower = body.to_lowercase();
    let says = |phrases| wording::has_any(&lower, phrases);
    let status = if says(wording::WRONG_KEY) { Some(401) } else { status.or_else(|| implied_status(error)) };
    if status == Some(413) || (status != Some(429) && says(wording::OVERFLOW)) {
        let context_tokens = error["n_ctx"].as_u64().or_else(|| stated_limit(&lower));
        return ModelError::Overflow { message: what, context_tokens };
    }
    // A limit may come under any status, and with words about billing.
    if let Some(wait) = limit::stated_wait(error, jiff::Timestamp::now()) {
        return ModelError::Transient { message: what, retry_after: Some(wait), is_rate_limit: true };
    }
    if let Some(feature) = refused_feature(model, status, error, &words) {
        let message = format!("{what} From here on, {}.", feature.alternative());
        return ModelError::Unsupported { message, feature };
    }
    let delay = limit::retry_delay(error);
    let knows_end = retry_after.is_some() || delay.is_some_and(|delay| delay > DAILY_WAIT_MIN);
    let retry_after = retry_after.or(delay);
    match status {
        _ if says(wording::POLICY) => {
            ModelError::Declined(format!("{what} That is its policy on content: rephrase the request."))
        }
        Some(401) => fatal(&cure_for_key(model)),
        _ if says(wording::REPLY_UNAFFORDABLE) => exhausted(&format!(
            "Check your account's balance, or set providers.{provider}.models.\"{id}\".output lower."
        )),
        _ if status == Some(402) || says(wording::UNPAID) => exhausted("Check your account's balance."),
        Some(403) => fatal(&cure_for_key(model)),
        Some(429) if says(wording::DAILY_QUOTA) && !knows_end => {
            exhausted("The day's quota is used up: raise it, wait for tomorrow, or use another model.")
        }
        _ if says(wording::NO_TOOLS) => fatal("skein needs a model that can call tools. `skein models` lists others."),
        _ if says(wording::NO_MEMORY) => {
            fatal(&format!("Set providers.{provider}.models.\"{id}\".context lower, or use a smaller model."))
        }
        Some(404) if model.api == domain::Api::Ollama => {
            fatal(&format!("Run `ollama pull {id}`, or check the address ({}).", address(model)))
        }
        Some(200..=399 | 404 | 405) => fatal(&format!(
            "Check the model's name (`{id}`; `skein models` lists them) and the address ({}), which usually ends in /v1.",
            address(model)
        )),
        None if error["code"].as_str().is_some_and(|code| code.contains("image")) => ModelError::Invalid(what),
        None | Some(408 | 409 | 429 | 500..) => {
            // Anthropic answers 529 when it is overloaded.
            let is_rate_limit = matches!(status, Some(429 | 529)) || retry_after.is_some();
            ModelError::Transient { message: what, retry_after, is_rate_limit }
        }
        Some(_) => ModelError::Invalid(format!("{what} `skein doctor --models` tries a smaller request.")),
    }
}

/// Lets a server's `x-should-retry` overrule its status. A wait that it has stated is kept whatever that says.
pub(crate) fn advised(error: ModelError, should_retry: Option<bool>, retry_after: Option<Duration>) -> ModelError {
    match (error, should_retry) {
        (ModelError::Transient { message, retry_after: None, .. }, Some(false)) => {
            ModelError::Fatal(format!("{message} It says that trying again will not help."))
        }
        (ModelError::Fatal(message) | ModelError::Invalid(message), Some(true)) => {
            ModelError::Transient { message, retry_after, is_rate_limit: false }
        }
        (error, _) => error,
    }
}

/// The feature that a refusal names, if the request can do without it.
fn refused_feature(model: &Model, status: Option<u16>, error: &Value, words: &str) -> Option<Feature> {
    let named = format!("{} {words}", error["param"].as_str().unwrap_or_default()).to_lowercase();
    if wording::has_any(&named, wording::NO_IMAGES) && model.uses(Feature::Images) {
        return Some(Feature::Images);
    }
    let features = match status {
        Some(400 | 422) => wording::FEATURES,
        // OpenAI answers so for a model that only Responses has.
        Some(404) if named.contains("only supported in") => wording::FEATURES,
        _ => &[],
    };
    let row = features.iter().find(|(feature, phrases)| model.uses(*feature) && wording::has_any(&named, phrases));
    row.map(|(feature, _)| *feature)
}

/// The reason that the server gave. OpenRouter's own says little, and has that of the provider behind it attached.
fn servers_words(error: &Value, body: &str) -> String {
    let own = error.as_str().or_else(|| error["message"].as_str()).unwrap_or(body);
    let attached = match &error["metadata"]["raw"] {
        Value::Null => return own.to_owned(),
        Value::String(raw) => raw.clone(),
        raw => raw.to_string(),
    };
    let json: Value = serde_json::from_str(&attached).unwrap_or_default();
    let inner = json["error"]["message"].as_str().or(json["message"].as_str()).unwrap_or(&attached);
    format!("{}: {inner}", own.trim_end_matches('.'))
}

/// A server's words on one line, and without the key, which some servers quote.
fn quoted(model: &Model, said: &str) -> String {
    let mut said = said.to_owned();
    // A server may quote `Bearer TOKEN` without its first word.
    let in_headers = model.access.headers.iter().filter_map(|(_, value)| value.0.rsplit(' ').next());
    for secret in model.key.iter().map(|key| key.0.as_str()).chain(in_headers) {
        if secret.len() >= KEY_BYTES_MIN {
            said = said.replace(secret, "[key]");
        }
    }
    match said.trim_start().as_bytes() {
        [] => "no reason given".to_owned(),
        [b'<', ..] => "a web page, not an API's answer".to_owned(),
        _ => one_line(said.trim_end_matches('.'), MESSAGE_BYTES_MAX),
    }
}

/// The HTTP status that an error inside a stream stands for.
fn implied_status(error: &Value) -> Option<u16> {
    if let Some(code) = error["code"].as_u64().and_then(|code| code.try_into().ok()) {
        return Some(code);
    }
    if error["code"] == "rate_limit_exceeded" {
        return Some(429);
    }
    match error["type"].as_str()? {
        "invalid_request_error" => Some(400),
        "authentication_error" | "permission_error" => Some(401),
        "rate_limit_error" => Some(429),
        "overloaded_error" => Some(529),
        _ => None,
    }
}

fn cure_for_key(model: &Model) -> String {
    let provider = &model.provider;
    match model.access.key_source {
        KeySource::Command(_) => return format!("Check what providers.{provider}.key_command prints."),
        KeySource::Login => return format!("Check the plan in ChatGPT's settings, or run `skein auth {provider}`."),
        KeySource::Fixed => {}
    }
    match (&model.key_variable, &model.key) {
        (Some(variable), Some(_)) => format!("Check the key in {variable}."),
        (Some(variable), None) => format!("Set {variable}, or run `skein auth {provider}`."),
        (None, _) => format!("Give it a key with `skein auth {provider}`."),
    }
}

/// The size of the context, if an overflow states it.
fn stated_limit(lower: &str) -> Option<u64> {
    let text = lower.replace("\\u003e", ">").replace("\\u003c", "<");
    let number_after = |lead: &&str| {
        let (_, rest) = text.split_once(lead)?;
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
        digits.replace(',', "").parse().ok()
    };
    wording::BEFORE_CONTEXT_SIZE.iter().find_map(number_after).filter(|tokens| *tokens >= CONTEXT_TOKENS_MIN)
}

/// The base URL without any password or query, since errors are stored.
fn address(model: &Model) -> String {
    match reqwest::Url::parse(&model.base_url) {
        Ok(url) => url.origin().ascii_serialization() + url.path(),
        Err(_) => format!("the address of {}", model.provider),
    }
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn model() -> Model {
        Model {
            provider: "local".into(),
            id: "m".into(),
            base_url: "http://user:hunter2@127.0.0.1:1/v1".into(),
            key: Some(domain::Secret("sk-123456789".into())),
            key_variable: Some("LOCAL_KEY".into()),
            ..Model::default()
        }
    }

    #[test]
    fn llama_cpp_overflow_gives_the_real_context() {
        let error = refused(&model(), Some(400), include_str!("../fixtures/chat-overflow.http400.json"), None);
        assert!(matches!(error, ModelError::Overflow { context_tokens: Some(4096), .. }), "{error:?}");
    }

    #[test]
    fn overflow_is_recognised_in_anyones_words_at_any_status() {
        for (status, words, limit) in [
            (Some(400), "prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            (None, "Your input exceeds the context window of this model.", None),
            (Some(500), "This model's maximum context length is 8,192 tokens.", Some(8192)),
            (
                Some(400),
                "The number of tokens to keep is greater than the context length (n_keep: 5000 >= n_ctx: 4096)",
                Some(4096),
            ),
            (Some(200), "prompt too long; exceeded max context length by 10 tokens", None),
            (
                Some(400),
                "The input token count (9) exceeds the maximum number of tokens allowed (1048576).",
                Some(1_048_576),
            ),
            (Some(413), "", None),
            (Some(400), "the input length exceeds the context length", None),
            (Some(400), "the prompt is longer than the context length currently available to the model", None),
            (None, "input length (9000 tokens) exceeds the model's maximum context length (8192 tokens)", Some(8192)),
            (Some(400), "This model's maximum prompt length is 131072 but the request contains 140000.", Some(131_072)),
            (
                Some(400),
                "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
                Some(32_768),
            ),
            (Some(400), "The input (9000 tokens) is longer than the model's context length (8192 tokens).", Some(8192)),
            (Some(422), "`inputs` tokens + `max_new_tokens` must be <= 4097. Given: 5000", Some(4097)),
            (Some(400), "Your request exceeded model token limit: 262144 (requested: 291351)", Some(262_144)),
            (Some(400), "Input is too long for requested model.", None),
        ] {
            for body in
                [format!(r#"{{"error":{{"message":"{words}"}}}}"#), format!(r#"[{{"error":{{"message":"{words}"}}}}]"#)]
            {
                let error = refused(&model(), status, &body, None);
                assert!(
                    matches!(error, ModelError::Overflow { context_tokens, .. } if context_tokens == limit),
                    "{error:?}"
                );
            }
        }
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
            let error = refused(&model(), Some(status), body, None);
            assert_eq!(matches!(error, ModelError::Transient { .. }), transient, "{error}");
            assert!(error.to_string().contains(wanted) && !error.to_string().contains("hunter2"), "{error}");
        }
    }
}
