//! What keys, pastes and the mouse do on the board.

use crate::app::App;
use crate::app::board::action::Action;
use crate::app::board::roster::{Status, label};
use crate::app::board::{Focus, Lower, Typing};
use crate::app::review::Target;
use crate::input::editor::{Editor, TooLong};
use crate::terminal::keys::Press;
use domain::{PromptId, PromptKind, SessionId, ToolState};
use keymap::{Chord, Command, Key};
use proto::client::{Prompt, Verdict};
use proto::front::Change;
use proto::tasks::{BoardRow, TaskOrder};

/// How far a notch of the wheel scrolls the preview.
const NOTCH_LINES: isize = 3;

impl App {
    pub(in crate::app::update) fn press_on_board(&mut self, press: Press) {
        let Some(board) = &mut self.board else { return };
        match (press, &board.focus) {
            (Press::Key(chord), Focus::List) => self.key_in_list(chord.on_us_layout()),
            (Press::Key(chord), Focus::Typing(..)) => self.key_while_typing(chord),
            (Press::Key(chord), Focus::Confirming(_)) => self.key_while_confirming(chord.on_us_layout()),
            (Press::Paste(text), Focus::Typing(..)) => self.edit_on_board(|editor| editor.paste(&text)),
            (Press::Wheel(notches), Focus::List) if !board.is_list_folded() => self.step_on_board(notches),
            (Press::Wheel(notches), _) => {
                if let Some(preview) = &mut board.preview {
                    preview.scroll_by(NOTCH_LINES * notches);
                }
            }
            (Press::Click(y), Focus::List) => {
                let clicked = board.listed.iter().find(|(row, _)| *row == y);
                if let Some(place) = clicked.and_then(|(_, session)| board.roster.place_of(session)) {
                    self.select_on_board(place);
                }
            }
            _ => {}
        }
    }

    fn step_on_board(&mut self, by: isize) {
        if let Some(place) = self.board.as_ref().and_then(|board| board.place()) {
            self.select_on_board(place.saturating_add_signed(by));
        }
    }

    fn page_on_board(&mut self, pages: isize) {
        if let Some(preview) = self.board.as_mut().and_then(|board| board.preview.as_mut()) {
            preview.scroll_pages(pages);
        }
    }

    fn focus_on(&mut self, focus: Focus) {
        if let Some(board) = &mut self.board {
            board.focus = focus;
        }
    }

    fn key_in_list(&mut self, chord: Chord) {
        let Some(board) = &mut self.board else { return };
        let is_escape = matches!(chord.plain(), Some(Key::Escape | Key::Char('q'))) || chord.control() == Some('c');
        match (chord.plain(), &mut board.lower) {
            _ if is_escape => {
                if !board.is_list_folded() {
                    return self.close_board();
                }
                board.lower = Lower::Transcript;
                board.is_zoomed = false;
            }
            (Some(Key::Char('?')), Lower::Keys) => board.lower = Lower::Transcript,
            (Some(Key::Char('?') | Key::Function(1)), _) => board.lower = Lower::Keys,
            (Some(Key::Char(' ')), _) => board.is_zoomed = !board.is_zoomed,
            (Some(Key::Up | Key::Char('k')), _) => self.step_on_board(-1),
            (Some(Key::Down | Key::Char('j')), _) => self.step_on_board(1),
            (Some(Key::Home | Key::Char('g')), _) => self.select_on_board(0),
            (Some(Key::End | Key::Char('G')), _) => self.select_on_board(usize::MAX),
            (Some(Key::Tab), _) => match board.roster.next_in_need(board.place().unwrap_or(0)) {
                Some(place) => self.select_on_board(place),
                None => self.tell("No other task needs you."),
            },
            (Some(Key::Char('t')), _) => board.focus = Focus::Typing(Typing::Spawn, Editor::default()),
            (Some(key @ (Key::Enter | Key::Char(_))), _) => {
                if let Some(row) = board.selected().cloned() {
                    self.key_for_row(key, &row);
                }
            }
            _ => self.run_on_board(chord),
        }
    }

    /// The few commands of the interface that mean something here.
    fn run_on_board(&mut self, chord: Chord) {
        match self.settings.command(chord) {
            Some(Command::Board) => self.close_board(),
            Some(Command::PageUp) => self.page_on_board(-1),
            Some(Command::PageDown) => self.page_on_board(1),
            Some(Command::Detach) => {
                self.close_board();
                self.run(Command::Detach);
            }
            Some(command @ (Command::Repaint | Command::Suspend | Command::Theme)) => self.run(command),
            _ => {}
        }
    }

