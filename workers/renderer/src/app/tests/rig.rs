//! An app with its view, and a session that answers it.

use crate::app::parts::lookups::Lookup;
use crate::app::{App, BoardMessage, Effect, Message};
use crate::saved::Saved;
use crate::terminal::Size;
use crate::terminal::keys::Decoder;
use crate::terminal::screen::Frame;
use crate::view::View;
use domain::{Event, Facts, Finish, Model, Outcome, Record, SessionInfo, TextId, TextRef, Usage, setup, text};
use fence::Fences;
use proto::Grant;
use proto::client::{FromSession, Live, ToSession, Verdict};
use proto::front::{Attachment, Interface, Standing, Theme};

pub(super) fn attachment(session: &str) -> Attachment {
    let mut grant = Grant::default();
    grant.profile.directory = "/project".into();
    let facts = Facts { context: Some(32_000), ..Facts::default() };
    grant.set_model(Model { provider: "local".into(), id: "qwen3".into(), facts, ..Model::default() });
    grant.set_agent(setup::Agent { name: "build".into(), ..Default::default() });
    let interface = Interface {
        transcript_window: 40,
        theme: Theme::Dark,
        scroll_speed: 3,
        mouse: true,
        vim: false,
        notify: true,
        keys: Vec::new(),
    };
    Attachment {
        session: session.into(),
        grant,
        view: session.into(),
        interface,
        templates: proto::Packed::of(&Vec::new()).unwrap(),
        notice: None,
        greeting: Vec::new(),
        standing: Standing::Own,
    }
}

pub(super) struct Rig {
    pub(super) app: App,
    pub(super) view: View,
    pub(super) size: Size,
    pub(super) beat: usize,
    pub(super) now_ms: u64,
    /// How long the last frame said that it would stay true.
    pub(super) good_for_ms: Option<u64>,
    messages: Vec<domain::Message>,
    texts: Vec<String>,
    fetches: Vec<ToSession>,
    /// What the app did, but for fetching, looking up and saving.
    effects: Vec<Effect>,
}

impl Rig {
    pub(super) fn new() -> Self {
        let mut rig = Self {
            app: App::new(attachment("s"), Saved::default(), 0),
            view: View::new(),
            size: Size { width: 80, height: 24 },
            beat: 0,
            now_ms: 0,
            good_for_ms: None,
            messages: Vec::new(),
            texts: Vec::new(),
            fetches: Vec::new(),
            effects: Vec::new(),
        };
        rig.send(FromSession::Opened { info: SessionInfo::new("s".into()).into(), latest: None });
        rig.update(Message::TreeMemory(13 << 20));
        rig
    }

