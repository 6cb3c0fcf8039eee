//! Reviewing changes, and the colours of a diff.

use crate::{allow, edit, key, results, sandbox, write};
use host::process::Signal;
use testkit::{Act, Gate, Sandbox, SmallDisk, Terminal, assert_has, wait_until};

const TITLE: &str = "What this session has changed";

/// A project in which `before` has been committed, and a session that has then run `command`.
fn changed(before: &str, command: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.sh(before);
    sandbox.commit();
    results(&sandbox, &["--yes"], [Act::bash(command)]);
    sandbox
}

fn review(sandbox: &Sandbox) -> Terminal {
    let terminal = Terminal::sized(sandbox.command(&["-c"]), 80, 24);
    terminal.wait_for("Done:");
    terminal.enter("/diff");
    terminal.wait_for(TITLE);
    terminal
}

#[track_caller]
fn wait_for_cursor(terminal: &Terminal, text: &str) -> String {
    let is_on = |line: &str| line.split_once('▌').is_some_and(|(_, rest)| rest.contains(text));
    terminal.wait_until(&format!("the cursor on {text:?}"), |screen| screen.lines().any(is_on))
}

/// The colours of the text and of the background where `text` first begins.
#[track_caller]
fn colours(terminal: &Terminal, text: &str) -> (String, String) {
    terminal.look(|screen| {
        let mut rows = screen.rows(0, u16::MAX).enumerate();
        let found = rows.find_map(|(y, row)| Some((y, row[..row.find(text)?].chars().count())));
        let (y, x) = found.unwrap_or_else(|| panic!("no {text:?} in\n{}", screen.contents()));
        let cell = screen.cell(y as u16, x as u16).unwrap();
        (format!("{:?}", cell.fgcolor()), format!("{:?}", cell.bgcolor()))
    })
}

#[test]
fn files_are_listed_and_keys_jump_by_hunk_and_file_in_one_column_or_two() {
    let command = "sed 's/^line 10 /line ten /; s/^line 90 /line ninety /' a > t; mv t a; echo fresh > b; rm c";
    let sandbox = changed("seq -f 'line %g stays' 100 > a; echo gone > c", command);
    let terminal = review(&sandbox);
    assert_has(&wait_for_cursor(&terminal, "M a"), &["3 files +3 -3", "+2 -2", "A b", "D c"]);
    assert_ne!(colours(&terminal, "ten stays").1, colours(&terminal, "line ten").1);
    for (keys, line) in [("n", "10 - line 10"), ("n", "90 - line 90"), ("]", "b  +1 -0"), ("p", "90 - line 90")] {
        terminal.send(keys);
        wait_for_cursor(&terminal, line);
    }
    terminal.resize(160, 24);
    let is_split = |screen: &str| screen.lines().any(|row| row.contains("- line 90") && row.contains("+ line ninety"));
    terminal.wait_until("two columns", is_split);
    terminal.send("hc");
    terminal.wait_for("Comment on a, removed line 90");
    terminal.send("\rv");
    terminal.wait_until("one column", |screen| screen.contains("ninety") && !is_split(screen));
    terminal.send("fjj\r");
    wait_for_cursor(&terminal, "c  +0 -1");
}

#[test]
fn words_are_not_marked_where_one_line_became_several() {
    let before = "printf 'return sum(i.price for i in items)\\nsame\\nlimit = first + 10\\n' > a";
    let after = "printf 'total = 0\\nfor i in items:\\nsame\\nlimit = first + 20\\nmore\\n' > a";
    let sandbox = changed(before, after);
    let terminal = review(&sandbox);
    terminal.wait_for("+ more");
    assert_eq!(colours(&terminal, "sum(").1, colours(&terminal, "in items)").1);
    assert_ne!(colours(&terminal, "first + 20").1, colours(&terminal, "20").1);
}

