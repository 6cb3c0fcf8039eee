//! All that is said about a program before it starts.

use host::Home;
use sandbox::Fence;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

const NOWHERE: &str = "/dev/null";

pub struct ExecSpec<'a> {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    pub directory: &'a Path,
    /// The program's whole environment. Of two values for one name, the later counts.
    pub env: Vec<(OsString, OsString)>,
    pub streams: Streams<'a>,
    pub containment: Containment<'a>,
}

/// What keeps a program from outliving its owner.
#[derive(Clone, Copy)]
pub enum Containment<'a> {
    /// A watcher process ends the program and all its descendants, however the owner goes. It costs about a millisecond of CPU.
    Watcher(&'a Home),
    /// As for `Watcher`, and the program runs in a sandbox that the watcher stays outside of. Its daemons are followed too,
    /// since nothing would otherwise look at what they write.
    Fenced(&'a Home, &'a Fence),
    /// The program is the owner's own child. It is killed when its `Watched` is dropped, and on Linux when the thread
    /// that started it dies; its descendants are left alone. This is for a brief program that skein chose: git, and a
    /// clipboard's, which must leave a process behind to hold the text. Starting it blocks until its directory answers.
    Direct,
}

/// Where a program's standard streams lead. Any that is not named leads to `/dev/null`.
#[derive(Clone, Copy)]
pub enum Streams<'a> {
    /// No stream leads anywhere.
    None,
    /// A pipe leads to stdin.
    Input,
    /// A pipe comes from stdout.
    Output,
    /// This is stdin, and a pipe comes from stdout.
    Filter(BorrowedFd<'a>),
    /// One pipe comes from stdout and stderr together.
    Merged,
    /// As for `Merged`, and another pipe leads to stdin.
    InputAndMerged,
    /// Each of the three has a pipe.
    Separate,
    /// All three are this pseudo-terminal.
    Terminal(BorrowedFd<'a>),
    /// All three are this process's own.
    Inherited,
}

/// The owner's ends.
#[derive(Default)]
pub(super) struct Pipes {
    pub(super) input: Option<PipeWriter>,
    pub(super) output: Option<PipeReader>,
    pub(super) errors: Option<PipeReader>,
}

impl Streams<'_> {
    /// Gives the owner's ends, and the program's stdin, stdout and stderr.
    pub(super) fn open(self) -> io::Result<(Pipes, [OwnedFd; 3])> {
        let mut pipes = Pipes::default();
        let input = match self {
            Self::Input | Self::InputAndMerged | Self::Separate => pipe_to_program(&mut pipes.input)?,
            Self::Filter(input) | Self::Terminal(input) => input.try_clone_to_owned()?,
            Self::Inherited => io::stdin().as_fd().try_clone_to_owned()?,
            Self::None | Self::Output | Self::Merged => File::open(NOWHERE)?.into(),
        };
        let output = match self {
            Self::Output | Self::Filter(_) | Self::Merged | Self::InputAndMerged | Self::Separate => {
                pipe_from_program(&mut pipes.output)?
            }
            Self::Terminal(terminal) => terminal.try_clone_to_owned()?,
            Self::Inherited => io::stdout().as_fd().try_clone_to_owned()?,
            Self::None | Self::Input => File::options().write(true).open(NOWHERE)?.into(),
        };
        let errors = match self {
            Self::Separate => pipe_from_program(&mut pipes.errors)?,
            Self::Merged | Self::InputAndMerged | Self::Terminal(_) => output.try_clone()?,
            Self::Inherited => io::stderr().as_fd().try_clone_to_owned()?,
            Self::None | Self::Input | Self::Output | Self::Filter(_) => {
                File::options().write(true).open(NOWHERE)?.into()
            }
        };
        Ok((pipes, [input, output, errors]))
    }
}

fn pipe_to_program(ours: &mut Option<PipeWriter>) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    *ours = Some(writer);
    Ok(reader.into())
}

fn pipe_from_program(ours: &mut Option<PipeReader>) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    *ours = Some(reader);
    Ok(writer.into())
}
