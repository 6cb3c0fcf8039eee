//! What a message looks like: a list of blocks, which refer to text and do not hold it.

use super::tally::{self, Counting};
use crate::terminal::address::Address;
use crate::terminal::row::{Link, Row};
use crate::terminal::style::Ink;
use crate::text::Look;
use domain::Slot;
use domain::text::{one_line, size};
use domain::{Message, MessageState, Part, PartKind, Role, TextRef, Tool, ToolFailure, ToolState};

/// Stands where the spinner is painted, so that turning it lays nothing out.
pub(crate) const SPINNING: &str = "  ⠿ ";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Block {
    /// Cut to the screen's width.
    Line(Row),
    /// A call's line, followed by what is counted in this text.
    Tallied(Row, TextRef, Counting),
    /// Wrapped, beside a mark.
    Note(Row, Row),
    Text(TextRef, Look),
    /// The first rows of a text.
    Start(TextRef, Look, u32),
    /// The last rows of this part's output.
    Ending(TextRef, u32),
    /// What a denial says of how to allow the call, if it says anything.
    Advice(TextRef),
    /// The live output of the call in this part.
    Live(u32),
}

/// Names a block within its message, whatever else is open. They are in the order in which they are shown.
pub(crate) type Key = u32;

#[derive(Clone, Copy)]
enum Section {
    Gap,
    Heading,
    Text,
    Question,
    Output,
    Diff,
}

/// skein's own advice to the model is shorter than this.
const ADVICE_BYTES_SHOWN: u64 = 500;

/// A model says a sentence or two before a call. A longer text may be its answer, and is never folded.
const REMARK_BYTES_MAX: u64 = 400;

fn key(part: u32, section: Section) -> Key {
    8 * (part + 1) + section as Key
}

pub(crate) fn key_of(part: u32, slot: Slot) -> Key {
    match slot {
        Slot::Text => key(part, Section::Text),
        Slot::Output | Slot::Image | Slot::Seal => key(part, Section::Output),
        Slot::Diff => key(part, Section::Diff),
    }
}

pub(crate) fn question_key(part: u32) -> Key {
    key(part, Section::Question)
}

/// Whether this part shows all its text only once it is opened.
pub(crate) fn can_open(message: &Message, part: &Part) -> bool {
    message.role == Role::Summary || matches!(part.kind, PartKind::Reasoning | PartKind::Tool(_))
}

/// One row for a whole message: who wrote it, its first words, and its size.
pub(crate) fn placeholder(message: &Message, words: Option<&str>, width: usize) -> Row {
    let (who, ink) = if message.is_users() { ("you  ", Ink::Accent) } else { ("skein", Ink::Quiet) };
    let call =
        || message.tools().next().map_or("(no answer)".into(), |(_, tool)| format!("{} {}", tool.name, tool.summary));
    let mark = if words.is_some() { "  ▸ " } else { "  ▾ " };
    let words = match words.map(|words| one_line(&words.trim_start_matches(['#', '\n']).replace("**", ""), 200)) {
        Some(words) if words.is_empty() => call(),
        words => words.unwrap_or_default(),
    };
    let left = Row::of(mark, Ink::Quiet).and(who, ink.bold()).and("  ", Ink::Plain).and(&words, Ink::Quiet);
    left.against(&Row::of(&size(message.bytes()), Ink::Faint), width).linked(Link::Toggle(None))
}

