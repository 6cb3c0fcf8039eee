//! Carrying out a plan.

use crate::{key, sandbox, say, write};
use host::process::Signal;
use testkit::{Act, Sandbox, SmallDisk, Terminal, assert_has};

const OFFER: &str = "alt+g carries out this plan";
const PLAN: &str = "Make the file, as @secret.txt says.";

/// The model makes the file `made` when it is told to carry out a plan.
fn planned(sandbox: &Sandbox, flags: &[&str]) -> Terminal {
    sandbox.model.script("add a file", [vec![Act::text(PLAN)]]);
    sandbox.model.respond(|request| {
        let is_told = request.prompt().contains("Carry out th") && request.step() == 0;
        is_told.then(|| vec![write("made", "x")])
    });
    let terminal = sandbox.open(&[&["--agent", "plan"], flags].concat());
    terminal.enter("add a file");
    terminal.wait_for(OFFER);
    terminal
}

#[test]
fn one_key_carries_a_plan_out_here_and_the_draft_stays() {
    let sandbox = sandbox();
    let terminal = planned(&sandbox, &["--yes"]);
    terminal.send("my draft\x1bg");
    let screen = terminal.wait_for_end("Done: Carry out the plan");
    assert_has(&screen, &["› my draft"]);
    assert!(!screen.contains(OFFER), "{screen}");
    assert!(sandbox.path("project/made").exists());
    assert!(sandbox.model.last_request().has(PLAN));
}

#[test]
fn one_key_gives_a_plan_to_a_task_that_may_change_things() {
    let sandbox = sandbox();
    sandbox.sh("git init -q -b main; echo private > secret.txt");
    sandbox.commit();
    let terminal = planned(&sandbox, &["--model", "openai/other"]);
    // A machine with no sandbox has no auto mode, in which a task would make the edit unasked.
    sandbox.configure("permission.edit = 'allow'");
    terminal.send("\x1bw");
    terminal.wait_for("The task has started.");
    let task = sandbox.sessions().into_iter().find(|session| session.directory.contains("worktrees")).unwrap();
    sandbox.run(&["wait", &task.id]).ok();
    let request = sandbox.model.last_request();
    assert_has(request.prompt(), &["add a file", PLAN]);
    assert!(!request.has("Contents of"));
    assert_eq!(request.body["model"], "other");
    assert!(std::path::Path::new(&task.directory).join("made").exists());
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_task_that_is_refused_gives_the_command_back_to_be_corrected() {
    let sandbox = sandbox();
    let terminal = planned(&sandbox, &[]);
    terminal.enter("/carry-out-task --name mine");
    assert_has(&terminal.wait_for("no git repository"), &["› /carry-out-task --agent", "--name mine", OFFER]);
    terminal.enter(" --no-worktree");
    terminal.wait_for("The task has started.");
    assert_eq!(sandbox.json(&["board"])[0]["name"], "mine");
}

#[test]
fn a_quick_esc_and_a_motion_of_vims_do_not_start_a_plan() {
    let sandbox = sandbox();
    sandbox.commit();
    sandbox.configure("vim = true");
    let terminal = planned(&sandbox, &["--yes"]);
    terminal.send("do not\x1bggx");
    terminal.wait_for("› o not\n");
    terminal.send("i\x1bwx");
    terminal.wait_for("› o ot\n");
    assert_eq!(sandbox.sessions().len(), 1);
    assert!(!sandbox.path("project/made").exists());

    terminal.send("\x1bg");
    terminal.wait_for_end("Done: Carry out the plan");
}

#[test]
fn an_answer_of_another_agent_is_no_plan() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    say(&terminal, "hello");
    terminal.enter("/carry-out with care");
    let screen = terminal.wait_for("There is no plan to carry out.");
    assert_has(&screen, &["› /carry-out with care"]);
    assert!(!screen.contains(OFFER));
}

