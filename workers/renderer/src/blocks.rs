//! What a message looks like: a list of blocks, which refer to text and do not hold it.

use proto::text::size;
use proto::{Message, MessageState, Part, PartKind, Role, TextRef, Tool, ToolFailure, ToolState};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Look {
    Prompt,
    Answer,
    Reasoning,
    /// A tool call's heading.
    Call,
    Output,
    Command,
    /// Each line is coloured by its first character.
    Change,
    Added,
    Removed,
    Quiet,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Block {
    Gap,
    Note(String, Look),
    Text(TextRef, Look),
    /// The last few rows of a call's output.
    Ending(TextRef),
    /// The live output of the call in this part.
    Live(u32),
    /// One row for a whole message: who wrote it, its first words, its size.
    Folded {
        who: &'static str,
        words: Option<TextRef>,
        rest: String,
    },
}

pub(crate) fn folded(message: &Message) -> Vec<Block> {
    let words = message.parts.iter().find(|part| part.kind == PartKind::Text).map(|part| part.text);
    let call =
        message.tools().next().filter(|_| words.is_none()).map(|(_, tool)| format!("{} {} ", tool.name, tool.summary));
    let who = if message.role == Role::User { "you" } else { "skein" };
    vec![Block::Folded { who, words, rest: format!("{}({})", call.unwrap_or_default(), size(message.bytes())) }]
}

/// With `details`, reasoning and all of each call's output are shown.
pub(crate) fn blocks(message: &Message, details: bool) -> Vec<Block> {
    let mut blocks = Vec::new();
    let (superseded, is_user) = (message.state == MessageState::Superseded, message.role == Role::User);
    for part in &message.parts {
        match &part.kind {
            PartKind::Text if is_user => blocks.extend([Block::Gap, Block::Text(part.text, Look::Prompt)]),
            PartKind::Text => {
                blocks.extend([Block::Gap, Block::Text(part.text, if superseded { Look::Quiet } else { Look::Answer })])
            }
            PartKind::Reasoning => {
                let (mark, verb) = (if details { '▾' } else { '▸' }, if part.open { "thinking" } else { "thought" });
                blocks.extend([
                    Block::Gap,
                    Block::Note(format!("{mark} {verb} ({})", size(part.text.bytes)), Look::Quiet),
                ]);
                blocks.extend(details.then_some(Block::Text(part.text, Look::Reasoning)));
            }
            PartKind::Tool(tool) => call(part, tool, details, &mut blocks),
            PartKind::Notice => blocks.push(Block::Text(part.text, Look::Quiet)),
        }
    }
    let said_nothing = message.parts.iter().all(|part| matches!(part.kind, PartKind::Reasoning | PartKind::Notice));
    let quiet = |text: &str| Some(Block::Note(text.into(), Look::Quiet));
    let ending = match (message.state, &message.error) {
        (MessageState::Failed, error) => {
            blocks.push(Block::Gap);
            Some(Block::Note(format!("Error: {}", error.as_deref().unwrap_or("unknown")), Look::Error))
        }
        (MessageState::Superseded, Some(error)) => quiet(&format!("↻ {error} Trying again.")),
        // A notice has said why.
        (MessageState::Superseded, None) if message.parts.iter().any(|part| part.kind == PartKind::Notice) => None,
        (MessageState::Superseded, None) => quiet("↻ cut off, and asked for again"),
        (MessageState::Interrupted, _) => quiet("■ interrupted"),
        (MessageState::Truncated, _) => quiet("■ cut off by the model's limit on output"),
        (MessageState::Complete, _) if said_nothing => quiet("■ the model gave no answer"),
        (MessageState::Complete | MessageState::Streaming, _) => None,
    };
    blocks.extend(ending);
    blocks
}

fn call(part: &Part, tool: &Tool, details: bool, blocks: &mut Vec<Block>) {
    let (mark, state) = match tool.state {
        _ if part.open => ('○', format!("({})", size(part.text.bytes))),
        ToolState::Pending | ToolState::Allowed | ToolState::Asking { .. } => ('○', String::new()),
        ToolState::Running { .. } => ('●', "(running)".into()),
        ToolState::Succeeded => ('✓', String::new()),
        ToolState::Failed(ToolFailure::Error) => ('✗', "(failed)".into()),
        ToolState::Failed(ToolFailure::Denied) => ('✗', "(denied)".into()),
        ToolState::Failed(ToolFailure::Interrupted) => ('✗', "(interrupted)".into()),
        ToolState::Failed(ToolFailure::Unknown) => ('?', "(outcome unknown)".into()),
    };
    let summary = if matches!(tool.state, ToolState::Asking { .. }) { "" } else { &tool.summary };
    let words: Vec<_> = [&tool.name, summary, &state].into_iter().filter(|word| !word.is_empty()).collect();
    blocks.extend([Block::Gap, Block::Note(format!("{mark} {}", words.join(" ")), Look::Call)]);
    blocks.extend(match (&tool.state, tool.output) {
        (ToolState::Asking { detail }, _) => {
            Some(Block::Text(*detail, if tool.name == "bash" { Look::Command } else { Look::Change }))
        }
        (ToolState::Running { .. }, _) => Some(Block::Live(part.no)),
        (_, Some(output)) if details => Some(Block::Text(output, Look::Output)),
        // What was read is for the model, and a denial is in the heading.
        (ToolState::Succeeded, _) if tool.name == "read" => None,
        (ToolState::Failed(ToolFailure::Denied), _) => None,
        (_, output) => output.map(Block::Ending),
    });
}
