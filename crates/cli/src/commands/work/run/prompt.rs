//! What a run sends: the words that were given, what is piped in, and the files that are attached.

use crate::error::CommandError;
use crate::output::note;
use anyhow::{Context, Result, anyhow, ensure};
use domain::PROMPT_BYTES_MAX;
use nix::poll::{PollFd, PollFlags, poll};
use std::io::{IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

/// A pipe that is silent for this long may never be written to, so the user is told what is being waited for.
const STDIN_SILENCE_MS: u16 = 3000;

/// The session attaches no more to one prompt.
const FILES_MAX: usize = 8;

/// The words that were given, followed by what was piped in.
pub(super) fn join(given: &str, piped: &[u8]) -> Result<String> {
    let piped = String::from_utf8_lossy(piped);
    let mut pieces = vec![given, piped.trim_start_matches('\u{feff}')];
    pieces.retain(|piece| !piece.trim().is_empty());
    let prompt = pieces.join("\n\n");
    ensure!(
        !prompt.is_empty(),
        CommandError::Usage("there is no prompt; give it as an argument, or pipe it in".into())
    );
    ensure!(
        prompt.len() <= PROMPT_BYTES_MAX,
        "the prompt is over {}; put the text in a file, and name the file",
        domain::text::size(PROMPT_BYTES_MAX as u64)
    );
    Ok(prompt)
}

pub(super) fn read_piped() -> Result<Vec<u8>> {
    let stdin = std::io::stdin();
    let mut piped = Vec::new();
    if stdin.is_terminal() {
        return Ok(piped);
    }
    if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], STDIN_SILENCE_MS) == Ok(0) {
        note("waiting for stdin; if nothing is coming, run with --no-stdin or </dev/null");
    }
    stdin.lock().take(PROMPT_BYTES_MAX as u64 + 1).read_to_end(&mut piped).context("could not read stdin")?;
    Ok(piped)
}

/// The real paths of the files of `--file`, each of which can be read and can be named in a prompt.
pub(super) fn find_files(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    ensure!(
        given.len() <= FILES_MAX,
        CommandError::Usage(format!("--file may be given {FILES_MAX} times; name the other files in the prompt"))
    );
    given.iter().map(|path| find_file(path).with_context(|| format!("cannot attach {}", path.display()))).collect()
}

fn find_file(path: &Path) -> Result<PathBuf> {
    tree::directories::check(path)?;
    let metadata = path.metadata()?;
    ensure!(metadata.is_file() || metadata.is_dir(), "it is not a file or a folder; pipe it in instead");
    std::fs::File::open(path)?;
    let real = path.canonicalize()?;
    let name = real.to_str().ok_or_else(|| anyhow!("its path is not UTF-8; rename it, or pipe it in"))?;
    ensure!(!name.contains(['"', '\n']), "its path has a quotation mark or a line break; rename it, or pipe it in");
    Ok(real)
}

/// Names each file as `@` does. `directory` is where the session works.
pub(super) fn attach(prompt: String, files: &[PathBuf], directory: &Path) -> String {
    if files.is_empty() {
        return prompt;
    }
    let mention = |file: &PathBuf| {
        let inside = file.strip_prefix(directory).ok().filter(|inside| !inside.as_os_str().is_empty());
        format!("@\"{}\"", inside.unwrap_or(file).display())
    };
    let mentions = files.iter().map(mention).collect::<Vec<_>>().join(" ");
    // Only a prompt's first mentions count, and none in an embedded text. Otherwise the words lead, to be the title.
    if prompt.contains('@') || domain::embedded::own_words(&prompt) != prompt {
        format!("{mentions}\n\n{prompt}")
    } else {
        format!("{prompt}\n\n{mentions}")
    }
}
