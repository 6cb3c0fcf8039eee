//! opencode's export, `{info, messages}`, read one message at a time.

mod metered;

use crate::history::{Columns, Converter};
use anyhow::{Result, anyhow};
use import::{Importer, ROW_BYTES_MAX, TooLong};
use metered::{Allowance, Metered};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::fmt;

const FOLDERS_HINT: &str = "`skein import claude PATH` and `skein import codex PATH` take those programs' folders";

/// A message of version 1. One of version 2 has neither field, since it holds its parts itself.
#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    info: Option<&'a RawValue>,
    #[serde(borrow, default)]
    parts: Vec<&'a RawValue>,
}

/// Reads the list of messages.
struct MessagesReader<'a, 'b> {
    converter: Converter<'a, 'b>,
    allowance: &'a Allowance,
}

impl<'de> DeserializeSeed<'de> for MessagesReader<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for MessagesReader<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        self.allowance.renew();
        while let Some(entry) = list.next_element::<Box<RawValue>>()? {
            let is_too_long = self.allowance.is_used_up();
            self.allowance.renew();
            if is_too_long {
                let place = format!("number {}", self.converter.out.counts.messages + 1);
                self.converter.message(Columns { id: Some(&place), ..Columns::default() }, Err(TooLong));
                continue;
            }
            let Entry { info, parts } = serde_json::from_str(entry.get()).map_err(A::Error::custom)?;
            self.converter.message(Columns::default(), Ok(info.unwrap_or(&entry).get()));
            for part in parts {
                self.converter.part(part.get());
            }
        }
        Ok(())
    }
}

/// Reads the whole export.
struct ExportReader<'a, 'b> {
    out: &'a mut Importer<'b>,
    allowance: &'a Allowance,
    /// The importer has begun a session, which must be ended whatever becomes of the rest of the file.
    has_begun: bool,
}

impl<'de> Visitor<'de> for &mut ExportReader<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `info` and `messages`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut session = None;
        let mut has_messages = false;
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "info" => session = Some(map.next_value()?),
                "messages" if !has_messages => {
                    has_messages = true;
                    let session = session.take().ok_or_else(|| A::Error::missing_field("info"))?;
                    let converter = Converter::begin(self.out, session);
                    self.has_begun = converter.is_some();
                    match converter {
                        Some(converter) => {
                            map.next_value_seed(MessagesReader { converter, allowance: self.allowance })?
                        }
                        None => {
                            // What is passed over is not held.
                            self.allowance.lift();
                            map.next_value::<IgnoredAny>()?;
                            self.allowance.renew();
                        }
                    }
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            if self.allowance.is_used_up() {
                return Err(A::Error::custom(format!("its `{key}` {TooLong}")));
            }
        }
        if has_messages { Ok(()) } else { Err(A::Error::missing_field("messages")) }
    }
}

pub fn import_export(file: impl std::io::BufRead, out: &mut Importer<'_>) -> Result<()> {
    import_within(ROW_BYTES_MAX, file, out)
}

fn import_within(entry_bytes_max: usize, file: impl std::io::BufRead, out: &mut Importer<'_>) -> Result<()> {
    let allowance = &Allowance::new(entry_bytes_max);
    let mut whole = ExportReader { out, allowance, has_begun: false };
    let read = serde_json::Deserializer::from_reader(Metered::new(file, allowance)).deserialize_map(&mut whole);
    if !whole.has_begun {
        return read.map_err(|error| {
            anyhow!("it is neither a database, nor an export of opencode's or of skein's ({error}); {FOLDERS_HINT}")
        });
    }
    if let Err(error) = read {
        out.lose_here(&format!("the rest of the file cannot be read ({error})"));
    }
    out.end();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use import::{Counts, Destination};
    use proto::history::ImportStep;
    use serde_json::json;

    struct Nowhere {
        has_session: bool,
    }

    impl Destination for Nowhere {
        fn wants(&mut self, _: &domain::SessionInfo) -> bool {
            !self.has_session
        }

        fn outdated(&mut self, _: &domain::SessionId, _: u64) -> Option<import::Outdated> {
            None
        }

        fn remove(&mut self, _: &domain::SessionId) -> bool {
            false
        }

        fn take(&mut self, _: ImportStep, _: &Counts) -> bool {
            true
        }
    }

    fn import(mut nowhere: Nowhere, bytes_max: usize, text_bytes: &[usize]) -> Counts {
        let mut messages = Vec::new();
        for bytes in text_bytes {
            let part = json!({ "type": "text", "text": "\u{e9}\"\u{1}".repeat(*bytes / 10) });
            messages.push(json!({ "info": { "role": "user" }, "parts": [part] }));
        }
        let export = json!({ "info": { "id": "ses_a" }, "messages": messages });
        let mut out = Importer::new(&mut nowhere);
        import_within(bytes_max, export.to_string().as_bytes(), &mut out).unwrap();
        out.counts
    }

    #[test]
    fn the_limit_is_on_each_message_that_is_held_and_not_on_the_file() {
        let whole = import(Nowhere { has_session: false }, 2048, &[1500; 5]);
        assert_eq!((whole.messages, whole.lost), (5, 0));

        // The limit falls on each byte of a character and of an escape in turn.
        for bytes_max in 2048..2058 {
            let cut = import(Nowhere { has_session: false }, bytes_max, &[1500, 30_000, 10]);
            assert_eq!((cut.messages, cut.parts, cut.lost), (3, 2, 1));
            assert!(cut.remarks[0].contains("message number 2 is over"), "{:?}", cut.remarks);
        }

        let passed_over = import(Nowhere { has_session: true }, 2048, &[3000]);
        assert_eq!((passed_over.already_there, passed_over.lost), (1, 0));
    }
}
