//! The YAML between the two `---` at the top of a file, as people really write it.
//!
//! Invariant: no line that may restrict something is taken for a part of the description.

use crate::Problem;
use domain::text::squashed;
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

/// A `---` further down than this is a rule in the text, and not the start of front matter.
const LINES_ABOVE_MAX: usize = 3;

/// Front matter is read this deep, which is twice as deep as a hook's.
const DEPTH_MAX: usize = 12;

/// How the keys begin that take something away, in the form that [`squashed`] gives.
const RESTRICTING: [&str; 14] = [
    "tool",
    "allowedtools",
    "disa",
    "deniedtools",
    "excludetools",
    "permi",
    "readonly",
    "steps",
    "maxsteps",
    "maxturns",
    "hooks",
    "isolation",
    "agent",
    "mode",
];

/// The keys whose values are words for people, which seldom have the quotes that YAML wants.
const PROSE: [&str; 3] = ["description", "whentouse", "argumenthint"];

/// Returns the front matter, which is `Null` if there is none, and the body.
pub(crate) fn parse(text: &str) -> Result<(Value, &str), Problem> {
    let Some((head, body)) = split(text)? else {
        return if has_stray_front_matter(text) { Err(Problem::Misplaced) } else { Ok((Value::Null, text)) };
    };
    // YAML takes a NUL for the end of the text, and would drop the keys after it.
    if head.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        return Err(Problem::ControlCharacter);
    }
    // Text that is pasted from a web page has no-break spaces, which YAML takes for letters.
    let head = head.replace('\u{a0}', " ");
    // Prose may also just happen to begin with a quotation.
    let head = read(&head, &['"', '\'', '|', '>']).or_else(|error| read(&head, &['|', '>']).map_err(|_| error))?;
    Ok((head, body))
}

fn split(text: &str) -> Result<Option<(&str, &str)>, Problem> {
    let text = text.trim_start();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    if first.trim() != "---" {
        return Ok(None);
    }
    let mut at = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim() == "---" {
            return Ok(Some((&rest[..at], &rest[at + line.len()..])));
        }
        at += line.len();
    }
    Err(Problem::Unclosed)
}

/// Whether keys follow a `---` that has a title or a code fence above it, as when a file is pasted from a chat.
fn has_stray_front_matter(body: &str) -> bool {
    let mut lines = body.lines().map(str::trim_end).filter(|line| !line.is_empty());
    if !lines.by_ref().take(LINES_ABOVE_MAX + 1).any(|line| line == "---") {
        return false;
    }
    let starts = ["tools", "disallowed", "permission", "agent", "disable-", "description", "name"];
    let mut keys = lines.take_while(|line| *line != "---").filter_map(|line| line.split_once(':'));
    keys.any(|(key, _)| starts.iter().any(|start| key.starts_with(start)))
}

/// Prose is taken as it stands, unless it begins with one of `yaml_marks`.
fn read(head: &str, yaml_marks: &[char]) -> Result<Value, Problem> {
    let mut yaml = String::new();
    let mut prose = Vec::new();
    let mut lines = head.lines().peekable();
    while let Some(line) = lines.next() {
        let is_prose = |(key, _): &(&str, &str)| !key.starts_with([' ', '\t', '-']) && PROSE.contains(&&*squashed(key));
        let is_plain = |(_, value): &(&str, &str)| match value.trim() {
            "" => !lines.peek().is_some_and(|next| next.trim_start().starts_with(yaml_marks)),
            value => !value.starts_with(yaml_marks),
        };
        let Some((key, value)) = line.split_once(':').filter(is_prose).filter(is_plain) else {
            yaml.extend([line, "\n"]);
            continue;
        };
        let mut words = value.trim().to_owned();
        // An error names its line, so the lines that are taken out leave empty ones.
        yaml.push('\n');
        while let Some(next) = lines.next_if(|next| continues(&words, next)) {
            if !next.starts_with('#') {
                words.extend([" ", next.trim()]);
            }
            yaml.push('\n');
        }
        prose.push((key.trim(), words));
    }
    let mut head = parse_yaml(&yaml)?;
    for (key, words) in prose {
        head[key] = words.trim().into();
    }
    Ok(head)
}

