//! Which lines differ between two texts. Each line is known only by its hash.

use similar::{Algorithm, DiffOp};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead};
use std::ops::Range;
use std::time::{Duration, Instant};

/// Comparing takes some 50 bytes a line, for a moment.
const LINES_MAX: usize = 1_000_000;

/// Past this the changes are coarser, and still right.
const TIME_MAX: Duration = Duration::from_millis(100);

/// Lines that have taken the place of others. They are numbered from 0, and either range may be empty.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) old: Range<usize>,
    pub(super) new: Range<usize>,
}

pub(super) enum Outcome {
    Changes(Vec<Change>),
    Binary,
    TooManyLines,
}

pub(super) fn changes(old: impl BufRead, new: impl BufRead) -> io::Result<Outcome> {
    // With a random key, nobody can write a line that passes for another.
    let hasher = RandomState::new();
    Ok(match (hashes(old, &hasher)?, hashes(new, &hasher)?) {
        (Some(old), Some(new)) if old.len().max(new.len()) > LINES_MAX => Outcome::TooManyLines,
        (Some(old), Some(new)) => Outcome::Changes(between(&old, &new)),
        _ => Outcome::Binary,
    })
}

/// `None` if the text is binary.
fn hashes(mut text: impl BufRead, hasher: &RandomState) -> io::Result<Option<Vec<u64>>> {
    let mut hashes = Vec::new();
    let mut line = Vec::new();
    while hashes.len() <= LINES_MAX && text.read_until(b'\n', &mut line)? > 0 {
        if line.contains(&0) {
            return Ok(None);
        }
        hashes.push(hasher.hash_one(&line));
        line.clear();
    }
    Ok(Some(hashes))
}

/// The lines that `other` has too: their numbers, and their hashes.
fn shared(lines: &[u64], other: &[u64]) -> (Vec<u32>, Vec<u64>) {
    if lines.is_empty() {
        return Default::default();
    }
    let mut other = other.to_vec();
    other.sort_unstable();
    (0..).zip(lines.iter().copied()).filter(|(_, hash)| other.binary_search(hash).is_ok()).unzip()
}

/// A line that only one side has is certainly a change. Leaving those out makes most large comparisons trivial.
fn between(old: &[u64], new: &[u64]) -> Vec<Change> {
    let (old_numbers, old_shared) = shared(old, new);
    let (new_numbers, new_shared) = shared(new, old);
    let deadline = Some(Instant::now() + TIME_MAX);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_shared, &new_shared, deadline);
    let equal = operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    let pairs = equal.flat_map(|operation| operation.old_range().zip(operation.new_range()));
    let kept = pairs.map(|(old, new)| (old_numbers[old] as usize, new_numbers[new] as usize));

    let mut changes = Vec::new();
    let mut old_next = 0;
    let mut new_next = 0;
    for (old_kept, new_kept) in kept.chain([(old.len(), new.len())]) {
        if old_kept > old_next || new_kept > new_next {
            changes.push(Change { old: old_next..old_kept, new: new_next..new_kept });
        }
        old_next = old_kept + 1;
        new_next = new_kept + 1;
    }
    changes
}
