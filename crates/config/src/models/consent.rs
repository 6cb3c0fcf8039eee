//! Which providers the user has chosen.
//!
//! Invariant: no project's file has a variable such as `GITHUB_TOKEN`, which was set for something else, sent to a provider.

use crate::file::top::File;
use domain::text::printable;

/// A provider that the user has not named, and the variable that it would be sent.
pub(crate) struct Unchosen {
    pub(crate) provider: &'static str,
    pub(crate) variable: &'static str,
}

impl Unchosen {
    /// `what` is the setting that names the provider.
    pub(crate) fn warning(&self, what: &str) -> String {
        let Self { provider, variable } = self;
        printable(&format!(
            "{what} is not used, since it would send {variable} to {provider}; to allow that, add \
             `[providers.{provider}]` to your own config"
        ))
    }
}

/// What one file says of models.
pub(crate) struct Choices {
    /// These are in the order of [`model_keys`].
    models: [Option<String>; 3],
    tables: Vec<String>,
}

fn model_keys(file: &mut File) -> [(&'static str, &mut Option<String>); 3] {
    [("model", &mut file.model), ("small_model", &mut file.small_model), ("fallback_model", &mut file.fallback_model)]
}

pub(crate) fn provider_of(model: &str) -> &str {
    model.split('/').next().unwrap_or_default()
}

impl Choices {
    pub(crate) fn of(file: &File) -> Self {
        let models = [&file.model, &file.small_model, &file.fallback_model].map(Clone::clone);
        Self { models, tables: file.providers.0.keys().cloned().collect() }
    }

    pub(crate) fn providers(&self) -> impl Iterator<Item = &str> {
        self.models.iter().flatten().map(|model| provider_of(model)).chain(self.tables.iter().map(String::as_str))
    }

    /// Puts these choices back wherever `file` names the provider. Returns a warning for each place.
    pub(crate) fn restore(&self, file: &mut File, unchosen: &Unchosen) -> Vec<String> {
        let mut warnings = Vec::new();
        for ((key, model), own) in model_keys(file).into_iter().zip(&self.models) {
            if let Some(name) = model.take_if(|name| provider_of(name) == unchosen.provider) {
                warnings.push(unchosen.warning(&format!("`{key} = {name:?}`")));
                model.clone_from(own);
            }
        }
        if file.providers.0.remove(unchosen.provider).is_some() {
            warnings.push(unchosen.warning(&format!("`providers.{}`", unchosen.provider)));
        }
        warnings
    }
}
