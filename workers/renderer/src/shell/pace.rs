//! When the next frame is drawn.

use super::input::{Cx, Input};
use mailbox::Task;
use std::time::{Duration, Instant};

/// Streamed text is drawn at most this often. A key is drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(30);

/// The spinner turns this often.
const BEAT_TIME: Duration = Duration::from_millis(125);

/// These are in order, from the least to the most urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Never,
    NextBeat,
    Soon,
    Now,
}

pub(super) struct Pace {
    due: Due,
    /// The timer is kept with what was due when it was set.
    timer: Option<(Due, Task)>,
    born: Instant,
    last_frame: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { due: Due::Now, timer: None, born: now, last_frame: now }
    }

    pub(super) fn beat(&self) -> usize {
        (self.born.elapsed().as_millis() / BEAT_TIME.as_millis()) as usize
    }

    pub(super) fn want(&mut self, due: Due) {
        self.due = self.due.max(due);
        if self.due == Due::Soon && self.last_frame.elapsed() >= FRAME_TIME {
            self.due = Due::Now;
        }
    }

    pub(super) fn is_due(&self) -> bool {
        self.due == Due::Now
    }

    pub(super) fn drawn(&mut self, next: Due) {
        self.due = next;
        self.timer = None;
        self.last_frame = Instant::now();
    }

    pub(super) fn set_timer(&mut self, cx: &mut Cx) {
        let period = match self.due {
            // A frame that is due now waits only for the terminal to take the one before.
            Due::Never | Due::Now => return,
            Due::NextBeat => BEAT_TIME,
            Due::Soon => FRAME_TIME,
        };
        if self.timer.as_ref().is_none_or(|(due, _)| *due != self.due) {
            let wait = period.saturating_sub(self.last_frame.elapsed());
            self.timer = Some((self.due, cx.after(wait, Input::FrameDue)));
        }
    }
}