    pub(super) fn update(&mut self, message: Message) {
        for effect in self.app.update(message, self.now_ms) {
            match effect {
                Effect::Send(fetch @ (ToSession::Messages { .. } | ToSession::Read { .. })) => self.fetches.push(fetch),
                Effect::FetchForPreview(fetch) => self.fetches.push(fetch),
                Effect::Send(ToSession::Ask(id, _)) if Lookup::with_id(id).is_some() => {}
                Effect::Save => {}
                other => self.effects.push(other),
            }
        }
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub(super) fn wait(&mut self, ms: u64) {
        self.now_ms += ms;
        self.update(Message::Tick);
    }

    pub(super) fn send(&mut self, message: FromSession) {
        // While the board is open, the rig's session is the one that is previewed.
        match self.app.board() {
            Some(_) => self.update(Message::Board(BoardMessage::Preview(message))),
            None => self.update(Message::Session(message)),
        }
    }

    pub(super) fn event(&mut self, event: Event) {
        let preview = self.app.board().and_then(|board| board.preview());
        let info = preview.map_or(self.app.info(), |preview| preview.transcript().window().info());
        let record = Record { seq: info.seq + 1, time_ms: self.now_ms, event };
        self.messages.extend(domain::Message::begin(&record));
        if let Some(message) = self.messages.last_mut() {
            message.apply(&record.event);
        }
        self.send(FromSession::Durable(record));
    }

    pub(super) fn text(&mut self, text: &str) -> TextRef {
        self.texts.push(text.into());
        TextRef { id: TextId(self.texts.len() as u64 - 1), bytes: text.len() as u64 }
    }

    pub(super) fn next_part(&self) -> (u32, u32) {
        self.messages.last().map(|message| (message.no, message.next_part_no())).unwrap()
    }

    /// A prompt, and the start of the step that answers it.
    pub(super) fn turn(&mut self, prompt: &str) {
        let message = self.messages.len() as u32;
        let text = self.text(prompt);
        self.event(Event::Prompted { prompt: "p".into(), message, text });
        self.event(Event::StepStarted { message: message + 1, model: "m".into() });
    }

    pub(super) fn begin(&mut self, kind: Kind) {
        let (message, part) = self.next_part();
        let text_id = self.text("").id;
        self.event(if kind == Kind::Reasoning {
            Event::ReasoningStarted { message, part, text_id }
        } else {
            Event::TextStarted { message, part, text_id }
        });
    }

    pub(super) fn stream(&mut self, data: &str) {
        let text = TextId(self.texts.len() as u64 - 1);
        let all = self.texts.last_mut().unwrap();
        let offset = all.len() as u64;
        all.push_str(data);
        self.messages.last_mut().unwrap().grow(text, all.len() as u64);
        self.send(FromSession::Live(Live::Delta { text, offset, data: data.into() }));
    }

    pub(super) fn say(&mut self, kind: Kind, data: &str) {
        self.begin(kind);
        self.stream(data);
        let (message, next) = self.next_part();
        let text = self.messages.last().unwrap().parts.last().unwrap().text;
        self.event(Event::TextEnded { message, part: next - 1, text });
    }

    pub(super) fn call(&mut self, tool: &str, summary: &str) -> (u32, u32) {
        let (message, part) = self.next_part();
        let input = self.text("{}");
        self.event(Event::ToolInputStarted { message, part, text_id: input.id, call: "c".into(), tool: tool.into() });
        self.event(Event::ToolInputEnded { message, part, input, summary: summary.into() });
        (message, part)
    }

    pub(super) fn ask(&mut self, tool: &str, detail: &str) {
        let call = self.call(tool, "src/lib.rs");
        self.ask_about(call, detail);
    }

    pub(super) fn ask_about(&mut self, (message, part): (u32, u32), detail: &str) {
        let detail = self.text(detail);
        self.event(Event::PermissionAsked { message, part, detail, always: Vec::new(), for_subagent: false });
    }

    pub(super) fn end(&mut self) {
        let usage = Usage { input_tokens: 4000, ..Usage::default() };
        self.event(Event::StepEnded { message: self.next_part().0, finish: Finish::Stop, usage });
        self.event(Event::TurnEnded { prompt: "p".into(), outcome: Outcome::Completed });
    }

    pub(super) fn succeed(&mut self, (message, part): (u32, u32), output: &str, diff: Option<&str>) {
        let output = self.text(output);
        let diff = diff.map(|diff| self.text(diff));
        self.event(Event::ToolSucceeded { message, part, output, diff, image: None, has_failed_check: false });
    }

    pub(super) fn keys(&mut self, bytes: &str) {
        let mut decoder = Decoder::default();
        let mut presses = Vec::new();
        decoder.feed(bytes.as_bytes(), &mut presses);
        decoder.settle(&mut presses);
        self.update(Message::Presses(presses));
    }

    /// One frame, with only what has been fetched so far.
    pub(super) fn draw_once(&mut self) -> Frame {
        let drawing = self.view.draw(&self.app, self.size, self.beat);
        self.update(drawing.report);
        self.good_for_ms = drawing.good_for_ms;
        drawing.frame
    }

    /// The first frame that lacks nothing.
    pub(super) fn frame(&mut self) -> Frame {
        for _ in 0..1000 {
            let frame = self.draw_once();
            let Some(fetch) = self.fetches.pop() else { return frame };
            let reply = self.reply_to(fetch);
            self.send(reply);
        }
        panic!("the frame was never completed");
    }

    fn reply_to(&self, fetch: ToSession) -> FromSession {
        match fetch {
            ToSession::Messages { from, to } => {
                let with_words = |message: &domain::Message| {
                    let first = message.parts.first().map_or("", |part| &self.texts[part.text.id.0 as usize]);
                    (message.clone(), text::head(first, 200).into())
                };
                FromSession::Messages(
                    self.messages.iter().take(to as usize).skip(from as usize).map(with_words).collect(),
                )
            }
            ToSession::Read { text, offset, bytes } => {
                let (before, rest) = self.texts[text.0 as usize].as_bytes().split_at(offset as usize);
                let mut fences = Fences::default();
                fences.feed(before);
                FromSession::Text { text, offset, data: rest[..rest.len().min(bytes as usize)].into(), fences }
            }
            other => panic!("{other:?} is no fetch"),
        }
    }

    pub(super) fn screen(&mut self) -> String {
        self.frame().rows.iter().map(|row| format!("{}\n", row.text().trim_end())).collect()
    }

    /// The answers that have been sent since the last look, each with the part that it is about.
    pub(super) fn answers(&mut self) -> Vec<(u32, Verdict)> {
        self.frame();
        let answer = |effect| match effect {
            Effect::Send(ToSession::Answer { question, verdict }) => Some((question.part, verdict)),
            _ => None,
        };
        self.take_effects().into_iter().filter_map(answer).collect()
    }

    /// Every row of the transcript that has text, by scrolling through it.
    pub(super) fn read_through(&mut self) -> Vec<String> {
        let mut rows = std::collections::BTreeMap::new();
        self.keys("\x1b[1;5H");
        loop {
            for (y, row) in self.frame().rows.iter().enumerate() {
                if let Some((at, _)) = self.app.transcript().row(y) {
                    rows.insert(at, row.text().trim().to_owned());
                }
            }
            if self.app.transcript().place().top.is_none() {
                return rows.into_values().filter(|row| !row.is_empty()).collect();
            }
            self.keys("\x1b[6~");
        }
    }
}

/// What a text is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Answer,
    Reasoning,
}
