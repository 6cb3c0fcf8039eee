//! What an editor can pick for a session: its agent, its model and its approval mode.

use crate::rpc;
use crate::schema::{
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption, SessionMode, SessionModeState,
};
use anyhow::anyhow;
use config::Config;
use domain::setup::{Agent, McpServer};
use domain::{Leeway, Mode, Model};
use host::Home;
use profile::GrantRequest;
use proto::Grant;
use std::sync::Arc;

/// The ids of the options.
pub(crate) const AGENT: &str = "mode";
const MODEL: &str = "model";
const APPROVAL: &str = "approval";

/// No picker is of use with more, and each open session holds the names. Any other model can still be set by name.
const MODELS_MAX: usize = 500;

pub(crate) struct Settings {
    /// The next prompt runs under this.
    pub(crate) grant: Grant,
    /// The session's own model, while an agent's stands in for it.
    displaced: Option<Model>,
    editors_servers: Vec<McpServer>,
    /// The names of the models that could be used when the session was opened.
    models: Vec<String>,
}

impl Settings {
    pub(crate) async fn new(grant: Grant, editors_servers: Vec<McpServer>, config: &Config) -> Self {
        let available = profile::available_models(config).await;
        let models = available.iter().take(MODELS_MAX).map(|listed| listed.name.clone()).collect();
        Self { grant: with_servers(grant, &editors_servers), displaced: None, editors_servers, models }
    }

    fn primary_agents(&self) -> impl Iterator<Item = &Agent> {
        self.grant.loan.setup.agents.iter().filter(|agent| agent.is_primary)
    }

    /// The protocol's modes are skein's primary agents.
    pub(crate) fn modes(&self) -> SessionModeState {
        let mode = |agent: &Agent| SessionMode::new(agent.name.clone(), &agent.name).description(&*agent.description);
        SessionModeState::new(self.grant.loan.agent.name.clone(), self.primary_agents().map(mode).collect())
    }

    /// An editor that shows these passes over [`Self::modes`], so the agent is among them too.
    pub(crate) fn options(&self) -> Vec<SessionConfigOption> {
        let choice = |name: &str| SessionConfigSelectOption::new(name.to_owned(), name);
        let profile = &self.grant.profile;
        let agents: Vec<_> =
            self.primary_agents().map(|agent| choice(&agent.name).description(&*agent.description)).collect();
        let unlisted = Some(&profile.model).filter(|name| !self.models.contains(name));
        let models: Vec<_> = unlisted.into_iter().chain(&self.models).map(|name| choice(name)).collect();
        let approvals = Mode::ALL.map(|mode| choice(mode.name()).description(mode.meaning())).to_vec();
        vec![
            SessionConfigOption::select(AGENT, "Agent", profile.agent.clone(), agents)
                .category(SessionConfigOptionCategory::Mode),
            SessionConfigOption::select(MODEL, "Model", profile.model.clone(), models)
                .category(SessionConfigOptionCategory::Model),
            SessionConfigOption::select(APPROVAL, "Approval", profile.mode.name(), approvals),
        ]
    }

    /// Gives what the user should be told. After an error, nothing has changed.
    pub(crate) async fn set(&mut self, home: &Home, option: &str, value: &str) -> Result<Vec<String>, rpc::Error> {
        match option {
            AGENT => self.set_agent(value).map(|()| Vec::new()),
            MODEL => self.set_model(home, value).await.map(|()| Vec::new()),
            APPROVAL => self.set_approval(home, value),
            _ => Err(rpc::Error::bad_parameters(format!(
                "there is no option {option}; there are {AGENT}, {MODEL} and {APPROVAL}"
            ))),
        }
    }

    fn set_agent(&mut self, name: &str) -> Result<(), rpc::Error> {
        let agent = self.primary_agents().find(|agent| agent.name == name).cloned();
        let agent = agent.ok_or_else(|| rpc::Error::bad_parameters(format!("there is no mode {name}")))?;
        profile::switch_agent(&mut self.grant, agent, &mut self.displaced);
        Ok(())
    }

    /// The grant is made anew, since another provider may have another key.
    async fn set_model(&mut self, home: &Home, name: &str) -> Result<(), rpc::Error> {
        let profile = &self.grant.profile;
        let request = GrantRequest {
            directory: Some(profile.directory.clone().into()),
            model: Some(name.into()),
            agent: Some(profile.agent.clone()),
            leeway: Leeway { mode: Some(profile.mode), needs_sandbox: profile.needs_sandbox },
            ..GrantRequest::default()
        };
        self.grant = with_servers(profile::prepare(home, &request).await?.grant, &self.editors_servers);
        self.displaced = None;
        Ok(())
    }

    fn set_approval(&mut self, home: &Home, name: &str) -> Result<Vec<String>, rpc::Error> {
        let Some(mode) = Mode::named(name) else {
            let names = Mode::ALL.map(Mode::name).join(", ");
            return Err(rpc::Error::bad_parameters(format!("there is no approval mode {name}; there are {names}")));
        };
        let mut grant = self.grant.clone();
        grant.profile.set_mode(mode);
        let warnings = profile::confine(home, &mut grant)?;
        if grant.profile.mode != mode {
            return Err(anyhow!(warnings.join("\n")).into());
        }
        self.grant = grant;
        Ok(warnings)
    }
}

fn with_servers(mut grant: Grant, servers: &[McpServer]) -> Grant {
    let setup = Arc::make_mut(&mut grant.loan.setup);
    // An editor may pass on a server that skein has read from the same file.
    setup.servers.retain(|own| servers.iter().all(|server| server.name != own.name));
    setup.servers.extend_from_slice(servers);
    grant
}
