//! Frames: a 4-byte little-endian length, then that many bytes. This is the only module that knows bincode.
//!
//! Invariant: no buffer is sized from a length that has not been checked.

use crate::Receiver;
use serde::{Serialize, de::DeserializeOwned};
use std::io;
use std::marker::PhantomData;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

/// Holds the largest prompt or tool call with its environment. Longer text travels as a reference, so a larger frame
/// means a broken peer.
pub const FRAME_BYTES_MAX: usize = 3 << 20;

/// The length that comes before each frame.
const PREFIX_BYTES: usize = size_of::<u32>();

/// Small frames are read and written this much at a time.
const BUFFER_BYTES: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the other process hung up")]
    HungUp,
    #[error("a frame of {0} bytes is over the limit of {FRAME_BYTES_MAX}; send less at once")]
    TooLong(usize),
    #[error("a frame is garbled ({0}); only skein may write to this socket")]
    Garbled(String),
    #[error("the running skein speaks another protocol ({0:08x}); `skein restart` replaces it with this one")]
    Version(u32),
    #[error("the other process has too many connections; close a terminal or wait for a run to end")]
    Busy,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for WireError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) {
            Self::HungUp
        } else {
            Self::Io(error)
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Bincode,
    /// This is for what must be understood across versions.
    Json,
}

fn garbled(error: impl ToString) -> WireError {
    WireError::Garbled(error.to_string())
}

impl Codec {
    /// Appends a whole frame, or nothing.
    fn encode(self, message: &impl Serialize, out: &mut Vec<u8>) -> Result<(), WireError> {
        let start = out.len();
        let body_start = start + PREFIX_BYTES;
        out.resize(body_start, 0);
        match self.encode_body(message, out).and_then(|()| checked(out.len() - body_start)) {
            Ok(length) => {
                out[start..body_start].copy_from_slice(&(length as u32).to_le_bytes());
                Ok(())
            }
            Err(error) => {
                out.truncate(start);
                Err(error)
            }
        }
    }

    fn encode_body(self, message: &impl Serialize, out: &mut Vec<u8>) -> Result<(), WireError> {
        match self {
            Self::Bincode => {
                bincode::serde::encode_into_std_write(message, out, bincode::config::standard()).map_err(garbled)?;
            }
            Self::Json => serde_json::to_writer(out, message).map_err(garbled)?,
        }
        Ok(())
    }

    fn decode<T: DeserializeOwned>(self, body: &[u8]) -> Result<T, WireError> {
        // The limit counts decoded bytes, and without one a bad inner length aborts the process.
        let config = bincode::config::standard().with_limit::<{ 4 * FRAME_BYTES_MAX }>();
        match self {
            Self::Bincode => match bincode::serde::decode_from_slice(body, config).map_err(garbled)? {
                (message, used) if used == body.len() => Ok(message),
                _ => Err(garbled("bytes are left over")),
            },
            Self::Json => serde_json::from_slice(body).map_err(garbled),
        }
    }
}

fn checked(length: usize) -> Result<usize, WireError> {
    if length <= FRAME_BYTES_MAX { Ok(length) } else { Err(WireError::TooLong(length)) }
}