    fn key_for_row(&mut self, key: Key, row: &BoardRow) {
        let session = row.session.clone();
        let status = Status::of(row);
        let name = label(row);
        // A task that is paused, or that a crash has left, may have a question too.
        let preview = self.board.as_ref().and_then(|board| board.preview());
        let is_asking = status == Status::Waiting || preview.is_some_and(|preview| preview.asking().is_some());
        let action = match key {
            Key::Enter if session == *self.settings.session() => return self.close_board(),
            Key::Enter => return self.change(Change::Visit(session)),
            Key::Char(letter @ ('y' | 'a' | 'n' | 's')) if is_asking => {
                return self.answer_on_board(letter, session);
            }
            Key::Char('y' | 'a' | 'n') => return self.tell(format!("{name} is not asking anything.")),
            Key::Char('s') => return self.focus_on(Focus::Typing(Typing::Steer(session), Editor::default())),
            Key::Char('d') => {
                let label = Some(name.into());
                return self.ask_for_review(Target { session, directory: row.directory.clone(), label });
            }
            Key::Char('p') if status.is_at_work() => Action::Order(session, TaskOrder::Pause),
            Key::Char('p') => Action::Order(session, TaskOrder::Resume),
            Key::Char('h') if status.is_failed_merge() => Action::HandBack(session),
            Key::Char('h') => return self.tell(format!("{name} has no conflict or failed check to hand back.")),
            Key::Char('m' | 'x') if row.name.is_none() => {
                return self.tell("That is not a task, so it has no worktree of its own to merge or drop.");
            }
            Key::Char('c') => return self.focus_on(Focus::Confirming(Action::Order(session, TaskOrder::Cancel))),
            Key::Char('m') => return self.focus_on(Focus::Confirming(Action::Merge(session))),
            Key::Char('x') => return self.focus_on(Focus::Confirming(Action::Drop(session))),
            _ => return,
        };
        self.act(action);
    }

    fn answer_on_board(&mut self, letter: char, session: SessionId) {
        let Some(board) = &mut self.board else { return };
        let Some(preview) = &mut board.preview else { return };
        let (Some(question), Some((_, tool))) = (preview.question_for_key(self.now_ms), preview.asking()) else {
            board.lower = Lower::Transcript;
            return self.warn("That came before the question could be read. Read it, then answer again.");
        };
        let can_save = matches!(&tool.state, ToolState::Asking { always, .. } if !always.is_empty());
        let verdict = match letter {
            'y' if !tool.wants_words() => Verdict::Allow,
            'a' if can_save => Verdict::Always,
            'a' => return self.tell("No rule can be saved for this."),
            _ => return self.focus_on(Focus::Typing(Typing::Answer(session, question), Editor::default())),
        };
        self.act(Action::Order(session, TaskOrder::Answer { question: Some(question), verdict }));
    }

    /// Forcing has a key of its own, so that an Enter too many cannot lose work.
    fn key_while_confirming(&mut self, chord: Chord) {
        let Some(board) = &mut self.board else { return };
        let Focus::Confirming(action) = std::mem::take(&mut board.focus) else { return };
        let confirms = if matches!(action, Action::DropByForce(_)) { Key::Char('F') } else { Key::Enter };
        if chord.plain() == Some(confirms) {
            self.act(action);
        }
    }

    fn key_while_typing(&mut self, chord: Chord) {
        if chord.plain() == Some(Key::Escape) || chord.control() == Some('c') {
            return self.focus_on(Focus::List);
        }
        match self.settings.command(chord) {
            Some(Command::Send) => self.submit_on_board(),
            Some(Command::Newline) => self.edit_on_board(|editor| editor.insert("\n")),
            Some(Command::PageUp | Command::PageDown | Command::Repaint | Command::Suspend) => self.run_on_board(chord),
            _ => self.edit_on_board(|editor| editor.press(chord)),
        }
    }

    fn edit_on_board(&mut self, change: impl FnOnce(&mut Editor) -> Result<(), TooLong>) {
        if let Some(Focus::Typing(_, editor)) = self.board.as_mut().map(|board| &mut board.focus)
            && change(editor).is_err()
        {
            self.refuse_as_too_long();
        }
    }

    fn submit_on_board(&mut self) {
        let Some(board) = &mut self.board else { return };
        let Focus::Typing(typing, editor) = &mut board.focus else { return };
        let text = editor.text().trim().to_owned();
        let preview = board.preview.as_ref();
        let asked_by = |session| preview.filter(|preview| preview.session() == session)?.asking();
        let has_begun = match &typing.clone() {
            Typing::Spawn => self.spawn(&text),
            Typing::Steer(_) if text.is_empty() => true,
            // The session would take the words for an answer, which they were not written as.
            Typing::Steer(session) if let Some((question, _)) = asked_by(session) => {
                *typing = Typing::Answer(session.clone(), question);
                return self.warn("It has asked something meanwhile. Send this again if it is the answer.");
            }
            Typing::Steer(session) => {
                let prompt = Prompt { id: PromptId(host::new_id("prm")), text, kind: PromptKind::Say, command: None };
                self.act(Action::Order(session.clone(), TaskOrder::Send(prompt)))
            }
            Typing::Answer(session, question) => {
                let verdict = if text.is_empty() { Verdict::Deny } else { Verdict::Words(text) };
                self.act(Action::Order(session.clone(), TaskOrder::Answer { question: Some(*question), verdict }))
            }
        };
        if has_begun {
            self.focus_on(Focus::List);
        }
    }
}
