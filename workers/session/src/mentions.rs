//! The files that a prompt names with `@`.

/// Each is read whole into the context.
const FILES_MAX: usize = 8;

/// A pasted log may have thousands of words that look like one, and each costs a look at the disk.
const CANDIDATES_MAX: usize = 64;

/// A path with spaces is in double quotes. Punctuation after a path is not part of it, unless such a file exists.
pub(crate) fn files(prompt: &str, exists: impl Fn(&str) -> bool) -> Vec<&str> {
    let begins_word = |at: &usize| prompt[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    let mut found = Vec::new();
    for at in prompt.match_indices('@').map(|(at, _)| at).filter(begins_word).take(CANDIDATES_MAX) {
        let rest = proto::text::head(&prompt[at + 1..], 1024);
        let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
        let word = quoted.or(rest.split(char::is_whitespace).next()).unwrap_or_default();
        let path = [word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')']), word];
        found.extend(
            path.into_iter().find(|path| !path.is_empty() && exists(path)).filter(|path| !found.contains(path)),
        );
    }
    found.truncate(FILES_MAX);
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_files_that_exist_are_attached() {
        let exists = |path: &str| ["a.rs", "my notes.md", "b.org"].contains(&path);
        let prompt = "@a.rs, (@\"my notes.md\") me@b.org @decorator @ @a.rs?";
        assert_eq!(super::files(prompt, exists), ["a.rs", "my notes.md"]);
    }
}
