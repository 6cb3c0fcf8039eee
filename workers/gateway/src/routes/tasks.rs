//! Tasks: the operations of `skein board`, `spawn`, `wait` and the rest. A body with an unknown field is refused, since a
//! misspelt budget would otherwise be no budget.

use super::extract::{Directory, State};
use crate::grants::GrantRequest;
use crate::http::body::Body;
use crate::http::error::{Error, Result};
use crate::state::Gateway;
use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use client::Connection;
use client::tasks::{TaskJson, WaitOutcome};
use domain::setup::Expanded;
use domain::{LoopLimits, LoopRequest, MergeOutcome, PromptId, PromptKind, SessionId, SessionInfo};
use proto::Grant;
use proto::client::{Prompt, Verdict};
use proto::request::{DropTask, Merge, OrderTask, Spawn};
use proto::tasks::{FirstWork, TaskOrder, Workplace};
use serde::{Deserialize, Serialize};
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

/// Each is looked up on the gateway's one thread. No more than this can be unfinished at once.
const AWAITED_MAX: usize = 2048;

fn find(gateway: &Gateway, task: &str) -> Result<SessionInfo> {
    let found = (gateway.config.find_task)(&gateway.store.reader(), task, Some(gateway.directory().as_ref()));
    let id = found.map_err(|error| match error.downcast::<journal::Error>() {
        Ok(error) => Error::Journal(error),
        Err(error) => Error::UnknownTask(domain::text::one_line(&error.to_string(), 1 << 10)),
    })?;
    gateway.session(&id)
}

fn milliseconds(time: Option<String>) -> Result<Option<u64>> {
    time.map(|time| domain::milliseconds(&time).map_err(Error::Invalid)).transpose()
}

fn new_prompt(text: String) -> Result<Prompt> {
    if text.len() > domain::PROMPT_BYTES_MAX {
        return Err(Error::PromptTooLarge);
    }
    Ok(Prompt { id: PromptId(host::new_id("prm")), text, kind: PromptKind::Say, command: None })
}

