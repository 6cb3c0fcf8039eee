//! What the system says of a sandbox's processes, without asking skein.

/// The live processes that have `NAME=value` in their environment.
#[cfg(target_os = "linux")]
pub(crate) fn processes_with(setting: &str) -> Vec<u32> {
    let has = |pid: &u32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|pair| pair == setting.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(has).collect()
}

#[cfg(target_os = "macos")]
pub(crate) fn processes_with(setting: &str) -> Vec<u32> {
    let listing = std::process::Command::new("ps").args(["-axEww", "-o", "pid=,command="]).output().unwrap();
    let listing = String::from_utf8_lossy(&listing.stdout);
    let ours = listing.lines().filter(|line| line.split(' ').any(|word| word == setting));
    ours.filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

/// All that a process has written, to files and sockets alike. macOS does not count it.
pub fn bytes_written(pid: u32) -> Option<u64> {
    let counts = std::fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}
