//! Copying keys from the terminal into a pipe, where they wait for whoever reads them.

use host::ready;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::time::Duration;
use tokio::sync::{Mutex, watch};

/// Whoever holds this has the keys: none is forwarded meanwhile.
pub(crate) static KEYS: Mutex<()> = Mutex::const_new(());

/// Copies keys into a pipe. The receiver changes when the terminal has gone, or a Ctrl+C finds no renderer to take it.
pub(crate) fn forward_keys() -> io::Result<(PipeReader, watch::Receiver<()>)> {
    let (reader, writer) = io::pipe()?;
    let (alive, gone) = watch::channel(());
    let unread = reader.try_clone()?;
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let _alive = alive;
        copy_keys(writer, &unread);
    })?;
    Ok((reader, gone))
}

fn copy_keys(mut pipe: PipeWriter, unread: &PipeReader) {
    let mut buffer = [0; 4096];
    loop {
        let keys = match read_keys(&mut buffer) {
            Ok(count @ 1..) => &buffer[..count],
            Err(nix::Error::EINTR | nix::Error::EAGAIN) => continue,
            Ok(0) | Err(_) => return,
        };
        if pipe.write_all(keys).is_err() || (renderer::is_ctrl_c(keys) && !is_emptied_soon(unread)) {
            return;
        }
    }
}

/// This waits without the lock, and looks again once it has it, since its holder may have taken the keys.
fn read_keys(buffer: &mut [u8]) -> nix::Result<usize> {
    ready::to_read(io::stdin(), None);
    let _turn = KEYS.blocking_lock();
    if !ready::to_read(io::stdin(), Some(Duration::ZERO)) {
        return Err(nix::Error::EAGAIN);
    }
    nix::unistd::read(io::stdin(), buffer)
}

/// Whether something takes what is in the pipe within a second, which is about the time that a restart needs.
fn is_emptied_soon(pipe: &PipeReader) -> bool {
    for _ in 0..200 {
        std::thread::sleep(Duration::from_millis(5));
        if !ready::to_read(pipe, Some(Duration::ZERO)) {
            return true;
        }
    }
    false
}
