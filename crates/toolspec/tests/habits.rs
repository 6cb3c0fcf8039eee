//! Other agents' names and units, and calls that a server has left in the text.

use serde_json::{Value, json};
use skein_toolspec::leak::{self, Leak};
use skein_toolspec::{ToolCall, built_in_meant, parse};

#[test]
fn a_name_with_one_meaning_is_taken_and_another_gets_the_nearest() {
    for (written, meant) in [
        ("Glob", "glob"),
        ("TodoWrite", "todowrite"),
        ("run_shell_command", "bash"),
        ("functions.read_file", "read"),
        ("bash<|channel|>commentary", "bash"),
    ] {
        assert_eq!(built_in_meant(written), Some(meant));
    }
    for (written, nearest) in [("wrtie", "`write`"), ("MultiEdit", "`edit`"), ("fly", "those that you were given")] {
        assert_eq!(built_in_meant(written), None);
        let error = parse(written, "{}").unwrap_err().to_string();
        assert!(error.contains(nearest), "{error}");
    }
}

#[test]
fn other_agents_arguments_mean_the_same() {
    for (tool, theirs, ours) in [
        ("read", json!({ "file_path": "a", "start_line": 3 }), json!({ "filePath": "a", "offset": 3 })),
        ("read", json!({ "path": "a", "filePath": "", "explanation": "why" }), json!({ "filePath": "a" })),
        (
            "edit",
            json!({ "path": "a", "old_str": "b", "new_string": "", "replace_all": true }),
            json!({ "filePath": "a", "oldString": "b", "newString": "", "replaceAll": true }),
        ),
        ("bash", json!({ "cmd": ["bash", "-lc", "ls"], "tty": false }), json!({ "command": "ls" })),
        ("bash", json!({ "command": ["echo", "it's; b"] }), json!({ "command": r"echo 'it'\''s; b'" })),
    ] {
        assert_eq!(parse(tool, &theirs.to_string()).unwrap(), parse(tool, &ours.to_string()).unwrap());
    }
}

#[test]
fn a_timeout_is_read_in_the_unit_that_was_meant() {
    for (key, value, wanted_ms) in [
        ("timeout", json!(60), 60_000),
        ("timeout", json!("0.5"), 500),
        ("timeout", json!(1000), 1000),
        ("timeout", json!("2m"), 120_000),
        ("timeout_ms", json!(60), 60),
        ("timeout_seconds", json!(3600), 3_600_000),
    ] {
        let call = parse("bash", &json!({ "command": "x", key: value }).to_string());
        assert!(matches!(&call, Ok(ToolCall::Bash(bash)) if bash.timeout_ms == Some(wanted_ms)), "{call:?}");
    }
}