pub(crate) fn blocks(message: &Message, is_open: impl Fn(u32) -> bool) -> Vec<(Key, Block)> {
    let mut blocks = Vec::new();
    let mut was_one_line = false;
    // What is to be approved must be the last thing on the screen, so later calls, which may wait too, are left out.
    let asking = message.asking().map(|(part, _)| part.no);
    let has_nothing_to_show = |part: &Part| part.kind == PartKind::Reasoning && part.text.bytes == 0 && !part.open;
    let is_held_back = |part: &Part| part.tool().is_some() && asking.is_some_and(|no| part.no > no);
    for part in &message.parts {
        if has_nothing_to_show(part) || is_held_back(part) {
            continue;
        }
        let own = match &part.kind {
            PartKind::Text if message.role == Role::Summary => summary(message, part, is_open(part.no)),
            PartKind::Text if message.is_users() => vec![(Section::Text, Block::Text(part.text, Look::Prompt))],
            PartKind::Text if message.state == MessageState::Superseded => {
                vec![(Section::Text, Block::Text(part.text, Look::Stale))]
            }
            PartKind::Text => vec![(Section::Text, Block::Text(part.text, Look::Answer))],
            // A package's instructions are for the model, and their start names their file.
            PartKind::Advice if part.text.bytes > ADVICE_BYTES_SHOWN => {
                vec![(Section::Text, Block::Start(part.text, Look::Notice, 3))]
            }
            PartKind::Notice | PartKind::JobEnd | PartKind::Advice => {
                vec![(Section::Text, Block::Text(part.text, Look::Notice))]
            }
            PartKind::Reasoning => reasoning(part, is_open(part.no)),
            PartKind::Tool(tool) => call(message, part, tool, is_open(part.no)),
        };
        let is_attachment = part.no > 0 && message.role == Role::User;
        let joins_last = part.is_notice() || (part.tool().is_some() && (was_one_line || is_attachment));
        was_one_line = part.tool().is_some() && own.len() == 1;
        if !joins_last {
            blocks.push((key(part.no, Section::Gap), Block::Line(Row::default())));
        }
        blocks.extend(own.into_iter().map(|(section, block)| (key(part.no, section), block)));
    }
    if let Some(ending) = ending(message) {
        let stands_apart = blocks.is_empty() || message.state == MessageState::Failed;
        if stands_apart {
            blocks.push((Key::MAX - 1, Block::Line(Row::default())));
        }
        blocks.push((Key::MAX, ending));
    }
    blocks
}

/// What still shows of a step once its calls are folded: failures, notices, questions to the user and any answer.
/// `made_good` has the message and part of each call that succeeded where the same had failed before.
pub(crate) fn beside_fold(message: &Message, is_last: bool, made_good: &[(u32, u32)]) -> Vec<(Key, Block)> {
    let is_retried = message.state == MessageState::Superseded && !is_last;
    let leads_to_calls = message.tools().next().is_some() && !is_last;
    let mut kept = Vec::new();
    for part in &message.parts {
        match &part.kind {
            PartKind::Notice | PartKind::JobEnd => {
                kept.push((key(part.no, Section::Text), Block::Text(part.text, Look::Notice)));
            }
            _ if is_retried => {}
            PartKind::Text if !leads_to_calls || part.text.bytes > REMARK_BYTES_MAX => {
                let look = if message.state == MessageState::Superseded { Look::Stale } else { Look::Answer };
                kept.push((key(part.no, Section::Gap), Block::Line(Row::default())));
                kept.push((key(part.no, Section::Text), Block::Text(part.text, look)));
            }
            // What the user has answered is as much their own as a prompt is.
            PartKind::Tool(tool) if tool.wants_words() => {
                let own = call(message, part, tool, false).into_iter();
                kept.extend(own.map(|(section, block)| (key(part.no, section), block)));
            }
            PartKind::Tool(tool) if !went_well(tool) || made_good.contains(&(message.no, part.no)) => {
                let own = call(message, part, tool, false).into_iter();
                let brief =
                    own.filter(|(_, block)| matches!(block, Block::Line(_) | Block::Tallied(..) | Block::Advice(_)));
                kept.extend(brief.map(|(section, block)| (key(part.no, section), block)));
            }
            _ => {}
        }
    }
    kept.extend(ending(message).filter(|_| !is_retried).map(|ending| (Key::MAX, ending)));
    kept
}

fn went_well(tool: &Tool) -> bool {
    tool.state == ToolState::Succeeded && !tool.has_failed_check
}

/// Only skein's remarks to the user.
pub(crate) fn notices(message: &Message) -> impl Iterator<Item = (Key, Block)> {
    let notices = message.parts.iter().filter(|part| part.kind == PartKind::Notice);
    notices.map(|part| (key(part.no, Section::Text), Block::Text(part.text, Look::Notice)))
}

