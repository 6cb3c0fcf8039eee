//! From Codex's rows to messages.

use super::Survey;
use super::lineage::{Lineage, Place};
use super::rows::{Compacted, Event, Item, LatestPrompt, Row, Tokens, TurnContext, UsageRecord};
use crate::logs::{Transcript, read_as};
use domain::{Message, MessageState, PartKind, Role, Usage};

const ENCRYPTED_SUMMARY: &str =
    "Codex compacted the context here. Its summary is encrypted, so the history stays whole.";

pub(super) struct Converter<'a, 'b> {
    transcript: Transcript<'a, 'b>,
    survey: &'a Survey,
    provider: String,
    model: Option<String>,
    /// The row in hand.
    place: Place,
    time_ms: u64,
    /// The held reply has had a result or its usage, so the model's next item begins another.
    is_reply_over: bool,
    /// What was spent on a reply that is not held, such as a summary.
    unclaimed: Usage,
    /// The running total of the last `token_count`, which is repeated whenever nothing was spent.
    total: Tokens,
    /// The images of the last item with the user's role. Its event only names their files.
    images: Vec<String>,
    latest_prompt: LatestPrompt,
    /// The counts of messages, parts and calls before the session began, while its inherited rows are read.
    counts_before: Option<[u64; 3]>,
}

