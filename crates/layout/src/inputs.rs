//! Reads the object files and archives that a linker's arguments name.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub(crate) struct InputFile {
    /// Without its directory.
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn read(arguments: &[String]) -> Result<Vec<InputFile>> {
    let arguments = &expand(arguments)?;
    let is_input = |argument: &&String| [".o", ".rlib", ".a"].iter().any(|ending| argument.ends_with(ending));
    let mut paths: Vec<_> = arguments.iter().filter(is_input).map(PathBuf::from).collect();
    if arguments.iter().any(|argument| argument == "-static") {
        paths.extend(["libc.a", "libgcc_eh.a"].into_iter().filter_map(|name| find_library(arguments, name)));
    }
    paths.iter().map(|path| read_file(path)).collect()
}

/// When a command is too long, GCC puts arguments in a file and passes `@FILE`. It has one to a line.
fn expand(arguments: &[String]) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let Some(path) = argument.strip_prefix('@') else {
            expanded.push(argument.clone());
            continue;
        };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        expanded.extend(text.lines().map(unescape));
    }
    Ok(expanded)
}

/// A backslash stands before each space, quote and backslash.
fn unescape(line: &str) -> String {
    let pieces: Vec<_> = line.split(r"\\").map(|piece| piece.replace('\\', "")).collect();
    pieces.join(r"\")
}

fn find_library(arguments: &[String], name: &str) -> Option<PathBuf> {
    let directories = arguments.iter().filter_map(|argument| argument.strip_prefix("-L"));
    directories.map(|directory| Path::new(directory).join(name)).find(|path| path.is_file())
}

fn read_file(path: &Path) -> Result<InputFile> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(InputFile { name, bytes })
}
