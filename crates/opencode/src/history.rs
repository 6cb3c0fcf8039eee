//! From opencode's sessions, messages and parts to ours, one message for one.

use crate::shapes::{self, Attachment, ModelName, ShellOutput};
use base64::prelude::{BASE64_STANDARD, Engine};
use domain::diff::Entry;
use domain::{Message, MessageState, PartKind, Role, SessionId, SessionInfo, ToolFailure, ToolState, Usage};
use import::{Call, Importer, NO_RESULT, Outdated, TooLong, in_our_terms, is_image};

/// Release 0.1.0 misread the sessions of opencode 2. Their imports now carry this, so that its are replaced.
pub(crate) const SOURCE_VERSION_2: u64 = 1;

/// What a message's row says beside its JSON. An export has no rows, and says all of it in the JSON.
#[derive(Default)]
pub(crate) struct Columns<'a> {
    pub(crate) id: Option<&'a str>,
    pub(crate) kind: Option<&'a str>,
    pub(crate) time_ms: Option<u64>,
}

pub(crate) struct Converter<'a, 'b> {
    pub(crate) out: &'a mut Importer<'b>,
    revert: Option<String>,
    /// A fork has copies of the messages from before this time, which were paid for in its origin.
    forked_ms: Option<u64>,
    is_version_2: bool,
    /// The source's id for the latest message.
    latest: String,
    /// Where the messages that the next summary leaves begin.
    tail: Option<u32>,
    has_latest_failed: bool,
}

fn name(ModelName { provider, id }: ModelName) -> String {
    format!("{}/{id}", crate::names::provider_name(&provider))
}

impl<'a, 'b> Converter<'a, 'b> {
    /// `None` if the session is not to be imported.
    pub(crate) fn begin(out: &'a mut Importer<'b>, session: shapes::Session) -> Option<Self> {
        let shapes::Session { id, parent, directory, location, is_fork, title, agent, model, revert, time } = session;
        let is_version_2 = location.is_some();
        let directory = location.map_or(directory, |location| location.directory);
        let created_ms = time.created.0.or(time.updated.0).unwrap_or(0);
        let parent = parent.map(SessionId);
        let model = model.map(name);
        let updated_ms = time.updated.0.unwrap_or(created_ms);
        let mut info = SessionInfo {
            parent,
            directory,
            title: title.unwrap_or_default(),
            context: domain::ContextState { agent, model, ..Default::default() },
            created_ms,
            updated_ms,
            ..SessionInfo::new(SessionId(id))
        };
        if is_version_2 {
            info.listing.source_version = SOURCE_VERSION_2;
            if out.outdated(&info.id, SOURCE_VERSION_2) == Some(Outdated::ChangedHere) {
                out.remark(&format!(
                    "{} was changed here after an older import, so it is left as it is; to have it anew, delete it and import again",
                    info.id
                ));
            }
        }
        out.begin(info).then(|| Self {
            out,
            revert: revert.map(|revert| revert.message),
            forked_ms: is_fork.then_some(created_ms),
            is_version_2,
            latest: String::new(),
            tail: None,
            has_latest_failed: false,
        })
    }

