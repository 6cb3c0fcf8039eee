//! The commands and skills that a user keeps in files. Their bodies stay on disk until they are used.

use crate::{CommandTerms, Model};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DocumentFile {
    pub path: PathBuf,
    /// The path of a project's file had no link in it when it was found, and must have none when it is read.
    pub is_projects: bool,
}

/// The text of an agent or a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// It is built in, or written in a config file.
    Text(String),
    File(DocumentFile),
}

impl Default for Body {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Body {
    pub fn file(&self) -> Option<&DocumentFile> {
        match self {
            Self::Text(_) => None,
            Self::File(file) => Some(file),
        }
    }
}

impl crate::Weigh for Body {
    fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::File(file) => file.path.as_os_str().len(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// There are so many skills that its description is cut or left out, and must be looked up in its file.
    pub is_abridged: bool,
    /// The model is not told of it, and cannot load it.
    pub is_for_users_only: bool,
}

/// Whose way of filling in a command's arguments holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    #[default]
    Skein,
    Claude,
    Codex,
    Opencode,
}

/// A prompt that the user can call as `/name`: a saved command, or a skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    /// This begins with the hint of its arguments, if it has one.
    pub description: String,
    pub body: Body,
    pub syntax: Syntax,
    pub is_skill: bool,
    pub terms: Option<Box<CommandTerms>>,
}

/// The words of a prompt, with the terms of the saved command that they came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Expanded {
    pub text: String,
    pub command: Option<Box<CommandTerms>>,
}

impl Expanded {
    /// Words that came from no command.
    pub fn plain(text: String) -> Self {
        Self { text, command: None }
    }
}

/// What the `model` of an agent or a command stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedModel {
    /// A name with no provider, such as `sonnet`, holds only in a session that uses this model's provider.
    pub written: String,
    pub model: Model,
}

/// Where other programs keep the user's own instructions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InstructionPlaces {
    pub user_home: Option<PathBuf>,
    /// Claude Code's folder. With none, no file of Claude Code's is read, not even a project's.
    pub claude: Option<PathBuf>,
    /// The folders that may have an `AGENTS.md`.
    pub others: Vec<PathBuf>,
}
