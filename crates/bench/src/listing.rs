//! How soon the first screen comes when there are 10,000 sessions.
//!
//! Each session is a copy of one real turn. The project's own are either all of them, or a single one that is the oldest, which
//! is the hardest case for finding it.

use crate::figure::Figure;
use crate::measure::{median, time, time_of, watch_until};
use domain::{SessionId, SessionInfo};
use journal::Journal;
use std::path::Path;
use testkit::{Sandbox, Terminal};

const SESSIONS: usize = 10_000;
const TRIES: usize = 9;

const CTRL_S: &str = "\x13";
const ESCAPE: &str = "\x1b";

/// What an interface that is ready shows.
const READY: &str = "ctrl+p commands";

/// The copies have this in their titles.
const TITLE: &str = "A copy, number";

/// A home with one session of the project's, and `count` newer ones in `directory`.
fn home_with(binary: &Path, count: usize, directory: &str) -> Sandbox {
    let sandbox = Sandbox::new(binary);
    sandbox.run(&["run", "go"]).ok();
    let id = SessionId(sandbox.session());
    sandbox.run(&["stop"]).ok();
    let mut journal = Journal::open(&sandbox.path("home/data")).unwrap();
    let original = journal.session(&id).unwrap().unwrap();
    for number in 0..count {
        let mut copy = SessionInfo {
            id: SessionId(format!("ses_{number:024x}")),
            title: format!("{TITLE} {number}"),
            directory: sandbox.path(directory).display().to_string(),
            updated_ms: original.updated_ms + 1 + number as u64,
            messages: 0,
            ..original.clone()
        };
        journal.batch().commit(&mut copy).unwrap();
    }
    sandbox
}

/// The milliseconds from the launch of `skein sessions` until it has filled a terminal of 40 rows.
pub(crate) fn first_screen_of_list(sandbox: &Sandbox) -> f64 {
    median((0..TRIES).map(|_| {
        let mut terminal = None;
        time_of(|| {
            let opened = terminal.insert(Terminal::sized(sandbox.command(&["sessions"]), 120, 40));
            watch_until(|| opened.look(|screen| screen.cursor_position().0 == 39));
        })
    }))
}

/// The milliseconds from the picker's key until it shows sessions.
fn first_screen_of_picker(sandbox: &Sandbox) -> f64 {
    let terminal = Terminal::sized(sandbox.command(&[]), 120, 40);
    terminal.wait_for(READY);
    median((0..TRIES).map(|_| {
        let taken = time(|| terminal.send(CTRL_S), || terminal.screen().contains(TITLE));
        terminal.send(ESCAPE);
        terminal.wait_until("the picker to close", |screen| !screen.contains(TITLE));
        taken
    }))
}

/// The milliseconds from the launch of `skein --continue`, with no process running, until the interface is ready.
fn continuing(sandbox: &Sandbox) -> f64 {
    sandbox.run(&["stop"]);
    let mut terminal = None;
    time_of(|| {
        let opened = terminal.insert(Terminal::sized(sandbox.command(&["--continue"]), 120, 40));
        watch_until(|| opened.screen().contains(READY));
    })
}

pub(crate) fn first_screens(binary: &Path) -> Vec<Figure> {
    let alone = home_with(binary, 0, "project");
    let crowded = [home_with(binary, SESSIONS, "project"), home_with(binary, SESSIONS, "elsewhere")];
    let slower = |measure: &dyn Fn(&Sandbox) -> f64| measure(&crowded[0]).max(measure(&crowded[1]));
    let added_to_continuing = |sandbox: &Sandbox| median((0..TRIES).map(|_| continuing(sandbox) - continuing(&alone)));
    let figure = |what, value| Figure { what, value, target: 20.0, unit: "ms" };
    vec![
        figure("`skein sessions` with 10,000, from launch to the first screen", slower(&first_screen_of_list)),
        figure("The picker, from its key to its first screen", slower(&first_screen_of_picker)),
        figure("Time that they add to `--continue`", slower(&added_to_continuing)),
    ]
}