    pub(crate) fn message(&mut self, columns: Columns<'_>, json: Result<&str, TooLong>) {
        let (mut source, broken) = match json.map(serde_json::from_str::<shapes::Message>) {
            Ok(Ok(source)) => (source, None),
            Ok(Err(error)) => (shapes::Message::default(), Some(format!("is not valid JSON ({error})"))),
            Err(too_long) => (shapes::Message::default(), Some(too_long.to_string())),
        };
        self.latest = columns.id.unwrap_or(&source.id).to_owned();
        if self.revert.as_ref() == Some(&self.latest) {
            self.out.session.reverted = Some(self.out.session.messages);
        }
        self.out.remember(&self.latest, self.out.session.messages);
        let kind = columns.kind.or(source.kind.as_deref()).unwrap_or(&source.role).to_owned();
        let summary = source.summary.take();
        let role = match &*kind {
            "synthetic" if source.metadata.source.as_deref() == Some("shell") => return,
            "user" | "shell" | "synthetic" => Role::User,
            "compaction" => Role::Summary,
            "assistant" if summary.as_ref().is_some_and(|summary| summary.get() == "true") => Role::Summary,
            "agent-switched" | "model-switched" | "location-switched" => return,
            "system" if broken.is_none() => return self.out.note(&source.text.unwrap_or_default()),
            // It ends a turn, and repeats the error of the turn's last message if there was one.
            "idle" if source.error.is_none() || self.has_latest_failed => return,
            _ => Role::Assistant,
        };
        let time_ms = source.time.created.0.or(columns.time_ms).unwrap_or(self.out.session.created_ms);
        let mut message = Message { origin: Some(self.latest.clone()), time_ms, ..head(&mut source, role, &kind) };
        if self.forked_ms.is_some_and(|forked_ms| time_ms < forked_ms) {
            message.usage = Usage::default();
        }
        self.has_latest_failed = matches!(message.state, MessageState::Failed | MessageState::Interrupted);
        let is_whole_summary = role == Role::Summary && message.state == MessageState::Complete;
        let no = self.out.message(message);
        if is_whole_summary && self.out.session.reverted.is_none() {
            let kept = source.metadata.keep_id.as_deref().and_then(|id| self.out.number_of(id));
            self.out.compact_at(no, kept.or(self.tail.take()));
        }

        let summary = summary.and_then(|summary| serde_json::from_str::<String>(summary.get()).ok());
        match (&*kind, source.text.take().or(summary), broken) {
            (.., Some(trouble)) => self.out.lose_here(&format!("message {} {trouble}", self.latest)),
            ("shell", ..) => self.users_command(&mut source),
            ("user" | "assistant" | "synthetic" | "compaction" | "idle", text, _) => {
                if let Some(text) = text {
                    self.out.counts.parts += 1;
                    self.out.part(PartKind::Text, &text);
                }
            }
            _ => self.unknown("message", &kind, json.unwrap_or_default()),
        }
        for file in &source.files {
            self.attach(file);
        }
        for part in &source.content {
            self.part(part.get());
        }
    }

    fn users_command(&mut self, source: &mut shapes::Message) {
        let input = &serde_json::json!({ "command": source.command }).to_string();
        let output = match source.output.take() {
            Some(ShellOutput::Text(output) | ShellOutput::Page { output }) => output,
            None => String::new(),
        };
        let output = &with_status(output, source.exit);
        self.out.counts.parts += 1;
        self.out.call(Call {
            id: "",
            name: "bash",
            input,
            state: ToolState::Succeeded,
            output,
            diff: None,
            image: None,
        });
    }

