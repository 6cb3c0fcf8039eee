//! The shell around [`App`]: it carries out effects, saves the view, and paces frames.
//!
//! Invariant: one frame at most is on its way to the terminal, and on another thread, so a terminal that has stopped
//! reading costs no memory and never makes this actor look wedged.

use crate::app::{App, Effect};
use crate::keys::{Decoder, Press};
use crate::saved::Saved;
use crate::screen::Screen;
use crate::{feed, view};
use host::Home;
use mailbox::{Actor, Address, Context, Limits, Sender, Spec, Task};
use proto::client::{FromSession, Interrupt, ToSession};
use proto::front::{Attachment, Leave};
use proto::link::FromWorker;
use proto::{SessionStatus, Weigh};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tree::worker::Reporter;

/// Short, so that a key waits behind few deltas; large enough for a paste of invalid UTF-8, which triples.
const LIMITS: Limits = Limits { count: 16, bytes: 4 * proto::PROMPT_BYTES_MAX as u32 };

/// Streamed text is drawn this often. A key is drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(33);
const SPINNER_TIME: Duration = Duration::from_millis(125);

/// How long after an escape the rest of a sequence may come, over SSH too.
const ESCAPE_TIME: Duration = Duration::from_millis(40);

pub(crate) enum Input {
    Presses(Vec<Press>),
    Connected(Sender<ToSession>),
    Disconnected(Option<String>),
    Session(FromSession),
    Resized,
    Shed,
    FrameDue,
    Written(io::Result<()>),
}

impl Weigh for Input {
    fn weight(&self) -> usize {
        match self {
            Self::Presses(presses) => presses
                .iter()
                .map(|press| if let Press::Paste(text) = press { text.len() } else { size_of::<Press>() })
                .sum(),
            Self::Session(message) => message.weight(),
            _ => 0,
        }
    }
}

/// When the screen next needs drawing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Due {
    Never,
    Spinner,
    Soon,
    Now,
}

pub(crate) struct Renderer {
    app: App,
    home: Home,
    supervisor: Reporter,
    session: Option<Sender<ToSession>>,
    terminal: Arc<File>,
    screen: Screen,
    writing: bool,
    due: Due,
    timer: Option<(Due, Task)>,
    born: Instant,
    drawn: Instant,
}

type Cx = Context<Input>;

impl Renderer {
    pub(crate) fn start(
        home: Home,
        attachment: Attachment,
        keys: pipe::Receiver,
        terminal: OwnedFd,
        supervisor: Reporter,
    ) -> (Address<Input>, impl Future<Output = bool>) {
        mailbox::start(Spec { name: "screen", session: Some(attachment.session.clone()), limits: LIMITS }, |cx| {
            cx.spawn(read_keys(keys, cx.address())).detach();
            cx.spawn(feed::follow(home.clone(), attachment.session.clone(), attachment.grant.clone(), cx.address()))
                .detach();
            let _ = cx.address().control(Input::Resized);
            let colour = !attachment.grant.env.iter().any(|(name, value)| name == "NO_COLOR" && !value.is_empty());
            let (saved, now) = (Saved::read(&attachment.view), Instant::now());
            Self {
                app: App::new(attachment, saved),
                home,
                supervisor,
                session: None,
                terminal: Arc::new(terminal.into()),
                screen: Screen::new(colour),
                writing: false,
                due: Due::Now,
                timer: None,
                born: now,
                drawn: now,
            }
        })
    }

    fn save(&mut self) {
        if let Err(error) = self.app.saved().write(&self.app.attachment.view) {
            self.app.notice.get_or_insert(format!("The draft is not being saved: {error}."));
        }
    }

    fn carry_out_effects(&mut self, cx: &mut Cx) {
        for effect in std::mem::take(&mut self.app.effects) {
            match effect {
                // What cannot be sent now is sent again after the reconnection that dropping the queue causes.
                Effect::Send(request) => {
                    self.session = self.session.take().filter(|session| session.try_send(request).is_ok())
                }
                Effect::Interrupt(prompt) => {
                    let (home, session) = (self.home.clone(), self.app.attachment.session.clone());
                    cx.spawn(async move { drop(tree::interrupt(&home, Interrupt { session, prompt }).await) }).detach();
                }
                Effect::Leave(leave) => self.supervisor.tell(FromWorker::Leave(leave)),
                Effect::Repaint => self.screen.reset(host::terminal::size(&self.terminal)),
            }
        }
    }

