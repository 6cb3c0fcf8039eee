//! Reading a log a line at a time, while its program may still be writing it.
//!
//! Invariant: no more than [`LINE_BYTES_MAX`] of a file is held, however long a line is.

use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

/// Models take images of 5 MB, and a line may have one twice. A longer line is passed over.
const LINE_BYTES_MAX: usize = 16 << 20;
/// The decoder holds this much. zstd needs no more up to level 19.
const WINDOW_BYTES_MAX: u64 = 8 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(crate) struct Lines {
    file: BufReader<Box<dyn Read>>,
    name: String,
    buffer: Vec<u8>,
    number: u64,
    /// How much has been read, after any decompression.
    pub(crate) bytes: u64,
    has_failed: bool,
}

pub(crate) struct Line<'a> {
    /// The first is 1.
    pub(crate) number: u64,
    file_name: &'a str,
    /// Its text, or what is wrong with it.
    text: Result<&'a str, String>,
    is_ended: bool,
}

impl Lines {
    /// What is written to the file from now on is left for the next import.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = host::files::open_regular(path)?;
        let bytes = file.metadata()?.len();
        let file = file.take(bytes);
        let file: Box<dyn Read> = if path.extension().is_some_and(|extension| extension == "zst") {
            Box::new(Frames { between: Some(BufReader::new(file)), frame: None })
        } else {
            Box::new(file)
        };
        Ok(Self {
            file: BufReader::with_capacity(BUFFER_BYTES, file),
            name: super::file_name(path).into(),
            buffer: Vec::new(),
            number: 0,
            bytes: 0,
            has_failed: false,
        })
    }

    /// The next line that is not blank. An error in reading is the last line's.
    pub(crate) fn next(&mut self) -> Option<Line<'_>> {
        while !self.has_failed {
            self.number += 1;
            let trouble = match self.fill_buffer() {
                Ok(0) => return None,
                Ok(bytes) if bytes > LINE_BYTES_MAX => {
                    Some(format!("is over {}", domain::text::size(LINE_BYTES_MAX as u64)))
                }
                Ok(_) if self.buffer.trim_ascii().is_empty() => continue,
                Ok(_) => None,
                Err(error) => {
                    self.has_failed = true;
                    Some(format!("cannot be read, nor can the rest ({error})"))
                }
            };
            let is_ended = self.buffer.ends_with(b"\n");
            let text = match trouble {
                Some(trouble) => Err(trouble),
                None => Ok(mended(&mut self.buffer).trim_start_matches(BYTE_ORDER_MARK)),
            };
            return Some(Line { number: self.number, file_name: &self.name, text, is_ended });
        }
        None
    }

    /// Returns the length of the line, of which the buffer may have only the start.
    fn fill_buffer(&mut self) -> io::Result<usize> {
        self.buffer.clear();
        let mut bytes = self.file.by_ref().take(LINE_BYTES_MAX as u64).read_until(b'\n', &mut self.buffer)?;
        if bytes == LINE_BYTES_MAX && !self.buffer.ends_with(b"\n") {
            bytes += self.file.skip_until(b'\n')?;
        }
        self.bytes += bytes as u64;
        Ok(bytes)
    }
}

impl<'a> Line<'a> {
    /// The error is a sentence that names the line.
    pub(crate) fn parse<T: Deserialize<'a>>(&self) -> Result<T, String> {
        let text = self.text.clone().map_err(|trouble| self.naming(&trouble))?;
        serde_json::from_str(text).map_err(|error| {
            if error.is_eof() && !self.is_ended {
                self.naming("is cut short, or is still being written")
            } else {
                self.naming(&format!("cannot be read ({error})"))
            }
        })
    }

    pub(crate) fn naming(&self, trouble: &str) -> String {
        format!("line {} of {} {trouble}", self.number, self.file_name)
    }
}

/// The line as text that a JSON parser takes, with a stand-in for whatever is no character.
fn mended(line: &mut Vec<u8>) -> &str {
    let may_have_surrogates = match str::from_utf8(line) {
        Ok(text) => text.contains("\\ud") || text.contains("\\uD"),
        Err(_) => {
            *line = String::from_utf8_lossy(line).into_owned().into_bytes();
            true
        }
    };
    if may_have_surrogates {
        replace_lone_surrogates(line);
    }
    str::from_utf8(line).unwrap_or_default()
}

/// JavaScript writes half of a surrogate pair when it has cut a text in the middle of an emoji.
fn replace_lone_surrogates(json: &mut [u8]) {
    const ESCAPE_BYTES: usize = 6;
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < json.len() {
        if json[at] != b'\\' {
            at += 1;
            continue;
        }
        match (unit_at(json, at), unit_at(json, at + ESCAPE_BYTES)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 2 * ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => json[at..at + ESCAPE_BYTES].copy_from_slice(b"\\ufffd"),
            _ => at += 2,
        }
    }
}

type Compressed = BufReader<Take<File>>;

/// A zstd file, which has another frame for each time that it was appended to.
struct Frames {
    /// The file, while no frame has it.
    between: Option<Compressed>,
    frame: Option<StreamingDecoder<Compressed, ruzstd::decoding::FrameDecoder>>,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(mut file) = self.between.take()
                && !file.fill_buf()?.is_empty()
            {
                let frame = StreamingDecoder::new_with_max_window_size(file, WINDOW_BYTES_MAX);
                self.frame = Some(frame.map_err(io::Error::other)?);
            }
            let Some(frame) = &mut self.frame else { return Ok(0) };
            match frame.read(buffer)? {
                0 => self.between = self.frame.take().map(StreamingDecoder::into_inner),
                bytes => return Ok(bytes),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_character_is_replaced() {
        let cases: [(&[u8], &str); 5] = [
            (br#""a\ud83d""#, "a\u{fffd}"),
            (br#""\ude00\ud83d\ude00""#, "\u{fffd}\u{1f600}"),
            (br#""\\ud83d""#, r"\ud83d"),
            (br#""\uD83D\n""#, "\u{fffd}\n"),
            (b"\"a\xff\"", "a\u{fffd}"),
        ];
        for (json, text) in cases {
            assert_eq!(serde_json::from_str::<String>(mended(&mut json.to_vec())).unwrap(), text);
        }
    }
}
