//! A connection between two of skein's processes, and the handshake that opens it.
//!
//! Each side first sends 16 bytes whose layout never changes: `SKEIN\r\n\0`, the protocol (4 bytes, little-endian),
//! the lane (1), whether the listener is too busy (1), and 2 zeroes.

use crate::wire::{Codec, Inbound, Outbound, WireError};
use interprocess::local_socket::tokio::{Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ToFsName};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::{Serialize, de::DeserializeOwned};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

const MAGIC: &[u8; 8] = b"SKEIN\r\n\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// JSON, and open to any version.
    Admin = 0,
    Data = 1,
    /// For probes and cancels, which never wait behind data.
    Control = 2,
}

struct Hello {
    protocol: u32,
    lane: Lane,
    busy: bool,
}

impl Hello {
    fn ours(lane: Lane) -> Self {
        Self { protocol: host::process::build().protocol, lane, busy: false }
    }

    async fn write(&self, socket: &mut UnixStream) -> io::Result<()> {
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(MAGIC);
        bytes[8..12].copy_from_slice(&self.protocol.to_le_bytes());
        bytes[12] = self.lane as u8;
        bytes[13] = self.busy.into();
        socket.write_all(&bytes).await
    }

    async fn read(socket: &mut UnixStream) -> Result<Self, WireError> {
        let mut bytes = [0; 16];
        socket.read_exact(&mut bytes).await?;
        let lane = [Lane::Admin, Lane::Data, Lane::Control].into_iter().find(|lane| *lane as u8 == bytes[12]);
        let Some(lane) = lane.filter(|_| bytes.starts_with(MAGIC)) else {
            return Err(WireError::Garbled("no handshake".into()));
        };
        let protocol = u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]);
        Ok(Self { protocol, lane, busy: bytes[13] != 0 })
    }

    fn check(&self) -> Result<(), WireError> {
        if self.busy {
            return Err(WireError::Busy);
        }
        if self.lane != Lane::Admin && self.protocol != host::process::build().protocol {
            return Err(WireError::Version(self.protocol));
        }
        Ok(())
    }
}

/// Which lanes a listener has room for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Room {
    AllLanes,
    /// Only the control and admin lanes get in.
    NoData,
}

pub struct Connection {
    socket: UnixStream,
    lane: Lane,
}

/// The socket, if the process at its other end is this user's.
pub(crate) fn from_same_user(stream: Stream) -> io::Result<UnixStream> {
    let Stream::UdSocket(stream) = stream;
    let socket = UnixStream::from(stream);
    if socket.peer_cred()?.uid() == nix::unistd::geteuid().as_raw() {
        Ok(socket)
    } else {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, "the other end of the socket belongs to another user"))
    }
}

impl Connection {
    pub async fn connect(path: &Path, lane: Lane) -> Result<Self, WireError> {
        let stream = Stream::connect(path.to_fs_name::<GenericFilePath>()?).await?;
        Self::greet(from_same_user(stream)?, lane).await
    }

    /// One end of a socket pair between a parent and its child. Both ends call this.
    pub async fn link(socket: std::os::unix::net::UnixStream) -> Result<Self, WireError> {
        socket.set_nonblocking(true)?;
        Self::greet(UnixStream::from_std(socket)?, Lane::Control).await
    }

    async fn greet(mut socket: UnixStream, lane: Lane) -> Result<Self, WireError> {
        Hello::ours(lane).write(&mut socket).await?;
        Hello::read(&mut socket).await?.check()?;
        Ok(Self { socket, lane })
    }

    /// The listener's side of the handshake.
    pub(crate) async fn answer(mut socket: UnixStream, room: Room) -> Result<Self, WireError> {
        let theirs = Hello::read(&mut socket).await?;
        let busy = room == Room::NoData && theirs.lane == Lane::Data;
        Hello { busy, ..Hello::ours(theirs.lane) }.write(&mut socket).await?;
        Hello { busy, ..theirs }.check()?;
        Ok(Self { socket, lane: theirs.lane })
    }

    pub fn lane(&self) -> Lane {
        self.lane
    }

    /// The peer's process id, as the kernel reports it.
    pub fn peer_pid(&self) -> Option<u32> {
        self.socket.peer_cred().ok()?.pid()?.try_into().ok()
    }

    pub fn split<In: DeserializeOwned, Out: Serialize>(self) -> (Inbound<In>, Outbound<Out>) {
        let codec = if self.lane == Lane::Admin { Codec::Json } else { Codec::Bincode };
        let (reader, writer) = self.socket.into_split();
        (Inbound::new(reader, codec), Outbound::new(writer, codec))
    }

    /// Passes two descriptors. This comes before any frame, since a buffered read would drop them.
    pub async fn send_descriptors(&self, descriptors: [BorrowedFd<'_>; 2]) -> Result<(), WireError> {
        let raw = descriptors.map(|fd| fd.as_raw_fd());
        let send = || {
            let rights = [ControlMessage::ScmRights(&raw)];
            Ok(sendmsg::<()>(self.socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?)
        };
        self.socket.async_io(Interest::WRITABLE, send).await?;
        Ok(())
    }

    pub async fn receive_descriptors(&self) -> Result<[OwnedFd; 2], WireError> {
        let receive = || {
            let mut byte = [0];
            let mut space = nix::cmsg_space!([RawFd; 2]);
            let mut data = [IoSliceMut::new(&mut byte)];
            let message = recvmsg::<()>(self.socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty())?;
            if message.bytes == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut received = Vec::new();
            for control in message.cmsgs()? {
                if let ControlMessageOwned::ScmRights(raw) = control {
                    // SAFETY: the kernel has just made these for this process, and nothing else owns them.
                    received.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
                }
            }
            // macOS cannot set this as it receives. No fork comes between, since this thread does the spawning.
            for fd in &received {
                fcntl(fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
            }
            Ok(received)
        };
        let received = self.socket.async_io(Interest::READABLE, receive).await?;
        received.try_into().map_err(|_| WireError::Garbled("no terminal was passed".into()))
    }
}
