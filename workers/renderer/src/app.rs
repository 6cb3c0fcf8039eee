//! The interface's state.
//!
//! Invariant: only [`App::update`] changes it. The fields are private to this module, every other method that can be
//! seen from outside takes `&self`, and no part has interior mutability. There is no I/O here: time comes in as an
//! argument, and all else goes out as [`Effect`]s. A review's sheet is on disk, but never changes and so is read as a value.
//!
//! Each of the [`parts`] owns its fields and knows nothing of `App`. [`update`] has what joins them.

pub(crate) mod board;
mod context_use;
mod draft;
pub(crate) mod dropped;
mod history;
pub(crate) mod looping;
mod menus;
mod message;
mod parts;
pub(crate) mod review;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use message::{BoardDrawn, BoardMessage, Drawn, Effect, Message};
pub(crate) use parts::connection::Connection;
pub(crate) use parts::settings::Settings;

use crate::input::editor::Editor;
use crate::input::menu::Menu;
use crate::saved::Saved;
use crate::terminal::selection::Selection;
use crate::terminal::style::{Ink, Palette};
use crate::transcript::Transcript;
use board::Board;
use board::action::{Action, Actions};
use domain::{PromptId, Question, SessionInfo, SessionStatus, Tool};
use parts::approvals::Approvals;
use parts::aside::Aside;
use parts::attention::Attention;
use parts::bearings::Bearings;
use parts::changes::Changes;
use parts::composer::Composer;
use parts::interruption::Interruption;
use parts::lookups::Lookups;
use parts::match_count::MatchCount;
use parts::outbox::Outbox;
use parts::panel::Panel;
use parts::plan::PendingPlan;
pub(crate) use parts::plan::PlanPlace;
use parts::requests::Requests;
use proto::front::{Attachment, Standing};
use review::Reviewing;
use std::ops::Range;

/// Shown until the next key.
pub(crate) struct Notice {
    pub(crate) text: String,
    pub(crate) ink: Ink,
}

/// `1 task needs you`, `2 tasks need you`.
pub(crate) fn need_you(count: u32) -> String {
    format!("{} need{} you", domain::text::counted(count, "task"), if count == 1 { "s" } else { "" })
}

pub(crate) struct App {
    settings: Settings,
    attention: Attention,
    changes: Changes,

    transcript: Transcript,
    composer: Composer,
    panel: Option<Panel>,
    approvals: Approvals,
    notice: Option<Notice>,
    /// The rows of the screen that the last frame gave to the menu.
    menu_rows: Range<usize>,

    connection: Connection,
    outbox: Outbox,
    requests: Requests,
    interruption: Interruption,
    aside: Option<Aside>,
    pending_plan: Option<PendingPlan>,
    /// The last plan that was given to a task.
    given_plan: Option<PlanPlace>,

    /// While it is open, it has the screen and the keys.
    board: Option<Board>,
    actions: Actions,
    reviewing: Reviewing,
    /// How many other sessions wait for the user, once the session server has said.
    others_waiting: Option<u32>,

    bearings: Bearings,
    lookups: Lookups,
    match_count: MatchCount,
    /// From when the mouse's button goes down until it comes up.
    selection: Option<Selection>,

    tree_bytes: Option<u64>,
    now_ms: u64,
    /// How far local time is ahead of UTC at a moment.
    utc_offset_ms: fn(u64) -> i64,
    /// Those of the update that is under way.
    effects: Vec<Effect>,
}

impl App {
    pub(crate) fn new(mut attachment: Attachment, saved: Saved, now_ms: u64) -> Self {
        let in_full = attachment.interface.transcript_window;
        let board = saved.board.or_else(|| (attachment.standing == Standing::UnderBoard).then(Default::default));
        let reopening =
            saved.review.open.clone().map(|target| Effect::Act(Action::Review(target, review::Order::Open)));
        Self {
            effects: board.iter().map(|_| Effect::FollowBoard).chain(reopening).collect(),
            reviewing: Reviewing::new(saved.review, now_ms),
            board: board.map(Board::new),
            actions: Actions::default(),
            others_waiting: None,
            notice: attachment.notice.take().map(|text| Notice { text, ink: Ink::Warning }),
            transcript: Transcript::new(attachment.session.clone(), saved.place, in_full),
            settings: Settings::new(attachment, saved.light),
            attention: Attention::new(now_ms),
            changes: Changes::default(),
            composer: Composer::new(Editor::new(saved.draft, saved.cursor).with_folds(saved.folds)),
            panel: None,
            approvals: Approvals::default(),
            menu_rows: 0..0,
            connection: Connection::new(now_ms),
            outbox: Outbox::new(saved.outbox, saved.stored),
            requests: Requests::default(),
            interruption: Interruption::default(),
            bearings: Bearings::default(),
            lookups: Lookups::default(),
            match_count: MatchCount::default(),
            selection: None,
            aside: None,
            pending_plan: None,
            given_plan: saved.given_plan,
            tree_bytes: None,
            now_ms,
            utc_offset_ms: |_| 0,
        }
    }

    pub(crate) fn in_time_zone(self, utc_offset_ms: fn(u64) -> i64) -> Self {
        Self { utc_offset_ms, ..self }
    }

    /// A moment as the user's clock has it.
    pub(crate) fn local_ms(&self, ms: u64) -> u64 {
        ms.saturating_add_signed((self.utc_offset_ms)(ms))
    }

