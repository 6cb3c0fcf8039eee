//! From Claude Code's rows to messages.

use super::branches::{Branches, Standing};
use super::rows::{ApiMessage, Block, Content, Row, Said, without_reminders};
use crate::logs::{Line, Transcript};
use domain::{Message, MessageState, PartKind, Role};

/// Claude Code gives this as the model of words that it has put in the model's mouth.
const NO_MODEL: &str = "<synthetic>";

pub(super) struct Converter<'a, 'b> {
    transcript: Transcript<'a, 'b>,
    branches: &'a Branches,
    is_subagent: bool,
    /// A slash command is a prompt only if it turns out to have gone to the model.
    command: Option<(Message, String)>,
    /// Where the messages begin that the next summary leaves.
    kept_from: Option<u32>,
}

impl<'a, 'b> Converter<'a, 'b> {
    pub(super) fn new(transcript: Transcript<'a, 'b>, branches: &'a Branches, is_subagent: bool) -> Self {
        Self { transcript, branches, is_subagent, command: None, kept_from: None }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.transcript.out.has_failed
    }

    pub(super) fn end(mut self) {
        self.note_command("");
        self.transcript.end();
    }

    pub(super) fn take(&mut self, line: &Line<'_>) {
        if let Err(trouble) = self.take_row(line) {
            self.transcript.lose(&trouble);
        }
    }

    fn take_row(&mut self, line: &Line<'_>) -> Result<(), String> {
        let row: Row<'_> = line.parse()?;
        if row.is_sidechain && !self.is_subagent {
            self.transcript
                .out
                .remark("subagents' messages in a session's own file are left out; their results are kept");
            return Ok(());
        }
        if !matches!(&*row.kind, "user" | "assistant" | "system" | "attachment") {
            return Ok(());
        }
        let uuid = row.uuid.as_deref().unwrap_or_default();
        let state = match self.branches.standing(line.number, uuid) {
            Ok(Standing::OnPath) => MessageState::Complete,
            Ok(Standing::Abandoned) => MessageState::Undone,
            Ok(Standing::Repeated) => return Ok(()),
            Err(error) => return Err(line.naming(&format!("cannot be placed ({error})"))),
        };
        let time_ms = row.time_ms().unwrap_or(self.transcript.out.session.created_ms);
        let head = |role| Message { state, origin: Some(uuid.into()), ..Message::finished(role, time_ms) };
        let message = || row.message().ok_or_else(|| line.naming("has a layout that is not known"));
        match &*row.kind {
            "assistant" => self.take_reply(&row, head(Role::Assistant), message()?),
            "user" if row.is_compact_summary => self.take_summary(head(Role::Summary), &message()?.content),
            "user" if row.is_meta => self.take_injected(&message()?.content),
            "user" => self.take_users(&row, head(Role::User), &message()?.content),
            _ if row.is_compaction() => {
                let out = &self.transcript.out;
                self.kept_from = row.preserved().iter().filter_map(|uuid| out.number_of(uuid)).min();
            }
            _ => {
                if let Some(content) = row.queued_prompt() {
                    self.take_users(&row, head(Role::Steer), &content);
                }
            }
        }
        Ok(())
    }

    /// One reply is several rows with one id, each of which repeats its usage.
    fn take_reply(&mut self, row: &Row<'_>, mut head: Message, message: ApiMessage<'_>) {
        let is_synthetic = message.model.as_deref() == Some(NO_MODEL);
        if is_synthetic && !row.is_api_error_message {
            return self.transcript.note(message.content.text());
        }
        self.send_command("");
        let uuid = head.origin.take().unwrap_or_default();
        head.origin = Some(message.id.unwrap_or_else(|| uuid.clone()));
        head.usage = message.usage;
        head.model = message.model.filter(|_| !is_synthetic).map(|model| format!("anthropic/{model}"));
        if row.is_api_error_message {
            head.error = Some(message.content.text());
        }
        if head.state == MessageState::Complete && row.is_api_error_message {
            head.state = MessageState::Failed;
        } else if head.state == MessageState::Complete && message.is_truncated {
            head.state = MessageState::Truncated;
        }
        match self.transcript.reply().filter(|reply| reply.origin == head.origin) {
            Some(reply) => {
                reply.usage = head.usage;
                // Some rows of calls that ran side by side lie off the path, though their reply is on it.
                if head.state != MessageState::Undone {
                    reply.state = head.state;
                }
            }
            None => self.transcript.begin_reply(head),
        }
        let no = self.transcript.reply_number();
        self.transcript.out.remember(&uuid, no);
        if !row.is_api_error_message {
            for block in message.content.blocks {
                self.take_block(block);
            }
        }
    }