#[test]
fn comments_outlast_kills_and_reach_the_model_with_their_places() {
    let sandbox = changed("echo old > a.py; echo private > b", "echo '@b' > a.py");
    let terminal = review(&sandbox);
    terminal.send("ncwhy remove it?\rjjcuse a na");
    terminal.wait_for("› use a na");
    terminal.blank();
    sandbox.signal("renderer", Signal::SIGKILL);
    assert_has(&terminal.wait_for("› use a na"), &["┃ why remove it?", "Comment on a.py:1"]);
    terminal.send("me\rq");
    terminal.wait_for("Kept and not sent: 2 comments");
    sandbox.kill_everything();

    let terminal = review(&sandbox);
    terminal.wait_for("s send 2 comments");
    terminal.send("s");
    wait_until("the comments", || sandbox.model.last_request().has("use a name"));
    let request = sandbox.model.last_request();
    let removed = "\"a.py, removed line 1\">\nold\n</context>\nwhy remove it?";
    assert_has(request.prompt(), &[removed, "\"a.py:1\">\n@b\n</context>\nuse a name"]);
    assert!(!request.has("private"), "a line of code was taken for a file to attach");
    terminal.enter("/diff");
    assert!(!terminal.wait_for(TITLE).contains("s send"));
}

#[test]
fn a_file_is_reverted_after_a_confirmation_can_be_had_back_and_never_loses_the_users_change() {
    let sandbox = changed("echo old | tee a b", "echo new | tee a b");
    let terminal = review(&sandbox);
    terminal.send("r");
    terminal.wait_for("Revert a?");
    terminal.send("\r");
    terminal.wait_until("the question to go", |screen| !screen.contains("Revert a?"));
    sandbox.sh("echo mine >> b");
    terminal.send("jry");
    terminal.wait_for("may have changed b too");
    terminal.wait_for("2 files +3 -2");
    assert_eq!(sandbox.sh("cat a b"), "new\nnew\nmine\n");

    terminal.send("g]ry");
    assert_has(&terminal.wait_for("1 file +2 -1"), &["Reverted a."]);
    assert_eq!(sandbox.sh("cat a b"), "old\nnew\nmine\n");
    sandbox.run(&["recover", "1", "../saved"]).ok();
    assert_eq!(sandbox.read("saved/a"), "new\n");
    sandbox.run(&["redo"]).ok();
    assert_eq!(sandbox.read("project/a"), "new\n");
}

#[test]
fn the_next_prompt_tells_the_model_once_of_the_files_that_are_still_reverted() {
    const TOLD: &str = "The user has reverted all that you had changed in these files: ";
    let sandbox = changed("echo old | tee a b c", "echo new | tee a b c");
    let terminal = review(&sandbox);
    terminal.send("ry");
    terminal.wait_for("2 files +2 -2");
    sandbox.run(&["redo"]).ok();
    terminal.send("u");
    terminal.wait_for("3 files +3 -3");
    terminal.send("fgjry");
    assert_has(&terminal.wait_for("2 files +2 -2"), &["Reverted b."]);
    sandbox.kill_everything();

    sandbox.run(&["run", "-c", "look at @c"]).ok();
    assert_has(sandbox.model.last_request().prompt(), &["Contents of", &format!("{TOLD}b.")]);
    // The prompt that told it is taken back, and the file is not.
    sandbox.run(&["undo"]).ok();
    sandbox.run(&["run", "-c", "once more"]).ok();
    assert_has(sandbox.model.last_request().prompt(), &["once more", &format!("{TOLD}b.")]);
    sandbox.run(&["run", "-c", "and on"]).ok();
    assert_eq!(sandbox.model.last_request().prompt(), "and on");
}

#[test]
fn a_fork_is_told_of_a_file_that_was_reverted_before_it() {
    let sandbox = changed("echo old | tee a b", "echo new | tee a b");
    let terminal = review(&sandbox);
    terminal.send("ry");
    terminal.wait_for("1 file +1 -1");
    terminal.send("q");
    terminal.wait_for("ctrl+p commands");
    terminal.enter("/fork");
    terminal.wait_for("Fork of");
    terminal.enter("and on");
    terminal.wait_for_end("Done: and on");
    assert_has(sandbox.model.last_request().prompt(), &["reverted all that you had changed in these files: a."]);
}

