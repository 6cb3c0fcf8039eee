//! How much one MCP server may send. All servers are read on one thread and into one heap, so one that sends more is
//! ended before what it sent is parsed.

use domain::text::size;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use tokio::sync::watch;

/// A screenshot of a large display fits in a message. It is scaled down before it becomes a result.
pub(super) const MESSAGE_BYTES_MAX: usize = 8 << 20;

/// Parsed, each value of a message takes up to 600 bytes with its name, where a byte of text takes three.
const MESSAGE_VALUES_MAX: usize = 100_000;

/// A server that logs every file of a large project stays within these. Each request of ours restores them.
const MESSAGES: Rate = Rate { burst: 10_000.0, per_second: 500.0 };
const BYTES: Rate = Rate { burst: 32e6, per_second: 1e6 };

/// A server has a ping or two open at a time. Each takes memory until its answer has been written.
const UNANSWERED_MAX: usize = 64;

/// The text follows "was ended, since".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Excess {
    #[error("it flooded its connection with messages")]
    Messages,
    #[error("it flooded its connection or its stderr with output")]
    Bytes,
    #[error("it flooded its connection with pings or other requests")]
    Requests,
    #[error("it sent a message of over {MESSAGE_VALUES_MAX} JSON values")]
    Values,
    #[error("it sent an event of over {}", size(MESSAGE_BYTES_MAX as u64))]
    LongEvent,
}

#[derive(Clone, Copy)]
struct Rate {
    burst: f64,
    per_second: f64,
}

/// What is left of a [`Rate`].
struct Allowance {
    rate: Rate,
    left: f64,
    at: Instant,
}

impl Allowance {
    fn full(rate: Rate) -> Self {
        Self { rate, left: rate.burst, at: Instant::now() }
    }

    /// Returns whether there was that much.
    fn spend(&mut self, amount: usize, now: Instant) -> bool {
        let gained = (now - self.at).as_secs_f64() * self.rate.per_second;
        self.left = self.rate.burst.min(self.left + gained) - amount as f64;
        self.at = now;
        self.left >= 0.0
    }
}

struct Counts {
    messages: Allowance,
    bytes: Allowance,
    unanswered: usize,
}

/// All clones are the meter of one run of one server. Once that has passed a limit, everything here fails.
#[derive(Clone)]
pub(super) struct Meter {
    counts: Arc<Mutex<Counts>>,
    excess: watch::Sender<Option<Excess>>,
}

impl Meter {
    pub(super) fn new() -> Self {
        let counts = Counts { messages: Allowance::full(MESSAGES), bytes: Allowance::full(BYTES), unanswered: 0 };
        Self { counts: Arc::new(Mutex::new(counts)), excess: watch::Sender::default() }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn require(&self, is_within: bool, otherwise: Excess) -> Result<(), Excess> {
        if !is_within && self.excess().is_none() {
            self.excess.send_replace(Some(otherwise));
        }
        match self.excess() {
            Some(excess) => Err(excess),
            None => Ok(()),
        }
    }

    fn excess(&self) -> Option<Excess> {
        *self.excess.borrow()
    }

    /// Returns once the server has passed a limit.
    pub(super) async fn exceeded(&self) -> Excess {
        let mut changes = self.excess.subscribe();
        loop {
            if let Some(excess) = self.excess() {
                return excess;
            }
            // This cannot fail, since `self` keeps the channel open.
            let _ = changes.changed().await;
        }
    }

    pub(super) fn count_bytes(&self, bytes: usize) -> Result<(), Excess> {
        let is_within = self.counts().bytes.spend(bytes, Instant::now());
        self.require(is_within, Excess::Bytes)
    }

    pub(super) fn count_message(&self) -> Result<(), Excess> {
        let is_within = self.counts().messages.spend(1, Instant::now());
        self.require(is_within, Excess::Messages)
    }

    pub(super) fn count_its_request(&self) -> Result<(), Excess> {
        let mut counts = self.counts();
        counts.unanswered += 1;
        self.require(counts.unanswered <= UNANSWERED_MAX, Excess::Requests)
    }

    pub(super) fn count_our_answer(&self) {
        let mut counts = self.counts();
        counts.unanswered = counts.unanswered.saturating_sub(1);
    }

    pub(super) fn count_our_request(&self) {
        let mut counts = self.counts();
        counts.messages = Allowance::full(MESSAGES);
        counts.bytes = Allowance::full(BYTES);
    }
}

/// Where one message of a stream ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    /// It ends with its line, as over stdio.
    Lines,
    /// It ends with an empty line, as server-sent events do.
    Events,
    /// The stream is one message.
    Whole,
}

