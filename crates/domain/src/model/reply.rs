//! A model's reply, and its failure, in terms that suit any API.

use crate::{Finish, Usage, Weigh};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Reasoning(String),
    /// The text so far has turned out to be reasoning.
    WasReasoning,
    /// Begins a call. Calls are numbered from 0 in the order in which they begin.
    Call {
        id: Option<String>,
        name: String,
    },
    Arguments {
        call: usize,
        data: String,
    },
    /// For this call, or else for the reasoning so far, which it ends. A phase is for the text so far.
    Seal {
        call: Option<usize>,
        seal: Seal,
    },
    /// Always the last piece.
    End {
        finish: Finish,
        usage: Option<Usage>,
    },
}

/// What a provider wants back with its reasoning or a call. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seal {
    /// The text itself, as `reasoning_content`.
    Echo,
    Signature(String),
    Redacted(String),
    Encrypted(String),
    /// OpenRouter's `reasoning_details`, as JSON.
    Details(String),
    /// The text itself, as `reasoning`.
    EchoAsReasoning,
    /// What Responses says that a text is: commentary, or the final answer.
    Phase(String),
    /// A call's id that is too long for an event, since a proxy has packed a signature into it.
    CallId(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelError {
    /// Sending the same request again will not help.
    Fatal(String),
    /// The model, or its provider's policy on content, has declined the request.
    Declined(String),
    /// The account has no credit or quota left, and the server has not said until when.
    OutOfQuota(String),
    /// The server found fault with something in the request.
    Invalid(String),
    /// The server named a part of the request that it does not take, and that can be left out.
    Unsupported { message: String, feature: crate::Feature },
    /// Nothing listens at the address.
    Unreachable(String),
    Transient {
        message: String,
        retry_after: Option<Duration>,
        /// The provider wants fewer requests, and so would say the same to any other session.
        is_rate_limit: bool,
    },
    /// The request is longer than the model's context, which the server may have stated.
    Overflow { message: String, context_tokens: Option<u64> },
}

impl Seal {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Echo | Self::EchoAsReasoning => 0,
            Self::Signature(data)
            | Self::Redacted(data)
            | Self::Encrypted(data)
            | Self::Details(data)
            | Self::Phase(data)
            | Self::CallId(data) => data.len(),
        }
    }

    /// Such a seal comes last in a stream, and belongs to all the reasoning of its message.
    pub fn is_for_whole_message(&self) -> bool {
        matches!(self, Self::Echo | Self::EchoAsReasoning | Self::Details(_))
    }
}

impl ModelError {
    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), retry_after: None, is_rate_limit: false }
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Fatal(message)
        | Self::Declined(message)
        | Self::OutOfQuota(message)
        | Self::Invalid(message)
        | Self::Unsupported { message, .. }
        | Self::Unreachable(message)
        | Self::Transient { message, .. }
        | Self::Overflow { message, .. }) = self;
        f.write_str(message)
    }
}

impl std::error::Error for ModelError {}

impl Weigh for Piece {
    fn weight(&self) -> usize {
        let held_bytes = match self {
            Self::Text(data) | Self::Reasoning(data) | Self::Arguments { data, .. } => data.len(),
            Self::Call { id, name } => name.len() + id.as_ref().map_or(0, String::len),
            Self::Seal { seal, .. } => seal.bytes(),
            Self::WasReasoning | Self::End { .. } => 0,
        };
        size_of::<Self>() + held_bytes
    }
}

impl Weigh for Vec<Piece> {
    fn weight(&self) -> usize {
        self.iter().map(Weigh::weight).sum()
    }
}
