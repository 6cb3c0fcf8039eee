//! The project's files, for `@` completion. Everything here blocks.

use std::path::Path;
use std::time::{Duration, Instant};

/// Some 40,000 paths. They are held only while a name is being completed.
const LISTING_BYTES_MAX: usize = 2 << 20;

/// Started in a home directory, it gives what it has by then.
const LISTING_TIME_MAX: Duration = Duration::from_millis(700);
const MATCHES_MAX: usize = 30;

/// One path a line, with a slash after a directory, and without what `.gitignore` leaves out.
pub(crate) fn list(directory: &Path) -> String {
    let (mut listing, began) = (String::new(), Instant::now());
    let mut walker = ignore::WalkBuilder::new(directory);
    walker.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    for entry in walker.build().take_while(|_| began.elapsed() < LISTING_TIME_MAX).flatten().skip(1) {
        let Some(name) = entry.path().strip_prefix(directory).ok().and_then(Path::to_str) else { continue };
        if listing.len() + name.len() > LISTING_BYTES_MAX {
            break;
        }
        if !name.contains('\n') {
            listing.extend([name, if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/\n" } else { "\n" }]);
        }
    }
    listing
}

/// Best first, and shortest first among equals.
pub(crate) fn complete(listing: &str, typed: &str) -> Vec<String> {
    let mut score = crate::menu::scorer(typed, nucleo_matcher::Config::DEFAULT.match_paths());
    let mut best = std::collections::BinaryHeap::new();
    for ranked in listing.lines().filter_map(|path| Some((std::cmp::Reverse(score(path)?), path.len(), path))) {
        best.push(ranked);
        if best.len() > MATCHES_MAX {
            best.pop();
        }
    }
    best.into_sorted_vec().into_iter().map(|(.., path)| path.into()).collect()
}
