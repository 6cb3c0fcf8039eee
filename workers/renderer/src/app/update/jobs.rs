//! `/jobs`: the background jobs of this session.

use crate::app::parts::panel::{Panel, Purpose};
use crate::app::{App, Effect};
use crate::input::menu::{Choice, Item};
use crate::text::figures::elapsed;
use domain::text::one_line;
use proto::tools::JobStatus;

const TITLE: &str = "Jobs · `skein jobs logs ID` shows one's output, `skein jobs stop ID` ends it";

/// A row of a wide screen holds about this much.
const COMMAND_BYTES_MAX: usize = 300;

impl App {
    /// The panel opens at once, so that it takes no keys that were meant for the draft.
    pub(super) fn open_jobs(&mut self) {
        self.open(Panel::choosing(TITLE, Vec::new()));
        self.effects.push(Effect::ListJobs);
    }

    /// `jobs` has those of every session.
    pub(super) fn list_jobs(&mut self, jobs: Result<Vec<JobStatus>, String>) {
        let Some(mut panel) = self.panel.take_if(|panel| *panel.purpose() == Purpose::Choose(TITLE.into())) else {
            return;
        };
        let jobs = match jobs {
            Ok(jobs) => jobs,
            Err(why) => return self.warn(format!("The jobs cannot be listed: {why}")),
        };
        let item = |job: &JobStatus| {
            let age = elapsed(self.now_ms.saturating_sub(job.started_ms));
            let command = one_line(&job.command, COMMAND_BYTES_MAX);
            Item::new(&job.id.0, Choice::Nothing).detailed(format!("up {age} · {command}"))
        };
        let items: Vec<_> = jobs.iter().filter(|job| job.session == *self.settings.session()).map(item).collect();
        if jobs.is_empty() {
            self.tell("No background job is running.");
        } else if items.is_empty() {
            self.tell("This session has no background job. `skein jobs` lists those of the others.");
        } else {
            panel.set_items(items);
            self.panel = Some(panel);
        }
    }
}
