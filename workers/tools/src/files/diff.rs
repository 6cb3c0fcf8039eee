//! A change to a file as a unified diff, for the user to read.

use domain::Weigh;
use domain::diff::{Hunk, Hunks, Openers, Side, Span};
use similar::{ChangeTag, TextDiff};
use std::time::Duration;
use syntax::Lexer;

pub(crate) const CONTEXT_LINES: usize = 3;

/// Past this the diff is coarser, and still right.
const TIME_MAX: Duration = Duration::from_millis(200);

/// Comparing costs some 50 bytes a line, and the diff must fit a frame.
const CHANGED_BYTES_MAX: usize = 2 << 20;

/// Reads one version of a file from its top, to learn what each hunk begins inside.
struct Reading<'a> {
    lexer: Lexer,
    rest: &'a [u8],
    lines_read: u64,
}

impl Reading<'_> {
    /// The spans must come in order.
    fn opener_at(&mut self, span: Span) -> String {
        while self.lexer.knows_language()
            && self.lines_read < span.lines_before()
            && let Some(end) = memchr::memchr(b'\n', self.rest)
        {
            self.lexer.skip(&String::from_utf8_lossy(&self.rest[..end]));
            self.rest = &self.rest[end + 1..];
            self.lines_read += 1;
        }
        self.lexer.opener()
    }
}

/// `name` tells the file's language. `None` if the change is too widespread to show.
pub(crate) fn unified(name: &str, old: &[u8], new: &[u8]) -> Option<Hunks> {
    let [mut old_reading, mut new_reading] =
        [old, new].map(|rest| Reading { lexer: Lexer::new(name), rest, lines_read: 0 });
    // Only the changed middle is compared, so a small edit to a large file is cheap.
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let start = memchr::memrchr_iter(b'\n', &old[..same_start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let same_end =
        old[same_start..].iter().rev().zip(new[same_start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let ending = &old[old.len() - same_end..];
    let unused = memchr::memchr_iter(b'\n', ending).nth(CONTEXT_LINES).map_or(0, |at| same_end - at - 1);
    let skipped = memchr::memchr_iter(b'\n', &old[..start]).count();
    let [old, new] = [old, new].map(|bytes| &bytes[start..bytes.len() - unused]);
    if old.len() + new.len() > CHANGED_BYTES_MAX {
        return None;
    }

    let [old, new] = [old, new].map(String::from_utf8_lossy);
    // The library's own splitting would also end a line at a lone carriage return.
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(TIME_MAX).diff_slices(&old, &new);
    let span = |start: usize, end: usize| Span::of(skipped + start..skipped + end);
    let mut hunks = Hunks::default();
    for operations in diff.grouped_ops(CONTEXT_LINES) {
        let first = operations.first()?;
        let last = operations.last()?;
        let from = span(first.old_range().start, last.old_range().end);
        let to = span(first.new_range().start, last.new_range().end);
        let openers = Openers { old: &old_reading.opener_at(from), new: &new_reading.opener_at(to) };
        let mut hunk = Hunk::new(from, to).inside(openers);
        for change in operations.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let side = match change.tag() {
                ChangeTag::Equal => Side::Both,
                ChangeTag::Delete => Side::Old,
                ChangeTag::Insert => Side::New,
            };
            hunk.push(side, change.value());
        }
        hunks.list.push(hunk);
    }
    Some(hunks).filter(|hunks| hunks.weight() <= CHANGED_BYTES_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(old: &str, new: &str) -> String {
        unified("a", old.as_bytes(), new.as_bytes()).unwrap().to_string()
    }

    #[test]
    fn a_diff_has_context_and_real_line_numbers() {
        let old: String = (1..=100).map(|n| format!("line {n}\n")).collect();
        assert_eq!(
            text(&old, &old.replace("line 50\n", "line fifty\n")),
            "@@ -47,7 +47,7 @@\n line 47\n line 48\n line 49\n-line 50\n+line fifty\n line 51\n line 52\n line 53\n"
        );
        assert_eq!(text("", "a\nb"), "@@ -0,0 +1,2 @@\n+a\n+b\n\\ No newline at end of file\n");
        assert_eq!(text("a\n", "a\na\n"), "@@ -1,1 +1,2 @@\n a\n+a\n");
        assert_eq!(text("", "a\rb\r\n"), "@@ -0,0 +1,1 @@\n+a\rb\r\n");
    }
}
