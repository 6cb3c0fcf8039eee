//! What follows `/loop`: an order, or options as for `skein loop` and then the prompt.

use super::Settings;
use super::board::spawn;
use super::draft::{Given, split_options};
use domain::setup::Expanded;
use domain::{LoopOrder, LoopRequest, PromptId, SessionId};
use proto::request::Refusal;

pub(super) const USAGE: &str =
    "[--until \"COMMAND\"] [--every 10m] [--rounds N] [--for 8h] [--cost 5] [--yes] PROMPT; or pause, resume, stop";

/// These say only when the loop runs and ends, so the terminal's own grant serves.
const LIMITS: [&str; 6] = ["until", "every", "rounds", "for", "cost", "max-steps"];
const TERMS: [&str; 5] = ["approval", "model", "effort", "agent", "name"];
const SWITCHES: [&str; 4] = ["yes", "auto", "sandbox", "worktree"];

/// A loop that needs a grant of its own, which only `skein loop` can make.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LoopCommand {
    /// As typed, to be given back if the loop cannot be started.
    pub(crate) words: String,
    /// With `None` the loop is a new task.
    pub(crate) session: Option<SessionId>,
    pub(crate) arguments: Vec<String>,
}

pub(super) enum Wanted {
    Order(LoopOrder),
    Command(LoopCommand),
}

pub(super) fn read(words: &str, settings: &Settings) -> Result<Wanted, Refusal> {
    match words {
        "pause" => return Ok(Wanted::Order(LoopOrder::Pause)),
        "resume" => return Ok(Wanted::Order(LoopOrder::Resume)),
        "stop" => return Ok(Wanted::Order(LoopOrder::Stop)),
        _ => {}
    }
    let (mut options, prompt) = split_options(words, &[&LIMITS[..], &TERMS].concat(), &SWITCHES)?;
    if prompt.is_empty() {
        return Err(Refusal::new("say what each round is to do, after any options"));
    }
    let limited = limited_by(&options)?;
    if options.iter().all(|(name, _)| LIMITS.contains(name)) {
        let expanded = documents::expand_or_keep(&settings.templates(), prompt.into()).map_err(Refusal::new)?;
        let Expanded { text, command } = expanded;
        let request = LoopRequest { prompt: text, command, ..limited };
        return Ok(Wanted::Order(LoopOrder::Start(PromptId(host::new_id("loop")), request)));
    }
    let has_any = |names: &[&str]| options.iter().any(|(name, _)| names.contains(name));
    let session = (!has_any(&["worktree", "name"])).then(|| settings.session().clone());
    if !has_any(&["yes", "auto", "approval"]) {
        options.push(("approval", Some(settings.mode().name())));
    }
    if session.is_some() {
        options.push(("session", Some(&settings.session().0)));
    }
    let arguments = spawn::arguments(&options, settings.directory(), prompt, settings)?;
    Ok(Wanted::Command(LoopCommand { words: words.into(), session, arguments }))
}

/// A request that has the limits among these options, and no prompt yet.
fn limited_by(options: &[Given<'_>]) -> Result<LoopRequest, Refusal> {
    let mut request = LoopRequest::default();
    for (name, value) in options {
        let value = value.unwrap_or_default();
        let count = || match value.parse::<u32>() {
            Ok(count @ 1..) => Ok(count),
            _ => Err(Refusal(format!("--{name} needs a number, 1 or more"))),
        };
        match *name {
            "until" => request.until = Some(value.into()),
            "every" => request.limits.every_ms = Some(domain::milliseconds(value).map_err(Refusal::new)?),
            "for" => request.limits.time_ms = Some(domain::milliseconds(value).map_err(Refusal::new)?),
            "cost" => request.limits.cost_micros = Some(domain::micros(value).map_err(Refusal::new)?),
            "rounds" => request.limits.rounds = Some(count()?),
            "max-steps" => request.limits.steps = Some(count()?.into()),
            _ => {}
        }
    }
    Ok(request)
}
