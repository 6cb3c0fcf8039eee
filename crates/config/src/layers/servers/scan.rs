//! Picking a few values out of a large JSON file.
//!
//! Invariant: only what is wanted is held. A parser that reads a stream takes it a byte at a time, which for many
//! megabytes would be most of a launch, so the rest is passed over unparsed.

use serde_json::{Map, Value};
use std::io::{self, BufRead, BufReader, Read};

/// This takes some tenths of a second to pass over. A file that is longer counts as cut short.
const FILE_BYTES_MAX: u64 = 256 << 20;

/// Of one value or key that is kept. It is the same as for a whole config file.
const KEPT_BYTES_MAX: usize = 1 << 20;

const BUFFER_BYTES: usize = 32 << 10;

/// The file's object, with only the values at the `wanted` paths of keys.
pub(super) fn pick(file: impl Read, wanted: &[Vec<&str>]) -> io::Result<Value> {
    let mut scanner = Scanner(BufReader::with_capacity(BUFFER_BYTES, file.take(FILE_BYTES_MAX)));
    if scanner.0.fill_buf()?.starts_with(b"\xef\xbb\xbf") {
        scanner.0.consume(3);
    }
    match scanner.peek()? {
        Some(b'{') => scanner.object(wanted),
        Some(_) => Err(io::Error::other("it is not a JSON object")),
        None => Ok(Value::Null),
    }
}

struct Scanner<R>(R);

impl<R: BufRead> Scanner<R> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.0.fill_buf()?.first() {
                Some(byte) if byte.is_ascii_whitespace() => self.0.consume(1),
                other => return Ok(other.copied()),
            }
        }
    }

    /// Reads from an opening brace to its closing one.
    fn object(&mut self, wanted: &[Vec<&str>]) -> io::Result<Value> {
        let mut kept = Map::new();
        self.0.consume(1);
        while self.peek()? != Some(b'}') {
            let key = self.value()?;
            let (Value::String(key), Some(b':')) = (key, self.peek()?) else { return Err(not_json()) };
            self.0.consume(1);
            let below: Vec<_> = wanted.iter().filter(|path| path[0] == key).map(|path| path[1..].to_vec()).collect();
            if below.iter().any(Vec::is_empty) {
                kept.insert(key, self.value()?);
            } else if !below.is_empty() && self.peek()? == Some(b'{') {
                kept.insert(key, self.object(&below)?);
            } else {
                self.pass(|_| Ok(()))?;
            }
            if self.peek()? == Some(b',') {
                self.0.consume(1);
            }
        }
        self.0.consume(1);
        Ok(kept.into())
    }

    fn value(&mut self) -> io::Result<Value> {
        let mut bytes = Vec::new();
        self.pass(|piece| {
            bytes.extend_from_slice(piece);
            if bytes.len() > KEPT_BYTES_MAX {
                return Err(io::Error::other(format!("a value is over {}", domain::text::size(KEPT_BYTES_MAX as u64))));
            }
            Ok(())
        })?;
        serde_json::from_slice(&bytes).map_err(|_| not_json())
    }

    /// Passes over one key or value, up to the mark that follows it, and gives `take` its pieces.
    fn pass(&mut self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut place = Place::default();
        loop {
            let buffer = self.0.fill_buf()?;
            if buffer.is_empty() {
                return Err(io::Error::other("it is cut short"));
            }
            let end = place.end_in(buffer);
            let length = end.unwrap_or(buffer.len());
            take(&buffer[..length])?;
            self.0.consume(length);
            if end.is_some() {
                return Ok(());
            }
        }
    }
}

/// How far into a value the scanner is.
#[derive(Default)]
struct Place {
    depth: usize,
    is_in_string: bool,
    /// The last buffer ended with the backslash of an escape.
    is_in_escape: bool,
}

impl Place {
    /// Where the value ends, if it does in these bytes.
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = usize::from(self.is_in_escape);
        while at < bytes.len() {
            if self.is_in_string {
                let Some(offset) = memchr::memchr2(b'"', b'\\', &bytes[at..]) else { break };
                at += offset;
                self.is_in_string = bytes[at] == b'\\';
                at += if self.is_in_string { 2 } else { 1 };
                continue;
            }
            match bytes[at] {
                b',' | b':' | b'}' | b']' if self.depth == 0 => return Some(at),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                b'"' => self.is_in_string = true,
                _ => {}
            }
            at += 1;
        }
        self.is_in_escape = at > bytes.len();
        None
    }
}

fn not_json() -> io::Error {
    io::Error::other("it is not valid JSON")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Gives at most this many bytes for each read.
    struct Pieces<'a>(&'a [u8], usize);

    impl Read for Pieces<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let length = self.1.min(buffer.len());
            self.0.read(&mut buffer[..length])
        }
    }

    #[test]
    fn the_same_values_are_picked_wherever_a_read_ends_and_a_cut_file_is_refused() {
        let tricky = json!(["\\", "\"}, \"a\": {", { "a": 0, "é": "\\\"" }]);
        let whole =
            json!({ "x": tricky, "p": { "/o": { "a": 1 }, "/\"h": { "x": tricky, "a": tricky }, "n": null }, "a": 2 });
        let wanted = [vec!["a"], vec!["p", "/\"h", "a"], vec!["p", "n", "a"]];
        for text in [format!("{whole}"), format!("{whole:#}").replace('\n', "\r\n")] {
            for size in 1..20 {
                let picked = pick(Pieces(text.as_bytes(), size), &wanted).unwrap();
                assert_eq!(picked, json!({ "p": { "/\"h": { "a": tricky } }, "a": 2 }), "{size}");
            }
            for end in 1..text.len() {
                assert!(pick(&text.as_bytes()[..end], &wanted).is_err(), "{end}");
            }
        }
    }
}
