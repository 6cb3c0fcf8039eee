//! Frames, over a pair of sockets. The input's first byte picks the type of the messages, and the rest is what is sent.

use mailbox::Connection;
use proto::{admin, client, front, history, link, relay, tools};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use tokio::runtime::{Builder, Runtime};

/// Nothing reads while a piece is written, so a piece must fit a socket's buffer. On macOS that is 8 KB.
const INPUT_BYTES_MAX: usize = 4 << 10;

const CHECKS: [fn(&[u8]); 16] = [
    binary::<client::ToSession>,
    binary::<client::FromSession>,
    binary::<tools::ToTools>,
    binary::<tools::FromTools>,
    binary::<tools::ToolControl>,
    binary::<relay::ToRelay>,
    binary::<relay::FromRelay>,
    binary::<link::Welcome>,
    binary::<link::ToWorker>,
    binary::<link::FromWorker>,
    binary::<front::ToFront>,
    binary::<front::FromFront>,
    binary::<history::Sweep>,
    binary::<history::FromSummarizer>,
    json::<admin::Request>,
    json::<admin::Reply>,
];

thread_local! {
    static RUNTIME: Runtime = Builder::new_current_thread().enable_io().build().unwrap();
}

trait Message: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Message for T {}

pub(crate) fn check(input: &[u8]) {
    if let [kind, bytes @ ..] = input
        && bytes.len() <= INPUT_BYTES_MAX
    {
        CHECKS[usize::from(*kind) % CHECKS.len()](bytes);
    }
}

fn binary<T: Message>(bytes: &[u8]) {
    // A fuzzer seldom gets a length right, so the bytes are sent as one frame's body, and then as they are.
    let stream = [&(bytes.len() as u32).to_le_bytes(), bytes, bytes].concat();
    RUNTIME.with(|runtime| {
        runtime.block_on(async {
            let (messages, end) = receive::<T>(&stream, stream.len()).await;
            let piece_length = crate::piece_length(bytes) + bytes.len() / 4;
            let (again, end_again) = receive::<T>(&stream, piece_length).await;
            assert_eq!((shown(&messages), end), (shown(&again), end_again), "the cuts matter");
            for message in messages {
                let sent = shown(&message);
                assert_eq!(shown(&pass_on(message).await), sent, "a message does not read back");
            }
        })
    });
}

/// The two ends of a connection, and a way to write anything to the second.
async fn connect() -> (Connection, Connection, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    let raw = near.try_clone().unwrap();
    let (near, far) = tokio::join!(Connection::link(near), Connection::link(far));
    (near.unwrap(), far.unwrap(), raw)
}

/// The messages in a stream, and the error that ends it.
async fn receive<T: Message>(stream: &[u8], piece_length: usize) -> (Vec<T>, String) {
    let (_near, far, mut raw) = connect().await;
    let (mut inbound, _outbound) = far.split::<T, ()>();
    let write = async {
        for piece in stream.chunks(piece_length) {
            raw.write_all(piece).unwrap();
            tokio::task::yield_now().await;
        }
        raw.shutdown(Shutdown::Write).unwrap();
    };
    let read = async {
        let mut messages = Vec::new();
        loop {
            match inbound.recv().await {
                Ok(message) => messages.push(message),
                Err(error) => return (messages, error.to_string()),
            }
        }
    };
    tokio::join!(write, read).1
}

async fn pass_on<T: Message>(message: T) -> T {
    let (near, far, _raw) = connect().await;
    let (_, mut outbound) = near.split::<(), T>();
    let (mut inbound, _) = far.split::<T, ()>();
    let (sent, received) = tokio::join!(outbound.send(message), inbound.recv());
    sent.unwrap();
    received.unwrap()
}

/// The admin lane has the same frames, with JSON in them.
fn json<T: Message>(body: &[u8]) {
    let Ok(message) = serde_json::from_slice::<T>(body) else { return };
    let again: T = serde_json::from_str(&shown(&message)).unwrap();
    assert_eq!(shown(&again), shown(&message), "a message does not read back");
}

/// Few messages can be compared, and those with secrets leave them out of `Debug`.
fn shown(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap()
}
