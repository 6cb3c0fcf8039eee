//! The requests that only read the journal.

use super::caller::Caller;
use anyhow::{Result, bail};
use domain::{Event, PartKind, PromptId, Role, SessionInfo, Summary, TextRef};
use host::project::Directories;
use proto::find::{Found, Matches};
use proto::request::{
    EarlierPrompts, Excerpt, Find, FindMany, ListSessions, NearestPrompt, Prose, Recall, Source, TEXT_BYTES_MAX,
};
use std::time::{Duration, Instant};
use tokio::task::yield_now;

/// More than anyone scrolls through; past that they type a word.
const SESSIONS_MAX: usize = 100;

/// A search of earlier prompts holds them all in the renderer while it is open.
const EARLIER_PROMPTS_MAX: usize = 1000;
const EARLIER_BYTES_MAX: u64 = 1 << 20;

/// One huge paste must not take the room of all the prompts before it.
const EARLIER_PROMPT_BYTES_MAX: u64 = 64 << 10;

/// How far back the last answer is looked for.
const ANSWER_MESSAGES_MAX: usize = 200;

/// A directory that has not answered by then is taken to have no other worktrees, so that its history stays in reach.
const PROJECT_TIME_MAX: Duration = Duration::from_secs(1);

/// One answer to a count of matches. The thread is every session's, and the user may have typed on meanwhile.
const MATCHES_MAX: usize = 200;
const COUNTING_TIME: Duration = Duration::from_millis(20);

async fn project_of(directory: &str) -> Directories {
    let owned = directory.to_owned();
    let looking = tree::directories::run(directory.as_ref(), move || Directories::of(&owned));
    match tokio::time::timeout(PROJECT_TIME_MAX, looking).await {
        Ok(Ok(project)) => project,
        _ => Directories::alone(directory),
    }
}

pub(super) fn nearest_prompt(
    caller: &Caller,
    NearestPrompt { session, from, backward }: NearestPrompt,
) -> Result<Option<u32>> {
    let journal = caller.shared.journal();
    Ok(if backward { journal.prompt_before(&session, from)? } else { journal.prompt_after(&session, from)? })
}

pub(super) async fn find(caller: &Caller, Find { session, words, from, backward }: Find) -> Result<Found> {
    let info = caller.info(&session)?;
    Ok(caller.shared.chore(|journal| journal.find(&info, &words, from, backward)).await?)
}

pub(super) async fn find_many(caller: &Caller, FindMany { session, words, mut from }: FindMany) -> Result<Matches> {
    let info = caller.info(&session)?;
    let find = |journal: &mut journal::Journal| -> Result<Matches> {
        let began = Instant::now();
        let mut spots = Vec::new();
        loop {
            match journal.find(&info, &words, from, true)? {
                Found::At(spot) => {
                    spots.push(spot);
                    from = spot;
                }
                Found::NotYet(spot) => from = spot,
                Found::Nothing => return Ok(Matches { spots, next: None }),
            }
            if spots.len() == MATCHES_MAX || began.elapsed() >= COUNTING_TIME {
                return Ok(Matches { spots, next: Some(from) });
            }
        }
    };
    caller.shared.chore(find).await
}

/// A prompt that is too long for an answer is passed over.
pub(super) async fn recall(
    caller: &Caller,
    Recall { directory, mut from, backward }: Recall,
) -> Result<Option<(PromptId, String)>> {
    let project = project_of(&directory).await;
    loop {
        let found = caller.shared.journal().recall(&project, from.as_ref(), backward)?;
        match found {
            Some((id, Event::PromptAdmitted { text, kind, .. })) if text.bytes <= TEXT_BYTES_MAX.into() => {
                let typed = format!("{}{}", kind.mark(), caller.shared.journal().text(text)?);
                return Ok(Some((id, typed)));
            }
            Some((id, _)) => from = Some(id),
            None => return Ok(None),
        }
        yield_now().await;
    }
}

pub(super) async fn earlier_prompts(
    caller: &Caller,
    EarlierPrompts { directory }: EarlierPrompts,
) -> Result<Vec<(PromptId, String)>> {
    let project = project_of(&directory).await;
    let mut prompts: Vec<(PromptId, String)> = Vec::new();
    let mut room = EARLIER_BYTES_MAX;
    let mut from = None;
    for _ in 0..EARLIER_PROMPTS_MAX {
        let Some((id, event)) = caller.shared.journal().recall(&project, from.as_ref(), true)? else { break };
        if let Event::PromptAdmitted { text, kind, .. } = event
            && text.bytes <= room.min(EARLIER_PROMPT_BYTES_MAX)
        {
            let typed = format!("{}{}", kind.mark(), caller.shared.journal().text(text)?);
            if prompts.iter().all(|(_, newer)| *newer != typed) {
                room -= text.bytes;
                prompts.push((id.clone(), typed));
            }
        }
        from = Some(id);
        yield_now().await;
    }
    Ok(prompts)
}

