//! `skein run`: one turn with no interface, and a few more if its answer does not fit a schema.

mod account;
mod allowances;
mod answer;
mod ending;
mod following;
mod prompt;
mod schema;
mod turn_printer;

use crate::args::{RunArgs, split_directory};
use crate::launch;
use crate::output::{note, notes};
use crate::terminal::ExitSignals;
use anyhow::{Result, ensure};
use client::Follower;
use domain::setup::Expanded;
use domain::text::size;
use domain::{CommandTerms, PromptId};
use ending::{RunOutcome, Trace};
use following::Turn;
use host::Home;
use profile::{GrantRequest, Presence};
use schema::{Misfit, Schema};
use serde_json::Value;
use turn_printer::TurnPrinter;

/// A model that has been told twice what is wrong with its answer seldom mends it the third time.
const ANSWERS_MAX: u32 = 3;

/// An answer is held whole in order to be checked. This is more than any model writes in one reply.
const CHECKED_BYTES_MAX: u64 = 4 << 20;

struct Run<'a> {
    turn: Turn<'a>,
    schema: Option<Schema>,
    /// The terms on which an answer is sent back.
    terms: Option<Box<CommandTerms>>,
}

pub(crate) async fn run(home: &Home, args: RunArgs) -> Result<()> {
    let output = args.output.clone();
    let mut run = match Run::begin(home, args).await {
        Ok(run) => run,
        Err(error) => return ending::conclude(&output, Trace::default(), Err(error)),
    };
    let ended = run.see_through().await;
    let printer = &run.turn.printer;
    if !(output.json || output.is_final || output.strict) {
        return ending::conclude(&output, printer.bare_trace(), ended);
    }
    match printer.trace() {
        Ok(trace) => ending::conclude(&output, trace, ended),
        Err(unreadable) => ending::conclude(&output, printer.bare_trace(), ended.and(Err(unreadable))),
    }
}

impl<'a> Run<'a> {
    /// Whatever is wrong with the arguments is found before anything is started.
    async fn begin(home: &'a Home, args: RunArgs) -> Result<Self> {
        let flags_to_rejoin = args.flags_to_rejoin();
        let (directory, words) = split_directory(&args.words)?;
        let schema = args.output.output_schema.as_deref().map(Schema::read).transpose()?;
        let files = prompt::find_files(&args.files)?;
        let (id, typed, printed) = match &args.rejoin[..] {
            [id, seq] => (PromptId(id.clone()), None, Some(seq.parse()?)),
            _ => {
                let piped = if args.no_stdin { Vec::new() } else { prompt::read_piped()? };
                (PromptId(host::new_id("prm")), Some(prompt::join(&words, &piped)?), None)
            }
        };
        let request = GrantRequest { presence: Presence::Absent, ..args.session.request(directory) };
        let mut prepared = profile::prepare(home, &request).await?;
        prepared.grant.profile.budget = args.budget.budget();
        notes(&prepared.config.warnings);
        allowances::add(&mut prepared.grant.loan, &args.allow)?;
        ensure!(
            !prepared.has_no_model,
            "{}\n\nTo try skein with no model: skein run --model {} hello",
            config::no_model_help(home).join("\n"),
            config::DEMO_MODEL
        );
        let expand = |typed: String| {
            // What only looks like a range in a piped log must not keep the prompt from being sent.
            let own_words = if words.trim().is_empty() { &typed } else { &words };
            super::preflight::expand_and_check(&prepared, &typed, own_words)
        };
        let mut unsent = typed.map(expand).transpose()?;
        // The words of such a prompt go to a subagent or to an MCP server, so nothing can be added for the model.
        let is_passed_on = unsent.as_ref().is_some_and(|Expanded { text, command }| {
            command.as_ref().is_some_and(|terms| terms.is_subtask) || prepared.grant.prompt_call(text).is_some()
        });
        ensure!(
            files.is_empty() || !is_passed_on,
            "--file cannot be used with a subtask or an MCP server's prompt; name the file in its arguments"
        );

        let mut signals = ExitSignals::listen()?;
        let starting = async {
            launch::join_tree(home).await?;
            if args.task.is_task() {
                super::spawn::make_task(home, &mut prepared, args.task, None).await?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            started = starting => started?,
            () = signals.any() => return Err(RunOutcome::Interrupted.because("interrupted before the prompt was sent")),
        }

        if let Some(Expanded { text, .. }) = unsent.as_mut().filter(|_| !is_passed_on) {
            *text = prompt::attach(std::mem::take(text), &files, prepared.grant.profile.directory.as_ref());
            if let Some(schema) = &schema {
                text.extend(["\n\n", &schema.request()]);
            }
        }
        let terms = terms_of_correction(unsent.as_ref());
        let session = prepared.session_or_new();
        let turn = Turn {
            home,
            follower: Follower::of_session(home, &session).resuming(prepared.grant.clone()),
            printer: TurnPrinter::new(home.clone(), session.clone(), id.clone(), &args.output, printed),
            session,
            grant: prepared.grant,
            first_prompt: id.clone(),
            prompt: id,
            unsent,
            signals,
            is_interrupted: false,
            flags_to_rejoin,
        };
        Ok(Self { turn, schema, terms })
    }

    /// Gives the answer that fits the schema, if there is a schema.
    async fn see_through(&mut self) -> Result<Option<Value>> {
        let budget = self.turn.grant.profile.budget;
        let mut answers = 0;
        loop {
            let outcome = self.turn.see_through().await?;
            self.turn.printer.require_completed(outcome, budget)?;
            let Some(schema) = &self.schema else { return Ok(None) };
            let trace = self.turn.printer.trace()?;
            let misfit = match check_reply(schema, &trace)? {
                Ok(answer) => return Ok(Some(answer)),
                Err(misfit) => misfit,
            };
            answers += 1;
            if answers == ANSWERS_MAX {
                let why = format!("the answer does not fit the schema after {ANSWERS_MAX} tries: {}", misfit.0);
                let cure = format!("`skein export {}` prints them", self.turn.session);
                return Err(RunOutcome::InvalidOutput.because(format!("{why}. {cure}")));
            }
            note(format_args!("the answer does not fit the schema: {}", misfit.0));
            if self.turn.is_interrupted {
                return Err(RunOutcome::Interrupted.because("the run was interrupted"));
            }
            let left = trace.account.left_of(budget, host::now_ms()).map_err(ending::over_budget)?;
            let correction = Expanded { text: schema.correction(&misfit), command: self.terms.clone() };
            self.turn.follow_up(answers + 1, correction, left).await;
        }
    }
}

fn check_reply(schema: &Schema, trace: &Trace<'_>) -> Result<Result<Value, Misfit>> {
    let reply = &trace.account.reply;
    if reply.bytes() > CHECKED_BYTES_MAX {
        return Ok(Err(Misfit(format!("it is over {}", size(CHECKED_BYTES_MAX)))));
    }
    let text = trace.reader.map(|reader| reply.read(reader)).transpose()?;
    Ok(schema.check(&text.unwrap_or_default()))
}

/// Sending an answer back must not lift the restrictions of the command that the first prompt came from.
fn terms_of_correction(first: Option<&Expanded>) -> Option<Box<CommandTerms>> {
    let only_reading = || Box::new(CommandTerms { name: "run".into(), is_read_only: true, ..CommandTerms::default() });
    // A program that has taken a run over does not know that command.
    let Some(first) = first else { return Some(only_reading()) };
    let terms = first.command.as_deref()?;
    Some(if terms.is_subtask { only_reading() } else { CommandTerms { shell: Vec::new(), ..terms.clone() }.into() })
}
