//! Reading a text as if each of its lines ended in a line feed alone.

use super::sheet::Text;
use std::io::{self, BufRead, BufReader, Cursor, Read};

struct LineFeeds {
    text: Text,
    line: Cursor<Vec<u8>>,
}

pub(super) fn without_carriage_returns(text: Text) -> Text {
    Box::new(BufReader::new(LineFeeds { text, line: Cursor::default() }))
}

impl Read for LineFeeds {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            self.line.set_position(0);
            let line = self.line.get_mut();
            line.clear();
            self.text.read_until(b'\n', line)?;
            if line.ends_with(b"\r\n") {
                line.remove(line.len() - 2);
            }
        }
        self.line.read(buffer)
    }
}
