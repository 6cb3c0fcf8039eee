//! Requests for titles and summaries, which give way to the user's.

use crate::shared::Shared;
use domain::{Model, ModelError, Piece, Preamble, Weigh};
use models::{Body, BodyWriter, Entry, Reply, Request};
use proto::relay::{Errand, ErrandOutcome};
use std::io;
use std::sync::Arc;

/// Many times any title or summary, with its reasoning.
const REPLY_TOKENS_MAX: u64 = 4000;
const REPLY_BYTES_MAX: usize = 256 << 10;

pub(crate) async fn run(shared: Arc<Shared>, errand: Errand) -> ErrandOutcome {
    if shared.pacing.is_holding(&errand.model) {
        return ErrandOutcome::GaveWay;
    }
    let asking = async {
        let sent = std::time::Instant::now();
        let outcome = ask(&shared, &errand).await;
        outcome
            .inspect_err(|error| shared.pacing.failed(&errand.model, sent, error))
            .unwrap_or_else(ErrandOutcome::Failed)
    };
    match errand.places {
        Some(places) => {
            shared.lanes.yielding(&errand.model.base_url, places, asking).await.unwrap_or(ErrandOutcome::GaveWay)
        }
        None => asking.await,
    }
}

/// `reported` is the context that the server has said the model has.
fn write(shared: &Shared, errand: &Errand, model: &Model, reported: Option<u64>) -> io::Result<Body> {
    let preamble = Preamble { system: errand.system.clone(), tools: Vec::new() };
    let reply_tokens = model.reply_tokens(reported).min(REPLY_TOKENS_MAX);
    let context_tokens = model.context_tokens(reported);
    let request = Request { preamble: &preamble, cache_key: "", reply_tokens, context_tokens };
    let mut writer = BodyWriter::new(model, request, shared.home.data())?;
    writer.push(Entry::user(errand.text.clone()))?;
    writer.finish()
}

/// Each refused feature is left out of the next try, so there are no more tries than features.
async fn start(shared: &Shared, errand: &Errand) -> Result<Reply, ModelError> {
    let mut model = errand.model.clone();
    let mut reported = None;
    // Ollama would load the model anew for a request with another context than a session's.
    if model.is_probed()
        && let Some(server) = models::probe(&model).await
    {
        reported = server.serving(&model.id).and_then(|served| served.context);
        model = server.adapt(&model);
    }
    loop {
        let body = write(shared, errand, &model, reported)
            .map_err(|error| ModelError::Fatal(format!("Could not write the request: {error}.")))?;
        match credentials::start(&shared.home, &model, body).await {
            Err(ModelError::Unsupported { feature, .. }) => model.forgo(feature),
            started => return started,
        }
    }
}

async fn ask(shared: &Shared, errand: &Errand) -> Result<ErrandOutcome, ModelError> {
    read(start(shared, errand).await?).await
}

/// Gathers the text of a short reply.
pub(crate) async fn read(mut reply: Reply) -> Result<ErrandOutcome, ModelError> {
    let mut text = String::new();
    let mut reply_bytes = 0;
    while reply_bytes < REPLY_BYTES_MAX {
        for piece in reply.next().await? {
            reply_bytes += piece.weight();
            match piece {
                Piece::Text(more) => text += &more,
                Piece::WasReasoning => text.clear(),
                Piece::End { usage, .. } => {
                    return Ok(ErrandOutcome::Answered { text, reply_bytes: reply_bytes as u64, usage });
                }
                _ => {}
            }
        }
    }
    Err(ModelError::Fatal("The reply did not end.".into()))
}
