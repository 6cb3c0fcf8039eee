//! Listing, creating and changing sessions. None of these routes resumes one.

use super::constraints;
use super::extract::{Directory, NamedSession, State};
use super::messages::message_named;
use crate::events::hub::Input;
use crate::grants::GrantRequest;
use crate::http::body::Body;
use crate::http::error::{Error, Result};
use crate::json::response::{self, Wrapping};
use crate::shapes::common::{Data, Location};
use crate::shapes::diff::FileDiff;
use crate::shapes::live::{LiveEvent, Snapshot};
use crate::shapes::session::{Session, Status};
use crate::state::Gateway;
use axum::Json;
use axum::extract::{Path, Query};
use axum::response::Response;
use domain::{RewindScope, SessionId, SessionInfo};
use proto::request;
use proto::revert::Revert;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::time::Duration;
use tree::Patience;

/// A list has this many sessions, unless the request gives a limit.
const DEFAULT_LIST_LIMIT: usize = 100;
/// A connection that the gateway has dropped is given this long to leave its session.
const LEAVE_TIME_MAX: Duration = Duration::from_millis(500);

const UNDO: Revert =
    Revert { redo: false, to: None, scope: RewindScope::Both, apply: true, force: false, previewed_at: None };
const REDO: Revert = Revert { redo: true, ..UNDO };

#[derive(Deserialize)]
pub(super) struct Filter {
    /// `true` leaves out the sessions of subagents.
    roots: Option<String>,
    /// Sessions that were last changed before this time are left out.
    #[serde(rename = "start")]
    start_ms: Option<f64>,
    limit: Option<usize>,
    search: Option<String>,
}

impl Filter {
    fn wants(&self, session: &SessionInfo) -> bool {
        if session.parent.is_some() && self.roots.as_deref() == Some("true") {
            return false;
        }
        match self.search.as_deref() {
            None | Some("") => true,
            Some(words) => domain::text::matches(&session.title, words).next().is_some(),
        }
    }
}

fn listing(gateway: &Gateway, Directory(directory): Directory, filter: Filter, wrapping: Wrapping) -> Result<Response> {
    let start_ms = filter.start_ms.unwrap_or(0.0);
    let limit = filter.limit.unwrap_or(DEFAULT_LIST_LIMIT);
    let recent = gateway.store.sessions()?.take_while(move |session| session.updated_ms as f64 >= start_ms);
    let within = recent.filter(move |session| std::path::Path::new(&session.directory).starts_with(&directory));
    let wanted = within.filter(move |session| filter.wants(session)).take(limit);
    Ok(response::list(&gateway.store, wrapping, wanted.map(|session| Session::of(&session))))
}

pub(super) async fn list(gateway: State, directory: Directory, Query(filter): Query<Filter>) -> Result<Response> {
    listing(&gateway, directory, filter, Wrapping::ARRAY)
}

