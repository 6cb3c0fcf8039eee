//! Keys that expire: those that a `key_command` prints, and the tokens of a login to ChatGPT or to an MCP server.
//!
//! [`start`] sends a request with the newest key. If the server refuses that, it gets another and sends the request once more.
//!
//! Invariant: a command's key is held only in memory.

mod callback;
mod command;
pub mod login;
pub mod mcp;
mod renewed;

pub use callback::{Callback, Redirect};
pub use command::run_key_command;

use domain::{KeySource, Model, ModelError, Secret};
use host::Home;
use models::{Body, Refusal, Reply};

/// Starts a reply.
pub async fn start(home: &Home, model: &Model, body: Body) -> Result<Reply, ModelError> {
    try_start(home, model, body).await.map_err(|refusal| refusal.error)
}

/// Does as [`start`], and also says whether the key was at fault.
pub async fn try_start(home: &Home, model: &Model, body: Body) -> Result<Reply, Refusal> {
    if model.access.key_source == KeySource::Fixed {
        return Reply::start(model, body).await;
    }
    let mut keyed = model.clone();
    keyed.key = key(home, model, None).await?;
    let refusal = match Reply::start(&keyed, body.clone()).await {
        Err(refusal) if refusal.is_of_key => refusal,
        started => return started,
    };
    let next = key(home, model, keyed.key.as_ref()).await?;
    if next == keyed.key {
        return Err(refusal);
    }
    keyed.key = next;
    Reply::start(&keyed, body).await
}

/// The key to send. If that would be the one that was `refused`, its source is asked for another.
async fn key(home: &Home, model: &Model, refused: Option<&Secret>) -> Result<Option<Secret>, ModelError> {
    match &model.access.key_source {
        KeySource::Fixed => Ok(model.key.clone()),
        KeySource::Command(command) => renewed::key(home, model, command, refused).await.map(Some),
        KeySource::Login => login::access_token(home, &model.route, refused).await.map(Some),
    }
}
