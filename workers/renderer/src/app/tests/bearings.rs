//! The screens of a turn at work, of one that has ended, and of `/context`.

use super::DIFF;
use super::rig::{Kind, Rig};
use crate::app::parts::lookups::Lookup;
use domain::{Event, Finish, Incarnation, Outcome, Usage};
use proto::bearings::{ContextUse, ListedStep, StepState};
use proto::client::FromSession;
use proto::request::{AnyAnswer, RequestId};

#[test]
fn the_screens_of_a_turn() {
    let mut rig = Rig::new();
    rig.event(Event::SessionCreated { directory: "/project".into(), title: "Fix the sum".into(), parent: None });
    rig.send(FromSession::Answer(Lookup::Branch.id(), Ok(AnyAnswer::Branch(Some("fix-sum".into())))));
    rig.turn("Fix the sum");
    rig.say(Kind::Answer, "I will look.");
    for (tool, summary, output, diff) in [
        ("todowrite", "2 of 6 done", "[x] Find", None),
        ("grep", "add", "src/lib.rs:9: fn add\nsrc/main.rs:2: add()\n", None),
        ("read", "src/lib.rs", "1: a\n2: b\n3: c\n", None),
        ("edit", "src/lib.rs", "Edited", Some(DIFF)),
    ] {
        let call = rig.call(tool, summary);
        rig.succeed(call, output, diff);
    }
    let step = |no: usize| {
        let states = [StepState::Done, StepState::Done, StepState::InProgress];
        ListedStep { text: format!("Step {}", no + 1), state: states.get(no).copied().unwrap_or(StepState::Pending) }
    };
    rig.send(FromSession::Answer(Lookup::Steps.id(), Ok(AnyAnswer::ListSteps((0..6).map(step).collect()))));
    let (message, part) = rig.call("bash", "cargo test");
    rig.wait(4000);
    let usage = Usage { input_tokens: 4000, output_tokens: 200, ..Usage::default() };
    rig.event(Event::StepEnded { message, finish: Finish::Stop, usage });
    rig.event(Event::ToolCalled { message, part, incarnation: Incarnation::subagent(), may_change_files: false });
    rig.wait(75_000);
    insta::assert_snapshot!("working", rig.screen());

    rig.succeed((message, part), "ok", None);
    rig.event(Event::TurnEnded { prompt: "p".into(), outcome: Outcome::Completed });
    let ended = rig.screen();
    insta::assert_snapshot!("ended", ended);
    rig.wait(3_600_000);
    assert!(!rig.app.is_animated() && rig.screen() == ended, "something moves while the session is idle");

    rig.keys("/context\r");
    let used = ContextUse {
        system_prompt: 900,
        instructions: 500,
        skills: 100,
        tools: 1500,
        mcp_tools: 0,
        messages: 2250,
        tool_output: 10_000,
    };
    rig.send(FromSession::Answer(RequestId(1), Ok(AnyAnswer::MeasureContext(used.into()))));
    insta::assert_snapshot!("context", rig.screen());
}

#[test]
fn a_crowded_footer_keeps_the_approval_mode() {
    let mut rig = Rig::new();
    rig.turn("Fix the sum");
    let mut footer_at = |width: usize| {
        rig.size.width = width;
        rig.screen().lines().last().unwrap().to_owned()
    };
    for width in 50..=80 {
        let footer = footer_at(width);
        assert!(footer.contains(" · ask ") && footer.ends_with("ctrl+p commands"), "{footer}");
    }
    let footer = footer_at(64);
    assert!(footer.contains("qwen3 · 0% context · ask "), "{footer}");
}
