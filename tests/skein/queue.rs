//! Prompts that are typed during a turn.

use crate::{held_command, held_reply, key, sandbox};
use testkit::assert_has;

#[test]
fn u10_queued_prompts_can_be_edited_and_survive_an_interrupt_and_a_crash() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("First half.");
    for prompt in ["second", "thrid"] {
        terminal.enter(prompt);
        terminal.wait_for(&format!("queued: {prompt}"));
    }
    terminal.send(key::UP);
    terminal
        .wait_until("it to be taken back", |screen| screen.contains("› thrid") && !screen.contains("queued: thrid"));
    terminal.enter("\x7f\x7f\x7fird");
    terminal.wait_for("queued: third");

    sandbox.kill_everything();
    let terminal = sandbox.open(&["--continue"]);
    assert_has(&terminal.wait_for("queued: third"), &["queued: second"]);
    terminal.send(key::ESC);
    terminal.wait_for_end("Done: third");
    assert_eq!(sandbox.model.last_request().texts("user"), ["go", "second", "third"]);
}

#[test]
fn u10_a_steering_prompt_reaches_the_model_at_the_next_tool_boundary() {
    let sandbox = sandbox();
    held_command(&sandbox);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    sandbox.written_pid("pid");
    terminal.send("afterwards\ruse tabs\x1bs");
    terminal.wait_for("at the next step: use tabs");
    sandbox.write("project/release", "");
    terminal.wait_for_end("Done: afterwards");
    let steered = &sandbox.model.requests()[1];
    assert_eq!((steered.texts("user"), steered.texts("tool")), (vec!["go", "use tabs"], vec!["released\n"]));
    assert_eq!(sandbox.events(&sandbox.session()).iter().filter(|event| event.kind == "turn.ended").count(), 2);
}
