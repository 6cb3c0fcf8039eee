//! The tools that a model may call, and how their arguments are read.

use crate::{Weigh, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A summary fits one line of a wide terminal.
const SUMMARY_BYTES_MAX: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToolCall {
    Bash { command: String, timeout_ms: Option<u64> },
    Read { path: String, offset: Option<u64>, limit: Option<u64> },
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String, all: bool },
    Grep { pattern: String, path: Option<String>, include: Option<String> },
    Glob { pattern: String, path: Option<String> },
}

impl ToolCall {
    /// Arguments travel in one frame, and no model writes this much in one reply.
    pub const INPUT_BYTES_MAX: u64 = 2 << 20;

    /// Reads a call. The error is written for the model, so that it can try again.
    pub fn parse(name: &str, input: &str) -> Result<Self, String> {
        let input = if input.trim().is_empty() { "{}" } else { input };
        let arguments = || match serde_json::from_str(input) {
            Ok(fields) => Ok(Arguments { tool: name, fields }),
            Err(error) if error.is_eof() => Err(format!(
                "The arguments for `{name}` were cut off, so nothing was run. Send the call again, in smaller pieces if it was long."
            )),
            Err(error) => {
                Err(format!("The arguments for `{name}` are not a JSON object ({error}), so nothing was run."))
            }
        };
        Ok(match name {
            "bash" => {
                let mut a = arguments()?;
                Self::Bash { command: a.required("command")?, timeout_ms: a.number("timeout")? }
            }
            "read" => {
                let mut a = arguments()?;
                Self::Read { path: a.required("filePath")?, offset: a.number("offset")?, limit: a.number("limit")? }
            }
            "write" => {
                let mut a = arguments()?;
                Self::Write { path: a.required("filePath")?, content: a.required("content")? }
            }
            "edit" => {
                let mut a = arguments()?;
                let (path, all) = (a.required("filePath")?, a.flag("replaceAll")?);
                Self::Edit { path, old: a.required("oldString")?, new: a.required("newString")?, all }
            }
            "grep" => {
                let mut a = arguments()?;
                Self::Grep {
                    pattern: a.required("pattern")?,
                    path: a.optional("path")?,
                    include: a.optional("include")?,
                }
            }
            "glob" => {
                let mut a = arguments()?;
                Self::Glob { pattern: a.required("pattern")?, path: a.optional("path")? }
            }
            _ => return Err(format!("There is no tool named `{name}`. Use bash, read, write, edit, grep or glob.")),
        })
    }

    /// One line that says what the call is about.
    pub fn summary(&self) -> String {
        let line = match self {
            Self::Bash { command: subject, .. }
            | Self::Read { path: subject, .. }
            | Self::Write { path: subject, .. }
            | Self::Edit { path: subject, .. }
            | Self::Grep { pattern: subject, path: None, .. }
            | Self::Glob { pattern: subject, path: None } => subject.clone(),
            Self::Grep { pattern, path: Some(path), .. } | Self::Glob { pattern, path: Some(path) } => {
                format!("{pattern} in {path}")
            }
        };
        text::one_line(&line, SUMMARY_BYTES_MAX)
    }

    /// Whether it only looks.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Read { .. } | Self::Grep { .. } | Self::Glob { .. })
    }
}

impl Weigh for ToolCall {
    fn weight(&self) -> usize {
        match self {
            Self::Bash { command: text, .. }
            | Self::Read { path: text, .. }
            | Self::Grep { pattern: text, .. }
            | Self::Glob { pattern: text, .. } => text.len(),
            Self::Write { path, content } => path.len() + content.len(),
            Self::Edit { path, old, new, .. } => path.len() + old.len() + new.len(),
        }
    }
}

/// Small models quote their numbers and send null for what they leave out, so both are read.
struct Arguments<'a> {
    tool: &'a str,
    fields: Map<String, Value>,
}

impl Arguments<'_> {
    fn wrong(&self, key: &str, kind: &str) -> String {
        format!("`{}` needs `{key}` to be {kind}. Nothing was run.", self.tool)
    }

    fn required(&mut self, key: &str) -> Result<String, String> {
        match self.fields.remove(key) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(self.wrong(key, "given, as a string")),
        }
    }

    fn optional(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.fields.remove(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(_) => Err(self.wrong(key, "a string")),
        }
    }

    fn number(&mut self, key: &str) -> Result<Option<u64>, String> {
        let number = match self.fields.remove(key) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) => text.trim().parse::<f64>().ok(),
            Some(value) => value.as_f64(),
        };
        number.filter(|n| *n >= 0.0).map(|n| Some(n as u64)).ok_or_else(|| self.wrong(key, "a number, 0 or more"))
    }

    fn flag(&mut self, key: &str) -> Result<bool, String> {
        match self.fields.remove(key) {
            None | Some(Value::Null) => Some(false),
            Some(Value::String(text)) => text.to_lowercase().parse().ok(),
            Some(value) => value.as_bool(),
        }
        .ok_or_else(|| self.wrong(key, "true or false"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_numbers_and_nulls_are_read() {
        let call = ToolCall::parse("read", r#"{"filePath": "a", "offset": "12", "limit": null}"#);
        assert_eq!(call, Ok(ToolCall::Read { path: "a".into(), offset: Some(12), limit: None }));
    }

    #[test]
    fn each_error_says_what_to_change() {
        for (name, input, wanted) in [
            ("write", r#"{"filePath":"a","content":"abc"#, "cut off"),
            ("write", r#"{"filePath":"a"}"#, "`content`"),
            ("bash", "[]", "not a JSON object"),
            ("bash", r#"{"command":"x","timeout":-1}"#, "`timeout`"),
            ("edit", r#"{"filePath":"a","oldString":"","newString":"","replaceAll":3}"#, "`replaceAll`"),
            ("fly", "{}", "no tool named `fly`"),
        ] {
            let error = ToolCall::parse(name, input).unwrap_err();
            assert!(error.contains(wanted), "{error}");
        }
    }
}
