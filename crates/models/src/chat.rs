//! The Chat Completions API: written strictly, read leniently.

use crate::{Entry, ModelError, Piece, Request, push};
use proto::{Finish, Model, Usage};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) const PATH: &str = "chat/completions";

/// No model makes more in one reply on purpose.
const CALLS_MAX: usize = 128;

/// Real names and ids are a tenth of this. They are stored in every event about their call.
const NAME_BYTES_MAX: usize = 256;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, Declaration<'a>>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<'a, Invocation<'a>>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    function: T,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(crate) fn body(model: &Model, request: &Request) -> serde_json::Result<Vec<u8>> {
    let mut messages = vec![Message::System { content: &request.system }];
    for entry in &request.history {
        match entry {
            Entry::User(content) => messages.push(Message::User { content }),
            Entry::Assistant { text, calls } => {
                let tool_calls = calls.iter().map(|call| Function {
                    id: Some(&call.id),
                    function: Invocation { name: &call.name, arguments: &call.arguments },
                });
                let content = Some(text.as_str()).filter(|text| !text.is_empty());
                messages.push(Message::Assistant { content, tool_calls: tool_calls.collect() });
                messages
                    .extend(calls.iter().map(|call| Message::Tool { tool_call_id: &call.id, content: &call.result }));
            }
        }
    }
    let tools = request.tools.iter().map(|tool| {
        let parameters = serde_json::from_str(tool.parameters)?;
        Ok(Function { id: None, function: Declaration { name: tool.name, description: tool.description, parameters } })
    });
    let (tools, stream_options) = (tools.collect::<serde_json::Result<_>>()?, StreamOptions { include_usage: true });
    serde_json::to_vec(&Body { model: &model.id, stream: true, stream_options, messages, tools })
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<ChunkUsage>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    content: Option<String>,
    reasoning_content: Option<String>,
    #[serde(borrow)]
    reasoning: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Deserialize)]
struct Fragment<'a> {
    index: Option<u64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<FragmentFunction<'a>>,
}

#[derive(Default, Deserialize)]
struct FragmentFunction<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ChunkUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

/// Turns the events of one reply into pieces.
#[derive(Default)]
pub(crate) struct Decoder {
    /// The server's index and id for each call so far.
    calls: Vec<(Option<u64>, Option<String>)>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    done: bool,
}

