//! What fills a session's context. This reads the sizes of messages, and none of their text.
//!
//! All is measured in bytes first. The provider's count of the last request then says how many of those make a token.

use super::caller::Caller;
use crate::input::Input;
use crate::jobs::tools_link;
use crate::request::mcp::Served;
use crate::request::preamble::preamble;
use anyhow::{Result, bail};
use domain::{Message, MessageState, PartKind, Preamble, Role, SessionInfo, Weigh};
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

/// What a message, a call or a tool costs beyond its text.
const FRAMING_BYTES: u64 = 48;

/// This serves until a request has been counted. Code and schemas run at about this, and prose at more.
const BYTES_PER_TOKEN: f64 = 3.5;

/// No real text runs outside these. A count that says so is of another request, or of one that the server has cut.
const BYTES_PER_TOKEN_MIN: f64 = 1.5;
const BYTES_PER_TOKEN_MAX: f64 = 6.0;

/// The newest request that has been counted.
struct Counted {
    tokens: u64,
    /// The size of its reply, and of all that has come since.
    later_bytes: u64,
}

pub(super) async fn measure(caller: &Caller, MeasureContext { session }: MeasureContext) -> Result<ContextUse> {
    let grant = caller.grant()?;
    let stored = caller.shared.journal().session(&session)?;
    let has_servers = stored.is_some() && !grant.loan.setup.servers.is_empty();
    let looked_up = if has_servers { caller.ask(&session, Input::LookedUpTools).await? } else { Vec::new() };
    let info = stored.unwrap_or_else(|| SessionInfo::new(session));
    let offers = running_servers(caller, &info, grant.clone(), looked_up.clone()).await?;
    let instructions = info.context.instructions.map(|text| caller.shared.journal().text(text)).transpose()?;
    let served = Served { offers: &offers, looked_up: &looked_up };
    let mut bytes = of_preamble(&grant, &info, &instructions.unwrap_or_default(), served);

    let scope = info.context.scope;
    let model = grant.model_in_use(&info.context).name();
    let mut counted = None;
    let mut end = info.reverted.unwrap_or(info.messages);
    while scope.kept_from < end {
        let page = caller.shared.chore(|journal| journal.messages(&info.id, scope.kept_from..end)).await?;
        end = page.first().map_or(0, |oldest| oldest.no);
        for message in page.iter().rev().filter(|message| is_sent(message)) {
            add_message(&mut bytes, message, scope.pruned_before);
            let tokens = message.usage.input_tokens;
            // A request from before the last compaction held other messages, and another model has other tokens.
            let is_comparable = message.no >= scope.summary_at && message.model.as_ref() == Some(&model);
            if counted.is_none() && tokens > 0 && is_comparable {
                counted = Some(Counted { tokens, later_bytes: bytes.messages + bytes.tool_output });
            }
        }
    }
    bytes.messages += scope.summary.map_or(0, |summary| summary.bytes);
    Ok(in_tokens(bytes, counted))
}

fn in_tokens(bytes: ContextUse, counted: Option<Counted>) -> ContextUse {
    let measured = counted.map(|counted| (bytes.total() - counted.later_bytes) as f64 / counted.tokens as f64);
    let is_plausible = |ratio: &f64| (BYTES_PER_TOKEN_MIN..=BYTES_PER_TOKEN_MAX).contains(ratio);
    let bytes_per_token = measured.filter(is_plausible).unwrap_or(BYTES_PER_TOKEN);
    bytes.map(|size| (size as f64 / bytes_per_token).ceil() as u64)
}

/// No server is started for the sake of a look.
async fn running_servers(
    caller: &Caller,
    info: &SessionInfo,
    grant: Arc<Grant>,
    wanted: Vec<String>,
) -> Result<Vec<McpOffer>> {
    if grant.loan.setup.servers.is_empty() {
        return Ok(Vec::new());
    }
    let query = McpQuery { session: info.id.clone(), scope: McpScope::Changed { known: Vec::new() }, wanted };
    match tools_link::ask(&caller.shared, grant, WorkspaceRequest::ListTools(query)).await? {
        FromTools::Listed(listing) => Ok(listing.servers),
        _ => bail!("the tools process failed; `skein logs tools` may say why"),
    }
}

/// The share of the instructions, and of the servers, is what the preamble grows by when they are added.
fn of_preamble(grant: &Grant, info: &SessionInfo, instructions: &str, served: Served<'_>) -> ContextUse {
    let budget = crate::jobs::first_room_bytes(grant.model_in_use(&info.context), info.context.limit);
    let with = |instructions, served| preamble(grant, &info.context, instructions, served, budget);
    let size = |preamble: &Preamble| preamble.weight() as u64 + FRAMING_BYTES * preamble.tools.len() as u64;
    let no_servers = Served { offers: &[], looked_up: &[] };
    let bare = with("", no_servers);
    let instructed = size(&with(instructions, no_servers));
    let whole = size(&with(instructions, served));
    let system_prompt = bare.system.len() as u64;
    let skill = bare.tools.iter().find(|tool| tool.name == Skill::NAME);
    let skills = skill.map_or(0, |tool| tool.description.len() as u64);
    ContextUse {
        system_prompt,
        instructions: instructed.saturating_sub(size(&bare)),
        skills,
        tools: size(&bare) - system_prompt - skills,
        mcp_tools: whole.saturating_sub(instructed),
        ..ContextUse::default()
    }
}

fn is_sent(message: &Message) -> bool {
    use MessageState::{Failed, Superseded, Undone};
    message.role != Role::Summary && !matches!(message.state, Undone | Superseded | Failed)
}

fn add_message(used: &mut ContextUse, message: &Message, pruned_before: u32) {
    let is_pruned = message.no < pruned_before;
    for part in &message.parts {
        // Reasoning is sent back only with its seal.
        let is_sent = part.kind != PartKind::Notice && (part.kind != PartKind::Reasoning || part.seal.is_some());
        if is_sent {
            used.messages += FRAMING_BYTES + part.text.bytes;
        }
        let Some(tool) = part.tool() else { continue };
        let output = tool.output.map_or(0, |output| output.bytes);
        used.tool_output += FRAMING_BYTES;
        used.tool_output += if is_pruned { output.min(PRUNED_BYTES) } else { output };
        if tool.image.is_some() && !is_pruned {
            used.tool_output += IMAGE_BYTES;
        }
    }
}
