//! Carrying out what the `plan` agent has proposed: in this session, or as a task.

use crate::app::App;
use crate::app::parts::plan::{PendingPlan, PlanPlace};
use crate::app::parts::requests::Reason;
use domain::setup::{Agent, Expanded};
use domain::{Api, MessageState, PartKind, PromptKind, Role};
use keymap::Command;
use proto::front::Change;
use proto::request::{Excerpt, Prose};

const PLANNER: &str = "plan";
const CARRY_OUT: &str = "Carry out the plan. You can change things now.";
const ONCE_MORE: &str = "To carry it out once more, add words to /carry-out or /carry-out-task.";

/// In the prompt of a task, these stand before the session's title and before the plan.
const BEFORE_TITLE: &str = " Plan: ";
const BEFORE_PLAN: &str = "\n\nCarry out this plan.";

impl App {
    /// Whether there is a plan that has not been given to a task.
    pub(crate) fn is_plan_offered(&self) -> bool {
        self.plan().is_some_and(|plan| self.given_plan.as_ref() != Some(&self.place_of(plan)))
    }

    fn place_of(&self, message: u32) -> PlanPlace {
        PlanPlace { session: self.settings.session().clone(), message }
    }

    /// The newest message, if it is the answer that ended a turn of the `plan` agent and nothing has followed it.
    fn plan(&self) -> Option<u32> {
        let info = self.info();
        let is_at_rest = self.turn().is_none() && info.looping.is_none() && info.reverted.is_none();
        if !is_at_rest || info.parent.is_some() || info.context.agent.as_deref() != Some(PLANNER) {
            return None;
        }
        // What `/review` and `/init` give is a report, whichever agent wrote it.
        if info.last_turn.is_of_built_in {
            return None;
        }
        let latest = self.transcript.window().latest()?;
        let is_answer = latest.role == Role::Assistant && latest.state == MessageState::Complete;
        let has_words = latest.parts.iter().any(|part| part.kind == PartKind::Text);
        (is_answer && has_words && latest.tools().next().is_none()).then_some(latest.no)
    }

    /// The agent that the user has switched to since, or else the first that may change things.
    fn builder(&self) -> Option<&Agent> {
        let loan = &self.settings.grant().loan;
        let primaries = loan.setup.agents.iter().filter(|agent| agent.is_primary);
        [&loan.agent].into_iter().chain(primaries).find(|agent| !agent.is_read_only && agent.name != PLANNER)
    }

    /// The plan's message and the agent for it. If either is missing, the user is told.
    ///
    /// A key is easily pressed twice, so it takes `words` to carry out a plan that a task has already.
    fn plan_and_builder(&mut self, words: &str) -> Option<(u32, String)> {
        match (self.plan(), self.builder().map(|agent| agent.name.clone())) {
            (Some(_), _) if words.is_empty() && !self.is_plan_offered() => {
                let board = self.settings.hint(Command::Board);
                self.warn(format!("A task has this plan already; {board} shows it. {ONCE_MORE}"));
            }
            (Some(plan), Some(builder)) => return Some((plan, builder)),
            (None, _) => self.warn("There is no plan to carry out. Use /agent plan, and wait for its answer."),
            (_, None) => self.warn("No agent here may change anything; `skein config` lists the agents."),
        }
        None
    }

    /// Returns whether it has begun.
    pub(super) fn carry_out(&mut self, words: &str) -> bool {
        let Some((_, builder)) = self.plan_and_builder(words) else { return false };
        if builder == self.settings.agent() {
            return self.send_carry_out(words);
        }
        self.pending_plan = Some(PendingPlan::Here(words.into()));
        self.change(Change::Agent(builder));
        true
    }

    /// Called when a change has been made.
    pub(super) fn go_on_with_plan(&mut self, change: &Change) {
        let is_due = |pending: &mut PendingPlan| matches!((pending, change), (PendingPlan::Here(_), Change::Agent(_)));
        if let Some(PendingPlan::Here(words)) = self.pending_plan.take_if(is_due) {
            self.send_carry_out(&words);
        }
    }

    fn send_carry_out(&mut self, words: &str) -> bool {
        self.send_prompt(PromptKind::Say, Expanded::plain(format!("{CARRY_OUT} {words}").trim_end().into()))
    }

    /// Returns whether it has begun.
    pub(super) fn carry_out_as_task(&mut self, words: &str) -> bool {
        let Some((plan, _)) = self.plan_and_builder(words) else { return false };
        self.pending_plan = Some(PendingPlan::AsTask(self.place_of(plan), words.into()));
        self.ask(Prose { session: self.settings.session().clone(), message: Some(plan) }, Reason::Plan);
        true
    }

    pub(super) fn spawn_with_plan(&mut self, plan: Excerpt) {
        let Some(PendingPlan::AsTask(place, words)) = self.pending_plan.take() else { return };
        if !plan.is_whole {
            return self.warn("The plan is too long to give to a task. Carry it out here, or ask for a shorter one.");
        }
        // The plan and the title may be a model's words, in which `@` must attach nothing.
        let title = self.info().title.replace('@', "");
        let plan = domain::embedded::embed("the plan", &plan.text);
        let options = self.options_for_builder(&words);
        if self.spawn(&format!("{options} {words}{BEFORE_TITLE}{title}{BEFORE_PLAN}{plan}")) {
            self.given_plan = Some(place);
            self.save();
        }
    }

    /// Returns whether a spawn that was refused was a plan's. The plan is offered again, so only the command comes back.
    pub(super) fn offer_plan_again(&mut self, spawned: &str) -> bool {
        let words = spawned.split_once(BEFORE_PLAN).and_then(|(start, _)| start.split_once(BEFORE_TITLE));
        let Some((words, _)) = words else { return false };
        self.given_plan = None;
        self.save();
        if self.plan().is_none() {
            return false;
        }
        if self.composer.text().is_empty() {
            self.composer.take_back(&format!("/{} {}", Command::CarryOutAsTask.name(), words.trim()));
            self.save();
        }
        true
    }

    /// The task gets the terminal's model, unless that is only the planner's or the builder has its own.
    fn options_for_builder(&self, words: &str) -> String {
        let is_given = |option: &str| words.split([' ', '=']).any(|word| word == option);
        let Some(builder) = self.builder().filter(|_| !is_given("--agent")) else { return String::new() };
        let mut options = format!("--agent \"{}\"", builder.name);
        let model = self.settings.model();
        let is_agents_model = builder.model.is_some() || self.settings.grant().loan.agent.model.is_some();
        if !is_agents_model && model.api != Api::Demo && !is_given("--model") {
            options += &format!(" --model \"{}\"", model.name());
            if let Some(effort) = model.effort.filter(|_| !is_given("--effort")) {
                options += &format!(" --effort {}", effort.name());
            }
        }
        options
    }
}
