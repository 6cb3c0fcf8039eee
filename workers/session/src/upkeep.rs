//! What is done by itself between turns: retention, and sweeps for summaries.

use crate::Shared;
use proto::Grant;
use proto::history::{Freed, Retention};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::sleep;

/// Off the path of starting, and then seldom.
const FIRST_COLLECTION: Duration = Duration::from_secs(10);
const COLLECT_EVERY: Duration = Duration::from_secs(3600);
/// Between steps, so that whatever a turn has waiting goes first.
const PAUSE: Duration = Duration::from_millis(1);
/// A sweep reads the metadata of every message.
const SWEEP_GAP_MIN: Duration = Duration::from_secs(60);

pub(crate) async fn collect_for_ever(shared: Arc<Shared>, retention: Retention) {
    sleep(FIRST_COLLECTION).await;
    loop {
        if let Err(error) = collect(&shared, retention).await {
            tracing::error!("retention failed: {error}");
        }
        sleep(COLLECT_EVERY).await;
    }
}

pub(crate) async fn collect(shared: &Shared, retention: Retention) -> journal::Result<Freed> {
    let (before, mut freed, mut last) = (shared.journal().bytes()?, Freed::default(), None);
    let cutoff = retention.transcripts.map_or(0, |age| host::now_ms().saturating_sub(age.as_millis() as u64));
    while let page = { shared.journal().sessions(last.as_ref())? }
        && !page.is_empty()
    {
        for session in &page {
            // Read again, since it may have been used during a pause. A subagent's session goes with its parent.
            let is_expired = |now: proto::SessionInfo| {
                now.updated_ms < cutoff && now.parent.is_none() && now.looping.is_none() && !now.has_work()
            };
            if session.updated_ms < cutoff
                && !shared.loaded.all().contains(&session.id)
                && shared.journal().session(&session.id)?.is_some_and(is_expired)
            {
                shared.journal().delete(&session.id)?;
                freed.sessions += 1;
                sleep(PAUSE).await;
            }
            while session.seq > retention.events
                && let count @ 1.. = { shared.journal().drop_events(&session.id, retention.events)? }
            {
                freed.events += count;
                sleep(PAUSE).await;
            }
        }
        last = page.into_iter().next_back();
        sleep(PAUSE).await;
    }
    let mut from = Some(0);
    while let Some(text) = from {
        let removed;
        (removed, from) = shared.journal().drop_orphans(text)?;
        freed.orphans += removed;
        sleep(PAUSE).await;
    }
    for step in [journal::Journal::sweep, journal::Journal::shrink] {
        while step(&shared.journal())? {
            sleep(PAUSE).await;
        }
    }
    freed.bytes = before.saturating_sub(shared.journal().bytes()?);
    for directory in [shared.home.checkpoints(), shared.home.output()] {
        remove_old_files(&directory, retention.files, &mut freed).await;
    }
    Ok(freed)
}

async fn remove_old_files(directory: &Path, age: Duration, freed: &mut Freed) {
    for (count, entry) in std::fs::read_dir(directory).into_iter().flatten().flatten().enumerate() {
        let old = entry
            .metadata()
            .ok()
            .filter(|file| file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age)));
        if let Some(file) = old.filter(|_| std::fs::remove_file(entry.path()).is_ok()) {
            (freed.files, freed.bytes) = (freed.files + 1, freed.bytes + file.len());
        }
        if count % 100 == 99 {
            sleep(PAUSE).await;
        }
    }
}

/// When to sweep for summaries, and with whose `small_model`.
#[derive(Default)]
pub(crate) struct Sweeps {
    grant: Option<Arc<Grant>>,
    /// When a session was last opened or worked in, or a sweep left something to do.
    stirred: Option<Instant>,
    swept: Option<Instant>,
    is_running: bool,
}

impl Sweeps {
    pub(crate) fn offer(&mut self, grant: &Arc<Grant>) {
        if grant.small_model.is_some() && grant.setup.summary.auto {
            (self.grant, self.stirred) = (Some(grant.clone()), Some(Instant::now()));
        }
    }

    /// The grant to sweep with, if it is time. The caller then calls [`Self::ended`].
    pub(crate) fn due(&mut self, is_busy: bool, now: Instant) -> Option<Arc<Grant>> {
        if is_busy {
            self.stirred = Some(now);
        }
        let (grant, stirred) = self.grant.clone().zip(self.stirred).filter(|_| !is_busy && !self.is_running)?;
        let cooldown = grant.setup.summary.cooldown;
        self.is_running =
            self.swept.is_none_or(|swept| swept < stirred + cooldown && now >= swept + cooldown.max(SWEEP_GAP_MIN));
        self.is_running.then(|| {
            self.swept = Some(now);
            grant
        })
    }

    pub(crate) fn ended(&mut self, has_more: bool) {
        (self.is_running, self.stirred) = (false, has_more.then(Instant::now).or(self.stirred));
    }
}
