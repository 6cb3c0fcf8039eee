//! What the model is sent, and how much of its context that takes.

use crate::{Event, RevertedFiles, TextRef};
use serde::{Deserialize, Serialize};

/// Past this many, the oldest is forgotten, and is given again if it is needed.
const INSTRUCTED_MAX: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextState {
    /// The model that the last step was sent to.
    pub model: Option<String>,
    /// The agent that the last step ran as, if the session has ever had one other than the default.
    pub agent: Option<String>,
    /// How much of the model's context the last step used.
    pub tokens: u64,
    /// How much context the model has, if its server has said.
    pub limit: Option<u64>,
    pub scope: Scope,
    /// What `AGENTS.md` and its like say.
    pub instructions: Option<TextRef>,
    /// The files of instructions that are in the messages which the model is still sent.
    pub instructed: Vec<Instructed>,
    pub situation: Option<Box<Situation>>,
    /// The last time that the session's own model gave way to the fallback.
    pub outage: Option<Box<Outage>>,
    pub reverted_files: RevertedFiles,
}

/// A package's instructions, and the message that has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instructed {
    pub file: String,
    pub message: u32,
}

/// What the model has been told of the date and the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    /// This is in the system prompt, so it changes only when a compaction has spoilt the server's cache anyway.
    pub first: String,
    /// If this differs, it has been said in the conversation.
    pub latest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub model: String,
    pub fallback: String,
    /// When `model` is worth asking again.
    pub until_ms: u64,
}

/// How much of a session the model is sent. Each number is a message's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub summary: Option<TextRef>,
    pub summary_at: u32,
    pub kept_from: u32,
    pub pruned_before: u32,
    pub stripped_before: u32,
}

impl Scope {
    /// The scope of a session that has only the first `messages` of this one.
    pub fn within(mut self, messages: u32) -> Self {
        if self.summary_at >= messages {
            self.summary = None;
            self.summary_at = 0;
            self.kept_from = 0;
        }
        self.pruned_before = self.pruned_before.min(messages);
        self.stripped_before = self.stripped_before.min(messages);
        self
    }
}

impl ContextState {
    /// The outage, if the last step was sent to the fallback because of it.
    pub fn outage_in_force(&self) -> Option<&Outage> {
        self.outage.as_deref().filter(|outage| self.model.as_ref() == Some(&outage.fallback))
    }

    fn apply_to_outage(&mut self, event: &Event) {
        match (event, &mut self.outage) {
            (Event::FellBack { model, fallback, until_ms }, outage) => {
                *outage = Some(Outage { model: model.clone(), fallback: fallback.clone(), until_ms: *until_ms }.into());
            }
            // The fallback has done no better, so the next turn begins with the first model.
            (Event::StepFailed { .. }, Some(outage)) => outage.until_ms = 0,
            (Event::ClockSetBack { by_ms }, Some(outage)) => outage.until_ms = outage.until_ms.saturating_sub(*by_ms),
            _ => {}
        }
    }

    fn apply_to_situation(&mut self, event: &Event) {
        match (event, &mut self.situation) {
            (Event::Situated { situation }, Some(told)) => told.latest.clone_from(situation),
            (Event::Situated { situation }, told) => {
                *told = Some(Situation { first: situation.clone(), latest: situation.clone() }.into());
            }
            // The message that told of a change may no longer be sent.
            (Event::CompactionEnded { .. } | Event::RevertCommitted { .. }, Some(told)) => {
                told.first.clone_from(&told.latest);
            }
            _ => {}
        }
    }

    fn apply_to_instructed(&mut self, event: &Event) {
        match event {
            Event::Instructed { message, files } => {
                self.instructed.extend(files.iter().map(|file| Instructed { file: file.clone(), message: *message }));
                self.instructed.drain(..self.instructed.len().saturating_sub(INSTRUCTED_MAX));
            }
            Event::CompactionEnded { recent, .. } => self.instructed.retain(|given| given.message >= *recent),
            Event::RevertCommitted { message } => self.instructed.retain(|given| given.message < *message),
            _ => {}
        }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        self.apply_to_instructed(event);
        self.apply_to_outage(event);
        self.apply_to_situation(event);
        self.reverted_files.apply(event);
        match event {
            Event::ModelSwitched { model } => {
                self.model = Some(model.clone());
                self.limit = None;
            }
            Event::AgentSwitched { agent } => self.agent = Some(agent.clone()),
            Event::ContextUpdated { text } => self.instructions = Some(*text),
            Event::ContextSized { tokens } => self.limit = Some(*tokens),
            Event::Pruned { before } => self.scope.pruned_before = *before,
            Event::Stripped { before } => self.scope.stripped_before = *before,
            Event::StepEnded { usage, .. } => self.tokens = usage.input_tokens.saturating_add(usage.output_tokens),
            Event::CompactionEnded { message, text, recent, usage, .. } => {
                self.scope = Scope { summary: Some(*text), summary_at: *message, kept_from: *recent, ..self.scope };
                self.tokens = usage.output_tokens;
            }
            Event::RevertCommitted { message } => self.scope = self.scope.within(*message),
            Event::Forked { scope, .. } => self.scope = *scope,
            _ => {}
        }
    }
}
