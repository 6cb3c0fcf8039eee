//! What each tool does. Its arguments, its schema and what it needs permission for are in the `toolspec` crate.
//!
//! The modules here are declared from that crate's list, so a listed tool that has no [`Builtin`] does not compile.

mod context;

pub use apply_patch::patched;
pub(crate) use context::Context;

use crate::error::{Result, ToolError};
use crate::files::Place;
use crate::mcp::Start;
use proto::tools::ToolResult;
use std::sync::Arc;
use toolspec::{McpCall, Tool, ToolCall};

trait Builtin: Tool {
    /// Runs a call that has been allowed. If its tool may change files, a snapshot has been taken.
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult>;

    /// What the user is shown when a rule asks about the call, or `None` if there is nothing to approve. An error
    /// means that the call would fail. This may block, and changes nothing.
    fn preview(&self, _place: &Place<'_>) -> Result<Option<String>> {
        Ok(Some(self.subject()))
    }
}

macro_rules! declare_implementations {
    ($($module:ident::$tool:ident,)*) => {
        $(mod $module;)*

        pub(crate) async fn run(call: ToolCall, context: &Arc<Context>) -> Result<ToolResult> {
            // Each future is boxed, so that a call holds memory for its own tool's and not for the largest.
            match call {
                $(ToolCall::$tool(call) => Box::pin(call.run(context)).await,)*
                ToolCall::Mcp(call) => Box::pin(run_on_server(call, context)).await,
            }
        }

        /// See [`Builtin::preview`].
        pub(crate) fn preview(call: &ToolCall, place: &Place<'_>) -> Result<Option<String>> {
            match call {
                $(ToolCall::$tool(call) => call.preview(place),)*
                ToolCall::Mcp(_) => Ok(Some(call.subject())),
            }
        }
    };
}

toolspec::with_tools!(declare_implementations);

async fn run_on_server(call: McpCall, context: &Arc<Context>) -> Result<ToolResult> {
    let settings = context.grant.server_of(&call.name);
    let settings = settings.ok_or_else(|| ToolError::new("That server is no longer configured."))?;
    // A subagent uses the servers of its parent, whose turn it works in.
    let server = context.workspace.server(&context.turn.session, &context.grant, settings, Start::IfNeeded).await;
    let called = context.halt.unless_raised(server.call(&call, context)).await;
    called.unwrap_or_else(|| Err(ToolError::OutcomeUnknown("it was interrupted as it ran".into())))
}
