//! Which hooks an occasion is for, and what they are told about it.

use crate::jobs::tools_link::owning_turn;
use crate::store::ledger::Ledger;
use domain::hooks::{EventHook, HookEffect, HookEvent, HookKey};
use domain::{PartKind, PromptKind, Role, TextRef, Tool};
use proto::Grant;
use proto::hooks::{HookOrder, HookRulings, Hooking, RequestRuling};
use proto::tools::{Approver, CallKey, CallOrder};
use std::sync::Arc;
use toolspec::Access;

/// A reply may be far longer than a frame. A hook gets the end of it.
const REPLY_BYTES_MAX: u32 = 256 << 10;

/// skein cannot tell why the last client has left.
const ENDING_REASON: &str = "other";

pub(super) fn matching(key: HookKey, ledger: &Ledger, grant: &Grant) -> Vec<EventHook> {
    if !key.event.is_about_call() {
        return hooks::matching(grant, key.event, label(key, ledger, grant));
    }
    let Some((input, tool)) = call(key, ledger) else { return Vec::new() };
    let hooks = hooks::matching_call(grant, key.event, &tool.name);
    // A call that cannot be read is never run.
    if hooks.is_empty() || toolspec::parse(&tool.name, &read(ledger, Some(input))).is_err() {
        return Vec::new();
    }
    hooks
}

/// What hooks have said about the call in `part` of the newest message.
pub(in crate::jobs) fn rulings(part: u32, ledger: &Ledger, grant: &Grant) -> HookRulings {
    let key = |event| HookKey { event, message: ledger.message_no(), part };
    let runs = &ledger.info().hooks;
    let request = key(HookEvent::PermissionRequest);
    let has_hooks = || {
        call(request, ledger)
            .is_some_and(|(_, tool)| !hooks::matching_call(grant, request.event, &tool.name).is_empty())
    };
    let on_request = match runs.effect(request) {
        Some(HookEffect::Allowed) => RequestRuling::Allowed,
        None if has_hooks() => RequestRuling::Unheard,
        _ => RequestRuling::Nothing,
    };
    HookRulings { before_use: runs.effect(key(HookEvent::PreToolUse)).unwrap_or_default(), on_request }
}

/// `seq` is that of the `hook.started`.
pub(super) fn of(key: HookKey, seq: u64, ledger: &Ledger, grant: &Arc<Grant>) -> CallOrder {
    let info = ledger.info();
    let call = call(key, ledger);
    let label = call.map(|(_, tool)| tool.call.as_str()).or_else(|| label(key, ledger, grant));
    let has_changed_files = match call {
        Some((_, tool)) => key.event.is_after_call() && toolspec::access(&tool.name) != Access::ChangesNothing,
        None => key.event.is_stop(),
    };
    let order = HookOrder {
        event: key.event,
        hooks: matching(key, ledger, grant),
        label: label.unwrap_or_default().into(),
        text: text(key, ledger),
        turn: info.running_prompt().cloned(),
        parent: ledger.assigner().cloned(),
        is_stop_repeated: info.hooks.stop_blocks > 0,
        records_changes: has_changed_files && info.turn.as_ref().is_some_and(|turn| turn.must_checkpoint),
    };
    CallOrder {
        key: CallKey { session: info.id.clone(), message: key.message, part: key.part, hook: Some(seq) },
        name: call.map(|(_, tool)| tool.name.clone()).unwrap_or_default(),
        input: read(ledger, call.map(|(input, _)| input)),
        grant: grant.clone(),
        turn: owning_turn(info, grant),
        approver: Approver::Rules,
        hooking: Hooking::Run(order.into()),
    }
}

/// The arguments and the rest of the call that the occasion is about.
fn call(key: HookKey, ledger: &Ledger) -> Option<(TextRef, &Tool)> {
    let part = ledger.part(key.part).filter(|_| key.event.is_about_call())?;
    Some((part.text, part.tool()?))
}

/// A text that is damaged on disk reads as empty, so that it cannot block the turn.
fn read(ledger: &Ledger, text: Option<TextRef>) -> String {
    text.and_then(|text| ledger.shared.journal().text(text).ok()).unwrap_or_default()
}

/// What matchers are compared with, for an occasion that has no call.
fn label<'a>(key: HookKey, ledger: &Ledger, grant: &'a Grant) -> Option<&'a str> {
    let is_manual = ledger.info().turn.as_ref().is_none_or(|turn| turn.kind == PromptKind::Compact);
    match key.event {
        HookEvent::SessionStart => Some(source(ledger)),
        HookEvent::SubagentStart | HookEvent::SubagentStop => Some(&grant.profile.agent),
        HookEvent::PreCompact | HookEvent::PostCompact => Some(if is_manual { "manual" } else { "auto" }),
        HookEvent::SessionEnd => Some(ENDING_REASON),
        _ => None,
    }
}

/// Why the session starts.
fn source(ledger: &Ledger) -> &'static str {
    let journal = ledger.shared.journal();
    let id = &ledger.info().id;
    let newest = ledger.message_no();
    let is_summary = |no| journal.message(id, no).is_ok_and(|message| message.role == Role::Summary);
    if is_summary(newest) || newest.checked_sub(1).is_some_and(is_summary) {
        return "compact";
    }
    if journal.count_prompts(id).is_ok_and(|count| count <= 1) { "startup" } else { "resume" }
}

fn text(key: HookKey, ledger: &Ledger) -> String {
    let last_words = ledger.parts().iter().rfind(|part| part.kind == PartKind::Text).map(|part| part.text);
    match key.event {
        HookEvent::UserPromptSubmit => read(ledger, last_words),
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure => {
            read(ledger, call(key, ledger).and_then(|(_, tool)| tool.output))
        }
        HookEvent::PreCompact if ledger.info().turn.is_none() => {
            read(ledger, ledger.info().queue.first().map(|queued| queued.text))
        }
        HookEvent::Stop | HookEvent::SubagentStop | HookEvent::PostCompact => {
            let Some(text) = last_words else { return String::new() };
            let offset = text.bytes.saturating_sub(REPLY_BYTES_MAX.into());
            let bytes = ledger.shared.journal().read(text.id, offset, REPLY_BYTES_MAX).unwrap_or_default();
            domain::text::lossy(&bytes).into_owned()
        }
        _ => String::new(),
    }
}
