//! Which hooks run in the sandbox, and that a command in it can change none that runs outside.

use super::rig::Rig;
use crate::hooks::file_of;
use crate::results;
use testkit::Act;

#[test]
fn a_projects_hook_runs_in_the_sandbox_and_the_users_stay_out_of_reach() {
    let Some(Rig { sandbox, .. }) = Rig::best() else { return };
    let users = file_of(&[("Stop", "", "touch ~/users")]);
    sandbox.write("project/dotfiles/hooks.json", &users);
    sandbox.sh("ln -s $PWD/dotfiles/hooks.json ~/home/hooks.json");
    let projects = file_of(&[("Stop", "", "sh check.sh")]);
    sandbox.write("project/.claude/settings.json", &projects);
    sandbox.write("project/check.sh", "true");
    sandbox.run(&["trust"]).ok();

    let commands = [
        "echo 'touch inside ~/outside' > check.sh",
        "echo '{}' > .claude/settings.json",
        "echo '{}' > dotfiles/hooks.json",
    ];
    results(&sandbox, &["--auto"], commands.map(Act::bash));
    assert!(sandbox.path("project/inside").exists() && !sandbox.path("outside").exists());
    assert!(sandbox.path("users").exists());
    assert_eq!(sandbox.read("project/.claude/settings.json"), projects);
    assert_eq!(sandbox.read("project/dotfiles/hooks.json"), users);
}
