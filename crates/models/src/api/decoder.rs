//! From a stream's events to pieces, in whichever API.

use super::{chat, messages, ollama, responses};
use crate::decode::progress::Progress;
use crate::decode::sse::Parser;
use domain::{Api, Model, ModelError, Piece};

enum Format {
    Chat(chat::Reader),
    Responses(responses::Reader),
    Messages(messages::Reader),
    Ollama(ollama::Reader),
}

pub(crate) struct Decoder {
    pub(crate) progress: Progress,
    format: Format,
}

impl Decoder {
    pub(crate) fn new(api: Api) -> Self {
        let format = match api {
            Api::Chat | Api::Demo => Format::Chat(Default::default()),
            Api::Ollama => Format::Ollama(Default::default()),
            Api::Responses => Format::Responses(Default::default()),
            Api::Anthropic => Format::Messages(Default::default()),
        };
        Self { progress: Progress::default(), format }
    }

    pub(crate) fn event(&mut self, model: &Model, data: &[u8]) -> Result<(), ModelError> {
        let provider = &model.provider;
        // Guessing at the bytes could put a wrong character into a file.
        let Ok(data) = str::from_utf8(data) else {
            return Err(ModelError::Fatal(format!(
                "{provider} sent bytes that are not UTF-8. Send a prompt to try again, or update the server."
            )));
        };
        let progress = &mut self.progress;
        progress.is_done |= data.trim() == "[DONE]";
        if progress.is_done || data.trim().is_empty() {
            return Ok(());
        }
        match &mut self.format {
            Format::Chat(reader) => reader.take(model, parse(model, data)?, data, progress),
            Format::Ollama(reader) => reader.take(model, parse(model, data)?, data, progress),
            Format::Responses(reader) => reader.take(model, parse(model, data)?, data, progress),
            Format::Messages(reader) => reader.take(model, parse(model, data)?, data, progress),
        }
    }

    /// Whether the reply itself is whole. Its usage may still follow.
    pub(crate) fn is_finished(&self) -> bool {
        self.progress.is_done || self.progress.ending.is_some()
    }

    /// Adds the last pieces of a reply that [is finished](Self::is_finished).
    pub(crate) fn end(&mut self, model: &Model) {
        self.progress.flush_text();
        if let Format::Chat(reader) = &self.format {
            reader.end(model, &mut self.progress);
        }
        self.progress.end();
    }
}

/// Decodes a reply that came in these reads, for the tests and the fuzzer. It has no end if it was cut off.
pub fn decode_reply<'a>(model: &Model, reads: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Piece>, ModelError> {
    let mut parser = Parser::of(model.api);
    let mut events = Vec::new();
    for read in reads {
        let fed = parser.feed(read, |data| events.push(data.to_vec()));
        fed.map_err(|_| ModelError::Fatal("An event is too long.".into()))?;
    }
    parser.finish(|data| events.push(data.to_vec()));
    let mut decoder = Decoder::new(model.api);
    for data in &events {
        decoder.event(model, data)?;
    }
    if decoder.is_finished() {
        decoder.end(model);
    }
    Ok(decoder.progress.pieces)
}

