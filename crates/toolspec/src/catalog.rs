//! What is known of a tool by its name alone, and which tools a session is offered.

use crate::{Access, Audience, Kind, McpCall, Tool, schema, tools};
use domain::{Message, ToolFailure, ToolState};
use std::sync::LazyLock;

/// What one [`Tool`] declares, as a value.
struct Entry {
    name: &'static str,
    rule: &'static str,
    access: Access,
    kind: Kind,
    is_essential: bool,
    describe: fn(&Audience<'_>) -> Option<String>,
    schema: fn(&[&str]) -> String,
    sandbox_arguments: &'static [&'static str],
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            rule: T::RULE,
            access: T::ACCESS,
            kind: T::KIND,
            is_essential: T::IS_ESSENTIAL,
            describe: T::describe,
            schema: schema::of::<T>,
            sandbox_arguments: T::SANDBOX_ARGUMENTS,
        }
    }
}

macro_rules! declare_entries {
    ($($module:ident::$tool:ident,)*) => {
        const ENTRIES: &[Entry] = &[$(Entry::of::<tools::$tool>(),)*];
    };
}

crate::with_tools!(declare_entries);

pub const BUILT_IN_COUNT: usize = ENTRIES.len();

/// The names of the built-in tools.
pub fn names() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.name)
}

fn find(name: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == name)
}

/// What a call of this tool may do. Nothing is known of an MCP tool or an unknown one, so they may change anything.
pub fn access(name: &str) -> Access {
    find(name).map_or(Access::MayChange, |entry| entry.access)
}

pub fn kind(name: &str) -> Kind {
    find(name).map_or(Kind::Other, |entry| entry.kind)
}

/// The name by which permission rules know a tool.
pub fn rule_name(name: &str) -> &str {
    find(name).map_or(name, |entry| entry.rule)
}

/// The tools that must all be switched on for this one to be called. A patch can do the work of two.
pub fn switches(name: &str) -> Vec<&str> {
    match name {
        tools::ApplyPatch::NAME => vec![tools::Edit::NAME, tools::Write::NAME],
        // An agent that has an MCP tool must be able to find it.
        tools::ToolSearch::NAME => Vec::new(),
        _ => vec![name],
    }
}

/// Whether any of a message's calls may have changed a file.
pub fn may_have_changed_files(message: &Message) -> bool {
    message.tools().any(|(_, call)| {
        let has_diff = call.diff.is_some();
        match (find(&call.name), &call.state) {
            _ if !call.may_have_run() => false,
            (_, ToolState::Failed(ToolFailure::Denied)) => false,
            (Some(entry), ToolState::Failed(ToolFailure::Error)) if entry.kind == Kind::Edit => has_diff,
            (Some(entry), _) => has_diff || entry.access != Access::ChangesNothing,
            (None, _) => has_diff || McpCall::could_be_named(&call.name),
        }
    })
}

/// A built-in tool as a model is told of it.
pub struct Offer {
    pub name: &'static str,
    pub description: String,
    /// A JSON schema.
    pub parameters: &'static str,
}

/// The built-in tools that this audience gets.
pub fn offers(audience: &Audience<'_>) -> Vec<Offer> {
    // Every request has the schemas, so they are generated once. Together they are 2 KB.
    static PLAIN: LazyLock<Vec<String>> =
        LazyLock::new(|| ENTRIES.iter().map(|entry| (entry.schema)(entry.sandbox_arguments)).collect());
    static SANDBOXED: LazyLock<Vec<String>> =
        LazyLock::new(|| ENTRIES.iter().map(|entry| (entry.schema)(&[])).collect());

    let schemas = if audience.is_sandboxed { &SANDBOXED } else { &PLAIN };
    let mut offers = Vec::new();
    for (entry, parameters) in ENTRIES.iter().zip(schemas.iter()) {
        if audience.is_short_of_room && !entry.is_essential {
            continue;
        }
        if let Some(description) = (entry.describe)(audience) {
            offers.push(Offer { name: entry.name, description, parameters });
        }
    }
    offers
}
