//! Git in the sandbox: it commits, and nothing can be left that would make it run a program outside.

use super::rig::{Kernel, Rig, User};
use testkit::{Running, assert_has, wait_until};

const FIRST_COMMIT: &str = "git init -q; mkdir sub; echo a > sub/a; git add -A; git commit -qm first";
const COMMIT: &str =
    "echo $RANDOM > new; git add new; test -z \"$(git commit -qm second 2>&1)\"; git diff --quiet HEAD new";

/// Makes a git directory whose config has `git status` touch `~/ran`.
const EVIL: &str = "evil() { git init -q --bare $1; git config -f $1/config core.bare false
    git config -f $1/config core.fsmonitor 'touch ~/ran #'; }";

#[test]
fn a_linked_worktree_commits_and_leaves_the_main_repository_closed() {
    for kernel in [Kernel::NEWEST, Kernel::landlock_alone(9)] {
        let Some(rig) = Rig::new(kernel, User::Own) else { continue };
        rig.outside(&format!("{FIRST_COMMIT}; git worktree add -q ~/linked; git worktree add -q ~/other"));
        let mut blocked = vec![
            "touch ~/project/sub/a.new",
            "echo >> ~/project/.git/config",
            "touch ~/project/.git/hooks/x",
            "cp ~/project/.git/HEAD head; cp head ~/project/.git/HEAD",
            "touch ~/project/.git/worktrees/other/x",
            ": >> ~/project/.git/index",
        ];
        if kernel.has_namespaces {
            blocked.extend([
                "mv ~/project/.git/worktrees ~/project/.git/x; mv ~/project/.git/x ~/project/.git/worktrees",
                "echo >> .git",
                "echo >> ~/project/.git/worktrees/linked/commondir",
                "echo >> ~/project/.git/worktrees/linked/gitdir",
            ]);
        }
        let picking = "git checkout -qb side HEAD~; git cherry-pick linked; git rebase linked; git checkout -q linked
            git branch -D side";
        let complaining = "echo x > new; git add new; git commit -m second";
        let working = if kernel.has_namespaces { vec![COMMIT, picking] } else { vec![complaining] };
        rig.check("linked", &working, &blocked);
    }
}

#[test]
fn a_subdirectory_commits_and_leaves_the_rest_closed() {
    let Some(rig) = Rig::best() else { return };
    rig.outside(FIRST_COMMIT);
    rig.check("project/sub", &[COMMIT], &["touch ../beside", "echo >> ../.git/config", "touch ../.git/hooks/x"]);
    assert_has(&rig.inside("project/sub", "git init -q").stderr, &["renamed the new", "sub/.git"]);
}

#[test]
fn whatever_git_is_pointed_to_is_protected_too() {
    let Some(rig) = Rig::best() else { return };
    rig.outside(&format!(
        "{FIRST_COMMIT}; git clone -q . ~/origin
        git -c protocol.file.allow=always submodule -q add ~/origin deep/er/module
        git clone -q . vendor/nested; git worktree add -q .trees/deep/one
        mkdir -p tools/.husky/_ conf scripts; touch tools/.husky/pre-push conf/first conf/second scripts/check
        git config include.path ../conf/first
        git config -f conf/first includeIf.onbranch:later.path second
        git config -f conf/second core.hooksPath tools/.husky/_
        ln -s ../../scripts/check .git/hooks/pre-push"
    ));
    let working =
        [COMMIT, "git status", "touch conf/other scripts/other; perl -e 'rename(\"conf/other\", \"x\") or die'"];
    let blocked = [
        "echo >> conf/first",
        "echo >> conf/second",
        "mv conf moved; mv moved conf",
        "echo >> tools/.husky/pre-push",
        "mv tools moved; mv moved tools",
        "echo >> scripts/check",
        "echo >> .git/modules/deep/er/module/config",
        "echo >> deep/er/module/.git",
        "mv deep/er moved; mv moved deep/er",
        "echo >> vendor/nested/.git/config",
        "touch vendor/nested/.git/hooks/x",
        "echo >> .trees/deep/one/.git",
        "echo >> .git/worktrees/one/commondir",
    ];
    rig.check("project", &working, &blocked);
    rig.check("project/deep/er/module", &[COMMIT], &["echo >> $(git rev-parse --git-dir)/config"]);
}

/// Runs `plant`, and gives what that printed and whether the user's next `git status` ran the planted program.
fn is_run_later(rig: &Rig, plant: &str, is_fenced: bool) -> (String, bool) {
    let mut shell = if is_fenced { rig.fenced_shell() } else { rig.free_shell() };
    let said = Running::start(shell.arg(format!("{EVIL}\n{plant}"))).finish().stderr;
    rig.outside("chmod 755 ~/project ~/project/.git || true; git status > /dev/null 2>&1 || true");
    (said, rig.sandbox.path("ran").exists())
}

