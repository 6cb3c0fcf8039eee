//! Making the grant.

use crate::project::Project;
use crate::request::{GrantRequest, Presence};
use crate::{agent, model};
use anyhow::{Result, ensure};
use config::Config;
use domain::setup::Template;
use domain::{Model, Profile, SessionId, SessionInfo, Weigh};
use host::{Home, process};
use proto::{Grant, Loan};
use std::path::Path;
use std::sync::Arc;

/// This holds a large environment, and the most agents and skills that the config gives. Grants are held, and sent, for
/// every unfinished prompt.
const GRANT_BYTES_MAX: usize = 768 << 10;

/// All that a client needs in order to start work.
pub struct Prepared {
    /// The stored session to go on with. A new one has none.
    pub session: Option<SessionId>,
    pub grant: Grant,
    pub config: Config,
    pub templates: Vec<Template>,
    /// No model is configured, so the grant names the demo.
    pub has_no_model: bool,
}

/// Answers a request under the trust that the project has now.
pub async fn prepare(home: &Home, request: &GrantRequest) -> Result<Prepared> {
    Prepared::new(home, Project::find(home, request)?, request).await
}

impl Prepared {
    pub async fn new(home: &Home, project: Project, request: &GrantRequest) -> Result<Self> {
        let Project { mut config, directory, session } = project;
        let mut setup = config.setup(Path::new(&directory));
        let small_model = spare_model(&mut config, "small_model", Config::small_model_name, setup.limits);
        setup.fallback_model = spare_model(&mut config, "fallback_model", Config::fallback_model_name, setup.limits);
        if let Some(model) = &mut setup.fallback_model {
            model.effort = model.effort.map(|wanted| model.nearest_effort(wanted));
        }
        let setup = Arc::new(setup);
        let templates = config.take_templates();

        let configured = config.agent_name(&setup.agents);
        let preferred = [session.as_ref().and_then(SessionInfo::agent_name), configured.as_deref(), Some("build")];
        let agent = agent::choose(&setup.agents, request.agent.as_deref(), &preferred)?;
        // The last is only skein's own default, which the user may have disabled.
        let warning = agent::passed_over(&agent, &preferred[..2]).filter(|_| request.agent.is_none());
        config.warnings.extend(warning);

        let name = match model::required(request.model.as_deref(), setup.model_of(&agent, None)) {
            Some(name) => Some(name),
            None => model::fallback(home, &config, session.as_ref()).await,
        };
        let mut model = config.model(name.as_deref().unwrap_or(config::DEMO_MODEL))?;
        if let Some(agents_own) = setup.model_of(&agent, Some(&model)).filter(|_| request.model.is_none()) {
            model = agents_own.clone();
        }
        let effort_in_use = session.as_ref().and_then(|session| model::effort_in_use(session, &model));
        let effort = request.effort.or(effort_in_use).or(model.effort);
        model.effort = effort.map(|wanted| model.nearest_effort(wanted));

        let mut profile = Profile {
            directory,
            model: model.name(),
            effort: model.effort,
            agent: agent.name.clone(),
            needs_sandbox: request.leeway.needs_sandbox,
            is_attended: request.presence == Presence::Present,
            is_scripted: request.presence == Presence::Absent,
            ..Profile::default()
        };
        profile.set_mode(request.leeway.mode.unwrap_or(config.mode()));
        let mut loan = Loan {
            env: process::environment(),
            secrets: config.secrets(),
            model,
            small_model,
            agent,
            setup,
            terminal: None,
        };
        // The demo also stands in for a model in commands that run no turn, and those need no key.
        if loan.model.api != domain::Api::Demo {
            config.warnings.extend(crate::commanded::lend_keys(home, &mut loan).await);
        }
        let mut grant = Grant { profile, loan, parent: None };
        config.warnings.extend(crate::confine(home, &mut grant)?);
        ensure!(
            grant.weight() <= GRANT_BYTES_MAX,
            "the environment and the agents are together over {}; unset or shorten the largest",
            domain::text::size(GRANT_BYTES_MAX as u64)
        );
        Ok(Self { session: session.map(|session| session.id), grant, config, templates, has_no_model: name.is_none() })
    }

    /// The stored session's id, or else a fresh one.
    pub fn session_or_new(&self) -> SessionId {
        self.session.clone().unwrap_or_else(|| SessionId(host::new_id("ses")))
    }
}

/// Work can do without the model that this key names, so one that cannot be used gets a warning and not an error.
fn spare_model(
    config: &mut Config,
    key: &str,
    name: fn(&Config) -> Option<&str>,
    limits: domain::SharedLimits,
) -> Option<Model> {
    match config.model(name(config)?) {
        Ok(model) if limits.daily_cost_micros.is_some() && !model.has_price() => {
            let why = "tasks.daily_cost cannot count it; set its `price`, which may be 0";
            config.warnings.push(format!("{key} is not used, since {why}"));
            None
        }
        Ok(model) => Some(model),
        Err(error) => {
            config.warnings.push(format!("{key} is not used: {error}"));
            None
        }
    }
}
