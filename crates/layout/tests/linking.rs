//! Orders a small C program, with the real compiler and the real linker.
#![cfg(target_os = "linux")]
// The rule against starting a child unwatched is for the tree's processes.
#![allow(clippy::disallowed_methods)]

use skein_layout::{Fingerprint, List};
use std::path::Path;
use std::process::Command;

const PROGRAM: &str = r#"
extern const char *const table[];
const char rare_text[] = "rare";
const char large_text[9000] = "large";
int rare(int at) { return rare_text[at]; }
int second(int at) { return large_text[at]; }
int newer(int at) { return at ? table[at][0] : rare(at); }
int first(int at) { return newer(at); }
int main(int count, char **words) { return rare(count) + second(count) + first(count) != 'a' + 'a' + 'd'; }
"#;
const LIBRARY: &str = r#"
const char daily_text[] = "daily";
const char *const table[] = { 0, daily_text };
"#;

fn run(folder: &Path, script: &str) -> String {
    let ran = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

#[test]
fn listed_functions_come_first_by_scene_and_so_do_the_small_constants_and_new_functions_that_they_reach() {
    let scratch = tempfile::Builder::new().prefix("with a space").tempdir().unwrap();
    let folder = scratch.path();
    std::fs::write(folder.join("program.c"), PROGRAM).unwrap();
    std::fs::write(folder.join("library.c"), LIBRARY).unwrap();
    run(folder, "cc -c -ffunction-sections -fdata-sections program.c library.c; ar rc library.a library.o");
    let path = |name: &str| folder.join(name).display().to_string();
    std::fs::write(folder.join("more"), path("library.a").replace(' ', r"\ ")).unwrap();

    let mut list = List::default();
    list.add("one", Fingerprint::of("program.o", ".text.first"));
    list.add("two", Fingerprint::of("program.o", ".text.second"));
    list.add("two", Fingerprint::of("program.o", ".text.first"));
    list.add("unused", Fingerprint::of("program.o", ".text.rare"));
    let script = skein_layout::linker_script(&[path("program.o"), format!("@{}", path("more"))], &list).unwrap();
    std::fs::write(folder.join("layout.ld"), script).unwrap();

    let order = |flags: &str| {
        let lld = "$(rustc --print sysroot)/lib/rustlib/$(rustc --print host-tuple)/bin/gcc-ld";
        run(folder, &format!(r#"cc -B "{lld}" -fuse-ld=lld {flags} ./program.o ./library.a; ./a.out"#));
        let names = run(folder, "nm -nj a.out | grep -xE 'first|second|newer|rare|[a-z]+_text'");
        names.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(order(""), "rare_text large_text daily_text rare second newer first");
    assert_eq!(order("-T layout.ld"), "daily_text rare_text large_text newer first second rare");
}
