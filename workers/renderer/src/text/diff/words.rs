//! Finds which added line each removed line became, and marks the words in which the two differ.

use super::Painted;
use crate::terminal::row::Row;
use crate::terminal::style::{Fill, Style};
use crate::text::highlight::is_word;
use domain::diff::{Entry, Side};
use std::ops::Range;

/// A removed line is compared with this many of the added lines that are still free.
const CANDIDATES_MAX: usize = 4;

/// Comparing takes a step for each pair of words. Past this, all between the common start and end counts as changed.
const PAIRS_MAX: usize = 10_000;

#[derive(Clone, Copy)]
enum Change {
    /// As many lines were added as removed.
    LineForLine,
    /// What a line lacks may only have moved to its neighbour, so a pair has to be mostly the same.
    Reshaped,
}

pub(super) fn mark(lines: &mut [Painted<'_>]) {
    let is_on = |line: &Painted<'_>, wanted| matches!(line.entry, Entry::Line(side, _) if side == wanted);
    let mut start = 0;
    while start < lines.len() {
        let removed_end = start + lines[start..].iter().take_while(|line| is_on(line, Side::Old)).count();
        let has_remark = lines.get(removed_end).is_some_and(|line| line.entry == Entry::NoNewline);
        let mut free = removed_end + usize::from(has_remark);
        let added_end = free + lines[free..].iter().take_while(|line| is_on(line, Side::New)).count();
        let change = if removed_end - start == added_end - free { Change::LineForLine } else { Change::Reshaped };
        for old in start..removed_end {
            let compared =
                |new: usize| Some((new, differences(lines[old].code.text(), lines[new].code.text(), change)?));
            if let Some((new, [gone, come])) = (free..added_end).take(CANDIDATES_MAX).find_map(compared) {
                lines[old].code = filled(&lines[old].code, &gone, Fill::RemovedWords);
                lines[new].code = filled(&lines[new].code, &come, Fill::AddedWords);
                lines[old].partner = Some(new);
                lines[new].partner = Some(old);
                free = new + 1;
            }
        }
        start = added_end.max(start + 1);
    }
}

/// Each word, each run of spaces, and each other character.
fn words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = line.chars().next() {
        let length = match first {
            ' ' => line.find(|c| c != ' '),
            _ if is_word(first) => line.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let (word, rest) = line.split_at(length.unwrap_or(line.len()));
        words.push(word);
        line = rest;
    }
    words
}

/// The bytes of each line that the other lacks. `None` if they share so little that marks would only be noise.
fn differences(old: &str, new: &str, change: Change) -> Option<[Vec<Range<usize>>; 2]> {
    let old_words = words(old);
    let new_words = words(new);
    let [old_kept, new_kept] = common(&old_words, &new_words);
    let shared: usize =
        old_words.iter().zip(&old_kept).filter(|(_, is_kept)| **is_kept).map(|(word, _)| word.trim().len()).sum();
    let [old_length, new_length] = [old, new].map(|line| line.split(' ').map(str::len).sum::<usize>());
    let is_alike = match change {
        Change::LineForLine => 2 * shared >= old_length.min(new_length),
        Change::Reshaped => 3 * shared >= 2 * old_length.max(new_length),
    };
    (shared > 0 && is_alike).then(|| [ranges(&old_words, &old_kept), ranges(&new_words, &new_kept)])
}

/// For each word of each line, whether it is in the longest sequence that both have.
fn common(old: &[&str], new: &[&str]) -> [Vec<bool>; 2] {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let edges = |length: usize| (0..length).map(|at| at < start || at >= length - end).collect::<Vec<_>>();
    let mut old_kept = edges(old.len());
    let mut new_kept = edges(new.len());
    let old = &old[start..old.len() - end];
    let new = &new[start..new.len() - end];
    if old.len() * new.len() > PAIRS_MAX {
        return [old_kept, new_kept];
    }
    // This is the length of the longest common sequence from each pair of places on.
    let mut longest = vec![0u16; (old.len() + 1) * (new.len() + 1)];
    let cell = |x: usize, y: usize| x * (new.len() + 1) + y;
    for x in (0..old.len()).rev() {
        for y in (0..new.len()).rev() {
            let without = longest[cell(x + 1, y)].max(longest[cell(x, y + 1)]);
            longest[cell(x, y)] = if old[x] == new[y] { longest[cell(x + 1, y + 1)] + 1 } else { without };
        }
    }
    let mut x = 0;
    let mut y = 0;
    while x < old.len() && y < new.len() {
        if old[x] == new[y] {
            old_kept[start + x] = true;
            new_kept[start + y] = true;
            x += 1;
            y += 1;
        } else if longest[cell(x + 1, y)] >= longest[cell(x, y + 1)] {
            x += 1;
        } else {
            y += 1;
        }
    }
    [old_kept, new_kept]
}

/// Changed words with only a space between them are one mark.
fn ranges(words: &[&str], kept: &[bool]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut at = 0;
    let mut follows_space = false;
    for (word, is_kept) in words.iter().zip(kept) {
        match ranges.last_mut() {
            _ if *is_kept => {}
            Some(last) if last.end + usize::from(follows_space) >= at => last.end = at + word.len(),
            _ => ranges.push(at..at + word.len()),
        }
        at += word.len();
        follows_space = *word == " ";
    }
    ranges
}

fn filled(code: &Row, ranges: &[Range<usize>], fill: Fill) -> Row {
    let mut row = Row::default();
    let mut done = 0;
    for range in ranges {
        let marked = code.slice(range.clone()).restyled(|style| Style { fill, ..style });
        row = row.then(&code.slice(done..range.start)).then(&marked);
        done = range.end;
    }
    row.then(&code.slice(done..code.text().len()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_words_that_differ_are_marked_and_only_in_lines_that_are_alike() {
        let marks = |old: &'static str, new: &'static str| {
            let [gone, come] = super::differences(old, new, super::Change::LineForLine)?;
            let gone: Vec<_> = gone.into_iter().map(|range| &old[range]).collect();
            let come: Vec<_> = come.into_iter().map(|range| &new[range]).collect();
            Some(format!("{} > {}", gone.join("|"), come.join("|")))
        };
        assert_eq!(marks("total = sum(a, b) - é", "total = max(a, b) + é").unwrap(), "sum|- > max|+");
        assert_eq!(marks("it is very old now, truly", "it is quite new now, truly").unwrap(), "very old > quite new");
        assert_eq!(marks("return 1", "print(other)"), None);
    }
}
