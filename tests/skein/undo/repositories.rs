//! Whatever git is told, and whatever repositories there are, undo goes by what was on the disk.

use super::{ADD_NESTED, ADD_SUBMODULE, Tree, check_exact, check_restores, command, repository, repository_after};
use crate::released::sandbox;
use crate::{edit, results, write};
use testkit::{Act, assert_has};

#[test]
fn a_lossy_filter_loses_nothing() {
    let sandbox = repository_after(
        r"git config filter.strip.clean 'grep -v output'; echo '*.ipynb filter=strip' > .gitattributes
        printf 'code\noutput\n' | tee edited.ipynb removed.ipynb; git add -A; git commit -qm notebooks",
    );
    check_exact(&sandbox, [edit("edited.ipynb", "code", "changed"), command("rm removed.ipynb")]);
}

#[test]
fn line_endings_come_back_as_they_were() {
    let sandbox = repository_after(
        r"git config core.autocrlf true; printf 'one\r\ntwo\r\n' > crlf; printf 'one\r\ntwo\n' > mixed
        git add -A; git commit -qm endings",
    );
    check_exact(&sandbox, [edit("a", "a", "changed"), command("rm b crlf mixed")]);
}

#[test]
fn files_that_git_is_told_to_skip_are_covered() {
    let sandbox = repository_after(
        "git update-index --skip-worktree a; git update-index --assume-unchanged b; echo mine | tee -a a b
        git config core.fileMode false; chmod +x c",
    );
    check_exact(&sandbox, [command("echo model > a; rm b; chmod -x c")]);
}

#[test]
fn a_tracked_file_is_covered_though_it_is_ignored() {
    let sandbox = repository_after(
        r"printf '*.log\nbuild/\n' > .gitignore; mkdir build; echo 1 | tee kept.log build/kept; git add -f .",
    );
    check_exact(&sandbox, [command("echo more >> kept.log; rm build/kept")]);
}

#[test]
fn ignored_files_are_left_alone_and_that_is_said() {
    let sandbox = repository_after("echo '*.log' > .gitignore; echo old | tee changed.log gone.log");
    let before = Tree::of(&sandbox);
    results(&sandbox, &["--yes"], [command("echo new | tee a changed.log new.log; rm gone.log")]);
    let wanted = Tree::of(&sandbox).with(&["a"], &before);
    assert_has(&check_restores(&sandbox, &["undo"], &wanted), &["did to ignored files", "not brought back: gone.log"]);
}

#[test]
fn an_ignored_file_that_a_command_renames_is_not_taken_for_new() {
    let sandbox = repository_after("echo .env > .gitignore; echo mine > .env");
    results(&sandbox, &["--yes"], [command("mv .env env.old; mv a moved; echo new > new")]);
    sandbox.run(&["undo"]).fails(1, &["kept as it is: env.old", "not brought back: .env"]);
    assert_eq!(sandbox.sh("ls; cat env.old"), "a\nb\nc\nenv.old\nmine\n");
}

#[test]
fn a_file_that_a_command_stops_ignoring_is_not_taken_for_new() {
    let sandbox = repository_after(r"printf '.env\ndata/\n' > .gitignore; mkdir data; echo mine | tee .env data/f");
    check_exact(&sandbox, [command("rm .gitignore"), command("echo more >> a")]);
}

#[test]
fn a_file_that_a_command_starts_to_ignore_is_still_restored() {
    let sandbox = repository_after("mkdir data; echo mine | tee notes same data/changed data/same data/gone");
    let script = r"printf 'notes\nsame\ndata/\n' > .gitignore; echo more | tee -a notes data/changed; rm data/gone";
    check_exact(&sandbox, [command(script)]);
}

#[test]
fn a_submodule_is_restored_when_it_is_changed_and_when_it_is_removed() {
    let sandbox = repository_after(ADD_SUBMODULE);
    sandbox.sh("echo mine > sub/untracked");
    check_exact(&sandbox, [command("echo more >> sub/a; rm sub/b sub/untracked; echo new > sub/new")]);
    check_exact(&sandbox, [command("rm -rf sub")]);
    assert_eq!(sandbox.sh("git -C sub status --short"), "?? untracked\n");
    check_exact(&sandbox, [command("git rm -qf sub")]);
}

#[test]
fn a_nested_repository_gets_its_files_back_and_a_history_that_is_lost_is_named() {
    let sandbox = repository_after(ADD_NESTED);
    check_exact(&sandbox, [command("echo more >> nested/a; rm nested/b; echo new > nested/new")]);
    let before = Tree::of(&sandbox);
    results(&sandbox, &["--yes"], [command("rm -rf nested")]);
    sandbox.run(&["undo"]).fails(1, &["Not restored: nested/.git"]);
    Tree::of(&sandbox).assert_is(&before.with(&["nested/.git"], &Tree::default()), "");
}

#[test]
fn a_repository_that_the_turn_moved_is_not_deleted() {
    let sandbox = repository_after(ADD_NESTED);
    results(&sandbox, &["--yes"], [command("mv nested moved")]);
    sandbox.run(&["undo"]).fails(1, &["moved/.git (it may be a repository that was only moved)"]);
    sandbox.run(&["redo"]).ok();
    assert_eq!(sandbox.sh("cd moved; git fsck; git status --short"), "");
}

#[test]
fn a_new_repository_goes_and_comes_back_whole_unless_the_user_has_committed_to_it() {
    let sandbox = repository();
    check_exact(&sandbox, [command(ADD_NESTED)]);
    sandbox.run(&["redo"]).ok();
    assert_eq!(sandbox.sh("cd nested; git fsck; git log --format=%s"), "n\n");

    sandbox.sh("git -C nested -c user.name=t -c user.email=t@example.com commit -qm mine --allow-empty");
    sandbox.run(&["undo"]).fails(1, &["kept as it is: nested/.git"]);
    assert_eq!(sandbox.sh("git -C nested log --format=%s"), "mine\nn\n");
}