#[test]
fn a_call_that_was_interrupted_at_its_approval_leaves_no_gap_in_the_checkpoints() {
    let sandbox = changed("echo old > a", "echo new > a");
    sandbox.model.script("more", [vec![Act::bash("touch asked"), write("b", "never")]]);
    let terminal = sandbox.open(&["-c", "--approval", "ask"]);
    terminal.enter("more");
    terminal.wait_for("Run this command?");
    let while_asking = sandbox.run(&["diff"]);
    assert!(!format!("{while_asking:?}").contains("checkpoint"), "{while_asking:?}");
    terminal.send(key::ESC);
    sandbox.wait_for_events(&sandbox.session(), "turn.ended", 2);
    terminal.enter("/diff");
    let screen = terminal.wait_for("1 file +1 -1");
    assert!(!screen.contains("checkpoint"), "{screen}");
    sandbox.run(&["undo"]).ok();
}

#[test]
fn a_worktrees_files_that_git_converts_do_not_show_as_wholly_changed() {
    let sandbox = sandbox();
    sandbox.sh("git init -q; git config filter.turn.clean 'tr a-z A-Z'; git config filter.turn.smudge 'tr A-Z a-z'
        printf 'dos text eol=crlf\\nkept filter=turn\\nplain filter=absent\\n' > .gitattributes
        seq -f 'line %g' 20 | tee dos kept plain");
    sandbox.commit();
    sandbox.model.script("work", [vec![Act::bash("printf 'more\\r\\n' | tee -a dos kept plain")]]);
    sandbox.run(&["spawn", "--name", "job", "--yes", "work"]).ok();
    sandbox.run(&["wait", "job"]).ok();

    let terminal = Terminal::sized(sandbox.command(&["board"]), 80, 40);
    terminal.wait_for("d diff");
    terminal.send("d");
    assert_has(&terminal.wait_for("job · what a merge into"), &["3 files +2 -0", "through the filter turn"]);
}

#[test]
fn nothing_is_reverted_or_approved_from_a_review_while_a_turn_runs() {
    let sandbox = changed("echo old > a", "echo new > a");
    let gate = Gate::default();
    sandbox.model.script("more", [vec![Act::wait(&gate), Act::bash("touch asked")]]);
    let terminal = sandbox.open(&["-c", "--approval", "ask"]);
    terminal.enter("more");
    gate.wait_for_arrivals(1);
    terminal.enter("/diff");
    terminal.wait_for(TITLE);
    gate.open();
    terminal.wait_for("a question waits");
    terminal.send("y\r");
    terminal.send("ry");
    terminal.wait_for("The file was not reverted");
    assert_eq!(sandbox.sh("ls; cat a"), "a\nnew\n");
    terminal.send("q");
    terminal.wait_for("Run this command?");
    allow(&terminal);
    wait_until("the command", || sandbox.path("project/asked").exists());
}

#[test]
fn the_board_shows_what_a_merge_would_bring_and_sends_comments_to_the_task() {
    let sandbox = sandbox();
    sandbox.sh("echo old > a; echo '*.log' > .gitignore");
    sandbox.commit();
    let work = "echo committed > a; git -c user.name=n -c user.email=e@e commit -qam x; echo loose | tee new x.log";
    sandbox.model.script("work", [vec![Act::bash(work)]]);
    sandbox.run(&["spawn", "--name", "job", "--yes", "work"]).ok();
    sandbox.run(&["wait", "job"]).ok();
    sandbox.sh("echo later > on-base; git add on-base; git -c user.name=n -c user.email=e@e commit -qm later");
    sandbox.sh("echo by-hand > \"$(git worktree list --porcelain | sed -n 's/^worktree //p' | tail -1)/users\"");

    let terminal = Terminal::sized(sandbox.command(&["board"]), 80, 30);
    terminal.wait_for("d diff");
    terminal.send("d");
    let screen = terminal.wait_for("job · what a merge into");
    assert_has(&screen, &["3 files +3 -1", "+ committed", "+ loose", "+ by-hand"]);
    terminal.send("jjry");
    terminal.wait_for("none of its changes are this session's own");
    terminal.send("gnjcsay more\rs");
    terminal.wait_for("Sent 1 comment to job.");
    wait_until("the comment", || {
        sandbox.model.last_request().prompt().contains("a:1\">\ncommitted\n</context>\nsay more")
    });
}

#[test]
fn a_huge_diff_binary_files_long_lines_and_odd_names_are_shown_and_the_draft_is_kept() {
    let command = r#"seq 100000 > z; printf 'a\0b' > binary; head -c 3000000 /dev/zero | tr '\0' x > long
        echo odd > "$(printf 'e\033[31m\nFile é')"; ln -s z link"#;
    let sandbox = changed("touch kept", command);
    let terminal = Terminal::sized(sandbox.command(&["-c"]), 80, 24);
    terminal.wait_for("Done:");
    terminal.send(&format!("my draft{}diff\r", key::ctrl('p')));
    let screen = terminal.wait_for("5 files +100003 -0");
    assert_has(&screen, &["not shown", "A binary file: 0 B before, 3 B now.", "e␛[31m␊File é"]);
    terminal.send(&format!("]]]]{}", key::PAGE_DOWN));
    terminal.wait_for("2.9 MB)");
    terminal.send("G");
    wait_for_cursor(&terminal, "100000 + 100000");
    terminal.send("fkkkry");
    terminal.wait_for("4 files +100002 -0");
    terminal.send("q");
    terminal.wait_for("› my draft");
    assert_eq!(sandbox.sh("ls"), "binary\nkept\nlink\nlong\nz\n");
}

#[test]
fn a_review_with_no_room_on_the_disk_says_what_to_do() {
    let mut sandbox = sandbox();
    sandbox.commit();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    results(&sandbox, &["--yes"], [write("a", &"line\n".repeat(20_000))]);
    let terminal = sandbox.open(&["-c"]);
    terminal.wait_for("Done:");
    disk.fill();
    terminal.enter("/diff");
    terminal.wait_for("the review could not be written");
    disk.make_room();
    terminal.enter("/diff");
    terminal.wait_for("1 file +20000 -0");
}

#[test]
fn a_hunk_that_begins_in_a_docstring_is_coloured_as_its_file_is_wherever_it_is_shown() {
    let sandbox = sandbox();
    sandbox.write("project/a.py", "def f():\n    \"\"\"\n\n\n\n    class of prose\n    \"\"\"\n    return 'old'\n");
    sandbox.commit();
    sandbox.model.script("go", [vec![edit("a.py", "'old'", "'new'")]]);
    let terminal = sandbox.open(&["--approval", "ask"]);
    let check = |place: &str| {
        terminal.wait_until(place, |screen| screen.contains(place) && screen.contains("return 'new'"));
        let string = colours(&terminal, "'new'").0;
        assert_eq!(colours(&terminal, "class of").0, string, "prose, by {place}");
        assert_ne!(colours(&terminal, "return").0, string, "code, by {place}");
    };
    terminal.enter("go");
    check("File a.py");
    allow(&terminal);
    check("Done:");
    terminal.enter("/diff");
    check(TITLE);
    terminal.send("q");
    terminal.enter("/undo");
    check("To restore");
}

#[test]
fn reverting_a_removal_offers_no_recovery() {
    let sandbox = changed("echo old > a", "rm a; echo new > b");
    let terminal = review(&sandbox);
    terminal.send("ry");
    let screen = terminal.wait_for("Reverted a.");
    assert!(!screen.contains("recover"), "{screen}");
    assert_eq!(sandbox.read("project/a"), "old\n");
}
