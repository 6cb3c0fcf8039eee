//! Starting the one task that a job has.

use crate::input::{Input, Line, Report};
use mailbox::{Context, Task, meanwhile};
use std::path::PathBuf;
use std::time::Duration;
use tree::directories;

/// Whether a job goes on after what it has just reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Running,
    Done,
}

pub(crate) struct Launcher<'a> {
    line: Line,
    cx: &'a mut Context<Input>,
}

impl<'a> Launcher<'a> {
    pub(super) fn new(line: Line, cx: &'a mut Context<Input>) -> Self {
        Self { line, cx }
    }

    /// Starts a task that reports as often as it likes.
    pub(super) fn spawn<F: Future<Output = ()> + Send + 'static>(self, task: impl FnOnce(Line) -> F) -> Task {
        self.cx.spawn(task(self.line))
    }

    /// For a task that has one report.
    pub(super) fn report(self, work: impl Future<Output = Report> + Send + 'static) -> Task {
        self.spawn(|line| async move { line.report(work.await).await })
    }

    pub(super) fn report_after(self, time: Duration) -> Task {
        self.cx.after(time, Input::Job(self.line.ticket, Report::TimeIsUp))
    }

    /// For work on the files in `directory`, which may hang and so has a thread of its own.
    pub(super) fn report_from(self, directory: PathBuf, work: impl FnOnce() -> Report + Send + 'static) -> Task {
        self.spawn(|line| async move {
            let show_silence = async {
                loop {
                    line.report(Report::Waiting(Some(directories::silence(&directory).await.as_wait()))).await;
                    directories::recovery(&directory).await;
                    line.report(Report::Waiting(None)).await;
                }
            };
            let done = meanwhile(directories::run(&directory, work), show_silence).await;
            line.report(done.unwrap_or_else(|panic| panic.resume())).await;
        })
    }
}
