//! What a script is made of.

use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Hundreds of replies may wait at a gate, and if they woke often they would take the cores from what is being tested.
const CLOSED_LOOK_EVERY: Duration = Duration::from_secs(1);

/// Holds a reply at one point until the test lets it go on.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: Arc<Mutex<bool>>,
    opened: Arc<Condvar>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn open(&self) {
        *self.is_open.lock().unwrap() = true;
        self.opened.notify_all();
    }

    /// How many replies have come as far as the gate.
    pub fn arrivals(&self) -> usize {
        self.arrivals.load(SeqCst)
    }

    #[track_caller]
    pub fn wait_for_arrivals(&self, count: usize) {
        if crate::poll(|| if self.arrivals() >= count { Ok(()) } else { Err(()) }).is_err() {
            panic!("gave up waiting for {count} replies to reach a gate; {} did", self.arrivals());
        }
    }

    /// Returns once the gate is open, or the server is `closed`.
    pub(super) fn pass(&self, closed: &AtomicBool) {
        self.arrivals.fetch_add(1, SeqCst);
        let mut is_open = self.is_open.lock().unwrap();
        while !*is_open && !closed.load(SeqCst) {
            is_open = self.opened.wait_timeout(is_open, CLOSED_LOOK_EVERY).unwrap().0;
        }
    }
}

/// One thing that the model does in a reply.
#[derive(Clone)]
pub enum Act {
    Text(String),
    Reason(String),
    /// A call of this tool, with these arguments.
    Call(&'static str, Value),
    /// A word that is never said twice, such as `w17x`, so that a repeated step cannot hide its loss.
    Fresh,
    Wait(Gate),
    /// Paces a stream as a model would.
    Pause(Duration),
    Repeat(usize, Vec<Act>),
    /// As the first act: an HTTP error in place of a stream.
    Refuse(u16, &'static str),
    /// Sends a whole HTTP response. It must be the first act.
    Http(String),
    /// One event of the stream, as it is given.
    Event(Value),
    /// Bytes of the event stream, in one write.
    Bytes(Vec<u8>),
    /// Closes the connection without ending the reply.
    HangUp,
    /// Bytes of the event stream, one write each.
    Trickle(Vec<u8>),
}

impl Act {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn bash(command: impl Into<String>) -> Self {
        Self::Call("bash", json!({ "command": command.into() }))
    }

    /// One delta of Chat Completions.
    pub fn delta(delta: Value) -> Self {
        Self::Event(json!({ "choices": [{ "delta": delta }] }))
    }

    /// The count of tokens that ends a reply of Chat Completions.
    pub fn usage(input_tokens: u64, output_tokens: u64) -> Self {
        let usage = json!({ "prompt_tokens": input_tokens, "completion_tokens": output_tokens });
        Self::Event(json!({ "choices": [], "usage": usage }))
    }

    /// As the first act: a rate limit, which asks for a wait of this many seconds.
    pub fn retry_after(seconds: u32) -> Self {
        Self::Http(format!("HTTP/1.1 429 No\r\nretry-after: {seconds}\r\nconnection: close\r\n\r\nSlow down."))
    }

    pub fn wait(gate: &Gate) -> Self {
        Self::Wait(gate.clone())
    }
}
