//! The hooks of one occasion, from what they are told to what they answer together.

mod transcript;

use super::recorded::between_snapshots;
use super::run::Edited;
use crate::builtin::Context;
use crate::error::{Result, ToolError};
use crate::exec::{Confinement, HookRun, Shell};
use crate::network::Questions;
use domain::hooks::EventHook;
use domain::text::span;
use futures_util::{StreamExt, stream};
use hooks::{Call, Exit, Occasion, Replies, View};
use mailbox::meanwhile;
use proto::hooks::HookOrder;
use proto::tools::{CallAnswer, ToolResult};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use transcript::Transcript;

/// Few occasions have more hooks than this, and each that runs holds its input and its output.
const AT_ONCE_MAX: usize = 8;

/// `tool` and `arguments` are those of the call that the hooks are about, if there is one.
pub(super) async fn run(
    order: HookOrder,
    tool: String,
    arguments: String,
    context: &Arc<Context>,
) -> Result<ToolResult> {
    super::run::require_directory(context).await?;
    let event = order.event;
    let directory = Path::new(&context.grant.profile.directory);
    let notes_edits = order.records_changes;
    let prepare = move |context: &Context| {
        let place = context.place();
        let call =
            event.is_about_call().then(|| Call::new(&context.grant, &tool, &arguments, &|path| place.resolve(path)));
        let parsed = toolspec::parse(&tool, &arguments).ok().filter(|_| notes_edits);
        let paths = parsed.iter().flat_map(|call| call.edited_paths());
        let edited: Vec<_> = paths.filter_map(|path| Edited::find(&place, &place.resolve(path))).collect();
        Ok((call, edited, host::process::shell(&context.grant.loan.env)))
    };
    let (call, edited, program) = context.read_files(directory, prepare).await?;
    let transcript = Transcript::write(context, event).await;
    let occasion = Occasion {
        order: &order,
        session: &context.session,
        grant: &context.grant,
        call: call.as_ref(),
        transcript: transcript.as_ref().and_then(Transcript::path),
    };
    let waited_for = format!("a {event} hook");
    let running = context.requester.waiting.during(&waited_for, Box::pin(run_all(&occasion, &program, context)));
    let result = if order.records_changes { between_snapshots(context, running).await } else { running.await };
    if !edited.is_empty() {
        let note = move |_: &Context| {
            for file in edited {
                file.note_as_known();
            }
            Ok(())
        };
        let _ = context.read_files(directory, note).await;
    }
    result
}

async fn run_all(occasion: &Occasion<'_>, program: &Path, context: &Context) -> Result<ToolResult> {
    let questions = Questions::default();
    let shell = Shell {
        program,
        home: &context.home,
        session: &context.session,
        owner: &context.turn.session,
        grant: &context.grant,
        enclosure: context.workspace.enclosure(),
        commands: &context.commands,
        halt: &context.halt,
        progress: &context.progress,
        questions: &questions,
    };
    let refuse_new_hosts = async {
        loop {
            questions.answer(&questions.next(None).await.detail, CallAnswer::NobodyToAsk);
        }
    };
    let mut runs = Vec::new();
    for hook in &occasion.order.hooks {
        runs.push(Box::pin(run_one(hook, occasion, &shell, context)));
    }
    let hear_all = async {
        let mut replies = Replies::new(occasion.order.event, occasion.call);
        let mut runs = stream::iter(runs).buffered(AT_ONCE_MAX);
        for hook in &occasion.order.hooks {
            for (view, exit) in runs.next().await.unwrap_or_default() {
                replies.hear(hook, view, exit);
            }
        }
        replies.finish()
    };
    let answer = meanwhile(hear_all, refuse_new_hosts).await;
    Ok(ToolResult { hooks: Some(answer.into()), ..ToolResult::success("") })
}

/// The files of a patch come one after another, and together have the hook's time.
async fn run_one(hook: &EventHook, occasion: &Occasion<'_>, shell: &Shell<'_>, context: &Context) -> Vec<(View, Exit)> {
    let own = Path::new(&context.grant.profile.directory);
    let directory = own.ancestors().nth(hook.project_depth.unwrap_or(0)).unwrap_or(own);
    // A project's hook runs the project's scripts, which a sandboxed command can change.
    let confinement = if hook.project_depth.is_some() { context.confinement() } else { Confinement::Outside };
    let views = occasion.views(hook);
    let began = Instant::now();
    let mut exits = Vec::new();
    for &view in &views {
        if !exits.is_empty() && began.elapsed() >= hook.timeout {
            let how = format!("did not see every file of the patch within its `timeout` of {}", span(hook.timeout));
            exits.push((view, Exit::Failed(how)));
            break;
        }
        let input = occasion.input(hook, view);
        let run = HookRun { command: &hook.command, directory, input: &input, timeout: hook.timeout, confinement };
        let mut exit = shell.run_hook(run).await.unwrap_or_else(not_started);
        if views.len() > 1 {
            exit.shorten();
        }
        exits.push((view, exit));
        if context.halt.is_raised() {
            break;
        }
    }
    exits
}

fn not_started(error: ToolError) -> Exit {
    match error {
        ToolError::InterruptedBeforeRun => Exit::Failed("was interrupted".into()),
        error => Exit::NotStarted(error.to_string()),
    }
}
