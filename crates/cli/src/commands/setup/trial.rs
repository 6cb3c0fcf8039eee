//! Trying a model with one small tool call.

use anyhow::{Result, anyhow};
use config::Config;
use domain::text::{one_line, span};
use domain::{Api, Effort, Model, ModelError, Piece, Preamble, ToolSpec, Weigh};
use host::Home;
use models::{Body, BodyWriter, Entry, Refusal, Request};
use std::time::{Duration, Instant};

const TOOL: &str = "report";
const SCHEMA: &str = r#"{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}"#;

/// A local model may have to be loaded first.
const TIME_MAX: Duration = Duration::from_secs(120);

/// This is room for a little thinking and one call.
const REPLY_TOKENS: u64 = 2048;
const REPLY_BYTES_MAX: usize = 64 << 10;
const QUOTE_BYTES_MAX: usize = 80;

/// Gives how long the model took to call the tool.
pub(super) async fn try_model(home: &Home, model: &Model) -> Result<Duration, Refusal> {
    let mut model = model.clone();
    // It is asked through the API, and for the context, that a session would use.
    if model.is_probed()
        && let Some(server) = models::probe(&model).await
    {
        model = server.adapt(&model);
        model.facts.context = server.serving(&model.id).and_then(|served| served.context).or(model.facts.context);
    }
    // The effort that is configured stays, since a refusal of that is among the things to be found.
    if model.effort.is_none() && model.facts.efforts.is_some() {
        model.effort = Some(Effort::Low);
    }
    model.effort = model.effort.map(|wanted| model.nearest_effort(wanted));
    let began = Instant::now();
    match tokio::time::timeout(TIME_MAX, ask(home, &model)).await {
        Ok(outcome) => outcome.map(|()| began.elapsed()),
        Err(_) => {
            Err(fault(format!("It did not answer within {}. Check that its server is not busy.", span(TIME_MAX))))
        }
    }
}

fn fault(message: String) -> Refusal {
    ModelError::Fatal(message).into()
}

fn write(model: &Model) -> std::io::Result<Body> {
    let tool = ToolSpec { name: TOOL.into(), description: "Reports a word.".into(), parameters: SCHEMA.into() };
    let preamble = Preamble { system: "Answer by calling the tool.".into(), tools: vec![tool] };
    let context_tokens = model.context_tokens(None);
    let request = Request { preamble: &preamble, cache_key: "trial", reply_tokens: REPLY_TOKENS, context_tokens };
    let mut writer = BodyWriter::new(model, request, &std::env::temp_dir())?;
    writer.push(Entry::user(format!("Call {TOOL} with the word ready.")))?;
    writer.finish()
}

async fn ask(home: &Home, model: &Model) -> Result<(), Refusal> {
    let body = write(model).map_err(|error| fault(format!("Could not write the request: {error}.")))?;
    let mut reply = credentials::try_start(home, model, body).await?;
    let mut pieces = Vec::new();
    while !matches!(pieces.last(), Some(Piece::End { .. })) && pieces.weight() < REPLY_BYTES_MAX {
        pieces.extend(reply.next().await?);
    }
    judge(&pieces).map_err(fault)
}

fn judge(pieces: &[Piece]) -> Result<(), String> {
    let mut text = String::new();
    let mut arguments = String::new();
    let mut called = None;
    for piece in pieces {
        match piece {
            Piece::Text(more) => text += more,
            Piece::Call { name, .. } if called.is_none() => called = Some(name),
            Piece::Arguments { call: 0, data } => arguments += data,
            _ => {}
        }
    }
    let cure = "Choose a model that can call tools; llama-server needs --jinja, and vLLM --enable-auto-tool-choice.";
    let Some(name) = called else {
        return Err(format!("It answered {:?}, and did not call the tool. {cure}", one_line(&text, QUOTE_BYTES_MAX)));
    };
    let parsed: serde_json::Value = serde_json::from_str(&arguments).unwrap_or_default();
    if name != TOOL || !parsed["word"].is_string() {
        let call = one_line(&format!("{name} {arguments}"), QUOTE_BYTES_MAX);
        return Err(format!("Its call, {call:?}, does not fit the tool that it was given. {cure}"));
    }
    Ok(())
}

/// Every model that the config names; or with none set, also the one that would be picked.
pub(super) async fn configured_models(config: &mut Config, directory: &str) -> Vec<String> {
    let from_variable = std::env::var("SKEIN_MODEL").ok().filter(|name| !name.trim().is_empty());
    let mut all: Vec<_> = from_variable.into_iter().chain(config.model_name().map(String::from)).collect();
    if all.is_empty() {
        all.extend(profile::default_model(config).await);
    }
    all.extend(config.small_model_name().map(String::from));
    all.extend(config.fallback_model_name().map(String::from));
    all.extend(config.setup(directory.as_ref()).models.iter().map(|named| &named.model).map(Model::name));
    all.extend(config.models_with_settings());
    let mut seen = std::collections::HashSet::new();
    all.retain(|name| seen.insert(name.clone()));
    all
}

/// What `skein doctor --models` says of one model.
pub(super) async fn finding(config: &Config, name: &str) -> Result<String> {
    let model = config.model(name).map_err(|error| anyhow!("{name}: {error}"))?;
    if model.api == Api::Demo {
        return Ok(format!("{name} is a script, and has no server to try"));
    }
    let time = try_model(config.home(), &model).await.map_err(|refusal| anyhow!("{name}: {}", refusal.error))?;
    Ok(format!("{name} called a tool, in {:.1}s", time.as_secs_f64()))
}