impl<'a, 'b> Converter<'a, 'b> {
    pub(super) fn new(transcript: Transcript<'a, 'b>, lineage: &Lineage, survey: &'a Survey) -> Self {
        let counts = &transcript.out.counts;
        Self {
            counts_before: Some([counts.messages, counts.parts, counts.tool_calls]),
            time_ms: transcript.out.session.created_ms,
            transcript,
            survey,
            provider: lineage.meta.model_provider.clone().unwrap_or_else(|| "openai".into()),
            model: None,
            place: Place { index: 0, is_inherited: false },
            is_reply_over: false,
            unclaimed: Usage::default(),
            total: Tokens::default(),
            images: Vec::new(),
            latest_prompt: LatestPrompt::default(),
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.transcript.out.has_failed
    }

    pub(super) fn end(mut self, trouble: Option<String>) {
        if let Some(trouble) = trouble {
            self.transcript.lose(&trouble);
        }
        self.transcript.end();
    }

    pub(super) fn take(&mut self, place: Place, row: Result<Row<'_>, String>) {
        self.place = place;
        if !place.is_inherited {
            self.uncount_inherited();
        }
        match row {
            Ok(row) if self.take_row(&row).is_none() => {
                let time = host::timestamp(self.time_ms);
                self.transcript
                    .lose(&format!("a row of the kind {:?}, at {time}, has a layout that is not known", row.kind));
            }
            Ok(_) => {}
            Err(trouble) => self.transcript.lose(&trouble),
        }
    }

    /// What a fork inherits is counted with the session that it comes from.
    fn uncount_inherited(&mut self) {
        let Some([messages, parts, tool_calls]) = self.counts_before.take() else { return };
        self.transcript.end_reply();
        let counts = &mut self.transcript.out.counts;
        counts.messages = messages;
        counts.parts = parts;
        counts.tool_calls = tool_calls;
    }

    /// `None` if the row is in a layout that is not known.
    fn take_row(&mut self, row: &Row<'_>) -> Option<()> {
        self.time_ms = row.time_ms().unwrap_or(self.time_ms);
        match &*row.kind {
            "response_item" if row.metadata.compaction_output => self.transcript.end_reply(),
            "response_item" => self.take_item(row.item()?, row.payload?.get()),
            "event_msg" => self.take_event(row.event()?),
            "token_usage_record" => self.spend(read_as::<UsageRecord>(row.payload)?.usage),
            "compacted" => self.take_summary(&read_as::<Compacted>(row.payload)?.message),
            "turn_context" => {
                if let Some(TurnContext { model }) = read_as(row.payload) {
                    self.model = Some(format!("{}/{model}", self.provider));
                }
            }
            _ => {}
        }
        Some(())
    }

    fn head(&mut self, role: Role) -> Message {
        let mut head = Message::finished(role, self.time_ms);
        if self.survey.is_rolled_back(self.place.index) {
            head.state = MessageState::Undone;
        }
        if role != Role::User {
            head.model.clone_from(&self.model);
            head.usage = std::mem::take(&mut self.unclaimed);
        }
        head
    }

    /// Sees to it that a reply is held which the model's next item belongs to.
    fn open_reply(&mut self, id: Option<&str>) {
        if self.is_reply_over || self.transcript.reply().is_none() {
            let head = Message { origin: id.map(String::from), ..self.head(Role::Assistant) };
            self.transcript.begin_reply(head);
            self.is_reply_over = false;
        }
    }

    fn take_item(&mut self, item: Item<'_>, json: &str) {
        match (&*item.kind, &*item.role) {
            ("message", "assistant") => {
                self.open_reply(item.id.as_deref());
                self.transcript.words(PartKind::Text, item.content.text());
            }
            ("message", "user") => self.images = item.content.into_images().collect(),
            ("reasoning", _) => {
                self.open_reply(item.id.as_deref());
                self.transcript.words(PartKind::Reasoning, item.summary.text());
                self.transcript.words(PartKind::Reasoning, item.content.text());
            }
            ("function_call" | "custom_tool_call" | "tool_search_call" | "local_shell_call", _) => {
                // A call that comes while others wait for their results is of their reply, or those would be lost.
                self.is_reply_over &= !self.transcript.has_waiting_call();
                self.open_reply(item.id.as_deref());
                let name = item.name.as_deref().unwrap_or(item.kind.trim_end_matches("_call"));
                self.transcript.call(item.call_id.clone().unwrap_or_default(), name, &item.arguments());
            }
            ("function_call_output" | "custom_tool_call_output" | "tool_search_output", _) => self.take_output(&item),
            ("web_search_call", _) => {
                self.open_reply(item.id.as_deref());
                self.transcript.note(format!("Searched the web: {}", item.arguments()));
            }
            // These are Codex's own instructions, or name what only Codex or its provider can read.
            ("message" | "compaction" | "ghost_snapshot", _) => {}
            (kind, _) => self.transcript.unknown(kind, json),
        }
    }

    fn take_output(&mut self, item: &Item<'_>) {
        self.is_reply_over = true;
        let id = item.call_id.as_deref().unwrap_or_default();
        let output = item.output();
        let Some(call) = self.transcript.waiting_call(id) else {
            return self.transcript.stray_result(id, &output.text);
        };
        call.output = Some(output.text);
        call.image = output.image;
        call.has_failed |= output.has_failed;
    }

    fn take_event(&mut self, event: Event) {
        match event {
            Event::Prompt(prompt) if self.latest_prompt.is_new(&prompt) => {
                let head = self.head(Role::User);
                self.transcript.message(head, &prompt.text, &std::mem::take(&mut self.images));
            }
            Event::CallEnded { id, has_failed, diff } => {
                if let Some(call) = self.transcript.waiting_call(&id) {
                    call.has_failed = has_failed;
                    call.diff = diff;
                }
            }
            Event::TokenCount(count) => {
                let has_records = self.survey.first_usage_record.is_some_and(|first| first < self.place.index);
                if !has_records && count.total_token_usage != self.total {
                    self.spend(count.last_token_usage);
                }
                self.total = count.total_token_usage;
            }
            Event::TurnStarted => self.transcript.end_reply(),
            Event::TurnFailed(error) => {
                let head = self.head(Role::Assistant);
                let state = if head.state == MessageState::Undone { head.state } else { MessageState::Failed };
                self.transcript.begin_reply(Message { state, error: Some(error), ..head });
                self.transcript.end_reply();
            }
            Event::TurnAborted => {
                if let Some(reply) = self.transcript.reply().filter(|reply| reply.state == MessageState::Complete) {
                    reply.state = MessageState::Interrupted;
                }
                self.is_reply_over = true;
            }
            Event::Prompt(_) | Event::RolledBack { .. } | Event::Other => {}
        }
    }

    fn spend(&mut self, tokens: Tokens) {
        self.is_reply_over = true;
        // The session that a fork comes from has paid for what it inherits.
        if self.place.is_inherited {
            return;
        }
        match self.transcript.reply() {
            Some(reply) => tokens.add_to(&mut reply.usage),
            None => tokens.add_to(&mut self.unclaimed),
        }
    }

    fn take_summary(&mut self, summary: &str) {
        if summary.trim().is_empty() {
            return self.transcript.note(ENCRYPTED_SUMMARY.into());
        }
        let head = self.head(Role::Summary);
        let is_in_force = head.state == MessageState::Complete;
        let no = self.transcript.message(head, summary, &[]);
        if is_in_force {
            self.transcript.out.compact_at(no, None);
        }
    }
}
