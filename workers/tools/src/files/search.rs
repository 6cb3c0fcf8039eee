//! The walk that `grep` and `glob` share. It skips what `.gitignore` does, and stops once it has enough.

use super::place::Place;
use crate::error::{Result, ToolError};
use domain::text::{head, size, span};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{WalkBuilder, WalkState};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// This is more than a model can use. It should narrow the search.
const RESULTS_MAX: usize = 200;
const OUTPUT_BYTES_MAX: usize = 32 << 10;

/// A line is held whole to be searched. A file with a longer one is reported, not searched.
pub(crate) const HEAP_BYTES_MAX: usize = 8 << 20;

/// A search of a whole disk gives what it has by then.
const TIME_MAX: Duration = Duration::from_secs(60);

/// Each thread has a buffer of its own, and more gain little on one disk.
const THREADS_MAX: usize = 8;

/// The order of the fields is the order of the results.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    file: String,
    number: u64,
    /// What is shown after the file's name.
    rest: String,
}

#[derive(Default)]
struct Found {
    lines: Vec<Line>,
    bytes: usize,
    is_full: bool,
    is_late: bool,
    unread_files: usize,
}

/// What the threads of one search have found.
#[derive(Default)]
pub(crate) struct Results(Mutex<Found>);

impl Results {
    fn lock(&self) -> MutexGuard<'_, Found> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the search should go on.
    pub(crate) fn add(&self, file: &str, number: u64, rest: String) -> bool {
        let mut found = self.lock();
        found.is_full = found.lines.len() >= RESULTS_MAX || found.bytes > OUTPUT_BYTES_MAX;
        if !found.is_full {
            found.bytes += file.len() + rest.len();
            found.lines.push(Line { file: file.into(), number, rest });
        }
        !found.is_full
    }

    pub(crate) fn count_unread(&self) {
        self.lock().unread_files += 1;
    }

    fn is_enough(&self, elapsed: Duration) -> bool {
        let mut found = self.lock();
        found.is_late = elapsed > TIME_MAX;
        found.is_full || found.is_late
    }

    fn text(&self) -> String {
        const CURE: &str = "Narrow the pattern or the path.";
        let mut found = self.lock();
        found.lines.sort();
        let mut text: String = found.lines.iter().flat_map(|line| [&line.file, &line.rest, "\n"]).collect();
        if found.lines.is_empty() {
            text += "No matches.\n";
        }
        if found.is_full {
            text += &format!("[Stopped at {} results. {CURE}]\n", found.lines.len());
        } else if found.is_late {
            text += &format!("[Stopped after {}. {CURE}]\n", span(TIME_MAX));
        }
        if found.unread_files > 0 {
            let count = found.unread_files;
            let limit = size(HEAP_BYTES_MAX as u64);
            text += &format!("[{count} could not be searched: unreadable, or with a line over {limit}.]\n");
        }
        text
    }
}

/// Calls `visit` with each ordinary file under `root` that `glob` matches, and its name as the model should see it.
/// Gives all that `visit` added to the results, as text.
pub(crate) fn walk(
    place: &Place<'_>,
    root: &Path,
    glob: Option<&str>,
    visit: impl FnMut(&Path, &str, &Results) + Clone + Send,
) -> Result<String> {
    host::fault::point("tools.search");
    root.metadata().map_err(|error| ToolError::cannot("search", &root.to_string_lossy(), &error))?;
    let glob = glob.map(|glob| from_root(glob, root));
    let wanted = match glob {
        Some(glob) => matcher_of(glob, root),
        None => Ok(Override::empty()),
    };
    let wanted = &wanted
        .map_err(|error| ToolError::new(format!("The glob is not valid: {}.", head(&error.to_string(), 500))))?;
    let mut walker = WalkBuilder::new(root);
    // In a repository, as for git, no `.gitignore` above its top counts.
    let is_in_repository = host::files::repository(&super::real(root)).is_some();
    walker.hidden(false).require_git(is_in_repository).filter_entry(|entry| entry.file_name() != ".git");
    walker.max_depth(glob.and_then(fixed_depth));
    walker.threads(std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX));

    let results = &Results::default();
    let started = Instant::now();
    walker.build_parallel().run(|| {
        let mut visit = visit.clone();
        Box::new(move |entry| {
            match entry {
                Ok(entry) => {
                    let path = entry.path();
                    let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                    if is_file && !wanted.matched(path, false).is_ignore() {
                        visit(path, &path.strip_prefix(place.directory).unwrap_or(path).to_string_lossy(), results);
                    }
                }
                Err(_) => results.count_unread(),
            }
            if results.is_enough(started.elapsed()) || place.halt.is_raised() {
                WalkState::Quit
            } else {
                WalkState::Continue
            }
        })
    });
    Ok(results.text())
}

/// Web frameworks have folders such as `[id]`, so brackets match themselves as well as one of their characters.
fn matcher_of(glob: &str, root: &Path) -> std::result::Result<Override, ignore::Error> {
    let mut builder = OverrideBuilder::new(root);
    let as_written = builder.add(glob).map(drop);
    if !glob.contains('[') || !glob.contains(']') || glob.contains('\\') {
        return as_written.and_then(|()| builder.build());
    }
    let literal = |text: &str| text.replace('[', "\\[").replace(']', "\\]");
    builder.add(&literal(glob))?;
    if let Some((folders, name)) = glob.rsplit_once('/') {
        // The name may be no valid class, and has been added as plain text.
        let _ = builder.add(&format!("{}/{name}", literal(folders)));
    }
    builder.build()
}

/// Models often begin a glob with the root's own path, or with `./`. Either becomes a leading slash.
fn from_root<'a>(glob: &'a str, root: &Path) -> &'a str {
    let without =
        |glob: &'a str, start: &str| glob.strip_prefix(start).filter(|rest| rest.starts_with('/')).unwrap_or(glob);
    without(without(glob, &root.to_string_lossy()), ".")
}

/// How deep a glob's matches are, if they are all at one depth.
fn fixed_depth(glob: &str) -> Option<usize> {
    let is_anchored = glob.contains('/') && !glob.contains("**") && !glob.starts_with('!');
    is_anchored.then(|| glob.trim_start_matches('/').split('/').count())
}
