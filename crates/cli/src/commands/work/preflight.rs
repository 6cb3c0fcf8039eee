//! From what the user has typed to a prompt that is worth sending.

use anyhow::{Result, bail};
use domain::setup::Expanded;
use profile::Prepared;

/// `own_words` is the part of `typed` in which a range of lines is surely meant as one.
pub(super) fn expand_and_check(prepared: &Prepared, typed: &str, own_words: &str) -> Result<Expanded> {
    let prompt = documents::expand_or_keep(&prepared.templates, typed.into())?;
    if let Some(why) = client::preflight::fault(&prepared.grant, own_words, prompt.command.as_deref()) {
        bail!("the prompt was not sent, since {why}");
    }
    Ok(prompt)
}
