//! Choosing the model, and listing those that can be used.

use config::Config;
use domain::{Effort, Listed, Model, SessionInfo};
use host::Home;
use std::collections::HashSet;

/// The file of the last model picked holds only its name.
const NAME_BYTES_MAX: u64 = 1024;

/// The model that is insisted on, by the client, the agent or the environment.
pub(crate) fn required(asked_for: Option<&str>, agents_own: Option<&Model>) -> Option<String> {
    if let Some(name) = asked_for {
        return Some(name.into());
    }
    if let Some(model) = agents_own {
        return Some(model.name());
    }
    std::env::var("SKEIN_MODEL").ok().filter(|name| !name.trim().is_empty())
}

/// The model to use when none is insisted on.
pub(crate) async fn fallback(home: &Home, config: &Config, session: Option<&SessionInfo>) -> Option<String> {
    // A session keeps its model while that can still be reached; but nobody means to go on with the demo.
    let kept = session.and_then(SessionInfo::model_name).filter(|name| *name != config::DEMO_MODEL);
    let usable = kept.filter(|name| config.model(name).is_ok());
    if let Some(name) = usable.or(config.model_name()) {
        return Some(name.into());
    }
    if let Some(name) = last_picked(home).filter(|name| config.model(name).is_ok()) {
        return Some(name);
    }
    if let Some(listed) = available_models(config).await.into_iter().next() {
        return Some(listed.name);
    }
    // Naming the model that has gone gives an error that says why. An imported session's may never have been here.
    if session?.listing.imported.is_some() { None } else { kept.map(String::from) }
}

/// The model that a new session gets when none is insisted on.
pub async fn default_model(config: &Config) -> Option<String> {
    fallback(config.home(), config, None).await
}

fn last_picked(home: &Home) -> Option<String> {
    let name = host::files::read_capped(&home.last_model(), NAME_BYTES_MAX).ok()?;
    String::from_utf8(name).ok()
}

/// The effort of the session's unfinished work, if that runs on `model`.
pub(crate) fn effort_in_use(session: &SessionInfo, model: &Model) -> Option<Effort> {
    let profile = match &session.loop_profile {
        Some(profile) => &**profile,
        None => session.work().next()?.profile?,
    };
    if profile.model == model.name() { profile.effort } else { None }
}

/// What can be used now, local models first, and those that cannot call tools last. Servers are asked all at once.
pub async fn available_models(config: &Config) -> Vec<Listed> {
    let probe = |server: Model| {
        let home = config.home().clone();
        tokio::spawn(async move {
            let server = crate::commanded::with_key(&home, server).await;
            (models::probe(&server).await, server)
        })
    };
    let probes: Vec<_> = config.servers().into_iter().map(probe).collect();
    let mut all = Vec::new();
    let mut without_tools = HashSet::new();
    for probe in probes {
        let Ok((Some(found), server)) = probe.await else { continue };
        for served in found.models.into_iter().filter(|served| !served.id.contains("embed")) {
            let Ok(model) = config.model(&format!("{}/{}", server.provider, served.id)) else { continue };
            if served.drops_tools {
                without_tools.insert(model.name());
            }
            let context = served.context.into_iter().chain(model.facts.context).min();
            all.push(Listed { name: model.name(), context, price: model.facts.price, local: model.is_local });
        }
    }
    all.extend(config.listed());
    let mut seen = HashSet::new();
    all.retain(|listed| seen.insert(listed.name.clone()));
    all.sort_by_key(|listed| (without_tools.contains(&listed.name), !listed.local));
    all
}