    fn take_block(&mut self, block: Block<'_>) {
        match &*block.kind {
            "text" => self.transcript.words(PartKind::Text, block.text),
            "thinking" => self.transcript.words(PartKind::Reasoning, block.text),
            "tool_use" => self.transcript.call(block.id, &block.name, block.input.map_or("{}", |input| input.get())),
            "redacted_thinking" => {}
            kind => self.transcript.unknown(kind, block.json),
        }
    }

    fn take_summary(&mut self, head: Message, content: &Content<'_>) {
        self.note_command("");
        let is_on_path = head.state == MessageState::Complete;
        let no = self.transcript.message(head, &without_reminders(&content.text()), &[]);
        let kept_from = self.kept_from.take();
        if is_on_path {
            self.transcript.out.compact_at(no, kept_from);
        }
    }

    /// Of all that Claude Code injects, only what a slash command stands for is the user's.
    fn take_injected(&mut self, content: &Content<'_>) {
        if let Said::Prompt(expansion) = Said::of(&content.text()) {
            self.send_command(&expansion);
        }
    }

    fn take_users(&mut self, row: &Row<'_>, head: Message, content: &Content<'_>) {
        let mut has_results = false;
        for block in content.blocks.iter().filter(|block| block.kind == "tool_result") {
            has_results = true;
            self.take_result(row, block);
        }
        let images: Vec<_> = content.images().collect();
        match Said::of(&content.text()) {
            Said::Nothing if has_results || images.is_empty() => {}
            Said::Nothing => self.take_prompt(head, "", &images),
            // Other calls of the reply may still have results to come.
            Said::Prompt(words) if has_results => self.transcript.words(PartKind::Advice, words),
            Said::Prompt(words) => self.take_prompt(head, &words, &images),
            Said::Command(command) => {
                self.note_command("");
                self.command = Some((head, command));
            }
            Said::CommandOutput(output) => self.note_command(&output),
            Said::Interruption => {
                if let Some(reply) = self.transcript.reply().filter(|reply| reply.state == MessageState::Complete) {
                    reply.state = MessageState::Interrupted;
                }
            }
            Said::Notification(words) => self.transcript.words(PartKind::Advice, words),
        }
        for block in &content.blocks {
            if !matches!(&*block.kind, "text" | "image" | "tool_result") {
                self.transcript.out.count_unknown("part", &block.kind);
                self.transcript.note(format!("Attached a {}, which is not kept.", block.kind));
            }
        }
    }

    fn take_prompt(&mut self, head: Message, words: &str, images: &[String]) {
        self.note_command("");
        self.write_prompt(head, words, images);
    }

    fn write_prompt(&mut self, head: Message, words: &str, images: &[String]) {
        let uuid = head.origin.clone().unwrap_or_default();
        let no = self.transcript.message(head, words, images);
        self.transcript.out.remember(&uuid, no);
    }

    /// A result is matched by its call's id, since it can lie off the path.
    fn take_result(&mut self, row: &Row<'_>, block: &Block<'_>) {
        let content = Content::read(block.content).unwrap_or_default();
        let Some(call) = self.transcript.waiting_call(&block.id) else {
            return self.transcript.stray_result(&block.id, &content.text());
        };
        call.output = Some(content.text());
        call.has_failed = block.is_error;
        call.diff = row.diff();
        call.image = content.images().next();
    }

    /// The slash command that is held, if one is, went to the model.
    fn send_command(&mut self, expansion: &str) {
        if let Some((head, command)) = self.command.take() {
            self.write_prompt(head, format!("{command}\n\n{expansion}").trim(), &[]);
        }
    }

    /// The slash command that is held, if one is, was Claude Code's own business. No message is made for a note alone.
    fn note_command(&mut self, output: &str) {
        let Some((_, command)) = self.command.take() else { return };
        if self.transcript.out.session.messages > 0 {
            self.transcript.note(format!("{command}\n{output}").trim().into());
        }
    }
}
