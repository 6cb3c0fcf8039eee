//! [`App::update`], and what each kind of message does to the parts. Nothing else in here can be called from outside.

mod actions;
mod answers;
mod aside;
mod attaching;
mod bearings;
mod board;
mod changes;
mod commands;
mod jobs;
mod keys;
mod loops;
mod mouse;
mod panels;
mod plan;
mod prompts;
mod review;
mod served_prompts;
mod session;
mod vim;

use super::parts::requests::Reason;
use super::{App, Drawn, Effect, Message, Notice};
use crate::input::menu::Menu;
use crate::terminal::style::Ink;
use crate::transcript::window::Want;
use proto::client::ToSession;
use proto::request::AnyRequest;

impl App {
    /// Takes in one message, and returns what is to be done about it, in order.
    pub(crate) fn update(&mut self, message: Message, now_ms: u64) -> Vec<Effect> {
        self.now_ms = now_ms;
        match message {
            Message::Presses(presses) => self.take_presses(presses),
            Message::Session(message) => self.receive(message),
            Message::Disconnected(why) => self.disconnected(why),
            Message::Changed(change, attachment) => self.changed(&change, *attachment),
            Message::Switched(change, attachment, saved) => self.switched(&change, *attachment, *saved),
            Message::ChangeRefused(change, why) => self.change_refused(&change, why),
            Message::Files { typed, paths } => self.offer_files(&typed, paths),
            Message::Images(source, images) => self.attach_images(&source, images),
            Message::DraftChecked(manner, fault) => self.draft_checked(manner, fault),
            Message::Models(models) => self.list_models(&models),
            Message::Providers(providers) => self.list_providers(providers),
            Message::Jobs(jobs) => self.list_jobs(jobs),
            Message::ModelsFailed(why) => self.fail_to_list_models(why),
            Message::AsideAnswered(asked, answer) => self.aside_answered(asked, answer),
            Message::Told(text) => self.tell(text),
            Message::NotSaved(_) if self.notice.is_some() => {}
            Message::NotSaved(error) => self.warn(format!("The draft is not being saved: {error}.")),
            Message::TreeMemory(bytes) => self.tree_bytes = Some(bytes),
            Message::Shed => self.transcript.window_mut().shed(),
            Message::Sized(size) => self.reviewing.resize(size),
            Message::Tick => {}
            Message::Drawn(drawn) => self.drawn(*drawn),
            Message::DragScrolled { top, used, want } => self.drag_scrolled(top, &used, want),
            Message::Board(message) => self.take_for_board(message),
            Message::Acted(action, outcome) => self.acted(action, outcome),
        }
        self.advance();
        std::mem::take(&mut self.effects)
    }

    fn drawn(&mut self, drawn: Drawn) {
        let top = self.transcript.place().top;
        self.transcript.drawn(drawn.transcript_height, drawn.laid_out, &drawn.used);
        if self.transcript.place().top != top {
            self.save();
        }
        match &mut self.panel {
            Some(panel) => panel.drawn(drawn.input),
            None => self.composer.drawn(drawn.input),
        }
        if let Some(menu) = self.menu_mut() {
            menu.drawn(drawn.menu_first);
        }
        if let Some(aside) = &mut self.aside {
            aside.drawn(drawn.aside_pages);
        }
        self.menu_rows = drawn.menu_rows;
        self.approvals.drawn(drawn.question_in_view, drawn.question_offered, self.now_ms);
        if let Some(want) = drawn.want {
            self.fetch(want);
        }
    }

    /// The menu that is on screen, if it has any items.
    fn menu_mut(&mut self) -> Option<&mut Menu> {
        let menu = match &mut self.panel {
            Some(panel) => panel.menu_mut(),
            None => self.composer.completion_mut()?,
        };
        (!menu.is_empty()).then_some(menu)
    }

    fn save(&mut self) {
        if !matches!(self.effects.first(), Some(Effect::Save)) {
            self.effects.insert(0, Effect::Save);
        }
    }

    fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), ink: Ink::Quiet });
    }

    fn warn(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), ink: Ink::Warning });
    }

    /// With no connection the message is dropped. What must not be lost is sent again once one has opened.
    fn send(&mut self, message: ToSession) {
        if self.connection.is_open() {
            self.effects.push(Effect::Send(message));
        }
    }

    fn fetch(&mut self, want: Want) {
        if self.connection.begin_fetch(want) {
            self.send(want.request());
        }
    }

    fn ask(&mut self, request: impl Into<AnyRequest>, reason: Reason) {
        self.requests.make(request.into(), reason);
        if reason.leads_to_change() {
            self.changes.hold_keys(self.now_ms);
        }
        self.send_unsent_request();
    }

    fn send_unsent_request(&mut self) {
        if self.connection.is_open()
            && let Some(request) = self.requests.take_unsent()
        {
            self.send(request);
        }
    }
}
