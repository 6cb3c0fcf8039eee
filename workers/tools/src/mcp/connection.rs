//! The handshake with an MCP server, and skein's answers to its requests.

use super::inbox::Inbox;
use super::state::briefly;
use proto::Grant;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, Implementation, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{RequestContext, RoleClient, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientCacheConfig, ClientHandler, ClientLifecycleMode, ClientServiceExt, ErrorData};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// How long the library waits for an answer to `server/discover` before it sends `initialize`.
pub(super) const DISCOVER_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handshake {
    /// The server is asked which versions it has. If it does not know that request, it is sent `initialize`.
    Negotiate,
    /// This is for an older server that exits, or answers with nonsense, when it is first sent anything else.
    Initialize,
}

pub(super) struct Connection {
    pub(super) name: String,
    pub(super) service: RunningService<RoleClient, Handler>,
    pub(super) inbox: Inbox,
    grant: Arc<Grant>,
}

impl Connection {
    pub(super) async fn open(
        name: &str,
        grant: &Arc<Grant>,
        handshake: Handshake,
        transport: impl Transport<RoleClient> + 'static,
        inbox: &Inbox,
    ) -> Result<Self, String> {
        let lifecycle = match handshake {
            Handshake::Negotiate => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
            Handshake::Initialize => ClientLifecycleMode::Initialize,
        };
        let handler = Handler { directory: grant.profile.directory.clone(), inbox: inbox.clone() };
        let service = handler.serve_with_lifecycle(transport, lifecycle).await.map_err(briefly)?;
        // The library would keep copies of lists and of resources.
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { name: name.into(), service, inbox: inbox.clone(), grant: grant.clone() })
    }

    /// Whether a call of a tool with this name comes to this server.
    pub(super) fn owns(&self, tool: &str) -> bool {
        self.grant.server_of(tool).is_some_and(|server| server.name == self.name)
            && toolspec::names().all(|built_in| built_in != tool)
    }

    /// From 2026-07-28 on, a server tells of changes to its lists only while it is asked to. This never returns.
    pub(super) async fn listen<T>(&self) -> T {
        let peer = self.service.peer();
        let mut _subscription = None;
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize()) {
            let mut filter = SubscriptionFilter::default();
            filter.tools_list_changed = Some(true);
            filter.prompts_list_changed = Some(true);
            // A server that refuses has no changes to tell of.
            _subscription = peer.listen(filter).await.ok();
        }
        std::future::pending().await
    }
}

/// Ends a connection when it is dropped, though calls may still hold that.
pub(super) struct Closer(pub(super) Arc<Connection>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.service.cancellation_token().cancel();
    }
}

pub(super) struct Handler {
    directory: String,
    inbox: Inbox,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = json!({ "roots": {}, "elicitation": { "form": {}, "url": {} } });
        let capabilities: ClientCapabilities = serde_json::from_value(capabilities).expect("these are the protocol's");
        let mut config = ClientConfig::new(capabilities, Implementation::new("skein", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    #[expect(deprecated, reason = "servers still ask for roots, though the newest protocol means to drop them")]
    async fn list_roots(&self, _: RequestContext<RoleClient>) -> Result<rmcp::model::ListRootsResult, ErrorData> {
        let root = reqwest::Url::from_file_path(&self.directory).map(rmcp::model::Root::new);
        Ok(rmcp::model::ListRootsResult::new(root.into_iter().collect()))
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(self.inbox.elicit(request).await)
    }
}
