//! The `edit` tool. It works on bytes, so that all it does not replace stays as it was.

mod whitespace;

use super::{Builtin, Context};
use crate::error::{Result, ToolError};
use crate::files::{Change, FILE_BYTES_MAX, Place, diff};
use domain::diff::{Hunks, StandIn};
use memchr::memmem;
use proto::tools::ToolResult;
use std::sync::Arc;
use toolspec::tools::Edit;

/// The lines of this many matches are enough to show where they are.
const MATCHES_NAMED_MAX: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Matches {
    ExactlyOne,
    All,
}

/// Why the file was left as it is. The text is for the model.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("oldString is empty. Quote the text to replace, or use write for a whole file.")]
    Empty,
    #[error("oldString and newString are the same.")]
    Same,
    #[error("oldString and newString are the same, but for white space.")]
    SameButForSpace,
    #[error("those lines hold bytes that are not UTF-8. Edit around them.")]
    NotText,
    #[error("oldString matches {count} times (lines {lines}). Quote more around it, or set replaceAll.")]
    Several { count: usize, lines: String },
    #[error("the result would be too large.")]
    TooLarge,
    #[error(transparent)]
    NoPlace(#[from] whitespace::NoPlace),
}

#[derive(Debug)]
struct Replaced {
    content: Vec<u8>,
    count: usize,
}

impl Builtin for Edit {
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult> {
        context.change_files(vec![self.path.clone()], move |place| plan(&self, place)).await
    }

    fn preview(&self, place: &Place<'_>) -> Result<Option<String>> {
        plan(self, place)?.preview(place).map(Some)
    }
}

fn plan(call: &Edit, place: &Place<'_>) -> Result<Change> {
    let Edit { path: name, old, new, replace_all } = call;
    let path = place.resolve(name);
    let before = place.read_capped(&path, FILE_BYTES_MAX as u64).map_err(|error| place.cannot("edit", name, &error))?;
    let matches = if *replace_all { Matches::All } else { Matches::ExactlyOne };
    let Replaced { content, count } =
        replace(&before, old, new, matches).map_err(|why| ToolError::new(format!("{name} was not changed: {why}")))?;
    let report = if count == 1 { format!("Edited {name}.") } else { format!("Edited {name} in {count} places.") };
    let diff = diff::unified(name, &before, &content).or_else(|| {
        // These are pieces of the file, so a missing line feed says nothing of how the file ends.
        let [old, new] = [old, new].map(|text| format!("{}\n", text.strip_suffix('\n').unwrap_or(text)));
        let hunks = diff::unified(name, old.as_bytes(), new.as_bytes())?;
        Some(Hunks { stand_in: Some(StandIn::Places(count as u64)), ..hunks })
    });
    Ok(Change { name: name.clone(), path, content, diff, report })
}

/// Line endings match each other, and new lines take the ending of the line where they go.
fn replace(content: &[u8], old: &str, new: &str, mut matches: Matches) -> std::result::Result<Replaced, Refusal> {
    let mut old = old.replace("\r\n", "\n");
    let mut new = new.replace("\r\n", "\n");
    if old.is_empty() {
        return Err(Refusal::Empty);
    }
    if old == new {
        return Err(Refusal::Same);
    }
    let plain: Vec<u8> = (0..content.len()).filter(|at| !begins_crlf(content, *at)).map(|at| content[at]).collect();
    if memmem::find(&plain, old.as_bytes()).is_none() {
        let fitted = whitespace::fit(String::from_utf8_lossy(&plain).trim_start_matches('\u{feff}'), &old, &new)?;
        old = fitted.old;
        new = fitted.new;
        matches = Matches::ExactlyOne;
    }
    if old == new {
        return Err(Refusal::SameButForSpace);
    }
    let count = memmem::find_iter(&plain, &old).count();
    if count == 0 {
        return Err(Refusal::NotText);
    }
    if count > 1 && matches == Matches::ExactlyOne {
        let line = |at: usize| (memchr::memchr_iter(b'\n', &plain[..at]).count() + 1).to_string();
        let lines: Vec<_> = memmem::find_iter(&plain, &old).take(MATCHES_NAMED_MAX).map(line).collect();
        return Err(Refusal::Several { count, lines: lines.join(", ") });
    }
    if content.len() + count * new.len() > 2 * FILE_BYTES_MAX {
        return Err(Refusal::TooLarge);
    }
    Ok(Replaced { content: splice(content, &plain, &old, &new), count })
}

