//! A lease as one supervisor hands it to the next, which may be of another version.
//!
//! Invariant: this is the shape that release 0.1.0 sends and reads, so it only ever gains fields that have defaults.

use crate::tools::TurnKey;
use crate::{Grant, Lease, Loan};
use domain::setup::{Agent, Setup};
use domain::{Approval, Budget, Leeway, Model, ProcessId, Profile, PromptId, Secret, SessionId, Weigh};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub struct HandedLease {
    session: SessionId,
    prompt: PromptId,
    grant: HandedGrant,
}

#[derive(Clone, Serialize, Deserialize)]
struct HandedGrant {
    directory: String,
    env: Vec<(OsString, OsString)>,
    approval: Approval,
    model: Model,
    small_model: Option<Model>,
    secrets: Vec<Secret>,
    is_attended: bool,
    agent: Agent,
    setup: Arc<Setup>,
    #[serde(default)]
    terminal: Option<ProcessId>,
    parent: Option<TurnKey>,
    #[serde(default)]
    budget: Budget,
    #[serde(default)]
    is_scripted: bool,
    #[serde(default)]
    leeway: Leeway,
}

impl From<Lease> for HandedLease {
    fn from(lease: Lease) -> Self {
        let Grant { profile, loan, parent } = Arc::unwrap_or_clone(lease.grant);
        let Loan { env, secrets, model, small_model, agent, setup, terminal } = loan;
        let leeway = profile.leeway();
        let Profile { directory, approval, is_attended, is_scripted, budget, .. } = profile;
        let grant = HandedGrant {
            directory,
            env,
            approval,
            model,
            small_model,
            secrets,
            is_attended,
            agent,
            setup,
            terminal,
            parent,
            budget,
            is_scripted,
            leeway,
        };
        Self { session: lease.session, prompt: lease.work, grant }
    }
}

impl From<HandedLease> for Lease {
    fn from(handed: HandedLease) -> Self {
        let HandedGrant {
            directory,
            env,
            approval,
            model,
            small_model,
            secrets,
            is_attended,
            agent,
            setup,
            terminal,
            parent,
            budget,
            is_scripted,
            leeway,
        } = handed.grant;
        let mut profile = Profile {
            directory,
            model: model.name(),
            effort: model.effort,
            agent: agent.name.clone(),
            is_attended,
            budget,
            is_scripted,
            // The journal has the persistence.
            ..Profile::default()
        };
        profile.restore_approval(approval, leeway);
        let loan = Loan { env, secrets, model, small_model, agent, setup, terminal };
        Self { session: handed.session, work: handed.prompt, grant: Arc::new(Grant { profile, loan, parent }) }
    }
}

impl fmt::Debug for HandedLease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandedLease").field("session", &self.session).finish_non_exhaustive()
    }
}

impl Weigh for HandedLease {
    fn weight(&self) -> usize {
        Lease::from(self.clone()).grant.weight()
    }
}
