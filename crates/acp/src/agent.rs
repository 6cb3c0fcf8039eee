//! Takes the editor's messages. It answers those about no session, and passes the rest to their session's task.

use crate::rpc::{self, Incoming, RequestId};
use crate::schema::{
    self, AgentCapabilities, AuthenticateResponse, CancelNotification, Implementation, InitializeResponse,
    ListSessionsRequest, ListSessionsResponse, LoadSessionRequest, McpCapabilities, NewSessionRequest,
    PromptCapabilities, PromptRequest, SessionCapabilities, SessionConfigOptionValue, SessionListCapabilities,
    SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use crate::session::{self, Opening, Order};
use crate::{approvals, requests};
use agent_client_protocol_schema::ProtocolVersion;
use anyhow::{Context, Result, anyhow, ensure};
use domain::SessionId;
use host::Home;
use journal::Reader;
use mailbox::{Limits, Sender};
use profile::{GrantRequest, SessionChoice};
use serde::Serialize;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::task::LocalSet;
use tree::Lifetime;

/// As many as can work at once. Past it the oldest that is idle is let go, and can be loaded again.
const SESSIONS_MAX: usize = 256;

/// Each session has two connections at most, and the journal's three files.
const DESCRIPTORS_MAX: u64 = 8 * SESSIONS_MAX as u64;

/// When a session has this many orders waiting, no more are read from the editor until there is room.
const ORDER_LIMITS: Limits = Limits { count: 16, bytes: 2 * rpc::LINE_BYTES_MAX as u32 };

pub struct Options {
    /// The terms of every session. The editor names the directory and the session.
    pub terms: GrantRequest,
    /// Tells the user something that the protocol has no place for.
    pub warn: fn(&str),
}

/// Serves an editor until stdin closes. Turns go on in the tree after that.
pub async fn serve(home: &Home, options: Options) -> Result<()> {
    host::process::allow_descriptors(DESCRIPTORS_MAX);
    let agent = Agent { home, options, sessions: Vec::new() };
    LocalSet::new().run_until(agent.run()).await
}

struct Agent<'a> {
    home: &'a Home,
    options: Options,
    /// The sessions that are open, oldest first.
    sessions: Vec<OpenSession>,
}

struct OpenSession {
    id: SessionId,
    orders: Sender<Order>,
    /// Each prompt holds a clone until it has been answered.
    prompts: Arc<()>,
}

