//! Whether a file has the lines that a prompt names.

use domain::mention::{LineRange, Mention};
use domain::text::counted;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// This is read in a fraction of a second. Lines that lie further in are taken to be there.
const COUNTED_BYTES_MAX: u64 = 256 << 20;

/// Why the lines cannot be attached, as a clause. A range that only ends past the file's end can be. This blocks.
pub fn fault(directory: &Path, mention: &Mention) -> Option<String> {
    let LineRange { first, last } = mention.lines?;
    if first == 0 {
        return Some("lines are counted from 1".into());
    }
    if last < first {
        return Some("the range ends before it begins".into());
    }
    match count_if_fewer(&directory.join(&mention.path), first) {
        Ok(None) => None,
        Ok(Some(count)) => Some(format!("the file has only {}", counted(count, "line"))),
        Err(error) => Some(format!("its lines cannot be read ({error})")),
    }
}

fn count_if_fewer(path: &Path, wanted: u64) -> io::Result<Option<u64>> {
    let mut reader = BufReader::new(crate::files::open_regular(path)?.take(COUNTED_BYTES_MAX));
    for count in 0..wanted {
        if reader.skip_until(b'\n')? == 0 {
            return Ok((reader.get_ref().limit() > 0).then_some(count));
        }
    }
    Ok(None)
}
