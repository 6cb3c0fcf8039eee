//! Where a piece of text leads when it is clicked.
//!
//! Invariant: a [`Url`] is printable ASCII, so it cannot end the sequence that carries it; and it is a web page or a
//! file on this machine, so a click starts no other kind of handler.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

/// Terminals drop longer ones.
const URL_BYTES_MAX: usize = 2000;

const WEB_SCHEMES: [&str; 2] = ["https://", "http://"];

/// A word with no slash and no line number is taken for a file only if it ends in one of these. Most are `self.name`.
const USUAL_EXTENSIONS: &str = "c cpp css go h html java js json jsx md py rb rs toml ts tsx txt yaml yml";

/// A desktop runs such a file, or follows it somewhere else, where it would show another.
const LAUNCHED_EXTENSIONS: &str = "app appimage bat cmd command desktop dmg exe fileloc inetloc jar lnk msi pkg ps1 run \
                                   scpt sh terminal tool url vbs webloc workflow";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Url(Arc<str>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Address {
    Url(Url),
    /// It leads nowhere until it is known which directory it starts from.
    Path(Arc<str>),
}

fn is_among(extensions: &str, extension: &str) -> bool {
    extensions.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

fn extension(path: &str) -> Option<&str> {
    let extension = path.rsplit('/').next()?.rsplit_once('.')?.1;
    let is_word =
        extension.starts_with(|c: char| c.is_ascii_alphabetic()) && extension.chars().all(char::is_alphanumeric);
    is_word.then_some(extension)
}

impl Url {
    /// Each byte that is not `plain` is percent-encoded.
    fn encoded(text: &str, is_plain: impl Fn(u8) -> bool) -> Option<Self> {
        let mut url = String::new();
        for byte in text.bytes() {
            if byte.is_ascii_graphic() && is_plain(byte) {
                url.push(byte.into());
            } else {
                let _ = write!(url, "%{byte:02X}");
            }
        }
        (url.len() <= URL_BYTES_MAX).then(|| Self(url.into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Address {
    /// The host must be plain: a user's name before it, or letters that only look Latin, would disguise it.
    pub(crate) fn web(text: &str) -> Option<Self> {
        let rest = WEB_SCHEMES.iter().find_map(|scheme| text.strip_prefix(scheme))?;
        let host = rest.split(['/', '?', '#']).next()?;
        let is_plain =
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        Url::encoded(text, |_| true).filter(|_| is_plain).map(Self::Url)
    }

    /// A file with no extension may be a program.
    pub(crate) fn file(path: &str) -> Option<Self> {
        let is_shown = !is_among(LAUNCHED_EXTENSIONS, extension(path)?);
        (is_shown && !path.starts_with('~') && !path.contains(':')).then(|| Self::Path(path.into()))
    }

    /// For a word that may be a file's name, such as `src/a.rs:12`.
    pub(crate) fn mentioned_file(word: &str) -> Option<Self> {
        let (path, place) = word.split_once([':', '#']).unwrap_or((word, ""));
        let is_path = path.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c));
        let is_place = place.chars().all(|c| c.is_ascii_digit() || ":-L".contains(c));
        let is_likely = path.contains('/') || !place.is_empty() || is_among(USUAL_EXTENSIONS, extension(path)?);
        Self::file(path).filter(|_| is_path && is_place && is_likely)
    }

    pub(crate) fn resolve(&mut self, directory: &str) {
        let Self::Path(path) = self else { return };
        let whole = if path.starts_with('/') { path.to_string() } else { format!("{directory}/{path}") };
        // A path that began with two slashes would name another machine.
        let url = format!("file:///{}", whole.trim_start_matches('/'));
        if let Some(url) = Url::encoded(&url, |byte| byte.is_ascii_alphanumeric() || b"/:._-".contains(&byte)) {
            *self = Self::Url(url);
        }
    }
}

/// The web addresses that are written out in `text`, without the punctuation that follows them.
pub(crate) fn written_in(text: &str) -> impl Iterator<Item = (Range<usize>, Address)> {
    let mut done = 0;
    text.match_indices("http").filter_map(move |(start, _)| {
        if start < done {
            return None;
        }
        let mut word = text[start..].split(|c: char| c.is_whitespace() || "<>\"`".contains(c)).next()?;
        // The longest address is far shorter than a line may be, and each one is looked through only once.
        if word.len() > URL_BYTES_MAX {
            done = start + word.len();
            return None;
        }
        let mut unopened = word.matches(')').count().saturating_sub(word.matches('(').count());
        loop {
            word = word.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', ']', '*']);
            let Some(shorter) = word.strip_suffix(')').filter(|_| unopened > 0) else { break };
            word = shorter;
            unopened -= 1;
        }
        if WEB_SCHEMES.iter().any(|scheme| word.starts_with(scheme)) {
            done = start + word.len();
        }
        Some((start..start + word.len(), Address::web(word)?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(address: Option<Address>) -> Option<String> {
        let mut address = address?;
        address.resolve("/my project");
        if let Address::Url(url) = address { Some(url.as_str().into()) } else { None }
    }

    #[test]
    fn only_plain_web_addresses_lead_anywhere() {
        assert_eq!(url(Address::web("https://a.example/é\x1b\\\x07")).unwrap(), "https://a.example/%C3%A9%1B\\%07");
        for refused in
            ["javascript:x", "file:///a.txt", "ssh://a", "https://bank.example@a.example", "https://а.example"]
        {
            assert_eq!(Address::web(refused), None, "{refused}");
        }
        let text = "(see https://a.example/b_(c)), or http://a.example:80/?to=http://b.";
        let found: Vec<_> = written_in(text).map(|(range, _)| &text[range]).collect();
        assert_eq!(found, ["https://a.example/b_(c)", "http://a.example:80/?to=http://b"]);
    }

    #[test]
    fn only_files_that_a_click_would_show_lead_anywhere() {
        assert_eq!(url(Address::mentioned_file("src/a.rs:12")).unwrap(), "file:///my%20project/src/a.rs");
        assert_eq!(url(Address::file("//host/a?.md")).unwrap(), "file:///host/a%3F.md");
        for refused in ["self.name", "1.5/2.5", "./run.command", "bin/tool", "a.APP/", "x-man://a/b.c", "f(a/b.c)"] {
            assert_eq!(Address::mentioned_file(refused), None, "{refused}");
        }
    }
}
