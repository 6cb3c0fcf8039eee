//! One agent, command or skill, as far as a launch needs to know it.

use super::library::Kind;
use crate::layers::inherited::{Author, Defined};
use documents::{Contents, Found};
use domain::setup::{Body, DocumentFile, Syntax};
use serde_json::{Map, Value};
use std::path::PathBuf;

/// A name is sent to the model, and stored with work.
const NAME_BYTES_MAX: usize = 128;

/// Whose way of reading rules a document was written for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convention {
    Skein,
    /// The last rule that matches counts.
    Opencode,
}

/// The program in whose folder a document is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Maker {
    Skein,
    Claude,
    Codex,
    Opencode,
    /// `.agents`, which many programs read.
    Shared,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) author: Author,
    pub(super) maker: Maker,
    pub(super) convention: Convention,
}

impl Origin {
    pub(super) fn new(author: Author, maker: Maker) -> Self {
        let convention = if maker == Maker::Opencode { Convention::Opencode } else { Convention::Skein };
        Self { author, maker, convention }
    }

    /// Claude Code and Codex have files for subagents only.
    pub(super) fn has_only_subagents(self) -> bool {
        !matches!(self.maker, Maker::Skein | Maker::Opencode)
    }

    pub(super) fn syntax(self) -> Syntax {
        match self.maker {
            Maker::Skein => Syntax::Skein,
            Maker::Claude | Maker::Shared => Syntax::Claude,
            Maker::Codex => Syntax::Codex,
            Maker::Opencode => Syntax::Opencode,
        }
    }
}

/// Why a file that can be read is of no use.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it is empty")]
    Empty,
    #[error("its name must be short, and have only letters, digits and `-_.:+@`")]
    Misnamed,
}

pub(super) struct Document {
    pub(super) name: String,
    pub(super) path: PathBuf,
    /// Its body may be only the start of the file's.
    pub(super) contents: Contents,
    /// Where all of its body is.
    pub(super) body: Body,
    pub(super) origin: Origin,
}

impl Document {
    pub(super) fn new(found: &Found, contents: Contents, kind: Kind, origin: Origin) -> Result<Self, Unusable> {
        // An agent's front matter is of use by itself, as when it only denies.
        if contents.body.is_empty() && !(kind == Kind::Agent && contents.head.is_object()) {
            return Err(Unusable::Empty);
        }
        let is_named_inside = match kind {
            Kind::Agent => true,
            Kind::Command => false,
            // For Claude Code a skill's `name` is only a title, and for opencode it must be that of its folder.
            Kind::Skill => matches!(origin.maker, Maker::Codex | Maker::Shared),
        };
        let own = contents.text("name").filter(|name| is_named_inside && is_name(name, kind));
        let mut name = own.map_or_else(|| name_by_path(&found.name, kind, origin), str::to_owned);
        if !is_name(&name, kind) {
            return Err(Unusable::Misnamed);
        }
        // Another program's subagent must not take the place of one of skein's primary agents by chance.
        let is_by_chance = origin.has_only_subagents() && (own.is_some() || origin.author == Author::User);
        if kind == Kind::Agent && is_by_chance && ["build", "plan"].contains(&&*name) {
            name += "-subagent";
        }
        let is_projects = origin.author == Author::Project;
        let path = if is_projects { &found.real } else { &found.path };
        let body = Body::File(DocumentFile { path: path.clone(), is_projects });
        Ok(Self { name, path: found.path.clone(), contents, body, origin })
    }

    pub(super) fn of_definition(Defined { definition, path, author }: &Defined) -> Self {
        let mut head: Map<String, Value> = serde_json::from_str(&definition.head).unwrap_or_default();
        head.extend(definition.more.clone());
        Self {
            name: definition.name.clone(),
            path: path.clone(),
            contents: Contents { head: head.into(), body: definition.body.clone(), is_garbled: false },
            body: Body::Text(definition.body.clone()),
            origin: Origin::new(*author, Maker::Opencode),
        }
    }

    /// What the user knows it by. One config file may define many.
    pub(super) fn title(&self, kind: Kind) -> String {
        let path = self.path.display();
        if self.body.file().is_some() {
            path.to_string()
        } else {
            format!("the {} {} in {path}", kind.name(), self.name)
        }
    }
}

/// `relative` is the path from the folder of its kind.
pub(super) fn name_by_path(relative: &str, kind: Kind, origin: Origin) -> String {
    let last = relative.rsplit('/').next().unwrap_or_default();
    match (kind, origin.maker) {
        (Kind::Skill, _) => last.into(),
        (_, Maker::Opencode) => relative.into(),
        (Kind::Agent, _) if origin.has_only_subagents() => last.into(),
        _ => relative.replace('/', ":"),
    }
}

/// A command's name ends at a space, but an agent's may have some.
fn is_name(name: &str, kind: Kind) -> bool {
    // An accent may be a character of its own.
    let is_letter =
        |c: char| c.is_alphanumeric() || (!c.is_ascii() && !c.is_whitespace() && domain::text::visible(c) == c);
    let is_allowed = |c: char| is_letter(c) || "-_.:+@/".contains(c) || (kind == Kind::Agent && c == ' ');
    name.len() <= NAME_BYTES_MAX && name.chars().all(is_allowed)
}
