//! What fills a session's context. This reads the sizes of messages, and none of their text.

use super::caller::Caller;
use crate::jobs::tools_link;
use crate::request::mcp::Served;
use crate::request::preamble::preamble;
use anyhow::{Result, bail};
use domain::{Message, MessageState, PartKind, Role, SessionInfo, Weigh};
use proto::Grant;
use proto::bearings::ContextUse;
use proto::mcp::{McpOffer, McpQuery, McpScope};
use proto::request::MeasureContext;
use proto::tools::{FromTools, WorkspaceRequest};
use std::sync::Arc;
use toolspec::Tool;
use toolspec::tools::Skill;

/// An image is about 1,500 tokens, whatever its size.
const IMAGE_BYTES: u64 = 6000;

/// An output that has been pruned leaves a note of about this size.
const PRUNED_BYTES: u64 = 48;

pub(super) async fn measure(caller: &Caller, MeasureContext { session }: MeasureContext) -> Result<ContextUse> {
    let grant = caller.grant()?;
    let stored = caller.shared.journal().session(&session)?;
    let info = stored.unwrap_or_else(|| SessionInfo::new(session));
    let offers = running_servers(caller, &info, grant.clone()).await?;
    let instructions = info.context.instructions.map(|text| caller.shared.journal().text(text)).transpose()?;
    let mut used = of_preamble(&grant, &info, &instructions.unwrap_or_default(), &offers);

    let scope = info.context.scope;
    used.messages += scope.summary.map_or(0, |summary| summary.bytes);
    let mut end = info.reverted.unwrap_or(info.messages);
    while scope.kept_from < end {
        let page = caller.shared.chore(|journal| journal.messages(&info.id, scope.kept_from..end)).await?;
        end = page.first().map_or(0, |oldest| oldest.no);
        for message in &page {
            add_message(&mut used, message, scope.pruned_before);
        }
    }
    Ok(used)
}

/// No server is started for the sake of a look.
async fn running_servers(caller: &Caller, info: &SessionInfo, grant: Arc<Grant>) -> Result<Vec<McpOffer>> {
    if grant.loan.setup.servers.is_empty() {
        return Ok(Vec::new());
    }
    let query =
        McpQuery { session: info.id.clone(), scope: McpScope::Changed { known: Vec::new() }, wanted: Vec::new() };
    match tools_link::ask(&caller.shared, grant, WorkspaceRequest::ListTools(query)).await? {
        FromTools::Listed(listing) => Ok(listing.servers),
        _ => bail!("the tools process failed; `skein logs tools` may say why"),
    }
}

/// The share of the instructions, and of the servers, is what the preamble grows by when they are added.
fn of_preamble(grant: &Grant, info: &SessionInfo, instructions: &str, offers: &[McpOffer]) -> ContextUse {
    let budget = crate::jobs::first_room_bytes(grant.model_in_use(&info.context), info.context.limit);
    let with =
        |instructions, offers| preamble(grant, &info.context, instructions, Served { offers, looked_up: &[] }, budget);
    let bare = with("", &[]);
    let instructed = with(instructions, &[]).weight();
    let whole = with(instructions, offers).weight();
    let skills = bare.tools.iter().find(|tool| tool.name == Skill::NAME).map_or(0, |tool| tool.description.len());
    ContextUse {
        system_prompt: bare.system.len() as u64,
        instructions: instructed.saturating_sub(bare.weight()) as u64,
        skills: skills as u64,
        tools: (bare.weight() - bare.system.len() - skills) as u64,
        mcp_tools: whole.saturating_sub(instructed) as u64,
        ..ContextUse::default()
    }
}

fn add_message(used: &mut ContextUse, message: &Message, pruned_before: u32) {
    use MessageState::{Failed, Superseded, Undone};
    if message.role == Role::Summary || matches!(message.state, Undone | Superseded | Failed) {
        return;
    }
    let is_pruned = message.no < pruned_before;
    for part in &message.parts {
        // Reasoning is sent back only with its seal.
        let is_sent = part.kind != PartKind::Notice && (part.kind != PartKind::Reasoning || part.seal.is_some());
        if is_sent {
            used.messages += part.text.bytes;
        }
        let Some(tool) = part.tool() else { continue };
        let output = tool.output.map_or(0, |output| output.bytes);
        used.tool_output += if is_pruned { output.min(PRUNED_BYTES) } else { output };
        if tool.image.is_some() && !is_pruned {
            used.tool_output += IMAGE_BYTES;
        }
    }
}
