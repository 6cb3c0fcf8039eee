//! `skein logs`.

use crate::output::{FOLLOW_EVERY, Out, note};
use anyhow::{Result, ensure};
use host::Home;
use host::log::{self, CappedFile, FILE_BYTES_MAX};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const ROLES: [&str; 8] = ["supervisor", "session", "relay", "renderer", "tools", "summarizer", "gateway", "client"];

/// There is a log for each role, and for each service there has been.
const LOGS_MAX: usize = 256;

pub(crate) fn print(home: &Home, wanted: Option<&str>, count: usize, follow: bool) -> Result<()> {
    check_name(home, wanted)?;
    let mut out = Out::new();
    let mut offsets: BTreeMap<String, u64> = BTreeMap::new();
    let mut is_first_look = true;
    let mut is_empty = true;
    loop {
        for name in names(home).into_iter().filter(|name| is_wanted(name, wanted)) {
            let path = log::path(&home.logs(), &name);
            let offset = offsets.entry(name.clone()).or_default();
            let has_rotated = fs::metadata(&path).is_ok_and(|file| file.len() < *offset);
            // A log that cannot be read has nothing to show, as when it has not been rotated yet.
            let mut bytes = Vec::new();
            if is_first_look || has_rotated {
                bytes = read_from(&CappedFile::older(&path), *offset).unwrap_or_default();
                *offset = 0;
            }
            let new = read_from(&path, *offset).unwrap_or_default();
            *offset += new.len() as u64;
            bytes.extend(new);
            is_empty &= bytes.is_empty();

            let text = String::from_utf8_lossy(&bytes);
            let skipped = if is_first_look { text.lines().count().saturating_sub(count) } else { 0 };
            let label = if wanted.is_none() { format!("{name:<10} ") } else { String::new() };
            for line in text.lines().skip(skipped) {
                out.line(format_args!("{label}{line}"))?;
            }
        }
        out.flush()?;
        if is_first_look && is_empty {
            note("nothing has been logged yet");
        }
        if !follow || out.is_closed() {
            return Ok(());
        }
        is_first_look = false;
        std::thread::sleep(FOLLOW_EVERY);
    }
}

/// `renderer:1` shares the log of its role, and `llama` is short for `service:llama`.
fn is_wanted(name: &str, wanted: Option<&str>) -> bool {
    let Some(wanted) = wanted else { return true };
    wanted == name || wanted.split(':').next() == Some(name) || name.strip_prefix("service:") == Some(wanted)
}

/// Fails unless the name is a role's, or that of a service or a server that has been started.
fn check_name(home: &Home, wanted: Option<&str>) -> Result<()> {
    let mut known = names(home);
    if known.iter().any(|name| is_wanted(name, wanted)) {
        return Ok(());
    }
    known.retain(|name| !ROLES.contains(&name.as_str()));
    known.extend(ROLES.map(String::from));
    ensure!(
        ROLES.iter().any(|role| is_wanted(role, wanted)),
        "there is no log named {:?}; try one of {}",
        wanted.unwrap_or_default(),
        known.join(", ")
    );
    Ok(())
}

fn names(home: &Home) -> Vec<String> {
    let Ok(entries) = fs::read_dir(home.logs()) else { return Vec::new() };
    let mut names = Vec::new();
    for entry in entries.flatten().take(LOGS_MAX) {
        if let Some(name) = entry.file_name().to_str().and_then(|file| file.strip_suffix(".log")) {
            names.push(name.to_owned());
        }
    }
    names.sort();
    names
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.take(FILE_BYTES_MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}
