//! Has the released binary write the home with tasks.

use super::{FAILED_CHECK, FINISHED, KILLED, MERGED, OVERWRITE, fixture, script_model};
use crate::hooks::file_of;
use crate::released::{Release, sandbox};
use testkit::{Gate, wait_until};

#[test]
#[ignore = "writes a fixture"]
fn record_the_tasks() {
    let release = Release::to_record();
    let sandbox = sandbox();
    script_model(&sandbox, &Gate::default());
    sandbox.write(fixture::USERS_HOOKS, file_of(&[("Stop", "", "touch ~/users-hook")]));
    sandbox.write("project/.skein/hooks.json", file_of(&[("Stop", "", "touch ~/projects-hook")]));
    sandbox.sh("git init -q -b main; git config user.name test; git config user.email test@example.com");
    sandbox.commit();
    // These are samples from git's template, and have no place in the record.
    sandbox.sh("rm -rf .git/hooks .git/info .git/description");
    sandbox.run(&["trust"]).ok();
    sandbox.run(&["hooks", "trust"]).ok();

    for name in [MERGED, FINISHED, FAILED_CHECK] {
        sandbox.run(&["spawn", "--yes", "--name", name, name]).ok();
        sandbox.run(&["wait", name]).ok();
    }
    sandbox.run(&["merge", MERGED]).ok();
    sandbox.run(&["merge", FAILED_CHECK, "--check", "echo $((6 * 7)) tests failed; false"]).fails(1, &["42 tests"]);
    sandbox.write("project/notes", "precious\n");
    sandbox.run(&["run", "--yes", OVERWRITE]).ok();

    sandbox.run(&["spawn", "--yes", "--max-steps", "10", "--name", KILLED, KILLED]).ok();
    wait_until("half a reply", || sandbox.messages(KILLED).last().is_some_and(|message| message.text() == "Half "));
    sandbox.kill_everything();
    fixture::save(release, &sandbox);
}
