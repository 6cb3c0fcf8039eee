//! JSON-RPC, one message a line. Writing blocks, so an editor that reads slowly is simply read to slowly.

use crate::schema::{self, ErrorCode};
use mailbox::{Limits, Receiver, Sender};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, BufRead, Read, Write};
use tokio::runtime::Handle;

/// A line has room for the longest prompt, with an image or two.
pub(crate) const LINE_BYTES_MAX: usize = 8 << 20;

/// When this many lines wait, stdin is not read until there is room.
const STDIN_LIMITS: Limits = Limits { count: 16, bytes: 2 * LINE_BYTES_MAX as u32 };

/// The editor's id for a request, which goes back in the response. It is a number or a string.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RequestId(Value);

/// Editors show only an error's message, so that has the whole cause. The protocol's own type would put it in `data`.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Error(schema::Error);

impl Error {
    fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(schema::Error::new(code.into(), message))
    }

    pub(crate) fn bad_parameters(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidParams, message)
    }

    pub(crate) fn no_method(method: &str) -> Self {
        Self::new(ErrorCode::MethodNotFound, format!("there is no method {method}"))
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::new(ErrorCode::InternalError, format!("{error:#}"))
    }
}

pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong,
}

impl domain::Weigh for Line {
    fn weight(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::TooLong => 0,
        }
    }
}

pub(crate) enum Incoming {
    /// A request, or with no id a notification.
    Call { id: Option<RequestId>, method: String, parameters: Value },
    /// The response to a request of ours. An error has a null result.
    Response { id: String, result: Value },
}

impl Line {
    pub(crate) fn parse(self) -> Result<Incoming, Error> {
        #[derive(Deserialize)]
        struct Message {
            id: Option<RequestId>,
            method: Option<String>,
            #[serde(default, alias = "result")]
            params: Value,
        }
        let Self::Whole(bytes) = self else {
            let message = format!("a message may be {}", domain::text::size(LINE_BYTES_MAX as u64));
            return Err(Error::new(ErrorCode::InvalidRequest, message));
        };
        let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        let Message { id, method, params } = serde_json::from_slice(json).map_err(|error| {
            let code = if error.is_data() { ErrorCode::InvalidRequest } else { ErrorCode::ParseError };
            Error::new(code, error.to_string())
        })?;
        match (method, id) {
            (Some(method), id) => Ok(Incoming::Call { id, method, parameters: params }),
            (None, Some(RequestId(Value::String(id)))) => Ok(Incoming::Response { id, result: params }),
            (None, _) => Err(Error::new(ErrorCode::InvalidRequest, "it has no `method`")),
        }
    }
}

/// Reads lines on a thread of its own, until stdin closes.
pub(crate) fn read_stdin() -> io::Result<Receiver<Line>> {
    let (sender, lines) = mailbox::queue("stdin", STDIN_LIMITS);
    let runtime = Handle::current();
    std::thread::Builder::new().spawn(move || forward_lines(sender, &runtime))?;
    Ok(lines)
}

fn forward_lines(sender: Sender<Line>, runtime: &Handle) {
    let mut stdin = io::stdin().lock();
    loop {
        let mut bytes = Vec::new();
        let Ok(1..) = stdin.by_ref().take(LINE_BYTES_MAX as u64).read_until(b'\n', &mut bytes) else { break };
        let is_cut = bytes.len() == LINE_BYTES_MAX && !bytes.ends_with(b"\n");
        if is_cut && stdin.skip_until(b'\n').is_err() {
            break;
        }
        if bytes.trim_ascii().is_empty() {
            continue;
        }
        let line = if is_cut { Line::TooLong } else { Line::Whole(bytes) };
        if runtime.block_on(sender.send(line)).is_err() {
            break;
        }
    }
    sender.finish();
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outgoing<'a, T> {
    Request { id: &'a str, method: &'a str, params: T },
    Notification { method: &'a str, params: T },
    Success { id: &'a RequestId, result: T },
    Failure { id: &'a RequestId, error: T },
}

pub(crate) fn request(id: &str, method: &str, params: impl Serialize) {
    send(Outgoing::Request { id, method, params });
}

pub(crate) fn notify(method: &str, params: impl Serialize) {
    send(Outgoing::Notification { method, params });
}

pub(crate) fn respond(id: &RequestId, result: impl Serialize) {
    send(Outgoing::Success { id, result });
}

pub(crate) fn fail(id: &RequestId, error: impl Into<Error>) {
    send(Outgoing::Failure { id, error: error.into() });
}

fn send<T: Serialize>(message: Outgoing<'_, T>) {
    #[derive(Serialize)]
    struct Envelope<M> {
        #[serde(flatten)]
        message: M,
        jsonrpc: &'static str,
    }
    let line = client::json::encode(&Envelope { message, jsonrpc: "2.0" });
    let line = line.expect("the schema has only strings for keys, and every path was made from a string");
    // With no editor to write to, there is nothing left to do here. Turns go on in the tree.
    if writeln!(io::stdout().lock(), "{line}").is_err() {
        std::process::exit(0);
    }
}
