//! What one file says. A launch reads only its start, and the rest is read when it is used.

use crate::front_matter;
use domain::setup::{Body, DocumentFile};
use domain::text::{squashed, squashed_characters};
use serde_json::Value;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Ten times the largest public skill. All of it is in memory while it is used.
pub(crate) const FILE_BYTES_MAX: u64 = 1 << 20;

/// This holds most front matter, and a few lines of the body. A file with more is read whole.
const START_BYTES: u64 = 2 << 10;

/// Why a file is skipped.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it leads out of the project")]
    LeadsOut,
    #[error("it is not text; save it as UTF-8")]
    NotText,
    #[error("its front matter has no closing `---`")]
    Unclosed,
    #[error("its front matter uses YAML anchors")]
    Anchors,
    #[error("its front matter is not YAML: {0}")]
    NotYaml(#[from] yaml_rust2::ScanError),
    #[error("it is not TOML: {0}")]
    NotToml(String),
    #[error("its front matter is not a table; write each line as `key: value`, with the space")]
    NotATable,
    #[error("its front matter has a control character; type that line again")]
    ControlCharacter,
    #[error("its front matter must begin with `---` on the first line; remove what is above that")]
    Misplaced,
}

pub struct Contents {
    /// A table, or `Null`.
    pub head: Value,
    pub body: String,
    /// Some of its bytes are not UTF-8, and have been replaced.
    pub is_garbled: bool,
}

impl Contents {
    /// What to tell the user of a file that [`Self::is_garbled`].
    pub const GARBLED: &str = "is not UTF-8, so some of its characters are lost; save it as UTF-8";

    /// All the front matter, and at least the first words of the body.
    pub fn start_of(path: &Path) -> Result<Self, Problem> {
        let file = host::files::open_regular(path)?;
        let bytes = file.metadata()?.len();
        if bytes <= START_BYTES || bytes > FILE_BYTES_MAX || is_toml(path) {
            return Self::of_open(file, path);
        }
        let mut start = Vec::with_capacity(START_BYTES as usize);
        file.take(START_BYTES).read_to_end(&mut start)?;
        let text = host::files::decode(&start);
        // The last line may have been cut anywhere.
        let (whole_lines, _) = text.rsplit_once('\n').unwrap_or_default();
        match Self::of_markdown(whole_lines) {
            Ok(contents) if !contents.body.is_empty() => Ok(contents),
            _ => Self::of_open(host::files::open_regular(path)?, path),
        }
    }

    pub fn of(file: &DocumentFile) -> Result<Self, Problem> {
        Self::of_open(open(file)?, &file.path)
    }

    /// `path` only says which format the file has.
    pub fn of_open(file: File, path: &Path) -> Result<Self, Problem> {
        let text = host::files::decode(&host::files::read_open_capped(file, FILE_BYTES_MAX)?);
        if is_toml(path) { Self::of_toml(&text) } else { Self::of_markdown(&text) }
    }

    fn of_markdown(text: &str) -> Result<Self, Problem> {
        let (head, body) = front_matter::parse(text)?;
        if body.contains('\0') {
            return Err(Problem::NotText);
        }
        Ok(Self { head, body: body.trim().into(), is_garbled: text.contains(char::REPLACEMENT_CHARACTER) })
    }

    /// One of Codex's agents.
    fn of_toml(text: &str) -> Result<Self, Problem> {
        let mut head: serde_json::Map<String, Value> = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Problem::NotToml(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        let body = head.shift_remove("developer_instructions").unwrap_or_default();
        if head.get("sandbox_mode").and_then(Value::as_str).is_some_and(|mode| squashed(mode) == "readonly") {
            head.shift_remove("sandbox_mode");
            head.insert("readonly".into(), true.into());
        }
        let body = body.as_str().unwrap_or_default().trim().into();
        let head = if head.is_empty() { Value::Null } else { head.into() };
        Ok(Self { head, body, is_garbled: text.contains(char::REPLACEMENT_CHARACTER) })
    }

    /// The value of a key, however its words are joined. `name` is in lower case, with no marks.
    pub fn field(&self, name: &str) -> &Value {
        let found = self
            .head
            .as_object()
            .and_then(|head| head.iter().find(|(key, _)| squashed_characters(key).eq(name.chars())));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    /// A key's text, unless that is blank.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name).as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        let value = Some(self.field(name)).filter(|value| !value.is_null())?;
        match &*squashed(value.as_str().unwrap_or(&value.to_string())) {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// What it is for, on one line. Without a description that is the start of its body.
    pub fn description(&self) -> String {
        /// The Agent Skills specification allows 1,024 characters, and each may take four bytes.
        const BYTES_MAX: usize = 4096;
        const OF_BODY_BYTES_MAX: usize = 400;
        let Some(description) = self.text("description") else {
            return domain::text::one_line(&self.body, OF_BODY_BYTES_MAX);
        };
        match self.text("whentouse") {
            // Most need no tidying, and a launch reads hundreds.
            None if description.len() <= BYTES_MAX && is_plain_line(description) => description.into(),
            when => domain::text::one_line(&format!("{description} {}", when.unwrap_or_default()), BYTES_MAX),
        }
    }
}

/// The text that a body stands for.
pub fn body(body: &Body) -> Result<String, Problem> {
    match body {
        Body::Text(text) => Ok(text.clone()),
        Body::File(file) => Ok(Contents::of(file)?.body),
    }
}

/// A project's file may have been replaced with a link since it was found, so none is followed.
pub(crate) fn open(file: &DocumentFile) -> io::Result<File> {
    if file.is_projects { host::Pinned::at(&file.path)?.open_to_read() } else { host::files::open_regular(&file.path) }
}

/// Whether it is visible ASCII with single spaces.
fn is_plain_line(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !text.contains("  ")
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
