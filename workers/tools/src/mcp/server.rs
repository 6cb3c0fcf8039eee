//! Using one run of an MCP server.

use super::catalog::{Action, Catalog, NotListed};
use super::connection::Connection;
use super::form::Interview;
use super::inbox::Listener;
use super::renamed::{self, Withheld};
use super::state::{Report, Reporter, State, briefly};
use super::{content, prompts, resources};
use crate::builtin::Context;
use crate::error::{Result, ToolError};
use crate::waiting::Waiting;
use domain::setup::McpServer;
use domain::text::{one_line, size, span};
use proto::mcp::PromptCall;
use proto::tools::ToolResult;
use rmcp::model::CallToolRequestParams;
use rmcp::service::ServiceError;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};
use toolspec::McpCall;
use tree::watched::GRACE;

/// Progress holds a call's timeout off until the call has taken this many times as long: an hour, by default.
const TIMEOUTS_MAX: u32 = 30;

/// A step waits this long for the new lists of a server that has changed them.
const RELISTING_TIME: Duration = Duration::from_secs(10);

/// A server's error is a message, and a longer one is a stack trace.
const ERROR_BYTES_MAX: usize = 2000;

const FORGOTTEN: &str = "[The server was restarted to make room for others, and has lost any state that it kept.]";

pub(crate) struct Server {
    pub(super) name: String,
    /// It had ended for want of a login, and has just been started with one.
    pub(super) has_new_login: bool,
    timeout: Duration,
    report: Reporter,
}

/// While this exists the server is not put to rest, and one that rests is started again.
struct InCall<'a>(&'a Reporter);

impl<'a> InCall<'a> {
    fn begin(report: &'a Reporter) -> Self {
        report.send_modify(|report| report.calls += 1);
        Self(report)
    }
}

impl Drop for InCall<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|report| {
            report.calls = report.calls.saturating_sub(1);
            if matches!(report.state, State::Running(..)) {
                report.last_called = Some(Instant::now());
            }
        });
    }
}

impl Server {
    pub(super) fn new(settings: &McpServer, report: Reporter) -> Self {
        Self { name: settings.name.clone(), has_new_login: false, timeout: settings.timeout, report }
    }

    pub(crate) fn not_started(settings: &McpServer, why: String) -> Self {
        Self::new(settings, Reporter::new(Report::ended(why)))
    }

    async fn wait_while(&self, holds: impl Fn(&State) -> bool) {
        // This cannot fail, since `self` keeps the channel open.
        let _ = self.report.subscribe().wait_for(|report| !holds(&report.state)).await;
    }

    /// Its state once it has started or failed to, or else after `patience`.
    pub(super) async fn ready(&self, patience: Duration) -> State {
        let _ = timeout(patience, self.wait_while(|state| matches!(state, State::Starting))).await;
        let state = self.report.borrow().state.clone();
        if let State::Running(connection, _) = state
            && connection.inbox.take_change()
        {
            self.list_again(&connection).await;
        }
        self.report.borrow().state.clone()
    }

    /// If this fails, the server keeps the lists that it had.
    async fn list_again(&self, connection: &Arc<Connection>) {
        let why = match timeout(RELISTING_TIME, Box::pin(Catalog::ask(connection))).await {
            Ok(Ok(listed)) => {
                return self.report.send_modify(|report| {
                    if let State::Running(current, catalog) = &mut report.state
                        && Arc::ptr_eq(current, connection)
                    {
                        *catalog = listed.into();
                    }
                });
            }
            Ok(Err(NotListed::Failed(cause))) => cause,
            Ok(Err(NotListed::TooMuch(what))) => format!("it lists {what}"),
            Err(_) => format!("there was no answer in {}", span(RELISTING_TIME)),
        };
        tracing::warn!("the MCP server {} has changed its lists, which could not be read: {why}", self.name);
    }

    pub(super) fn needs_login(&self) -> bool {
        self.report.borrow().needs_login
    }

    /// Why it has ended, if it has or is just doing so.
    async fn why_ended(&self) -> Option<String> {
        let _ = timeout(GRACE, self.wait_while(|state| !matches!(state, State::Ended(_)))).await;
        self.report.borrow().why_ended()
    }

    pub(super) async fn wait_for_slot(&self, lacks_slot: impl Fn(&State) -> bool, waiting: &Waiting) {
        waiting.during(&format!("room to start the MCP server {}", self.name), self.wait_while(lacks_slot)).await;
    }

    /// The caller must be [`InCall`].
    async fn running(&self, waiting: &Waiting) -> Result<(Arc<Connection>, Arc<Catalog>)> {
        let name = &self.name;
        self.wait_for_slot(|state| matches!(state, State::Queued | State::Resting(_)), waiting).await;
        match self.ready(self.timeout).await {
            State::Running(connection, catalog) => Ok((connection, catalog)),
            State::Ended(why) => Err(ToolError::not_run(format!("the server {name} {why}"))),
            State::Queued | State::Starting | State::Resting(_) => {
                Err(ToolError::not_run(format!("the server {name} is still starting")))
            }
        }
    }

