//! The foreground process's hold on the terminal: its modes, its keys and its signals.

use anyhow::{Context, Result, ensure};
use host::terminal;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use proto::front::TerminalModes;
use std::io::{self, IsTerminal, PipeReader, Write};
use std::os::fd::AsFd;
use std::time::Duration;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

/// As a plain byte, and as terminals that tell all keys apart send it.
const CTRL_C: [&[u8]; 2] = [b"\x03", b"\x1b[99;5u"];

/// A terminal in raw mode. Dropping this hands it back, in a panic too.
pub(crate) struct Taken(pub(crate) TerminalModes);

impl Taken {
    pub(crate) fn take(mouse: bool) -> Result<Self> {
        let taken = Self(terminal::modes(io::stdout())?);
        terminal::take(io::stdout().as_fd(), mouse).context("could not set the terminal up")?;
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        terminal::hand_back(io::stdout().as_fd(), &self.0);
    }
}

pub(crate) fn require_terminal(command: &str, instead: &str) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "`skein {command}` needs a terminal; in a script, use {instead}"
    );
    Ok(())
}

/// The signals that ask a foreground process to go.
pub(crate) struct Farewells([Signal; 4]);

impl Farewells {
    pub(crate) fn listen() -> io::Result<Self> {
        let [a, b, c, d] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()].map(signal);
        Ok(Self([a?, b?, c?, d?]))
    }

    pub(crate) async fn next(&mut self) {
        let [a, b, c, d] = &mut self.0;
        tokio::select! { _ = a.recv() => {} _ = b.recv() => {} _ = c.recv() => {} _ = d.recv() => {} }
    }

    /// Any but a hang-up, which says only that the terminal has gone.
    pub(crate) async fn deliberate(&mut self) {
        let [a, b, _, d] = &mut self.0;
        tokio::select! { _ = a.recv() => {} _ = b.recv() => {} _ = d.recv() => {} }
    }
}

fn is_readable(descriptor: impl AsFd, wait: PollTimeout) -> bool {
    poll(&mut [PollFd::new(descriptor.as_fd(), PollFlags::POLLIN)], wait) != Ok(0)
}

/// Whether something takes what is in the pipe, in about the time that a restart needs.
fn is_read(pipe: &PipeReader) -> bool {
    (0..200).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        !is_readable(pipe, PollTimeout::ZERO)
    })
}

/// Whoever holds this has the keys: none is forwarded meanwhile.
pub(crate) static KEYS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// Copies keys into a pipe. The receiver changes when the terminal has gone, or a Ctrl+C finds no renderer to take it.
pub(crate) fn forward_keys() -> io::Result<(PipeReader, watch::Receiver<()>)> {
    let ((reader, mut writer), (alive, gone)) = (io::pipe()?, watch::channel(()));
    let unread = reader.try_clone()?;
    let copy = move || {
        let (_alive, mut buffer) = (alive, [0; 4096]);
        loop {
            is_readable(io::stdin(), PollTimeout::NONE);
            let turn = KEYS.blocking_lock();
            let read = is_readable(io::stdin(), PollTimeout::ZERO).then(|| nix::unistd::read(io::stdin(), &mut buffer));
            drop(turn);
            match read.unwrap_or(Err(nix::Error::EINTR)) {
                Ok(bytes @ 1..) if writer.write_all(&buffer[..bytes]).is_ok() => {
                    if CTRL_C.contains(&&buffer[..bytes]) && !is_read(&unread) {
                        return;
                    }
                }
                Err(nix::Error::EINTR | nix::Error::EAGAIN) => {}
                _ => return,
            }
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(copy)?;
    Ok((reader, gone))
}
