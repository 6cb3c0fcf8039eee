//! Finding and reading opencode's config files.

use crate::translate::{self, Translated};
use crate::{config_directory, variable};
use serde_json::Value;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// As for our own.
const FILE_BYTES_MAX: u64 = 1 << 20;
/// What `{file:…}` and `{env:…}` may add to one file.
const EXPANDED_BYTES_MAX: usize = 1 << 20;

/// One file.
pub struct Layer {
    pub path: PathBuf,
    /// The root of the project, if the file is a project's.
    pub project: Option<PathBuf>,
    json: Value,
}

fn parse(text: &str) -> Result<Value, String> {
    let options =
        jsonc_parser::ParseOptions { allow_comments: true, allow_trailing_commas: true, ..Default::default() };
    match jsonc_parser::parse_to_serde_value::<Option<Value>>(text, &options).map_err(|error| error.to_string())? {
        Some(Value::Object(fields)) => Ok(fields.into()),
        None => Ok(Value::Object(Default::default())),
        Some(_) => Err("it is not a JSON object".into()),
    }
}

fn read(path: &Path) -> Option<Result<Value, String>> {
    match host::files::read_capped(path, FILE_BYTES_MAX) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
        bytes => Some(bytes.map_err(|error| error.to_string()).and_then(|bytes| parse(&host::files::decode(&bytes)))),
    }
}

/// What applies in `directory`, each after those that it overrides; or why a file is left out.
pub fn layers(directory: &Path) -> Vec<Result<Layer, String>> {
    let files =
        |place: PathBuf| ["opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"].map(|name| place.join(name));
    let places: Vec<_> = host::files::up_to_repository(directory).collect();
    let named = ["OPENCODE_CONFIG", "OPENCODE_TUI_CONFIG"].into_iter().filter_map(variable);
    let first = [config_directory().join("config.json")].into_iter().chain(files(config_directory())).chain(named);
    let downward = || places.iter().rev();
    let project = downward()
        .map(|place| place.to_path_buf())
        .chain(downward().map(|place| place.join(".opencode")))
        .flat_map(files);
    let root = places.last().map(|root| root.to_path_buf());
    let all = first.map(|path| (path, None)).chain(project.map(|path| (path, root.clone())));
    let all = all.chain(variable("OPENCODE_CONFIG_DIR").into_iter().flat_map(files).map(|path| (path, None)));
    let inline = std::env::var("OPENCODE_CONFIG_CONTENT")
        .ok()
        .map(|text| (parse(&text), "$OPENCODE_CONFIG_CONTENT".into(), None));
    let found = all.filter_map(|(path, project)| Some((read(&path)?, path, project))).chain(inline);
    found
        .map(|(json, path, project)| {
            Ok(Layer { json: json.map_err(|why| format!("{} is skipped: {why}", path.display()))?, path, project })
        })
        .collect()
}

impl Layer {
    pub fn as_written(&self) -> &Value {
        &self.json
    }

    /// A file that it names. A project can name only its own.
    pub(crate) fn locate(&self, name: &str) -> Option<PathBuf> {
        let in_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = in_home.unwrap_or_else(|| self.path.with_file_name("").join(name)).canonicalize().ok()?;
        self.project.as_ref().is_none_or(|root| path.starts_with(root)).then_some(path)
    }

    fn expand(&self, json: &mut Value, with_env: bool, room: &mut usize) {
        match json {
            Value::String(text) if text.contains("{env:") || text.contains("{file:") => {
                let mut pieces = text.split('{');
                let mut whole = pieces.next().unwrap_or_default().to_owned();
                for piece in pieces {
                    let found = piece.split_once('}').and_then(|(inside, rest)| match inside.split_once(':')? {
                        ("env", name) if with_env => Some((std::env::var(name).unwrap_or_default(), rest)),
                        ("file", name) => Some((
                            host::files::decode(&host::files::read_capped(&self.locate(name)?, *room as u64).ok()?),
                            rest,
                        )),
                        _ => None,
                    });
                    let (value, rest) = found.filter(|(value, _)| value.len() <= *room).unwrap_or(("{".into(), piece));
                    *room = room.saturating_sub(value.len());
                    whole.extend([value.trim(), rest]);
                }
                *text = whole;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.expand(item, with_env, room)),
            // A key stays in its variable.
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, item)| self.expand(item, with_env && name != "apiKey", room))
            }
            _ => {}
        }
    }

    /// Without `with_env` it holds nothing from the environment, so it can be shown and recorded.
    pub fn translate(&self, with_env: bool) -> Translated {
        let mut json = self.json.clone();
        self.expand(&mut json, with_env, &mut { EXPANDED_BYTES_MAX });
        translate::translate(self, json)
    }
}

/// Each provider in `auth.json`, with its key, or `None` for a login that skein cannot use.
pub fn stored_keys() -> Result<Vec<(String, Option<String>)>, String> {
    let path = crate::data_directory().join("auth.json");
    let json = read(&path).transpose().map_err(|_| format!("{} cannot be read", path.display()))?.unwrap_or_default();
    let key = |entry: &Value| entry["key"].as_str().filter(|_| entry["type"] == "api").map(str::to_owned);
    Ok(json
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, entry)| (crate::provider_name(name).into(), key(entry)))
        .collect())
}
