//! `skein loop` and `skein loops`.

use super::preflight::prepare_unwatched;
use super::spawn;
use crate::admin::ActiveSessions;
use crate::args::{LoopArgs, LoopsAction, split_directory};
use crate::commands::supervision::autostart;
use crate::launch;
use crate::output::{Out, note};
use anyhow::Result;
use domain::setup::Expanded;
use domain::text::counted;
use domain::{LoopLimits, LoopOrder, LoopRequest, Mode, PromptId, SessionId, SessionInfo};
use host::Home;
use journal::Reader;
use profile::{GrantRequest, SessionChoice};
use proto::request::OrderLoop;
use proto::tasks::FirstWork;
use serde::Serialize;
use tree::directories::NotAnswering;

/// Loops are listed newest first, and no further page is read once there are this many. Older ones that are still
/// at work follow, since those are few enough and matter most.
const ROWS_MAX: usize = 100;

pub(crate) async fn start(home: &Home, args: LoopArgs) -> Result<()> {
    let (directory, typed) = split_directory(&args.words)?;
    let limits = limits(&args);
    let request = args.session.request(directory);
    let (mut prepared, Expanded { text, command }) = prepare_unwatched(home, &request, &typed, args.persist).await?;
    let request = LoopRequest { prompt: text, until: args.until, limits, command };
    let id = PromptId(host::new_id("loop"));
    let session = if args.task.is_task() {
        spawn::make_task(home, &mut prepared, args.task, Some(FirstWork::Loop(id, request))).await?
    } else {
        let session = prepared.session_or_new();
        launch::ask(
            home,
            &prepared.grant,
            OrderLoop { session: session.clone(), order: LoopOrder::Start(id, request) },
        )
        .await?;
        session
    };

    if args.persist {
        mention_autostart(home);
    }
    let unanswered = format!("will be denied unless you answer it in `skein --session {session}`");
    match prepared.grant.profile.mode {
        Mode::Ask | Mode::Edits => {
            note(format_args!("what needs approval {unanswered}; --auto runs it in a sandbox, and --yes approves it"))
        }
        _ if prepared.grant.profile.is_sandboxed() => {
            note(format_args!("a new host, or leaving the sandbox, {unanswered}; `sandbox.hosts` allows hosts"));
        }
        Mode::Auto | Mode::Yes => {}
    }
    let mut out = Out::new();
    out.line(session)?;
    Ok(out.flush()?)
}

pub(super) fn limits(args: &LoopArgs) -> LoopLimits {
    LoopLimits {
        every_ms: args.every,
        rounds: args.rounds,
        time_ms: args.budget.time,
        cost_micros: args.budget.cost,
        steps: args.budget.max_steps,
    }
}

pub(super) fn mention_autostart(home: &Home) {
    if !autostart::is_installed(home) {
        note("after a reboot it goes on once a tree starts; `skein autostart` starts one whenever you log in");
    }
}

/// Pauses, resumes or stops a loop.
pub(crate) async fn order(home: &Home, action: LoopsAction) -> Result<()> {
    let (order, id) = match action {
        LoopsAction::Pause { id } => (LoopOrder::Pause, id),
        LoopsAction::Resume { id } => (LoopOrder::Resume, id),
        LoopsAction::Stop { id } => (LoopOrder::Stop, id),
    };
    let session = SessionChoice::Named(SessionId(id.clone()));
    let request = match order {
        LoopOrder::Resume => GrantRequest { session, ..GrantRequest::default() },
        _ => GrantRequest::without_model(session),
    };
    let (session, grant) = match launch::prepare_stored(home, &request).await {
        // Ending a loop needs nothing from its directory, and is most wanted when that has stopped answering.
        Err(error) if error.is::<NotAnswering>() && !matches!(order, LoopOrder::Resume) => {
            let elsewhere = GrantRequest { directory: Some("/".into()), ..request };
            let (session, mut grant) = launch::prepare_stored(home, &elsewhere).await?;
            grant.profile.directory = profile::find_task(home, &id)?.1.directory;
            (session, grant)
        }
        prepared => prepared?,
    };
    launch::ask(home, &grant, OrderLoop { session, order }).await
}

#[derive(Serialize)]
struct Row {
    session: SessionId,
    /// This is `running`, `paused`, `interrupted` or `ended`.
    state: &'static str,
    title: String,
    /// How far the loop is, or why it ended.
    account: String,
}

impl Row {
    /// A session that has never had a loop has no row.
    fn of(info: SessionInfo, active: &ActiveSessions, home: &Home) -> Option<Self> {
        let so_far = |rounds| format!("{} so far", counted(rounds, "round"));
        let (state, account) = match &info.looping {
            Some(state) if state.is_paused => ("paused", so_far(state.rounds)),
            Some(_) if active.lacks(&info.id) && home.stop_marker().exists() => {
                ("interrupted", "skein was stopped, so it does not go on".into())
            }
            Some(_) if active.lacks(&info.id) => ("interrupted", why_interrupted(&info)),
            Some(state) => ("running", so_far(state.rounds) + &wait_of(&info).unwrap_or_default()),
            None => ("ended", info.loop_account?),
        };
        Some(Self { session: info.id, state, title: info.title, account })
    }
}

/// What follows a running loop's account while it waits to ask its model again.
fn wait_of(info: &SessionInfo) -> Option<String> {
    let wait_ms = info.turn.as_ref()?.steps.retry_at_ms?.checked_sub(host::now_ms())?;
    Some(format!("; trying again in {}", domain::text::span(std::time::Duration::from_millis(wait_ms))))
}

fn why_interrupted(info: &SessionInfo) -> String {
    match &info.health.not_resumed {
        Some(reason) => format!("it could not go on: {reason}"),
        None if info.persistent_work().is_some() => "it goes on when a tree next starts".into(),
        None => "its tree died; resume it".into(),
    }
}

pub(crate) async fn list(home: &Home, json: bool) -> Result<()> {
    let rows = match Reader::open(home.data())? {
        Some(reader) => read_rows(&reader, &ActiveSessions::find(home).await, home)?,
        None => Vec::new(),
    };
    let mut out = Out::new();
    if json {
        out.json(&rows)?;
    } else if rows.is_empty() {
        note("there are no loops; `skein loop PROMPT` starts one");
    } else {
        for Row { session, state, title, account } in rows {
            out.line(format_args!("{session}  {state:<7}  {title}\n    {account}"))?;
        }
    }
    Ok(out.flush()?)
}

fn read_rows(reader: &Reader, active: &ActiveSessions, home: &Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut last = None;
    while rows.len() < ROWS_MAX {
        let page = reader.sessions(last.as_ref())?;
        if page.is_empty() {
            break;
        }
        last = page.last().cloned();
        for info in page {
            if let Some(damage) = info.damage() {
                note(damage);
            }
            rows.extend(Row::of(info, active, home));
        }
    }
    let mut after = None;
    loop {
        let page = reader.sessions_with_work(after.as_ref())?;
        let Some(last) = page.last() else { return Ok(rows) };
        after = Some(last.id.clone());
        for info in page {
            if info.looping.is_some() && !rows.iter().any(|row| row.session == info.id) {
                rows.extend(Row::of(info, active, home));
            }
        }
    }
}
