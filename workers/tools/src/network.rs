//! All that passes between a sandboxed command and the network.
//!
//! - `pass` is what one command, job or MCP server holds. It says whose rules decide, and whom to ask.
//! - `proxy` serves one connection to the workspace's proxy, with `http` for the protocol and `dial` for the way out.
//! - `rules` says which hosts are allowed, `questions` asks the user about the rest, and `refusal` says why not.
//! - `services` brings the user's own services in, and `servers` shows the sandbox's servers to the user.
//! - `pump` moves the bytes, on the one thread of `engine`.
//!
//! Invariant: no connection leaves, and no name is looked up, until a pass's rules or its user have allowed it.

mod dial;
mod engine;
pub(crate) mod http;
mod notes;
mod pass;
mod platform;
mod proxy;
mod pump;
mod questions;
mod refusal;
mod rules;
mod servers;
mod services;
mod variables;

pub(crate) use engine::DESCRIPTORS_MAX;
pub(crate) use pass::Pass;
pub(crate) use questions::Questions;
pub(crate) use rules::HostRules;

use engine::{Engine, Listening, Tally};
use host::Home;
use mailbox::Share;
use pass::Holder;
use proto::Grant;
use sandbox::Loopback;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One workspace's way to the network. It listens for as long as this, or one of its passes, is held.
#[derive(Clone)]
pub(crate) struct Network {
    site: Arc<Site>,
    _listeners: Arc<Listeners>,
}

/// What the connections of one workspace share.
struct Site {
    home: Home,
    directory: String,
    engine: &'static Engine,
    loopback: Arc<Loopback>,
    proxy_port: u16,
    connections: Tally,
    /// The limits on commands, jobs and MCP servers bound these.
    holders: Mutex<Vec<Arc<Holder>>>,
    /// The user's services that can be reached inside, by port.
    services: Mutex<BTreeMap<u16, Listening>>,
    servers: servers::Search,
}

/// Dropping this closes all that listens for the workspace.
struct Listeners {
    site: Arc<Site>,
    _proxy: Listening,
}

impl Drop for Listeners {
    fn drop(&mut self) {
        lock(&self.site.services).clear();
    }
}

impl Network {
    /// Starts the proxy of the workspace in `directory`. This blocks.
    pub(crate) fn open(home: &Home, directory: &str, loopback: Arc<Loopback>) -> io::Result<Self> {
        let listener = loopback.listen(0)?;
        let site = Arc::new(Site {
            home: home.clone(),
            directory: directory.into(),
            engine: Engine::get()?,
            proxy_port: listener.local_addr()?.port(),
            loopback,
            connections: Tally::new(directory),
            holders: Mutex::default(),
            services: Mutex::default(),
            servers: servers::Search::default(),
        });
        let proxy = site.listen(listener, proxy::serve)?;
        Ok(Self { _listeners: Arc::new(Listeners { site: site.clone(), _proxy: proxy }), site })
    }

    /// A pass for a program that is about to start. With no `questions` it has no call in which to ask the user.
    pub(crate) async fn admit(&self, grant: Arc<Grant>, questions: Option<Questions>) -> io::Result<Pass> {
        let pass = Pass::new(self.clone(), grant, questions)?;
        services::open(&self.site, pass.holder()).await;
        Ok(pass)
    }
}

impl Site {
    fn holders(&self) -> Vec<Arc<Holder>> {
        lock(&self.holders).clone()
    }

    /// Whether it is skein, and no command, that listens at this port inside.
    fn is_own_port(&self, port: u16) -> bool {
        port == self.proxy_port || lock(&self.services).contains_key(&port)
    }

    /// The holder that is alone in a loopback which nobody else can enter.
    fn sole_holder(&self) -> Option<Arc<Holder>> {
        match &lock(&self.holders)[..] {
            [holder] if self.loopback.is_private() => Some(holder.clone()),
            _ => None,
        }
    }

    /// Whose process is at the other end of a connection that came with no pass.
    async fn holder_of(&self, client: &tokio::net::TcpStream) -> Option<Arc<Holder>> {
        if let Some(holder) = self.sole_holder() {
            return Some(holder);
        }
        let ends: (SocketAddr, SocketAddr) = (client.peer_addr().ok()?, client.local_addr().ok()?);
        let holders = self.holders();
        let find = move || holders.into_iter().find(|holder| holder.sockets().iter().any(|socket| socket.joins(ends)));
        self.engine.run_blocking(find).await
    }

    async fn take_place(&self) -> Share {
        self.engine.connections.take(&self.directory, 1).await
    }
}

/// What these locks guard is valid after every step, so a panic need not spread through them.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
