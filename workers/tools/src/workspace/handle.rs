//! What a call holds of its workspace.

use super::actor::{self, InUse, Input, WorkspaceActor};
use super::locks::{LockedFiles, Locks, Scope};
use crate::exec::{BackgroundJob, Enclosure};
use crate::lsp::LanguageServers;
use crate::mcp::{Server, ServerRequest, ServerSlots, Servers, Start};
use crate::queues::Requester;
use domain::setup::McpServer;
use domain::{SessionId, Weigh};
use host::Home;
use mailbox::{Address, Context, Spec};
use proto::Grant;
use proto::status::WorkerStatus;
use std::sync::Arc;
use tree::directories::Panicked;

/// The workspace stays for as long as a call holds one of these.
#[derive(Clone)]
pub(crate) struct Workspace {
    actor: Address<Input>,
    locks: Arc<Locks>,
    enclosure: Enclosure,
    language_servers: LanguageServers,
    in_use: InUse,
}

impl Workspace {
    pub(super) fn start<M: Weigh + Send + 'static>(
        home: &Home,
        directory: &str,
        server_slots: ServerSlots,
        parent: &Context<M>,
    ) -> Self {
        let spec = Spec { name: "workspace", session: None, limits: actor::LIMITS };
        let enclosure = Enclosure::default();
        let servers = Servers::new(home.clone(), server_slots, enclosure.clone());
        Self {
            actor: parent.start_child(spec, |_| WorkspaceActor::new(directory, servers)),
            locks: Arc::new(Locks::new(directory)),
            enclosure,
            language_servers: LanguageServers::default(),
            in_use: InUse::default(),
        }
    }

    /// Whether nothing else uses the workspace: no call, no request, no background job and no server.
    pub(super) fn is_only_handle(&self) -> bool {
        Arc::strong_count(&self.in_use) == 1
    }

    pub(super) fn stop(&self) {
        // This is all that uses the control lane, so there is room.
        let _ = self.actor.control(Input::Stop);
    }

    pub(crate) fn enclosure(&self) -> &Enclosure {
        &self.enclosure
    }

    pub(crate) fn language_servers(&self) -> &LanguageServers {
        &self.language_servers
    }

    /// The workspace stays for as long as this is held.
    pub(crate) fn hold(&self) -> Arc<()> {
        self.in_use.clone()
    }

    /// Waits for the lock, in the order of asking. Safe to cancel.
    pub(crate) async fn lock_files(&self, requester: &Requester) -> LockedFiles {
        self.locks.lock_files(requester).await
    }

    /// Runs blocking work on the snapshots, once it has `scope` to itself. If this is cancelled, begun work goes on.
    pub(crate) async fn snapshot<T: Send + 'static>(
        &self,
        requester: &Requester,
        scope: Scope,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Panicked> {
        // A successor of this workspace would have other locks, so it stays until the work is done.
        let in_use = self.in_use.clone();
        let work_in_use = move || {
            let _in_use = in_use;
            work()
        };
        Box::pin(self.locks.snapshot(requester, scope, work_in_use)).await
    }

    /// Takes over what a session's command left running.
    pub(crate) async fn adopt(&self, job: BackgroundJob) {
        let _ = self.actor.send(Input::Adopt(Box::new(job), self.in_use.clone())).await;
    }

    /// A session's own MCP server.
    pub(crate) async fn server(
        &self,
        session: &SessionId,
        grant: &Arc<Grant>,
        settings: &McpServer,
        start: Start,
    ) -> Server {
        let request =
            ServerRequest { session: session.clone(), grant: grant.clone(), settings: settings.clone(), start };
        let server = self.actor.ask(|reply| Input::Server(Box::new(request), self.in_use.clone(), reply)).await;
        server.unwrap_or_else(|_| Server::not_started(settings, "could not be started (tools is exiting)".into()))
    }

    pub(crate) async fn server_status(&self) -> Vec<WorkerStatus> {
        let mut all = self.actor.ask(Input::ServerStatus).await.unwrap_or_default();
        all.extend(self.language_servers.status());
        all
    }

    /// `name` is as in `skein ps`.
    pub(crate) async fn end_servers(&self, name: String) {
        match name.strip_prefix("mcp:") {
            Some(server) => _ = self.actor.send(Input::EndServers(server.into())).await,
            None => self.language_servers.end(&name),
        }
    }

    /// The sessions that have an MCP server here.
    pub(crate) async fn server_owners(&self) -> Vec<SessionId> {
        self.actor.ask(Input::ServerOwners).await.unwrap_or_default()
    }

    /// Ends a session's MCP servers.
    pub(crate) async fn release(&self, session: SessionId) {
        let _ = self.actor.send(Input::Release(session)).await;
    }
}
