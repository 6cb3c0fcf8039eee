//! What a watcher that was started ahead of time is told over its link, in place of what it would have started with.
//!
//! Invariant: an order that has not arrived whole starts nothing.

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg, setsockopt, sockopt};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

/// An order is written without waiting, so it must fit a socket's buffer. No system refuses arguments that are this short.
const ORDER_BYTES_MAX: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) arguments: Vec<OsString>,
    pub(super) env: Vec<(OsString, OsString)>,
}

impl Order {
    /// `None` if it is too long, or has a zero byte, which no program can be given.
    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        let variables = self.env.iter().flat_map(|(name, value)| [name, value]);
        if self.arguments.iter().chain(variables).any(|word| word.as_encoded_bytes().contains(&0)) {
            return None;
        }
        postcard::to_extend(self, Vec::new()).ok().filter(|body| body.len() <= ORDER_BYTES_MAX)
    }

    /// Leaves an encoded order and the program's standard streams for [`Self::receive`] to find at `theirs`.
    pub(super) fn send(body: &[u8], streams: &[OwnedFd; 3], ours: &UnixStream, theirs: &UnixStream) -> io::Result<()> {
        // The buffers of macOS hold only 8 KB unless they are told otherwise.
        let room = 2 * ORDER_BYTES_MAX;
        setsockopt(ours, sockopt::SndBuf, &room)?;
        setsockopt(theirs, sockopt::RcvBuf, &room)?;

        let length = (body.len() as u32).to_le_bytes();
        let descriptors = streams.each_ref().map(AsRawFd::as_raw_fd);
        let rights = [ControlMessage::ScmRights(&descriptors)];
        let pieces = [IoSlice::new(&length), IoSlice::new(body)];
        let sent = sendmsg::<()>(ours.as_raw_fd(), &pieces, &rights, MsgFlags::empty(), None)?;
        if sent == length.len() + body.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }

    /// Waits for the order, and makes its streams this process's own. `None` if the owner hangs up without one.
    pub(super) fn receive(mut link: &UnixStream) -> io::Result<Option<Self>> {
        let mut length = [0; 4];
        let mut space = nix::cmsg_space!([RawFd; 3]);
        let mut pieces = [IoSliceMut::new(&mut length)];
        let mut streams = Vec::new();
        for message in recvmsg::<()>(link.as_raw_fd(), &mut pieces, Some(&mut space), MsgFlags::empty())?.cmsgs()? {
            if let ControlMessageOwned::ScmRights(received) = message {
                // SAFETY: the kernel has just opened these for us.
                streams.extend(received.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        let [input, output, errors] = &streams[..] else { return Ok(None) };
        let mut body = vec![0; ORDER_BYTES_MAX.min(u32::from_le_bytes(length) as usize)];
        link.read_exact(&mut body)?;
        dup2_stdin(input)?;
        dup2_stdout(output)?;
        dup2_stderr(errors)?;
        postcard::from_bytes(&body).map(Some).map_err(io::Error::other)
    }
}
