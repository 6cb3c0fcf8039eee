//! `skein merge` and `skein drop`.

use super::repository::Repository;
use testkit::{Act, assert_has, wait_until};

#[test]
fn merges_at_once_take_turns_and_each_is_checked_with_all_before_it() {
    let repository = Repository::new();
    let names = ["x", "y", "z"];
    for name in names {
        repository.task(name, &format!("touch {name}.new"));
    }
    repository.sh("echo mine >> a; echo staged >> b; git add b; touch untracked");
    let check = "test $(ls *.new | wc -l) -le 2";
    let merges = names.map(|name| repository.spawn(&["merge", name, "--check", check]));
    let mut codes = merges.map(|merge| merge.finish().code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(0), Some(1)]);
    assert_eq!(repository.sh("ls *.new").lines().count(), 2);
    assert_eq!(repository.sh("git status --porcelain"), " M a\nM  b\n?? untracked\n");
}

#[test]
fn the_users_changes_are_never_overwritten() {
    let repository = Repository::new();
    repository.task("x", "echo theirs | tee a new .env; git add -f .env");
    let in_the_way = [
        ("echo mine > a", "git checkout a"),
        ("echo mine > a; git add a", "git checkout HEAD a"),
        ("echo mine > new", "rm new"),
        ("echo mine > .env", "rm .env"),
    ];
    repository.sh("git config merge.autoStash true");
    for (change, take_back) in in_the_way {
        repository.sh(change);
        let before = repository.checkout();
        repository.run(&["merge", "x"]).fails(1, &["commit or stash"]);
        assert_eq!(repository.checkout(), before, "{change}");
        repository.sh(take_back);
    }
    repository.run(&["merge", "x"]).ok();
    assert_eq!(repository.read("project/a"), "theirs\n");
}

#[test]
fn a_base_that_is_not_checked_out_moves_alone_and_one_that_moves_during_the_check_is_checked_again() {
    let repository = Repository::new();
    repository.run(&["run", "--yes", "--worktree", "--name", "x", "run touch new"]).ok();
    let check = "echo >> $HOME/checks; cd $SKEIN_CHECKOUT; test -e late || { touch late; git add late; git commit -qm late; git switch -qc other; }";
    repository.run(&["merge", "x", "--check", check]).ok();
    assert_eq!(repository.read("checks"), "\n\n");
    assert_eq!(repository.sh("git ls-tree --name-only main late new"), "late\nnew\n");
    assert_eq!(repository.sh("git branch --show-current; git status --porcelain; ls"), "other\na\nb\nlate\n");
}

#[test]
fn a_conflict_is_handed_back_and_mended_by_the_agent() {
    let repository = Repository::new();
    let session = repository.task("x", "echo theirs > a; rm b");
    repository.write("project/.skein/config.toml", "# The sandbox lets no command write this.");
    repository.sh("echo mine | tee a b");
    repository.commit();
    let before = repository.checkout();
    repository.run(&["merge", "x"]).fails(1, &["conflicts with main, in a, b", "skein hand-back x"]);
    repository.run(&["merge", "x"]).fails(1, &["in a, b"]);
    repository.go_on(&session, "git add a").ok();
    repository.run(&["merge", "x"]).fails(1, &["in a, b"]);
    assert_eq!(repository.checkout(), before);

    repository.model.respond(|request| {
        let is_handed_back = request.prompt().contains("with conflicts in:\n\na\nb\n") && request.step() == 0;
        is_handed_back.then(|| vec![Act::bash("echo both > a; git rm -q b")])
    });
    repository.run(&["merge", "x", "--hand-back"]).fails(1, &["Its agent is mending"]);
    repository.wait_for_events(&session, "turn.ended", 3);
    repository.run(&["merge", "x"]).ok();
    assert_eq!(repository.sh("cat a; ls . .skein; git status --porcelain"), "both\n.:\na\n\n.skein:\nconfig.toml\n");
}

#[test]
fn a_failed_check_leaves_the_checkout_and_its_output_goes_to_the_agent() {
    let repository = Repository::new();
    let session = repository.task("x", "touch new");
    let before = repository.checkout();
    let merge = repository.run(&["merge", "x", "--check", "echo $((6 * 7)) tests failed; false", "--hand-back"]);
    merge.fails(1, &["42 tests failed", "your checkout is as it was"]);
    repository.wait_for_events(&session, "turn.ended", 2);
    assert_has(repository.model.last_request().prompt(), &["42 tests failed"]);
    assert_eq!(repository.checkout(), before);
}

