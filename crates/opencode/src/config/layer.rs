//! Finding and reading opencode's config files.

use super::expand::{Variables, expand};
use super::place::Place;
use super::translate::{Reading, Translated, translate};
use crate::names::{config_directory, data_directory, path_in, provider_name};
use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The same as for our own config.
const FILE_BYTES_MAX: u64 = 1 << 20;

/// The files that are looked for in each directory.
const NAMES: [&str; 4] = ["opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"];

/// A file that has none of these restricts nothing, however broken it is.
const RESTRICTING_WORDS: [&str; 6] = ["permi", "tools", "deny", "disable", "default_agent", "steps"];

/// One file.
#[derive(Clone)]
pub struct Layer {
    pub path: PathBuf,
    /// The root of the project, if the file is a project's.
    pub project: Option<PathBuf>,
    json: Value,
    reading: Reading,
}

/// A file that is left out.
#[derive(Debug, thiserror::Error)]
#[error("{} is skipped: {problem}", path.display())]
pub struct Skipped {
    pub path: PathBuf,
    problem: Problem,
}

impl Skipped {
    /// Whether it may restrict what an agent does.
    pub fn may_hold_rules(&self) -> bool {
        let is_for_interface = self.path.file_stem().is_some_and(|stem| stem == "tui" || stem == "cli");
        match self.problem {
            Problem::Unreadable(_) => !is_for_interface,
            Problem::NotJson { mentions_rules, .. } | Problem::NotAnObject { mentions_rules } => mentions_rules,
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Unreadable(std::io::Error),
    #[error("{error}")]
    NotJson { error: jsonc_parser::errors::ParseError, mentions_rules: bool },
    #[error("it is not a JSON object")]
    NotAnObject { mentions_rules: bool },
}

impl Layer {
    fn new(path: PathBuf, project: Option<PathBuf>, json: Result<Value, Problem>) -> Result<Self, Skipped> {
        match json {
            Ok(json) => Ok(Self { path, project, json, reading: Reading::Whole }),
            Err(problem) => Err(Skipped { path, problem }),
        }
    }

    pub fn as_written(&self) -> &Value {
        &self.json
    }

    /// The file without the servers, providers and models that release 0.1.0 could not read. Trust that was given then
    /// covers this much.
    pub fn as_released(&self) -> Self {
        Self { reading: Reading::AsReleased, ..self.clone() }
    }

    pub fn translate(&self) -> Translated {
        self.translate_with(Variables::Expand)
    }

    /// This holds nothing from the environment, so it can be shown and recorded.
    pub fn translate_without_env(&self) -> Translated {
        self.translate_with(Variables::Leave)
    }

    fn translate_with(&self, variables: Variables) -> Translated {
        let place = Place { path: &self.path, project: self.project.as_deref() };
        let mut json = self.json.clone();
        expand(&mut json, place, variables);
        translate(json, place, self.reading)
    }
}

/// What applies in `directory`, each after those that it overrides.
pub fn layers(directory: &Path) -> Vec<Result<Layer, Skipped>> {
    let mut layers = Vec::new();
    for (path, project) in candidates(directory) {
        if let Some(json) = read(&path).transpose() {
            layers.push(Layer::new(path, project, json));
        }
    }
    if let Ok(text) = std::env::var("OPENCODE_CONFIG_CONTENT") {
        layers.push(Layer::new("$OPENCODE_CONFIG_CONTENT".into(), None, parse(&text)));
    }
    layers
}

/// Each file that opencode would read, with the root of the project if it is a project's.
fn candidates(directory: &Path) -> Vec<(PathBuf, Option<PathBuf>)> {
    let files_in = |directory: &Path| NAMES.map(|name| directory.join(name));
    let mut users = vec![config_directory().join("config.json")];
    users.extend(files_in(&config_directory()));
    users.extend(path_in("OPENCODE_CONFIG"));
    users.extend(path_in("OPENCODE_TUI_CONFIG"));
    users.push(config_directory().join("cli.json"));

    let mut from_root: Vec<_> = host::files::up_to_repository(directory).collect();
    from_root.reverse();
    let root = from_root.first().map(|root| root.to_path_buf());
    let mut projects: Vec<_> = from_root.iter().flat_map(|above| files_in(above)).collect();
    projects.extend(from_root.iter().flat_map(|above| files_in(&above.join(".opencode"))));

    let mut all: Vec<_> = users.into_iter().map(|path| (path, None)).collect();
    let linked = host::project::Linked::around(directory);
    for path in projects {
        let borrowed = linked.as_ref().map(|linked| (linked.own_or_mains(path.clone()), Some(linked.main.clone())));
        all.push(borrowed.filter(|(found, _)| *found != path).unwrap_or((path, root.clone())));
    }
    if let Some(last) = path_in("OPENCODE_CONFIG_DIR") {
        all.extend(files_in(&last).map(|path| (path, None)));
    }
    all
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Value>, Problem> {
    match host::files::read_capped(path, FILE_BYTES_MAX) {
        Ok(bytes) => parse(&host::files::decode(&bytes)).map(Some),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Problem::Unreadable(error)),
    }
}

/// Reads a JSON object that may have comments and trailing commas. An empty text is an empty object.
pub fn parse_object(text: &str) -> Result<Value, String> {
    parse(text).map_err(|problem| problem.to_string())
}

fn parse(text: &str) -> Result<Value, Problem> {
    let options = ParseOptions { allow_comments: true, allow_trailing_commas: true, ..Default::default() };
    let lower = text.to_lowercase();
    let mentions_rules = RESTRICTING_WORDS.iter().any(|word| lower.contains(word));
    let parsed = jsonc_parser::parse_to_serde_value::<Option<Value>>(text, &options);
    match parsed.map_err(|error| Problem::NotJson { error, mentions_rules })? {
        Some(Value::Object(fields)) => Ok(fields.into()),
        Some(_) => Err(Problem::NotAnObject { mentions_rules }),
        None => Ok(Map::new().into()),
    }
}

/// Each provider in `auth.json`, with its key, or `None` for a login that skein cannot use.
pub fn stored_keys() -> Result<Vec<(String, Option<String>)>, String> {
    let path = data_directory().join("auth.json");
    // The parser's own words could quote a key.
    let json = read(&path).map_err(|_| format!("{} cannot be read", path.display()))?;
    let Some(Value::Object(entries)) = json else { return Ok(Vec::new()) };
    let key = |entry: &Value| entry["key"].as_str().filter(|_| entry["type"] == "api").map(str::to_owned);
    Ok(entries.iter().map(|(name, entry)| (provider_name(name).into(), key(entry))).collect())
}
