//! Has the released binary write the home.

use super::fixture;
use super::scenario::{self, Holds, loop_state, session, status};
use crate::released::{Release, sandbox};
use testkit::{Gate, Sandbox, wait_until};

#[test]
#[ignore = "writes a fixture"]
fn record_the_home() {
    let release = Release::to_record();
    let sandbox = sandbox();
    let commit = scenario::commit_project(&sandbox);
    let holds = Holds::default();
    scenario::script_model(&sandbox, holds.clone());

    sandbox.sh(&format!("echo {} | '{}' auth openai", scenario::KEY, sandbox.binary.display()));
    sandbox.run(&["trust"]).ok();
    sandbox.run(&["run", "--yes", scenario::CHANGED]).ok();
    sandbox.run(&["run", "--yes", scenario::UNDONE]).ok();
    sandbox.run(&["undo"]).ok();

    let with_session = sandbox.open(&[]);
    with_session.enter(scenario::ALWAYS);
    with_session.wait_for("mkdir -p saved");
    sandbox.event("permission.asked");
    with_session.wait_for("always");
    with_session.enter("a");
    with_session.wait_for_end("Done: ");
    with_session.send(scenario::SESSION_DRAFT);
    with_session.wait_for(scenario::SESSION_DRAFT);
    let with_no_session = sandbox.open(&[]);
    with_no_session.send(scenario::NEW_DRAFT);
    with_no_session.wait_for(scenario::NEW_DRAFT);

    let check = "[ $(wc -l < paused-yes) -ge 2 ]";
    pause_after_one_round(&sandbox, &["--yes", "--until", check, scenario::PAUSED_YES], &holds.paused_yes);
    pause_after_one_round(&sandbox, &["--rounds", "2", scenario::PAUSED_ASKING], &holds.paused_asking);

    let waiting = sandbox.open(&[]);
    waiting.enter(scenario::WAITING);
    wait_until("the approval", || status(&sandbox, &session(&sandbox, scenario::WAITING)) == "waiting");
    sandbox.run(&["loop", "--yes", "--until", "[ $(wc -l < mid-round) -ge 2 ]", scenario::MID_ROUND]).ok();
    wait_for_half_a_reply(&sandbox, &session(&sandbox, scenario::MID_ROUND));
    let _parent = sandbox.spawn(&["run", "--yes", scenario::PARENT]);
    wait_for_half_a_reply(&sandbox, &session(&sandbox, scenario::SUBAGENT));

    sandbox.kill_everything();
    fixture::save(release, &sandbox, commit);
}

fn pause_after_one_round(sandbox: &Sandbox, args: &[&str], hold: &Gate) {
    let printed = sandbox.run(&[&["loop"], args].concat()).ok();
    let id = printed.trim();
    wait_for_half_a_reply(sandbox, id);
    sandbox.run(&["loops", "pause", id]).ok();
    hold.open();
    wait_until("the round to end", || sandbox.events(id).iter().any(|event| event.kind == "turn.ended"));
    assert_eq!(loop_state(sandbox, id), "paused");
}

fn wait_for_half_a_reply(sandbox: &Sandbox, session: &str) {
    wait_until("half a reply", || sandbox.messages(session).last().is_some_and(|message| message.text() == "Half "));
}
