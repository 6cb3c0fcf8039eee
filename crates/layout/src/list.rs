//! The functions that each scene of the rehearsal was the first to run, and their form in `daily.txt`.

use crate::Fingerprint;
use anyhow::Context;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

const HEADING: &str =
    "# Written by scripts/layout. Each scene's name is followed by the fingerprints of its functions.";
const FINGERPRINTS_TO_A_LINE: usize = 13;

/// The last scene is not a real one. It has the rest of the program, so that a function which is new can be told.
const UNUSED: &str = "unused";

/// What the list says of a function.
#[derive(Debug, PartialEq)]
pub(crate) enum Use {
    /// The scene of this number was the first to run it.
    Scene(usize),
    Unused,
    /// It has been written since, or another compiler no longer inlines it.
    Unknown,
}

#[derive(Debug, Default, PartialEq)]
pub struct List {
    scenes: Vec<String>,
    /// Each function's place in `scenes`.
    functions: BTreeMap<Fingerprint, usize>,
}

impl List {
    /// Notes that a scene has run a function. Scenes are given in their order, and a function stays with the first.
    pub fn add(&mut self, scene: &str, function: Fingerprint) {
        if self.scenes.last().is_none_or(|last| last != scene) {
            self.scenes.push(scene.into());
        }
        self.functions.entry(function).or_insert(self.scenes.len() - 1);
    }

    pub(crate) fn use_of(&self, function: Fingerprint) -> Use {
        match self.functions.get(&function) {
            None => Use::Unknown,
            Some(scene) if self.scenes[*scene] == UNUSED => Use::Unused,
            Some(scene) => Use::Scene(*scene),
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{HEADING}")?;
        for (number, name) in self.scenes.iter().enumerate() {
            writeln!(out, "[{name}]")?;
            let own = self.functions.iter().filter(|(_, scene)| **scene == number);
            let words: Vec<_> = own.map(|(function, _)| format!("{:08x}", function.0)).collect();
            for line in words.chunks(FINGERPRINTS_TO_A_LINE) {
                writeln!(out, "{}", line.join(" "))?;
            }
        }
        Ok(())
    }
}

impl FromStr for List {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut list = Self::default();
        let mut scene = "";
        for word in text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
            if word.starts_with('[') {
                scene = word.trim_matches(['[', ']']);
                continue;
            }
            let number = u32::from_str_radix(word, 16).with_context(|| format!("`{word}` is not a fingerprint"))?;
            list.add(scene, Fingerprint(number));
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_list_is_as_it_would_be_written() {
        let list: List = crate::DAILY.parse().unwrap();
        assert!(list.scenes.len() > 1);
        assert_eq!(list.to_string(), crate::DAILY);
    }
}