#[test]
fn a_plan_that_a_task_has_is_not_given_out_again_by_a_key() {
    let sandbox = sandbox();
    sandbox.commit();
    let terminal = planned(&sandbox, &[]);
    terminal.send("\x1bw\x1bw");
    assert!(!terminal.wait_for("The task has started.").contains(OFFER));
    for key in ["\x1bw", "\x1bg"] {
        terminal.blank();
        sandbox.signal("renderer", Signal::SIGKILL);
        terminal.wait_for(PLAN);
        terminal.send(key);
        terminal.wait_for("A task has this plan already");
    }
    assert_eq!(sandbox.sessions().len(), 2);

    terminal.enter("/carry-out-task --name second");
    terminal.wait_for("The task has started.");
    assert_eq!(sandbox.sessions().len(), 3);
}

#[test]
fn a_plan_is_not_offered_again_after_a_visit_to_its_task() {
    let sandbox = sandbox();
    sandbox.commit();
    let terminal = planned(&sandbox, &[]);
    terminal.send("\x1bw");
    terminal.wait_for("The task has started.");
    terminal.send(&key::ctrl('t'));
    terminal.wait_for("enter open");
    terminal.send("\r");
    terminal.wait_for("─ Plan: add a file");
    terminal.send(&key::ctrl('t'));
    terminal.wait_for("enter open");
    terminal.send(&key::ctrl('t'));
    terminal.wait_for("─ add a file");
    terminal.send("\x1bw");
    terminal.wait_for("A task has this plan already");
    assert_eq!(sandbox.sessions().len(), 2);
}

#[test]
fn what_review_and_init_answer_is_no_plan() {
    let sandbox = sandbox();
    sandbox.commit();
    let terminal = planned(&sandbox, &[]);
    for (command, answer) in [("/review", "One finding."), ("/init", "I cannot write it.")] {
        sandbox.model.then([vec![Act::text(answer)]]);
        terminal.enter(command);
        assert!(!terminal.wait_for_end(answer).contains(OFFER), "{command}");
        terminal.send("\x1bw");
        terminal.wait_for("There is no plan to carry out.");
    }
    terminal.enter("plan the mending");
    terminal.wait_for(OFFER);
}

#[test]
fn a_full_disk_gives_the_prompt_that_carries_out_a_plan_back_as_the_draft() {
    let mut sandbox = sandbox();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    let terminal = planned(&sandbox, &["--yes"]);
    disk.fill();
    terminal.send("\x1bg");
    assert_has(&terminal.wait_for("› Carry out the plan"), &["The prompt was not accepted", "disk is full", OFFER]);
    assert!(!sandbox.path("project/made").exists());
    disk.make_room();
    terminal.send("\r");
    terminal.wait_for_end("Done: Carry out the plan");
    assert!(sandbox.path("project/made").exists());
    assert_eq!(sandbox.model.last_request().body.to_string().matches("Carry out the plan").count(), 1);
}

#[test]
fn a_plan_whose_task_finds_the_disk_full_is_offered_again() {
    let mut sandbox = sandbox();
    sandbox.commit();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    let terminal = planned(&sandbox, &[]);
    disk.fill();
    terminal.send("\x1bw");
    assert_has(&terminal.wait_for("› /carry-out-task"), &["No space left", OFFER]);
    disk.make_room();
    terminal.send("\r");
    terminal.wait_for("The task has started.");
    assert_eq!(sandbox.json(&["board"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.sh("git branch --list 'skein/*'").lines().count(), 1);
}

#[test]
fn the_title_of_a_plans_task_has_nothing_of_the_plans_wrapping() {
    let sandbox = sandbox();
    sandbox.commit();
    let terminal = planned(&sandbox, &[]);
    terminal.send("\x1bw");
    terminal.wait_for("The task has started.");
    let mut titles: Vec<_> = sandbox.sessions().into_iter().map(|session| session.title).collect();
    titles.sort();
    assert_eq!(titles, ["Plan: add a file Carry out this plan.", "add a file"]);
}
