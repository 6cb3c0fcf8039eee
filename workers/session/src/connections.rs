//! Clients' connections: each is a task that moves frames between a socket and a mailbox.

use crate::actor::Input;
use crate::audience::{Client, ClientId, SUBSCRIBER_LIMITS};
use crate::directory::Order;
use crate::queries::Asker;
use crate::{Arc, Shared};
use mailbox::{Address, Connection, Lane, WireError, queue};
use proto::Grant;
use proto::client::{FromSession, Interrupt, ToSession};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) async fn serve(
    connection: Connection,
    directory: Address<Order>,
    shared: Arc<Shared>,
) -> Result<(), WireError> {
    static CLIENTS: AtomicU64 = AtomicU64::new(0);
    if connection.lane() == Lane::Control {
        let interrupt = connection.split::<Interrupt, ()>().0.recv().await?;
        let _ = directory.control(Order::Interrupt(interrupt));
        return Ok(());
    }
    let (mut inbound, mut outbound) = connection.split::<ToSession, FromSession>();
    let (session, grant) = match inbound.recv().await {
        Ok(ToSession::Open { session, grant }) => (session, grant),
        Ok(ToSession::Watch) => {
            return tokio::select! {
                ended = outbound.retype().drain(shared.watchers.join()) => ended,
                _ = inbound.recv() => Ok(()),
            };
        }
        Ok(_) => return outbound.send(FromSession::Failed { reason: "open a session first".into() }).await,
        Err(error) => return outbound.send(FromSession::Failed { reason: error.to_string() }).await.and(Err(error)),
    };
    let (sender, receiver) = queue(format!("client of {session}"), SUBSCRIBER_LIMITS);
    let actor = match directory.ask(|reply| Order::Find(session.clone(), reply)).await {
        Ok(Some(Ok(actor))) => actor,
        Ok(Some(Err(reason))) => return outbound.send(FromSession::Failed { reason }).await,
        // The client tries again.
        Ok(None) | Err(_) => return Ok(()),
    };

    let id = ClientId(CLIENTS.fetch_add(1, Relaxed));
    let grant: Arc<Grant> = grant.into();
    let _attended = grant.is_attended.then(|| shared.attended.enter(&session));
    if session.0 != proto::history::ERRAND_SESSION {
        shared.sweeps().offer(&grant);
    }
    let mut asker = Asker { shared, directory, client: id, session, grant: grant.clone(), import: None };
    let read = async {
        let mut input = Input::Join(Client { id, grant, queue: sender });
        // The next frame is read only once this one is in the mailbox.
        while actor.send(input).await.is_ok() {
            input = match inbound.recv().await? {
                ToSession::Query(number, query) => Input::Answer(id, number, asker.answer(query).await),
                request => Input::Request(id, request),
            };
        }
        Ok(())
    };
    let ended = tokio::select! {
        ended = read => ended,
        ended = outbound.drain(receiver) => ended,
    };
    let _ = actor.send(Input::Leave(id)).await;
    ended
}