    pub(crate) fn saved(&self) -> Saved {
        Saved {
            session: Some(self.settings.session().clone()),
            directory: self.settings.directory().into(),
            stored: self.outbox.is_session_stored(),
            draft: self.composer.draft_to_keep().into(),
            cursor: self.composer.editor().cursor(),
            folds: self.composer.folds_to_keep().clone(),
            outbox: self.outbox.prompts().into(),
            place: self.transcript.place().clone(),
            light: self.settings.light(),
            board: self.board.as_ref().map(Board::saved),
            review: self.reviewing.saved(),
            given_plan: self.given_plan.clone(),
        }
    }

    pub(crate) fn board(&self) -> Option<&Board> {
        self.board.as_ref()
    }

    pub(crate) fn reviewing(&self) -> &Reviewing {
        &self.reviewing
    }

    pub(crate) fn actions(&self) -> &Actions {
        &self.actions
    }

    pub(crate) fn others_waiting(&self) -> u32 {
        self.others_waiting.unwrap_or(0)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn palette(&self) -> Palette {
        self.settings.palette()
    }

    pub(crate) fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub(crate) fn info(&self) -> &SessionInfo {
        self.transcript.window().info()
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    pub(crate) fn panel(&self) -> Option<&Panel> {
        self.panel.as_ref()
    }

    pub(crate) fn notice(&self) -> Option<&Notice> {
        self.notice.as_ref()
    }

    pub(crate) fn bearings(&self) -> &Bearings {
        &self.bearings
    }

    /// Which match of how many, while a search is open.
    pub(crate) fn match_count(&self) -> Option<String> {
        let panel = self.panel.as_ref().filter(|panel| panel.searched().is_some_and(|words| !words.is_empty()))?;
        self.match_count.describe(panel.hit())
    }

    /// What is being dragged over with the mouse.
    pub(crate) fn selection(&self) -> Option<Selection> {
        self.selection.filter(|selection| selection.is_drag())
    }

    /// How many tokens the model in use has room for.
    pub(crate) fn context_limit(&self) -> u64 {
        let context = &self.info().context;
        let model = self.settings.grant().model_in_use(context);
        model.context_tokens(context.limit.filter(|_| context.model == Some(model.name())))
    }

    pub(crate) fn tree_bytes(&self) -> Option<u64> {
        self.tree_bytes
    }

    pub(crate) fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// What keys go to: the panel's input, or else the draft.
    pub(crate) fn input(&self) -> &Editor {
        self.panel.as_ref().map_or(self.composer.editor(), Panel::input)
    }

    /// The state of vim's keys, if they are in use.
    pub(crate) fn vim(&self) -> Option<&crate::input::vim::Vim> {
        (self.settings.interface().vim && self.panel.is_none()).then(|| self.composer.vim())
    }

    /// The panel's list, or else the completions of the draft.
    pub(crate) fn menu(&self) -> Option<&Menu> {
        self.panel.as_ref().map(Panel::menu).or(self.composer.completion())
    }

    /// The prompt whose turn is running, or about to.
    pub(crate) fn turn(&self) -> Option<&PromptId> {
        let info = self.info();
        let queued = info.queue.first().filter(|_| info.has_work()).map(|queued| &queued.prompt);
        info.running_prompt().or(queued).or(self.outbox.prompts().first().map(|prompt| &prompt.id))
    }

    pub(crate) fn is_at_first_question(&self) -> bool {
        self.question().is_some_and(|question| self.approvals.is_first(question))
    }

    pub(crate) fn is_working(&self) -> bool {
        self.turn().is_some() && self.info().status != SessionStatus::Waiting
    }

    /// Whether the screen changes with time alone, so that frames are due without any news.
    pub(crate) fn is_animated(&self) -> bool {
        if self.board.is_some() || self.reviewing.open().is_some() {
            return self.changes.is_holding_keys();
        }
        let has_spinner = self.is_working() || self.transcript.window().has_running_call();
        has_spinner || self.changes.is_holding_keys() || self.approvals.is_about_to_offer()
    }

    /// How long keys have been held back for a change.
    pub(crate) fn changing_for_ms(&self) -> Option<u64> {
        self.changes.held_for_ms(self.now_ms)
    }

    /// The newest message, if some of its calls wait for the user.
    fn waiting_message(&self) -> Option<&domain::Message> {
        self.transcript.window().latest().filter(|_| self.info().status == SessionStatus::Waiting)
    }

    /// The first question that waits. It is the only one that can be answered.
    pub(crate) fn question(&self) -> Option<Question> {
        self.waiting_message()?.question()
    }

    /// The call that [`Self::question`] is about.
    pub(crate) fn asking(&self) -> Option<&Tool> {
        self.waiting_message()?.asking().map(|(_, tool)| tool)
    }

    pub(crate) fn questions_waiting(&self) -> usize {
        self.waiting_message().map_or(0, |message| message.questions().count())
    }

    /// Whether a frame that shows this question may invite an answer to it.
    pub(crate) fn may_offer(&self, question: Question) -> bool {
        if self.changes.is_holding_keys() {
            // The keys that are held were typed before any new question could be read.
            return self.approvals.offered() == Some(question);
        }
        self.approvals.may_offer(question, self.now_ms)
    }
}
