//! Giving a call's arguments the names and units that its tool has, where the model has used another agent's.
//!
//! Invariant: an argument is honoured, or is known to make no difference, or the call is refused.

use crate::ParseError;
use crate::lenient::Fields;
use crate::spelling::nearest;
use domain::text::one_line;
use domain::text::squashed;
use serde_json::Value;

const FILE: &[&str] = &["path", "file", "filename", "targetfile", "absolutepath"];
const FOLDER: &[&str] = &["dir", "directory", "dirpath", "directorypath", "folder", "targetdirectory"];

/// A tool, one of its arguments, and that argument's other names in the form that [`squashed`] gives.
const ALIASES: &[(&str, &str, &[&str])] = &[
    ("bash", "command", &["cmd", "commandline", "script"]),
    ("bash", "workdir", &["cwd", "workingdir", "workingdirectory"]),
    ("bash", "workdir", FOLDER),
    ("bash", "background", &["runinbackground", "isbackground"]),
    ("read", "filePath", FILE),
    ("read", "filePath", FOLDER),
    ("read", "offset", &["startline", "linestart"]),
    ("read", "limit", &["numlines", "maxlines"]),
    ("write", "filePath", FILE),
    ("write", "content", &["contents", "text", "filetext"]),
    ("edit", "filePath", FILE),
    ("edit", "oldString", &["oldstr", "oldtext", "old"]),
    ("edit", "newString", &["newstr", "newtext", "new"]),
    ("apply_patch", "input", &["patch", "patchtext"]),
    ("grep", "pattern", &["regex", "regexp", "query"]),
    ("grep", "path", &["filepath", "file", "cwd"]),
    ("grep", "path", FOLDER),
    ("grep", "include", &["glob", "filepattern", "includepattern"]),
    ("grep", "ignore_case", &["i", "caseinsensitive"]),
    ("grep", "literal", &["fixedstrings"]),
    ("grep", "word", &["w", "wordregexp", "wholeword"]),
    ("grep", "files_with_matches", &["l", "filesonly"]),
    ("grep", "before", &["b", "beforecontext"]),
    ("grep", "after", &["a", "aftercontext"]),
    ("grep", "context", &["contextlines"]),
    ("glob", "pattern", &["glob", "globpattern"]),
    ("glob", "path", &["cwd"]),
    ("glob", "path", FOLDER),
    ("job", "id", &["jobid"]),
    ("webfetch", "url", &["uri"]),
    ("task", "subagent_type", &["agent", "agenttype"]),
    ("task", "background", &["runinbackground"]),
    ("skill", "name", &["skill", "skillname"]),
];

/// Flags whose case matters: grep's `-c` and `-f` mean something else.
const FLAGS: &[(&str, &str, &str)] = &[("grep", "context", "-C"), ("grep", "literal", "-F")];

/// These say why a call is made, and not what it does.
const REMARKS: &[&str] = &["description", "explanation", "justification", "reason", "summary", "thought", "title"];

/// At most, these would have made a result shorter or changed its layout.
const COSMETIC: &[(&str, &[&str])] = &[
    ("bash", &["maxoutputtokens", "yieldtimems"]),
    ("grep", &["n", "linenumbers", "headlimit", "limit", "maxresults"]),
    ("glob", &["limit", "maxresults"]),
    ("webfetch", &["format", "prompt", "timeout"]),
];

/// Switches that skein does not have, and that ask for nothing while they are off.
const OFF_ANYWAY: &[&str] = &["append", "dangerouslydisablesandbox", "dryrun", "isinput", "login", "multiline", "tty"];

/// These tools only talk, and read the shapes of several agents themselves.
const FREE_FORM: &[&str] = &["question", "todowrite"];

/// Below this a `timeout` is in seconds. No command is worth starting for less than a second, but a job is worth a
/// short look.
const SECONDS_BELOW: &[(&str, f64)] = &[("bash", 1000.0), ("job", 200.0)];

/// A name that is shown in an error is cut to this.
const SHOWN_BYTES_MAX: usize = 60;

