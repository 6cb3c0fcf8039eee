//! From what the user has typed to a prompt that is worth sending.

use crate::output::notes;
use anyhow::{Result, bail, ensure};
use domain::setup::Expanded;
use host::Home;
use profile::{GrantRequest, Prepared};

/// Makes the grant and the prompt of work that goes on once this command has ended: a loop or a task.
pub(super) async fn prepare_unwatched(
    home: &Home,
    request: &GrantRequest,
    typed: &str,
    must_persist: bool,
) -> Result<(Prepared, Expanded)> {
    let mut prepared = profile::prepare(home, request).await?;
    if must_persist {
        prepared.persist(home)?;
    }
    notes(&prepared.config.warnings);
    ensure!(!prepared.has_no_model, "{}", config::no_model_help(home).join("\n"));
    let prompt = expand_and_check(&prepared, typed, typed)?;
    Ok((prepared, prompt))
}

/// `own_words` is the part of `typed` in which a range of lines is surely meant as one.
pub(super) fn expand_and_check(prepared: &Prepared, typed: &str, own_words: &str) -> Result<Expanded> {
    let prompt = documents::expand_or_keep(&prepared.templates, typed.into())?;
    if let Some(why) = client::preflight::fault(&prepared.grant, own_words, prompt.command.as_deref()) {
        bail!("the prompt was not sent, since {why}");
    }
    Ok(prompt)
}
