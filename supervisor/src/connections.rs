//! The supervisor's own connections: a question from a command, or what `skein start` or `skein serve` lends.

use crate::child::Terminal;
use crate::tree::Input;
use mailbox::{Address, Connection, Lane, Limits, WireError, queue};
use proto::admin::{Reply, Request};
use proto::front::{FromFront, Leave};
use std::sync::Arc;

/// A client is told one thing, once.
const FAREWELL_LIMITS: Limits = Limits { count: 1, bytes: 16 << 10 };

/// `_open` keeps the process from exiting until this connection has had its answer.
pub(crate) async fn serve(
    connection: Connection,
    supervisor: Address<Input>,
    _open: Option<Arc<()>>,
) -> Result<(), WireError> {
    if connection.lane() != Lane::Admin {
        return borrow(connection, supervisor).await;
    }
    let (mut inbound, mut outbound) = connection.split::<Request, Reply>();
    let reply = match inbound.recv().await {
        Ok(request) => {
            let own = mailbox::vitals().await;
            supervisor.ask(|reply| Input::Request(request, own.into(), reply)).await.unwrap_or(Reply::Leaving)
        }
        Err(error) => return outbound.send(Reply::Failed(error.to_string())).await.and(Err(error)),
    };
    outbound.send(reply).await
}

async fn borrow(connection: Connection, supervisor: Address<Input>) -> Result<(), WireError> {
    let (descriptors, client_pid) = (Arc::new(connection.receive_descriptors().await?), connection.peer_pid());
    let (mut inbound, outbound) = connection.split::<FromFront, Leave>();
    let (farewell, farewells) = queue("to a client", FAREWELL_LIMITS);
    let started = match inbound.recv().await? {
        FromFront::Attach { attachment, before, orphaned } => {
            let terminal = Terminal {
                attachment: *attachment,
                descriptors,
                before,
                client_pid,
                farewell,
                leave: None,
                abandoned: false,
            };
            supervisor.ask(|reply| Input::Attach { terminal: terminal.into(), orphaned, reply }).await
        }
        FromFront::Serve(serving) => {
            supervisor
                .ask(|reply| {
                    Input::Serve(crate::child::Port { serving: *serving, descriptors, farewell }.into(), reply)
                })
                .await
        }
        _ => return Err(WireError::Garbled("expected a terminal or a socket".into())),
    };
    let Ok(id) = started else { return Ok(()) };
    let read = async {
        while let Ok(message) = inbound.recv().await {
            let _ = supervisor.send(Input::Front(id, Some(message))).await;
        }
        let _ = supervisor.send(Input::Front(id, None)).await;
    };
    tokio::select! {
        () = read => Ok(()),
        written = outbound.drain(farewells) => written,
    }
}
