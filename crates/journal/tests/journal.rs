//! The journal through its public interface, on real SQLite.

use domain::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skein_journal::{Batch, Error, Journal, Reader};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use tempfile::TempDir;

/// Writes one session, and keeps its own plain account of what each part should hold.
struct Author {
    directory: TempDir,
    journal: Journal,
    session: SessionInfo,
    wanted: Vec<Vec<String>>,
}

impl Author {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let journal = Journal::open(directory.path()).unwrap();
        let mut author = Self { directory, journal, session: SessionInfo::new("s".into()), wanted: Vec::new() };
        author.commit(|_| Event::SessionCreated { directory: "/p".into(), title: "t".into(), parent: None });
        author
    }

    fn commit(&mut self, event: impl FnOnce(&mut Batch<'_>) -> Event) -> Event {
        let mut batch = self.journal.batch();
        let event = event(&mut batch);
        batch.push(event.clone());
        batch.commit(&mut self.session).unwrap();
        event
    }

    /// Opens the journal as it would be found after a kill.
    fn reopen(&mut self) {
        self.journal = Journal::open(self.directory.path()).unwrap();
        assert_eq!(self.journal.session(&self.session.id).unwrap().as_ref(), Some(&self.session));
    }

    fn prompt(&mut self, text: &str) -> TextRef {
        let prompt = PromptId(format!("p{}", self.session.seq));
        let message = self.session.messages;
        let admitted = self.commit(|batch| Event::PromptAdmitted {
            prompt: prompt.clone(),
            text: batch.text(text),
            kind: PromptKind::Say,
            origin: Origin::User,
        });
        self.wanted.push(vec![text.into()]);
        let text = admitted.texts().next().unwrap().1;
        self.commit(|_| Event::Prompted { prompt, message, text });
        text
    }

    fn step(&mut self) -> u32 {
        let message = self.session.messages;
        self.commit(|_| Event::StepStarted { message, model: "m".into() });
        self.wanted.push(Vec::new());
        message
    }

    /// Starts a part and streams into it.
    fn stream(&mut self, kind: Kind, deltas: &[String]) -> (u32, TextId) {
        let message = self.session.messages - 1;
        let part = self.wanted.last().unwrap().len() as u32;
        let mut text = TextRef::empty(TextId(0));
        self.commit(|batch| {
            text.id = batch.open_text();
            match kind {
                Kind::Text => Event::TextStarted { message, part, text_id: text.id },
                Kind::Reasoning => Event::ReasoningStarted { message, part, text_id: text.id },
                Kind::Tool => {
                    Event::ToolInputStarted { message, part, text_id: text.id, call: "c".into(), tool: "t".into() }
                }
            }
        });
        for delta in deltas {
            self.journal.append(text, delta).unwrap();
            text.bytes += delta.len() as u64;
        }
        self.wanted.last_mut().unwrap().push(deltas.concat());
        (part, text.id)
    }

    fn end(&mut self, kind: Kind, (part, id): (u32, TextId)) -> TextRef {
        let message = self.session.messages - 1;
        let ended = self.commit(|batch| match (kind, batch.seal(id).unwrap()) {
            (Kind::Text, text) => Event::TextEnded { message, part, text },
            (Kind::Reasoning, text) => Event::ReasoningEnded { message, part, text },
            (Kind::Tool, input) => Event::ToolInputEnded { message, part, input, summary: "s".into() },
        });
        ended.texts().next().unwrap().1
    }

    fn sql(&self, sql: &str) {
        rusqlite::Connection::open(self.directory.path().join("journal.db")).unwrap().execute_batch(sql).unwrap();
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Text,
    Reasoning,
    Tool,
}

#[derive(Clone, Debug)]
enum Action {
    Prompt(String),
    Step { parts: Vec<(Kind, Vec<String>, bool)>, ending: u8 },
}

fn text() -> impl Strategy<Value = String> {
    ("[a\u{2028}\u{85}\n\0\"击😀]{0,12}", prop_oneof![9 => Just(1usize), 1 => 1..3000usize])
        .prop_map(|(s, n)| s.repeat(n))
}

fn action() -> impl Strategy<Value = Action> {
    let kind = prop_oneof![Just(Kind::Text), Just(Kind::Reasoning), Just(Kind::Tool)];
    let part = (kind, prop::collection::vec(text(), 0..4), prop::bool::weighted(0.1));
    let step = (prop::collection::vec(part, 0..4), 0..4u8).prop_map(|(parts, ending)| Action::Step { parts, ending });
    prop_oneof![1 => text().prop_map(Action::Prompt), 2 => step]
}

fn perform(author: &mut Author, action: Action) {
    let (parts, ending) = match action {
        Action::Prompt(text) => {
            author.prompt(&text);
            return;
        }
        Action::Step { parts, ending } => (parts, ending),
    };
    let message = author.step();
    for (kind, deltas, killed) in parts {
        let (part, id) = author.stream(kind, &deltas);
        if killed {
            author.reopen();
        }
        author.end(kind, (part, id));
        if matches!(kind, Kind::Tool) {
            author.commit(|batch| Event::PermissionAsked {
                message,
                part,
                detail: batch.text("d"),
                always: Vec::new(),
                for_subagent: false,
            });
            author.commit(|_| Event::PermissionReplied { message, part, allowed: true });
            author.commit(|_| Event::ToolCalled { message, part, incarnation: "i".into(), may_change_files: false });
            author.commit(|batch| match ending {
                0 => Event::ToolSucceeded {
                    message,
                    part,
                    output: batch.text("out"),
                    diff: None,
                    image: None,
                    has_failed_check: false,
                },
                1 => Event::ToolProgress { message, part, output: batch.text("o") },
                _ => Event::ToolFailed { message, part, cause: ToolFailure::Unknown, output: batch.text("") },
            });
        }
    }
    author.commit(|_| match ending {
        0 => Event::StepEnded { message, finish: Finish::Stop, usage: Usage { input_tokens: 5, ..Usage::default() } },
        1 => Event::StepFailed { message, error: "e".into(), may_recover: false, is_declined: false },
        2 => Event::StepInterrupted { message, by: Interruption::Crash },
        _ => Event::StepRetried { message, attempt: 1, delay_ms: 0, error: "e".into() },
    });
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn replaying_a_sessions_events_gives_its_stored_messages(actions in prop::collection::vec(action(), 0..14)) {
        let mut author = Author::new();
        for action in actions {
            perform(&mut author, action);
        }

        let reader = Reader::open(author.directory.path()).unwrap().unwrap();
        let id = author.session.id.clone();
        // The clocks are all that no event holds.
        let mut session = SessionInfo { clocks: author.session.clocks, ..SessionInfo::new(id.clone()) };
        let mut replayed = Vec::<Message>::new();
        while let page = reader.events(&id, session.seq).unwrap() && !page.is_empty() {
            for record in page.iter().map(|event| event.record().unwrap()) {
                prop_assert_eq!(record.seq, session.seq + 1);
                session.apply(&record);
                replayed.extend(Message::begin(&record));
                for message in &mut replayed {
                    message.apply(&record.event);
                }
            }
        }
        prop_assert_eq!(reader.session(&id).unwrap(), Some(session.clone()));
        prop_assert_eq!(&reader.messages(&id, 0..session.messages).unwrap(), &replayed);
        let texts = |message: &Message| message.parts.iter().map(|part| reader.text(part.text).unwrap()).collect();
        prop_assert_eq!(replayed.iter().map(texts).collect::<Vec<Vec<_>>>(), author.wanted);
    }

    #[test]
    fn a_range_reads_the_same_from_the_spool_and_from_chunks(size in 0..600_000usize, at in 0..620_000u64, bytes in 0..50_000u32) {
        let mut author = Author::new();
        let whole: String = (0..size / 7).map(|n| format!("{n:06} ")).collect();
        author.step();
        let open = author.stream(Kind::Text, std::slice::from_ref(&whole));
        let wanted: Vec<u8> = whole.bytes().skip(at as usize).take(bytes as usize).collect();
        prop_assert_eq!(&author.journal.read(open.1, at, bytes).unwrap(), &wanted);
        author.end(Kind::Text, open);
        prop_assert_eq!(&author.journal.read(open.1, at, bytes).unwrap(), &wanted);
    }
}

#[test]
fn a_spool_cut_inside_a_character_keeps_every_whole_one() {
    let mut author = Author::new();
    author.step();
    let open = author.stream(Kind::Text, &["你好".into()]);
    let spool = author.directory.path().join(format!("spool/{}", open.1.0));
    std::fs::File::options().append(true).open(&spool).unwrap().write_all(&"击".as_bytes()[..2]).unwrap();
    author.reopen();

    let sealed = author.end(Kind::Text, open);
    let next = author.prompt("next");
    assert_eq!([sealed, next].map(|text| author.journal.text(text).unwrap()), ["你好", "next"]);
    assert!(!spool.exists());
}

#[test]
fn a_flipped_bit_is_reported_and_costs_only_its_piece() {
    let mut author = Author::new();
    let text = author.prompt(&"a".repeat(40_000));
    author.sql("UPDATE chunks SET data = CAST('b' || substr(CAST(data AS TEXT), 2) AS BLOB) WHERE no = 1");
    let pieces: Vec<_> = author.journal.pieces(text, 0).map(|piece| piece.map(|piece| piece.len())).collect();
    assert!(matches!(pieces[..], [Ok(16_384), Err(Error::Damaged(_)), Ok(7232)]), "{pieces:?}");
}

#[test]
fn a_commit_that_fails_changes_nothing() {
    let mut author = Author::new();
    let text = author.prompt("once");
    let before = author.session.clone();
    let mut batch = author.journal.batch();
    batch.push(Event::ModelSwitched { model: "other".into() });
    batch.push(Event::PromptAdmitted { prompt: "p1".into(), text, kind: PromptKind::Say, origin: Origin::User });
    assert!(batch.commit(&mut author.session).is_err());
    assert_eq!(author.session, before);
    assert!(author.journal.events(&before.id, before.seq).unwrap().is_empty());
}

#[test]
fn rows_with_unknown_fields_and_kinds_still_open() {
    let mut author = Author::new();
    author.prompt("kept");
    author.sql(
        "UPDATE sessions SET body = json_set(body, '$.future', 1);
         UPDATE messages SET body = json_set(body, '$.future', 1);
         UPDATE parts SET body = json_set(body, '$.kind', 'hologram');
         UPDATE events SET body = json_set(body, '$.future', 1);
         UPDATE events SET type = 'future.event' WHERE seq = 1;",
    );
    author.reopen();
    let journal = &author.journal;
    let id = &author.session.id;
    assert_eq!(journal.text(journal.message(id, 0).unwrap().parts[0].text).unwrap(), "kept");
    assert_eq!(
        journal.events(id, 0).unwrap().iter().map(|e| e.record().is_some()).collect::<Vec<_>>(),
        [false, true, true]
    );
}

#[test]
fn a_database_from_a_newer_skein_is_refused_untouched() {
    let author = Author::new();
    author.sql("PRAGMA user_version = 999");
    assert!(matches!(Journal::open(author.directory.path()), Err(Error::TooNew(_))));
    assert!(matches!(Reader::open(author.directory.path()), Err(Error::TooNew(_))));
}

#[test]
fn every_file_is_private() {
    let mut author = Author::new();
    author.step();
    let (_, id) = author.stream(Kind::Text, &["x".into()]);
    for name in ["journal.db", "journal.db-wal", "journal.db-shm", "spool", &format!("spool/{}", id.0)] {
        assert_eq!(author.directory.path().join(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}
