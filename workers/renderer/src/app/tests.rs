//! The interface with no terminal and no server.

mod approvals;
mod bearings;
mod board;
mod changes;
mod folds;
mod offers;
mod review;
mod rig;

use crate::app::Message;
use crate::terminal::Size;
use domain::{Event, SessionInfo};
use proptest::prelude::*;
use proto::client::{FromSession, Live};
use proto::request::{AnyAnswer, RequestId};
use rig::{Kind, Rig};

const DIFF: &str = "@@ -9,3 +9,3 @@\n fn add(a: i32, b: i32) -> i32 {\n-    a - b\n+    a + b\n }\n";

const MARKDOWN: &str = "## Findings\n\nThe **sum** was `a - b`; see [the spec](https://example.com/spec).\n\n\
    1. First\n   - nested, and long enough that it has to wrap onto a second row of the screen\n2. Second\n\n> Quoted\n\n\
    | Test | Time |\n|---|--:|\n| adds | 2 ms |\n| 減法 | 11 ms |\n\n```rust\nassert_eq!(add(1, 2), 3);\n```\n";

#[test]
fn the_main_screens() {
    let mut rig = Rig::new();
    insta::assert_snapshot!("new", rig.screen());
    rig.keys("\x10");
    insta::assert_snapshot!("palette", rig.screen());
    rig.keys("\x1b");

    rig.turn("Fix the failing test");
    rig.say(Kind::Reasoning, "Hm.");
    let succeed = |rig: &mut Rig, tool, summary, output: &str, diff: Option<&str>| {
        let call = rig.call(tool, summary);
        rig.succeed(call, output, diff);
    };
    succeed(&mut rig, "read", "src/lib.rs", "1: fn", None);
    succeed(&mut rig, "bash", "cargo test", &(1..=20).map(|n| format!("line {n}\n")).collect::<String>(), None);
    rig.ask("edit", &format!("File src/lib.rs\n{DIFF}"));
    insta::assert_snapshot!("approval", rig.screen());

    rig.size = Size { width: 80, height: 34 };
    rig.end();
    rig.turn("Explain");
    rig.say(Kind::Answer, MARKDOWN);
    succeed(&mut rig, "edit", "src/lib.rs", "Edited", Some(DIFF));
    rig.end();
    insta::assert_snapshot!("markdown", rig.screen());

    rig.size = Size { width: 80, height: 24 };
    for turn in 0..21 {
        rig.turn(&format!("Prompt {turn}"));
        rig.say(Kind::Answer, "An answer.");
        rig.end();
    }
    rig.keys("\x1b[1;5H\x13");
    let session = |title: &str, directory: &str| SessionInfo {
        title: title.into(),
        directory: directory.into(),
        messages: 12,
        ..SessionInfo::new(title.into())
    };
    let sessions = vec![session("Fix the parser", "/project"), session("Write docs", "/site")];
    rig.send(FromSession::Answer(RequestId(1), Ok(AnyAnswer::ListSessions(sessions))));
    insta::assert_snapshot!("collapsed_and_sessions", rig.screen());
}

#[test]
fn each_running_call_shows_its_own_output() {
    let mut rig = Rig::new();
    rig.turn("go");
    let calls = [rig.call("task", "one"), rig.call("task", "two")];
    for (message, part) in calls {
        rig.event(Event::ToolCalled {
            message,
            part,
            incarnation: domain::Incarnation::subagent(),
            may_change_files: false,
        });
    }
    for round in ["early", "late"] {
        for (message, part) in calls {
            let tail = format!("{round} output of {part}");
            rig.send(FromSession::Live(Live::ToolOutput { message, part, tail, bytes: 20 }));
        }
    }
    let screen = rig.screen();
    assert!(screen.contains("late output of 0") && screen.contains("late output of 1"), "{screen}");
    rig.succeed(calls[0], "result", None);
    let live = rig.app.transcript().live();
    assert_eq!(calls.map(|(message, part)| live.of(message, part).is_some()), [false, true]);
}

