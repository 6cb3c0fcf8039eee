//! `/btw`.

use crate::{allow, key, read, sandbox, say, wait_for_death};
use host::process::Signal;
use testkit::{Act, Gate, Sandbox, SmallDisk, assert_has};

/// Has the model give this reply to each request that offers no tools.
fn answer_asides(sandbox: &Sandbox, reply: Vec<Act>) {
    sandbox.model.respond(move |request| (!request.has_tools()).then(|| reply.clone()));
}

#[test]
fn a_side_question_sees_the_turn_and_leaves_no_trace_but_its_cost() {
    let sandbox = sandbox();
    sandbox.configure("providers.openai.models.scripted.price = { input = 0, output = 1000 }");
    sandbox.write("project/a.txt", format!("{}needle\n{}", "hay\n".repeat(200), "hay\n".repeat(200)));
    let gate = Gate::default();
    let steps = [vec![read("a.txt")], vec![Act::text("Working. "), Act::wait(&gate), read(".")]];
    sandbox.model.script("go", steps.map(|step| [step, vec![Act::usage(10, 0)]].concat()));
    answer_asides(&sandbox, vec![Act::text("It is **hidden** there."), Act::bash("touch made"), Act::usage(10, 2000)]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    terminal.wait_for("Working.");
    terminal.enter(&format!("/btw whereabouts {}", "is it? ".repeat(40)));
    assert_has(&terminal.wait_for("It is hidden there."), &["btw whereabouts", "$2.00", "Working."]);
    assert_has(sandbox.model.last_request().prompt(), &["User: go", "needle", "whereabouts"]);
    assert_eq!(sandbox.json(&["stats"])[0]["cost_micros"], 2_000_000);

    terminal.send(key::ESC);
    terminal.wait_until("the answer to close", |screen| !screen.contains("hidden"));
    gate.open();
    terminal.wait_for_end("Done: go");
    assert!(!sandbox.model.last_request().has("whereabouts"));
    assert!(!sandbox.run(&["events", &sandbox.session()]).ok().contains("whereabouts"));
    assert_eq!(sandbox.sessions().len(), 1);
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_long_answer_has_pages_and_a_call_can_be_approved_beside_it() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::bash("touch made")]]);
    answer_asides(&sandbox, vec![Act::text((1..=40).map(|line| format!("- point {line}.\n")).collect::<String>())]);
    let terminal = sandbox.open(&[]);
    terminal.enter("/btw before any prompt");
    assert!(!terminal.wait_for("point 1.").contains("point 40."));
    assert!(sandbox.sessions().is_empty());
    terminal.send(&key::PAGE_DOWN.repeat(20));
    terminal.wait_for("point 40.");

    terminal.enter("go");
    assert_has(&terminal.wait_for("Run this command?"), &["btw before any prompt"]);
    allow(&terminal);
    terminal.wait_for_end("Done: go");
    assert!(sandbox.path("project/made").exists());
}

#[test]
fn a_side_question_that_fails_comes_back_as_the_draft() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    say(&terminal, "hello");
    answer_asides(&sandbox, vec![Act::Refuse(400, "refused")]);
    terminal.enter("/btw why");
    assert_has(&terminal.wait_for("The side question has no answer"), &["refused", "› /btw why"]);

    let gate = Gate::default();
    answer_asides(&sandbox, vec![Act::wait(&gate), Act::text("Because.")]);
    terminal.send("\r");
    gate.wait_for_arrivals(1);
    wait_for_death(sandbox.signal("session", Signal::SIGKILL));
    assert_has(&terminal.wait_for("restarted before"), &["› /btw why"]);
}

#[test]
fn a_side_question_says_that_it_attaches_nothing() {
    let sandbox = sandbox();
    sandbox.write("project/a.txt", "needle\n");
    answer_asides(&sandbox, vec![Act::text("Unknown.")]);
    let terminal = sandbox.open(&[]);
    terminal.enter("/btw what is in @a.txt here");
    assert_has(&terminal.wait_for("Unknown."), &["attaches no file"]);
    assert!(!sandbox.model.last_request().has("needle"));
}

#[test]
fn a_side_question_on_a_full_disk_says_so_and_can_be_asked_again() {
    let mut sandbox = sandbox();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    let terminal = sandbox.open(&[]);
    say(&terminal, "hello");
    answer_asides(&sandbox, vec![Act::text("Because.")]);
    disk.fill();
    terminal.enter("/btw why");
    assert_has(&terminal.wait_for("The side question has no answer"), &["space", "› /btw why"]);
    disk.make_room();
    terminal.send("\r");
    terminal.wait_for("Because.");
    say(&terminal, "again");
}
