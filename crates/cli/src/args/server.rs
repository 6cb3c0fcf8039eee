//! The words of `skein mcp add`, which are those of Claude Code and Codex too.

use anyhow::{Result, bail, ensure};
use clap::{Args, Parser};
use config::{NewServer, is_address};

#[derive(Args)]
pub(crate) struct NewServerArgs {
    /// What the server's tools are to be named after
    pub(crate) name: String,
    #[command(flatten)]
    options: Options,
    /// A program and its arguments, or a URL. All that follows a program is its own.
    #[arg(value_name = "COMMAND", required_unless_present = "url", trailing_var_arg = true)]
    words: Vec<String>,
}

#[derive(Parser)]
#[command(name = "skein mcp add NAME URL", about = None, no_binary_name = true)]
struct Options {
    /// A variable for the program; give the flag again for more
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The address of a server over HTTP
    #[arg(long)]
    url: Option<String>,
    /// A header for each request; give the flag again for more
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The variable that holds the server's bearer token
    #[arg(long, value_name = "NAME")]
    bearer_token_env_var: Option<String>,
    /// stdio or http [default: http for a URL]
    #[arg(short, long, value_parser = transport)]
    transport: Option<Transport>,
    /// Whose config: user or project [default: user]
    #[arg(short, long, value_parser = scope)]
    scope: Option<Scope>,
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Stdio,
    Http,
}

/// Whose config is changed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Scope {
    #[default]
    User,
    Project,
}

fn transport(name: &str) -> Result<Transport, &'static str> {
    match name {
        "stdio" => Ok(Transport::Stdio),
        "http" | "streamable-http" => Ok(Transport::Http),
        _ => Err("skein has only stdio and http; many servers of sse also serve http, at /mcp"),
    }
}

pub(super) fn scope(name: &str) -> Result<Scope, &'static str> {
    match name {
        "user" => Ok(Scope::User),
        "project" => Ok(Scope::Project),
        _ => Err("skein has only user, for all your projects, and project, for .skein/config.toml"),
    }
}

impl NewServerArgs {
    pub(crate) fn server(self) -> Result<(NewServer, Scope)> {
        let Self { mut options, mut words, .. } = self;
        if words.first().is_some_and(|word| is_address(word)) {
            ensure!(options.url.is_none(), "give one URL");
            options.url = Some(words.remove(0));
            // A URL has no arguments, so what follows it are more options.
            options.add(Options::try_parse_from(words.drain(..)).unwrap_or_else(|error| error.exit()))?;
        }
        let scope = options.scope.unwrap_or_default();
        let server = match options.url.take() {
            Some(url) if words.is_empty() => options.over_http(url)?,
            Some(_) => bail!("give either --url or a program"),
            None => options.over_stdio(words)?,
        };
        Ok((server, scope))
    }
}

impl Options {
    fn add(&mut self, later: Self) -> Result<()> {
        let Self { env, url, header, bearer_token_env_var, transport, scope } = later;
        ensure!(url.is_none(), "give one URL");
        self.env.extend(env);
        self.header.extend(header);
        self.bearer_token_env_var = bearer_token_env_var.or(self.bearer_token_env_var.take());
        self.transport = transport.or(self.transport);
        self.scope = scope.or(self.scope);
        Ok(())
    }

    fn over_http(self, url: String) -> Result<NewServer> {
        ensure!(self.transport != Some(Transport::Stdio), "--transport stdio needs a program, and not a URL");
        ensure!(self.env.is_empty(), "--env is for a program; for a URL, use --header or --bearer-token-env-var");
        let mut headers = Vec::new();
        for header in &self.header {
            // The error does not quote it, since it may hold a key.
            let parts = header.split_once(':').filter(|(name, _)| !name.trim().is_empty());
            let Some((name, value)) = parts else { bail!("write each --header as 'Name: value'") };
            headers.push((name.trim().into(), value.trim().into()));
        }
        Ok(NewServer::Http { url, headers, token_variable: self.bearer_token_env_var })
    }

    fn over_stdio(mut self, mut command: Vec<String>) -> Result<NewServer> {
        ensure!(
            self.transport != Some(Transport::Http),
            "--transport http needs a URL that begins with http:// or https://"
        );
        ensure!(self.header.is_empty(), "--header is for a URL; for a program, use --env");
        ensure!(self.bearer_token_env_var.is_none(), "--bearer-token-env-var is for a URL; for a program, use --env");
        // One `-e` may be followed by several variables, and a shell's user writes them before the program.
        let count = command.iter().take_while(|word| variable(word).is_some()).count();
        self.env.extend(command.drain(..count));
        if command.first().is_some_and(|word| word == "--") {
            command.remove(0);
        }
        let is_program = command.first().is_some_and(|word| !word.starts_with('-'));
        ensure!(is_program, "give the program after the options and `--`, such as `-e A=1 -- npx server`");
        let Some(env) = self.env.iter().map(|word| variable(word)).collect() else {
            bail!("write each --env as NAME=VALUE");
        };
        Ok(NewServer::Stdio { command, env })
    }
}

fn variable(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.into(), value.into()))
}