#[test]
fn the_work_for_a_frame_does_not_follow_the_length_of_the_message() {
    for kind in [Kind::Answer, Kind::Reasoning] {
        let reasoning = kind == Kind::Reasoning;
        let mut rig = Rig::new();
        rig.turn("go");
        rig.begin(kind);
        let mut most = 0;
        for line in 0..5000 {
            if line == 2500 && reasoning {
                assert_eq!(most, 0, "collapsed reasoning was laid out");
                rig.keys("\x0f");
            }
            rig.stream(&format!("This is line {line}.\n"));
            if line % 25 == 24 {
                rig.frame();
                let before = rig.view.passages_laid_out();
                rig.stream("Last.\n");
                assert_eq!(rig.screen().contains(&format!("line {line}.")), !reasoning || line > 2500);
                most = most.max(rig.view.passages_laid_out() - before);
            }
        }
        assert!((1..=2).contains(&most), "{most} passages in one frame");
        let before = rig.view.passages_laid_out();
        let screen = rig.screen();
        rig.beat += 1;
        assert_ne!(rig.screen(), screen);
        assert_eq!(rig.view.passages_laid_out(), before, "the spinner laid something out");
    }
}

#[test]
fn a_long_answer_reads_the_same_across_its_pages() {
    let mut rig = Rig::new();
    rig.turn("go");
    let lines = |line: fn(usize) -> String| (0..600).map(line).collect::<String>();
    let code = lines(|n| format!("# comment *{n}*\n"));
    let table = lines(|n| format!("| 行{n} | {n} |\n"));
    rig.say(
        Kind::Answer,
        &format!("```python\n{code}```\n\n| a | b |\n|---|---|\n{table}\n{}", lines(|n| format!("# Heading {n}\n\n"))),
    );
    rig.end();
    let streamed = rig.read_through();
    rig.update(Message::Shed);
    assert_eq!(rig.read_through(), streamed);
    let count = |is_wanted: fn(&str) -> bool| streamed.iter().filter(|row| is_wanted(row)).count();
    assert_eq!(count(|row| row.starts_with("# comment *")), 600);
    assert_eq!(count(|row| row.starts_with('行') && row.contains('│')), 600);
    assert_eq!(count(|row| row.starts_with("Heading")), 600);
}

#[test]
fn an_answer_looks_the_same_however_it_arrived() {
    let [streamed, whole] = [7, 9999].map(|characters| {
        let mut rig = Rig::new();
        rig.size = Size { width: 60, height: 100 };
        rig.turn("go");
        rig.begin(Kind::Answer);
        for piece in [MARKDOWN; 3].join("\n").chars().collect::<Vec<_>>().chunks(characters) {
            rig.stream(&String::from_iter(piece));
            rig.frame();
        }
        rig.screen()
    });
    assert_eq!(streamed, whole);
}

#[test]
fn every_placeholder_is_reached_on_a_screen_taller_than_the_window() {
    let mut rig = Rig::new();
    rig.size = Size { width: 80, height: 60 };
    for turn in 0..300 {
        rig.turn(&format!("prompt {turn}"));
        rig.say(Kind::Answer, "answer");
        rig.end();
    }
    assert_eq!(rig.read_through().len(), 600);
    rig.size = Size { width: 80, height: 300 };
    rig.keys(&"\x1b[<64;1;1M".repeat(1000));
    assert!(rig.screen().starts_with("  ▸ you    prompt 0 "));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 100, ..Default::default() })]
    #[test]
    fn any_markdown_fits_any_screen(
        pieces in prop::collection::vec(prop::sample::select(vec!["\n", "\n\n", "```", "|", "|-|-|\n", "> ", "- ", "1. ", "**", "`", "#", " ", "击", "✅", "\u{202f}", "\x1b[2J", "\r", "[a](b)", "<b>", "word", "    "]), 1..60),
        repeats in prop::sample::select(vec![1, 80]),
        sizes in prop::collection::vec((1..100usize, 1..30usize), 1..4),
    ) {
        let mut rig = Rig::new();
        let text = pieces.concat().repeat(repeats);
        rig.turn(&text);
        rig.say(Kind::Answer, &text);
        rig.ask("edit", &text);
        for (size, keys) in sizes.into_iter().zip(["\x1b[5~", "@击\x10", "\x0f"]) {
            rig.size = Size { width: size.0, height: size.1 };
            rig.keys(keys);
            let frame = rig.frame();
            prop_assert_eq!(frame.rows.len(), size.1);
            prop_assert!(frame.rows.iter().all(|row| row.width() <= size.0 && !row.text().contains(char::is_control)));
            prop_assert!(frame.cursor.is_some_and(|(x, y)| x < size.0 && y < size.1));
        }
    }
}