/// The reading half of a connection. It reads only when asked, so a receiver with no room slows the sender.
pub struct Inbound<T> {
    socket: OwnedReadHalf,
    codec: Codec,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` begins.
    start: usize,
    message: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Inbound<T> {
    pub(crate) fn new(socket: OwnedReadHalf, codec: Codec) -> Self {
        Self { socket, codec, buffer: Vec::new(), start: 0, message: PhantomData }
    }

    /// The same connection, for a conversation that goes on in another type.
    pub fn retype<U>(self) -> Inbound<U> {
        Inbound { socket: self.socket, codec: self.codec, buffer: self.buffer, start: self.start, message: PhantomData }
    }

    /// Safe to cancel.
    pub async fn recv(&mut self) -> Result<T, WireError> {
        loop {
            let unread = &self.buffer[self.start..];
            let wanted = match unread.split_first_chunk() {
                Some((prefix, rest)) => {
                    let length = checked(u32::from_le_bytes(*prefix) as usize)?;
                    if let Some(body) = rest.get(..length) {
                        self.start += PREFIX_BYTES + length;
                        let message = self.codec.decode(body);
                        // The next frame may be long in coming, and this one may have been megabytes.
                        if self.start == self.buffer.len() {
                            self.buffer = Vec::new();
                            self.start = 0;
                        }
                        return message;
                    }
                    PREFIX_BYTES + length
                }
                None => PREFIX_BYTES,
            };
            self.buffer.drain(..self.start);
            self.start = 0;
            // A connection that is only waiting holds no buffer.
            self.socket.readable().await?;
            let capacity = wanted.max(BUFFER_BYTES);
            self.buffer.shrink_to(capacity);
            self.buffer.reserve_exact(capacity - self.buffer.len());
            if self.socket.read_buf(&mut self.buffer).await? == 0 {
                return Err(WireError::HungUp);
            }
        }
    }
}

/// The writing half of a connection.
pub struct Outbound<T> {
    socket: OwnedWriteHalf,
    codec: Codec,
    message: PhantomData<fn(T)>,
}

impl<T: Serialize> Outbound<T> {
    pub(crate) fn new(socket: OwnedWriteHalf, codec: Codec) -> Self {
        Self { socket, codec, message: PhantomData }
    }

    pub fn retype<U>(self) -> Outbound<U> {
        Outbound { socket: self.socket, codec: self.codec, message: PhantomData }
    }

    pub async fn send(&mut self, message: T) -> Result<(), WireError> {
        let mut frame = Vec::new();
        self.codec.encode(&message, &mut frame)?;
        drop(message);
        Ok(self.socket.write_all(&frame).await?)
    }

    /// Writes what comes through `queue` until it ends, several frames at once where several wait.
    pub async fn drain(mut self, mut queue: Receiver<T>) -> Result<(), WireError> {
        while let Some(first) = queue.recv().await {
            let mut frames = Vec::new();
            let mut next = Some(first);
            while let Some(message) = next {
                self.codec.encode(&message, &mut frames)?;
                next = if frames.len() < BUFFER_BYTES { queue.try_recv() } else { None };
            }
            self.socket.write_all(&frames).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tokio::net::UnixStream;

    async fn read_all(bytes: Vec<u8>, piece: usize) -> (Vec<String>, WireError) {
        let (mut writer, reader) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            for piece in bytes.chunks(piece) {
                let _ = writer.write_all(piece).await;
                tokio::task::yield_now().await;
            }
        });
        let (reader, _writer) = reader.into_split();
        let mut inbound = Inbound::new(reader, Codec::Bincode);
        let mut read = Vec::new();
        loop {
            match inbound.recv().await {
                Ok(text) => read.push(text),
                Err(error) => return (read, error),
            }
        }
    }

    #[tokio::test]
    async fn frames_survive_any_split_and_any_separator() {
        let texts = ["", "a\u{2028}b\u{2029}c\u{85}\n", &"你".repeat(4000), "z"];
        let mut bytes = Vec::new();
        for text in texts {
            Codec::Bincode.encode(&text, &mut bytes).unwrap();
        }
        for piece in [1, 7, 100_000] {
            let (read, end) = read_all(bytes.clone(), piece).await;
            assert_eq!(read, texts);
            assert!(matches!(end, WireError::HungUp));
        }
    }

    #[tokio::test]
    async fn a_broken_peer_is_told_from_one_that_hung_up() {
        assert!(matches!(read_all(vec![0xff; 4], 4).await.1, WireError::TooLong(0xffff_ffff)));
        let string_of_an_exabyte = vec![9, 0, 0, 0, 253, 0, 0, 0, 0, 0, 0, 0, 16];
        assert!(matches!(read_all(string_of_an_exabyte, 64).await.1, WireError::Garbled(_)));
    }

    #[test]
    fn a_message_over_the_limit_is_not_sent_in_part() {
        let mut out = vec![7];
        assert!(matches!(Codec::Bincode.encode(&"x".repeat(FRAME_BYTES_MAX), &mut out), Err(WireError::TooLong(_))));
        assert_eq!(out, [7]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn noise_is_refused_or_is_a_message_that_round_trips(body in prop::collection::vec(any::<u8>(), 0..24), tag in 0..10u8) {
            if let Ok(message) = Codec::Bincode.decode::<proto::client::FromSession>(&[&[tag][..], &body].concat()) {
                let mut frame = Vec::new();
                Codec::Bincode.encode(&message, &mut frame).unwrap();
                let again: proto::client::FromSession = Codec::Bincode.decode(&frame[4..]).unwrap();
                prop_assert_eq!(format!("{message:?}"), format!("{again:?}"));
            }
        }
    }
}
