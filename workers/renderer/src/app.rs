//! The interface's state, and how keys and the session's feed change it. There is no I/O here: that goes out as effects.

use crate::editor::Editor;
use crate::keys::Press;
use crate::layout::{Layout, LiveOutput, Position, Row};
use crate::saved::Saved;
use crate::window::{Want, Window};
use proto::client::{FromSession, Live, ToSession};
use proto::front::{Attachment, Leave};
use proto::text::size;
use proto::{Event, PROMPT_BYTES_MAX, PromptId, SessionStatus};
use termina::event::{KeyCode, Modifiers};

/// Prompts that wait for a session server which is restarting. Together they fit one connection's queue.
const OUTBOX_MAX: usize = 8;
const OUTBOX_BYTES_MAX: usize = PROMPT_BYTES_MAX;

/// Scrolling that has yet to be laid out. More would be a walk past the window.
const SCROLL_MAX: isize = 400;

#[derive(Debug)]
pub(crate) enum Effect {
    Send(ToSession),
    Interrupt(PromptId),
    Leave(Leave),
    Repaint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Details,
    Top,
    Bottom,
    Interrupt,
    Repaint,
    Suspend,
    Quit,
}

/// Each command, with its name and its key.
pub(crate) const PALETTE: [(Command, &str, &str); 7] = [
    (Command::Details, "Show or hide reasoning, output and old messages", "ctrl+o"),
    (Command::Top, "Go to the start (pgup and pgdn scroll)", "ctrl+home"),
    (Command::Bottom, "Go to the end", "ctrl+end"),
    (Command::Interrupt, "Interrupt the turn", "esc"),
    (Command::Repaint, "Repaint the screen", "ctrl+l"),
    (Command::Suspend, "Suspend", "ctrl+z"),
    (Command::Quit, "Quit (a running turn goes on)", "ctrl+d"),
];

pub(crate) struct App {
    pub(crate) attachment: Attachment,
    pub(crate) window: Window,
    pub(crate) editor: Editor,
    pub(crate) outbox: Vec<(PromptId, String)>,
    pub(crate) top: Option<Position>,
    /// The selected row of the palette, while it is open.
    pub(crate) palette: Option<usize>,
    pub(crate) connected: bool,
    /// Shown until the next key.
    pub(crate) notice: Option<String>,
    /// Shown until it is over.
    pub(crate) trouble: Option<String>,
    /// The approval that the last frame showed. No other can be answered.
    pub(crate) shown_question: Option<(u32, u32)>,
    pub(crate) effects: Vec<Effect>,
    /// The transcript as last laid out, which stays up while a missing page is fetched.
    rows: Vec<Row>,
    scroll: isize,
    page_rows: isize,
    details: bool,
    stored: bool,
    live: Option<LiveOutput>,
    fetching: Option<Want>,
    interrupting: Option<PromptId>,
}

impl App {
    pub(crate) fn new(attachment: Attachment, saved: Saved) -> Self {
        Self {
            window: Window::new(attachment.session.clone()),
            attachment,
            editor: Editor::new(&saved.draft, saved.cursor),
            outbox: saved.outbox,
            top: saved.top,
            palette: None,
            connected: false,
            notice: None,
            trouble: None,
            shown_question: None,
            effects: Vec::new(),
            rows: Vec::new(),
            scroll: 0,
            page_rows: 1,
            details: saved.details,
            stored: saved.stored,
            live: None,
            fetching: None,
            interrupting: None,
        }
    }

    pub(crate) fn saved(&self) -> Saved {
        Saved {
            session: Some(self.attachment.session.clone()),
            directory: self.attachment.grant.directory.clone(),
            stored: self.stored,
            draft: self.editor.text(),
            cursor: self.editor.cursor(),
            outbox: self.outbox.clone(),
            top: self.top,
            details: self.details,
        }
    }

    /// The prompt whose turn is running, or about to.
    pub(crate) fn turn(&self) -> Option<&PromptId> {
        let info = &self.window.info;
        let queued = info.queue.first().filter(|_| info.has_work()).map(|queued| &queued.prompt);
        info.turn.as_ref().or(queued).or(self.outbox.first().map(|(prompt, _)| prompt))
    }

