//! Finding what a schema says and the validator would pass over, such as a misspelt keyword.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

/// These restrict nothing, so there is nothing to check.
const ANNOTATIONS: &str =
    "$schema $id id $comment $defs definitions title description default examples deprecated readOnly writeOnly";

/// What is checked, by the first and the last draft that have it.
const CHECKED: [(Draft, Draft, &str); 8] = [
    (
        Draft::V4,
        Draft::V2020,
        "$ref type enum format allOf anyOf oneOf not multipleOf maximum minimum exclusiveMaximum exclusiveMinimum \
         maxLength minLength pattern items maxItems minItems uniqueItems properties patternProperties \
         additionalProperties required dependencies maxProperties minProperties",
    ),
    (Draft::V4, Draft::V2019, "additionalItems"),
    (Draft::V6, Draft::V2020, "const contains propertyNames"),
    (Draft::V7, Draft::V2020, "if then else"),
    (Draft::V2019, Draft::V2019, "$recursiveRef $recursiveAnchor"),
    (Draft::V2019, Draft::V2020, "$anchor dependentRequired dependentSchemas maxContains minContains"),
    (Draft::V2019, Draft::V2020, "unevaluatedItems unevaluatedProperties"),
    (Draft::V2020, Draft::V2020, "$dynamicRef $dynamicAnchor prefixItems"),
];

/// The value of each is a schema, or a list of them.
const WITH_SCHEMAS: &str = "allOf anyOf oneOf not items prefixItems additionalItems additionalProperties contains \
    propertyNames if then else unevaluatedItems unevaluatedProperties";

/// The value of each has a schema for each name.
const WITH_NAMED_SCHEMAS: &str = "$defs definitions properties patternProperties dependencies dependentSchemas";

const FORMATS: &str = "date time date-time duration period email idn-email hostname idn-hostname ipv4 ipv6 uri iri \
    uri-reference iri-reference uri-template uuid json-pointer relative-json-pointer regex";

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub(super) fn require_checked(schema: &Value) -> Result<()> {
    walk(schema, Draft::V2020, "#")
}

/// The parser of JSON has limited how deep this goes.
fn walk(schema: &Value, outer: Draft, place: &str) -> Result<()> {
    let Value::Object(fields) = schema else { return Ok(()) };
    let draft = draft_of(fields)?.unwrap_or(outer);
    ensure!(place == "#" || draft == outer, "`$schema` at {place} names another draft than the top does; remove it");
    for (keyword, value) in fields {
        require_keyword(keyword, fields, draft, place)?;
        let place = format!("{place}/{keyword}");
        match value {
            Value::Object(named) if is_in(WITH_NAMED_SCHEMAS, keyword) => {
                for (name, schema) in named {
                    walk(schema, draft, &format!("{place}/{name}"))?;
                }
            }
            Value::Array(schemas) if is_in(WITH_SCHEMAS, keyword) => {
                for (index, schema) in schemas.iter().enumerate() {
                    walk(schema, draft, &format!("{place}/{index}"))?;
                }
            }
            Value::String(format) if keyword == "format" && !is_in(FORMATS, format) => {
                bail!("the format `{format}` at {place} is not checked; remove it, or use one of: {FORMATS}")
            }
            _ if is_in(WITH_SCHEMAS, keyword) => walk(value, draft, &place)?,
            _ => {}
        }
    }
    Ok(())
}

fn require_keyword(keyword: &str, fields: &Map<String, Value>, draft: Draft, place: &str) -> Result<()> {
    if is_in(ANNOTATIONS, keyword) || keyword.starts_with("x-") {
        return Ok(());
    }
    let Some((first, last, _)) = CHECKED.iter().find(|(.., keywords)| is_in(keywords, keyword)) else {
        bail!("`{keyword}` at {place} is not a keyword that is checked; mend its spelling, or remove it");
    };
    ensure!(
        (*first..=*last).contains(&draft),
        "`{keyword}` at {place} is not checked in this draft; set `$schema` to a draft that has it"
    );
    let is_hidden = draft < Draft::V2019 && keyword != "$ref" && fields.contains_key("$ref");
    ensure!(!is_hidden, "`{keyword}` at {place} is not checked beside `$ref` in this draft; put both under `allOf`");
    Ok(())
}

fn draft_of(fields: &Map<String, Value>) -> Result<Option<Draft>> {
    let Some(address) = fields.get("$schema").and_then(Value::as_str) else { return Ok(None) };
    let path = address.trim_end_matches('#').split_once("://json-schema.org/").map(|(_, path)| path);
    Ok(Some(match path {
        Some("draft-04/schema") => Draft::V4,
        Some("draft-06/schema") => Draft::V6,
        Some("draft-07/schema") => Draft::V7,
        Some("draft/2019-09/schema") => Draft::V2019,
        Some("draft/2020-12/schema" | "schema") => Draft::V2020,
        _ => bail!("`$schema` names {address}; only the drafts 4, 6, 7, 2019-09 and 2020-12 are checked"),
    }))
}
