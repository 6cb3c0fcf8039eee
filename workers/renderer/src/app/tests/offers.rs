//! The screens of a side question and of a plan that is offered.

use super::rig::{Kind, Rig};
use crate::app::Message;
use proto::request::{AsideAnswer, AskAside};

#[test]
fn the_screen_of_a_side_question() {
    let mut rig = Rig::new();
    rig.turn("Fix the sum");
    rig.say(Kind::Answer, "I will look.");
    rig.keys("/btw where is the sum?\r");
    insta::assert_snapshot!("aside_asked", rig.screen());
    let asked = AskAside { session: "s".into(), question: "where is the sum?".into() };
    let answer =
        AsideAnswer { text: "In `add`, which has:\n\n- two arguments\n- one test".into(), cost_micros: 12_000 };
    rig.update(Message::AsideAnswered(asked, Ok(answer)));
    insta::assert_snapshot!("aside_answered", rig.screen());
}

#[test]
fn the_screen_of_a_plan() {
    let mut rig = Rig::new();
    let mut info = rig.app.info().clone();
    info.context.agent = Some("plan".into());
    rig.send(proto::client::FromSession::Opened { info: info.into(), latest: None });
    rig.turn("Plan a fix for the sum");
    rig.say(Kind::Answer, "## Plan\n\n1. Change `-` to `+` in `add`.\n2. Run the tests.");
    rig.end();
    insta::assert_snapshot!("plan", rig.screen());
}
