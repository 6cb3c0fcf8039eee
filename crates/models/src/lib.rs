//! Talking to models: a [`Request`] goes out, and a [`Reply`] comes back as [`Piece`]s.
//!
//! Invariant: a request cannot hold a tool call without its result, nor a result without its call.

mod chat;
mod demo;
mod error;
mod http;
mod sse;

pub use error::ModelError;

use proto::{Api, Finish, Model, Usage, Weigh};

pub struct Request {
    pub system: String,
    pub history: Vec<Entry>,
    pub tools: &'static [ToolSpec],
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    User(String),
    Assistant { text: String, calls: Vec<Call> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub arguments: String,
    pub result: String,
}

pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON schema.
    pub parameters: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Reasoning(String),
    /// Begins a call. Calls are numbered from 0 in the order in which they begin.
    Call {
        id: Option<String>,
        name: String,
    },
    Arguments {
        call: usize,
        data: String,
    },
    /// Always the last piece.
    End {
        finish: Finish,
        usage: Option<Usage>,
    },
}

impl Weigh for Piece {
    fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(data) | Self::Reasoning(data) | Self::Arguments { data, .. } => data.len(),
                Self::Call { id, name } => name.len() + id.as_ref().map_or(0, String::len),
                Self::End { .. } => 0,
            }
    }
}

/// Adds a piece, merging it into the last one where they continue the same text.
fn push(pieces: &mut Vec<Piece>, piece: Piece) {
    match (pieces.last_mut(), &piece) {
        (_, Piece::Text(more) | Piece::Reasoning(more) | Piece::Arguments { data: more, .. }) if more.is_empty() => {}
        (Some(Piece::Text(last)), Piece::Text(more)) | (Some(Piece::Reasoning(last)), Piece::Reasoning(more)) => {
            last.push_str(more);
        }
        (Some(Piece::Arguments { call, data }), Piece::Arguments { call: same, data: more }) if call == same => {
            data.push_str(more);
        }
        _ => pieces.push(piece),
    }
}

/// A reply in progress. Dropping it hangs up.
pub struct Reply(Source);

enum Source {
    Http(Box<http::Stream>),
    Demo(demo::Script),
}

impl Reply {
    pub async fn start(model: &Model, request: Request) -> Result<Self, ModelError> {
        Ok(Self(match model.api {
            Api::Chat => Source::Http(Box::new(http::Stream::start(model, request).await?)),
            Api::Demo => Source::Demo(demo::Script::new(&request)),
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
