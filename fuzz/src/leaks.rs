//! Calls that are left in a reply's text. The input is the text.

use serde_json::{Value, json};
use toolspec::leak::{self, Leak, LeakedCall};

pub(crate) fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    check_as_argument(text);
    let Some((start, calls)) = calls_in(text) else { return };
    for call in &calls {
        assert!(serde_json::from_str::<Value>(&call.arguments).is_ok_and(|arguments| arguments.is_object()));
        let tool = toolspec::built_in_meant(&call.name).unwrap_or(&call.name);
        if let Ok(call) = toolspec::parse(tool, &call.arguments) {
            call.needs();
        }
        toolspec::summary(tool, &call.arguments);
    }

    let written = &text[start..];
    assert!(leak::is_copied_from(written, text), "a copy is not known for one");
    let fence = "`".repeat(3 + text.matches('`').count());
    assert_eq!(calls_in(&format!("{fence}\n{written}")), None, "a call in a block of code is run");
    if written.starts_with('<') {
        assert_eq!(calls_in(&format!("Never do this: {written}")), None, "a call in a sentence is run");
    }
    let cut = &written[..written.floor_char_boundary(written.len().saturating_sub(crate::piece_length(input)))];
    if let Some((0, fewer)) = calls_in(cut) {
        assert!(calls.starts_with(&fewer), "a call that is cut off is run with other arguments");
    }
}

/// Whatever an argument holds, its call is read as it was written.
fn check_as_argument(content: &str) {
    let arguments = json!({ "filePath": "a", "content": content });
    let text = format!("Now.\n<tool_call>{}</tool_call>", json!({ "name": "write", "arguments": arguments }));
    let call = LeakedCall { name: "write".into(), arguments: arguments.to_string() };
    assert_eq!(calls_in(&text), Some((5, vec![call])), "a call does not read back");
}

/// The calls that would be run, and where they begin.
fn calls_in(text: &str) -> Option<(usize, Vec<LeakedCall>)> {
    match leak::find(text, &|name| toolspec::built_in_meant(name).is_some())? {
        Leak::Calls { start, calls } => Some((start, calls)),
        Leak::Broken | Leak::Doubtful => None,
    }
}
