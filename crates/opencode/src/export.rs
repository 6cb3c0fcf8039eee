//! opencode's export, `{info, messages: [{info, parts}]}`, read one message at a time.

use crate::history::Converter;
use anyhow::{Result, bail};
use proto::importer::Importer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::cell::Cell;
use std::{fmt, io};

/// A message is held whole, with its parts. As for a line of our own export.
const ENTRY_BYTES_MAX: usize = 256 << 20;

/// Fails once `room` is used up. Each message renews it.
struct Metered<'a, R> {
    file: R,
    room: &'a Cell<usize>,
}

impl<R: io::Read> io::Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.room.set(self.room.get().checked_sub(bytes).ok_or_else(|| io::Error::other("a message is over 256 MB"))?);
        Ok(bytes)
    }
}

#[derive(Deserialize)]
struct Entry {
    info: Box<RawValue>,
    #[serde(default)]
    parts: Vec<Box<RawValue>>,
}

struct Messages<'a, 'b>(Converter<'a, 'b>, &'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Messages<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Messages<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(Entry { info, parts }) = list.next_element()? {
            self.1.set(ENTRY_BYTES_MAX);
            self.0.message(None, None, None, info.get());
            parts.iter().for_each(|part| self.0.part(part.get()));
        }
        Ok(())
    }
}

struct Whole<'a, 'b> {
    out: &'a mut Importer<'b>,
    room: &'a Cell<usize>,
    has_begun: bool,
}

impl<'de> Visitor<'de> for &mut Whole<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `info` and `messages`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (mut session, mut has_messages) = (None, false);
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "info" => session = Some(map.next_value()?),
                "messages" if !std::mem::replace(&mut has_messages, true) => {
                    let converter =
                        Converter::begin(self.out, session.take().ok_or_else(|| A::Error::missing_field("info"))?);
                    self.has_begun = converter.is_some();
                    match converter {
                        Some(converter) => map.next_value_seed(Messages(converter, self.room))?,
                        None => {
                            // What is passed over is not held.
                            self.room.set(usize::MAX);
                            map.next_value::<IgnoredAny>()?;
                            self.room.set(ENTRY_BYTES_MAX);
                        }
                    }
                }
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        if has_messages { Ok(()) } else { Err(A::Error::missing_field("messages")) }
    }
}

pub fn import_export(file: impl std::io::BufRead, out: &mut Importer<'_>) -> Result<()> {
    let room = &Cell::new(ENTRY_BYTES_MAX);
    let mut whole = Whole { out, room, has_begun: false };
    match (serde_json::Deserializer::from_reader(Metered { file, room }).deserialize_map(&mut whole), whole.has_begun) {
        (Ok(()), false) => return Ok(()),
        (Err(error), false) => bail!("it is neither a database, nor an export of opencode's or of skein's ({error})"),
        (Err(error), true) => out.lose_here(&format!("the rest of the file cannot be read ({error})")),
        (Ok(()), true) => {}
    }
    out.end();
    Ok(())
}
