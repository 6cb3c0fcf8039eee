//! Putting files of instructions together, each once, with what they import and within a limit.

use super::{Reading, imports};
use crate::{Contents, Problem, contents, front_matter};
use domain::setup::DocumentFile;
use domain::text::{head, printable};
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Each file's text begins with this.
pub const HEADING: &str = "\n\nInstructions from ";

/// One file must leave room for the others.
const FILE_BYTES_MAX: usize = 32 << 10;

/// Claude Code follows imports this far.
const HOPS_MAX: usize = 5;

/// Past these, files are only counted. Each problem is a line for the model and for the user.
const FILES_MAX: usize = 256;
const PROBLEMS_MAX: usize = 16;

#[derive(Default)]
pub struct Instructions {
    /// What the model is told.
    pub text: String,
    /// Each file that was come across, with a remark if it is not simply in the text.
    pub files: Vec<(PathBuf, Option<String>)>,
    /// The files that need not be looked at again: those in the text, and those that are named as problems.
    pub settled: Vec<String>,
    /// What the user should be told.
    pub problems: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    User,
    /// The file, and all that it imports, must be inside this real path.
    Project(&'a Path),
}

impl<'a> Owner<'a> {
    pub(super) fn bounds(self) -> Option<&'a Path> {
        match self {
            Self::User => None,
            Self::Project(root) => Some(root),
        }
    }
}

pub(super) struct Gathering<'a> {
    reading: &'a Reading<'a>,
    bytes_max: usize,
    given: &'a [String],
    /// A hash of each text so far. People copy and link one file to each program's name for it.
    texts: BTreeSet<u64>,
    looks: usize,
    gathered: Instructions,
}

impl<'a> Gathering<'a> {
    pub(super) fn new(reading: &'a Reading<'a>, bytes_max: usize, given: &'a [String]) -> Self {
        Self { reading, bytes_max, given, texts: BTreeSet::new(), looks: 0, gathered: Instructions::default() }
    }

    pub(super) fn finish(mut self) -> Instructions {
        if self.looks > FILES_MAX {
            self.gathered.problems.push(format!("only the first {FILES_MAX} files of instructions are read"));
        }
        for problem in &self.gathered.problems {
            self.gathered.text += &format!("\n\n[{problem}]");
        }
        self.gathered
    }

    pub(super) fn was_given(&self, path: &Path) -> bool {
        self.given.iter().any(|given| path == Path::new(given))
    }

    /// Returns whether the model now has the file, or had it before.
    pub(super) fn add(&mut self, path: &Path, owner: Owner<'_>) -> bool {
        self.add_at(path, owner, 0)
    }

    /// Adds the first of `files` that can be used, and gives its place among them.
    pub(super) fn add_first(&mut self, files: &[PathBuf], owner: Owner<'_>) -> Option<usize> {
        let used = files.iter().position(|path| self.add(path, owner))?;
        self.pass_over(&files[used + 1..], &files[used]);
        Some(used)
    }

    pub(super) fn pass_over(&mut self, files: &[PathBuf], used: &Path) {
        for path in files.iter().filter(|path| path.exists()) {
            self.gathered.files.push((path.clone(), Some(format!("not read, since {} is", used.display()))));
        }
    }

    /// Notes a rule that waits for work on some files.
    pub(super) fn put_off(&mut self, path: &Path, patterns: &[String]) {
        self.gathered.files.push((path.into(), Some(format!("for work on {}", patterns.join(", ")))));
    }

    pub(super) fn skip(&mut self, path: &Path, why: impl std::fmt::Display) {
        if !self.was_given(path) {
            self.complain(path, &format!("is skipped: {why}"));
            self.gathered.settled.push(path.to_string_lossy().into());
        }
    }

    /// Whether the file at `path` imports `other`, which is beside it.
    pub(super) fn imports(&self, path: &Path, other: &Path, owner: Owner<'_>) -> bool {
        let names = self.read(path, owner).map(|text| imports::named_in(&text)).unwrap_or_default();
        names.iter().any(|name| path.with_file_name(name) == other)
    }

    fn complain(&mut self, path: &Path, problem: &str) {
        let line = printable(&format!("{} {problem}", path.display()));
        if self.gathered.problems.len() < PROBLEMS_MAX && !self.gathered.problems.contains(&line) {
            self.gathered.problems.push(line);
        }
    }

