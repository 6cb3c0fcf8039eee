//! The end of a tree.

use super::Supervisor;
use crate::input::Cx;
use crate::machine::lifecycle::Event;
use proto::Lease;
use proto::front::Leave;
use std::path::PathBuf;

const DELETED: &str = "the journal, or all of skein's home, was deleted or replaced while skein ran, so its work has ended. \
Start skein again, to go on with what is there now";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    /// `skein stop` has ended the tree, and nothing resumes.
    Stopped,
    /// As when the machine shuts down: a turn resumes when its session is opened again.
    Signalled,
    Idle,
    /// The home or the journal has been deleted, so nothing that is written would be kept.
    Deleted,
    Replaced {
        program: PathBuf,
        reason: String,
    },
}

/// What is left when every child has gone.
pub(crate) struct Legacy {
    pub(crate) ending: Ending,
    pub(crate) leases: Vec<Lease>,
    pub(crate) detached: bool,
}

impl Supervisor {
    /// The first ending holds, except that `skein stop` overrides any other.
    pub(super) fn end(&mut self, ending: Ending) {
        if ending == Ending::Stopped {
            // This comes first, so that nothing resumes even if this process is killed before it has finished.
            if let Err(error) = ::tree::mark_stopped(&self.home) {
                tracing::error!("could not mark the tree as stopped: {error}");
            }
        } else if self.ending.is_some() {
            return;
        }
        if self.home.data().exists() {
            tracing::info!("ending: {ending:?}");
        }
        self.ending = Some(ending);
    }

    /// Stops the children one role at a time, and then this actor.
    pub(super) fn wind_down(&mut self, ending: Ending, cx: &mut Cx) {
        let leave = match &ending {
            Ending::Replaced { program, .. } => Leave::Moved { program: program.clone() },
            Ending::Deleted => Leave::Failed(DELETED.into()),
            Ending::Stopped | Ending::Signalled | Ending::Idle => Leave::Stopped,
        };
        let first = self.children.values().filter(|child| child.process.is_some()).map(|child| child.spec.role).min();
        for id in self.ids() {
            if self.children.get(&id).is_some_and(|child| child.process.is_none() || Some(child.spec.role) == first) {
                self.dismiss(id, leave.clone(), cx);
                self.step(id, Event::Stop, cx);
            }
        }
        if first.is_none()
            && let Some(legacy) = self.legacy.take()
        {
            if ending == Ending::Stopped {
                // A session server that was starting may have cleared the mark.
                let _ = ::tree::mark_stopped(&self.home);
            }
            self.answer_last();
            self.lock = None;
            let _ = legacy.send(Legacy { ending, leases: self.leases.all(), detached: self.detached });
            cx.stop();
        }
    }
}