pub(super) async fn board(gateway: State) -> Result<Json<Vec<TaskJson>>> {
    Ok(Json(client::tasks::list(&gateway.home).await?.into_iter().map(Into::into).collect()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SpawnBody {
    prompt: String,
    name: Option<String>,
    worktree: Option<bool>,
    model: Option<String>,
    agent: Option<String>,
    until: Option<String>,
    every: Option<String>,
    rounds: Option<NonZeroU32>,
    #[serde(rename = "for")]
    time: Option<String>,
    cost: Option<f64>,
    max_steps: Option<NonZeroU64>,
}

#[derive(Serialize)]
pub(super) struct NewTask {
    session: SessionId,
    name: String,
    directory: String,
    branch: Option<String>,
    /// This is `ask` where `auto` was meant and there is no sandbox.
    mode: domain::Mode,
    notes: Vec<String>,
}

pub(super) async fn spawn(
    gateway: State,
    Directory(directory): Directory,
    Body(body): Body<SpawnBody>,
) -> Result<Json<NewTask>> {
    let limits = LoopLimits {
        every_ms: milliseconds(body.every)?,
        rounds: body.rounds.map(Into::into),
        time_ms: milliseconds(body.time)?,
        cost_micros: body.cost.map(|cost| domain::micros(&cost.to_string()).map_err(Error::Invalid)).transpose()?,
        steps: body.max_steps.map(Into::into),
    };
    let request = GrantRequest { model: body.model, agent: body.agent, ..GrantRequest::default() };
    let mut prepared = gateway.prepare_task(&directory, request).await?;
    let Expanded { text, command } =
        documents::expand_or_keep(&prepared.templates, body.prompt).map_err(Error::invalid)?;
    let prompt = Prompt { command, ..new_prompt(text)? };
    let work = if body.until.is_some() || limits.every_ms.is_some() || limits.rounds.is_some() {
        let request = LoopRequest { prompt: prompt.text, until: body.until, limits, command: prompt.command };
        FirstWork::Loop(PromptId(host::new_id("loop")), request)
    } else {
        prepared.grant.profile.budget = limits.budget();
        FirstWork::Prompt(prompt)
    };
    let session = SessionId(host::new_id("ses"));
    let workplace = if body.worktree == Some(false) { Workplace::Here } else { Workplace::NewWorktree };
    let request = Spawn { session: session.clone(), name: body.name, workplace, work: Some(work) };
    let spawned = Connection::lending(&gateway.home, &prepared.grant).await?.ask(request).await?;
    Ok(Json(NewTask {
        session,
        name: spawned.task.name,
        directory: spawned.directory,
        branch: spawned.task.worktree.map(|worktree| worktree.branch),
        mode: prepared.grant.profile.mode,
        notes: spawned.notes,
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitBody {
    tasks: Vec<String>,
    timeout: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Waited {
    outcome: WaitOutcome,
    tasks: Vec<TaskJson>,
}

pub(super) async fn wait(gateway: State, Body(body): Body<WaitBody>) -> Result<Json<Waited>> {
    if !(1..=AWAITED_MAX).contains(&body.tasks.len()) {
        return Err(Error::invalid(format!("`tasks` must name from 1 to {AWAITED_MAX} tasks")));
    }
    let time_max = milliseconds(body.timeout)?.map(Duration::from_millis);
    let mut sessions = Vec::new();
    for task in &body.tasks {
        sessions.push(find(&gateway, task)?.id);
        tokio::task::yield_now().await;
    }
    let (outcome, rows) = client::tasks::wait(&gateway.home, &sessions, time_max).await?;
    Ok(Json(Waited { outcome, tasks: rows.into_iter().map(Into::into).collect() }))
}

/// Says what was done.
#[derive(Serialize)]
pub(super) struct Done {
    message: String,
}

/// The task goes on under its own terms. The gateway's grant gives only its environment.
async fn order(gateway: &Gateway, task: &str, order: TaskOrder) -> Result<Json<Done>> {
    let session = find(gateway, task)?.id;
    let mut connection = Connection::lending(&gateway.home, &gateway.serving.grant).await?;
    Ok(Json(Done { message: connection.ask(OrderTask { session, order }).await? }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApproveBody {
    #[serde(default)]
    always: bool,
}

pub(super) async fn approve(
    gateway: State,
    Path(task): Path<String>,
    Body(body): Body<ApproveBody>,
) -> Result<Json<Done>> {
    let verdict = if body.always { Verdict::Always } else { Verdict::Allow };
    order(&gateway, &task, TaskOrder::Answer { question: None, verdict }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DenyBody {
    reason: Option<String>,
}

pub(super) async fn deny(gateway: State, Path(task): Path<String>, Body(body): Body<DenyBody>) -> Result<Json<Done>> {
    let verdict = body.reason.filter(|reason| !reason.trim().is_empty()).map_or(Verdict::Deny, Verdict::Words);
    order(&gateway, &task, TaskOrder::Answer { question: None, verdict }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SendBody {
    text: String,
}

pub(super) async fn send(gateway: State, Path(task): Path<String>, Body(body): Body<SendBody>) -> Result<Json<Done>> {
    order(&gateway, &task, TaskOrder::Send(new_prompt(body.text)?)).await
}

pub(super) async fn cancel(gateway: State, Path(task): Path<String>) -> Result<Json<Done>> {
    order(&gateway, &task, TaskOrder::Cancel).await
}

pub(super) async fn pause(gateway: State, Path(task): Path<String>) -> Result<Json<Done>> {
    order(&gateway, &task, TaskOrder::Pause).await
}

pub(super) async fn resume(gateway: State, Path(task): Path<String>) -> Result<Json<Done>> {
    order(&gateway, &task, TaskOrder::Resume).await
}

/// The check comes from the config of the user's checkout, which the task's agent cannot have changed.
async fn grant_of_checkout(gateway: &Gateway, task: &SessionInfo) -> Result<Grant> {
    let worktree = task.task.as_ref().and_then(|task| task.worktree.as_ref());
    let directory = worktree.map_or(gateway.directory(), |worktree| &worktree.checkout);
    Ok(gateway.prepare_in(directory.into()).await?.grant)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MergeBody {
    check: Option<String>,
}

/// A conflict and a failed check are answered with 409, and with the outcome all the same.
pub(super) async fn merge(
    gateway: State,
    Path(task): Path<String>,
    Body(body): Body<MergeBody>,
) -> Result<(StatusCode, Json<MergeOutcome>)> {
    let task = find(&gateway, &task)?;
    let grant = grant_of_checkout(&gateway, &task).await?;
    let request = Merge { session: task.id, check: body.check };
    let outcome = Connection::lending(&gateway.home, &grant).await?.ask(request).await?;
    let is_merged = matches!(outcome, MergeOutcome::Merged { .. });
    Ok((if is_merged { StatusCode::OK } else { StatusCode::CONFLICT }, Json(outcome)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DropBody {
    #[serde(default)]
    force: bool,
}

pub(super) async fn drop(gateway: State, Path(task): Path<String>, Body(body): Body<DropBody>) -> Result<Json<Done>> {
    let session = find(&gateway, &task)?.id;
    let mut connection = Connection::lending(&gateway.home, &gateway.serving.grant).await?;
    Ok(Json(Done { message: connection.ask(DropTask { session, is_forced: body.force }).await? }))
}
