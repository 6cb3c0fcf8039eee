//! A model's reply. The input is tried as a stream of each API, and then as the text of a reply.

use domain::{Api, Model, Piece};
use models::decode_reply;
use serde_json::json;

pub(crate) fn check(input: &[u8]) {
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Ollama] {
        check_stream(&Model { api, ..Model::default() }, input);
    }
    // A stream makes a long text, and a dull one.
    if let Ok(text) = str::from_utf8(input)
        && !text.contains('{')
    {
        check_text(text);
    }
}

fn check_stream(model: &Model, stream: &[u8]) {
    let whole = decode_reply(model, [stream].into_iter());
    assert_eq!(decode_reply(model, stream.chunks(crate::piece_length(stream))), whole, "the cuts matter");
    let pieces = whole.unwrap_or_default();
    let mut calls = 0;
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Call { .. } => calls += 1,
            Piece::Arguments { call, .. } | Piece::Seal { call: Some(call), .. } => {
                assert!(*call < calls, "a piece is for a call that has not begun");
            }
            Piece::End { usage, .. } => {
                assert_eq!(at + 1, pieces.len(), "a piece follows the end");
                let usage = usage.unwrap_or_default();
                for count in [usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost_micros] {
                    assert!(i64::try_from(count).is_ok(), "the journal cannot store the usage");
                }
            }
            _ => {}
        }
    }
}

fn check_text(text: &str) {
    let whole = reply_of([text.to_owned()].into_iter());
    let letters: Vec<char> = text.chars().collect();
    let deltas = letters.chunks(crate::piece_length(text.as_bytes())).map(String::from_iter);
    assert_eq!(reply_of(deltas), whole, "the cuts between deltas matter");

    let mut kept = String::new();
    for piece in &whole {
        if let Piece::Text(more) | Piece::Reasoning(more) = piece {
            kept += more;
        }
    }
    if text.contains("think>") {
        assert!(is_kept_but_for_tags(text, &kept), "more than the tags is lost: {kept:?}");
    } else {
        assert_eq!(kept, text, "the text has changed");
    }
}

/// The tags around reasoning are dropped, and so is the white space beside them.
fn is_kept_but_for_tags(text: &str, kept: &str) -> bool {
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    let text = text.trim_start();
    let opened = [text, text.strip_prefix("<think>").unwrap_or(text)];
    opened.iter().any(|text| {
        let mut closed =
            text.match_indices("</think>").map(|(at, tag)| [&text[..at], &text[at + tag.len()..]].concat());
        visible(text) == visible(kept) || closed.any(|text| visible(&text) == visible(kept))
    })
}

fn reply_of(deltas: impl Iterator<Item = String>) -> Vec<Piece> {
    let event = |delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": delta } }] }));
    let stream = deltas.map(event).collect::<String>() + "data: [DONE]\n\n";
    decode_reply(&Model { api: Api::Chat, ..Model::default() }, [stream.as_bytes()].into_iter()).unwrap()
}