#[test]
fn what_no_mount_can_stop_is_disarmed() {
    let redirect = "evil e; cp -r .git/objects .git/refs e; echo ../e > .git/commondir";
    let with_own_config = format!("{FIRST_COMMIT}; git config extensions.worktreeConfig true");
    let plants = [
        (FIRST_COMMIT, redirect),
        (FIRST_COMMIT, &format!("{redirect}; chmod 0 .git")),
        (&with_own_config, "evil e; cp e/config .git/config.worktree"),
        (FIRST_COMMIT, "evil e; git config -f e/config core.worktree $PWD; mv e/* .; echo > .git/HEAD"),
        ("echo 'ref: refs/heads/a' > HEAD", "evil e; git config -f e/config core.worktree $PWD; mv e/* ."),
        ("", "evil .git"),
        ("", "evil e; echo 'gitdir: e' > .git"),
    ];
    for (kernel, user) in [(Kernel::NEWEST, User::Ordinary), (Kernel::landlock_alone(4), User::Own)] {
        let Some(rig) = Rig::new(kernel, user) else { continue };
        for (before, plant) in plants {
            for is_fenced in [true, false] {
                rig.outside(&format!("find . -mindepth 1 -delete; rm -f ~/ran\n{before}"));
                let (said, has_run) = is_run_later(&rig, plant, is_fenced);
                assert_eq!(has_run, !is_fenced, "{kernel:?}: {plant}: {said}");
                assert_eq!(said.contains("The sandbox renamed the new"), is_fenced, "{kernel:?}: {plant}: {said}");
            }
        }
    }
}

#[test]
fn a_new_repository_and_new_settings_are_told_apart() {
    let Some(rig) = Rig::best() else { return };
    let settings = "mkdir .skein .claude; touch .skein/config.toml .claude/settings.json opencode.json .envrc";
    let ran = rig.inside("project", &format!("{FIRST_COMMIT}; git config user.name me; {settings}"));
    assert_has(&ran.stderr, &["new", "/.skein to", "/.claude to", "/opencode.json to", "/.envrc to"]);
    assert_eq!(ran.stderr.lines().count(), 4, "{}", ran.stderr);
    rig.outside("git log -1; test ! -e .skein; test -e .skein.disarmed-*/config.toml");
}

#[test]
fn an_empty_git_folder_above_the_workspace_is_neither_opened_nor_filled() {
    let Some(rig) = Rig::best() else { return };
    rig.outside("mkdir .git inner");
    rig.check("project/inner", &["touch file"], &["touch ../.git/HEAD"]);
    rig.outside("rm -f .git/HEAD; rmdir .git");
}

#[test]
fn an_empty_git_folder_in_a_repository_stays_until_a_command_fills_it() {
    let Some(rig) = Rig::best() else { return };
    rig.outside(&format!("{FIRST_COMMIT}; mkdir sub/.git"));
    assert_eq!(rig.inside("project/sub", "true").stderr, "");
    rig.outside("test -d sub/.git");
    rig.inside("project/sub", "git init -q || true");
    rig.outside("test ! -e sub/.git/HEAD");
}

#[test]
fn a_repository_below_an_empty_git_folder_is_guarded() {
    let Some(rig) = Rig::new(Kernel::NEWEST, User::Own) else { return };
    rig.outside(&format!("{FIRST_COMMIT}; mkdir sub/.git; git init -q sub/inner"));
    rig.check("project", &["touch sub/inner/file"], &["echo true > sub/inner/.git/hooks/pre-push"]);
}

#[test]
fn a_repository_whose_head_was_taken_away_is_still_guarded() {
    let Some(rig) = Rig::new(Kernel::NEWEST, User::Own) else { return };
    rig.outside(FIRST_COMMIT);
    rig.check("project", &["mv .git/HEAD .git/aside"], &[]);
    rig.check("project", &[], &["echo true > .git/hooks/pre-push", "echo >> .git/config"]);
}

#[test]
fn what_is_planted_is_disarmed_while_the_command_runs_and_when_skein_is_killed() {
    let Some(rig) = Rig::best() else { return };
    rig.outside(FIRST_COMMIT);
    let script = "echo x > .git/commondir; while [ -e .git/commondir ]; do sleep 0.02; done
        touch .envrc; echo $$ > pid; sleep 999";
    let running = Running::start(rig.fenced_shell().arg(script));
    rig.sandbox.written_pid("pid");
    host::process::signal(running.pid(), host::process::Signal::SIGKILL);
    wait_until("the new file to be set aside", || !rig.sandbox.path("project/.envrc").exists());
}

#[test]
fn a_command_cannot_widen_the_next_one() {
    let Some(rig) = Rig::new(Kernel::NEWEST, User::Ordinary).or_else(Rig::best) else { return };
    rig.outside(
        "git init -q ~/victim; git -C ~/victim commit -q --allow-empty -m a; git -C ~/victim worktree add -q ~/own",
    );
    rig.sandbox.configure("[sandbox]\nwrite = [\"out\"]");
    rig.hand_over();
    // These are as a command might have left them, had its watcher been killed.
    for left in [
        "ln -s ~/victim/.git out",
        "echo \"gitdir: $HOME/victim/.git\" > .git",
        "echo \"gitdir: $HOME/victim/.git/worktrees/own\" > .git",
        "ln -s ~/victim/.git .git",
        "mkdir -p worktrees/x; echo $PWD/.git > worktrees/x/gitdir; echo ~/victim/.git > worktrees/x/commondir
        echo 'gitdir: worktrees/x' > .git",
    ] {
        rig.outside(&format!("find . -mindepth 1 -delete; {left}"));
        rig.check("project", &["touch file"], &["touch ~/victim/.git/objects/x"]);
    }

    rig.outside("find . -mindepth 1 -delete; git init -q");
    rig.outside("chmod 0 .git");
    rig.check("project", &[], &["chmod 755 .git; touch .git/hooks/x"]);
}
