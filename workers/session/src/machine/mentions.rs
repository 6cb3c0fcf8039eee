//! The files that a prompt names with `@`.

use domain::text::{head, one_line};

/// Each is read whole into the context.
const FILES_MAX: usize = 8;

/// A pasted log may have thousands of words that look like one, and each costs a look at the disk.
const CANDIDATES_MAX: usize = 64;

/// A row or two of the screen.
const NAMES_BYTES_MAX: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Mentions {
    pub(crate) attached: Vec<String>,
    surplus: Vec<String>,
    missing: Vec<String>,
}

impl Mentions {
    /// A path with spaces is in double quotes. Punctuation after a path is not part of it, unless such a file exists.
    pub(crate) fn of(prompt: &str, exists: impl Fn(&str) -> bool) -> Self {
        let prompt = &domain::embedded::own_words(prompt);
        let begins_word = |at: &usize| prompt[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
        let mut found = Self::default();
        for at in prompt.match_indices('@').map(|(at, _)| at).filter(begins_word).take(CANDIDATES_MAX) {
            let rest = head(&prompt[at + 1..], 1024);
            let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
            let word = quoted.or(rest.split(char::is_whitespace).next()).unwrap_or_default();
            let bare = word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')']);
            let (list, path) = match [bare, word].into_iter().find(|path| !path.is_empty() && exists(path)) {
                Some(path) => (&mut found.attached, path),
                None if is_meant_as_path(bare, &exists) => (&mut found.missing, bare),
                None => continue,
            };
            if !list.iter().any(|listed| listed == path) {
                list.push(path.into());
            }
        }
        found.surplus = found.attached.split_off(found.attached.len().min(FILES_MAX));
        found
    }

    /// Says what is not attached, since the user would otherwise think that the model has those files.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let names = |paths: &[String]| one_line(&paths.join(", "), NAMES_BYTES_MAX);
        let mut remarks = Vec::new();
        if !self.missing.is_empty() {
            remarks.push(format!("Not attached, as there is no such file: {}", names(&self.missing)));
        }
        if !self.surplus.is_empty() {
            remarks.push(format!("Not attached, as a prompt takes {FILES_MAX} files: {}", names(&self.surplus)));
        }
        remarks
    }
}

/// A word after `@` may also be a person, a decorator or a package's scope.
fn is_meant_as_path(word: &str, exists: impl Fn(&str) -> bool) -> bool {
    let is_extension = |end: &str| (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_lowercase());
    word.rsplit_once('.').is_some_and(|(_, end)| is_extension(end))
        || word.split_once('/').is_some_and(|(first, _)| !first.is_empty() && exists(first))
}

#[cfg(test)]
mod tests {
    use super::Mentions;

    fn exists(path: &str) -> bool {
        ["a.rs", "my notes.md", "b.org", "src"].contains(&path)
    }

    #[test]
    fn only_files_that_exist_are_attached() {
        let prompt = "@a.rs, (@\"my notes.md\") me@b.org @decorator @ @a.rs?";
        assert_eq!(Mentions::of(prompt, exists).attached, ["a.rs", "my notes.md"]);
    }

    #[test]
    fn only_what_looks_like_a_path_is_missed() {
        let prompt = "@b.rs, @src/nett @b.rs @alice. @types/node @pytest.fixture @app.get(\"/\") @@ @1.5 me@c.org";
        assert_eq!(Mentions::of(prompt, exists).missing, ["b.rs", "src/nett"]);
    }
}
