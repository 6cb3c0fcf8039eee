//! The address on loopback that the browser comes back to.

use reqwest::Url;
use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const PATH: &str = "/auth/callback";

/// A browser opens a few connections that it never uses.
const CONNECTIONS_MAX: usize = 16;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

/// A browser also sends the cookies of every other server that has been on loopback.
const HEAD_BYTES_MAX: u64 = 64 << 10;

/// The query that an issuer has sent the browser back with.
pub struct Callback(pub(crate) BTreeMap<String, String>);

impl Callback {
    /// `None` unless `address` answers the attempt that has this `state`.
    fn parse(address: &str, state: &str) -> Option<Self> {
        let url = Url::parse(address).ok().filter(|url| url.path() == PATH)?;
        let query: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
        (query.get("state")? == state).then_some(Self(query))
    }
}

/// Where the browser of one attempt to sign in comes back to.
pub struct Redirect {
    socket: TcpListener,
    pub(crate) address: String,
    /// An answer to this attempt repeats this secret.
    pub(crate) state: String,
}

impl Redirect {
    /// With a `port` of 0, any that is free is taken.
    pub(crate) async fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { address: format!("http://{}{PATH}", socket.local_addr()?), state: host::new_secret()?, socket })
    }

    /// Takes the address that a browser on another machine was sent to. `None` if it is not this attempt's.
    pub fn pasted(&self, address: &str) -> Option<Callback> {
        Callback::parse(address.trim(), &self.state)
    }

    /// Waits for a browser on this machine. Any other request is turned away, and does not end the wait.
    pub async fn browser_returns(&self) -> io::Result<Callback> {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.socket.accept(), if connections.len() < CONNECTIONS_MAX => {
                    connections.spawn(tokio::time::timeout(CONNECTION_TIME, answer(accepted?.0, self.state.clone())));
                }
                Some(answered) = connections.join_next() => {
                    if let Ok(Ok(Some(callback))) = answered {
                        return Ok(callback);
                    }
                }
            }
        }
    }
}

async fn answer(mut stream: TcpStream, state: String) -> Option<Callback> {
    let mut lines = BufReader::new((&mut stream).take(HEAD_BYTES_MAX)).lines();
    let request_line = lines.next_line().await.ok()??;
    // Closing with the headers unread would reset the connection.
    while !lines.next_line().await.ok()??.is_empty() {}
    let target = request_line.strip_prefix("GET ")?.split(' ').next()?;
    let callback = Callback::parse(&format!("http://127.0.0.1{target}"), &state);
    let (status, text) = match callback {
        Some(_) => ("200 OK", "You can close this tab, and go back to skein."),
        None => ("404 Not Found", "This is not the sign-in that skein is waiting for."),
    };
    let headers = "content-type: text/plain\r\ncache-control: no-store\r\nconnection: close";
    let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}\n").as_bytes()).await;
    callback
}
