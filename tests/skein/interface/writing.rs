//! Long pastes, earlier prompts, answers that are not offered, and the options of `/loop`.

use crate::{deny, key, sandbox, say};
use host::process::Signal;
use testkit::{Act, assert_has};

const UNFOLD: &str = "\x1bo";

fn log() -> String {
    (1..=40).map(|number| format!("entry {number}\n")).collect()
}

#[test]
fn a_long_paste_folds_survives_a_kill_and_is_sent_whole() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.send("why ");
    terminal.paste(&log());
    terminal.send(" then");
    let folded = "› why [pasted 40 lines, 351 B] then\n";
    assert_has(&terminal.wait_for(folded), &["alt+o unfolds"]);
    terminal.send(UNFOLD);
    terminal.wait_for("  entry 40\n   then\n");
    terminal.send("\x1f");
    terminal.wait_for(folded);

    sandbox.kill_everything();
    let terminal = sandbox.open(&[]);
    terminal.wait_for(folded);
    terminal.paste(&log());
    terminal.send("\x7f?");
    terminal.wait_for("351 B] then?\n");
    terminal.enter("");
    terminal.wait_for_end("Done: why");
    assert_eq!(sandbox.model.last_request().texts("user"), [format!("why {} then?", log())]);
}

#[test]
fn earlier_prompts_are_searched_and_the_draft_comes_back() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.send(&key::ctrl('r'));
    terminal.wait_for("No prompt has been sent in this directory yet");
    let long = format!("{}mend the Parser", log());
    for prompt in [&long, "test the parser", "write the manual", "test the parser"] {
        sandbox.run(&["run", prompt]).ok();
    }
    sandbox.write("elsewhere/file", "");
    sandbox.run(&["run", "../elsewhere", "another parser"]).ok();
    sandbox.signal("session", Signal::SIGKILL);
    say(&terminal, "hello");

    terminal.send(&format!("my draft{}parser", key::ctrl('r')));
    let screen = terminal.wait_for("? parser\n");
    assert_has(&screen, &["› test the parser", "mend the Parser", "41 lines"]);
    assert!(screen.matches("test the").count() == 1 && !screen.contains("manual") && !screen.contains("another"));
    terminal.send("z");
    terminal.wait_for("Earlier prompts · no match");
    terminal.send(key::ESC);
    terminal.wait_for("› my draft\n");

    // All of this is typed before the list has come.
    terminal.send(&format!("{0}the PARSER{0}\r\r", key::ctrl('r')));
    assert_has(&terminal.wait_for_end("Done: entry 1"), &["› my draft\n"]);
    assert_eq!(sandbox.model.last_request().prompt(), long);
}

#[test]
fn an_answer_that_is_not_offered_is_kept_and_not_queued() {
    let sandbox = sandbox();
    // So many programs would need too many rules for `a` to be offered.
    sandbox.model.script("go", [vec![Act::bash("one; two; three; four; five; six; seven")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    assert!(!terminal.wait_for("Run this command?").contains("always allows"));
    for answer in ["a", "sure, go ahead"] {
        terminal.enter(answer);
        let screen = terminal.wait_until("the answer to be refused", |screen| {
            screen.contains("not one of the answers: y, n, or n and a reason")
                && screen.contains(&format!("› {answer}\n"))
        });
        assert_has(&screen, &["Run this command?"]);
        terminal.send(&key::ctrl('c'));
    }
    deny(&terminal);
    sandbox.event("turn.ended");
    assert_eq!(sandbox.events_of_kind(&sandbox.session(), "prompt.admitted").len(), 1);
}

#[test]
fn a_loop_takes_the_options_of_the_command_and_they_hold_for_it_alone() {
    let sandbox = sandbox();
    sandbox.model.respond(|request| (request.step() == 0).then(|| vec![Act::bash("touch made")]));
    let terminal = sandbox.open(&[]);
    for (wrong, saying) in [
        ("/loop --persist work", "--persist is not an option"),
        ("/loop --max-steps 0 work", "needs a number"),
        ("/loop --yes=no work", "takes no value"),
        ("/loop --approval never work", "use one of ask"),
    ] {
        terminal.enter(wrong);
        assert_has(&terminal.wait_for(saying), &[&format!("› {wrong}\n")]);
        terminal.send(&key::ctrl('c'));
    }
    terminal.enter("/loop --yes --max-steps 9 --effort low --until \"test -e made\" make the file");
    terminal.wait_for_end("its check passed");
    assert_eq!(sandbox.sessions().len(), 1);
    terminal.enter("once more");
    terminal.wait_for("Run this command?");

    sandbox.commit();
    terminal.enter("/loop -y --worktree --name aside --rounds 1 work");
    terminal.wait_for("The loop has started as a task");
    assert_has(&sandbox.sh("git worktree list"), &["aside"]);
}
