//! Going back to any prompt, and recovering what that replaced.

use crate::{key, sandbox, task, write};
use serde_json::json;
use testkit::{Act, Gate, Gateway, Opencode, Sandbox, assert_has};

/// Each turn adds its prompt to the file `log`.
fn turn(sandbox: &Sandbox, prompt: &str) {
    sandbox.model.script(prompt, [vec![Act::bash(format!("echo {prompt} >> log"))]]);
    let going_on: &[&str] = if sandbox.sessions().is_empty() { &[] } else { &["-c"] };
    sandbox.run(&[&["run", "--yes"], going_on, &[prompt]].concat()).ok();
}

fn three_turns() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("project/log", "start\n");
    sandbox.commit();
    for prompt in ["one", "two", "three"] {
        turn(&sandbox, prompt);
    }
    sandbox
}

fn log(sandbox: &Sandbox) -> String {
    sandbox.read("project/log").trim_end().replace('\n', " ")
}

/// The list of prompts, without their ages.
fn prompts(sandbox: &Sandbox) -> String {
    let list = sandbox.run(&["rewind"]).ok();
    let rows: Vec<_> = list.lines().map(|row| [row[..4].trim(), row.split_once("ago ").unwrap().1].concat()).collect();
    rows.join(", ")
}

#[test]
fn each_kind_of_rewind_takes_back_its_part_and_is_redone() {
    let sandbox = three_turns();
    let all = "1 one, 2 two, 3 three";
    let rewound = "1 one, 2 (undone) two, 3 (undone) three";
    assert_has(&sandbox.run(&["rewind", "2", "--dry-run"]).ok(), &["File log\n", " one\n-two\n-three\n"]);
    for (flags, files, conversation) in [
        (&[][..], "start one", rewound),
        (&["--files"], "start one", all),
        (&["--conversation"], "start one two three", rewound),
    ] {
        assert_eq!([log(&sandbox), prompts(&sandbox)], ["start one two three", all]);
        sandbox.run(&["redo"]).fails(1, &["nothing to redo"]);
        sandbox.run(&[&["rewind", "2"], flags].concat()).ok();
        assert_eq!([log(&sandbox), prompts(&sandbox)], [files, conversation], "{flags:?}");
        sandbox.run(&["stop"]).ok();
        sandbox.run(&["redo"]).ok();
    }
    assert_eq!([log(&sandbox), prompts(&sandbox)], ["start one two three", all]);
}

#[test]
fn a_rewind_that_cannot_be_made_says_why() {
    let sandbox = three_turns();
    for number in ["0", "4"] {
        sandbox.run(&["rewind", number]).fails(1, &["there is no prompt", "3 prompts"]);
    }
    sandbox.run(&["rewind", "--force"]).fails(1, &["name a prompt"]);
    sandbox.run(&["rewind", "1", "--files", "--conversation"]).fails(2, &["cannot be used with"]);
    sandbox.run(&["rewind", "1"]).ok();
    sandbox.run(&["rewind", "2"]).fails(1, &["undone already", "redo"]);
    sandbox.run(&["rewind", "2", "--files"]).fails(1, &["further back already", "redo"]);

    let gate = Gate::default();
    sandbox.model.then([vec![Act::wait(&gate)]]);
    sandbox.run(&["loop", "-c", "work"]).ok();
    gate.wait_for_arrivals(1);
    let listed = prompts(&sandbox);
    assert!(listed.starts_with("1 work") && !listed.contains("undone"), "{listed}");
    sandbox.run(&["rewind", "1", "--files"]).fails(1, &["busy", "pause its loop"]);
}

#[test]
fn files_that_outlast_their_conversation_still_count_and_undone_ones_do_not() {
    let sandbox = three_turns();
    sandbox.run(&["undo"]).ok();
    turn(&sandbox, "four");
    sandbox.run(&["rewind", "2", "--conversation"]).ok();
    turn(&sandbox, "five");
    assert_eq!(sandbox.model.last_request().texts("user"), ["one", "five"]);
    assert_eq!(prompts(&sandbox), "1 one, 2 five");
    assert_has(&sandbox.run(&["diff"]).ok(), &[" start\n+one\n+two\n+four\n+five\n"]);
    sandbox.run(&["rewind", "1", "--files"]).ok();
    assert_eq!(log(&sandbox), "start");
}

#[test]
fn files_that_were_rewound_alone_are_not_taken_back_twice() {
    let sandbox = three_turns();
    sandbox.run(&["rewind", "3", "--files"]).ok();
    sandbox.run(&["rewind", "2", "--files"]).ok();
    turn(&sandbox, "four");
    assert_eq!(sandbox.model.last_request().texts("user"), ["one", "two", "three", "four"]);
    assert_eq!(log(&sandbox), "start one four");
    sandbox.run(&["redo"]).fails(1, &["nothing to redo"]);
    sandbox.run(&["rewind", "1"]).ok();
    assert_eq!(log(&sandbox), "start");
    sandbox.run(&["redo"]).ok();
    assert_eq!(log(&sandbox), "start one four");
}