    fn add_at(&mut self, path: &Path, owner: Owner<'_>, hops: usize) -> bool {
        if self.was_given(path) {
            return true;
        }
        if path.symlink_metadata().is_err() {
            return false;
        }
        self.looks += 1;
        if self.looks > FILES_MAX {
            return false;
        }
        let text = match self.read(path, owner) {
            Ok(text) if text.trim().is_empty() => return false,
            Ok(text) => text,
            Err(problem) => {
                self.skip(path, problem);
                return false;
            }
        };
        self.gathered.settled.push(path.to_string_lossy().into());
        if self.texts.insert(host::stable_hash(text.as_bytes())) {
            self.append(path, &text);
            for name in imports::named_in(&text) {
                self.import(&name, path, owner, hops);
            }
        }
        true
    }

    /// Gives a little more than there is room for, if the file has that much.
    fn read(&self, path: &Path, owner: Owner<'_>) -> Result<String, Problem> {
        let real = path.canonicalize()?;
        if let Some(root) = owner.bounds() {
            if !real.starts_with(root) {
                return Err(Problem::LeadsOut);
            }
            if (self.reading.is_hidden)(&real) {
                return Err(std::io::Error::other("the sandbox hides it").into());
            }
            let is_link = real != path && path.is_symlink();
            if is_link && real.extension().is_none_or(|extension| extension != "md") && self.is_guarded(&real) {
                return Err(std::io::Error::other("it links to a file that needs approval").into());
            }
        }
        let file = contents::open(&DocumentFile { path: real, is_projects: owner.bounds().is_some() })?;
        let mut bytes = Vec::new();
        // UTF-16 takes twice the room.
        file.take(2 * FILE_BYTES_MAX as u64 + 16).read_to_end(&mut bytes)?;
        let text = host::files::decode(&bytes);
        if text.contains('\0') { Err(Problem::NotText) } else { Ok(text) }
    }

    fn is_guarded(&self, real: &Path) -> bool {
        imports::may_be_guarded(real, self.reading.setup, self.reading.agent)
    }

    fn append(&mut self, path: &Path, whole: &str) {
        let is_rule = path.parent().is_some_and(|folder| folder.iter().any(|name| name == "rules"));
        let is_claudes = is_rule || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"CLAUDE"));
        let text = if is_rule { front_matter::parse(whole).map_or(whole, |(_, body)| body) } else { whole };
        let text = if is_claudes { imports::without_comments(text) } else { text.into() };
        let room = self.bytes_max.saturating_sub(self.gathered.text.len()).min(FILE_BYTES_MAX);
        let kept = head(text.trim(), room);
        self.gathered.text += &format!("{HEADING}{}:\n{kept}", path.display());
        if kept.len() < text.trim().len() || whole.len() > 2 * FILE_BYTES_MAX {
            self.gathered.text += "\n[The rest is left out for room. Read the file for it.]";
            self.complain(path, &format!("is cut after {}", domain::text::size(kept.len() as u64)));
        }
        if kept.contains(char::REPLACEMENT_CHARACTER) {
            self.complain(path, Contents::GARBLED);
        }
        self.gathered.files.push((path.into(), None));
    }

    fn import(&mut self, name: &str, importer: &Path, owner: Owner<'_>, hops: usize) {
        let path = match (name.strip_prefix("~/"), &self.reading.setup.places.user_home) {
            (Some(rest), Some(home)) => home.join(rest),
            // A linked file's neighbours are beside the file that it leads to.
            _ => importer.canonicalize().unwrap_or_else(|_| importer.into()).with_file_name(name),
        };
        let refusal = match (path.canonicalize(), owner.bounds()) {
            (Err(_), _) if imports::is_meant_as_path(name) => "there is no such file",
            (Err(_), _) => return,
            (Ok(real), _) if real.is_dir() => return,
            (Ok(real), Some(root)) if !real.starts_with(root) => "it is outside the project; `read` can ask for it",
            (Ok(real), Some(_)) if self.is_guarded(&real) => "reading it may need approval; `read` can ask for it",
            (Ok(_), _) if hops == HOPS_MAX => "imports are followed only five deep",
            (Ok(real), _) => {
                self.add_at(&real, owner, hops + 1);
                return;
            }
        };
        self.complain(importer, &format!("does not import @{}, since {refusal}", head(name, 200)));
    }
}