    pub(crate) async fn call(self, call: &McpCall, context: &Arc<Context>) -> Result<ToolResult> {
        let _in_call = InCall::begin(&self.report);
        let (connection, catalog) = self.running(&context.requester.waiting).await?;
        let Some(tool) = catalog.tools.iter().find(|tool| tool.name == call.name) else {
            return Err(ToolError::new(format!("There is no tool named `{}`.", call.name)));
        };
        match renamed::withheld(&context.grant, tool) {
            Some(Withheld::AsWished) => return Err(ToolError::not_run("the user's settings deny that tool")),
            Some(Withheld::Missed(warning)) => return Err(ToolError::new(warning)),
            None => {}
        }
        let own_name = if let Action::Call(own_name) = &tool.action { own_name.as_str() } else { "" };
        let mut interview = Interview::new(&self.name, context);
        let listener = connection.inbox.listen(own_name, interview.has_user());
        let asking = async {
            match &tool.action {
                Action::Call(own_name) => {
                    let mut request = CallToolRequestParams::new(own_name.clone());
                    request.arguments = serde_json::from_str(&call.arguments).ok();
                    connection.service.call_tool(request).await
                }
                Action::ListResources => resources::list(&connection, &call.arguments).await,
                Action::ReadResource => resources::read(&connection, &call.arguments).await,
            }
        };
        let answer = tokio::select! {
            biased;
            answer = Box::pin(asking) => answer,
            () = self.attend(listener, &mut interview, context) => return Err(self.timed_out()),
        };
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => return Err(self.explain(error, &connection).await),
        };
        let mut result = content::into_result(answer, context).await;
        result.output += &interview.remarks();
        Ok(self.with_warning(result))
    }

    /// Shows a call's progress, and puts the server's questions to the user. Returns once the call's time is up.
    async fn attend(&self, mut listener: Listener, interview: &mut Interview<'_>, context: &Context) {
        let mut began = Instant::now();
        loop {
            let is_held_off = began.elapsed() < self.timeout.saturating_mul(TIMEOUTS_MAX);
            tokio::select! {
                Ok(()) = listener.progress.changed(), if is_held_off => {
                    let line = listener.progress.borrow_and_update().clone();
                    let bytes = line.len() as u64;
                    context.progress.show(line, bytes);
                }
                Some((request, reply)) = listener.elicitations.recv(), if is_held_off => {
                    let asked = Instant::now();
                    let _ = reply.send(interview.answer(request).await);
                    // The time that the user takes is not the server's.
                    began += asked.elapsed();
                }
                () = sleep(self.timeout) => return,
            }
        }
    }

    /// The text of one of the server's prompts.
    pub(crate) async fn prompt(self, call: &PromptCall, waiting: &Waiting) -> Result<String> {
        let _in_call = InCall::begin(&self.report);
        let fetching = async {
            let (connection, catalog) = self.running(waiting).await?;
            let request = prompts::request(&catalog.prompts, call)?;
            let why = match timeout(self.timeout, Box::pin(connection.service.get_prompt(request))).await {
                Ok(Ok(answer)) => return prompts::text_of(answer),
                Ok(Err(error)) => self.explain(error, &connection).await,
                Err(_) => self.timed_out(),
            };
            Err(ToolError::new(format!("The MCP server {} did not give that prompt: {why}", self.name)))
        };
        waiting.during(&format!("a prompt from the MCP server {}", self.name), fetching).await
    }

    fn timed_out(&self) -> ToolError {
        ToolError::OutcomeUnknown(format!("there was no answer in {} (mcp.{}.timeout)", span(self.timeout), self.name))
    }

    async fn explain(&self, error: ServiceError, connection: &Connection) -> ToolError {
        match (&error, connection.inbox.refusal()) {
            (ServiceError::McpError(error), _) => return ToolError::new(one_line(&error.message, ERROR_BYTES_MAX)),
            (ServiceError::TransportSend(_), Some(refusal)) => {
                return ToolError::not_run(format!("the server {} {refusal}", self.name));
            }
            _ => {}
        }
        ToolError::OutcomeUnknown(match self.why_ended().await {
            Some(why) => format!("the server {why}"),
            // rmcp's own words are advice to a programmer.
            None if error.to_string().contains("max_line_length") => {
                format!("its result was over {}", size(super::meter::MESSAGE_BYTES_MAX as u64))
            }
            None => format!("the server failed ({})", briefly(error)),
        })
    }

    fn with_warning(&self, mut result: ToolResult) -> ToolResult {
        self.report.send_modify(|report| {
            if std::mem::take(&mut report.has_forgotten) {
                result.output += FORGOTTEN;
            }
        });
        result
    }
}
