//! What a client asks about a directory before it shows anything.

use super::extract::{Directory, State};
use crate::http::error::Result;
use crate::json::ordered_map::OrderedMap;
use crate::shapes::common::Location;
use crate::shapes::project::{Agent, Command, Config, McpStatus, Paths, Project, Vcs};
use crate::shapes::provider::Providers;
use axum::Json;
use axum::extract::Query;
use domain::Listed;
use proto::admin::{Reply, Request};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A search for files ends once it has found this many, and gives the shortest of them.
const FOUND_MAX: usize = 200;
const DEFAULT_FIND_LIMIT: usize = 20;
/// In a tree as large as a home directory, a search gives what it has found by then.
const FIND_TIME_MAX: Duration = Duration::from_millis(700);
/// `.git/HEAD` is one line.
const HEAD_BYTES_MAX: u64 = 1024;

pub(super) async fn config(gateway: State, Directory(directory): Directory) -> Result<Json<Config>> {
    let grant = gateway.prepare_in(directory).await?.grant;
    Ok(Json(Config::of(&grant)))
}

pub(super) async fn providers(gateway: State, Directory(directory): Directory) -> Result<Json<Providers>> {
    let available = gateway.models_in(&directory).await?;
    let chosen = gateway.prepare_in(directory).await?.grant.loan.model;
    // The chosen model comes first, which makes it the default.
    let mut models = vec![Listed {
        name: chosen.name(),
        context: Some(chosen.context_tokens(None)),
        price: chosen.facts.price,
        local: chosen.is_local,
    }];
    models.extend(available);
    Ok(Json(Providers::of(&models)))
}

pub(super) async fn agents(gateway: State, Directory(directory): Directory) -> Result<Json<Vec<Agent>>> {
    let agents = gateway.prepare_in(directory).await?.grant.loan.setup.agents.clone();
    Ok(Json(agents.into_iter().map(Agent::of).collect()))
}

pub(super) async fn commands(gateway: State, Directory(directory): Directory) -> Result<Json<Vec<Command>>> {
    let templates = gateway.prepare_in(directory).await?.templates;
    let commands = tokio::task::spawn_blocking(|| Command::all(templates)).await;
    Ok(Json(commands.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))))
}

pub(super) async fn servers(gateway: State, Directory(directory): Directory) -> Result<Json<OrderedMap<McpStatus>>> {
    let servers = gateway.prepare_in(directory).await?.grant.loan.setup.servers.clone();
    let workers = match tree::ask(&gateway.home, Request::Status).await {
        Ok(Reply::Status(tree)) => tree.workers,
        _ => Vec::new(),
    };
    let mut statuses = OrderedMap::new();
    for server in &servers {
        statuses.insert(&server.name, McpStatus::of(&server.name, &workers));
    }
    Ok(Json(statuses))
}

fn repository(directory: &str) -> Option<PathBuf> {
    host::files::repository(Path::new(directory)).map(PathBuf::from)
}

pub(super) async fn paths(gateway: State, directory: Directory) -> Result<Json<Paths>> {
    let root = directory.look(repository).await?;
    let Directory(directory) = directory;
    let folder_of = |path: &Path| path.parent().map(|folder| folder.display().to_string());
    Ok(Json(Paths {
        home: gateway.serving.grant.variable("HOME").map(String::from),
        state: folder_of(&gateway.home.logs()),
        config: folder_of(&gateway.home.config_file()),
        worktree: root.unwrap_or_else(|| PathBuf::from(&directory)),
        directory,
    }))
}

pub(super) async fn current(directory: Directory) -> Result<Json<Project>> {
    let root = directory.look(repository).await?;
    Ok(Json(Project::new(&directory.0, root.as_deref())))
}

pub(super) async fn directories(Directory(directory): Directory) -> Json<[Location; 1]> {
    Json([Location { directory }])
}

pub(super) async fn branch(directory: Directory) -> Result<Json<Vcs>> {
    Ok(Json(Vcs { branch: directory.look(current_branch).await? }))
}

fn current_branch(directory: &str) -> Option<String> {
    let head = host::files::read_capped(&repository(directory)?.join(".git/HEAD"), HEAD_BYTES_MAX).ok()?;
    host::files::decode(&head).trim().strip_prefix("ref: refs/heads/").map(String::from)
}

#[derive(Deserialize)]
pub(super) struct Search {
    query: String,
    limit: Option<usize>,
}

pub(super) async fn find(directory: Directory, Query(search): Query<Search>) -> Result<Json<Vec<String>>> {
    let mut found = directory.look(move |directory| find_files(Path::new(directory), &search.query)).await?;
    found.sort_by_key(String::len);
    found.truncate(search.limit.unwrap_or(DEFAULT_FIND_LIMIT));
    Ok(Json(found))
}

/// The paths within `directory` that have every word of `query`, apart from those that git would ignore.
fn find_files(directory: &Path, query: &str) -> Vec<String> {
    let began = Instant::now();
    let mut found = Vec::new();
    for entry in ignore::WalkBuilder::new(directory).require_git(false).build() {
        if found.len() >= FOUND_MAX || began.elapsed() >= FIND_TIME_MAX {
            break;
        }
        if let Ok(entry) = entry
            && entry.depth() > 0
            && let Ok(relative) = entry.path().strip_prefix(directory)
            && let Some(name) = relative.to_str()
            && query.split_whitespace().all(|word| domain::text::matches(name, word).next().is_some())
        {
            found.push(name.into());
        }
    }
    found
}
