//! Moving a home from one sandbox to another.
//!
//! A home names its project by its full path, and every sandbox has another. So that path is replaced, and the files
//! that are named after it are renamed. Nothing else changes, and none of today's code takes part in it.

use super::json_lines;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use testkit::Sandbox;

const JOURNAL: &str = "home/data/journal.db";

/// Each session's row and messages.
pub(super) fn transcripts(sandbox: &Sandbox) -> Value {
    let mut all = Vec::new();
    for row in sandbox.json(&["sessions"]).as_array().unwrap() {
        let export = sandbox.run(&["export", row["id"].as_str().unwrap(), "--json"]).ok();
        all.push(Value::from([row.clone(), json_lines(&export).into()]));
    }
    all.into()
}

/// The files under `folder`, relative to `root` as `folder` is.
pub(super) fn files_under(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
        let path = folder.join(entry.file_name());
        if entry.path().is_file() {
            files.push(path);
        } else {
            files.extend(files_under(root, &path));
        }
    }
    files
}

pub(super) fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, to).unwrap();
}

/// A file that is not text stays as it is.
pub(super) fn replace_in_text(bytes: Vec<u8>, old_path: &str, new_path: &str) -> Vec<u8> {
    match str::from_utf8(&bytes) {
        Ok(text) => text.replace(old_path, new_path).into_bytes(),
        Err(_) => bytes,
    }
}

pub(super) fn save_journal(sandbox: &Sandbox, record: &Path) {
    crate::database(sandbox).execute("VACUUM INTO ?", [record.join(JOURNAL).to_str()]).unwrap();
}

pub(super) fn restore_journal(sandbox: &Sandbox, record: &Path, old_path: &str, new_path: &str) {
    sandbox.write(JOURNAL, fs::read(record.join(JOURNAL)).unwrap());
    let database = crate::database(sandbox);
    for (table, column) in [("sessions", "directory"), ("sessions", "body"), ("events", "body")] {
        let sql = format!("UPDATE {table} SET {column} = replace({column}, ?1, ?2)");
        database.execute(&sql, [old_path, new_path]).unwrap();
    }
}

/// How the releases name a file after a path or a text: by its 64-bit FNV-1a hash. It is spelt out here so that a
/// change to skein's own hash is noticed, and not followed.
pub(super) fn name_for(text: &str) -> String {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in text.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    }
    format!("{hash:016x}")
}