    fn attach(&mut self, Attachment { name, mime, data }: &Attachment) {
        self.out.counts.parts += 1;
        let name = name.as_deref().unwrap_or("a file");
        let url = format!("data:{mime};base64,{data}");
        if is_image(&url) {
            return self.out.attach_image(name, &url);
        }
        match BASE64_STANDARD.decode(data).ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
            Some(content) if !content.is_empty() => self.out.attach(name, &content, None),
            _ => self.out.note(&format!("Attached {name}")),
        }
    }

    fn unknown(&mut self, what: &str, kind: &str, json: &str) {
        self.out.count_unknown(what, kind);
        self.out.note(&format!("From opencode: {json}"));
    }

    pub(crate) fn part(&mut self, json: &str) {
        let lost = self.out.counts.lost;
        self.convert(json);
        self.out.counts.parts += u64::from(self.out.counts.lost == lost);
    }

    fn convert(&mut self, json: &str) {
        let part = match serde_json::from_str::<shapes::Part>(json) {
            Ok(part) => part,
            Err(error) => {
                let message = &self.latest;
                return self.out.lose_here(&format!("a part of message {message} is not valid JSON ({error})"));
            }
        };
        match &*part.kind {
            "text" if part.ignored => self.out.note(&part.text),
            "text" | "subtask" => self.out.part(PartKind::Text, &part.text),
            "reasoning" => self.out.part(PartKind::Reasoning, &part.text),
            "tool" => self.call(part),
            "file" if is_image(&part.url) => self.out.attach_image(&part.name, &part.url),
            // opencode puts a text file's contents in a part of their own.
            "file" => self.out.note(&format!("Attached {}", part.name)),
            "agent" => self.out.note(&format!("For the agent {}", part.name)),
            "compaction" => {
                self.tail = part.tail_start_id.and_then(|id| self.out.number_of(&id));
                self.out.note("The context was compacted.");
            }
            // These repeat what the message says, or name objects in opencode's own store.
            "step-start" | "step-finish" | "patch" | "snapshot" | "retry" => {}
            kind => self.unknown("part", kind, json),
        }
    }

    fn call(&mut self, shapes::Part { id, name, call, state: source, .. }: shapes::Part) {
        let joined = || source.content.iter().map(|item| &*item.text).collect::<Vec<_>>().join("\n");
        let (state, output) = match &*source.status {
            "completed" => (ToolState::Succeeded, source.output.unwrap_or_else(joined)),
            "error" => (ToolState::Failed(ToolFailure::Error), source.error.unwrap_or_default().into_words()),
            _ => (ToolState::Failed(ToolFailure::Unknown), NO_RESULT.into()),
        };
        let output = with_status(output, source.metadata.exit);
        if source.time.compacted.0.is_some() {
            self.out.session.context.scope.pruned_before = self.out.session.messages;
        }
        let diff = diff_of(&source.metadata);
        let image = source.attachments.iter().chain(&source.content).map(|file| &*file.url).find(|url| is_image(url));
        let input = source.input.as_ref().map_or("{}", |input| input.get());
        // Version 1 has the names that skein has.
        let (name, input) = if self.is_version_2 { in_our_terms(&name, input) } else { (&*name, input.into()) };
        self.out.counts.tool_calls += 1;
        self.out.call(Call {
            id: &call.unwrap_or(id),
            name,
            input: &input,
            state,
            output: &output,
            diff: diff.as_deref(),
            image,
        });
    }
}

/// Version 2 may have said already how the command ended.
fn with_status(mut output: String, exit: Option<i64>) -> String {
    if let Some(status) = exit.filter(|status| *status != 0)
        && !output.ends_with(&format!("Exited with code {status}"))
    {
        output += &format!("\nThe command exited with status {status}.");
    }
    output
}

fn diff_of(metadata: &shapes::Metadata) -> Option<String> {
    let hunks = |patch: &str| Some(patch[patch.find("\n@@ ")? + 1..].to_owned());
    match &metadata.files[..] {
        _ if metadata.diff.is_some() => hunks(metadata.diff.as_ref()?),
        [] => None,
        [only] => hunks(&only.patch),
        files => {
            let named = |file: &shapes::ChangedFile| {
                Some(format!("{}\n{}\n", Entry::File(&file.file), hunks(&file.patch)?.trim_end_matches('\n')))
            };
            Some(files.iter().filter_map(named).collect())
        }
    }
}

fn head(source: &mut shapes::Message, role: Role, kind: &str) -> Message {
    let (state, error) = match source.error.take() {
        Some(error) if error.is_abort() => (MessageState::Interrupted, None),
        Some(error) => (MessageState::Failed, Some(error.into_words())),
        None if kind == "compaction" && source.status.as_deref() == Some("failed") => (MessageState::Failed, None),
        None if kind == "compaction" && source.status.as_deref() == Some("running") => {
            (MessageState::Interrupted, None)
        }
        None if source.finish.as_deref() == Some("length") => (MessageState::Truncated, None),
        None if kind == "assistant" && source.time.completed.0.is_none() && source.finish.is_none() => {
            (MessageState::Interrupted, None)
        }
        None => (MessageState::Complete, None),
    };
    let tokens = &source.tokens;
    let named = source.provider.take().zip(source.model_id.take());
    let usage = Usage {
        input_tokens: (tokens.input + tokens.cache.read + tokens.cache.write) as u64,
        cached_tokens: tokens.cache.read as u64,
        cache_write_tokens: tokens.cache.write as u64,
        output_tokens: (tokens.output + tokens.reasoning) as u64,
        cost_micros: (source.cost * 1e6).round() as u64,
    };
    let model = named
        .map(|(provider, id)| ModelName { provider, id })
        .or(source.model.take())
        .filter(|_| role != Role::User)
        .map(name);
    Message { state, error, usage, model, ..Message::finished(role, 0) }
}