/// Meters one stream from a server.
pub(super) struct Scanner {
    meter: Meter,
    framing: Framing,
    message: MessageSoFar,
    line: LineSoFar,
}

#[derive(Default)]
struct MessageSoFar {
    bytes: usize,
    values: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum LineSoFar {
    Empty,
    OutsideString,
    InString,
    AfterBackslash,
}

impl Scanner {
    pub(super) fn new(meter: &Meter, framing: Framing) -> Self {
        Self { meter: meter.clone(), framing, message: MessageSoFar::default(), line: LineSoFar::Empty }
    }

    /// If this fails, the bytes must not be parsed.
    pub(super) fn scan(&mut self, bytes: &[u8]) -> Result<(), Excess> {
        self.meter.count_bytes(bytes.len())?;
        for byte in bytes {
            self.message.bytes += 1;
            match byte {
                b'\n' => self.end_line()?,
                b'\r' => {}
                _ => self.step(*byte),
            }
        }
        self.check_message()
    }

    fn step(&mut self, byte: u8) {
        self.line = match (self.line, byte) {
            (LineSoFar::InString, b'\\') => LineSoFar::AfterBackslash,
            (LineSoFar::InString, b'"') => LineSoFar::OutsideString,
            (LineSoFar::InString | LineSoFar::AfterBackslash, _) | (_, b'"') => LineSoFar::InString,
            (_, b'{' | b'[' | b',') => {
                self.message.values += 1;
                LineSoFar::OutsideString
            }
            _ => LineSoFar::OutsideString,
        };
    }

    fn end_line(&mut self) -> Result<(), Excess> {
        let ends_message = match self.framing {
            Framing::Lines => true,
            Framing::Events => self.line == LineSoFar::Empty,
            Framing::Whole => false,
        };
        self.line = LineSoFar::Empty;
        if ends_message {
            self.check_message()?;
            self.message = MessageSoFar::default();
            self.meter.count_message()?;
        }
        Ok(())
    }

    fn check_message(&self) -> Result<(), Excess> {
        self.meter.require(self.message.values <= MESSAGE_VALUES_MAX, Excess::Values)?;
        // A line or a body that is too long is skipped by its reader, and fails only the call that it answers.
        self.meter
            .require(self.framing != Framing::Events || self.message.bytes <= MESSAGE_BYTES_MAX, Excess::LongEvent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn scan(framing: Framing, stream: &str) -> Result<(), Excess> {
        let mut scanner = Scanner::new(&Meter::new(), framing);
        stream.as_bytes().chunks(999).try_for_each(|piece| scanner.scan(piece))
    }

    #[test]
    fn values_are_counted_for_each_message_and_not_in_text() {
        let half = "1,".repeat(MESSAGE_VALUES_MAX / 2 + 1);
        assert_eq!(scan(Framing::Lines, &format!("[{half}{half}1]\n")), Err(Excess::Values));
        assert_eq!(scan(Framing::Lines, &format!("[{half}1]\n[{half}1]\n")), Ok(()));
        assert_eq!(scan(Framing::Lines, &format!("\"\\\"{half}{half}\"\n")), Ok(()));
        assert_eq!(scan(Framing::Events, &format!("data: [{half}\ndata: {half}1]\n\n")), Err(Excess::Values));
        assert_eq!(scan(Framing::Events, &format!("data: [{half}1]\r\n\r\ndata: [{half}1]\r\n\r\n")), Ok(()));
        assert_eq!(scan(Framing::Whole, &format!("[{half}\n\n{half}1]")), Err(Excess::Values));
        assert_eq!(scan(Framing::Events, &"x".repeat(MESSAGE_BYTES_MAX + 1)), Err(Excess::LongEvent));
    }

    #[test]
    fn an_allowance_comes_back_with_time_but_is_not_saved_up() {
        let mut allowance = Allowance::full(Rate { burst: 10.0, per_second: 1.0 });
        let later = |seconds| Instant::now() + Duration::from_secs(seconds);
        assert!(allowance.spend(10, later(0)));
        assert!(allowance.spend(4, later(5)));
        assert!(!allowance.spend(11, later(9999)));
    }
}
