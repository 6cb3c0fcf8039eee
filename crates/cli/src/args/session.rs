//! The flags that say which session works, and on what terms.

use super::leeway::LeewayArgs;
use clap::Args;
use domain::{Budget, Effort};
use profile::{GrantRequest, SessionChoice};
use std::path::PathBuf;

#[derive(Args)]
pub(crate) struct SessionArgs {
    /// Go on with this directory's latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub(crate) resume: bool,
    /// Go on with this session
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// The model, as provider/model; demo/demo needs no server
    #[arg(short, long, value_name = "M")]
    pub(crate) model: Option<String>,
    /// How hard the model thinks: none, low, medium, high, xhigh or max
    #[arg(long, value_parser = effort)]
    pub(crate) effort: Option<Effort>,
    /// build, plan, or one of your own
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    #[command(flatten)]
    pub(crate) leeway: LeewayArgs,
}

impl SessionArgs {
    /// What these flags ask for, with a user present.
    pub(crate) fn request(self, directory: Option<PathBuf>) -> GrantRequest {
        let session = match self.session {
            Some(id) => SessionChoice::Named(id.as_str().into()),
            None if self.resume => SessionChoice::Latest,
            None => SessionChoice::New,
        };
        GrantRequest {
            directory,
            session,
            model: self.model,
            effort: self.effort,
            agent: self.agent,
            leeway: self.leeway.leeway(),
            ..GrantRequest::default()
        }
    }
}

fn effort(name: &str) -> Result<Effort, String> {
    let known = Effort::ALL.into_iter().find(|effort| effort.name().eq_ignore_ascii_case(name));
    known.ok_or_else(|| format!("use one of {}", Effort::ALL.map(Effort::name).join(", ")))
}

#[derive(Args)]
pub(crate) struct TaskArgs {
    /// Work in a new git worktree and branch, as a task
    #[arg(long)]
    pub(crate) worktree: bool,
    /// Name the session, which makes it a task
    #[arg(long, value_name = "N")]
    pub(crate) name: Option<String>,
}

#[derive(Args)]
pub(crate) struct BudgetArgs {
    /// End after this long, such as 8h
    #[arg(long = "for", value_name = "TIME", value_parser = domain::milliseconds)]
    pub(crate) time: Option<u64>,
    /// End once this much has been spent, by subagents too
    #[arg(long, value_name = "DOLLARS", value_parser = domain::micros)]
    pub(crate) cost: Option<u64>,
    /// End after this many replies of the model, those of subagents included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) max_steps: Option<u64>,
}

impl BudgetArgs {
    pub(crate) fn budget(&self) -> Budget {
        Budget { cost_micros: self.cost, time_ms: self.time, steps: self.max_steps }
    }
}
