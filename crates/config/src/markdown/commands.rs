//! The prompts that the user can call by name, with the terms that they run on.

use super::document::{Convention, Document, Maker};
use super::library::{Kind, Library};
use super::models::Models;
use super::terms::Terms;
use crate::layers::inherited::Author;
use domain::setup::{Agent, Rule, Syntax, Template};
use domain::text::{one_line, printable};
use domain::{CommandTerms, Constraint, Weigh};
use rules::Reader;
use std::collections::BTreeMap;

/// All the commands travel to the renderer in one frame.
const TEMPLATES_BYTES_MAX: usize = 1 << 20;

/// A menu has one row for each.
const DESCRIPTION_BYTES_MAX: usize = 100;

pub(crate) struct Commands<'a> {
    agents: &'a [Agent],
    named: BTreeMap<String, Template>,
}

impl<'a> Commands<'a> {
    pub(crate) fn read(library: &mut Library<'_>, models: &mut Models<'_>, agents: &'a [Agent]) -> Self {
        let mut commands = Self { agents, named: BTreeMap::new() };
        for source in library.sources(Kind::Command) {
            if let Some(document) = library.read(source, Kind::Command) {
                commands.add(&document, Kind::Command, library, models);
            }
        }
        commands
    }

    pub(super) fn add(&mut self, document: &Document, kind: Kind, library: &mut Library<'_>, models: &mut Models<'_>) {
        let is_skill = kind == Kind::Skill;
        let mut name = document.name.clone();
        let is_commands = self.named.get(&name).is_some_and(|other| !other.is_skill);
        if is_skill && (is_commands || keymap::Command::named(&name).is_some()) {
            name = format!("skill:{name}");
            library.remark(|| format!("call it as /{name}, since a command has its name"));
        }
        if document.contents.flag("userinvocable") == Some(false) {
            library.remark(|| if is_skill { "only the model can load it" } else { "it cannot be called" }.into());
            self.named.remove(&name);
            return;
        }
        let hint = document.contents.text("argumenthint").unwrap_or_default();
        let template = Template {
            name: name.clone(),
            description: one_line(&format!("{hint} {}", document.contents.description()), DESCRIPTION_BYTES_MAX),
            body: document.body.clone(),
            syntax: if is_skill { Syntax::Claude } else { document.origin.syntax() },
            is_skill,
            terms: self.terms(document, kind, library, models),
        };
        self.named.insert(name, template);
    }

    pub(crate) fn finish(mut self, library: &mut Library<'_>) -> Vec<Template> {
        for template in documents::built_in_commands() {
            self.named.entry(template.name.clone()).or_insert(template);
        }
        let mut templates = Vec::with_capacity(self.named.len());
        let mut bytes = 0;
        for template in self.named.into_values() {
            let constraints = template.terms.iter().flat_map(|terms| &terms.constraints);
            bytes +=
                template.description.len() + template.body.weight() + constraints.map(Weigh::weight).sum::<usize>();
            if bytes > TEMPLATES_BYTES_MAX {
                library
                    .warnings
                    .push(format!("the commands from /{} on are skipped: all are over 1 MB", template.name));
                break;
            }
            templates.push(template);
        }
        templates
    }

    /// `None` if the command is only words.
    fn terms(
        &self,
        document: &Document,
        kind: Kind,
        library: &mut Library<'_>,
        models: &mut Models<'_>,
    ) -> Option<Box<CommandTerms>> {
        let title = document.title(kind);
        let terms = library.terms(document, kind);
        let agent = self.agent_name(document);
        let found = self.agents.iter().find(|other| agent.as_ref() == Some(&other.name));
        if let Some(name) = agent.as_ref().filter(|_| found.is_none()) {
            let warning = format!("{title}: there is no agent {name:?}, so /{} will not run; add it", document.name);
            library.warnings.push(printable(&warning));
        }
        // In opencode it is enough to name a subagent.
        let names_subagent = document.origin.maker == Maker::Opencode && found.is_some_and(|agent| !agent.is_primary);
        let is_forked = document.contents.text("context") == Some("fork");
        let is_subtask = document.contents.flag("subtask").unwrap_or(names_subagent || is_forked);
        let model = models.of(document, kind, library);
        let approved = approved(document, kind, library);
        if agent.is_none() && !terms.restricts() && !is_subtask && model.is_none() && approved.is_empty() {
            return None;
        }
        let Terms { rules, mut constraints, is_read_only, .. } = terms;
        constraints.push(match document.origin.convention {
            Convention::Skein => Constraint::of_own_rules(title, rules),
            Convention::Opencode => Constraint::of_rules(title, rules),
        });
        constraints.retain(Constraint::restricts);
        Some(Box::new(CommandTerms {
            name: document.name.clone(),
            agent,
            may_widen: document.origin.author == Author::User,
            is_read_only,
            constraints,
            model,
            is_subtask,
            approved,
            shell: Vec::new(),
            built_in: None,
        }))
    }

    fn agent_name(&self, document: &Document) -> Option<String> {
        let written = Some(document.contents.field("agent")).filter(|written| !written.is_null())?;
        let written = written.as_str().map_or_else(|| written.to_string(), |name| name.trim().to_owned());
        let found = Agent::find(self.agents, &written).map(|agent| agent.name.as_str());
        Some(found.unwrap_or_else(|| rules::agent_name(&written)).into())
    }
}

/// The calls that `allowed-tools` approves. A project's file approves none.
fn approved(document: &Document, kind: Kind, library: &mut Library<'_>) -> Vec<Rule> {
    let listed = document.contents.field("allowedtools");
    if listed.is_null() {
        return Vec::new();
    }
    if document.origin.author == Author::Project {
        library.remark(|| "not honoured: `allowed-tools`, since a project's file approves no call".into());
        return Vec::new();
    }
    let mut reader =
        Reader::new(document.title(kind), rules::Convention::Skein, &library.servers).passing_over_absent_tools();
    let rules = reader.allowed_tools(listed);
    // An approval that is not understood only leaves the user to be asked.
    for warning in reader.finish().warnings {
        library.remark(|| warning);
    }
    document.origin.author.source(&document.path).mark(rules)
}