    /// The message and the part that wait for the user's approval.
    pub(crate) fn question(&self) -> Option<(u32, u32)> {
        let is_shown = self.window.info.status == SessionStatus::Waiting && self.fetching.is_none();
        let latest = self.window.latest.as_ref().filter(|_| is_shown)?;
        Some((latest.no, latest.asking()?.0.no))
    }

    pub(crate) fn press(&mut self, press: Press) {
        self.notice = None;
        let fits = match press {
            Press::Wheel(rows) => self.scroll_by(rows),
            Press::Paste(text) => self.editor.insert(&text),
            Press::PasteTooLong => false,
            Press::Key(code, modifiers) => self.key(code, modifiers),
        };
        if !fits {
            self.notice = Some(format!(
                "A prompt can hold {}. Put the text in a file, and name the file.",
                size(PROMPT_BYTES_MAX as u64)
            ));
        }
    }

    fn scroll_by(&mut self, rows: isize) -> bool {
        self.scroll = (self.scroll + rows).clamp(-SCROLL_MAX, SCROLL_MAX);
        true
    }

    /// False if the key would have made the draft too long.
    fn key(&mut self, code: KeyCode, modifiers: Modifiers) -> bool {
        use KeyCode::*;
        let (ctrl, plain) = (modifiers == Modifiers::CONTROL, modifiers.is_empty());
        if let Some(selected) = self.palette.take() {
            match code {
                Up => self.palette = Some((selected + PALETTE.len() - 1) % PALETTE.len()),
                Down => self.palette = Some((selected + 1) % PALETTE.len()),
                Enter => self.run(PALETTE[selected].0),
                Escape | Char('p' | 'c') if ctrl || code == Escape => {}
                _ => return self.key(code, modifiers),
            }
            return true;
        }
        let may_answer = (plain && self.editor.is_empty()) || modifiers == Modifiers::ALT;
        match code {
            Char(answer @ ('y' | 'n')) if may_answer && self.question().is_some() => {
                if let Some((message, part)) = self.question().filter(|question| self.shown_question == Some(*question))
                {
                    self.effects.push(Effect::Send(ToSession::Answer { message, part, allow: answer == 'y' }));
                }
            }
            Enter if plain => self.submit(),
            Escape => self.run(Command::Interrupt),
            PageUp => return self.scroll_by(-self.page_rows),
            PageDown => return self.scroll_by(self.page_rows),
            Home if ctrl => self.run(Command::Top),
            End if ctrl => self.run(Command::Bottom),
            Char('p') if ctrl => self.palette = Some(0),
            Char('o') if ctrl => self.run(Command::Details),
            Char('l') if ctrl => self.run(Command::Repaint),
            Char('z') if ctrl => self.run(Command::Suspend),
            Char('d') if ctrl && self.editor.is_empty() => self.run(Command::Quit),
            Char('c') if ctrl && !self.editor.is_empty() => _ = self.editor.0.clear(),
            Char('c') if ctrl => {
                let may_interrupt = self.turn().is_some() && self.turn() != self.interrupting.as_ref();
                self.run(if may_interrupt { Command::Interrupt } else { Command::Quit });
            }
            _ => return self.editor.press(code, modifiers),
        }
        true
    }

    fn run(&mut self, command: Command) {
        match command {
            Command::Details => self.details = !self.details,
            Command::Top => (self.top, self.scroll) = (Some(Position::default()), 0),
            Command::Bottom => (self.top, self.scroll) = (None, 0),
            Command::Interrupt => {
                self.interrupting = self.turn().cloned();
                self.send_interrupt();
            }
            Command::Repaint => self.effects.push(Effect::Repaint),
            Command::Suspend => self.effects.push(Effect::Leave(Leave::Suspend)),
            Command::Quit => self.effects.push(Effect::Leave(Leave::Quit)),
        }
    }

    /// Called again when the turn begins and after a reconnection, since an interrupt may have come before either.
    fn send_interrupt(&mut self) {
        let running = self.interrupting.clone().filter(|prompt| self.window.info.turn.as_ref() == Some(prompt));
        self.effects.extend(running.map(Effect::Interrupt));
    }

