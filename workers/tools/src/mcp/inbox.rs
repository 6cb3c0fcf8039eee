//! What one run of a server says without being asked, and the calls that are there to hear it.

use domain::text::one_line;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ProgressNotificationParam, ProgressToken};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{Notify, mpsc, oneshot, watch};

/// Progress is one line on the screen.
const PROGRESS_BYTES_MAX: usize = 300;

/// A server's request for input, and the way back to it.
pub(super) type Elicitation = (ElicitRequestParams, oneshot::Sender<ElicitResult>);

struct Caller {
    /// The server's name for the tool that is called.
    tool: String,
    /// The library chooses this as it sends the call.
    token: Option<ProgressToken>,
    can_ask: bool,
    progress: watch::Sender<String>,
    elicitations: mpsc::Sender<Elicitation>,
}

#[derive(Default)]
struct Contents {
    callers: Vec<Caller>,
    has_changed: bool,
    /// The server wants a login, and these words, which follow its name, say so.
    refusal: Option<String>,
}

/// All clones are one inbox.
#[derive(Clone, Default)]
pub(super) struct Inbox {
    contents: Arc<Mutex<Contents>>,
    hung_up: Arc<Notify>,
}

/// A call hears what is meant for it for as long as it holds this.
pub(super) struct Listener {
    pub(super) progress: watch::Receiver<String>,
    pub(super) elicitations: mpsc::Receiver<Elicitation>,
}

impl Inbox {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        contents.callers.retain(|caller| !caller.elicitations.is_closed());
        contents
    }

    pub(super) fn listen(&self, tool: &str, can_ask: bool) -> Listener {
        let (progress, heard_progress) = watch::channel(String::new());
        let (elicitations, heard_elicitations) = mpsc::channel(1);
        self.contents().callers.push(Caller { tool: tool.into(), token: None, can_ask, progress, elicitations });
        Listener { progress: heard_progress, elicitations: heard_elicitations }
    }

    /// A call of `tool` is being sent. It is a new one, or else one that is sent again with the user's answers.
    pub(super) fn note_token(&self, tool: &str, token: ProgressToken) {
        let mut contents = self.contents();
        let of_tool = contents.callers.iter_mut().filter(|caller| caller.tool == tool);
        if let Some(caller) = of_tool.min_by_key(|caller| caller.token.is_some()) {
            caller.token = Some(token);
        }
    }

    pub(super) fn take_progress(&self, news: &ProgressNotificationParam) {
        let contents = self.contents();
        let is_meant = |caller: &&Caller| caller.token.as_ref() == Some(&news.progress_token);
        let Some(caller) = contents.callers.iter().find(is_meant) else { return };
        let mut line = news.progress.to_string();
        if let Some(total) = news.total {
            line += &format!(" of {total}");
        }
        if let Some(message) = &news.message {
            line += &format!(": {message}");
        }
        caller.progress.send_replace(one_line(&line, PROGRESS_BYTES_MAX));
    }

    /// The request does not say which call it is for, so it goes to one that has a user, if any has.
    pub(super) async fn elicit(&self, request: ElicitRequestParams) -> ElicitResult {
        let chosen = self
            .contents()
            .callers
            .iter()
            .min_by_key(|caller| !caller.can_ask)
            .map(|caller| caller.elicitations.clone());
        let Some(caller) = chosen else { return ElicitResult::new(ElicitationAction::Decline) };
        let (reply, replied) = oneshot::channel();
        // If the call has ended, `reply` is dropped.
        let _ = caller.send((request, reply)).await;
        replied.await.unwrap_or_else(|_| ElicitResult::new(ElicitationAction::Cancel))
    }

    /// The server's lists are asked for again only when they are next needed, however often it says this.
    pub(super) fn note_change(&self) {
        self.contents().has_changed = true;
    }

    pub(super) fn take_change(&self) -> bool {
        std::mem::take(&mut self.contents().has_changed)
    }

    pub(super) fn set_refusal(&self, refusal: Option<String>) {
        self.contents().refusal = refusal;
    }

    /// Why the server refused its latest request, if that was for want of a login.
    pub(super) fn refusal(&self) -> Option<String> {
        self.contents().refusal.clone()
    }

    pub(super) fn note_hang_up(&self) {
        self.hung_up.notify_one();
    }

    /// Only one task may wait for this.
    pub(super) async fn hung_up(&self) {
        self.hung_up.notified().await;
    }
}
