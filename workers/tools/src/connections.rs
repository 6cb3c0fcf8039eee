//! The session server's connections: one for each call, and one for each cancel.

use crate::calls::Input;
use mailbox::{Address, Connection, Lane, Limits, WireError, queue};
use proto::ToolFailure;
use proto::tools::{FromTools, Inspection, ToTools, ToolControl, ToolResult};

/// Progress coalesces, so a call has at most an acceptance, one progress report and its result waiting.
const LIMITS: Limits = Limits { count: 4, bytes: 2 * mailbox::FRAME_BYTES_MAX as u32 };

pub(crate) async fn serve(connection: Connection, calls: Address<Input>) -> Result<(), WireError> {
    if connection.lane() == Lane::Control {
        let order = connection.split::<ToolControl, ()>().0.recv().await?;
        let _ = calls.control(Input::Control(order));
        return Ok(());
    }
    let (mut inbound, mut outbound) = connection.split::<ToTools, FromTools>();
    // Held to the end: a process that has named its incarnation must not exit as idle before the job arrives.
    let Ok((incarnation, _connected)) = calls.ask(Input::Connect).await else { return Ok(()) };
    outbound.send(FromTools::Hello(incarnation)).await?;
    let job = loop {
        match inbound.recv().await? {
            ToTools::Run(job) => break job,
            ToTools::Inspect(job) => {
                let found = tokio::task::spawn_blocking(move || crate::inspect::inspect(&job)).await;
                let panicked = |_| {
                    Inspection::Refused(ToolResult::failed(ToolFailure::Error, "Nothing was run: the tool panicked."))
                };
                outbound.send(FromTools::Inspected(found.unwrap_or_else(panicked))).await?;
            }
            ToTools::Ack => return Err(WireError::Garbled("expected a job".into())),
        }
    };

    let (key, (sender, receiver)) = (job.key.clone(), queue(format!("call of {}", job.key.session), LIMITS));
    let _ = calls.send(Input::Run(job, sender)).await;
    tokio::select! {
        biased;
        ack = inbound.recv() => drop(calls.send(ack.map(|_| Input::Ack(key))?).await),
        written = outbound.drain(receiver) => written?,
    }
    Ok(())
}
