//! What models are told of the tools, and how what they write is read.

use domain::setup::Skill;
use serde_json::Value;
use skein_toolspec as toolspec;
use skein_toolspec::tools::Read;
use skein_toolspec::{Access, Audience, ToolCall};

/// The two options that `task` has gained since the first release.
const ADDED_TO_TASK: &str = concat!(
    r#","background":{"type":"boolean","description":"Go on meanwhile; its reply is sent to you"}"#,
    r#","worktree":{"type":"boolean","description":"Work on a git branch of its own"}"#,
);

fn names(audience: Audience<'_>) -> String {
    toolspec::offers(&audience).iter().map(|offer| offer.name).collect::<Vec<_>>().join(" ")
}

#[test]
fn schemas_and_descriptions_are_as_lean_as_those_of_the_first_release() {
    let skills = [Skill { name: "deploy".into(), description: "Ships it".into(), ..Skill::default() }];
    let offers = toolspec::offers(&Audience { skills: &skills, ..Audience::default() });
    for line in include_str!("released.jsonl").lines() {
        let released: Value = serde_json::from_str(line).unwrap();
        let offer = offers.iter().find(|offer| released["name"] == offer.name).unwrap();
        assert_eq!(offer.description.lines().next(), released["description"].as_str());
        // The text is compared, since the order of the properties is the order in which a model writes them.
        assert_eq!(offer.parameters.replace(ADDED_TO_TASK, ""), released["parameters"].to_string());
    }
}

#[test]
fn each_audience_is_offered_what_it_can_use() {
    let all = Audience::default();
    assert_eq!(names(all), "bash read write edit grep glob job todowrite question webfetch recall task");
    assert_eq!(names(Audience { is_short_of_room: true, ..all }), "bash read write edit grep glob");
    let explorer = Audience { is_subagent: true, is_read_only: true, ..all };
    assert_eq!(names(explorer), "bash read grep glob todowrite webfetch recall");
}

#[test]
fn access_is_known_by_name() {
    for name in ["read", "grep", "glob", "todowrite", "question", "webfetch", "recall", "skill"] {
        assert_eq!(toolspec::access(name), Access::ChangesNothing, "{name}");
    }
    for name in ["bash", "write", "edit", "github_search", "fly"] {
        assert_eq!(toolspec::access(name), Access::MayChange, "{name}");
    }
    assert_eq!(toolspec::access("task"), Access::Subagent);
}

#[test]
fn quoted_numbers_and_nulls_are_read() {
    let call = toolspec::parse("read", r#"{"filePath": "a", "offset": "12", "limit": null}"#);
    assert_eq!(call, Ok(ToolCall::Read(Read { path: "a".into(), offset: Some(12), limit: None })));
}

#[test]
fn what_small_models_write_is_understood() {
    for (name, input, subject) in [
        ("bash", r#"{"command":"ls","description":7,"background":"False","extra":[]}"#, "ls"),
        ("grep", r#"{"pattern":"a","path":""}"#, "a"),
        ("glob", r#"{"pattern":"a","path":"src"}"#, "a in src"),
        (
            "todowrite",
            r#"{"todos":"[{\"content\":\"a\",\"status\":\"completed\"},{\"content\":\"b\"}]"}"#,
            "1 of 2 done",
        ),
        ("question", r#"{"question":"Which?","options":"neither"}"#, "Which?"),
        ("question", r#"{"questions":[{"question":"Which?","options":[{"label":"a"},"b",3]}]}"#, "Which?\n1. a\n2. b"),
        ("recall", r#"{"session":"s","message":"3"}"#, "message 3 of s"),
        ("recall", r#"{"query":"q","everywhere":true}"#, "q in every project"),
        ("task", r#"{"prompt":"Look"}"#, "general: Look"),
        ("github_search", "", "{}"),
    ] {
        assert_eq!(toolspec::parse(name, input).unwrap().subject(), subject);
    }
}

#[test]
fn each_error_says_what_to_change() {
    for (name, input, wanted) in [
        ("write", r#"{"filePath":"a","content":"abc"#, "The arguments for `write` were cut off"),
        ("write", r#"{"filePath":"a"}"#, "`write` needs `content` to be given, as a string. Nothing was run."),
        ("grep", r#"{"pattern":"a","path":1}"#, "`path` to be a string."),
        ("bash", "[]", "not a JSON object"),
        ("bash", r#"{"command":"x","timeout":-1}"#, "`timeout` to be a number, 0 or more."),
        (
            "edit",
            r#"{"filePath":"a","oldString":"","newString":"","replaceAll":3}"#,
            "`replaceAll` to be true or false.",
        ),
        (
            "todowrite",
            r#"{"todos":[{}]}"#,
            "`todos` to be a list of at most 50 objects, each with `content` and `status`.",
        ),
        ("recall", r#"{"session":"s"}"#, "`query` to be given, as a string."),
        ("github_search", "3", "not a JSON object"),
        ("fly", "{}", "no tool named `fly`"),
    ] {
        let error = toolspec::parse(name, input).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
        assert_eq!(toolspec::summary(name, input), None);
    }
}
