//! The keys that commands print. A client gets them before work begins, so that they are known to be secrets.

use domain::{KeySource, Model, Secret};
use host::Home;
use proto::Loan;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Runs the command of each provider that the loan has a model of. One that fails gives a warning, and the relay tries
/// it again for each request.
pub(crate) async fn lend_keys(home: &Home, loan: &mut Loan) -> Vec<String> {
    let agents_models = loan.setup.models.iter().map(|named| &named.model);
    let mut outcomes: BTreeMap<String, Result<Secret, String>> = BTreeMap::new();
    let spare_models = loan.small_model.iter().chain(&loan.setup.fallback_model);
    for model in [&loan.model].into_iter().chain(spare_models).chain(agents_models) {
        if let KeySource::Command(command) = &model.access.key_source
            && !outcomes.contains_key(&model.provider)
        {
            outcomes.insert(model.provider.clone(), credentials::run_key_command(home, &model.provider, command).await);
        }
    }
    if outcomes.is_empty() {
        return Vec::new();
    }
    // For a model with no key the relay would run the command again, and get one that is not among the secrets.
    let setup = Arc::make_mut(&mut loan.setup);
    let agents_models = setup.models.iter_mut().map(|named| &mut named.model);
    let spare_models = loan.small_model.iter_mut().chain(&mut setup.fallback_model);
    for model in [&mut loan.model].into_iter().chain(spare_models).chain(agents_models) {
        if let Some(Ok(key)) = outcomes.get(&model.provider) {
            model.key = Some(key.clone());
        }
    }
    let mut warnings = Vec::new();
    for outcome in outcomes.into_values() {
        match outcome {
            Ok(key) if key.is_distinctive() => loan.secrets.push(key),
            Ok(_) => {}
            Err(warning) => warnings.push(warning),
        }
    }
    warnings
}

/// The server with its command's key, for asking what it serves. A command that is slow must not hold up the whole list.
pub(crate) async fn with_key(home: &Home, mut server: Model) -> Model {
    const TIME_MAX: std::time::Duration = std::time::Duration::from_secs(5);
    if let KeySource::Command(mut command) = server.access.key_source.clone() {
        command.timeout = command.timeout.min(TIME_MAX);
        server.key = credentials::run_key_command(home, &server.provider, &command).await.ok();
    }
    server
}