impl Decoder {
    pub(crate) fn event(&mut self, model: &Model, data: &[u8], pieces: &mut Vec<Piece>) -> Result<(), ModelError> {
        let data = String::from_utf8_lossy(data);
        self.done |= data.trim() == "[DONE]";
        if self.done || data.trim().is_empty() {
            return Ok(());
        }
        let chunk: Chunk<'_> = serde_json::from_str(&data).map_err(|error| {
            ModelError::transient(format!(
                "{} sent something that is not a Chat Completions chunk ({error}).",
                model.provider
            ))
        })?;
        if chunk.error.is_some() {
            return Err(ModelError::refused(model, None, &data, None));
        }
        if let Some(usage) = chunk.usage {
            self.usage = Some(Usage {
                input_tokens: usage.prompt_tokens.unwrap_or(0),
                cached_tokens: usage.prompt_tokens_details.and_then(|details| details.cached_tokens).unwrap_or(0),
                output_tokens: usage.completion_tokens.unwrap_or(0),
            });
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(delta) = choice.delta {
            // Some servers send both spellings, with the same text.
            let other = || serde_json::from_str(delta.reasoning?.get()).ok();
            let reasoning = delta.reasoning_content.filter(|text| !text.is_empty()).or_else(other);
            push(pieces, Piece::Reasoning(reasoning.unwrap_or_default()));
            push(pieces, Piece::Text(delta.content.unwrap_or_default()));
            delta.tool_calls.into_iter().flatten().try_for_each(|fragment| self.fragment(fragment, pieces))?;
        }
        match choice.finish_reason.filter(|reason| !reason.is_empty()) {
            Some(reason) if reason == "error" => return Err(ModelError::refused(model, None, "", None)),
            Some(reason) if reason == "content_filter" => {
                return Err(ModelError::Fatal(format!(
                    "{}'s content filter ended the reply. Rephrase it.",
                    model.provider
                )));
            }
            Some(reason) => self.finish_reason = Some(reason),
            None => {}
        }
        Ok(())
    }

    fn fragment(&mut self, fragment: Fragment<'_>, pieces: &mut Vec<Piece>) -> Result<(), ModelError> {
        let short = |text: Option<String>| {
            text.filter(|text| !text.is_empty()).map(|text| proto::text::head(&text, NAME_BYTES_MAX).to_owned())
        };
        let FragmentFunction { name, arguments } = fragment.function.unwrap_or_default();
        let (id, name) = (short(fragment.id), short(name));
        // Some servers give parallel calls one index, or none, and tell them apart by id alone.
        let known = match (&id, fragment.index) {
            (Some(_), index) => {
                self.calls.iter().rposition(|call| call.1 == id && (call.0 == index || index.is_none()))
            }
            (None, Some(_)) => self.calls.iter().rposition(|call| call.0 == fragment.index),
            (None, None) => self.calls.len().checked_sub(1).filter(|_| name.is_none()),
        };
        let call = match known {
            Some(call) => call,
            None if self.calls.len() == CALLS_MAX => {
                return Err(ModelError::Fatal(format!(
                    "The model made over {CALLS_MAX} tool calls at once. Ask for less."
                )));
            }
            None => {
                self.calls.push((fragment.index, id.clone()));
                push(pieces, Piece::Call { id, name: name.unwrap_or_default() });
                self.calls.len() - 1
            }
        };
        // A string of JSON by the book, but an object from some servers.
        let data = arguments.map(|raw| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned()));
        push(pieces, Piece::Arguments { call, data: data.unwrap_or_default() });
        Ok(())
    }

    /// Whether the server has said that nothing more will come.
    pub(crate) fn is_done(&self) -> bool {
        self.done
    }

    /// The last piece, or `None` if the reply has not been finished.
    pub(crate) fn end(&self) -> Option<Piece> {
        let finish = match self.finish_reason.as_deref() {
            None if !self.done => return None,
            Some("length") => Finish::Length,
            // The calls received decide: servers say "stop" with calls, and "tool_calls" with none.
            _ if self.calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        Some(Piece::End { finish, usage: self.usage })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::tests::model;

    fn decode(stream: &[u8], read_bytes: usize) -> Result<Vec<Piece>, ModelError> {
        let (mut parser, mut decoder, mut pieces) = (crate::sse::Parser::default(), Decoder::default(), Vec::new());
        let mut events = Vec::new();
        stream.chunks(read_bytes).for_each(|read| parser.feed(read, |data| events.push(data.to_vec())).unwrap());
        events.iter().try_for_each(|data| decoder.event(&model(), data, &mut pieces))?;
        pieces.extend(decoder.end());
        Ok(pieces)
    }

    fn deltas(deltas: &[&str]) -> Result<Vec<Piece>, ModelError> {
        let stream: String =
            deltas.iter().map(|delta| format!("data: {{\"choices\":[{{\"delta\":{delta}}}]}}\n\n")).collect();
        decode(stream.as_bytes(), 100)
    }

    fn arguments(call: usize, data: &str) -> Piece {
        Piece::Arguments { call, data: data.into() }
    }

    #[test]
    fn a_real_tool_call_is_decoded() {
        let usage = Some(Usage { input_tokens: 231, cached_tokens: 1, output_tokens: 31 });
        let wanted = [
            Piece::Call { id: Some("tYv1wZqfFnHb2lNTcLS6HE4nmRZEUwO0".into()), name: "read_file".into() },
            arguments(0, r#"{"path": "notes.txt"}"#),
            Piece::End { finish: Finish::ToolCalls, usage },
        ];
        assert_eq!(decode(include_bytes!("../fixtures/chat-tool-call.sse"), 4096).unwrap(), wanted);
    }

    #[test]
    fn w2_real_replies_decode_the_same_a_byte_at_a_time() {
        let both = |stream| {
            assert_eq!(decode(stream, 1), decode(stream, 1 << 20));
            decode(stream, 1).unwrap()
        };
        let text = both(include_bytes!("../fixtures/chat-text.sse"));
        assert!(matches!(text[..], [Piece::Text(_), Piece::End { finish: Finish::Stop, usage: Some(_) }]), "{text:?}");
        let reasoning = both(include_bytes!("../fixtures/chat-reasoning.sse"));
        assert!(matches!(reasoning[..], [Piece::Reasoning(_), Piece::End { .. }]), "{reasoning:?}");
        let cut = both(include_bytes!("../fixtures/chat-tool-call-cut-off.sse"));
        assert!(matches!(cut[..], [Piece::Call { .. }, _, Piece::End { finish: Finish::Length, .. }]), "{cut:?}");
    }

    #[test]
    fn w3_calls_that_share_an_index_or_have_none_stay_apart() {
        for index in [r#""index":0,"#, ""] {
            let call = |id| {
                format!(r#"{{"tool_calls":[{{{index}"id":"{id}","function":{{"name":"n","arguments":"{{}}"}}}}]}}"#)
            };
            let begin = |id: &str| Piece::Call { id: Some(id.into()), name: "n".into() };
            let wanted = [begin("a"), arguments(0, "{}"), begin("b"), arguments(1, "{}")];
            assert_eq!(deltas(&[&call("a"), &call("b")]).unwrap(), wanted);
        }
    }

    #[test]
    fn w11_reasoning_is_read_once_in_either_spelling() {
        let pieces =
            deltas(&[r#"{"reasoning":"a","reasoning_content":"a","content":null}"#, r#"{"reasoning":"b","x":1}"#]);
        assert_eq!(pieces.unwrap(), [Piece::Reasoning("ab".into())]);
    }

    #[test]
    fn w7_an_error_inside_the_stream_is_a_failure() {
        let error = decode(b"data: {\"error\":{\"message\":\"overloaded\"}}\n\n", 9).unwrap_err();
        assert!(matches!(&error, ModelError::Transient { message, .. } if message.contains("overloaded")), "{error:?}");
    }
}
