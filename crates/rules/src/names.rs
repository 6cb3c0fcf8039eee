//! Which tool a name means.

use domain::setup::{HOST, OUTSIDE, SENSITIVE, UNSANDBOXED, wildcard};
use domain::text::squashed;

/// The permissions that are not a tool's.
pub(crate) const OTHER_PERMISSIONS: [&str; 4] = [OUTSIDE, SENSITIVE, HOST, UNSANDBOXED];

/// What other agents call skein's tools, in the form that [`squashed`] gives.
const ALIASES: [(&str, &[&str]); 11] = [
    ("bash", &["shell", "sh", "terminal", "exec", "execute", "execcommand", "localshell", "runshellcommand"]),
    ("bash", &["command", "commands", "runcommand", "runterminalcmd", "executecommand", "shellcommand"]),
    ("edit", &["multiedit", "patch", "applypatch", "editfile", "replace", "strreplace"]),
    ("write", &["writefile", "createfile"]),
    ("read", &["view", "readfile", "readmanyfiles"]),
    ("grep", &["search", "searchfilecontent", "grepsearch"]),
    ("webfetch", &["fetch"]),
    ("task", &["agent", "subagent"]),
    ("job", &["bashoutput", "killshell", "killbash", "taskoutput", "taskstop"]),
    ("question", &["askuserquestion", "askuser"]),
    ("todowrite", &["todo", "todos", "updateplan", "taskcreate", "taskupdate"]),
];

/// Names for listing a folder, which `glob` and `read` both do here.
const LISTING: [&str; 4] = ["list", "ls", "listdir", "listdirectory"];

/// Other agents' tools and permissions that have no counterpart here.
const ABSENT: [&str; 28] = [
    "codesearch",
    "croncreate",
    "crondelete",
    "cronlist",
    "doomloop",
    "enterplanmode",
    "enterworktree",
    "exitplanmode",
    "exitworktree",
    "googlewebsearch",
    "listmcpresourcestool",
    "lsp",
    "monitor",
    "notebookedit",
    "notebookread",
    "planenter",
    "planexit",
    "powershell",
    "readmcpresourcetool",
    "sendmessage",
    "slashcommand",
    "taskget",
    "tasklist",
    "teamcreate",
    "teamdelete",
    "todoread",
    "toolsearch",
    "websearch",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Meaning {
    /// A built-in tool, or one of [`OTHER_PERMISSIONS`].
    Known(&'static str),
    /// A pattern that covers at least one of those.
    Several(String),
    Listing,
    /// A name or a pattern of the tools of a server that is configured.
    Served(String),
    EveryServer,
    /// It has the form of an MCP tool's name, but no such server is configured.
    Unserved(String),
    Absent,
    /// It is a letter or two away from these.
    Misspelt(Vec<&'static str>),
    Unknown,
}

/// skein's name for one of Claude Code's built-in agents. Any other name stays as it is.
pub fn agent_name(written: &str) -> &str {
    match &*squashed(written) {
        "explore" => "explore",
        "plan" => "plan",
        "build" => "build",
        "general" | "generalpurpose" => "general",
        _ => written.trim(),
    }
}

fn known() -> impl Iterator<Item = &'static str> {
    // `apply_patch` has no switch or rule of its own, so its name is one more for `edit`.
    toolspec::names().filter(|name| toolspec::switches(name) == [*name]).chain(OTHER_PERMISSIONS)
}

/// `servers` are the names of the MCP servers that are configured.
pub(crate) fn meaning(written: &str, servers: &[String]) -> Meaning {
    let name = written.trim();
    let plain = squashed(name);
    if let Some(tool) = known().find(|tool| squashed(tool) == plain) {
        return Meaning::Known(tool);
    }
    if plain == "mcp" || plain == "mcp*" {
        return Meaning::EveryServer;
    }
    if let Some(rest) = name.strip_prefix("mcp__") {
        let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
        let name = as_offered(&format!("{server}_{tool}"));
        return served(&name, servers).unwrap_or(Meaning::Unserved(name));
    }
    if name.contains('*') && known().any(|tool| wildcard(&name.to_lowercase(), tool)) {
        // As written it may cover an MCP tool too, whose name can have capitals.
        let covers_as_written = known().any(|tool| wildcard(name, tool));
        return Meaning::Several(if covers_as_written { name.into() } else { name.to_lowercase() });
    }
    served(&as_offered(name), servers).unwrap_or_else(|| foreign(name, &plain))
}

fn foreign(name: &str, plain: &str) -> Meaning {
    if let Some((tool, _)) = ALIASES.iter().find(|(_, aliases)| aliases.contains(&plain)) {
        return Meaning::Known(tool);
    }
    if LISTING.contains(&plain) {
        return Meaning::Listing;
    }
    if ABSENT.contains(&plain) {
        return Meaning::Absent;
    }
    let near = near_names(plain);
    let is_one_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c));
    if !near.is_empty() {
        Meaning::Misspelt(near)
    } else if is_one_word && name.contains(['_', '*']) {
        Meaning::Unserved(name.into())
    } else {
        Meaning::Unknown
    }
}

/// Whether `plain`, which is squashed, may be `name` with a slip of the pen.
fn is_near(name: &str, plain: &str) -> bool {
    // Two slips in a short word make another word.
    let slips_max = if plain.len() > 6 { 2 } else { 1 };
    strsim::osa_distance(&squashed(name), plain) <= slips_max
}

/// The server whose name, with a slip, is the start of `tools`.
pub(crate) fn near_server<'a>(tools: &str, servers: &'a [String]) -> Option<&'a String> {
    let starts: Vec<_> = tools.match_indices(['_', '*']).map(|(at, _)| squashed(&tools[..at])).collect();
    servers.iter().find(|server| starts.iter().any(|start| is_near(server, start)))
}

fn near_names(plain: &str) -> Vec<&'static str> {
    let mut near: Vec<_> = known().filter(|tool| is_near(tool, plain)).collect();
    if is_near("shell", plain) {
        near.push("bash");
    }
    near
}

/// A server's tools are offered with `_` for each character that a provider would refuse.
fn as_offered(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c), "_")
}

fn served(name: &str, servers: &[String]) -> Option<Meaning> {
    let lower = name.to_ascii_lowercase();
    // Of two servers whose names differ only in case, the one that is spelled as written is meant.
    let exact = servers.iter().filter(|server| name.starts_with(server.as_str()));
    for server in exact.chain(servers) {
        match lower.strip_prefix(&server.to_ascii_lowercase()) {
            Some("") => return Some(Meaning::Served(format!("{server}_*"))),
            Some(rest) if rest.starts_with(['_', '*']) => {
                return Some(Meaning::Served(format!("{server}{}", &name[server.len()..])));
            }
            _ => {}
        }
    }
    let (start, _) = name.split_once('*')?;
    servers.iter().any(|server| server.starts_with(start)).then(|| Meaning::Served(name.into()))
}