fn ending(message: &Message) -> Option<Block> {
    let note = |mark: &str, text: &str, ink| Some(Block::Note(Row::of(mark, ink), Row::of(text, ink)));
    let said_nothing = message.parts.iter().all(|part| part.kind == PartKind::Reasoning || part.is_notice());
    match (message.state, &message.error) {
        (MessageState::Failed, Some(error)) if message.role == Role::Summary => {
            note("  ✗ ", &format!("{error} The model is sent the newest history that fits."), Ink::Warning)
        }
        (MessageState::Streaming, _) if message.role == Role::Summary && message.parts.is_empty() => {
            note(SPINNING, "Compacting the context", Ink::Accent)
        }
        (MessageState::Failed, error) => note("  ✗ ", error.as_deref().unwrap_or("The step failed."), Ink::Bad),
        (MessageState::Superseded, Some(error)) => note("  ↻ ", error, Ink::Quiet),
        // A notice has said why.
        (MessageState::Superseded, None) if message.parts.iter().any(|part| part.kind == PartKind::Notice) => None,
        (MessageState::Superseded, None) => note("  ↻ ", "cut off, and asked for again", Ink::Quiet),
        (MessageState::Interrupted, _) => note("  ■ ", "interrupted", Ink::Quiet),
        (MessageState::Truncated, _) => note("  ■ ", "cut off by the model's limit on output", Ink::Warning),
        (MessageState::Complete, _) if said_nothing => note("  ■ ", "the model gave no answer", Ink::Quiet),
        (MessageState::Complete | MessageState::Streaming | MessageState::Undone, _) => None,
    }
}

fn summary(message: &Message, part: &Part, is_open: bool) -> Vec<(Section, Block)> {
    let mark = if is_open { "  ▾ " } else { "  ▸ " };
    let heading = match message.state {
        MessageState::Streaming => Row::of(SPINNING, Ink::Accent).and("Compacting the context", Ink::Accent),
        MessageState::Complete => Row::of(&format!("{mark}Context compacted · {}", size(part.text.bytes)), Ink::Accent),
        _ => Row::of(&format!("{mark}A summary that was not used"), Ink::Quiet),
    };
    let text = (is_open || part.open).then_some((Section::Text, Block::Text(part.text, Look::Stale)));
    [(Section::Heading, Block::Line(heading.linked(Link::Toggle(Some(part.no)))))].into_iter().chain(text).collect()
}

fn reasoning(part: &Part, is_open: bool) -> Vec<(Section, Block)> {
    let bytes = size(part.text.bytes);
    let heading = if is_open {
        // It has no spinner and no size, so that nothing moves above text that is being read.
        Row::of("  ▾ Reasoning", Ink::Quiet)
    } else if part.open {
        Row::of(SPINNING, Ink::Accent).and(&format!("Thinking · {bytes}"), Ink::Quiet)
    } else {
        Row::of(&format!("  ▸ Reasoning · {bytes}"), Ink::Quiet)
    };
    let text = is_open.then_some((Section::Text, Block::Text(part.text, Look::Reasoning)));
    [(Section::Heading, Block::Line(heading.linked(Link::Toggle(Some(part.no)))))].into_iter().chain(text).collect()
}

