//! What can go wrong with a config.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}:{line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
    #[error("cannot read {}: {error}; correct it or remove it", path.display())]
    Unreadable { path: PathBuf, error: std::io::Error },

    #[error("{} has no MCP server {name:?}; `skein config` says where each comes from, and `mcp.{name}.enabled = false` switches off another program's", path.display())]
    NoSuchServer { path: PathBuf, name: String },
    #[error("there is an MCP server {0:?} already; remove it first")]
    ServerExists(String),

    #[error("{0:?} is not a model's name; write provider/model, as `skein models` lists them")]
    NotAModelName(String),
    #[error(
        "the provider `{provider}` is unknown; use one of {} or another that `skein auth --all` lists, or add [providers.{provider}] with its base_url to {}",
        known.join(", "),
        config_file.display()
    )]
    UnknownProvider { provider: String, known: Vec<String>, config_file: PathBuf },
    #[error("the provider `{provider}` is set in {}, which you have not trusted; run `skein trust`", path.display())]
    UntrustedProvider { provider: String, path: PathBuf },
    #[error("{variable} must begin with http:// or https://")]
    NotAnAddress { variable: &'static str },
    #[error("{provider} needs a key; run `skein auth {provider}`, or set {variable}")]
    NoKey { provider: String, variable: String },
    #[error("the address of {provider} is made from {variable}; set that, or providers.{provider}.base_url")]
    NoAddress { provider: &'static str, variable: &'static str },
    #[error("you are not signed in to ChatGPT; run `skein auth chatgpt`")]
    NotSignedIn,
    #[error("{variable} cannot be used: {problem}")]
    MalformedHeader { variable: &'static str, problem: String },
    #[error("the key in {variable} holds a line break or another character that no key has; copy it again")]
    MalformedKey { variable: String },
}
