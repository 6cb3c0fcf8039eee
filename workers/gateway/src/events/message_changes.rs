//! The live events for a change to one message.

use crate::shapes::live::{LiveEvent, Snapshot};
use crate::shapes::message::MessageInfo;
use crate::shapes::part::{self, TODO_TOOL, Todo};
use domain::{Event, Message, Part, Record, SessionInfo, TextRef};
use journal::Reader;

/// `message` is as it is now, which may be later than `record`. Each part is still sent once as begun, and once as ended.
pub(super) fn message_changes(
    reader: &Reader,
    session: &SessionInfo,
    message: &Message,
    record: &Record,
) -> Vec<LiveEvent> {
    let message_updated = |message: &Message| {
        let info = MessageInfo::of(reader, session, message, record.time_ms);
        LiveEvent::MessageUpdated(Snapshot { session: session.id.clone(), info })
    };
    let part_updated = |part: &Part| LiveEvent::PartUpdated {
        session: session.id.clone(),
        part: part::Part::of(reader, &session.id, message, part),
        time_ms: record.time_ms,
    };

    if let Some(begun) = Message::begin(record) {
        let mut events = vec![message_updated(&begun)];
        events.extend(begun.parts.iter().map(part_updated));
        return events;
    }
    let Some(part) = changed_part(message, &record.event) else { return vec![message_updated(message)] };
    let is_finished_call = part.tool().is_some_and(|tool| tool.state.is_finished());
    match record.event {
        Event::TextStarted { text_id, .. }
        | Event::ReasoningStarted { text_id, .. }
        | Event::ToolInputStarted { text_id, .. } => {
            vec![part_updated(&Part { text: TextRef::empty(text_id), open: true, ..part.clone() })]
        }
        Event::ToolSucceeded { .. } | Event::ToolFailed { .. } => {
            let mut events = vec![part_updated(part), message_updated(message)];
            if part.tool().is_some_and(|tool| tool.name == TODO_TOOL) {
                events.push(LiveEvent::TodoUpdated { session: session.id.clone(), todos: Todo::list_in(reader, part) });
            }
            events
        }
        Event::TextEnded { .. } | Event::ReasoningEnded { .. } | Event::Noted { .. } | Event::JobEnded { .. } => {
            vec![part_updated(part)]
        }
        Event::ToolInputEnded { .. } | Event::ToolProgress { .. } if !is_finished_call => vec![part_updated(part)],
        Event::ToolInputReplaced { .. } | Event::ToolOutputReplaced { .. } => vec![part_updated(part)],
        _ => Vec::new(),
    }
}

fn changed_part<'a>(message: &'a Message, event: &Event) -> Option<&'a Part> {
    let (_, part) = event.target()?;
    message.part(part?)
}
