//! Imports, into a real journal. The input's first line names the format, and the rest is the file.

use domain::{SessionId, SessionInfo};
use import::{Counts, Destination, Importer, Outdated};
use journal::Journal;
use proto::history::ImportStep;
use std::cell::RefCell;
use std::fs;
use std::io::BufReader;
use std::path::Path;
use tempfile::TempDir;

/// A new journal for each input would take most of the time, and one for all would fill the disk.
const INPUTS_PER_JOURNAL: u32 = 2000;

struct Scratch {
    journal: Journal,
    folder: TempDir,
    inputs: u32,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::new(Scratch::new());
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for inner in ["data", "projects/project", "sessions"] {
            fs::create_dir_all(folder.path().join(inner)).unwrap();
        }
        Self { journal: Journal::open(&folder.path().join("data")).unwrap(), folder, inputs: 0 }
    }
}

#[derive(Default)]
struct Steps(Vec<ImportStep>);

impl Destination for Steps {
    fn wants(&mut self, _: &SessionInfo) -> bool {
        true
    }

    fn outdated(&mut self, _: &SessionId, _: u64) -> Option<Outdated> {
        None
    }

    fn remove(&mut self, _: &SessionId) -> bool {
        false
    }

    fn take(&mut self, step: ImportStep, _: &Counts) -> bool {
        self.0.push(step);
        true
    }
}

pub(crate) fn check(input: &[u8]) {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return };
    let (format, file) = (&input[..end], &input[end + 1..]);
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.inputs += 1;
        if scratch.inputs == INPUTS_PER_JOURNAL {
            *scratch = Scratch::new();
        }
        let steps = read(format, file, scratch.folder.path());
        for session in steps.split_inclusive(|step| matches!(step, ImportStep::End(_))) {
            check_stored(&mut scratch.journal, session);
        }
    });
}

fn read(format: &[u8], file: &[u8], home: &Path) -> Vec<ImportStep> {
    let mut steps = Steps::default();
    let mut out = Importer::new(&mut steps);
    let in_pieces = BufReader::with_capacity(crate::piece_length(file), file);
    // A file may be refused, but only before anything is taken from it.
    let is_refused = match format {
        b"skein" => import::export::read(in_pieces, &mut out).is_err(),
        b"opencode" => opencode::import_export(in_pieces, &mut out).is_err(),
        b"claude" => {
            fs::write(home.join("projects/project/session.jsonl"), file).unwrap();
            import::claude::import(home, &mut out).is_err()
        }
        b"codex" => {
            fs::write(home.join("sessions/rollout.jsonl"), file).unwrap();
            import::codex::import(home, &mut out);
            false
        }
        _ => true,
    };
    let counts = out.counts;
    assert!(!is_refused || steps.0.is_empty(), "a part of a file that is refused is imported");
    assert!(counts.lost == 0 || !counts.remarks.is_empty(), "a loss is not named");
    let ended = steps.0.iter().filter(|step| matches!(step, ImportStep::End(_))).count();
    assert_eq!(counts.sessions, ended as u64, "the sessions are miscounted");
    steps.0
}

/// The journal takes whatever a reader gives, and all of its text reads back.
fn check_stored(journal: &mut Journal, steps: &[ImportStep]) {
    let [ImportStep::Begin, .., ImportStep::End(session)] = steps else { panic!("a session is not begun and ended") };
    let left = journal.import(&mut None, steps.to_vec(), |_| false).expect("the journal refuses the import");
    assert_eq!(left, []);
    let stored = journal.listed_session(&session.id).unwrap().expect("the session is not listed");
    assert!(stored.damage().is_none(), "the session is damaged");
    assert_eq!(stored.messages, session.messages, "the messages are miscounted");

    let mut given = String::new();
    for step in steps {
        if let ImportStep::Text(more) = step {
            given += more;
        }
    }
    let mut kept = String::new();
    for no in 0..stored.messages {
        for part in journal.message(&session.id, no).unwrap().parts {
            let results = part.tool().map_or([None; 3], |tool| [tool.output, tool.diff, tool.image]);
            for text in results.into_iter().flatten().chain([part.text]) {
                kept += &journal.text(text).unwrap();
            }
        }
    }
    assert_eq!(kept, given, "the text does not read back");
}
