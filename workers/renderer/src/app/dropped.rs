//! Reading a paste as the paths of files that were dropped on the terminal.

/// As many as a prompt attaches. A longer list is text.
const FILES_MAX: usize = 8;
const PASTE_BYTES_MAX: usize = FILES_MAX * 1024;

/// Where images for the draft are to come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ImageSource {
    Clipboard,
    /// A paste, which is in the draft already, and may be the paths of images.
    Dropped(String),
}

/// A file that can be attached.
#[derive(Debug)]
pub(crate) struct Image {
    pub(crate) path: String,
    /// What the user knows it as.
    pub(crate) name: String,
}

/// The lists of paths that a paste may stand for, the likeliest first. Each path begins with `/` or `~/`.
pub(crate) fn readings(pasted: &str) -> Vec<Vec<String>> {
    let pasted = pasted.trim_ascii();
    if pasted.len() > PASTE_BYTES_MAX {
        return Vec::new();
    }
    // Some terminals escape as a shell needs it, and others give each path as it is on a line of its own.
    let unescaped = pasted.lines().map(String::from).collect();
    let paths_of = |words: Vec<String>| words.iter().map(|word| path_of(word)).collect::<Option<Vec<_>>>();
    let all = [shell_words(pasted), Some(unescaped)].into_iter().flatten().filter_map(paths_of);
    all.filter(|paths| (1..=FILES_MAX).contains(&paths.len())).collect()
}

fn path_of(word: &str) -> Option<String> {
    if let Some(url) = word.strip_prefix("file://") {
        // A host's name may come before the path.
        let encoded = &url[url.find('/')?..];
        return Some(percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?.into());
    }
    (word.starts_with('/') || word.starts_with("~/")).then(|| word.into())
}

/// Only ASCII spaces part words: macOS has a narrow one in a screenshot's name, which terminals do not escape.
fn shell_words(text: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => words.last_mut()?.push(characters.next()?),
            (Some('"'), '\\') => words.last_mut()?.push(characters.next_if(|c| "\"\\$`".contains(*c)).unwrap_or(c)),
            (None, _) if c.is_ascii_whitespace() => words.push(String::new()),
            _ => words.last_mut()?.push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::readings;

    #[test]
    fn each_terminals_escaping_gives_the_path() {
        for pasted in [
            r"/a/it\'s\ \(1\).png ",
            r"'/a/it'\''s (1).png' ",
            r#""/a/it's (1).png""#,
            "/a/it's (1).png\n",
            "file:///a/it%27s%20(1).png\n",
            "file://localhost/a/it's%20%281%29.png",
        ] {
            assert_eq!(readings(pasted)[0], ["/a/it's (1).png"], "{pasted}");
        }
        assert_eq!(readings("/a.png ~/b\\ c.png")[0], ["/a.png", "~/b c.png"]);
        assert!(["", "see /a.png", "a.png", "/a.png\nand words"].iter().all(|text| readings(text).is_empty()));
    }
}