/// `keys` are the names of the tool's own arguments.
pub(crate) fn translate(tool: &'static str, keys: &[&'static str], given: Fields) -> Result<Fields, ParseError> {
    if FREE_FORM.contains(&tool) {
        return Ok(given);
    }
    let mut fields = Fields::new();
    for (written, value) in given {
        let name = squashed(&written);
        let (key, value) = match (timeout_unit(tool, &name), key_of(tool, keys, &written)) {
            (Some(unit), _) => ("timeout", in_milliseconds(value, unit)),
            (None, Some("command")) => ("command", command_line(value)),
            (None, Some(key)) => (key, value),
            (None, None) if makes_no_difference(tool, &name, &value) => continue,
            (None, None) => return Err(unknown(tool, keys, &written)),
        };
        match fields.get(key) {
            Some(earlier) if *earlier == value || is_blank(&value) => {}
            Some(earlier) if !is_blank(earlier) => return Err(ParseError::GivenTwice { tool, key }),
            _ => _ = fields.insert(key.into(), value),
        }
    }
    Ok(fields)
}

fn key_of(tool: &str, keys: &[&'static str], written: &str) -> Option<&'static str> {
    let name = squashed(written);
    let own = keys.iter().copied().find(|key| squashed(key) == name);
    let alias = ALIASES.iter().find(|(owner, _, others)| *owner == tool && others.contains(&&*name));
    let flag = FLAGS.iter().find(|(owner, _, flag)| *owner == tool && *flag == written);
    own.or(alias.map(|(_, key, _)| *key)).or(flag.map(|(_, key, _)| *key))
}

/// Some models fill in every argument that they know of, with nothing.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn makes_no_difference(tool: &str, name: &str, value: &Value) -> bool {
    let is_off = *value == false || *value == "false";
    is_blank(value)
        || REMARKS.contains(&name)
        || (is_off && OFF_ANYWAY.contains(&name))
        || COSMETIC.iter().any(|(owner, names)| *owner == tool && names.contains(&name))
}

fn unknown(tool: &'static str, keys: &[&'static str], written: &str) -> ParseError {
    let advice = match nearest(written, keys.iter().copied()) {
        Some(key) => format!("The nearest is `{key}`."),
        None => format!("It takes {}.", keys.join(", ")),
    };
    ParseError::UnknownArgument { tool, key: one_line(written, SHOWN_BYTES_MAX), advice }
}

#[derive(Clone, Copy)]
enum Unit {
    Milliseconds(f64),
    /// A number below this is in seconds, and any other in milliseconds.
    Unstated {
        seconds_below: f64,
    },
}

/// The unit of this argument, if it is the tool's timeout.
fn timeout_unit(tool: &str, name: &str) -> Option<Unit> {
    let (_, seconds_below) = *SECONDS_BELOW.iter().find(|(owner, _)| *owner == tool)?;
    match name.strip_prefix("timeout")? {
        "" => Some(Unit::Unstated { seconds_below }),
        stated => unit_named(stated),
    }
}

fn unit_named(name: &str) -> Option<Unit> {
    match name {
        "ms" | "millis" | "milliseconds" => Some(Unit::Milliseconds(1.0)),
        "s" | "sec" | "secs" | "seconds" => Some(Unit::Milliseconds(1000.0)),
        "m" | "min" | "minutes" => Some(Unit::Milliseconds(60_000.0)),
        _ => None,
    }
}

/// What is no span of time is left as it is, for the tool to refuse.
fn in_milliseconds(value: Value, unit: Unit) -> Value {
    let Some((number, unit)) = span(&value, unit) else { return value };
    let factor = match unit {
        Unit::Milliseconds(factor) => factor,
        Unit::Unstated { seconds_below } if number < seconds_below => 1000.0,
        Unit::Unstated { .. } => 1.0,
    };
    (number * factor).into()
}

/// Reads `60`, `"60"` or `"60s"`.
fn span(value: &Value, unit: Unit) -> Option<(f64, Unit)> {
    let Value::String(text) = value else { return Some((value.as_f64()?, unit)) };
    let text = text.trim();
    let (number, stated) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = if stated.is_empty() { unit } else { unit_named(stated)? };
    Some((number.trim().parse().ok()?, unit))
}

/// Codex's models give a command as a list of words, which is usually `bash -lc SCRIPT`.
fn command_line(value: Value) -> Value {
    let words: Option<Vec<&str>> = value.as_array().and_then(|items| items.iter().map(Value::as_str).collect());
    match words.as_deref() {
        None | Some([]) => value,
        Some(["bash" | "sh", "-c" | "-lc", script]) => (*script).into(),
        // This may be a list of whole commands, so it has more than one meaning.
        Some([program, ..]) if program.contains(char::is_whitespace) => value,
        Some(words) => words.iter().map(|word| crate::tools::bash::quoted(word)).collect::<Vec<_>>().join(" ").into(),
    }
}
