//! Whether a call may run, and exactly what there is to approve. Nothing here changes anything.

use crate::builtin;
use crate::error::{Result, ToolError};
use crate::files::{Place, Walls};
use crate::halt::Halt;
use crate::policy::{Policy, Ruling};
use crate::queues::Requester;
use domain::ToolFailure;
use domain::hooks::HookEffect;
use host::Home;
use proto::hooks::{HookRulings, Hooking, RequestRuling};
use proto::tools::{CallOrder, Inspection, ToolResult};
use std::path::Path;
use toolspec::ToolCall;

pub(super) async fn inspect(home: &Home, order: Box<CallOrder>, requester: &Requester) -> Inspection {
    judge_on_thread(home.clone(), order, requester).await.unwrap_or_else(|error| Inspection::Refused(error.into()))
}

async fn judge_on_thread(home: Home, order: Box<CallOrder>, requester: &Requester) -> Result<Inspection> {
    let call = toolspec::parse(&order.name, &order.input)?;
    let directory = Path::new(&order.grant.profile.directory);
    let path = Place::new(&home, &order.key.session, &order.grant, &Halt::default()).target(call.path());
    if !path.starts_with(directory) {
        // The rules look at both, and either may be the one that does not answer.
        requester.reach(directory).await;
    }
    let judged = requester.look(&path, move || judge(&home, &order, &call)).await;
    judged.map_err(|_| ToolError::not_run("the tool panicked"))?
}

fn judge(home: &Home, order: &CallOrder, call: &ToolCall) -> Result<Inspection> {
    let halt = Halt::default();
    let walls = Walls::for_call(home, &order.grant, call);
    let place = Place::new(home, &order.key.session, &order.grant, &halt).within(walls.as_ref());
    let hooks = match order.hooking {
        Hooking::Ruled(rulings) => rulings,
        Hooking::Run(_) => HookRulings::default(),
    };
    let question = match Policy::of(home, &order.grant).judge(call, &place).heeding(hooks) {
        Ruling::Deny(why) => return Ok(denied(why)),
        Ruling::Ask(question) => question,
        Ruling::Allow => return Ok(Inspection::Clear),
    };
    let is_asked_by_hook = hooks.before_use == HookEffect::Asked;
    let preview = builtin::preview(call, &place)?.or_else(|| is_asked_by_hook.then(|| call.subject()));
    let Some(mut detail) = preview else { return Ok(Inspection::Clear) };
    if hooks.on_request == RequestRuling::Unheard {
        return Ok(Inspection::AskHooks);
    }
    if order.grant.profile.has_nobody_to_ask() {
        return Ok(denied(question.as_denial()));
    }
    for remark in &question.remarks {
        detail = format!("{}\n# {remark}", detail.trim_end_matches('\n'));
    }
    Ok(Inspection::Ask { detail, always: question.always })
}

fn denied(why: String) -> Inspection {
    Inspection::Refused(ToolResult::failed(ToolFailure::Denied, why))
}
