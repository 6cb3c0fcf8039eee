//! Finding the documents of the user and of a project, and reading them one at a time.

use super::document::{Document, Maker, Origin, Unusable, name_by_path};
use super::inventory::Inventory;
use super::places::{folders, places};
use super::terms::Terms;
use crate::layers::inherited::{Author, Defined};
use crate::layers::stack::Stack;
use documents::{Contents, Found, Problem, Walk};
use domain::text::printable;
use host::Home;
use host::project::Linked;
use std::path::{Path, PathBuf};

/// Of one kind, in all places together. The start of each is read at every launch.
const FILES_MAX: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Agent,
    Command,
    Skill,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Command => "command",
            Self::Skill => "skill",
        }
    }
}

/// Where a document is, before it has been read.
pub(super) enum Source<'a> {
    Config(&'a Defined),
    File(Found, Origin),
}

/// The documents that apply in a project. One that is broken is added to the warnings, and left out.
pub(crate) struct Library<'a> {
    pub(super) stack: &'a Stack,
    places: Vec<(PathBuf, Origin)>,
    root: PathBuf,
    linked: Option<Linked>,
    /// The names of the MCP servers that are configured.
    pub(super) servers: Vec<String>,
    /// The name and the file of each broken agent, which may have restricted something.
    pub(super) broken: Vec<(String, PathBuf, Origin)>,
    pub(super) warnings: &'a mut Vec<String>,
    /// See [`rules::Findings::remarks`].
    pub(crate) remarks: Vec<String>,
    /// This is kept only for a command that shows it.
    pub(crate) inventory: Option<Inventory>,
}

impl<'a> Library<'a> {
    pub(crate) fn new(home: &Home, stack: &'a Stack, project: &Path, warnings: &'a mut Vec<String>) -> Self {
        let root = host::files::repository(project).unwrap_or(project);
        Self {
            stack,
            places: places(home, &stack.merged, project),
            root: root.canonicalize().unwrap_or_else(|_| root.into()),
            linked: Linked::around(project),
            servers: stack.server_names(),
            broken: Vec::new(),
            warnings,
            remarks: Vec::new(),
            inventory: None,
        }
    }

    /// What a document restricts. Whatever of that cannot be honoured is added to the warnings.
    pub(super) fn terms(&mut self, document: &Document, kind: Kind) -> Terms {
        let (terms, findings) = Terms::of(document, kind, &self.servers);
        self.warnings.extend(findings.warnings);
        self.remarks.extend(findings.remarks);
        terms
    }

    /// Adds a remark to what `skein config` says of the document that was read last.
    pub(super) fn remark(&mut self, remark: impl FnOnce() -> String) {
        if let Some(inventory) = &mut self.inventory {
            inventory.remark(remark());
        }
    }

    /// Each overrides any of the same name before it.
    pub(super) fn sources(&mut self, kind: Kind) -> Vec<Source<'a>> {
        let mut files = Vec::new();
        for (folder, author) in self.stack.inherited.skill_folders.iter().filter(|_| kind == Kind::Skill) {
            let origin = Origin::new(*author, Maker::Opencode);
            files.extend(self.files(folder, kind, origin).into_iter().map(|found| Source::File(found, origin)));
        }
        for (place, origin) in self.places.clone() {
            let (names, _) = folders(kind, origin.maker);
            for name in names {
                let found = self.files(&place.join(name), kind, origin);
                files.extend(found.into_iter().map(|found| Source::File(found, origin)));
            }
        }
        // The nearest places come last, and matter most.
        let surplus = files.len().saturating_sub(FILES_MAX);
        if let Some(Source::File(last, _)) = files.drain(..surplus).next_back() {
            let (kind, path) = (kind.name(), last.path.display());
            self.warnings
                .push(printable(&format!("only {FILES_MAX} {kind}s are read, so those up to {path} are skipped")));
        }
        let defined = self.stack.inherited.definitions.iter().filter(|it| it.definition.kind.name() == kind.name());
        defined.map(Source::Config).chain(files).collect()
    }

    /// A worktree also has the files that only its main checkout has.
    fn files(&mut self, folder: &Path, kind: Kind, origin: Origin) -> Vec<Found> {
        let (_, wanted) = folders(kind, origin.maker);
        let is_projects = origin.author == Author::Project;
        let mut walk = Walk::of(folder, wanted, is_projects.then_some(&*self.root));
        if let Some(linked) = self.linked.as_ref().filter(|_| is_projects) {
            let mains = Walk::of(&linked.in_main(folder), wanted, Some(&linked.main));
            walk.found.extend(mains.found.into_iter().filter(|found| !linked.in_worktree(&found.path).exists()));
        }
        for (path, why) in walk.skipped {
            self.skip(&path, why);
        }
        walk.found
    }

    pub(super) fn read(&mut self, source: Source<'_>, kind: Kind) -> Option<Document> {
        let document = match source {
            Source::Config(defined) => Document::of_definition(defined),
            Source::File(found, origin) => self.read_file(&found, kind, origin)?,
        };
        if document.contents.is_garbled {
            self.warnings.push(printable(&format!("{} {}", document.path.display(), Contents::GARBLED)));
        }
        if kind == Kind::Agent && document.contents.text("name").is_some_and(|own| !document.name.starts_with(own)) {
            let (title, name) = (document.title(kind), &document.name);
            self.warnings.push(printable(&format!("{title} is called {name}, since {}", Unusable::Misnamed)));
        }
        if let Some(inventory) = &mut self.inventory {
            inventory.add(&document, kind);
        }
        Some(document)
    }

    fn read_file(&mut self, found: &Found, kind: Kind, origin: Origin) -> Option<Document> {
        let contents = match self.contents(found, origin) {
            Ok(contents) => contents,
            Err(problem) => {
                self.skip(&found.path, problem);
                if kind == Kind::Agent {
                    self.broken.push((name_by_path(&found.name, kind, origin), found.path.clone(), origin));
                }
                return None;
            }
        };
        // A collection that is copied whole brings its own README.
        if contents.head.is_null() && found.path.ends_with("README.md") && kind == Kind::Agent {
            return None;
        }
        Document::new(found, contents, kind, origin).inspect_err(|unusable| self.skip(&found.path, unusable)).ok()
    }

    fn contents(&self, found: &Found, origin: Origin) -> Result<Contents, Problem> {
        let lender = self.linked.as_ref().filter(|linked| !found.path.starts_with(&linked.root));
        let root = lender.map_or(&self.root, |linked| &linked.main);
        if origin.author == Author::Project && !found.real.starts_with(root) {
            return Err(Problem::LeadsOut);
        }
        if self.inventory.is_some() {
            return Contents::of_open(host::files::open_regular(&found.real)?, &found.real);
        }
        Contents::start_of(&found.real)
    }

    fn skip(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.warnings.push(printable(&format!("{} is skipped: {why}", path.display())));
    }
}