impl Agent<'_> {
    async fn run(mut self) -> Result<()> {
        let mut lines = rpc::read_stdin()?;
        while let Some(line) = lines.recv().await {
            match line.parse() {
                Ok(Incoming::Call { id, method, parameters }) => {
                    let outcome = self.call(id.as_ref(), &method, parameters).await;
                    if let (Err(error), Some(id)) = (outcome, id) {
                        rpc::fail(&id, error);
                    }
                }
                Ok(Incoming::Response { id, result }) => self.pass_answer(id, result).await,
                Err(error) => rpc::fail(&RequestId::default(), error),
            }
        }
        Ok(())
    }

    /// If this succeeds, the request has been answered, or a session's task will answer it.
    async fn call(&mut self, id: Option<&RequestId>, method: &str, parameters: Value) -> Result<(), rpc::Error> {
        let request = id.cloned().unwrap_or_default();
        match method {
            "initialize" => answer(id, capabilities()),
            "authenticate" => answer(id, AuthenticateResponse::new()),
            "session/list" => answer(id, list_sessions(self.home, requests::parse(parameters)?)?),
            "session/new" => {
                let NewSessionRequest { cwd, mcp_servers, .. } = requests::parse(parameters)?;
                self.open(request, SessionChoice::New, cwd, mcp_servers).await?;
            }
            "session/load" => {
                let LoadSessionRequest { session_id, cwd, mcp_servers, .. } = requests::parse(parameters)?;
                // An editor goes on calling the session what it has called it here, so only a whole id will do.
                let (_, session) = profile::find_session(self.home, &session_id.0)?;
                self.open(request, SessionChoice::Named(session.id), cwd, mcp_servers).await?;
            }
            "session/cancel" => {
                let CancelNotification { session_id, .. } = requests::parse(parameters)?;
                self.pass(&session_id.0, Order::Cancel).await?;
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = requests::parse(parameters)?;
                self.pass(&session_id.0, Order::SetMode { request, name: mode_id.to_string() }).await?;
            }
            "session/set_config_option" => {
                let SetSessionConfigOptionRequest { session_id, config_id, value, .. } = requests::parse(parameters)?;
                let SessionConfigOptionValue::ValueId { value } = value else {
                    return Err(rpc::Error::bad_parameters("give `value` as the id of one of the option's choices"));
                };
                let order = Order::SetOption { request, option: config_id.to_string(), value: value.to_string() };
                self.pass(&session_id.0, order).await?;
            }
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = requests::parse(parameters)?;
                let pending = self.find(&session_id.0)?.prompts.clone();
                let text = requests::prompt_text(prompt, self.home)?;
                self.pass(&session_id.0, Order::Prompt { request, text, pending }).await?;
            }
            _ => return Err(rpc::Error::no_method(method)),
        }
        Ok(())
    }

    fn find(&self, session: &str) -> Result<&OpenSession, rpc::Error> {
        let found = self.sessions.iter().find(|open| open.id.0 == session);
        found.ok_or_else(|| rpc::Error::bad_parameters("that session is not open; load it first"))
    }

    /// This waits for room, since an answer or a cancel that was dropped would leave the turn waiting for ever.
    async fn pass(&self, session: &str, order: Order) -> Result<(), rpc::Error> {
        let open = self.find(session)?;
        open.orders.send(order).await.map_err(|error| anyhow!("the session cannot take that now: {error}").into())
    }

    async fn pass_answer(&self, request: String, result: Value) {
        let Some(session) = approvals::session_of(&request) else { return };
        let order = Order::Answer { request: request.clone(), verdict: approvals::verdict(result) };
        // A response gets no response. If its session has been let go, loading that asks again.
        let _ = self.pass(session, order).await;
    }

    async fn open(
        &mut self,
        request: RequestId,
        session: SessionChoice,
        directory: PathBuf,
        servers: Vec<schema::McpServer>,
    ) -> Result<()> {
        let servers = servers.into_iter().map(requests::server).collect::<Result<_>>()?;
        let terms = GrantRequest { directory: Some(directory), session, ..self.options.terms.clone() };
        let prepared = profile::prepare(self.home, &terms).await?;
        ensure!(!prepared.has_no_model, "{}", config::no_model_help(self.home).join("\n"));
        for warning in &prepared.config.warnings {
            (self.options.warn)(warning);
        }
        if let Some(untrusted) = &prepared.config.untrusted {
            (self.options.warn)(&format!("some of {} waits for `skein trust`", untrusted.path.display()));
        }
        tree::join(self.home, Lifetime::WhileUsed, self.options.warn).await?;

        let id = prepared.session_or_new();
        self.make_room_for(&id)?;
        let (sender, orders) = mailbox::queue("orders", ORDER_LIMITS);
        self.sessions.push(OpenSession { id: id.clone(), orders: sender, prompts: Arc::default() });
        tokio::task::spawn_local(session::run(self.home.clone(), Opening { request, id, prepared, servers }, orders));
        Ok(())
    }

    /// Lets go of an earlier opening of this session, or else of the oldest idle session if there are too many.
    fn make_room_for(&mut self, id: &SessionId) -> Result<()> {
        let index = match self.sessions.iter().position(|open| open.id == *id) {
            Some(index) => index,
            None if self.sessions.len() < SESSIONS_MAX => return Ok(()),
            None => {
                let idle = self.sessions.iter().position(|open| Arc::strong_count(&open.prompts) == 1);
                idle.with_context(|| format!("{SESSIONS_MAX} sessions have a turn already; wait for one to end"))?
            }
        };
        self.sessions.remove(index).orders.finish();
        Ok(())
    }
}

/// A notification has no id, and gets no answer.
fn answer(id: Option<&RequestId>, result: impl Serialize) {
    if let Some(id) = id {
        rpc::respond(id, result);
    }
}

/// The answer to `initialize`, which is the same for every editor.
fn capabilities() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(Implementation::new("skein", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(capabilities)
}

/// Lists one page. The cursor is the last session of the page before.
fn list_sessions(
    home: &Home,
    ListSessionsRequest { cwd, cursor, .. }: ListSessionsRequest,
) -> Result<ListSessionsResponse> {
    let mut listed = ListSessionsResponse::new(Vec::new());
    let Some(reader) = Reader::open(home.data())? else { return Ok(listed) };
    let after = match cursor.as_deref() {
        Some(id) => Some(reader.session(&id.into())?.context("that cursor is stale; list again")?),
        None => None,
    };
    let page = reader.sessions(after.as_ref())?;
    if let Some(last) = page.last()
        && !reader.sessions(Some(last))?.is_empty()
    {
        listed.next_cursor = Some(last.id.0.clone());
    }
    // A session has its directory's real path. One that is gone can still be named as it is stored.
    let real = cwd.clone().map(|cwd| profile::project_directory(Some(cwd.clone())).map_or(cwd, PathBuf::from));
    for info in page {
        let directory = PathBuf::from(info.directory);
        if info.parent.is_none() && real.as_ref().is_none_or(|real| *real == directory) {
            // The editor knows its project by the path that it gave.
            let session = schema::SessionInfo::new(info.id.0, cwd.clone().unwrap_or(directory));
            listed.sessions.push(session.title(info.title).updated_at(host::timestamp(info.updated_ms)));
        }
    }
    Ok(listed)
}
