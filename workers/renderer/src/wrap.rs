//! From any text to rows that are safe to draw and fit their width.

use proto::text::visible;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const TAB: &str = "    ";

/// Shows every character, a control code as a picture of itself.
pub(crate) fn exact(line: &str) -> String {
    line.strip_suffix('\r').unwrap_or(line).replace('\t', TAB).chars().map(visible).collect()
}

/// For a command's output: colours are dropped, and a line that was overwritten shows its last state.
pub(crate) fn settled(line: &str) -> String {
    let last = line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default();
    let mut pieces = last.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.find(|c| ('@'..='~').contains(&c)).map_or("", |end| &piece[end + 1..]));
    exact(&std::iter::once(first).chain(rest).collect::<String>())
}

/// Breaks one line after spaces where it can, and between graphemes where it must.
pub(crate) fn wrap(line: &str, width: usize) -> Vec<&str> {
    if line.len() <= width {
        return vec![line];
    }
    let (mut rows, mut start, mut used, mut word) = (Vec::new(), 0, 0, None);
    for (at, grapheme) in line.grapheme_indices(true) {
        let cells = if grapheme.len() == 1 { 1 } else { grapheme.width() };
        while used + cells > width && at > start {
            let (end, before) = word.take().filter(|_| grapheme != " ").unwrap_or((at, used));
            rows.push(&line[start..end]);
            (start, used) = (end, used - before);
        }
        if grapheme == " " && used == 0 && !rows.is_empty() && !line[..at].ends_with(' ') {
            start = at + 1;
            continue;
        }
        used += cells;
        if grapheme == " " {
            word = Some((at + 1, used));
        }
    }
    rows.extend(Some(&line[start..]).filter(|rest| !rest.is_empty()));
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn lines_break_after_words() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("one twofold 击击击击", 7), ["one ", "twofold", "击击击", "击"]);
    }

    #[test]
    fn u8_control_codes_never_survive() {
        assert_eq!(exact("a\x1b]52;c;x\x07\rb\t\r"), "a␛]52;c;x␇␍b    ");
        assert_eq!(settled("10%\r\x1b[32m100%\x1b[0m\x1b[?1049h\r"), "100%");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

        #[test]
        fn rows_fit_and_lose_nothing_but_spaces(line in "[ab 击✅]{0,60}", width in 2..20usize) {
            let rows = wrap(&line, width);
            prop_assert!(rows.iter().all(|row| row.width() <= width));
            prop_assert_eq!(rows.concat().replace(' ', ""), line.replace(' ', ""));
        }
    }
}