fn call(message: &Message, part: &Part, tool: &Tool, is_open: bool) -> Vec<(Section, Block)> {
    let (mark, ink, state) = match tool.state {
        _ if part.open => (SPINNING, Ink::Accent, size(part.text.bytes)),
        ToolState::Pending | ToolState::Allowed => ("  ○ ", Ink::Quiet, String::new()),
        ToolState::Asking { .. } => ("  ? ", Ink::Warning, String::new()),
        ToolState::Running { .. } => (SPINNING, Ink::Accent, String::new()),
        ToolState::Succeeded if tool.has_failed_check => ("  ✗ ", Ink::Bad, "check failed".into()),
        ToolState::Succeeded => ("  ✓ ", Ink::Good, String::new()),
        ToolState::Failed(ToolFailure::Error) => ("  ✗ ", Ink::Bad, String::new()),
        ToolState::Failed(ToolFailure::Denied) => ("  ✗ ", Ink::Quiet, "denied".into()),
        ToolState::Failed(ToolFailure::Interrupted) => ("  ■ ", Ink::Quiet, "interrupted".into()),
        ToolState::Failed(ToolFailure::Unknown) => ("  ? ", Ink::Warning, "outcome unknown".into()),
    };
    let name = if message.is_shell() { "!" } else { &tool.name };
    let summary = if matches!(tool.state, ToolState::Asking { .. }) { "" } else { &tool.summary };
    // The list of steps is the model's bookkeeping, so its line stands back from the work.
    let is_steps = name == "todowrite";
    let mut heading = Row::of(mark, ink);
    if is_steps {
        heading.push("steps", Ink::Quiet);
    } else {
        heading.push(name, Ink::Plain.bold());
    }
    if !summary.is_empty() {
        heading.push(" ", Ink::Quiet);
        let start = heading.text().len();
        heading.push(summary, if is_steps { Ink::Quiet } else { Ink::Plain });
        let is_one_file =
            matches!(name, "read" | "edit" | "write") || (name == "apply_patch" && !summary.contains(", "));
        // A subject that was cut short would lead to the wrong place.
        if !summary.ends_with('…') {
            let address = match name {
                _ if is_one_file => Address::file(summary),
                "webfetch" => Address::web(summary),
                _ => None,
            };
            heading.anchor(start, address);
        }
    }
    if !state.is_empty() {
        heading = heading.and(" · ", Ink::Quiet).and(&state, ink);
    }
    let heading = heading.linked(Link::Toggle(Some(part.no)));
    let heading = match tally::subject(tool) {
        Some((text, counting)) => Block::Tallied(heading, text, counting),
        None => Block::Line(heading),
    };
    let mut blocks = vec![(Section::Heading, heading)];

    let diff = || Look::Diff(tool.summary.clone());
    if let ToolState::Asking { detail, .. } = tool.state {
        let look = match &*tool.name {
            "edit" | "write" | "apply_patch" if !tool.state.is_asking_for_host() => diff(),
            _ if tool.wants_words() => Look::Answer,
            _ => Look::Command,
        };
        blocks.push((Section::Question, Block::Text(detail, look)));
        return blocks;
    }
    let heading_lacks_arguments = tool.summary.is_empty() || tool.summary.ends_with('…') || part.text.bytes > 120;
    if is_open && tool.diff.is_none() && heading_lacks_arguments {
        blocks.push((Section::Text, Block::Text(part.text, Look::Output)));
    }
    // The list of steps is pinned under the transcript, and is not repeated each time that it changes.
    let is_for_the_model = matches!(&*tool.name, "read" | "grep" | "glob" | "skill" | "webfetch" | "todowrite");
    // An edit's output that says more than which file was edited has remarks, such as a language server's errors.
    let has_remarks = |output: TextRef| output.bytes > tool.summary.len() as u64 + 30;
    blocks.extend(match (&tool.state, tool.diff, tool.output.filter(|output| output.bytes > 0)) {
        (ToolState::Running { .. }, ..) => Some((Section::Output, Block::Live(part.no))),
        (_, Some(_), Some(output)) if tool.has_failed_check || has_remarks(output) => {
            Some((Section::Output, Block::Ending(output, part.no)))
        }
        (_, Some(text), _) if is_open => Some((Section::Diff, Block::Text(text, diff()))),
        (_, Some(text), _) => Some((Section::Diff, Block::Start(text, diff(), part.no))),
        (_, _, Some(output)) if is_open || message.is_shell() => {
            Some((Section::Output, Block::Text(output, Look::Output)))
        }
        (ToolState::Succeeded, ..) if is_for_the_model => None,
        (ToolState::Failed(ToolFailure::Denied), _, output) => output.map(|why| (Section::Output, Block::Advice(why))),
        (_, _, output) => output.map(|output| (Section::Output, Block::Ending(output, part.no))),
    });
    blocks
}
