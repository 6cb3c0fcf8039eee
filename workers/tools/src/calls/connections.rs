//! The session server's connections: one for each call, one for each request, and one for each cancel.

use super::feed::Stage;
use super::input::Input;
use super::inspect::inspect;
use super::jobs;
use super::peer::Peer;
use super::requests::Request;
use crate::queues::{Queues, Requester};
use host::Home;
use mailbox::{Address, Connection, Lane, SendError, WireError};
use proto::tools::{CallOrder, FromTools, Inspection, ToTools, ToolControl};
use std::sync::Arc;
use toolspec::Tool;
use toolspec::tools::Bash;
use tree::watched::Spare;

pub(super) async fn serve(
    connection: Connection,
    calls: Address<Input>,
    home: Home,
    queues: Arc<Queues>,
) -> Result<(), WireError> {
    if connection.lane() == Lane::Control {
        let (mut inbound, _) = connection.split::<ToolControl, ()>();
        control(inbound.recv().await?, &calls).await;
        return Ok(());
    }
    let mut peer = Peer::new(connection.split());
    // This is held to the end: a process that has named its incarnation must not exit as idle before the call arrives.
    let Ok(greeting) = calls.ask(Input::Connect).await else { return Ok(()) };
    peer.send(FromTools::Hello(greeting.incarnation.clone())).await?;
    let mut message = peer.recv().await?;
    let mut _spare = None;
    loop {
        // The futures are boxed, so that each of thousands of connections holds memory only for what it is doing.
        match message {
            ToTools::Inspect(order) => {
                let requester = Requester::new(&order.turn.session, &queues);
                let is_command = order.name == Bash::NAME;
                let inspection = peer.attend(&requester.waiting, Box::pin(inspect(&home, order, &requester))).await?;
                let will_run = is_command && matches!(inspection, Inspection::Clear);
                // The answer goes first, so the watcher starts while the session server syncs the call to the disk.
                let answering = Box::pin(peer.exchange(FromTools::Inspected(inspection), &requester));
                let preparing = async { if will_run { Spare::start(&home) } else { None } };
                let (next, spare) = tokio::join!(biased; answering, preparing);
                _spare = spare;
                message = next?;
            }
            ToTools::Run(order) => return follow(order, &mut peer, &calls).await,
            ToTools::Request(grant, asked) => {
                // With no room for the workspace this hangs up, and the session server asks again.
                let entered = calls.ask(|reply| Input::Enter(grant.profile.directory.clone(), reply)).await;
                let workspace = entered.ok().flatten().ok_or(WireError::HungUp)?;
                let request = Request { home: &home, queues: &queues, commands: &greeting.commands, workspace, grant };
                let answer = Box::pin(request.answer(asked, &mut peer)).await?;
                return peer.send(answer).await;
            }
            ToTools::ListJobs => return peer.send(jobs::list(greeting.commands.jobs())).await,
            ToTools::ListCommands => return peer.send(FromTools::Commands(greeting.commands.status())).await,
            ToTools::StopJob(id) => return peer.send(jobs::stop(greeting.commands.jobs(), &id).await).await,
            ToTools::Ack => return Err(WireError::Garbled("expected a call".into())),
        }
    }
}

async fn control(order: ToolControl, calls: &Address<Input>) {
    // More calls can be cancelled at once than the control lane holds. The rest take the slower way, and none is lost.
    if calls.control(Input::Control(order.clone())) == Err(SendError::Full) {
        let _ = calls.send(Input::Control(order)).await;
    }
}

/// Passes on all that is said about a call, until the session server acknowledges its result or hangs up.
async fn follow(order: Box<CallOrder>, peer: &mut Peer, calls: &Address<Input>) -> Result<(), WireError> {
    let key = order.key.clone();
    let feed = calls.ask(|reply| Input::Run(order, reply)).await.map_err(|_| WireError::HungUp)?;
    peer.send(FromTools::Accepted).await?;
    let mut stages = feed.follow();
    let mut asked = None;
    let result = loop {
        let news = async {
            tokio::select! {
                // The change cannot fail, since `feed` keeps the channel open.
                _ = stages.changed() => None,
                question = feed.questions.next(asked.as_ref()) => Some(question),
            }
        };
        if let Some(question) = peer.attend(&feed.requester.waiting, news).await? {
            peer.send(FromTools::Asks(question.clone())).await?;
            asked = Some(question);
            continue;
        }
        let stage = stages.borrow_and_update().clone();
        match stage {
            Stage::Begun => {}
            Stage::Printing { tail, bytes } => peer.send(FromTools::Progress { tail, bytes }).await?,
            Stage::Finished(result) => break result,
        }
    };
    Box::pin(peer.exchange(FromTools::Finished(result), &feed.requester)).await?;
    let _ = calls.send(Input::Ack(key)).await;
    Ok(())
}
