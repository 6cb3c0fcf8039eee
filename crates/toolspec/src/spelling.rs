//! Which tool a model means by a name that it has learned from another agent.

use domain::text::squashed;

/// Other agents' names for a tool that does the same, in the form that [`squashed`] gives.
const SAME: [(&str, &[&str]); 10] = [
    ("bash", &["shell", "sh", "terminal", "exec", "execcommand", "executebash", "executecommand", "localshell"]),
    ("bash", &["runcommand", "runshellcommand", "runterminalcmd", "shellcommand", "containerexec"]),
    ("read", &["readfile", "view", "viewfile", "openfile", "cat", "ls", "list", "listdir", "listdirectory"]),
    ("write", &["writefile", "writetofile"]),
    ("edit", &["editfile", "replace", "strreplace", "searchreplace"]),
    ("grep", &["grepsearch", "searchfilecontent", "rg", "ripgrep"]),
    ("glob", &["findfiles", "globfilesearch"]),
    ("webfetch", &["fetch", "fetchurl"]),
    ("task", &["agent", "subagent"]),
    ("question", &["askuser", "askuserquestion"]),
];

/// Other agents' tools that do nearly the same. These are only suggested.
const SIMILAR: [(&str, &[&str]); 6] = [
    ("edit", &["multiedit", "strreplaceeditor", "strreplacebasededittool", "replaceinfile"]),
    ("write", &["createfile", "create"]),
    ("grep", &["search", "searchfiles", "codebasesearch"]),
    ("job", &["bashoutput", "killshell", "killbash", "writestdin"]),
    ("todowrite", &["updateplan", "todo"]),
    ("bash", &["python", "run", "deletefile"]),
];

/// A name that is more edits than this from another is no misspelling of it.
const EDITS_MAX: usize = 2;

/// No tool or argument has a longer name, and comparing names takes time.
const NAME_BYTES_MAX: usize = 64;

/// A tool's name without the namespace or the special token that a chat template has left on it.
pub fn bare_name(written: &str) -> &str {
    let name = written.split("<|").next().unwrap_or_default().trim();
    let namespaces = ["functions.", "functions:", "default_api.", "default_api:", "tools."];
    namespaces.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name)
}

/// The built-in tool that a name stands for, if it has only one meaning.
pub fn built_in_meant(written: &str) -> Option<&'static str> {
    let name = squashed(&bare_name(written).replace('.', ""));
    crate::names().find(|own| squashed(own) == name).or_else(|| listed(&SAME, &name))
}

/// What to tell a model that has called a tool that does not exist.
pub(crate) fn advice(written: &str) -> String {
    match listed(&SIMILAR, &squashed(written)).or_else(|| nearest(written, crate::names())) {
        Some(name) => format!("The nearest is `{name}`."),
        None => "Use one of those that you were given.".into(),
    }
}

/// The one of `names` that `written` may be a misspelling of.
pub(crate) fn nearest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = squashed(domain::text::head(written, NAME_BYTES_MAX));
    let (edits, name) = names.map(|name| (strsim::osa_distance(&written, &squashed(name)), name)).min()?;
    (edits <= EDITS_MAX && 2 * edits < written.len()).then_some(name)
}

fn listed(table: &[(&'static str, &[&str])], name: &str) -> Option<&'static str> {
    table.iter().find(|(_, others)| others.contains(&name)).map(|(own, _)| *own)
}