#[test]
fn what_a_forced_rewind_replaced_is_recovered_after_the_next_prompt() {
    let sandbox = three_turns();
    sandbox.run(&["recover"]).fails(0, &["Nothing is saved"]);
    sandbox.write("project/log", "mine\n");
    let refused = sandbox.run(&["rewind", "2"]);
    refused.fails(1, &["kept as it is: log", "`skein rewind 2 --force`"]);
    assert_has(refused.stderr.lines().next().unwrap(), &["not all of the files"]);
    sandbox.run(&["rewind", "2", "--force"]).fails(0, &["Restored: log", "`skein recover 1 FOLDER`"]);
    turn(&sandbox, "four");
    assert_eq!(log(&sandbox), "start one four");

    assert_has(&sandbox.run(&["recover"]).ok(), &["   1  ", "undo  log"]);
    sandbox.run(&["recover", "1", "../saved"]).ok();
    assert_eq!(sandbox.read("saved/log"), "mine\n");
    sandbox.write("saved/log", "edited\n");
    sandbox.run(&["recover", "1", "../saved"]).fails(1, &["Not recovered: log"]);
    assert_eq!(sandbox.read("saved/log"), "edited\n");
    sandbox.run(&["recover", "7", "../saved"]).fails(1, &["nothing is saved as 7"]);
}

#[test]
fn a_rewind_across_a_compaction_forgets_the_summary() {
    let sandbox = three_turns();
    let gateway = Gateway::start(&sandbox, &[]);
    sandbox.model.then([vec![Act::text("THE NOTES")]]);
    gateway.post(&format!("/session/{}/summarize", sandbox.session()), json!({}));
    turn(&sandbox, "four");
    assert!(sandbox.model.last_request().has("THE NOTES"));
    sandbox.run(&["rewind", "2"]).ok();
    turn(&sandbox, "five");
    assert_eq!(sandbox.model.last_request().texts("user"), ["one", "five"]);
    assert_eq!(log(&sandbox), "start one five");
}

#[test]
fn a_rewind_whose_session_server_is_killed_can_be_asked_again_or_redone() {
    for (command, files) in [(&["rewind", "2", "--files"][..], "start one"), (&["redo"], "start one two three")] {
        let sandbox = three_turns();
        sandbox.arm("session.after_restore", "kill");
        assert_eq!(sandbox.run(&["rewind", "2", "--files"]).code, Some(1));
        assert_eq!(log(&sandbox), "start one");
        sandbox.run(command).ok();
        assert_eq!(log(&sandbox), files);
    }
}

#[test]
fn a_fork_and_a_subagent_have_no_checkpoints_of_their_own() {
    let sandbox = three_turns();
    let parent = sandbox.session();
    sandbox.model.script("go", [vec![task("general", "look")]]);
    sandbox.model.script("look", [vec![write("made", "x\n")]]);
    sandbox.run(&["run", "--yes", "-c", "go"]).ok();
    let child = sandbox.sessions().into_iter().find(|session| session.parent.is_some()).unwrap().id;
    sandbox.run(&["rewind", "1", "--files", "-s", &child]).fails(1, &["subagent", &parent]);

    let gateway = Gateway::start(&sandbox, &[]);
    let fork = gateway.post(&format!("/session/{parent}/fork"), json!({}))["id"].take();
    let ran = sandbox.run(&["rewind", "2", "-s", fork.as_str().unwrap()]);
    ran.fails(1, &["no checkpoint for 3 of those turns"]);
    assert!(!ran.stderr.contains("--force"));
    assert_eq!(log(&sandbox), "start one two three");

    sandbox.run(&["rewind", "4", "-s", &parent]).ok();
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_long_imported_session_is_listed_whole_and_its_limit_is_named() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.db.execute_batch("BEGIN").unwrap();
    source.session("ses_long", "Long");
    for number in 1..=5001 {
        source.message(json!({ "role": "user" }), &[Opencode::text(&format!("p{number}"))]);
        source.step(&[Opencode::bash("touch a", "")]);
    }
    source.db.execute_batch("COMMIT").unwrap();
    sandbox.run(&["import", "opencode"]).ok();
    let list = sandbox.run(&["rewind", "-s", "ses_long"]).ok();
    assert_eq!(list.lines().count(), 5001);
    assert!(list.lines().all(|row| row.ends_with(&format!(" p{}", row[..4].trim()))));
    sandbox.run(&["rewind", "1", "-s", "ses_long"]).fails(1, &["no checkpoint", "newest 5000 turns"]);
}

