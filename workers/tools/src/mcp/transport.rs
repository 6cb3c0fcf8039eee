//! The library's transports, with a [`Meter`] on what comes through them.

use super::inbox::Inbox;
use super::meter::{Framing, Meter, Scanner};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, ReadBuf};

/// The library starts a task for every message, and has no limit on those. So notifications are dealt with here.
pub(super) struct Metered<T> {
    pub(super) transport: T,
    pub(super) meter: Meter,
    pub(super) inbox: Inbox,
}

/// The library drops its transport when the connection ends, whatever the cause.
impl<T> Drop for Metered<T> {
    fn drop(&mut self) {
        self.inbox.note_hang_up();
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Metered<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let meter = self.meter.clone();
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        if let JsonRpcMessage::Request(ours) = &message {
            meter.count_our_request();
            if let ClientRequest::CallToolRequest(call) = &ours.request
                && let Some(token) = ours.request.get_meta().get_progress_token()
            {
                self.inbox.note_token(&call.params.name, token);
            }
        }
        let sending = self.transport.send(message);
        async move {
            let sent = sending.await;
            if is_answer {
                meter.count_our_answer();
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // One read may bring hundreds of messages, and every session's calls run on this thread.
            tokio::task::yield_now().await;
            let message = self.transport.receive().await?;
            match &message {
                JsonRpcMessage::Notification(news) => match &news.notification {
                    ServerNotification::ProgressNotification(progress) => self.inbox.take_progress(&progress.params),
                    ServerNotification::ToolListChangedNotification(_)
                    | ServerNotification::PromptListChangedNotification(_) => self.inbox.note_change(),
                    // The library waits for one of these. It gets no answer, so a flood of them ends the server.
                    ServerNotification::SubscriptionsAcknowledgedNotification(_) => {
                        return self.meter.count_its_request().ok().map(|()| message);
                    }
                    _ => {}
                },
                JsonRpcMessage::Request(_) => return self.meter.count_its_request().ok().map(|()| message),
                _ => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

/// A server's stdout.
pub(super) struct MeteredLines<R> {
    reader: R,
    scanner: Scanner,
}

impl<R> MeteredLines<R> {
    pub(super) fn new(reader: R, meter: &Meter) -> Self {
        Self { reader, scanner: Scanner::new(meter, Framing::Lines) }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for MeteredLines<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        let scanned = self.scanner.scan(&buffer.filled()[before..]);
        if scanned.is_err() {
            buffer.set_filled(before);
        }
        Poll::Ready(scanned.map_err(io::Error::other))
    }
}
