//! The paths that a shell may put in place of a pattern. It may find too many, and never too few.

use domain::setup::wildcard;
use std::path::{Path, PathBuf};

/// One command may have this many directory entries looked at, which takes some tens of milliseconds.
pub(in crate::policy) const LOOKS_MAX: usize = 10_000;

/// `?`, and all from the first `[` to the last `]`, count as `*`.
fn widen(name: &str) -> String {
    let name = name.replace('?', "*");
    match name.find('[').zip(name.rfind(']')) {
        Some((open, close)) if open < close => format!("{}*{}", &name[..open], &name[close + 1..]),
        _ => name,
    }
}

/// `pattern` is absolute, and any `directory` that it begins with is taken as it is. `None` once `looks` has run out.
pub(in crate::policy) fn matches(directory: &Path, pattern: &Path, looks: &mut usize) -> Option<Vec<PathBuf>> {
    let (start, pattern) = pattern.strip_prefix(directory).map_or((Path::new(""), pattern), |rest| (directory, rest));
    pattern.iter().try_fold(vec![start.to_owned()], |places, name| {
        let wide = widen(&name.to_string_lossy());
        let mut found = Vec::new();
        for place in places {
            if !wide.contains('*') {
                found.push(place.join(name));
                continue;
            }
            let listed = place.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            // A bash before 5.2, as on macOS, matches `..` too.
            for entry in listed.chain(["..".into()]) {
                *looks = looks.checked_sub(1)?;
                let text = entry.to_string_lossy();
                if wildcard(&wide, &text) && (wide.starts_with('.') || !text.starts_with('.')) {
                    found.push(place.join(&entry));
                }
            }
        }
        Some(found)
    })
}
