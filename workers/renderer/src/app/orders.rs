//! Commands that act on the session: undo, loops, and answering its questions.

use super::{App, Effect, Panel, Pending, Purpose};
use crate::menu::{Choice, Item};
use proto::client::{ToSession, Verdict};
use proto::query::{Query, Revert, RevertReport};
use proto::{LoopOrder, LoopRequest, PromptId, ToolState};

impl App {
    pub(super) fn order_loop(&mut self, words: &str) {
        let order = match words {
            "pause" => LoopOrder::Pause,
            "resume" => LoopOrder::Resume,
            "stop" => LoopOrder::Stop,
            _ => match LoopRequest::parse(words) {
                Ok(request) => LoopOrder::Start(PromptId(host::new_id("loop")), request),
                Err(why) => return self.warn(format!("{why}.")),
            },
        };
        // The draft is cleared once this has worked.
        self.ask(Query::Loop(order), Pending::Loop);
    }

    pub(super) fn show_report(&mut self, report: RevertReport, how: Option<Revert>) {
        let Some(how) = how else {
            let page = [report.notes.join("\n"), report.diff].join("\n");
            return match page.trim() {
                "" => self.tell("This session has changed nothing."),
                page => self.open(Panel::paged(
                    Purpose::Choose("What this session has changed".into()),
                    page.into(),
                    vec![Item::new("Close", Choice::Nothing)],
                )),
            };
        };
        let lines = report.lines(how).join("\n");
        if how.apply {
            if ["", &self.undone_prompt].contains(&self.editor.text()) {
                self.editor.set(&report.prompt);
                self.undone_prompt = report.prompt;
            }
            return self.tell(lines);
        }
        let (verb, apply) = (if how.redo { "Redo" } else { "Undo" }, Revert { apply: true, ..how });
        // So that typing y or n answers it, as it does an approval.
        let yes = format!("Yes, {}", verb.to_lowercase());
        let mut items = vec![Item::new(
            if report.conflicts.is_empty() { yes.clone() } else { format!("{yes}, and keep my later changes") },
            Choice::Revert(apply),
        )];
        items.extend((!report.conflicts.is_empty()).then(|| {
            Item::new(format!("{yes}, and overwrite my later changes"), Choice::Revert(Revert { force: true, ..apply }))
        }));
        items.push(Item::new("No, leave it", Choice::Nothing));
        let title = format!("{verb} {}", proto::text::one_line(&report.prompt, 50));
        self.open(Panel::paged(Purpose::Choose(title.trim_end().into()), format!("{lines}\n{}", report.diff), items));
    }

    /// What a draft means as the answer to the question that is waiting, if it is one.
    pub(super) fn verdict(&self, text: &str) -> Option<Verdict> {
        let (_, tool) = self.question().and(self.transcript.window.latest.as_ref())?.asking()?;
        let can_save = matches!(&tool.state, ToolState::Asking { always, .. } if !always.is_empty());
        match &*text.to_lowercase() {
            "" => None,
            _ if tool.name == "question" => (!text.starts_with(['/', '!'])).then(|| Verdict::Words(text.into())),
            "y" | "yes" => Some(Verdict::Allow),
            "a" | "always" if can_save => Some(Verdict::Always),
            "n" | "no" => Some(Verdict::Deny),
            lower => ["n ", "n,", "no,"]
                .iter()
                .any(|start| lower.starts_with(start))
                .then(|| Verdict::Words(text.trim_start_matches(char::is_alphabetic)[1..].trim().into())),
        }
    }

    /// Only a question that is on screen can be answered. One that is not is brought there.
    pub(super) fn answer(&mut self, verdict: Verdict) {
        if let Some(question) = self.question() {
            if self.shown.question == Some(question) {
                self.effects.push(Effect::Send(ToSession::Answer { question, verdict }));
            }
            self.transcript.go_to(None);
        }
    }
}