#[test]
fn a_sandboxed_tasks_hooks_filters_and_check_do_not_run_outside_and_hidden_files_are_kept() {
    let repository = Repository::new();
    if repository.mode != "--auto" {
        return;
    }
    repository.sh(r#"echo 'touch $HOME/outside; cat' > filter.sh; echo '*.txt filter=own' > .gitattributes
        git config filter.own.clean 'sh filter.sh'; git config filter.own.smudge 'sh filter.sh'"#);
    repository.commit();
    repository.sh("for hook in post-checkout post-commit post-merge; do echo 'touch $HOME/outside' > .git/hooks/$hook; done; chmod +x .git/hooks/*");
    repository.configure("[sandbox]\nhide = ['b']");
    repository.task("x", "echo text > new.txt");
    repository.run(&["drop", "x"]).fails(1, &["new.txt"]);
    repository.run(&["merge", "x", "--check", "! touch $HOME/outside"]).ok();
    assert!(!repository.path("outside").exists());
    assert_eq!(repository.sh("cat new.txt b"), "text\none\n");

    // The same filter does reach outside for a task that has no sandbox.
    repository.run(&["run", "--yes", "--worktree", "hello"]).ok();
    assert!(repository.path("outside").exists());
}

#[test]
fn a_worktree_that_git_cannot_commit_whole_is_not_merged() {
    let repository = Repository::new();
    let session = repository.task("x", "touch new; git init -q nested");
    repository.run(&["merge", "x"]).fails(1, &["nested/", "is a repository of its own"]);
    repository.go_on(&session, "git switch -q --detach").ok();
    repository.run(&["merge", "x"]).fails(1, &["has left skein/x", "git switch skein/x"]);
    repository.sh("git init -q ../other; echo \"gitdir: $HOME/other/.git\" > $(echo ../home/data/worktrees/*/*)/.git");
    repository.run(&["merge", "x"]).fails(1, &["no longer a worktree", "--force"]);
    repository.run(&["drop", "x"]).fails(1, &["--force"]);
    repository.run(&["drop", "x", "--force"]).ok();
    repository.wait_until_clear();
}

#[test]
fn a_kill_at_any_step_leaves_a_merge_and_a_drop_whole() {
    let repository = Repository::new();
    let points = ["tools.merge_committed", "tools.before_landing", "tools.after_landing", "session.after_merge"];
    for (index, point) in points.into_iter().enumerate() {
        let session = repository.task("x", &format!("echo {index} > a"));
        repository.arm(point, "kill");
        repository.run(&["merge", "x"]).ok();
        assert!(!repository.is_armed(point));
        assert_eq!(repository.sh("cat a; git status --porcelain"), format!("{index}\n"));
        assert!(!repository.events_of_kind(&session, "task.merge_ended").is_empty());
        repository.arm("tools.worktree_removed", "kill");
        repository.run(&["drop", "x"]).ok();
        repository.wait_until_clear();
    }
}

#[test]
fn a_panic_of_the_tasks_session_fails_no_spawn_merge_or_drop() {
    for point in ["journal.before_commit", "journal.after_commit"] {
        let repository = Repository::new();
        repository.arm(point, "panic");
        repository.task("x", "echo two >> a");
        for command in ["merge", "drop"] {
            assert!(!repository.is_armed(point));
            repository.arm(point, "panic");
            repository.run(&[command, "x"]).ok();
        }
        assert_eq!(repository.read("project/a"), "one\ntwo\n");
        repository.wait_until_clear();
    }
}

/// What git holds while it deletes a ref or a branch. Every later commit in the repository trips over these.
const SHARED_LOCKS: &str = ".git/packed-refs.lock .git/packed-refs.new .git/config.lock .git/AUTO_MERGE.lock";

#[test]
fn the_locks_of_a_git_that_was_killed_are_cleared_whatever_it_was_doing() {
    let moments = [
        ("tools.worktree_added", ["spawn", "hello"]),
        ("tools.merge_committed", ["merge", "x"]),
        ("tools.after_landing", ["merge", "x"]),
        ("tools.worktree_removed", ["drop", "idle"]),
    ];
    std::thread::scope(|threads| {
        for (point, command) in moments {
            threads.spawn(move || kill_with_locks_held(point, &command));
        }
    });
}

fn kill_with_locks_held(point: &str, command: &[&str]) {
    let repository = Repository::new();
    repository.task("x", "touch new");
    repository.task("idle", "true");
    repository.arm(point, "freeze");
    let client = repository.spawn(command);
    wait_until(point, || !repository.is_armed(point));
    host::process::signal(client.pid(), host::process::Signal::SIGKILL);
    repository.kill_everything();
    // One is older than skein's work, so it is someone else's.
    repository.sh(&format!("touch {SHARED_LOCKS}; touch -t 202001010000 .git/config.lock"));

    repository.run(&["start", "--detach"]).ok();
    let left = format!("ls {SHARED_LOCKS} 2>/dev/null || true");
    wait_until(&format!("the locks to go after {point}"), || repository.sh(&left) == ".git/config.lock\n");
}

/// Gives the task's session. It changes the files `a` to `d`, and everything is killed as git writes `c` to the checkout.
fn kill_halfway_through_a_merge(repository: &Repository) -> String {
    repository.sh("echo 'c filter=slow' > .gitattributes; echo one > c; echo one > d; echo one > mine");
    repository.commit();
    repository.model.script("change", [vec![Act::bash("rm b; echo two | tee a added c d")]]);
    repository.run(&["run", "--yes", "--worktree", "--name", "x", "change"]).ok();
    let session = repository.session();
    repository.sh("echo edited > mine; git config filter.slow.smudge 'mkdir $HOME/stuck && sleep 600; cat'");
    let merging = repository.spawn(&["merge", "x"]);
    wait_until("git to be halfway", || repository.path("stuck").exists());
    host::process::signal(merging.pid(), host::process::Signal::SIGKILL);
    repository.kill_everything();
    assert_eq!(repository.sh("cat a d; git show main:a; touch .git/index.lock"), "two\none\none\n");
    session
}

#[test]
fn a_merge_that_git_was_killed_in_is_finished_by_the_next_tree() {
    let repository = Repository::new();
    let session = kill_halfway_through_a_merge(&repository);
    repository.run(&["start", "--detach"]).ok();
    repository.wait_for_events(&session, "task.merge_ended", 1);
    let found = repository.sh("cat a added c d mine; git status --porcelain");
    assert_eq!(found, "two\ntwo\ntwo\ntwo\nedited\n M mine\n");
}

#[test]
fn a_merge_that_git_was_killed_in_is_taken_back_if_the_user_has_edited_its_files_since() {
    let repository = Repository::new();
    kill_halfway_through_a_merge(&repository);
    repository.sh("echo later > d");
    repository.run(&["merge", "x"]).fails(1, &["your uncommitted changes to d in"]);
    assert_eq!(repository.sh("cat a b c d; git status --porcelain"), "one\none\none\nlater\n M d\n M mine\n");
}

#[test]
fn drop_refuses_unmerged_work_and_the_session_goes_on_without_its_worktree() {
    let repository = Repository::new();
    let session = repository.task("x", "touch new");
    repository.run(&["drop", "x"]).fails(1, &["unmerged changes", "new", "--force"]);
    repository.go_on(&session, "git add new; git commit -qm new").ok();
    repository.run(&["drop", "x"]).fails(1, &["commits that are not in main", "--force"]);
    let commit = repository.sh("git rev-parse --short=12 skein/x");
    assert_has(&repository.run(&["drop", "x", "--force"]).ok(), &[commit.trim()]);
    repository.wait_until_clear();

    repository.task("x", "true");
    assert_has(&repository.run(&["export", &session]).ok(), &["touch new"]);
    let mut elsewhere = repository.command(&["run", "--yes", "--session", &session, "run touch later"]);
    let continued = testkit::Running::start(elsewhere.current_dir(repository.path("faults"))).finish();
    assert_has(&continued.stderr, &["worktree is gone"]);
    assert_eq!(repository.sh("git status --porcelain"), "?? later\n");
    repository.run(&["merge", &session]).fails(1, &["has been dropped"]);
}

#[test]
fn a_worktree_that_was_deleted_by_hand_keeps_its_commits() {
    let repository = Repository::new();
    let session = repository.task("x", "touch new; git add new; git commit -qm new");
    repository.sh("rm -rf ../home/data/worktrees");
    repository.run(&["merge", "x"]).fails(1, &["is gone", "git merge skein/x"]);
    repository.run(&["drop", "x"]).fails(1, &["commits that are not in main"]);
    repository.run(&["send", "x", "hello"]).fails(1, &["is not there", "--session"]);
    repository.go_on(&session, "true").ok();
    repository.sh("git merge -q skein/x");
    repository.run(&["drop", "x"]).ok();
    repository.wait_until_clear();
}

#[test]
fn a_task_that_is_at_work_is_not_merged_and_is_dropped_only_by_force() {
    let repository = Repository::new();
    repository.try_task("x", "sleep 600").ok();
    for command in ["merge", "drop"] {
        repository.run(&[command, "x"]).fails(1, &["has not finished", "skein cancel x"]);
        repository.run(&[command, "nobody"]).fails(1, &["there is no session"]);
    }
    repository.run(&["drop", "x", "--force"]).ok();
    repository.wait_until_clear();
    assert_eq!(repository.sessions()[0].status, "idle");
}

#[test]
fn a_task_merges_in_a_sandbox_that_has_no_namespaces() {
    let repository = Repository::new();
    repository.arm("sandbox.refuse_namespaces", "fail always");
    if repository.run(&["sandbox"]).code != Some(0) {
        return;
    }
    let session = repository.task("x", "echo theirs > a");
    repository.sh("echo mine > a; git commit -qam mine");
    repository.run(&["merge", "x"]).fails(1, &["conflicts with main"]);
    repository.go_on(&session, "echo both > a").ok();
    repository.run(&["merge", "x", "--check", "! touch $HOME/outside"]).ok();
    assert_eq!(repository.read("project/a"), "both\n");
    repository.run(&["drop", "x"]).ok();
}

#[test]
fn a_checkout_whose_disk_fills_during_a_merge_is_left_as_it_was() {
    let mut sandbox = crate::sandbox();
    sandbox.sh("mkdir small; touch small/kept; echo one > a");
    sandbox.commit();
    let Some(disk) = testkit::SmallDisk::mount_over(&mut sandbox, "project/small") else { return };
    sandbox.model.script("grow", [vec![Act::bash("echo two > a; seq 50000 > small/large")]]);
    sandbox.run(&["run", "--yes", "--worktree", "--name", "x", "grow"]).ok();
    disk.fill();
    sandbox.run(&["merge", "x"]).fails(1, &["small/large"]);
    assert_eq!(sandbox.sh("cat a; git show HEAD:a; git diff --cached"), "one\none\n");
    assert!(!disk.path().join("large").exists());
    disk.make_room();
    sandbox.run(&["merge", "x"]).ok();
    assert_eq!(sandbox.read("project/a"), "two\n");
}

#[test]
fn a_task_can_be_dropped_as_soon_as_it_is_cancelled() {
    let repository = Repository::new();
    // The hook makes the turn outlast the start of the next command.
    repository.write("home/hooks.json", crate::hooks::file_of(&[("Interrupt", "", "sleep 1")]));
    let held = "touch .env; sleep 999";
    let delegation = crate::task("general", &format!("run {held}"));
    repository.model.respond(move |request| match request.prompt().strip_prefix("run ")? {
        "a subagent" => Some(vec![delegation.clone()]),
        _ => Some(vec![Act::bash(held)]),
    });
    let wait_for_command = |name| {
        let sign = std::path::Path::new(&repository.worktree(name)).join(".env");
        wait_until("the command to run", || sign.exists());
    };
    for (name, command) in [("own", held), ("delegated", "a subagent")] {
        let session = repository.try_task(name, command).ok();
        wait_for_command(name);
        repository.run(&["cancel", name]).ok();
        assert_eq!(repository.events_of_kind(session.trim(), "turn.ended").len(), 1);
        assert_has(&repository.run(&["drop", name]).ok(), &["dropped"]);
    }

    let session =
        repository.run(&["spawn", repository.mode, "--name", "looping", "--rounds", "2", &format!("run {held}")]).ok();
    wait_for_command("looping");
    repository.run(&["loops", "stop", session.trim()]).ok();
    assert_has(&repository.run(&["drop", "looping"]).ok(), &["dropped"]);
}

#[test]
fn a_merge_says_when_nothing_was_checked() {
    let repository = Repository::new();
    let is_called_unchecked = |name: &str, flags: &[&str]| {
        repository.task(name, &format!("touch {name}"));
        let merge = repository.run(&[&["merge", name], flags].concat());
        assert_eq!(merge.code, Some(0), "{}", merge.stderr);
        merge.stderr.contains("nothing was checked")
    };
    assert!(is_called_unchecked("bare", &[]));
    assert!(!is_called_unchecked("flagged", &["--check", "true"]));
    repository.configure("worktree.check = 'true'");
    assert!(!is_called_unchecked("configured", &[]));
    assert!(is_called_unchecked("skipped", &["--check", ""]));
}
