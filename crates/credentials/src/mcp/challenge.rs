//! What a server says in `WWW-Authenticate` when it refuses a request.

use domain::text::one_line;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// The scopes are shown, and stored with the login.
const SCOPE_BYTES_MAX: usize = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    /// The scopes that the request needs, with spaces between them.
    pub scope: Option<String>,
    /// Whether the token is good, and only lacks a scope.
    pub is_about_scope: bool,
    /// The address of the server's metadata.
    pub(super) metadata: Option<String>,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for header in headers.get_all(WWW_AUTHENTICATE) {
            challenge.add(header.to_str().unwrap_or_default());
        }
        challenge
    }

    fn add(&mut self, mut rest: &str) {
        while let Some((before, after)) = rest.split_once('=') {
            let name = before.trim_end().rsplit([' ', ',']).next().unwrap_or_default();
            let value;
            (value, rest) = split_value(after.trim_start());
            match &*name.to_ascii_lowercase() {
                "scope" => self.scope = Some(one_line(&value, SCOPE_BYTES_MAX)),
                "resource_metadata" => self.metadata = Some(value),
                "error" => self.is_about_scope = value == "insufficient_scope",
                _ => {}
            }
        }
    }
}

/// The value that `text` begins with, which may be in quotes, and what follows it.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once([',', ' ']).unwrap_or((text, ""));
        return (value.into(), rest);
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_quoted_value_holds_is_not_a_parameter() {
        let mut challenge = Challenge::default();
        challenge.add(r#"Basic realm=x, Bearer Scope="a b", error=insufficient_scope, note="a \" scope=c", resource_metadata="https://m.example/?a=b""#);
        let metadata = Some("https://m.example/?a=b".into());
        assert_eq!(challenge, Challenge { scope: Some("a b".into()), is_about_scope: true, metadata });
    }
}
