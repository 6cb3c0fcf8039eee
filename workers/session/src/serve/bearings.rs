//! The requests that tell a terminal where its session stands.

use super::caller::Caller;
use anyhow::Result;
use domain::{MessageState, ToolState};
use proto::bearings::{ListedStep, StepState, TurnMeter};
use proto::request::{Branch, ListSteps, MeasureTurn};
use std::path::PathBuf;
use toolspec::tools::TodoWrite;
use toolspec::tools::todowrite::{Status, Todo};
use toolspec::{Tool, ToolCall};

/// A list that the model has not touched for this many messages has been given up.
const STEPS_MESSAGES_MAX: u32 = 200;

/// This is a turn of some 100 steps, and takes a few milliseconds to read. A longer one gets no sums.
const TURN_EVENTS_MAX: u64 = 1000;

/// A directory that is not answering has no branch to show.
pub(super) async fn branch(Branch { directory }: Branch) -> Option<String> {
    let directory = PathBuf::from(directory);
    let own = directory.clone();
    let read = move || host::files::repository(&own).and_then(host::project::branch);
    tree::directories::try_run(&directory, read).await.ok().flatten()
}

/// The list is read from the call's arguments, which an imported session has in the same form.
pub(super) fn steps(caller: &Caller, ListSteps { session }: ListSteps) -> Result<Vec<ListedStep>> {
    let info = caller.info(&session)?;
    let journal = caller.shared.journal();
    let mut end = info.reverted.unwrap_or(info.messages);
    let start = end.saturating_sub(STEPS_MESSAGES_MAX);
    while start < end {
        let page = journal.messages(&session, start..end)?;
        end = page.first().map_or(start, |oldest| oldest.no);
        for message in page.iter().rev().filter(|message| message.state != MessageState::Undone) {
            let lists = message.tools().filter(|(_, tool)| tool.name == TodoWrite::NAME);
            if let Some((part, _)) = lists.filter(|(_, tool)| tool.state == ToolState::Succeeded).last() {
                return Ok(match toolspec::parse(TodoWrite::NAME, &journal.text(part.text)?) {
                    Ok(ToolCall::TodoWrite(list)) => list.todos.into_iter().map(listed).collect(),
                    _ => Vec::new(),
                });
            }
        }
    }
    Ok(Vec::new())
}

fn listed(todo: Todo) -> ListedStep {
    let state = match todo.status {
        Status::Pending => StepState::Pending,
        Status::InProgress => StepState::InProgress,
        Status::Completed => StepState::Done,
        Status::Cancelled => StepState::Cancelled,
    };
    ListedStep { text: todo.content, state }
}

pub(super) fn turn(caller: &Caller, MeasureTurn { session }: MeasureTurn) -> Result<TurnMeter> {
    let newest = caller.info(&session)?.seq;
    let journal = caller.shared.journal();
    let mut meter = TurnMeter::default();
    let mut after = newest.saturating_sub(TURN_EVENTS_MAX).max(journal.dropped(&session)?);
    while after < newest {
        let page = journal.events(&session, after)?;
        after = page.last().map_or(newest, |last| last.seq);
        for record in page.iter().filter_map(|stored| stored.record()) {
            meter.apply(&record);
        }
    }
    meter.seq = newest;
    Ok(meter)
}