    fn submit(&mut self) {
        let text = self.editor.text();
        if text.trim().is_empty() {
            return;
        }
        let waiting: usize = self.outbox.iter().map(|(_, text)| text.len()).sum();
        if self.outbox.len() == OUTBOX_MAX || waiting + text.len() > OUTBOX_BYTES_MAX {
            self.notice = Some("Earlier prompts are still waiting for the session server; see `skein ps`.".into());
            return;
        }
        let prompt = PromptId(host::new_id("prm"));
        self.outbox.push((prompt.clone(), text.clone()));
        self.effects.push(Effect::Send(ToSession::Prompt { prompt, text }));
        self.editor = Editor::new("", (0, 0));
        self.run(Command::Bottom);
    }

    pub(crate) fn disconnected(&mut self, why: Option<String>) {
        (self.connected, self.fetching) = (false, None);
        self.trouble = why.or(self.trouble.take());
    }

    /// Returns whether what is saved has changed.
    pub(crate) fn receive(&mut self, message: FromSession) -> bool {
        let before = (self.stored, self.outbox.len());
        match message {
            FromSession::Opened { info, latest } => {
                (self.window.info, self.window.latest, self.connected, self.trouble) = (*info, latest, true, None);
                let unsent =
                    self.outbox.iter().cloned().map(|(prompt, text)| Effect::Send(ToSession::Prompt { prompt, text }));
                self.effects.extend(unsent);
                self.send_interrupt();
            }
            FromSession::Durable(record) => {
                self.window.apply(&record);
                if matches!(record.event, Event::Prompted { .. }) {
                    self.send_interrupt();
                }
            }
            FromSession::Live(Live::Delta { text, offset, data }) => self.window.append(text, offset, data.as_bytes()),
            FromSession::Live(Live::ToolOutput { message, part, tail, bytes }) => {
                self.live = Some(LiveOutput { message, part, tail, bytes })
            }
            FromSession::Live(Live::Trouble(trouble)) => {
                self.trouble = trouble.map(|why| format!("Paused, since nothing can be saved: {why}."))
            }
            FromSession::Accepted { prompt } => self.outbox.retain(|(sent, _)| *sent != prompt),
            FromSession::Refused { prompt, reason } => {
                if let Some((_, text)) = self.outbox.extract_if(.., |(sent, _)| *sent == prompt).next() {
                    let draft = if self.editor.is_empty() { text } else { format!("{text}\n{}", self.editor.text()) };
                    self.editor = Editor::new(&draft, (usize::MAX, usize::MAX));
                }
                self.notice = Some(format!("The prompt was not accepted: {reason}."));
            }
            FromSession::Messages(messages) => {
                self.fetching = None;
                messages.into_iter().for_each(|message| self.window.keep(message));
            }
            FromSession::Text { data, .. } => self.fill(data),
            FromSession::Failed { reason } => {
                // A message that cannot be read stays "being fetched", so that it is not asked for without end.
                if matches!(self.fetching, Some(Want::Page(..))) {
                    self.fill(b"\n[damaged]\n".into());
                }
                self.trouble = Some(reason);
            }
            FromSession::CutOff => self.disconnected(None),
        }
        self.stored |= self.window.info.seq > 0;
        before != (self.stored, self.outbox.len())
    }

    fn fill(&mut self, data: Vec<u8>) {
        if let Some(Want::Page(text, page)) = self.fetching.take() {
            self.window.fill(text, page, data);
        }
    }

    pub(crate) fn want(&mut self, want: Want) {
        if self.connected && self.fetching.is_none() {
            self.fetching = Some(want);
            self.effects.push(Effect::Send(want.request()));
        }
    }

    /// The transcript's rows for an area of this size.
    pub(crate) fn transcript(&mut self, width: usize, height: usize) -> &[Row] {
        let first_in_full = match self.attachment.transcript_window {
            0 => 0,
            count => self.window.info.messages.saturating_sub(count),
        };
        self.page_rows = (height as isize - 2).max(1);
        let has_opened = self.connected || self.window.info.seq > 0;
        let mut layout =
            Layout { window: &mut self.window, width, details: self.details, first_in_full, live: self.live.as_ref() };
        match has_opened.then(|| layout.screen(self.top, self.scroll, height.max(1))) {
            Some(Ok((top, rows))) => (self.top, self.rows, self.scroll) = (top, rows, 0),
            Some(Err(want)) => self.want(want),
            None => {}
        }
        &self.rows[self.rows.len().saturating_sub(height)..]
    }
}
