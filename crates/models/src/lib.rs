//! Talking to models: a [`Body`] goes out, and a [`Reply`] comes back in pieces. Requests are written strictly, and
//! replies are read leniently.
//!
//! `api` knows what each API sends and takes, `decode` what their replies have in common, and `http` the connection.
//!
//! Invariants: a request cannot hold a tool call without its result, nor a result without its call. It is never held
//! whole in memory.

mod api;
mod body;
mod decode;
mod error;
mod http;
mod limit;
mod request;
mod schema;

#[doc(hidden)]
pub use api::decoder::decode_reply;
pub use body::{Body, BodyWriter, Prefix, Text};
pub use error::root_cause;
pub use http::client::{client, download, read_body};
pub use http::probe::probe;
pub use http::stream::BATCH_TIME;
pub use request::{Call, Entry, Image, Item, Request};
pub use schema::fit_schema;

use api::demo::Script;
use domain::{Api, Model, ModelError, Piece};
use http::stream::Stream;

/// A reply in progress. Dropping it hangs up.
pub struct Reply(Source);

enum Source {
    Http(Box<Stream>),
    Demo(Script),
}

/// Why a reply did not begin.
#[derive(Debug)]
pub struct Refusal {
    pub error: ModelError,
    /// The server did not accept the key, so another might do.
    pub is_of_key: bool,
}

impl From<ModelError> for Refusal {
    fn from(error: ModelError) -> Self {
        Self { error, is_of_key: false }
    }
}

impl Reply {
    /// Sends the key that `model` has. `credentials::start` also gets one, and renews it.
    pub async fn start(model: &Model, body: Body) -> Result<Self, Refusal> {
        Ok(Self(match model.api {
            Api::Demo => Source::Demo(Script::new(&body)),
            _ => Source::Http(Box::new(Stream::start(model, body).await?)),
        }))
    }

    /// All that has arrived since the last call; at least one piece. Nothing is read until this is called.
    pub async fn next(&mut self) -> Result<Vec<Piece>, ModelError> {
        match &mut self.0 {
            Source::Http(stream) => stream.next().await,
            Source::Demo(script) => Ok(script.next().await),
        }
    }
}
