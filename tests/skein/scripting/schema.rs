//! `run --output-schema`.

use super::{last_line, one_dollar, priced};
use crate::{sandbox, write};
use serde_json::json;
use testkit::{Act, Ran, Sandbox, assert_has};

const SCHEMA: &str = "\u{feff}{\"type\": \"object\", \"required\": [\"count\"], \"description\": \"@a.txt\",\r\n\
    \"properties\": {\"count\": {\"$ref\": \"#/$defs/whole\"}, \"day\": {\"format\": \"date\"}, \"id\": {\"pattern\": \"^a\"}},\r\n\
    \"$defs\": {\"whole\": {\"type\": \"integer\"}}}";

fn run(sandbox: &Sandbox, replies: &[&str], arguments: &[&str]) -> Ran {
    sandbox.write("schema.json", SCHEMA);
    sandbox.model.then(replies.iter().map(|reply| vec![Act::text(*reply), one_dollar()]).collect::<Vec<_>>());
    sandbox.run(&[&["run", "--output-schema", "../schema.json"], arguments].concat())
}

#[test]
fn an_answer_is_sent_back_until_it_fits() {
    let sandbox = priced();
    sandbox.write("project/a.txt", "not to be attached");
    let replies = ["Three.", r#"{"count": "3", "day": "soon", "id": "b"}"#, "Here:\n```json\n{ \"count\": 3 }\n```"];
    assert_eq!(run(&sandbox, &replies, &["count"]).ok(), "{\"count\":3}\n");
    let requests = sandbox.model.requests();
    assert_has(requests[0].prompt(), &["count\n", "\"required\":[\"count\"]"]);
    assert_has(requests[1].prompt(), &["it is not JSON"]);
    assert_has(requests[2].prompt(), &["at /count: want integer", "at /day", "at /id"]);
    assert!(!requests[2].has("not to be attached"));

    let line = last_line(&run(&sandbox, &replies, &["--json", "count"]));
    assert_eq!([&line["output"], &line["cost"]], [&json!({ "count": 3 }), &json!(3.0)]);
}

#[test]
fn an_answer_that_never_fits_exits_1_with_nothing_on_stdout() {
    let sandbox = sandbox();
    let ran = run(&sandbox, &["{}"; 3], &["count"]);
    ran.fails(1, &["does not fit the schema after 3 tries", "count"]);
    assert_eq!(ran.stdout, "");
    assert_eq!(sandbox.model.requests().len(), 3);
    assert_eq!(last_line(&run(&sandbox, &["{}"; 3], &["--json", "count"]))["outcome"], "invalid_output");
}

#[test]
fn all_tries_share_the_budget() {
    for flag in ["--cost", "--max-steps"] {
        let sandbox = priced();
        run(&sandbox, &["{}"; 3], &[flag, "2", "count"]).fails(1, &["ran out"]);
        assert_eq!(sandbox.model.requests().len(), 2);
    }
    let sandbox = sandbox();
    sandbox.write("schema.json", SCHEMA);
    sandbox.model.then([vec![Act::text("{}")], vec![crate::read(".")], vec![crate::read("..")], vec![Act::text("{}")]]);
    sandbox.run(&["run", "--output-schema", "../schema.json", "--max-steps", "3", "go"]).fails(1, &["3 steps"]);
    assert_eq!(sandbox.model.requests().len(), 3);
}

#[test]
fn a_review_stays_read_only_when_its_answer_is_sent_back() {
    let sandbox = sandbox();
    sandbox.write("schema.json", SCHEMA);
    sandbox.commit();
    sandbox.model.then([vec![Act::text("Fine.")], vec![write("made", "x")], vec![Act::text("{\"count\": 0}")]]);
    sandbox.run(&["run", "--yes", "--output-schema", "../schema.json", "/review"]).ok();
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_schema_that_is_invalid_or_would_not_be_checked_is_refused_before_any_request() {
    let sandbox = sandbox();
    sandbox.write("other.json", "{}");
    let other = format!(r#"{{"$ref": "file://{}"}}"#, sandbox.path("other.json").display());
    let draft_7 = r#""$schema": "http://json-schema.org/draft-07/schema#""#;
    for (schema, saying) in [
        ("{", "it is not JSON"),
        ("[]", "not a valid JSON Schema"),
        (r#"{"type": "text"}"#, "at /type"),
        (r#"{"properties": {"a": {"minLenght": 1}}}"#, "`minLenght` at #/properties/a"),
        (r#"{"items": {"format": "int32"}}"#, "the format `int32`"),
        (r#"{"anyOf": [{"contentEncoding": "base64"}]}"#, "`contentEncoding`"),
        (r#"{"pattern": "(?=a)"}"#, "regex"),
        (r##"{"$ref": "#/$defs/gone"}"##, "gone"),
        (r##"{"$ref": "#"}"##, "back to itself"),
        (r#"{"$ref": "other.json"}"#, "nothing is fetched"),
        (&other, "nothing is fetched"),
        (&format!(r#"{{{draft_7}, "prefixItems": []}}"#), "not checked in this draft"),
        (&format!(r##"{{{draft_7}, "$ref": "#/definitions/a", "type": "null"}}"##), "beside `$ref`"),
        (&" ".repeat(300_000), "it is over 256"),
    ] {
        sandbox.write("schema.json", schema);
        let ran = sandbox.run(&["run", "--output-schema", "../schema.json", "go"]);
        ran.fails(1, &["schema.json cannot be used", saying]);
        assert_eq!(ran.stdout, "");
    }
    sandbox.run(&["run", "--output-schema", "gone.json", "go"]).fails(1, &["gone.json", "No such file"]);
    assert!(sandbox.model.requests().is_empty());
}
