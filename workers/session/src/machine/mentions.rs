//! The files that a prompt names with `@`.

use domain::mention::{self, Mention, Named};
use domain::text::one_line;

/// Each is read whole into the context.
const FILES_MAX: usize = 8;

/// A row or two of the screen.
const NAMES_BYTES_MAX: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Mentions {
    pub(crate) attached: Vec<Mention>,
    surplus: Vec<String>,
    missing: Vec<String>,
    /// Those whose lines are not there, each with the reason.
    wrong_lines: Vec<(Mention, String)>,
}

impl Mentions {
    pub(crate) fn of(prompt: &str, exists: impl Fn(&str) -> bool) -> Self {
        let mut found = Self::default();
        for named in mention::find(prompt, &exists) {
            match named {
                Named::Present(mention) if !found.attached.contains(&mention) => found.attached.push(mention),
                Named::Absent(Mention { path, .. })
                    if is_meant_as_path(&path, &exists) && !found.missing.contains(&path) =>
                {
                    found.missing.push(path)
                }
                _ => {}
            }
        }
        let surplus = found.attached.split_off(found.attached.len().min(FILES_MAX));
        found.surplus = surplus.iter().map(Mention::to_string).collect();
        found
    }

    /// Leaves out those of which `fault` says why their lines cannot be attached.
    pub(crate) fn checked(mut self, fault: impl Fn(&Mention) -> Option<String>) -> Self {
        for mention in std::mem::take(&mut self.attached) {
            match fault(&mention) {
                Some(why) => self.wrong_lines.push((mention, why)),
                None => self.attached.push(mention),
            }
        }
        self
    }

    /// Says what is not attached, since the user would otherwise think that the model has those files.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let names = |paths: &[String]| one_line(&paths.join(", "), NAMES_BYTES_MAX);
        let mut remarks = Vec::new();
        if !self.missing.is_empty() {
            remarks.push(format!("Not attached, as there is no such file: {}", names(&self.missing)));
        }
        for (mention, why) in &self.wrong_lines {
            remarks.push(format!("Not attached, as {why}: {}", names(&[mention.to_string()])));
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
        let attached = Mentions::of(prompt, exists).attached;
        assert_eq!(attached.iter().map(ToString::to_string).collect::<Vec<_>>(), ["a.rs", "my notes.md"]);
    }

    #[test]
    fn only_what_looks_like_a_path_is_missed() {
        let prompt = "@b.rs, @src/nett @b.rs @alice. @types/node @pytest.fixture @app.get(\"/\") @@ @1.5 me@c.org";
        assert_eq!(Mentions::of(prompt, exists).missing, ["b.rs", "src/nett"]);
    }
}
