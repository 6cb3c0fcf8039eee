//! `skein logs`.

use crate::out::{Out, note};
use anyhow::{Result, ensure};
use host::Home;
use host::log::{self, CappedFile, FILE_BYTES_MAX};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const ROLES: [&str; 7] = ["supervisor", "session", "renderer", "tools", "summarizer", "gateway", "client"];

/// The roles, and a log for each service there has been.
const LOGS_MAX: usize = 256;

fn names(home: &Home) -> Vec<String> {
    let entries = fs::read_dir(home.logs()).into_iter().flatten().flatten().take(LOGS_MAX);
    let mut names: Vec<_> =
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".log")?.to_owned())).collect();
    names.sort();
    names
}

fn read_from(path: &Path, offset: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(FILE_BYTES_MAX).read_to_end(&mut bytes))
    });
    bytes
}

pub(crate) fn print(home: &Home, wanted: Option<&str>, count: usize, follow: bool) -> Result<()> {
    // `renderer:1` shares the log of its role, and `llama` is short for `service:llama`.
    let is_wanted = |name: &str| {
        wanted
            .is_none_or(|w| w == name || w.split(':').next() == Some(name) || name.strip_prefix("service:") == Some(w))
    };
    let mut known = names(home);
    if !known.iter().any(|name| is_wanted(name)) {
        known.retain(|name| !ROLES.contains(&name.as_str()));
        known.extend(ROLES.map(String::from));
        ensure!(
            ROLES.into_iter().any(is_wanted),
            "there is no log named {:?}; try one of {}",
            wanted.unwrap_or_default(),
            known.join(", ")
        );
        note("nothing has been logged yet");
    }
    let (mut out, mut offsets, mut is_first_look) = (Out::new(), BTreeMap::<String, u64>::new(), true);
    loop {
        for name in names(home).into_iter().filter(|name| is_wanted(name)) {
            let (path, offset) = (log::path(&home.logs(), &name), offsets.entry(name.clone()).or_default());
            let has_rotated = fs::metadata(&path).is_ok_and(|file| file.len() < *offset);
            let mut bytes = if is_first_look || has_rotated {
                read_from(&CappedFile::older(&path), std::mem::take(offset))
            } else {
                Vec::new()
            };
            let new = read_from(&path, *offset);
            *offset += new.len() as u64;
            bytes.extend(new);
            let text = String::from_utf8_lossy(&bytes);
            let skipped = if is_first_look { text.lines().count().saturating_sub(count) } else { 0 };
            let label = if wanted.is_none() { format!("{name:<10} ") } else { String::new() };
            text.lines().skip(skipped).try_for_each(|line| out.line(format_args!("{label}{line}")))?;
        }
        out.flush()?;
        if !follow || out.is_closed() {
            return Ok(());
        }
        is_first_look = false;
        std::thread::sleep(crate::store::FOLLOW_EVERY);
    }
}
