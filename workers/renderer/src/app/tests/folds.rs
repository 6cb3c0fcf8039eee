//! Folds of more steps than the window holds.

use super::DIFF;
use super::rig::{Kind, Rig};
use crate::app::Message;
use domain::{Event, Finish, Usage};

fn turn_of_edits(rig: &mut Rig, prompt: &str, steps: u32) {
    rig.turn(prompt);
    for step in 0..steps {
        let call = rig.call("edit", &format!("file{}", step % 3));
        let (message, _) = call;
        rig.event(Event::StepEnded { message, finish: Finish::Stop, usage: Usage::default() });
        rig.succeed(call, "Edited", Some(DIFF));
        rig.event(Event::StepStarted { message: message + 1, model: "m".into() });
    }
    rig.say(Kind::Answer, "Edited.");
    rig.end();
}

#[test]
fn a_very_long_turn_is_folded_in_stretches() {
    let mut rig = Rig::new();
    turn_of_edits(&mut rig, "go", 600);
    rig.update(Message::Shed);
    let rows = rig.read_through();
    assert_eq!(
        rows[1..],
        ["▸ 499 calls · 3 files edited +499 -499", "▸ 101 calls · 3 files edited +101 -101", "Edited."]
    );
}

#[test]
fn every_fold_of_a_long_session_is_reached_on_a_tall_screen() {
    let mut rig = Rig::new();
    rig.size.height = 70;
    for turn in 0..270 {
        turn_of_edits(&mut rig, &format!("prompt {turn}"), 3);
    }
    let rows = rig.read_through();
    assert_eq!(rows.len(), 3 * 270);
    assert!(rows.chunks(3).all(|turn| turn[1] == "▸ 3 calls · 3 files edited +3 -3"), "{rows:?}");
}