fn parse<'a, T: serde::Deserialize<'a>>(model: &Model, data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|error| {
        ModelError::transient(format!("{} sent an event that cannot be read ({error}).", model.provider))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::progress::short;
    use crate::error::tests::model;
    use domain::{Finish, Seal, Usage};

    fn decode(api: Api, stream: &[u8], read_bytes: usize) -> Result<Vec<Piece>, ModelError> {
        decode_reply(&Model { api, ..model() }, stream.chunks(read_bytes))
    }

    fn events(api: Api, events: &[&str]) -> Result<Vec<Piece>, ModelError> {
        decode(api, events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>().as_bytes(), 100)
    }

    /// All but the end.
    fn deltas(deltas: &[&str]) -> Vec<Piece> {
        let chunks: Vec<_> = deltas.iter().map(|delta| format!(r#"{{"choices":[{{"delta":{delta}}}]}}"#)).collect();
        let mut pieces =
            events(Api::Chat, &chunks.iter().map(String::as_str).chain(["[DONE]"]).collect::<Vec<_>>()).unwrap();
        pieces.pop();
        pieces
    }

    fn arguments(call: usize, data: &str) -> Piece {
        Piece::Arguments { call, data: data.into() }
    }

    #[test]
    fn real_replies_of_each_api_decode_alike_a_byte_at_a_time() {
        for (api, name) in [(Api::Chat, "chat"), (Api::Responses, "responses"), (Api::Anthropic, "messages")] {
            let read = |kind: &str| {
                let stream =
                    std::fs::read(format!("{}/fixtures/{name}-{kind}.sse", env!("CARGO_MANIFEST_DIR"))).unwrap();
                assert_eq!(decode(api, &stream, 1), decode(api, &stream, 1 << 20));
                decode(api, &stream, 1).unwrap()
            };
            assert!(matches!(read("text")[..], [Piece::Text(_), Piece::End { finish: Finish::Stop, usage: Some(_) }]));
            assert!(matches!(read("reasoning")[..], [Piece::Reasoning(_), Piece::End { .. }]), "{name}");
            assert_eq!(read("tool-call-cut-off")[1], arguments(0, r#"{"path": "notes."#));
            let [Piece::Call { id: Some(_), name }, given, Piece::End { finish, usage: Some(usage) }] =
                &read("tool-call")[..]
            else {
                panic!("{name}")
            };
            assert_eq!(
                (&**name, given, *finish),
                ("read_file", &arguments(0, r#"{"path": "notes.txt"}"#), Finish::ToolCalls)
            );
            assert_eq!((usage.input_tokens, usage.output_tokens), (231, 31));
        }
    }

    #[test]
    fn calls_that_share_an_index_or_have_none_stay_apart() {
        for (index, ids) in [(r#""index":0,"#, ["a", "b"]), ("", ["a", "b"]), (r#""index":0,"#, ["", ""])] {
            let call = |id| {
                format!(r#"{{"tool_calls":[{{{index}"id":"{id}","function":{{"name":"n","arguments":"{{}}"}}}}]}}"#)
            };
            let begin = |id: &str| Piece::Call { id: short(Some(id.into())), name: "n".into() };
            assert_eq!(
                deltas(&[&call(ids[0]), &call(ids[1])]),
                [begin(ids[0]), arguments(0, "{}"), begin(ids[1]), arguments(1, "{}")]
            );
        }
    }

    #[test]
    fn the_calls_decide_the_end_and_usage_is_neither_an_end_nor_summed() {
        let usage = |tokens| format!(r#""usage":{{"prompt_tokens":9,"completion_tokens":{tokens}}}"#);
        let chunks = [
            format!(r#"{{"choices":[{{"delta":{{"content":"a"}}}}],{}}}"#, usage(1)),
            format!(r#"{{"choices":[{{"delta":{{"content":"b"}},"finish_reason":"tool_calls"}}],{}}}"#, usage(2)),
            format!(r#"{{"choices":[],{}}}"#, usage(3)),
        ];
        let usage = Some(Usage { input_tokens: 9, output_tokens: 3, ..Usage::default() });
        let pieces = events(Api::Chat, &chunks.each_ref().map(String::as_str)).unwrap();
        assert_eq!(pieces, [Piece::Text("ab".into()), Piece::End { finish: Finish::Stop, usage }]);
    }

    #[test]
    fn a_usage_that_is_too_large_to_store_counts_as_not_reported() {
        for count in ["prompt_cache_hit_tokens", "completion_tokens", "cost"] {
            let chunk = format!(r#"{{"usage":{{"prompt_tokens":9,"{count}":{}}}}}"#, u64::MAX);
            let pieces = events(Api::Chat, &[&chunk, "[DONE]"]).unwrap();
            assert_eq!(pieces, [Piece::End { finish: Finish::Stop, usage: None }]);
        }
    }

    #[test]
    fn an_error_inside_a_stream_is_a_failure_with_the_providers_words() {
        for (api, event, is_transient) in [
            (Api::Chat, r#"{"error":{"message":"said so"}}"#, true),
            (Api::Chat, r#"{"choices":[{"finish_reason":"error","error":{"message":"said so"}}]}"#, true),
            (Api::Anthropic, r#"{"type":"error","error":{"type":"overloaded_error","message":"said so"}}"#, true),
            (Api::Anthropic, r#"{"type":"error","error":{"type":"invalid_request_error","message":"said so"}}"#, false),
            (
                Api::Responses,
                r#"{"type":"response.failed","response":{"error":{"code":"server_error","message":"said so"}}}"#,
                true,
            ),
            (Api::Responses, r#"{"type":"error","code":"insufficient_quota","message":"said so"}"#, false),
        ] {
            let error = events(api, &[event]).unwrap_err();
            assert!(error.to_string().contains(": said so."), "{error}");
            assert_eq!(matches!(error, ModelError::Transient { .. }), is_transient, "{event}");
        }
    }

    #[test]
    fn reasoning_is_read_once_in_any_spelling() {
        let pieces = deltas(&[
            r#"{"reasoning":"a","reasoning_content":"a","content":null,"tool_calls":null}"#,
            r#"{"reasoning":"b","x":1,"reasoning_details":[{"type":"reasoning.text","text":"b"}]}"#,
            r#"{"reasoning":{},"reasoning_details":[{"type":"reasoning.text","text":"c"}]}"#,
            r#"{"content":[{"type":"text","text":"d"}]}"#,
        ]);
        assert_eq!(pieces[..2], [Piece::Reasoning("abc".into()), Piece::Text("d".into())]);
    }

    #[test]
    fn pieces_of_details_are_joined_into_whole_blocks() {
        let detail = |fields: &str| format!(r#"{{"reasoning_details":[{{"index":0,{fields}}}]}}"#);
        let pieces = deltas(&[
            &detail(r#""type":"reasoning.text","text":"a""#),
            &detail(r#""type":"reasoning.text","text":"b","signature":null"#),
            &detail(r#""type":"reasoning.text","signature":"sig""#),
            &detail(r#""type":"reasoning.encrypted","data":"x""#),
        ]);
        let Some(Piece::Seal { call: None, seal: Seal::Details(json) }) = pieces.last() else { panic!("{pieces:?}") };
        let wanted = serde_json::json!([
            { "index": 0, "type": "reasoning.text", "text": "ab", "signature": "sig" },
            { "index": 0, "type": "reasoning.encrypted", "data": "x" },
        ]);
        assert_eq!(serde_json::from_str::<serde_json::Value>(json).unwrap(), wanted);
    }
}
