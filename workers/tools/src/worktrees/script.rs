//! The user's set-up and check, which run in a worktree as the task's own commands would.

use super::{Work, on_files};
use crate::exec::{Confinement, Enclosure, Progress, Script, Shell, Until};
use crate::network::Questions;
use anyhow::Result;
use domain::Worktree;
use domain::text::tail;
use mailbox::meanwhile;
use proto::tools::{CallAnswer, ToolResult};
use std::time::Duration;

/// A slow test suite fits. A check that hangs holds up the repository's other merges for this long.
const RUN_TIME: Duration = Duration::from_secs(3600);

/// The end of the output says what failed. It is kept with the task, and so is written again with each of its events.
const OUTPUT_BYTES_MAX: usize = 4 << 10;

/// Gives the end of the output if the command fails.
pub(super) async fn run(work: &Work<'_>, worktree: &Worktree, command: &str) -> Result<Option<String>> {
    let grant = work.grant_in(&worktree.path);
    let own = grant.clone();
    let program = on_files(&worktree.path, move |_| host::process::shell(&own.loan.env)).await?;
    let questions = Questions::default();
    let shell = Shell {
        program: &program,
        home: work.home,
        session: work.session(),
        owner: work.session(),
        grant: &grant,
        enclosure: &Enclosure::default(),
        commands: work.commands,
        halt: &work.halt,
        progress: &Progress::new(|_, _| {}),
        questions: &questions,
    };
    let script = Script {
        text: command.into(),
        env: vec![("SKEIN_CHECKOUT".into(), worktree.checkout.clone().into())],
        until: Until::Exit(RUN_TIME),
        confinement: if worktree.is_sandboxed { Confinement::Required } else { Confinement::Outside },
    };
    let refuse_new_hosts = async {
        loop {
            questions.answer(&questions.next(None).await.detail, CallAnswer::NobodyToAsk);
        }
    };
    // Whatever the command has left running ends as its job is dropped.
    let (result, _job) = meanwhile(Box::pin(shell.run(script)), refuse_new_hosts).await?;
    let ToolResult { failure, mut output, .. } = result;
    grant.redact(&mut output);
    Ok(failure.map(|_| tail(&output, OUTPUT_BYTES_MAX).trim().into()))
}
