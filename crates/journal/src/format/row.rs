//! The stored form of a session: the `body` of its row in `sessions`.
//!
//! It is apart from [`SessionInfo`] so that the state can be reshaped while what is on disk stays as it is. Fields are
//! only ever added, each with a default, so release 0.1.0 and this one read each other's rows during a takeover.

use domain::hooks::HookRuns;
use domain::{
    BudgetLimit, Clocks, Constraint, ContextState, Health, Imported, Listing, Loop, OpenCalls, Origin, Profile,
    PromptId, PromptKind, QueuedPrompt, RevertedFiles, Scope, SessionId, SessionInfo, SessionStatus, Spending,
    StartedJob, Steps, Summary, TextRef, Totals, Turn, TurnReport,
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Row {
    id: SessionId,
    title: String,
    directory: String,
    parent: Option<SessionId>,
    model: Option<String>,
    created_ms: u64,
    updated_ms: u64,
    seq: u64,
    messages: u32,
    context_tokens: u64,
    context_limit: Option<u64>,
    scope: Scope,
    instructions: Option<TextRef>,
    cost_micros: u64,
    is_titled: bool,
    summary: Option<Summary>,
    imported: Option<Imported>,
    status: SessionStatus,
    turn: Option<PromptId>,
    turn_start: u32,
    must_checkpoint: bool,
    files_changed: u32,
    may_recover: bool,
    calls: u64,
    agent: Option<String>,
    reverted: Option<u32>,
    #[serde(default)]
    rewinds: domain::Rewinds,
    looping: Option<Box<Loop>>,
    loop_account: Option<String>,
    turn_kind: PromptKind,
    turn_text: Option<TextRef>,
    unfinished_steps: u32,
    may_compact: bool,
    compaction_failed: bool,
    retry_at_ms: Option<u64>,
    queue: Vec<QueuedPrompt>,
    strikes: u32,
    aside: Option<String>,

    /// Release 0.1.0 wrote none of the fields from here on. This one is always written, and so tells its rows apart.
    steps: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Box<Profile>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loop_profile: Option<Box<Profile>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    situation: Option<Box<domain::Situation>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    instructed: Vec<domain::Instructed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outage: Option<Box<domain::Outage>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    over_budget: Option<BudgetLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_details: Option<TurnDetails>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    background: Vec<StartedJob>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clocks: Option<Clocks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_resumed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_version: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    constraints: Vec<Constraint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    /// An index looks for the text of this field, and of `looping`. See `database::INDEXES`.
    task: Option<Box<domain::Task>>,
    #[serde(default)]
    activity: domain::Activity,
    #[serde(default, skip_serializing_if = "HookRuns::is_empty")]
    hooks: HookRuns,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_of_built_in: bool,
    #[serde(default, skip_serializing_if = "RevertedFiles::is_empty")]
    reverted_files: RevertedFiles,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct TurnDetails {
    origin: Origin,
    profile: Option<Box<Profile>>,
    started_ms: u64,
    spent_before: Spending,
    is_owed_reply: bool,
    retries: u32,
    calls: OpenCalls,
}

pub(crate) fn encode(session: &SessionInfo) -> serde_json::Result<String> {
    serde_json::to_string(&Row::from(session.clone()))
}

pub(crate) fn decode(body: &str) -> serde_json::Result<SessionInfo> {
    let row: Row = serde_json::from_str(body)?;
    let has_origins = row.steps.is_some();
    let mut session = SessionInfo::from(row);
    if !has_origins {
        find_origins(&mut session);
    }
    Ok(session)
}

/// In release 0.1.0 a prompt's id said who had sent it.
fn find_origins(session: &mut SessionInfo) {
    let assignment = PromptId::of_assignment(&session.id);
    let origin_of = |prompt: &PromptId| match &session.looping {
        Some(state) if prompt.0.starts_with(&state.id.0) => Origin::Loop(state.id.clone()),
        _ if *prompt == assignment => Origin::Parent,
        _ => Origin::User,
    };
    if let Some(turn) = &mut session.turn {
        turn.origin = origin_of(&turn.prompt);
    }
    for queued in &mut session.queue {
        queued.origin = origin_of(&queued.prompt);
    }
}

impl From<SessionInfo> for Row {
    fn from(session: SessionInfo) -> Self {
        let turn = session.turn.as_deref();
        let steps = turn.map(|turn| turn.steps).unwrap_or_default();
        let report = turn.map_or(session.last_turn, |turn| turn.report);
        Self {
            id: session.id,
            title: session.title,
            directory: session.directory,
            parent: session.parent,
            model: session.context.model,
            situation: session.context.situation,
            instructed: session.context.instructed,
            outage: session.context.outage,
            reverted_files: session.context.reverted_files,
            created_ms: session.created_ms,
            updated_ms: session.updated_ms,
            seq: session.seq,
            messages: session.messages,
            context_tokens: session.context.tokens,
            context_limit: session.context.limit,
            scope: session.context.scope,
            instructions: session.context.instructions,
            cost_micros: session.totals.spent.cost_micros,
            is_titled: session.listing.is_titled,
            summary: session.listing.summary,
            imported: session.listing.imported,
            source_version: Some(session.listing.source_version).filter(|version| *version > 0),
            status: session.status,
            turn: turn.map(|turn| turn.prompt.clone()),
            turn_start: turn.map_or(0, |turn| turn.first_message),
            must_checkpoint: turn.is_some_and(|turn| turn.must_checkpoint),
            files_changed: report.files_changed,
            may_recover: report.may_recover,
            calls: session.totals.calls,
            agent: session.context.agent,
            reverted: session.reverted,
            rewinds: session.rewinds,
            looping: session.looping,
            loop_account: session.loop_account,
            background: session.background,
            turn_kind: turn.map_or(PromptKind::Say, |turn| turn.kind),
            turn_text: turn.and_then(|turn| turn.text),
            unfinished_steps: steps.unfinished,
            may_compact: steps.may_compact,
            compaction_failed: steps.compaction_failed,
            retry_at_ms: steps.retry_at_ms,
            queue: session.queue,
            strikes: session.health.strikes,
            aside: session.health.aside,
            not_resumed: session.health.not_resumed,
            clocks: session.clocks,
            constraints: session.constraints,
            task: session.task,
            activity: session.activity,
            hooks: session.hooks,
            steps: Some(session.totals.spent.steps),
            profile: session.profile,
            loop_profile: session.loop_profile,
            over_budget: report.over_budget,
            is_of_built_in: report.is_of_built_in,
            turn_details: session.turn.map(|turn| TurnDetails {
                origin: turn.origin,
                profile: turn.profile,
                started_ms: turn.started_ms,
                spent_before: turn.spent_before,
                is_owed_reply: steps.is_owed_reply,
                retries: steps.retries,
                calls: turn.calls,
            }),
        }
    }
}

impl From<Row> for SessionInfo {
    fn from(row: Row) -> Self {
        let report = TurnReport {
            files_changed: row.files_changed,
            may_recover: row.may_recover,
            over_budget: row.over_budget,
            is_of_built_in: row.is_of_built_in,
        };
        let details = row.turn_details.unwrap_or_default();
        let turn = row.turn.map(|prompt| Turn {
            prompt,
            kind: row.turn_kind,
            text: row.turn_text,
            origin: details.origin,
            profile: details.profile,
            first_message: row.turn_start,
            started_ms: details.started_ms,
            spent_before: details.spent_before,
            must_checkpoint: row.must_checkpoint,
            steps: Steps {
                is_owed_reply: details.is_owed_reply,
                unfinished: row.unfinished_steps,
                may_compact: row.may_compact,
                compaction_failed: row.compaction_failed,
                retries: details.retries,
                retry_at_ms: row.retry_at_ms,
            },
            calls: details.calls,
            report,
        });
        Self {
            id: row.id,
            title: row.title,
            directory: row.directory,
            parent: row.parent,
            created_ms: row.created_ms,
            updated_ms: row.updated_ms,
            clocks: row.clocks,
            seq: row.seq,
            messages: row.messages,
            reverted: row.reverted,
            rewinds: row.rewinds,
            listing: Listing {
                is_titled: row.is_titled,
                summary: row.summary,
                imported: row.imported,
                source_version: row.source_version.unwrap_or(0),
            },
            context: ContextState {
                model: row.model,
                agent: row.agent,
                tokens: row.context_tokens,
                limit: row.context_limit,
                scope: row.scope,
                instructions: row.instructions,
                situation: row.situation,
                instructed: row.instructed,
                outage: row.outage,
                reverted_files: row.reverted_files,
            },
            totals: Totals {
                spent: Spending { cost_micros: row.cost_micros, steps: row.steps.unwrap_or(0) },
                calls: row.calls,
            },
            health: Health { strikes: row.strikes, aside: row.aside, not_resumed: row.not_resumed },
            status: row.status,
            profile: row.profile,
            constraints: row.constraints,
            task: row.task,
            activity: row.activity,
            hooks: row.hooks,
            queue: row.queue,
            last_turn: if turn.is_some() { TurnReport::default() } else { report },
            turn: turn.map(Box::new),
            looping: row.looping,
            loop_profile: row.loop_profile,
            loop_account: row.loop_account,
            background: row.background,
        }
    }
}