#[test]
fn a_new_repository_stays_for_a_branch_or_a_stash_of_the_users() {
    for work in ["git switch -qc mine; git commit -qm mine --allow-empty; git switch -q -", "echo 1 >> a; git stash -q"]
    {
        let sandbox = repository();
        results(&sandbox, &["--yes"], [command(ADD_NESTED)]);
        sandbox.sh(&format!("cd nested; git config user.name t; git config user.email t@example.com; {work}"));
        sandbox.run(&["undo"]).fails(1, &["nested/.git"]);
        assert_eq!(sandbox.sh("git -C nested rev-list --all --count").trim().parse::<u32>().map(|n| n > 1), Ok(true));
    }
}

#[test]
fn what_has_been_committed_since_in_a_nested_repository_is_kept() {
    let sandbox = repository_after(ADD_NESTED);
    results(&sandbox, &["--yes"], [write("nested/a", "model")]);
    sandbox.sh("git -C nested -c user.name=t -c user.email=t@example.com commit -qam mine");
    sandbox.run(&["undo"]).fails(1, &["kept as it is: nested/a"]);
}

#[test]
fn a_history_that_was_replaced_is_named() {
    let sandbox = repository();
    let afresh =
        "rm -rf .git; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm afresh";
    results(&sandbox, &["--yes"], [command(afresh)]);
    sandbox.run(&["undo"]).fails(1, &["Not restored: .git (the commit"]);
}

#[test]
fn a_switch_of_branch_is_mentioned_with_no_advice_to_reset() {
    let sandbox = repository_after(
        "git branch -m trunk; git switch -qc feature; echo 1 >> a; git commit -qam work; git switch -q trunk",
    );
    let said = check_exact(&sandbox, [command("git switch -q feature")]);
    assert!(said.contains("switched from trunk to feature") && !said.contains("reset"), "{said}");
}

#[test]
fn a_session_in_an_ignored_folder_is_told_that_its_commands_are_not_covered() {
    let sandbox = repository_after("echo scratch > .gitignore; mkdir scratch");
    sandbox.model.script("go", [vec![command("echo new > new")]]);
    sandbox.run(&["run", "--yes", "./scratch", "go"]).ok();
    sandbox.run(&["undo", "--session", &sandbox.session()]).fails(1, &["this folder is ignored"]);
}

#[test]
fn a_session_in_a_linked_worktree_is_covered() {
    let sandbox = repository_after("cd ..; mv project main; git -C main worktree add -q ../project");
    check_exact(&sandbox, [command("echo more >> a; rm b; echo new > new")]);
}

#[test]
fn a_linked_worktree_inside_the_project_is_covered() {
    let sandbox = repository_after("git worktree add -q linked");
    check_exact(&sandbox, [command("echo more >> linked/a; rm linked/b")]);
    check_exact(&sandbox, [command("git worktree remove linked")]);
}

#[test]
fn a_repository_with_no_commit_is_covered_and_so_is_a_plain_folder() {
    let sandbox = sandbox();
    sandbox.sh("echo 1 > staged; echo 2 > untracked");
    check_exact(&sandbox, [command("rm staged; echo more >> untracked; echo new > new")]);
    check_exact(&sandbox, [command("git init -q; git add -A; rm staged")]);
    sandbox.sh("git init -q; git add staged");
    check_exact(&sandbox, [command("rm staged; echo more >> untracked; echo new > new")]);
}

#[test]
fn a_repository_that_was_made_in_an_empty_git_folder_is_removed() {
    let sandbox = sandbox();
    sandbox.sh("mkdir .git");
    results(&sandbox, &["--yes"], [command("git init -q; echo new > new")]);
    sandbox.run(&["undo"]).ok();
    assert_eq!(sandbox.sh("find . -type f"), "");
}

#[test]
fn git_need_not_be_installed() {
    let mut sandbox = repository_after("mkdir ../bin; ln -s $(command -v bash sh rm) ../bin");
    sandbox.run_under("env PATH=\"$HOME/bin\"");
    check_exact(&sandbox, [command("command -v git && exit 1; echo more >> a; rm b"), write("c", "model")]);
}

#[test]
fn what_stays_staged_is_mentioned() {
    let sandbox = repository();
    assert_has(&check_exact(&sandbox, [command("git rm -q a")]), &["Still staged: a"]);
    assert_eq!(sandbox.sh("git diff --cached --name-status"), "D\ta\n");
}

#[test]
fn a_commit_that_the_turn_made_stays_and_is_mentioned() {
    let sandbox = repository();
    let old = sandbox.sh("git rev-parse --short=8 HEAD");
    let said = check_exact(&sandbox, [write("a", "model"), command("git commit -qam model")]);
    assert_has(&said, &["made a commit", &format!("git reset {}", old.trim())]);
    assert_eq!(sandbox.sh("git log -1 --format=%s"), "model\n");

    results(&sandbox, &["--yes"], [Act::bash("git commit -qm empty --allow-empty")]);
    assert_has(&sandbox.run(&["undo"]).stderr, &["made a commit"]);
}

#[test]
fn work_that_a_command_threw_away_with_git_comes_back() {
    let sandbox = repository_after("echo staged >> a; git add a; echo unstaged >> b; echo untracked > u");
    check_exact(&sandbox, [command("git reset -q --hard; git clean -qfd")]);
}
