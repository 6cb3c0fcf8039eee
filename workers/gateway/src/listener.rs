//! Accepting connections, and bounding what each may cost.

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mailbox::Gauge;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Sleep;

/// Twice the subscribers. Any more are refused at once.
pub(crate) const CONNECTIONS_MAX: usize = 512;
/// For a request's head, and for output that is waiting. hyper's own is 400 KB, for each stalled client.
const BUFFER_BYTES: usize = 16 << 10;
/// A client that has sent no request, or has taken no byte, for this long has gone.
const PATIENCE: Duration = Duration::from_secs(30);
const BUSY: &str = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n\
                    {\"name\":\"ServiceUnavailableError\",\"data\":{\"message\":\"there are too many connections; close some\"}}";

struct Socket {
    stream: TcpStream,
    stalled: Option<Pin<Box<Sleep>>>,
    /// Counted for as long as the socket lives, which for a WebSocket is longer than its task.
    _place: Arc<()>,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let deadline = self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(PATIENCE)));
        deadline.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

pub(crate) async fn serve(listener: TcpListener, router: Router) {
    let (places, gauge, owner) = (
        Arc::new(()),
        Gauge::new("connections", CONNECTIONS_MAX, "connections"),
        host::heap::Owner::new("connections", None),
    );
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER_BYTES);
    loop {
        gauge.set(Arc::strong_count(&places) - 1);
        match tokio::time::timeout(Duration::from_secs(5), listener.accept()).await {
            Ok(Ok((stream, _))) if Arc::strong_count(&places) > CONNECTIONS_MAX => {
                let _ = stream.into_std().and_then(|mut stream| io::Write::write_all(&mut stream, BUSY.as_bytes()));
            }
            Ok(Ok((stream, _))) => {
                let _ = stream.set_nodelay(true);
                let socket = TokioIo::new(Socket { stream, stalled: None, _place: places.clone() });
                tokio::spawn(
                    owner
                        .drive(http.serve_connection(socket, TowerToHyperService::new(router.clone())).with_upgrades()),
                );
            }
            // Out of descriptors, most likely: do not spin.
            Ok(Err(_)) => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(_) => {}
        }
    }
}