/// A message's own words, or failing that what its calls gave.
pub(super) fn prose(caller: &Caller, Prose { session, message: wanted }: Prose) -> Result<Excerpt> {
    let count = caller.info(&session)?.messages;
    let journal = caller.shared.journal();
    for no in wanted.map_or(0..count, |no| no..no + 1).rev().take(ANSWER_MESSAGES_MAX) {
        let message = journal.message(&session, no)?;
        let said = message.parts.iter().filter(|part| part.kind == PartKind::Text);
        let mut texts: Vec<TextRef> = said.map(|part| part.text).collect();
        if wanted.is_none() && (texts.is_empty() || message.role != Role::Assistant) {
            continue;
        }
        if texts.is_empty() {
            texts.extend(message.tools().filter_map(|(_, tool)| tool.diff.or(tool.output)));
        }
        if texts.iter().map(|text| text.bytes).sum::<u64>() > TEXT_BYTES_MAX.into() {
            return Ok(Excerpt { text: String::new(), is_whole: false });
        }
        let texts: Vec<String> = texts.into_iter().map(|text| journal.text(text)).collect::<Result<_, _>>()?;
        return Ok(Excerpt { text: texts.join("\n\n"), is_whole: true });
    }
    bail!("there is no answer yet")
}

pub(super) fn source(caller: &Caller, Source { text, offset }: Source) -> Result<Excerpt> {
    let bytes = caller.shared.journal().read(text.id, offset, TEXT_BYTES_MAX)?;
    let is_whole = offset + bytes.len() as u64 >= text.bytes;
    Ok(Excerpt { text: String::from_utf8_lossy(&bytes).into_owned(), is_whole })
}

pub(super) async fn sessions(
    caller: &Caller,
    ListSessions { directory, words }: ListSessions,
) -> Result<Vec<SessionInfo>> {
    let project = project_of(&directory).await;
    if words.is_empty() {
        return recent_sessions(caller, &project).await;
    }
    let hits = caller.shared.chore(|journal| journal.search(&words, None, SESSIONS_MAX / 2)).await?.hits;
    let mut here = Vec::new();
    let mut elsewhere = Vec::new();
    let mut last = None;
    while here.len() < SESSIONS_MAX {
        let page = caller.shared.chore(|journal| journal.sessions(last.as_ref())).await?;
        last = page.last().cloned();
        for mut info in page.into_iter().filter(|info| info.parent.is_none()) {
            if !has_words(&info, &words) {
                let Some(hit) = hits.iter().find(|hit| hit.session == info.id) else { continue };
                // The passage is shown where the summary would be.
                info.listing.summary = Some(Summary { text: hit.snippet.clone(), messages: 0 });
            }
            if project.has(&info) {
                here.push(info);
            } else if elsewhere.len() < SESSIONS_MAX {
                elsewhere.push(info);
            }
        }
        if last.is_none() {
            break;
        }
    }
    Ok(here.into_iter().chain(elsewhere).take(SESSIONS_MAX).collect())
}

/// The project's own come first.
async fn recent_sessions(caller: &Caller, project: &Directories) -> Result<Vec<SessionInfo>> {
    let is_users = |info: &SessionInfo| info.parent.is_none();
    let is_elsewhere = |info: &SessionInfo| is_users(info) && !project.has(info);
    let shared = &caller.shared;
    let mut found = shared.chore(|journal| journal.recent_sessions(Some(project), SESSIONS_MAX, is_users)).await?;
    let room = SESSIONS_MAX - found.len();
    found.extend(shared.chore(|journal| journal.recent_sessions(None, room, is_elsewhere)).await?);
    Ok(found)
}

fn has_words(info: &SessionInfo, words: &str) -> bool {
    let summary = info.listing.summary.as_ref().map_or("", |summary| &summary.text);
    let fields = [&info.title, &info.directory, &info.id.0, summary];
    words.split_whitespace().all(|word| fields.iter().any(|field| domain::text::matches(field, word).next().is_some()))
}