fn begins_crlf(content: &[u8], at: usize) -> bool {
    content[at..].starts_with(b"\r\n")
}

/// Replaces in `content` each match in `plain`, which is the same text with plain line feeds.
fn splice(content: &[u8], plain: &[u8], old: &str, new: &str) -> Vec<u8> {
    // This turns a position in `plain` into one in `content`. It only moves forward, so the whole walk is linear.
    let mut at = 0;
    let mut plain_at = 0;
    let mut position = |wanted: usize| {
        while plain_at < wanted {
            at += 1 + usize::from(begins_crlf(content, at));
            plain_at += 1;
        }
        at
    };
    let new_crlf = new.replace('\n', "\r\n");
    let last_line_end = memchr::memrchr(b'\n', content);
    let mut out = Vec::with_capacity(content.len());
    let mut copied = 0;
    let mut line_end = None;
    for found in memmem::find_iter(plain, old) {
        let start = position(found);
        if line_end < Some(start) && line_end != last_line_end {
            line_end = memchr::memchr(b'\n', &content[start..]).map(|ahead| start + ahead).or(last_line_end);
        }
        let is_crlf = line_end.is_some_and(|end| end > 0 && content[end - 1] == b'\r');
        out.extend_from_slice(&content[copied..start]);
        out.extend_from_slice(if is_crlf { &new_crlf } else { new }.as_bytes());
        copied = position(found + old.len());
    }
    out.extend_from_slice(&content[copied..]);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(content: &[u8], old: &str, new: &str, wanted: &[u8]) {
        assert_eq!(
            replace(content, old, new, Matches::All).unwrap().content.escape_ascii().to_string(),
            wanted.escape_ascii().to_string()
        );
    }

    fn refusal(content: &[u8], old: &str, new: &str) -> String {
        replace(content, old, new, Matches::ExactlyOne).unwrap_err().to_string()
    }

    #[test]
    fn every_other_byte_stays() {
        check(b"\xef\xbb\xbfa\r\nb\r\nc\xe9", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc\xe9");
        check(b"a\r\na\nb\r\na", "a", "1\n2", b"1\r\n2\r\n1\n2\nb\r\n1\r\n2");
        check(b"a\r\nb\nc\r\n", "\nb\nc", "", b"a\r\n");
    }

    #[test]
    fn white_space_may_be_off_if_the_place_is_unique() {
        let file = b"fn a() {\n\tif x {\n\t\tgo();\n\t}\n}\n";
        let wanted = b"fn a() {\n\tif x {\n\t\tif y {\n\t\t\tgo();\n\t\t}\n\t}\n}\n";
        check(
            file,
            "    if x {\n        go();\n    }",
            "    if x {\n        if y {\n            go();\n        }\n    }",
            wanted,
        );
        check(file, "if x {\n\tgo();\n}", "if x {\n\tif y {\n\t\tgo();\n\t}\n}", wanted);
        let twice = refusal(b"\ta\n\tb\n\t\ta\n\t\tb\n", "  a\n  b", "c");
        assert!(twice.contains("At line 1:\n\ta") && twice.contains("At line 3:"), "{twice}");
    }

    #[test]
    fn an_unclear_edit_changes_nothing_and_says_why() {
        assert!(refusal(b"a\nb\na\n", "a", "c").contains("2 times (lines 1, 3)"));
        assert!(refusal(b"a", "b", "c").contains("not found"));
        assert!(refusal(b"a", "", "c").contains("empty"));
    }
}