#[test]
fn the_gateway_reverts_many_turns_at_once_and_fails_if_it_left_a_file() {
    let sandbox = three_turns();
    let gateway = Gateway::start(&sandbox, &[]);
    let session = format!("/session/{}", sandbox.session());
    let messages = gateway.get(&format!("{session}/message"));
    let at = |index: usize| json!({ "messageID": messages[index]["info"]["id"] });
    // Each turn has three messages, and any of them stands for it.
    for (message, prompt, files) in [(4, 3, "start one"), (6, 6, "start one two"), (0, 0, "start")] {
        assert_eq!(gateway.post(&format!("{session}/revert"), at(message))["revert"], at(prompt));
        assert_eq!(log(&sandbox), files);
    }
    gateway.post(&format!("{session}/unrevert"), json!({}));
    sandbox.write("project/log", "mine\n");
    gateway.call(&format!("POST {session}/revert"), at(3)).fails(409, "kept as it is: log");
    assert_eq!((gateway.get(&session)["revert"].take(), log(&sandbox)), (at(3), "mine".into()));
}

#[test]
fn the_interface_offers_the_prompts_then_the_diff_then_what_to_rewind() {
    let sandbox = three_turns();
    let terminal = sandbox.open(&["-c"]);
    terminal.wait_for("Done: three");
    for (choice, outcome) in [("files", "The files are rewound"), ("y", "The conversation and the files")] {
        terminal.enter("/rewind");
        terminal.wait_for("3. three");
        terminal.enter("two");
        assert_has(&terminal.wait_for("To restore: log"), &["3 - two", "4 - three", "Conversation only"]);
        terminal.enter(choice);
        let screen = terminal.wait_for(outcome);
        assert_eq!(log(&sandbox), "start one");
        if choice == "files" {
            assert!(screen.contains("Done: three") && !screen.contains("› two"), "{screen}");
            terminal.enter("/redo");
            terminal.wait_for("Yes, redo");
            terminal.enter("y");
            terminal.wait_for("What was undone is back");
        }
    }
    terminal.wait_until("the prompt as the draft", |screen| screen.contains("› two") && !screen.contains("Done: two"));
}

#[test]
fn the_interface_undoes_no_other_turn_than_it_showed() {
    let sandbox = three_turns();
    let terminal = sandbox.open(&["-c"]);
    terminal.wait_for("Done: three");
    terminal.enter("/undo");
    terminal.wait_for("To restore: log");
    turn(&sandbox, "four");
    terminal.enter("y");
    terminal.wait_for("moved on");
    assert_eq!(log(&sandbox), "start one two three four");
}

#[test]
fn a_rewind_names_what_an_earlier_undo_left() {
    let sandbox = sandbox();
    sandbox.commit();
    crate::results(&sandbox, &["--yes"], [write("first", "1")]);
    turn(&sandbox, "two");
    sandbox.write("project/log", "two\nmine\n");
    sandbox.run(&["undo"]).fails(1, &["kept as it is: log"]);
    sandbox.run(&["rewind", "1"]).fails(1, &["Restored: first", "kept as it is: log"]);
    sandbox.run(&["rewind", "1", "--force"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn the_interface_shows_every_exception_however_many_there_are() {
    let sandbox = sandbox();
    sandbox.commit();
    let each_file = "for n in $(seq 100 250); do echo $0 > a-file-with-a-rather-long-name-$n; done";
    crate::results(&sandbox, &["--yes"], [Act::bash(format!("sh -c '{each_file}' model"))]);
    sandbox.sh(&format!("sh -c '{each_file}' user"));
    let terminal = sandbox.open(&["-c"]);
    terminal.wait_for("Done:");
    terminal.enter("/undo");
    terminal.wait_for("overwrite later changes");
    terminal.enter("");
    let mut screen = terminal.wait_for("Not all of the files are restored");
    assert!(screen.contains("name-100") && !screen.contains("name-250"), "{screen}");
    while !screen.contains("name-250") {
        terminal.send(key::PAGE_DOWN);
        screen = terminal.wait_until("the next page", |now| now != screen);
    }
}

#[test]
fn recovery_is_offered_only_if_a_file_was_replaced() {
    let sandbox = sandbox();
    sandbox.commit();
    turn(&sandbox, "one");
    sandbox.run(&["undo"]).fails(0, &["`skein recover 1 FOLDER`"]);
    let redo = sandbox.run(&["redo"]);
    redo.fails(0, &["Restored: log"]);
    assert!(!redo.stderr.contains("skein recover"), "{}", redo.stderr);
}
