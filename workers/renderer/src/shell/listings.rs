//! The models, providers and jobs that panels list. skein's commands find them, so that no config and no HTTP client is
//! ever loaded here.

use super::input::{Cx, Input};
use crate::app::Message;
use anyhow::{Context, Result, anyhow};
use mailbox::Task;
use proto::Grant;
use serde::de::DeserializeOwned;
use std::process::Stdio;
use std::time::Duration;

/// Servers are asked together, and each has three questions of two seconds at most.
const TIME_MAX: Duration = Duration::from_secs(15);

pub(super) fn start_listing_models(grant: Grant, cx: &mut Cx) -> Task {
    let renderer = cx.address();
    cx.spawn(async move {
        let message = match list(&grant, &["models", "--json"]).await {
            Ok(models) => Message::Models(models),
            Err(error) => Message::ModelsFailed(format!("{error:#}")),
        };
        let _ = renderer.send(Input::Message(message)).await;
    })
}

pub(super) fn start_listing_providers(grant: Grant, cx: &mut Cx) -> Task {
    let renderer = cx.address();
    cx.spawn(async move {
        let providers = list(&grant, &["auth", "--all", "--json"]).await.map_err(|error| format!("{error:#}"));
        let _ = renderer.send(Input::Message(Message::Providers(providers))).await;
    })
}

pub(super) fn start_listing_jobs(grant: Grant, cx: &mut Cx) -> Task {
    let renderer = cx.address();
    cx.spawn(async move {
        let jobs = list(&grant, &["jobs", "--json"]).await.map_err(|error| format!("{error:#}"));
        let _ = renderer.send(Input::Message(Message::Jobs(jobs))).await;
    })
}

/// The command's output is bounded by the catalogue's size, or by the limit on jobs.
async fn list<T: DeserializeOwned>(grant: &Grant, arguments: &[&str]) -> Result<Vec<T>> {
    let mut command = tokio::process::Command::from(host::process::own_command());
    command.args(arguments).current_dir(&grant.profile.directory);
    command.env_clear().envs(grant.loan.env.iter().cloned());
    let ran = tokio::time::timeout(TIME_MAX, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let name = format!("`skein {}`", arguments[0]);
    let ran = ran.ok().context(format!("{name} did not answer."))?.context(format!("{name} failed"))?;
    serde_json::from_slice(&ran.stdout).map_err(|_| anyhow!("{}", String::from_utf8_lossy(&ran.stderr)))
}