    fn draw(&mut self, cx: &mut Cx) {
        host::fault::point("renderer.draw");
        let (top, beat) = (self.app.top, (self.born.elapsed().as_millis() / SPINNER_TIME.as_millis()) as usize);
        let frame = self.screen.frame(|buffer| view::draw(&mut self.app, buffer, beat));
        if self.app.top != top {
            self.save();
        }
        let is_spinning = self.app.turn().is_some() && self.app.window.info.status != SessionStatus::Waiting;
        (self.due, self.timer, self.drawn) =
            (if is_spinning { Due::Spinner } else { Due::Never }, None, Instant::now());
        if let Some(frame) = frame {
            self.writing = true;
            let (terminal, renderer) = (self.terminal.clone(), cx.address());
            let write = tokio::task::spawn_blocking(move || write_frame(&terminal, &frame));
            cx.spawn(async move { drop(renderer.control(Input::Written(write.await.unwrap_or(Ok(()))))) }).detach();
        }
        self.carry_out_effects(cx);
    }

    fn pace(&mut self, cx: &mut Cx) {
        if self.due == Due::Now && !self.writing {
            self.draw(cx);
        }
        let period = match self.due {
            Due::Never | Due::Now => return,
            Due::Spinner => SPINNER_TIME,
            Due::Soon => FRAME_TIME,
        };
        if self.timer.as_ref().is_none_or(|(due, _)| *due != self.due) {
            self.timer = Some((self.due, cx.after(period.saturating_sub(self.drawn.elapsed()), Input::FrameDue)));
        }
    }
}

impl Actor for Renderer {
    type Message = Input;

    fn handle(&mut self, input: Input, cx: &mut Cx) {
        let mut due = Due::Now;
        match input {
            Input::Presses(presses) => {
                presses.into_iter().for_each(|press| self.app.press(press));
                self.save();
            }
            Input::Connected(session) => (self.session, due) = (Some(session), Due::Never),
            Input::Disconnected(why) => {
                (self.session, due) = (None, Due::Soon);
                self.app.disconnected(why);
            }
            Input::Session(message) => {
                if matches!(message, FromSession::Live(_) | FromSession::Durable(_) | FromSession::Accepted { .. }) {
                    due = Due::Soon;
                }
                if self.app.receive(message) {
                    self.save();
                }
            }
            Input::Resized => self.app.effects.push(Effect::Repaint),
            Input::Shed => {
                self.app.window.shed();
                host::heap::trim();
            }
            Input::FrameDue => {}
            Input::Written(Ok(())) => (self.writing, due) = (false, Due::Never),
            // The terminal has gone.
            Input::Written(Err(_)) => self.supervisor.tell(FromWorker::Leave(Leave::Quit)),
        }
        self.carry_out_effects(cx);
        if due > self.due {
            self.due = due;
        }
        self.pace(cx);
    }
}

/// Another program may have left the terminal non-blocking, which is not ours to change.
fn write_frame(mut terminal: &File, mut frame: &[u8]) -> io::Result<()> {
    while !frame.is_empty() {
        match terminal.write(frame) {
            Ok(bytes) => frame = &frame[bytes..],
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn read_keys(mut keys: pipe::Receiver, renderer: Address<Input>) {
    let (mut decoder, mut buffer) = (Decoder::default(), [0; 4096]);
    loop {
        let mut presses = Vec::new();
        tokio::select! {
            biased;
            read = keys.read(&mut buffer) => match read {
                Ok(bytes @ 1..) => decoder.feed(&buffer[..bytes], &mut presses),
                _ => return,
            },
            () = tokio::time::sleep(ESCAPE_TIME), if decoder.is_undecided() => decoder.settle(&mut presses),
        }
        if !presses.is_empty() {
            let _ = renderer.send(Input::Presses(presses)).await;
        }
    }
}
