//! The panel of `/context`.

use super::parts::panel::Panel;
use crate::input::menu::{Choice, Item};
use crate::text::figures::tokens;
use proto::bearings::ContextUse;

const BAR_CELLS: u64 = 20;

/// `counted` is what the last step used, and `limit` is the model's context, both in tokens.
pub(super) fn panel(used: &ContextUse, counted: u64, limit: u64) -> Panel {
    let parts = [
        ("System prompt", used.system_prompt),
        ("Instructions", used.instructions),
        ("Skills", used.skills),
        ("Tools", used.tools),
        ("MCP tools", used.mcp_tools),
        ("Messages", used.messages),
        ("Tool output", used.tool_output),
    ];
    let total = used.total();
    let item = |(name, count): (&str, u64)| {
        let percent = count * 100 / limit.max(1);
        let bar = "█".repeat((count * BAR_CELLS).div_ceil(limit.max(total).max(1)) as usize);
        Item::new(name, Choice::Nothing).detailed(format!("{:>6} {percent:>3}%  {bar}", tokens(count)))
    };
    let mut items: Vec<_> = parts.into_iter().chain([("Free", limit.saturating_sub(total))]).map(item).collect();
    items.push(Item::new("Last step", Choice::Nothing).detailed(match counted {
        0 => "none yet; instructions and MCP tools come with the first".into(),
        _ => format!("{:>6} as it was counted then", tokens(counted)),
    }));
    Panel::choosing(
        format!("Context · about {} of {} tokens, estimated from sizes", tokens(total), tokens(limit)),
        items,
    )
}
