//! Interrupts, kills and a full disk.

use super::{Pause, Tree, check_restores, command, repository, start_turn};
use crate::{results, write};
use host::process::{self, Signal};
use testkit::{SmallDisk, assert_has, wait_until};

const MIDDLE: Pause = Pause("middle");

#[test]
fn an_interrupted_command_is_undone_as_far_as_it_got() {
    let sandbox = repository();
    sandbox.run(&["start", "--detach"]).ok();
    let before = Tree::of(&sandbox);
    let run = start_turn(&sandbox, "go", [command(&format!("echo 1 >> a; {}", MIDDLE.here()))]);
    MIDDLE.wait_until_reached(&sandbox);
    process::signal(run.pid(), Signal::SIGINT);
    assert_has(&run.finish().stderr, &["interrupted"]);
    // On a slow machine the turn stops waiting for the snapshot, after which a change just before may be the user's.
    assert_has(&check_restores(&sandbox, &["undo", "--force"], &before), &["Restored: a"]);
}

#[test]
fn what_a_command_did_before_tools_was_killed_is_named_and_can_be_forced() {
    let sandbox = repository();
    let before = Tree::of(&sandbox);
    let cut_short = command(&format!("echo 1 >> b; rm c; {}", MIDDLE.here()));
    let run = start_turn(&sandbox, "go", [command("echo 1 >> a"), cut_short, command("echo 1 > later")]);
    MIDDLE.wait_until_reached(&sandbox);
    sandbox.signal("tools", Signal::SIGKILL);
    run.finish().ok();

    sandbox.run(&["undo"]).fails(1, &["Restored: a, later", "kept as it is: b, c"]);
    sandbox.run(&["redo"]).ok();
    check_restores(&sandbox, &["undo", "--force"], &before);
}

#[test]
fn a_redo_that_was_killed_and_finished_leaves_nothing_for_the_next() {
    let sandbox = repository();
    results(&sandbox, &["--yes"], [write("a", "model"), write("b", "model")]);
    sandbox.run(&["undo"]).ok();
    sandbox.arm("tools.restore.put", "freeze");
    let _killed = sandbox.spawn(&["redo"]);
    wait_until("the redo to be halfway", || !sandbox.is_armed("tools.restore.put"));
    sandbox.kill_everything();
    sandbox.run(&["redo"]).ok();

    sandbox.write("project/a", "mine");
    let edited = Tree::of(&sandbox);
    sandbox.run(&["undo", "--force"]).ok();
    check_restores(&sandbox, &["redo"], &edited);
}

/// The journal still has room, and a copy of `large` has none.
const LITTLE_ROOM_BYTES: u64 = 2 << 20;
const MAKE_LARGE: &str = "head -c 3000000 /dev/urandom > large";

#[test]
fn what_there_is_no_room_to_copy_is_not_overwritten_by_a_tool_and_is_named_after_a_command() {
    let mut sandbox = repository();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    sandbox.sh(MAKE_LARGE);
    sandbox.run(&["start", "--detach"]).ok();
    disk.fill();
    disk.free(LITTLE_ROOM_BYTES);
    let told = results(&sandbox, &["--yes"], [write("large", "x"), command("wc -c < large; echo 1 | tee a large")]);
    assert_has(&told[0], &["could not be saved for undo"]);
    assert_has(&told[1], &["3000000"]);
    sandbox.run(&["undo"]).fails(1, &["Restored: a", "Not restored: large"]);
}

#[test]
fn an_undo_that_has_no_room_to_save_the_present_files_changes_nothing() {
    let mut sandbox = repository();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    sandbox.run(&["start", "--detach"]).ok();
    let before = Tree::of(&sandbox);
    disk.fill();
    disk.free(LITTLE_ROOM_BYTES);
    results(&sandbox, &["--yes"], [command(&format!("echo 1 >> a; {MAKE_LARGE}"))]);
    let after = Tree::of(&sandbox);
    sandbox.run(&["undo"]).fails(1, &["could not be saved first"]);
    Tree::of(&sandbox).assert_is(&after, "");

    disk.make_room();
    check_restores(&sandbox, &["undo"], &before);
}

#[test]
fn a_file_that_a_full_disk_left_half_restored_is_recovered_and_redone() {
    let mut sandbox = repository();
    let Some(disk) = SmallDisk::mount_over(&mut sandbox, "project/disk") else { return };
    let file = disk.path().join("a");
    std::fs::write(&file, "old\n".repeat(250_000)).unwrap();
    // A file that has two names is written in place.
    std::fs::hard_link(&file, disk.path().join("b")).unwrap();
    std::fs::create_dir_all(disk.path().join(".git/refs")).unwrap();
    sandbox.model.script("go", [vec![command("echo work > a")]]);
    sandbox.run(&["run", "--yes", "./disk", "go"]).ok();
    let session = sandbox.session();
    disk.fill();
    sandbox.run(&["undo", "--session", &session]).fails(1, &["Not restored: a (No space"]);

    disk.make_room();
    sandbox.run(&["recover", "1", "../saved", "--session", &session]).ok();
    assert_eq!(sandbox.read("saved/a"), "work\n");
    sandbox.run(&["redo", "--session", &session]).ok();
    assert!(std::fs::read(&file).unwrap() == b"work\n");
}

#[test]
fn exceptions_are_named_though_nobody_reads_the_diff() {
    let sandbox = repository();
    results(&sandbox, &["--yes"], [command("echo 1 | tee -a a b")]);
    sandbox.sh("echo mine >> a");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = sandbox.command(&["undo"]).stdout(writer).stderr(std::process::Stdio::piped()).output().unwrap();
    assert_has(&String::from_utf8_lossy(&ended.stderr), &["kept as it is: a"]);
    assert_eq!(ended.status.code(), Some(1));
}

#[test]
fn a_disk_that_fills_during_a_command_hides_none_of_its_changes() {
    let mut sandbox = repository();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
    sandbox.run(&["start", "--detach"]).ok();
    sandbox.arm("tools.snapshot.after", "freeze");
    let run = start_turn(&sandbox, "go", [command("echo 1 >> a")]);
    wait_until("the command to end", || !sandbox.is_armed("tools.snapshot.after"));
    disk.fill();
    // A snapshot that has ended, well or badly, gives up the scan from before the command.
    let has_scan_from_before = || {
        let names = std::fs::read_dir(disk.path().join("data/snapshots")).unwrap().flatten();
        names.filter(|entry| entry.path().extension().is_some_and(|end| end == "scan")).count() > 1
    };
    wait_until("the snapshot to fail", || {
        for pid in sandbox.processes() {
            process::signal(pid, Signal::SIGCONT);
        }
        !has_scan_from_before()
    });
    disk.make_room();
    run.finish().ok();
    sandbox.run(&["undo"]).fails(1, &["not all restored", "No space left"]);
}
