//! What is known of a reply so far.

use super::ending::Ending;
use super::merge::push;
use super::think::Splitter;
use domain::ModelError;
use domain::Piece;
use domain::Seal;
use domain::{Finish, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

/// No model makes more in one reply on purpose.
const CALLS_MAX: usize = 128;

/// Most names and ids are a tenth of this. They are stored with their message, so a longer id is kept as a seal.
const NAME_BYTES_MAX: usize = 256;

/// Several times the largest that a provider has been seen to send. A larger seal is dropped.
pub(crate) const SEAL_BYTES_MAX: usize = 1 << 20;

/// No reply takes this many tokens, or millionths of a dollar. The journal could neither store nor add up every count.
const COUNT_MAX: u64 = u32::MAX as u64;

#[derive(Default)]
pub(crate) struct Progress {
    /// These have not been delivered yet.
    pub(crate) pieces: Vec<Piece>,
    pub(crate) calls: Vec<OpenCall>,
    /// This is set once the server has said how the reply ended. Its usage may still follow.
    pub(crate) ending: Option<Ending>,
    pub(crate) usage: Option<Usage>,
    /// Nothing more will come.
    pub(crate) is_done: bool,
    splitter: Splitter,
}

/// A call that has begun, with what the server knows it by.
pub(crate) struct OpenCall {
    pub(crate) index: Option<u64>,
    pub(crate) id: Option<String>,
    pub(crate) has_arguments: bool,
}

impl Progress {
    pub(crate) fn text(&mut self, text: &str) {
        self.splitter.feed(text, &mut self.pieces);
    }

    pub(crate) fn reasoning(&mut self, text: String) {
        if !text.is_empty() {
            self.splitter.stand_down(&mut self.pieces);
        }
        push(&mut self.pieces, Piece::Reasoning(text));
    }

    pub(crate) fn seal_reasoning(&mut self, seal: Seal) {
        self.pieces.push(Piece::Seal { call: None, seal });
    }

    /// Ends the text so far, which the server has said is of this phase.
    pub(crate) fn seal_text(&mut self, phase: String) {
        self.flush_text();
        self.pieces.push(Piece::Seal { call: None, seal: Seal::Phase(phase) });
    }

    /// Returns the call's number.
    pub(crate) fn begin_call(
        &mut self,
        index: Option<u64>,
        id: Option<String>,
        name: Option<String>,
    ) -> Result<usize, ModelError> {
        if self.calls.len() == CALLS_MAX {
            let message = format!("The model made over {CALLS_MAX} tool calls at once. Ask for less.");
            return Err(ModelError::Fatal(message));
        }
        self.flush_text();
        let call = self.calls.len();
        self.calls.push(OpenCall { index, id: short(id.clone()), has_arguments: false });
        let name = short(name).unwrap_or_default();
        match id {
            Some(id) if id.len() > NAME_BYTES_MAX => {
                self.pieces.push(Piece::Call { id: None, name });
                if id.len() <= SEAL_BYTES_MAX {
                    self.pieces.push(Piece::Seal { call: Some(call), seal: Seal::CallId(id) });
                }
            }
            id => self.pieces.push(Piece::Call { id: short(id), name }),
        }
        Ok(call)
    }

    /// The number of the latest call that the server gave this index.
    pub(crate) fn call_at(&self, index: Option<u64>) -> Option<usize> {
        self.calls.iter().rposition(|call| call.index == index)
    }

    pub(crate) fn arguments(&mut self, call: usize, data: String) {
        self.calls[call].has_arguments |= !data.is_empty();
        push(&mut self.pieces, Piece::Arguments { call, data });
    }

    /// Lets out the text that was held back in case it began a tag.
    pub(crate) fn flush_text(&mut self) {
        self.splitter.flush(&mut self.pieces);
    }

    pub(crate) fn end(&mut self) {
        let finish = match self.ending {
            Some(Ending::Cut) => Finish::Length,
            // The calls received decide: servers say "stop" with calls, and "tool_calls" with none.
            _ if self.calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        self.pieces.push(Piece::End { finish, usage: self.usage.filter(is_credible) });
    }
}

/// A usage that is not believed counts as one that was not reported.
fn is_credible(usage: &Usage) -> bool {
    let Usage { input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros } = *usage;
    let counts = [input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros];
    input_tokens > 0 && counts.iter().all(|count| *count <= COUNT_MAX)
}

/// A name or an id, cut to a length that can be stored. An empty one counts as absent.
pub(crate) fn short(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(|text| domain::text::head(&text, NAME_BYTES_MAX).to_owned())
}

/// A field that is of another type than expected reads as absent.
pub(crate) fn lenient<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}
