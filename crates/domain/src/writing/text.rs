//! Small pure helpers for text that came from a user, a model or a tool.

use std::borrow::Cow;
use std::time::Duration;

/// At most `bytes` from the start, cut between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most `bytes` from the end, cut between characters.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The first words of `text` on one line, safe to print, with `…` if some were left out.
pub fn one_line(text: &str, bytes: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.extend(head(word, bytes + 4).chars().map(visible));
        if line.len() > bytes {
            return format!("{}…", head(&line, bytes).trim_end());
        }
    }
    line
}

/// A name in lower case, without the marks that people put between its words.
pub fn squashed(name: &str) -> String {
    squashed_characters(name).collect()
}

/// The characters of [`squashed`], for a comparison that can stop at the first that differs.
pub fn squashed_characters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
}

/// A character that a terminal would act on, or that reorders text, becomes a picture of itself.
pub fn visible(c: char) -> char {
    match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// `text` with nothing in it that a terminal would act on, but for line feeds and tabs.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").chars().map(|c| if matches!(c, '\n' | '\t') { c } else { visible(c) }).collect()
}

/// How many bytes at the end of `bytes` begin a character without finishing it.
pub fn unfinished_character(bytes: &[u8]) -> usize {
    for (back, byte) in bytes.iter().rev().take(3).enumerate() {
        match byte.leading_ones() as usize {
            1 => {}
            length @ 2..=4 if length > back + 1 => return back + 1,
            _ => break,
        }
    }
    0
}

/// As `String::from_utf8_lossy`, which goes byte by byte and so is slow on bulk text that is valid.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// `1.5 MB`. Units are powers of 1024, here and in the config.
pub fn size(bytes: u64) -> String {
    const UNITS: [(u64, &str); 3] = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")];
    let Some((unit, name)) = UNITS.into_iter().find(|(unit, _)| bytes >= *unit) else {
        return format!("{bytes} B");
    };
    let tenths = (u128::from(bytes) * 10 + u128::from(unit) / 2) / u128::from(unit);
    if tenths >= 1000 || tenths % 10 == 0 {
        format!("{} {name}", (tenths + 5) / 10)
    } else {
        format!("{}.{} {name}", tenths / 10, tenths % 10)
    }
}

/// `1 round`, `2 rounds`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few `names` of `total`, and how many more there are.
pub fn first_few(names: &[String], total: usize) -> String {
    match total.saturating_sub(names.len()) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// `45s`, `3m20s`, `2d4h`.
pub fn span(time: Duration) -> String {
    let pair = |big: u64, big_unit, small: u64, small_unit| match small {
        0 => format!("{big}{big_unit}"),
        _ => format!("{big}{big_unit}{small}{small_unit}"),
    };
    match time.as_secs() {
        0 if !time.is_zero() => format!("{}ms", time.as_millis()),
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => pair(s / 60, 'm', s % 60, 's'),
        s @ 3600..86400 => pair(s / 3600, 'h', s / 60 % 60, 'm'),
        s => pair(s / 86400, 'd', s / 3600 % 24, 'h'),
    }
}

/// Where `words` occur in `text`, in any case.
pub fn matches<'a>(text: &'a str, words: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
    let first = words.chars().next().unwrap_or_default();
    let upper = first.to_uppercase().next().unwrap_or(first);
    let starts = memchr::memchr2_iter(first_byte(fold(first)), first_byte(upper), text.as_bytes());
    // Most places are ruled out by one more byte, with nothing decoded.
    let last = words.bytes().enumerate().next_back().filter(|_| words.is_ascii());
    let may_match = move |start: &usize| match last {
        Some((at, wanted)) => text.as_bytes().get(start + at).is_some_and(|found| found.eq_ignore_ascii_case(&wanted)),
        None => !words.is_empty(),
    };
    starts.filter(may_match).filter_map(move |start| {
        let mut rest = text[start..].chars();
        let is_match = words.chars().all(|wanted| rest.next().is_some_and(|found| fold(found) == fold(wanted)));
        is_match.then(|| start..text.len() - rest.as_str().len())
    })
}

fn fold(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { c.to_lowercase().next().unwrap_or(c) }
}

fn first_byte(c: char) -> u8 {
    c.encode_utf8(&mut [0; 4]).as_bytes()[0]
}

/// `$1.25`, from millionths of a dollar.
pub fn dollars(micros: u64) -> String {
    let is_under_a_cent = (1..10_000).contains(&micros);
    let decimals = if is_under_a_cent { 4 } else { 2 };
    format!("${:.decimals$}", micros as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("a击b", 2), tail("a击b", 2)), ("a", "b"));
        assert_eq!(one_line("  one\n two 击击击", 12), "one two 击…");
    }

    #[test]
    fn words_match_in_any_case_up_to_the_end_of_the_text() {
        let found = |text, words| matches(text, words).map(|range| (range.start, range.end)).collect::<Vec<_>>();
        assert_eq!(found("sell SELF sel self", "Self"), [(5, 9), (14, 18)]);
        assert_eq!(found("s击 École", "école"), [(5, 11)]);
        assert_eq!([found("se", "self"), found("a\0", "")], [[]; 2]);
    }

    #[test]
    fn control_codes_become_pictures() {
        assert_eq!(printable("a\x1b[2J\r\n\tb\u{9b}\r"), "a␛[2J\n\tb\u{fffd}␍");
    }

    #[test]
    fn an_unfinished_character_is_measured() {
        let bytes = "a😀".as_bytes();
        assert_eq!([1, 2, 3, 4, 5].map(|end| unfinished_character(&bytes[..end])), [0, 1, 2, 3, 0]);
    }

    #[test]
    fn sizes_and_spans_read_well() {
        assert_eq!([0, 1536, 256 << 20, 200_000].map(size), ["0 B", "1.5 KB", "256 MB", "195 KB"]);
        assert_eq!([0, 200, 300, 187_200].map(|s| span(Duration::from_secs(s))), ["0s", "3m20s", "5m", "2d4h"]);
    }
}