/// Whether `line` goes on with the prose `words`, and is not the next key.
fn continues(words: &str, line: &str) -> bool {
    let (key, _) = line.split_once([':', '=']).unwrap_or((line, ""));
    let key = key.trim_end();
    let name = squashed(key.trim_matches(['"', '\'']));
    let is_one_word = !key.trim().is_empty() && !key.trim_start().contains(' ');
    let has_value = key.len() < line.trim_end().len();
    let may_restrict = RESTRICTING.iter().any(|start| name.starts_with(start));
    if has_value && may_restrict && (is_one_word || name.ends_with("tools") || name.ends_with("mode")) {
        return false;
    }
    let is_in_example = words.rfind("<example>") > words.rfind("</example>");
    let is_speaker = ["user", "assistant"].contains(&&*name);
    let is_key = key.starts_with(|c: char| c.is_ascii_lowercase()) || name == "name" || PROSE.contains(&&*name);
    is_in_example || is_speaker || !(has_value && is_one_word && is_key) || line[key.len()..].starts_with("://")
}

fn parse_yaml(yaml: &str) -> Result<Value, Problem> {
    // An alias of an anchor can make a few lines into gigabytes.
    if yaml.contains('*') && [": &", "- &", "[&", ", &", "{&"].iter().any(|anchor| yaml.contains(anchor)) {
        return Err(Problem::Anchors);
    }
    let documents = YamlLoader::load_from_str(yaml)?;
    match documents.last().map_or(Value::Null, |yaml| as_json(yaml, DEPTH_MAX)) {
        table @ (Value::Object(_) | Value::Null) => Ok(table),
        // A line between two rules is only a heading.
        Value::String(line) if !line.contains([':', '=']) => Ok(Value::Null),
        _ => Err(Problem::NotATable),
    }
}

fn as_json(yaml: &Yaml, depth: usize) -> Value {
    let Some(below) = depth.checked_sub(1) else { return Value::Null };
    match yaml {
        Yaml::String(text) | Yaml::Real(text) => text.clone().into(),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Boolean(truth) => (*truth).into(),
        Yaml::Array(items) => items.iter().map(|item| as_json(item, below)).collect(),
        Yaml::Hash(table) => {
            // A pattern such as `true` is not text to YAML.
            let name = |key: &Yaml| key.as_str().map_or_else(|| as_json(key, below).to_string(), str::to_owned);
            table.iter().map(|(key, value)| (name(key), as_json(value, below))).collect()
        }
        Yaml::Alias(_) | Yaml::Null | Yaml::BadValue => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn head(lines: &str) -> Option<Value> {
        parse(&format!("---\n{lines}\n---\nBody")).ok().map(|(head, _)| head)
    }

    #[test]
    fn prose_is_read_whole_and_ends_at_the_next_key() {
        for (written, meant) in [
            ("Use when: a #1 bug", "Use when: a #1 bug"),
            ("One\n  two: three\nContext: x\nuser: \"y\"", "One two: three Context: x user: \"y\""),
            (
                "See\n\n<example>\nnote: a\n</example>\nhttps://a.example",
                "See <example> note: a </example> https://a.example",
            ),
            ("\"Fast\" reviews", "\"Fast\" reviews"),
            ("'It''s'", "It's"),
            (">-\n  One\n  two", "One two"),
            ("\n  One\n  two", "One two"),
        ] {
            let read = head(&format!("description: {written}\ncolor: red")).unwrap();
            let description = domain::text::one_line(read["description"].as_str().unwrap(), 200);
            assert_eq!((&*description, &read["color"]), (meant, &json!("red")), "{written}");
        }
    }

    #[test]
    fn no_description_swallows_a_restriction() {
        let pieces = ["a", ": ", "\n", "\n  ", "<example>", "</example>", "user:", "\"", "'", "#", "Note: ", "[", ">"];
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..3000 {
            let prose: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let key = ["tools", "Tools", "disallowed tools"][random.usize(..3)];
            if let Some(read) = head(&format!("description: x{prose}\n{key}: Read")) {
                assert_eq!(read[key], "Read", "{prose:?}");
            }
        }
        assert_eq!(head("description: x\ntools:Read"), None);
    }
}
