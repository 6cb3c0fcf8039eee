//! The events that make the first message of a turn.

use super::Draft;
use crate::machine::change::Opening;
use crate::machine::mentions::Mentions;
use domain::text::one_line;
use domain::{CompactionReason, Event, QueuedPrompt, TextRef};
use serde::Serialize;
use toolspec::Tool;

/// A call's summary fits one line of a wide terminal.
const SUMMARY_BYTES_MAX: usize = 200;

impl Draft<'_> {
    pub(super) fn begin_turn(&mut self, QueuedPrompt { prompt, text, .. }: QueuedPrompt, opening: Opening) {
        #[derive(Serialize)]
        struct Bash<'a> {
            command: &'a str,
            timeout: u32,
        }
        #[derive(Serialize)]
        struct Plain<'a> {
            command: &'a str,
        }
        #[derive(Serialize)]
        struct Subtask<'a> {
            prompt: &'a str,
            subagent_type: &'a str,
        }
        let message = self.info.messages;
        match opening {
            Opening::Compaction => {
                let reason = CompactionReason::Manual;
                self.events.push(Event::CompactionStarted {
                    message,
                    reason,
                    model: String::new(),
                    prompt: Some(prompt),
                });
            }
            Opening::Command(command) => {
                // The user ends their own command, so it has no timeout to speak of.
                let input = self.store_arguments(Bash { command: &command, timeout: u32::MAX });
                let summary = one_line(&command, SUMMARY_BYTES_MAX);
                self.events.push(Event::ShellStarted { prompt, message, input, summary });
            }
            Opening::Served(words) => {
                let text = (self.store)(words);
                self.events.push(Event::Prompted { prompt, message, text });
            }
            Opening::Words(mentions) => {
                self.events.push(Event::Prompted { prompt, message, text });
                self.attach(message, &mentions);
            }
            Opening::WordsWithOutput(mentions, commands) => {
                self.events.push(Event::Prompted { prompt, message, text });
                let next_part = self.attach(message, &mentions);
                for (command, part) in commands.into_iter().zip(next_part..) {
                    let input = self.store_arguments(Plain { command: &command });
                    self.add_call(message, part, toolspec::tools::Bash::NAME, input, &command);
                }
            }
            Opening::Subtask { command, agent, words } => {
                let text = (self.store)(format!("I gave /{command} to a subagent. Tell me what came of it."));
                self.events.push(Event::Prompted { prompt, message, text });
                let input = self.store_arguments(Subtask { prompt: &words, subagent_type: &agent });
                self.add_call(message, 1, toolspec::tools::Task::NAME, input, &format!("{agent}: /{command}"));
            }
        }
    }

    /// Adds advice to the prompt that has just been drafted. A command of the user's and a `/compact` are no prompts.
    pub(super) fn tell_of_reverted_files(&mut self) {
        let Some(&Event::Prompted { message, .. }) = self.events.first() else { return };
        let Some(advice) = self.info.context.reverted_files.advice() else { return };
        // Part 0 is the prompt's own text.
        let last_part = self.events.iter().filter_map(|event| event.target()?.1).max().unwrap_or(0);
        let text = (self.store)(advice);
        self.events.push(Event::Advised { message, part: last_part + 1, text });
    }

    /// Adds a call to the user's message, which the rules judge as they would the model's.
    fn add_call(&mut self, message: u32, part: u32, tool: &str, input: TextRef, summary: &str) {
        let call = domain::call_id(message, part);
        self.events.extend([
            Event::ToolInputStarted { message, part, text_id: input.id, call, tool: tool.into() },
            Event::ToolInputEnded { message, part, input, summary: one_line(summary, SUMMARY_BYTES_MAX) },
        ]);
    }

    /// Gives the number of the next part.
    fn attach(&mut self, message: u32, mentions: &Mentions) -> u32 {
        #[derive(Serialize)]
        struct Read<'a> {
            #[serde(rename = "filePath")]
            path: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            offset: Option<u64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            limit: Option<u64>,
        }
        // Part 0 is the prompt's own text.
        let mut parts = 1..;
        for (mention, part) in mentions.attached.iter().zip(&mut parts) {
            let offset = mention.lines.map(|lines| lines.first);
            let limit = mention.lines.map(|lines| lines.last.saturating_sub(lines.first).saturating_add(1));
            let input = self.store_arguments(Read { path: &mention.path, offset, limit });
            let summary = one_line(&mention.to_string(), SUMMARY_BYTES_MAX);
            self.events.push(Event::Attached { message, part, input, summary });
        }
        for (remark, part) in mentions.remarks().into_iter().zip(&mut parts) {
            let text = (self.store)(remark);
            self.events.push(Event::Noted { message, part, text });
        }
        parts.start
    }
}
