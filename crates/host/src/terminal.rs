//! Taking a terminal over and handing it back.

use nix::sys::termios::{self, InputFlags, LocalFlags, OutputFlags, SetArg, Termios};
use proto::front::TerminalModes;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

/// The alternate screen, bracketed paste, reports of focus, and keys that can be told apart, such as shift+enter. Those
/// are asked for in xterm's way, which tmux shares, and in kitty's, with the key that a US layout has in the same place.
const ENTER: &str = "\x1b[?1049h\x1b[?2004h\x1b[?1004h\x1b[>4;1m\x1b[0m\x1b[>5u";

/// The mouse's buttons and wheel, and its moves while a button is down.
const MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";

/// The terminal keeps its title on a stack. One that has no stack is left with an empty title, which means its own.
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b]2;\x1b\\\x1b[23;2t";

/// A frame that was cut short may have left a link open.
const END_LINK: &str = "\x1b]8;;\x1b\\";

/// Undoes [`ENTER`] and whatever a frame cut short may have left. It begins by cancelling any unfinished sequence.
const LEAVE: &str = "\x18\x1b[?2026l\x1b[<u\x1b[>4m\x1b[?1004l\x1b[?1006l\x1b[?1002l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?7h\x1b[?1049l\x1b[?25h";

/// A terminal that takes no output for this long is left as it is, rather than waited for.
const WRITE_TIME: Duration = Duration::from_secs(1);

#[allow(clippy::useless_conversion, reason = "the flags are 32 bits wide on Linux and 64 on macOS")]
fn describe(modes: &Termios) -> TerminalModes {
    TerminalModes {
        input: modes.input_flags.bits().into(),
        output: modes.output_flags.bits().into(),
        local: modes.local_flags.bits().into(),
        characters: modes.control_chars.to_vec(),
    }
}

fn set(modes: &mut Termios, to: &TerminalModes) {
    modes.input_flags = InputFlags::from_bits_retain(to.input as _);
    modes.output_flags = OutputFlags::from_bits_retain(to.output as _);
    modes.local_flags = LocalFlags::from_bits_retain(to.local as _);
    for (slot, character) in modes.control_chars.iter_mut().zip(&to.characters) {
        *slot = *character;
    }
}

fn write_if_able(terminal: BorrowedFd<'_>, text: &str) {
    if crate::ready::to_write(terminal, WRITE_TIME) {
        let _ = nix::unistd::write(terminal, text.as_bytes());
    }
}

pub fn modes(terminal: impl AsFd) -> io::Result<TerminalModes> {
    Ok(describe(&termios::tcgetattr(terminal)?))
}

/// Raw mode and [`ENTER`].
pub fn take(terminal: BorrowedFd<'_>, mouse: bool) -> io::Result<()> {
    let mut modes = termios::tcgetattr(terminal)?;
    let control = modes.control_flags;
    termios::cfmakeraw(&mut modes);
    modes.control_flags = control;
    termios::tcsetattr(terminal, SetArg::TCSANOW, &modes)?;
    write_if_able(terminal, &[SAVE_TITLE, ENTER, if mouse { MOUSE } else { "" }].concat());
    Ok(())
}

/// Undoes [`take`]. Modes that a shell has set since are left alone: it is already reading with them.
pub fn hand_back(terminal: BorrowedFd<'_>, before: &TerminalModes) {
    // This may be called twice for one taking, and a title must be restored only once.
    let mut title = "";
    if let Ok(mut modes) = termios::tcgetattr(terminal)
        && !modes.output_flags.contains(OutputFlags::OPOST)
    {
        set(&mut modes, before);
        let _ = termios::tcsetattr(terminal, SetArg::TCSANOW, &modes);
        title = RESTORE_TITLE;
    }
    write_if_able(terminal, &[LEAVE, END_LINK, title].concat());
}

/// Columns and rows; 80 by 24 if the terminal does not say.
pub fn size(terminal: impl AsFd) -> (u16, u16) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ fills a `winsize`.
    unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    if size.ws_col == 0 || size.ws_row == 0 { (80, 24) } else { (size.ws_col, size.ws_row) }
}

/// Turns echo off on standard input until the result is dropped. Ctrl+C ends the line, so that echo is always restored.
pub fn hide_typing() -> io::Result<impl Drop> {
    struct Hidden(Termios);
    impl Drop for Hidden {
        fn drop(&mut self) {
            let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0);
        }
    }
    let before = termios::tcgetattr(io::stdin())?;
    let mut hidden = before.clone();
    hidden.local_flags = (hidden.local_flags - LocalFlags::ECHO - LocalFlags::ISIG) | LocalFlags::ECHONL;
    hidden.control_chars[libc::VEOL] = hidden.control_chars[libc::VINTR];
    termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &hidden)?;
    Ok(Hidden(before))
}

pub fn resize(terminal: impl AsFd, columns: u16, rows: u16) {
    let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCSWINSZ reads a `winsize`.
    unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &size) };
}

/// For a session's leader whose stdin is a new terminal: takes control of it, and has `command` start in its foreground.
pub fn put_in_foreground(command: &mut std::process::Command) {
    let take = || {
        // SAFETY: each of these is async-signal-safe, and takes only numbers.
        unsafe {
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::tcsetpgrp(0, libc::getpid());
            libc::signal(libc::SIGTTOU, libc::SIG_DFL);
        }
        Ok(())
    };
    // SAFETY: TIOCSCTTY takes a number, and `take` may run between a fork and an exec.
    unsafe {
        libc::ioctl(0, libc::TIOCSCTTY as _, 0);
        std::os::unix::process::CommandExt::pre_exec(command, take);
    }
}
