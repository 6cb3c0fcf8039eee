//! What the `model` of an agent, a command or a skill stands for.

use super::document::{Document, Maker};
use super::library::{Kind, Library};
use crate::environment::variable;
use crate::layers::inherited::Author;
use crate::models::catalogue;
use crate::models::consent::{Choices, provider_of};
use crate::models::providers::Providers;
use domain::setup::NamedModel;
use domain::text::printable;
use std::collections::BTreeSet;

/// Claude Code's names for the newest model of each family.
const FAMILIES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];

/// Each model travels with every prompt, with its key.
const NAMES_MAX: usize = 32;

/// Each name is looked up once, however many documents have it.
pub(crate) struct Models<'a> {
    providers: &'a Providers<'a>,
    /// The names with no provider that have been looked up.
    aliases: BTreeSet<String>,
    pub(crate) named: Vec<NamedModel>,
}

impl<'a> Models<'a> {
    pub(crate) fn new(providers: &'a Providers<'a>) -> Self {
        Self { providers, aliases: BTreeSet::new(), named: Vec::new() }
    }

    /// The name under which the document's model is among [`Self::named`]. `None` means the session's own model.
    pub(super) fn of(&mut self, document: &Document, kind: Kind, library: &mut Library<'_>) -> Option<String> {
        let written = document.contents.text("model").filter(|name| !["inherit", "default"].contains(name))?;
        if !written.contains('/') {
            return self.alias(written, document.origin.maker, library);
        }
        let written = match written.split_once('/') {
            Some((provider, id)) if document.origin.maker == Maker::Opencode => {
                let (id, variant) = id.split_once('#').unwrap_or((id, ""));
                if !variant.is_empty() {
                    library.remark(|| format!("not honoured: the model's variant `{variant}`"));
                }
                format!("{}/{id}", opencode::provider_name(provider))
            }
            _ => written.to_owned(),
        };
        let what = format!("the model of the {} {}", kind.name(), document.name);
        // The merged file has only the providers that the user has agreed to.
        if document.origin.author == Author::Project
            && let Some(unchosen) = self.providers.unchosen(provider_of(&written), &Choices::of(self.providers.file))
        {
            library.warnings.push(unchosen.warning(&what));
            return None;
        }
        if !self.has(&written)
            && let Err(why) = self.add(&written, &written)
        {
            library.warnings.push(printable(&format!("{what} is not used: {why}")));
            return None;
        }
        Some(written)
    }

    fn has(&self, written: &str) -> bool {
        self.named.iter().any(|named| named.written == written)
    }

    fn add(&mut self, written: &str, name: &str) -> Result<(), String> {
        if self.named.len() == NAMES_MAX {
            return Err(format!("agents and commands may name {NAMES_MAX} models in all"));
        }
        let model = self.providers.model(name).map_err(|error| error.to_string())?;
        self.named.push(NamedModel { written: written.into(), model });
        Ok(())
    }

    fn alias(&mut self, written: &str, maker: Maker, library: &mut Library<'_>) -> Option<String> {
        let name = written.trim_end_matches("[1m]").to_lowercase();
        let is_claude = FAMILIES.contains(&&*name) || name.starts_with("claude-");
        let providers: &[&str] = match maker {
            _ if is_claude => &["anthropic"],
            Maker::Codex => &["openai", domain::Login::PROVIDER],
            _ => {
                library.remark(|| format!("not honoured: `model: {written}`; write provider/model"));
                return None;
            }
        };
        library.remark(|| format!("`model: {written}` holds only in a session on {}", providers.join(" or ")));
        if self.aliases.len() < NAMES_MAX && self.aliases.insert(name.clone()) {
            for provider in providers {
                if self.providers.status(provider).is_some_and(|status| status.connected)
                    && let Some(model) = self.model_name(provider, &name)
                    && let Err(why) = self.add(&name, &model)
                {
                    library.warnings.push(printable(&format!("`model: {written}` is not used: {why}")));
                }
            }
        }
        self.has(&name).then_some(name)
    }

    fn model_name(&self, provider: &str, alias: &str) -> Option<String> {
        if !FAMILIES.contains(&alias) {
            return Some(format!("{provider}/{alias}"));
        }
        if let Some(id) = variable(&format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase())) {
            return Some(format!("{provider}/{id}"));
        }
        catalogue::models(self.providers.home, format!("{provider}/claude-{alias}-")).next().map(|newest| newest.name)
    }
}