#[test]
fn no_argument_that_could_matter_is_dropped() {
    for (tool, input, wanted) in [
        (
            "write",
            json!({ "filePath": "a", "content": "b", "append": true }),
            "no argument `append`. It takes filePath",
        ),
        ("write", json!({ "filePath": "a", "content": "b", "overwrite": false }), "no argument `overwrite`"),
        ("write", json!({ "filePath": "a", "path": "b", "content": "" }), "`filePath` under two names"),
        ("write", json!({ "filePath": "a", "contnet": "b" }), "The nearest is `content`"),
        ("bash", json!({ "command": "x", "env": { "A": "1" } }), "no argument `env`"),
        ("bash", json!({ "command": ["cd a", "rm b"] }), "`command` to be given, as a string"),
        ("grep", json!({ "pattern": "a", "-c": true }), "no argument `-c`"),
        ("grep", json!({ "pattern": "a", "output_mode": "count" }), "content or files_with_matches"),
    ] {
        let error = parse(tool, &input.to_string()).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

const ARGUMENTS: &str = r#"{"filePath":"a","content":"b <c>"}"#;

/// One call of `write` in each format.
fn formats() -> Vec<String> {
    let all = [
        "<tool_call>\n{\"name\": \"write\", \"arguments\": ARGUMENTS}\n</tool_call>",
        "<function=write>\n<parameter=filePath>\na\n</parameter>\n<parameter=content>\nb <c>\n</parameter>\n</function>\n</tool_call>",
        "<function=write>ARGUMENTS</function>",
        "<tool_call>write\n<arg_key>filePath</arg_key>\n<arg_value>a</arg_value>\n<arg_key>content</arg_key><arg_value>b <c></arg_value>\n</tool_call>",
        r#"<minimax:tool_call><invoke name="write"><parameter name="filePath">a</parameter><parameter name="content">b <c></parameter></invoke></minimax:tool_call>"#,
        r#"<｜DSML｜function_calls><｜DSML｜invoke name="write"><｜DSML｜parameter name="filePath" string="true">a</｜DSML｜parameter><｜DSML｜parameter name="content" string="true">b <c></｜DSML｜parameter></｜DSML｜invoke></｜DSML｜function_calls>"#,
        r#"[TOOL_CALLS][{"name": "write", "arguments": ARGUMENTS, "id": "abc"}]"#,
        "[TOOL_CALLS]write[ARGS]ARGUMENTS",
        r#"<|python_tag|>{"type": "function", "name": "write", "parameters": ARGUMENTS}"#,
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.write:0<|tool_call_argument_begin|>ARGUMENTS<|tool_call_end|><|tool_calls_section_end|>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>write<｜tool▁sep｜>ARGUMENTS<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "<|channel|>commentary to=functions.write <|constrain|>json<|message|>ARGUMENTS<|call|>",
        r#"{"name": "write", "arguments": ARGUMENTS}"#,
    ];
    all.iter().map(|format| format.replace("ARGUMENTS", ARGUMENTS)).collect()
}

fn find(text: &str) -> Option<Leak> {
    leak::find(text, &|name| built_in_meant(name).is_some())
}

#[test]
fn calls_that_end_a_reply_are_found_in_every_format() {
    for format in formats() {
        let Some(Leak::Calls { start, calls }) = find(&format!("Now.\n{format}\n{format}\n")) else {
            panic!("{format}")
        };
        assert_eq!((start, calls.len()), (5, 2), "{format}");
        assert_eq!(built_in_meant(&calls[1].name), Some("write"));
        assert_eq!(calls[1].arguments, ARGUMENTS);
    }
}

#[test]
fn a_call_that_is_quoted_or_is_not_the_end_is_not_run() {
    for format in formats() {
        assert_eq!(find(&format!("```\n{format}\n```\n")), Some(Leak::Doubtful), "{format}");
        assert_eq!(find(&format!("```\n{format}\n```\nThat is how one looks.")), None, "{format}");
        assert!(matches!(find(&format!("{format}\nIt worked.")), Some(Leak::Broken | Leak::Doubtful)), "{format}");
        for quoted in
            [format!("Say `{format}`"), format!("> {format}"), format!("    {format}"), format!("~~~\n{format}")]
        {
            assert!(!matches!(find(&quoted), Some(Leak::Calls { .. })), "{quoted}");
        }
    }
}

#[test]
fn no_beginning_of_a_call_is_run_with_less_than_all_its_arguments() {
    let whole: Value = serde_json::from_str(ARGUMENTS).unwrap();
    for format in formats() {
        for (end, _) in format.char_indices() {
            match find(&format[..end]) {
                Some(Leak::Calls { calls, .. }) => assert_eq!(calls[0].arguments, whole.to_string()),
                Some(_) => {}
                None => assert!(!format[..end].contains("filePath"), "{}", &format[..end]),
            }
        }
    }
}

#[test]
fn ordinary_answers_are_left_alone() {
    for answer in [
        "Qwen wraps each call in a <tool_call> tag, or in `<function=write>`.",
        r#"{"name": "skein", "arguments": {"verbose": true}}"#,
        r#"{"name": "read", "parameters": {"type": "object"}, "description": "Reads a file"}"#,
        "[{\"name\": \"Ada\"}]\n<b>{}</b>",
    ] {
        assert_eq!(find(answer), None, "{answer}");
    }
}

#[test]
fn a_block_of_code_may_begin_on_the_line_of_a_lists_item() {
    for format in formats() {
        for marker in ["-", "1."] {
            assert_eq!(find(&format!("{marker} ```\n{format}")), Some(Leak::Doubtful), "{format}");
            let after_block = find(&format!("{marker} ```\n   ls\n   ```\n{format}"));
            assert!(matches!(after_block, Some(Leak::Calls { .. })), "{format}");
        }
    }
}

#[test]
fn a_call_within_a_sentence_is_not_run_and_one_straight_after_a_sentence_is() {
    // JSON with no marks is looked for only at the start of a line.
    for format in formats().iter().filter(|format| !format.starts_with('{')) {
        for before in ["Never do this: ", "Never do this:", "Avoid, e.g. ", "- ", "不要这样做："] {
            assert_eq!(find(&format!("{before}{format}")), Some(Leak::Doubtful), "{before}{format}");
            assert_eq!(find(&format!("{before}{format}\n{format}")), Some(Leak::Doubtful), "{before}{format}");
        }
        for before in ["I will write it.", "好。", "Hm.</think>", "I will write it:\n"] {
            let found = find(&format!("{before}{format}"));
            assert!(matches!(found, Some(Leak::Calls { start, .. }) if start == before.len()), "{before}{format}");
        }
    }
}