pub(super) async fn list_durable(
    gateway: State,
    directory: Directory,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    listing(&gateway, directory, filter, Wrapping { before: r#"{"data":["#, after: r#"],"cursor":{}}"# })
}

pub(super) async fn statuses(gateway: State) -> Result<Json<BTreeMap<SessionId, Status>>> {
    let busy = gateway.store.sessions_with_work()?.map(|session| (session.id, Status::Busy));
    Ok(Json(busy.collect()))
}

pub(super) async fn get(NamedSession(session): NamedSession) -> Json<Session> {
    Json(Session::of(&session))
}

pub(super) async fn get_durable(NamedSession(session): NamedSession) -> Json<Data<Session>> {
    Json(Data { data: Session::of(&session) })
}

/// Answers with a session as it is after a change.
fn as_it_is_now(gateway: &Gateway, id: &SessionId) -> Result<Json<Session>> {
    Ok(Json(Session::of(&gateway.session(id)?)))
}

#[derive(Deserialize)]
pub(super) struct NewSession {
    id: Option<String>,
    title: Option<String>,
    location: Option<Location>,
    #[serde(alias = "permissions")]
    permission: Option<serde_json::Value>,
}

/// A session that exists already is given as it is, apart from its `permission`.
pub(super) async fn create(gateway: State, directory: Directory, Body(new): Body<NewSession>) -> Result<Json<Session>> {
    let Directory(directory) = match new.location {
        Some(location) => Directory::resolve(&location.directory).await?,
        None => directory,
    };
    let id = SessionId(new.id.unwrap_or_else(|| host::new_id("ses")));
    if !id.is_plain() {
        return Err(Error::invalid("an id has up to 200 letters, digits, `_` and `-`"));
    }
    let constraint = match &new.permission {
        Some(json) => Some(constraints::of_permission(json, &gateway.prepare_in(directory.clone()).await?.grant)?),
        None => None,
    };
    if gateway.session(&id).is_err() {
        let create = request::Create { session: id.clone(), directory, title: new.title.unwrap_or_default() };
        gateway.connect().await?.ask(create).await?;
    }
    if let Some(constraint) = constraint {
        constraints::store(&gateway, &id, constraint).await?;
    }
    as_it_is_now(&gateway, &id)
}

pub(super) async fn create_durable(
    gateway: State,
    directory: Directory,
    new: Body<NewSession>,
) -> Result<Json<Data<Session>>> {
    let Json(data) = create(gateway, directory, new).await?;
    Ok(Json(Data { data }))
}

#[derive(Deserialize)]
pub(super) struct Changes {
    title: Option<String>,
    #[serde(alias = "permissions")]
    permission: Option<serde_json::Value>,
    time: Option<ChangedTimes>,
}

#[derive(Deserialize)]
struct ChangedTimes {
    /// A client takes a session out of the archive with 0 or null, which asks for nothing here.
    archived: Option<f64>,
}

pub(super) async fn change(
    gateway: State,
    NamedSession(session): NamedSession,
    Body(Changes { title, permission, time }): Body<Changes>,
) -> Result<Json<Session>> {
    if time.and_then(|time| time.archived).is_some_and(|archived_ms| archived_ms != 0.0) {
        return Err(Error::invalid("archiving is not supported; keep the session, or delete it"));
    }
    if let Some(json) = permission {
        let grant = gateway.prepare_for(&session, GrantRequest::default()).await?.grant;
        constraints::store(&gateway, &session.id, constraints::of_permission(&json, &grant)?).await?;
    }
    if let Some(title) = title {
        gateway.connect().await?.ask(request::Rename { session: session.id.clone(), title }).await?;
    }
    as_it_is_now(&gateway, &session.id)
}

pub(super) async fn delete(gateway: State, Path(id): Path<String>) -> Result<Json<bool>> {
    let id = SessionId(id);
    // A damaged session can be deleted too, so its stand-in will do.
    let listed = gateway.store.reader().listed_session(&id)?;
    let session = listed.ok_or_else(|| Error::missing("session", &id.0))?;
    gateway.tell_hub(Input::Release(id.clone())).await;
    let mut server = gateway.connect().await?;
    let mut patience = Patience::new(LEAVE_TIME_MAX);
    while let Err(error) = server.ask(request::Delete { session: id.clone() }).await {
        if session.has_work() || !patience.wait().await {
            return Err(error.into());
        }
    }
    gateway.publish(&session.directory, LiveEvent::SessionDeleted(Snapshot::of(&session))).await;
    Ok(Json(true))
}

#[derive(Deserialize)]
pub(super) struct AtMessage {
    #[serde(rename = "messageID")]
    message: Option<String>,
}

pub(super) async fn fork(
    gateway: State,
    NamedSession(session): NamedSession,
    Body(at): Body<AtMessage>,
) -> Result<Json<Session>> {
    let messages = at.message.map(|id| message_named(&session, &id)).transpose()?;
    let id = gateway.connect().await?.ask(request::Fork { session: session.id, messages }).await?;
    let fork = gateway.session(&id)?;
    gateway.publish(&fork.directory, LiveEvent::SessionUpdated(Snapshot::of(&fork))).await;
    Ok(Json(Session::of(&fork)))
}

pub(super) async fn revert(
    gateway: State,
    NamedSession(session): NamedSession,
    Body(at): Body<AtMessage>,
) -> Result<Json<Session>> {
    let message = at.message.ok_or_else(|| Error::invalid("give `messageID`"))?;
    let target = message_named(&session, &message)?;
    let mut steps = vec![Revert { to: Some(target), ..UNDO }];
    // A redo brings everything back, so going forward is a redo and then a rewind.
    if session.reverted.is_some_and(|first_undone| first_undone < target) {
        steps.insert(0, REDO);
    }
    revert_by(&gateway, &session, &steps).await
}

pub(super) async fn unrevert(gateway: State, NamedSession(session): NamedSession) -> Result<Json<Session>> {
    if session.first_undone().is_none() {
        return as_it_is_now(&gateway, &session.id);
    }
    revert_by(&gateway, &session, &[REDO]).await
}

/// Takes every step, and then fails if any of them left a file. An error is all that clients show to their user.
async fn revert_by(gateway: &Gateway, session: &SessionInfo, steps: &[Revert]) -> Result<Json<Session>> {
    let mut server = gateway.connect_lending(session).await?;
    let mut exceptions = Vec::new();
    for &how in steps {
        let report = server.ask(request::RevertTurn { session: session.id.clone(), how }).await?;
        if !report.is_exact() {
            exceptions.extend(client::wording::revert_lines(&report, how, Some(&session.id)));
        }
    }
    if !exceptions.is_empty() {
        return Err(Error::InexactRevert(exceptions.join("\n")));
    }
    as_it_is_now(gateway, &session.id)
}

pub(super) async fn diff(gateway: State, NamedSession(session): NamedSession) -> Result<Json<Vec<FileDiff>>> {
    if session.totals.calls == 0 {
        return Ok(Json(Vec::new()));
    }
    let mut server = gateway.connect_lending(&session).await?;
    let report = server.ask(request::Diff { session: session.id }).await?;
    Ok(Json(FileDiff::all_in(&report.diff)))
}
