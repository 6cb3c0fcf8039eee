//! The words of the index. These rules are part of the stored format.
//!
//! A word is cut into atoms at punctuation, at humps, and after each character of a script that has no spaces. The index
//! has each atom and each pair of neighbours, so `parse_config`, `src/main.rs` and `解析器` are found with no positions.

/// Past this a token is a hash or an encoding, and its start tells it apart.
const TOKEN_BYTES_MAX: usize = 24;

fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// Of a run of letters and digits.
fn atoms(mut run: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut chars = run.char_indices().peekable();
        let (mut last, mut end) = (chars.next()?.1, run.len());
        while let Some((at, c)) = chars.next() {
            let is_hump =
                c.is_uppercase() && (!last.is_uppercase() || chars.peek().is_some_and(|(_, next)| next.is_lowercase()));
            if is_hump || stands_alone(c) || stands_alone(last) {
                end = at;
                break;
            }
            last = c;
        }
        let atom;
        (atom, run) = run.split_at(end);
        Some(atom)
    })
}

fn runs(word: &str) -> impl Iterator<Item = &str> {
    word.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())
}

fn push(out: &mut String, first: &str, second: &str) {
    let start = out.len();
    for piece in [first, second].map(|piece| proto::text::head(piece, 2 * TOKEN_BYTES_MAX)) {
        if piece.is_ascii() { out.push_str(piece) } else { out.extend(piece.chars().flat_map(char::to_lowercase)) }
    }
    out.truncate(out.floor_char_boundary(start + TOKEN_BYTES_MAX));
    out[start..].make_ascii_lowercase();
    out.push(' ');
}

/// A call's arguments are JSON, in which a line ends with `\n`.
fn unescaped(text: &str) -> String {
    text.replace("\\n", " ").replace("\\t", " ")
}

/// Separated by spaces.
pub(crate) fn of_text(text: &str) -> String {
    let mut out = String::with_capacity(2 * text.len());
    for word in unescaped(text).split_whitespace() {
        let mut last = None;
        for run in runs(word) {
            let mut count = 0;
            for atom in atoms(run) {
                push(&mut out, atom, "");
                last.replace(atom).into_iter().for_each(|last| push(&mut out, last, atom));
                count += 1;
            }
            // So that it is also found when it is typed in one case.
            if count > 2 && run.is_ascii() {
                push(&mut out, run, "");
            }
        }
    }
    out
}

/// Those that any text with these words has.
pub(crate) fn of_query(query: &str) -> String {
    let mut out = String::new();
    for word in unescaped(query).split_whitespace() {
        match &runs(word).flat_map(atoms).collect::<Vec<_>>()[..] {
            [only] => push(&mut out, only, ""),
            several => several.windows(2).for_each(|pair| push(&mut out, pair[0], pair[1])),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_text_has_every_token_of_a_word_in_it(word in "[a-cA-Cİß0-9_./解析é\\\\n]{1,40}", before in "[a-z解]{0,3}[ (/]", after in "[ ).:][a-z]{0,3}") {
            let text = of_text(&format!("{before}{word}{after}"));
            for token in of_query(&word).split_whitespace() {
                prop_assert!(text.split(' ').any(|other| other == token), "{token} is not in {text}");
            }
        }
    }
}
