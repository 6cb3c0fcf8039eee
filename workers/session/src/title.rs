//! A session's title, from `small_model`.

use crate::Shared;
use models::{Entry, Piece, Reply, Request};
use proto::Model;
use proto::text::{head, one_line};
use std::time::Duration;

/// It keeps the session in memory meanwhile. If it fails, the next turn's end tries again.
const TIME_MAX: Duration = Duration::from_secs(120);
const PROMPT_BYTES: usize = 2000;
const TITLE_BYTES_MAX: usize = 60;

pub(crate) async fn write(shared: &Shared, model: &Model, places: Option<u32>, prompt: &str) -> Option<String> {
    let request = Request {
        system: "You name conversations. Reply with a title of at most six words, and nothing else.".into(),
        history: vec![Entry::user(format!("Name the conversation that begins:\n\n{}", head(prompt, PROMPT_BYTES)))],
        reply_tokens: model.reply_tokens(None).min(2000),
        ..Request::default()
    };
    let ask = async {
        let (mut reply, mut text) = (Reply::start(model, request).await.ok()?, String::new());
        while text.len() < 16 * PROMPT_BYTES {
            for piece in reply.next().await.ok()? {
                match piece {
                    Piece::Text(more) => text += &more,
                    Piece::WasReasoning => text.clear(),
                    Piece::End { .. } => return Some(text),
                    _ => {}
                }
            }
        }
        None
    };
    let text =
        tokio::time::timeout(TIME_MAX, shared.lanes.background(&model.base_url, places, ask)).await.ok()???;
    let line =
        text.lines().map(|line| line.trim_matches([' ', '"', '*', '#', '.', '`'])).find(|line| !line.is_empty())?;
    Some(one_line(line, TITLE_BYTES_MAX))
}
