//! What the model is told: the system prompt and the tools.
//!
//! Both can be short, since a local model may have 4,000 tokens in all. Neither holds anything that changes from one
//! request to the next, since a changed prefix makes a server read the whole conversation again.

use super::mcp::Served;
use super::offer::can_be_called;
use domain::setup::Body;
use domain::{Preamble, ToolSpec};
use proto::{Grant, Loan};
use toolspec::Tool;
use toolspec::tools::{ApplyPatch, ToolSearch};

/// Below this budget only the tools for files and commands are offered, which leaves room to work.
const ALL_TOOLS_BYTES_MIN: usize = 16 << 10;

/// The project's instructions may take a third of `budget`, and MCP tools another.
pub(crate) fn preamble(
    grant: &Grant,
    context: &domain::ContextState,
    instructions: &str,
    mcp: Served<'_>,
    budget: usize,
) -> Preamble {
    let mut system = super::system_prompt::of(grant, context);
    if let Body::Text(prompt) = &grant.loan.agent.prompt
        && !prompt.is_empty()
    {
        system.extend(["\n\n", prompt]);
    }
    // The prompt of an agent that has a file is stored before the instructions, and is not cut with them.
    let (prompt, instructions) =
        instructions.split_at(instructions.find(documents::HEADING).unwrap_or(instructions.len()));
    system += prompt;
    let kept = domain::text::head(instructions, budget / 3);
    system += kept;
    if kept.len() < instructions.len() {
        system += "\n[The rest is left out for room. Read the file for it.]";
    }
    system += &mcp.instructions(&grant.loan, budget);
    Preamble { system, tools: tools(grant, grant.model_in_use(context), mcp, budget) }
}

fn tools(grant: &Grant, model: &domain::Model, mcp: Served<'_>, budget: usize) -> Vec<ToolSpec> {
    let Loan { setup, agent, .. } = &grant.loan;
    let served = mcp.choose(&grant.loan, budget);
    let audience = toolspec::Audience {
        is_subagent: grant.parent.is_some(),
        is_read_only: agent.is_read_only,
        is_sandboxed: grant.profile.is_sandboxed(),
        is_short_of_room: budget < ALL_TOOLS_BYTES_MIN,
        writes_patches: model.writes_patches() && can_be_called(&grant.loan, ApplyPatch::NAME),
        has_tools_to_look_up: served.index.is_some(),
        agents: &setup.agents,
        skills: &setup.skills,
    };
    let mut tools = Vec::new();
    for mut offer in toolspec::offers(&audience) {
        if offer.name == ToolSearch::NAME {
            offer.description += served.index.as_deref().unwrap_or_default();
        } else if !can_be_called(&grant.loan, offer.name) {
            continue;
        }
        tools.push(ToolSpec {
            name: offer.name.into(),
            description: offer.description.into(),
            parameters: offer.parameters.into(),
        });
    }
    tools.extend(served.tools);
    tools
}
