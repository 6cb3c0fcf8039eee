//! The actor around [`App`]: it turns what happens into messages, carries out effects, and has frames drawn.

mod actions;
mod aside;
mod attaching;
mod board;
mod clipboard;
mod clipboard_image;
mod feed;
mod files;
mod input;
mod keyboard;
mod listings;
mod output;
mod pace;
mod review;

pub(crate) use input::Input;

use crate::app::{App, Effect, Message};
use crate::saved::Saved;
use crate::view::{Dragging, Drawing, View};
use board::BoardFeeds;
use feed::Feed;
use host::Home;
use input::{Copied, Cx, FeedEvent};
use mailbox::{Actor, Address, Limits, Spec, Task};
use output::Output;
use pace::{Due, Pace};
use proto::client::{FromSession, Interrupt, ToSession};
use proto::front::{Attachment, ChangeOutcome, Changed, Leave};
use proto::link::FromWorker;
use std::os::fd::OwnedFd;
use std::time::Duration;
use tokio::net::unix::pipe;
use tree::worker::Reporter;

/// Short, so that a key waits behind few deltas; large enough for a paste of invalid UTF-8, which triples.
const LIMITS: Limits = Limits { count: 16, bytes: 4 * domain::PROMPT_BYTES_MAX as u32 };

pub(crate) struct Renderer {
    app: App,
    view: View,
    output: Output,
    pace: Pace,
    home: Home,
    supervisor: Reporter,
    feed: Feed,
    board: BoardFeeds,
    /// Runs only while a time on the board does.
    clock: Option<Task>,
    completer: files::Completer,
    copying: Option<Task>,
    listing: Option<Task>,
    asking_aside: Option<Task>,
}

impl Renderer {
    pub(crate) fn start(
        home: Home,
        attachment: Attachment,
        keys: pipe::Receiver,
        terminal: OwnedFd,
        supervisor: Reporter,
    ) -> (Address<Input>, impl Future<Output = bool>) {
        // The actor belongs to a terminal and not to a session, since it shows one after another.
        mailbox::start(Spec { name: "screen", session: None, limits: LIMITS }, |cx| {
            cx.spawn(keyboard::read(keys, cx.address())).detach();
            let _ = cx.address().control(Input::Resized);
            let saved = Saved::read(&attachment.view);
            let app = App::new(attachment, saved, host::now_ms()).in_time_zone(host::utc_offset_ms);
            let mut output = Output::new(terminal);
            if app.settings().needs_background() {
                output.ask_for_background();
            }
            let renderer = Self {
                feed: Feed::of_attached(&home, app.settings(), cx),
                board: BoardFeeds::default(),
                clock: None,
                app,
                view: View::new(),
                output,
                pace: Pace::new(),
                home,
                supervisor,
                completer: files::Completer::default(),
                copying: None,
                listing: None,
                asking_aside: None,
            };
            renderer.tell_view_file();
            renderer
        })
    }

    /// The foreground process can then let go of any earlier one.
    fn tell_view_file(&self) {
        self.supervisor.tell(FromWorker::Showing { view: self.app.settings().view_file().into() });
    }

    fn update(&mut self, message: Message, cx: &mut Cx) {
        self.update_at(message, host::now_ms(), cx);
    }

    fn update_at(&mut self, message: Message, now_ms: u64, cx: &mut Cx) {
        for effect in self.app.update(message, now_ms) {
            self.carry_out(effect, cx);
        }
    }

    fn carry_out(&mut self, effect: Effect, cx: &mut Cx) {
        let settings = self.app.settings();
        match effect {
            Effect::Save => {
                if let Err(error) = self.app.saved().write(settings.view_file()) {
                    self.update(Message::NotSaved(error), cx);
                }
            }
            Effect::Send(message) => self.send(message, cx),
            Effect::Interrupt(prompt) => {
                let home = self.home.clone();
                let interrupt = Interrupt { session: settings.session().clone(), prompt };
                // If this fails then so does the feed, and the interrupt is sent again when that reconnects.
                let send = async move {
                    let _ = client::interrupt(&home, interrupt).await;
                };
                cx.spawn(send).detach();
            }
            Effect::Change(change) => self.supervisor.tell(FromWorker::Change(change)),
            Effect::Follow => {
                self.feed = Feed::of_attached(&self.home, settings, cx);
                self.tell_view_file();
            }
            Effect::Leave(leave) => self.supervisor.tell(FromWorker::Leave(leave)),
            Effect::Repaint => self.output.start_afresh(),
            Effect::Notify(text) => self.output.notify(&text),
            Effect::Copy(text) => self.copying = Some(clipboard::start_copy(text, settings.grant().clone(), cx)),
            Effect::CopySelection(selection) => {
                let text = self.view.dragged_text(selection).unwrap_or_else(|| self.output.selected_text(selection));
                if !text.is_empty() {
                    self.carry_out(Effect::Copy(text), cx);
                }
            }
            Effect::FindImages(source) => {
                attaching::find_images(source, self.home.clone(), settings.grant().clone(), cx)
            }
            Effect::CheckDraft(manner, text, command) => {
                attaching::check_draft(manner, text, command, settings.grant().clone(), cx)
            }
            Effect::ListJobs => self.listing = Some(listings::start_listing_jobs(settings.grant().clone(), cx)),
            Effect::ListModels => self.listing = Some(listings::start_listing_models(settings.grant().clone(), cx)),
            Effect::ListProviders => {
                self.listing = Some(listings::start_listing_providers(settings.grant().clone(), cx));
            }
            Effect::Complete(typed) => self.completer.complete(typed, settings.directory().into(), cx),
            Effect::EndCompletion => self.completer = files::Completer::default(),
            Effect::AskAside(asked) => {
                self.asking_aside = Some(aside::start(asked, self.home.clone(), settings.grant().clone(), cx));
            }
            Effect::FollowBoard => self.board.follow(&self.home, cx),
            Effect::LeaveBoard => self.board = BoardFeeds::default(),
            Effect::Preview(session) => self.board.preview(&self.home, session.as_ref(), cx),
            Effect::FetchForPreview(fetch) => self.board.fetch(fetch),
            Effect::Act(action) => actions::start(action, self.home.clone(), settings.grant().clone(), cx),
        }
    }

