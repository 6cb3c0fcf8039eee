//! Changing a config file. The rest of the file stays as it was written.

use super::read;
use super::top::File;
use crate::error::Error;
use host::Home;
use std::path::{Path, PathBuf};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

/// Takes over opencode's default of allowing everything.
pub fn allow_all(home: &Home) -> Result<(), Error> {
    let mut draft = Draft::open(&home.config_file())?;
    draft.table("opencode")["allow_all"] = value(true);
    draft.save()
}

/// An MCP server that is to be added.
pub enum NewServer {
    Stdio { command: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)>, token_variable: Option<String> },
}

/// Adds an MCP server to the config `file`.
pub fn add_server(file: &Path, name: &str, server: NewServer) -> Result<(), Error> {
    let mut draft = Draft::open(file)?;
    if draft.before.mcp.contains_key(name) {
        return Err(Error::ServerExists(name.into()));
    }
    let mut table = Table::new();
    let (key, pairs) = match server {
        NewServer::Stdio { command, env } => {
            table["command"] = value(Array::from_iter(command));
            ("env", env)
        }
        NewServer::Http { url, headers, token_variable } => {
            table["url"] = value(url);
            table.extend(token_variable.map(|variable| ("token_env", value(variable))));
            ("headers", headers)
        }
    };
    if !pairs.is_empty() {
        table[key] = value(InlineTable::from_iter(pairs));
    }
    draft.table("mcp")[name] = table.into();
    draft.save()
}

pub fn remove_server(file: &Path, name: &str) -> Result<(), Error> {
    let mut draft = Draft::open(file)?;
    if !draft.before.mcp.contains_key(name) {
        return Err(Error::NoSuchServer { path: file.into(), name: name.into() });
    }
    if let Some(servers) = draft.table("mcp").as_table_like_mut() {
        servers.remove(name);
    }
    draft.save()
}

/// A config while it is being changed.
struct Draft {
    path: PathBuf,
    before: File,
    document: DocumentMut,
}

impl Draft {
    fn open(named: &Path) -> Result<Self, Error> {
        let text = read::text(named)?;
        let before = File::parse(named, &text)?;
        // If the file is a link, its target is replaced and the link stays.
        let path = named.canonicalize().unwrap_or_else(|_| named.into());
        match text.parse() {
            Ok(document) => Ok(Self { path, before, document }),
            Err(error) => Err(Error::Unreadable { path, error: std::io::Error::other::<toml_edit::TomlError>(error) }),
        }
    }

    /// A table that is not there yet gets no heading unless it gets keys of its own.
    fn table(&mut self, name: &str) -> &mut Item {
        let mut table = Table::new();
        table.set_implicit(true);
        self.document.entry(name).or_insert(table.into())
    }

    /// Refuses a change that would leave the file unreadable.
    fn save(self) -> Result<(), Error> {
        let text = self.document.to_string();
        File::parse(&self.path, &text)?;
        host::files::replace(&self.path, text.as_bytes()).map_err(|error| Error::Unreadable { path: self.path, error })
    }
}
