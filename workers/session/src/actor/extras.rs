//! What goes on beside a session's jobs, and that no turn depends on: finding it a title, and keeping the machine awake.

use crate::input::Input;
use crate::jobs::Jobs;
use crate::request::errand;
use crate::store::ledger::Ledger;
use domain::Event;
use mailbox::{Context, Task};
use proto::Grant;
use std::path::Path;
use tree::watched::{self, Containment, ExecSpec, Streams, Watched};

#[derive(Default)]
pub(super) struct Titler(Option<Task>);

impl Titler {
    pub(super) fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Asks `small_model` for a title, if the session has none but its first words.
    pub(super) fn start(&mut self, ledger: &Ledger, grant: &Grant, jobs: &Jobs, cx: &mut Context<Input>) {
        let Some(model) = grant.loan.small_model.clone() else { return };
        if ledger.info().listing.is_titled || self.is_running() {
            return;
        }
        let shared = ledger.shared.clone();
        let prompt = first_words(ledger).unwrap_or_default();
        let places = if model.base_url == grant.loan.model.base_url { jobs.places(&model) } else { model.parallel };
        let actor = cx.address();
        self.0 = Some(cx.spawn(async move {
            let title = errand::title(&shared, model, places, &prompt).await;
            let _ = actor.send(Input::Titled(title)).await;
        }));
    }

    /// If there is no title, or it cannot be stored, the end of the next turn tries again.
    pub(super) fn finish(&mut self, ledger: &mut Ledger, title: Option<String>) {
        self.0 = None;
        let info = ledger.info();
        if let Some(title) = title.filter(|title| !title.is_empty() && !info.listing.is_titled && info.seq > 0) {
            let _ = ledger.commit_event(Event::Renamed { title, provisional: false });
        }
    }
}

fn first_words(ledger: &Ledger) -> Option<String> {
    let journal = ledger.shared.journal();
    // A prompt that is undone, or that a hook has refused, is sent to no model.
    let no = *journal.prompts(&ledger.info().id, 0, 1).ok()?.first()?;
    let first = journal.message(&ledger.info().id, no).ok()?;
    let bytes = journal.read(first.parts.first()?.text.id, 0, errand::PROMPT_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Holds the machine awake for as long as a loop runs, if the user wants that.
#[derive(Default)]
pub(super) enum KeepAwake {
    #[default]
    Off,
    On {
        _child: Box<Watched>,
    },
    /// It could not be started, and is not tried again for this loop.
    Failed,
}

impl KeepAwake {
    pub(super) fn update(&mut self, ledger: &Ledger) {
        if ledger.info().looping.as_ref().is_none_or(|state| state.is_paused) {
            *self = Self::Off;
            return;
        }
        if !matches!(self, Self::Off) {
            return;
        }
        let Some(grant) = ledger.grant().filter(|grant| grant.loan.setup.keep_awake) else { return };
        let started = watched::spawn(&ExecSpec {
            words: host::process::KEEP_AWAKE.iter().map(Into::into).collect(),
            directory: Path::new("/"),
            env: grant.loan.env.clone(),
            streams: Streams::None,
            containment: Containment::Watcher(&ledger.shared.home),
        });
        *self = match started {
            Ok(child) => Self::On { _child: Box::new(child) },
            Err(error) => {
                tracing::warn!("cannot keep the machine awake: {error}");
                Self::Failed
            }
        };
    }
}