    fn send(&mut self, message: ToSession, cx: &mut Cx) {
        if self.feed.send(message).is_err() {
            // The connection is stuck. What matters is sent again on a new one.
            self.feed = Feed::of_attached(&self.home, self.app.settings(), cx);
            self.update(Message::Disconnected(None), cx);
        }
    }

    fn on_feed(&mut self, event: FeedEvent, cx: &mut Cx) -> Due {
        match event {
            FeedEvent::Connected(connection) => {
                self.feed.connected(connection);
                Due::Never
            }
            FeedEvent::Message(message) => {
                let is_news =
                    matches!(message, FromSession::Live(_) | FromSession::Durable(_) | FromSession::Accepted { .. });
                self.update(Message::Session(message), cx);
                if is_news { Due::Soon } else { Due::Now }
            }
            FeedEvent::Lost(why) => {
                self.update(Message::Disconnected(why), cx);
                Due::Soon
            }
        }
    }

    fn on_changed(&mut self, Changed { change, outcome }: Changed, cx: &mut Cx) {
        let message = match outcome {
            ChangeOutcome::Refused(why) => Message::ChangeRefused(change, why),
            ChangeOutcome::Made(attachment) if attachment.view == self.app.settings().view_file() => {
                Message::Changed(change, attachment)
            }
            ChangeOutcome::Made(attachment) => {
                let saved = Saved::read(&attachment.view);
                Message::Switched(change, attachment, saved.into())
            }
        };
        self.update(message, cx);
    }

    fn on_copied(&mut self, copied: Copied, bytes: usize, cx: &mut Cx) {
        let size = domain::text::size(bytes as u64);
        let told = match copied {
            Copied::Surely => format!("Copied {size}."),
            Copied::ToTmux => format!("Put {size} in tmux's buffer, and offered it to the terminal's clipboard."),
            Copied::Perhaps(sequence) => {
                self.output.set_aside(&sequence);
                format!("Sent {size} to the terminal. If it does not paste, allow clipboard access (OSC 52) there.")
            }
        };
        self.update(Message::Told(told), cx);
    }

    /// Takes an input in, and returns how soon the screen should show it.
    fn take(&mut self, input: Input, cx: &mut Cx) -> Due {
        match input {
            Input::Message(message) => self.update(message, cx),
            Input::Feed(number, event) if number == self.feed.number() => return self.on_feed(event, cx),
            Input::Feed(number, event) => {
                // With none, it is about a session that is no longer shown, or a connection that was given up.
                let Some((message, due)) = self.board.take(number, event) else { return Due::Never };
                self.update(Message::Board(message), cx);
                return due;
            }
            Input::Changed(changed) => self.on_changed(changed, cx),
            Input::Copied(copied, bytes) => self.on_copied(copied, bytes, cx),
            Input::Resized => self.output.start_afresh(),
            Input::Shed => {
                self.update(Message::Shed, cx);
                host::heap::trim();
            }
            Input::FrameDue => self.update(Message::Tick, cx),
            // A hundred times may each change within one second.
            Input::ClockDue => return Due::Soon,
            Input::Written(Ok(())) => {
                self.output.written();
                return Due::Never;
            }
            // The terminal has gone.
            Input::Written(Err(_)) => self.supervisor.tell(FromWorker::Leave(Leave::Quit)),
        }
        Due::Now
    }

    fn draw(&mut self, cx: &mut Cx) {
        host::fault::point("renderer.draw");
        // Both updates are at one time, so that no wait can run out unseen between them.
        let now_ms = host::now_ms();
        if self.app.reviewing().screen() != self.output.size() {
            self.update_at(Message::Sized(self.output.size()), now_ms, cx);
        }
        self.update_at(Message::Tick, now_ms, cx);
        if let Some(selection) = self.app.selection() {
            let Dragging { rows, report, is_at_edge } = self.view.drag(&self.app, selection, self.pace.beat());
            if let Some(report) = report {
                self.update_at(report, now_ms, cx);
            }
            if self.output.show_selection(selection, rows, self.app.palette(), cx) {
                return self.pace.drawn(if is_at_edge { Due::NextBeat } else { Due::Never });
            }
        }
        self.output.set_title(crate::view::terminal_title(&self.app));
        let Drawing { frame, report, good_for_ms } = self.view.draw(&self.app, self.output.size(), self.pace.beat());
        // A scroll position is saved before it is seen.
        self.update_at(report, now_ms, cx);
        self.clock = good_for_ms.map(|ms| cx.after(Duration::from_millis(ms), Input::ClockDue));
        self.output.show(frame, self.app.palette(), cx);
        self.pace.drawn(if self.app.is_animated() { Due::NextBeat } else { Due::Never });
    }
}

impl Actor for Renderer {
    type Message = Input;

    fn handle(&mut self, input: Input, cx: &mut Cx) {
        let due = self.take(input, cx);
        self.pace.want(due);
        if self.pace.is_due() && !self.output.is_writing() {
            self.draw(cx);
        }
        self.pace.set_timer(cx);
    }
}
