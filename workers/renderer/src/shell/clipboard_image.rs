//! Taking an image from the clipboard, with the machine's own program. It goes to a file, and is never held whole.

use super::attaching::{self, IMAGE_BYTES_MAX};
use crate::app::dropped::Image;
use host::Home;
use proto::Grant;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;
use tree::watched::{self, CollectError, Containment, ExecSpec, Streams, Watched};

/// A program that waits for a display which has gone is given up on.
const LISTING_TIME: Duration = Duration::from_secs(2);
const READING_TIME: Duration = Duration::from_secs(4);

/// A clipboard offers a few dozen types at most.
const LISTING_BYTES_MAX: u64 = 64 << 10;

/// Those that models take, the most faithful first.
const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];

const NO_IMAGE: &str = "The clipboard has no image. Paste text with your terminal's own key.";

enum Failure {
    NoProgram,
    NoImage,
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<CollectError> for Failure {
    fn from(error: CollectError) -> Self {
        match error {
            // This is how each of the programs says that there is nothing.
            CollectError::Failed(_) => Self::NoImage,
            CollectError::TooLong => Self::Other(format!("it is over {}", domain::text::size(IMAGE_BYTES_MAX))),
            error => Self::Other(error.to_string()),
        }
    }
}

/// The error is a sentence for the user. This blocks.
pub(super) fn keep(home: &Home, grant: &Grant) -> Result<Image, String> {
    let cannot = |why: String| format!("The clipboard's image cannot be attached: {why}.");
    let (path, file) = attaching::new_file(home).map_err(|error| cannot(error.to_string()))?;
    let why = match read_into(&file, grant).and_then(|()| Ok(attaching::check_image(&path)?)) {
        Ok(()) => return Ok(Image { path: path.display().to_string(), name: "clipboard".into() }),
        Err(Failure::NoImage) => NO_IMAGE.into(),
        Err(Failure::Other(why)) => cannot(why),
        Err(Failure::NoProgram) if is_remote(grant) => {
            "Your clipboard cannot be read over SSH. Copy the image to this machine, and name it with @.".into()
        }
        Err(Failure::NoProgram) => {
            "No program can read the clipboard here. Install wl-clipboard for Wayland or xclip for X11, or drop the file."
                .into()
        }
    };
    let _ = std::fs::remove_file(path);
    Err(why)
}

fn is_remote(grant: &Grant) -> bool {
    grant.variable("SSH_CONNECTION").is_some() || grant.variable("SSH_TTY").is_some()
}

/// The first program that is installed decides. Over SSH only a forwarded X display has the user's clipboard.
fn read_into(file: &File, grant: &Grant) -> Result<(), Failure> {
    let mut outcome = if is_remote(grant) { Err(Failure::NoProgram) } else { from_macos(file, grant) };
    if matches!(outcome, Err(Failure::NoProgram)) && grant.variable("WAYLAND_DISPLAY").is_some() && !is_remote(grant) {
        outcome = by_type(&["wl-paste", "--list-types"], &["wl-paste", "--no-newline", "--type"], file, grant);
    }
    if matches!(outcome, Err(Failure::NoProgram)) && grant.variable("DISPLAY").is_some() {
        let read = ["xclip", "-selection", "clipboard", "-o", "-t"];
        outcome = by_type(&[&read[..], &["TARGETS"]].concat(), &read, file, grant);
    }
    outcome
}

fn start(words: &[&str], grant: &Grant) -> Result<Watched, Failure> {
    let spec = ExecSpec {
        words: words.iter().map(Into::into).collect(),
        directory: "/".as_ref(),
        env: grant.loan.env.clone(),
        streams: Streams::Output,
        containment: Containment::Direct,
    };
    watched::spawn(&spec).map_err(|error| match error.kind() {
        // The second comes of a folder in PATH that may not be read.
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => Failure::NoProgram,
        _ => Failure::Other(format!("{} could not be run: {error}", words[0])),
    })
}

/// `list` prints the types that are offered, and `read` prints the content in the type that follows it.
fn by_type(list: &[&str], read: &[&str], file: &File, grant: &Grant) -> Result<(), Failure> {
    let offered = start(list, grant)?.collect(LISTING_BYTES_MAX, LISTING_TIME)?;
    let offered = String::from_utf8_lossy(&offered);
    let best = TYPES.into_iter().find(|wanted| offered.lines().any(|line| line == *wanted)).ok_or(Failure::NoImage)?;
    Ok(start(&[read, &[best]].concat(), grant)?.copy_output(file, IMAGE_BYTES_MAX, READING_TIME)?)
}

fn from_macos(file: &File, grant: &Grant) -> Result<(), Failure> {
    let program = start(&["osascript", "-e", "the clipboard as «class PNGf»"], grant)?;
    let mut decoder = AppleData { sink: BufWriter::new(file), has_begun: false, high: None };
    program.copy_output(&mut decoder, 2 * IMAGE_BYTES_MAX, READING_TIME)?;
    Ok(decoder.flush()?)
}

/// Decodes what AppleScript prints for data, which is `«data PNGf89504E47…»`.
struct AppleData<W> {
    sink: W,
    /// The `f` that ends the name of the type has been read.
    has_begun: bool,
    /// The first digit of a byte whose second is yet to come.
    high: Option<u8>,
}

impl<W: Write> Write for AppleData<W> {
    fn write(&mut self, printed: &[u8]) -> io::Result<usize> {
        for &byte in printed {
            if !self.has_begun {
                self.has_begun = byte == b'f';
            } else if let Some(digit) = char::from(byte).to_digit(16) {
                match self.high.take() {
                    Some(high) => self.sink.write_all(&[(high << 4) | digit as u8])?,
                    None => self.high = Some(digit as u8),
                }
            }
        }
        Ok(printed.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
