//! The kinds of value that several keys take, as people write them.

use super::table::Describe;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error, Visitor};
use std::collections::BTreeMap;
use std::time::Duration;

/// Each service or server is a process, and a row in every status frame.
pub(crate) const PROGRAMS_MAX: usize = 32;

/// A program's name becomes part of its log file's name.
const PROGRAM_NAME_BYTES_MAX: usize = 40;

/// A size with its unit, in powers of 1024
#[derive(Clone, Copy, Debug, PartialEq, JsonSchema)]
#[schemars(extend("examples" = ["256MB"]))]
pub(crate) struct Size(#[schemars(with = "String")] pub(crate) u64);

/// A time with its unit
#[derive(Clone, Copy, Debug, PartialEq, JsonSchema)]
#[schemars(extend("examples" = ["10s", "1h30m"]))]
pub(crate) struct Span(#[schemars(with = "String")] pub(crate) Duration);

/// A time with its unit, which may be zero
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(extend("examples" = ["0s", "1h30m"]))]
pub(crate) struct Pause(#[schemars(with = "String")] pub(crate) Duration);

/// An http:// or https:// address
#[derive(Clone, Debug, JsonSchema)]
#[schemars(extend("pattern" = "^https?://"))]
pub(crate) struct Address(pub(crate) String);

/// A program and its arguments
#[derive(Clone, Debug, JsonSchema)]
#[schemars(extend("minItems" = 1))]
pub(crate) struct CommandLine(pub(crate) Vec<String>);

fn size(text: &str) -> Option<Size> {
    domain::units::size(text).map(Size)
}

fn span(text: &str) -> Option<Span> {
    domain::units::span(text).map(Span)
}

fn pause(text: &str) -> Option<Pause> {
    let is_zero = text.trim_end_matches(char::is_alphabetic).trim() == "0";
    if is_zero { Some(Pause(Duration::ZERO)) } else { domain::units::span(text).map(Pause) }
}

/// Reads a string with `parse`. Whatever is wrong with the value, the error says what is `wanted`.
fn read<'de, D: Deserializer<'de>, T>(from: D, parse: fn(&str) -> Option<T>, wanted: &str) -> Result<T, D::Error> {
    let text = String::deserialize(from).ok();
    text.as_deref().and_then(parse).ok_or_else(|| D::Error::custom(format!("expected {wanted}")))
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, size, r#"a size with its unit, in quotes, such as "256MB" or "4GB""#)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, span, r#"a time with its unit, in quotes, such as "10s" or "5m""#)
    }
}

impl<'de> Deserialize<'de> for Pause {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, pause, r#"a time with its unit, in quotes, such as "0s" or "5m""#)
    }
}

pub fn is_address(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, rest)| matches!(scheme, "http" | "https") && !rest.is_empty())
}

/// The `host:port` of an address, without any password.
pub(crate) fn authority(url: &str) -> &str {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    let before_path = after_scheme.split(['/', '?']).next().unwrap_or_default();
    before_path.rsplit('@').next().unwrap_or_default()
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match String::deserialize(from)?.trim() {
            text if is_address(text) => Ok(Self(text.into())),
            _ => Err(D::Error::custom(r#"expected an address such as "http://127.0.0.1:8080/v1""#)),
        }
    }
}

impl Describe for Address {
    fn describe(&self, key: &str) -> Vec<String> {
        self.0.describe(key)
    }
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Vec::deserialize(from) {
            Ok(words) if !words.is_empty() => Ok(Self(words)),
            _ => Err(D::Error::custom(r#"expected a program and its arguments, such as ["server", "--flag"]"#)),
        }
    }
}

/// A server's name from another program's config, with `_` for each character that a name cannot have here.
pub(crate) fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Reads a table of programs to run, whose names must be fit for files.
pub(crate) fn plainly_named<'de, D, T>(from: D) -> Result<BTreeMap<String, T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    let programs = BTreeMap::<String, T>::deserialize(from)?;
    for name in programs.keys() {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_plain || !(1..=PROGRAM_NAME_BYTES_MAX).contains(&name.len()) {
            let cure = format!("name {name:?} with up to {PROGRAM_NAME_BYTES_MAX} letters, digits, `-` and `_`");
            return Err(D::Error::custom(cure));
        }
    }
    if programs.len() > PROGRAMS_MAX {
        return Err(D::Error::custom(format!("at most {PROGRAMS_MAX} of these can be run")));
    }
    Ok(programs)
}

/// The schema of another crate's enum. Its names are asked of its `Deserialize`, so that the two cannot differ.
pub(crate) fn variant_names<T: DeserializeOwned>(_: &mut SchemaGenerator) -> Schema {
    let mut names: &[&str] = &[];
    // This always fails, once the names have been noted.
    let _ = T::deserialize(NoteVariants(&mut names));
    json_schema!({ "enum": names })
}

/// A deserializer that has no data, and only notes which variants the type expects.
struct NoteVariants<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for NoteVariants<'_> {
    type Error = serde::de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Error::custom("there is no data"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = variants;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_spans_are_read_as_people_write_them() {
        for text in ["1536MB", " 1.5 GiB ", "1.5g", "1GB 512mb"] {
            assert_eq!(size(text), Some(Size(1536 << 20)), "{text}");
        }
        for text in ["90s", "1m30s", "1.5 min", "90000MS"] {
            assert_eq!(span(text), Some(Span(Duration::from_secs(90))), "{text}");
        }
        for text in ["", "5", "0s", "0MB", "-1m", "s", "inf s", "1,5m", "99999999999999999999m"] {
            assert_eq!((size(text), span(text)), (None, None), "{text}");
        }
    }
}
