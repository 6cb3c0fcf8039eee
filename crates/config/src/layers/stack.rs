//! Reading the files that apply, and laying them over each other.

use super::inherited::{self, Author, Inherited};
use super::rules::{AllRules, RuleFile};
use super::servers::OtherServers;
use super::trust::{Trust, Untrusted};
use crate::error::Error;
use crate::file::agent::{self, Permissions};
use crate::file::table::{Guarded, KeyPath, Overlay, Screening, printable};
use crate::file::top::File;
use host::Home;
use host::project::Linked;
use opencode::Layer;
use std::path::{Path, PathBuf};

/// What the files add up to.
pub(crate) struct Stack {
    pub(crate) merged: File,
    /// These are kept apart, so that a project cannot replace a rule of the user's.
    rule_files: Vec<RuleFile>,
    /// opencode's files that cannot be read, and may hold rules.
    unreadable: Vec<PathBuf>,
    /// The MCP servers that wait for trust.
    withheld_servers: Vec<String>,
    pub(crate) inherited: Inherited,
    /// The providers that skein's own files have a table for.
    own_providers: Vec<String>,
    /// The MCP servers that are taken over from Claude Code and Codex.
    pub(super) other_servers: OtherServers,
    /// Whether none of skein's own files names a model.
    pub(crate) inherits_model: bool,
    /// See [`Home::config_written`].
    pub(crate) config_written: u64,
    /// The `agent` key in the user's own config.
    users_agent: Option<String>,
    /// The keys in the project's file that have no effect.
    pub(super) left_out: Vec<KeyPath>,
}

/// What the user should be told about a project's files.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) untrusted: Option<Untrusted>,
    pub(crate) warnings: Vec<String>,
}

impl Stack {
    pub(crate) fn of_user(home: &Home) -> Result<Self, Error> {
        let config_written = home.config_written();
        let merged = File::read(&home.config_file())?;
        Ok(Self {
            config_written,
            rule_files: vec![rule_file(home.config_file(), Author::User, &merged.permission)],
            unreadable: Vec::new(),
            withheld_servers: Vec::new(),
            inherited: Inherited::new(&merged.opencode),
            own_providers: merged.providers.0.keys().cloned().collect(),
            other_servers: OtherServers::default(),
            inherits_model: merged.model.is_none(),
            users_agent: merged.agent.clone(),
            left_out: Vec::new(),
            merged,
        })
    }

    /// Puts opencode's files under the user's, and the project's over it.
    pub(crate) fn add_project(&mut self, home: &Home, directory: &Path) -> Result<Remarks, Error> {
        let mut remarks = Remarks::default();
        let mut layers = Vec::new();
        if self.merged.reads_opencode() {
            for layer in opencode::layers(directory) {
                match layer {
                    Ok(layer) => layers.push(layer),
                    Err(skipped) => {
                        remarks.warnings.push(skipped.to_string());
                        if skipped.may_hold_rules() {
                            self.unreadable.push(skipped.path);
                        }
                    }
                }
            }
        }

        let mut project = File::default();
        let mut projects_rules = None;
        let mut needing_trust = Vec::new();
        if let Some(path) = project_file(home, directory) {
            project = File::read(&path)?;
            projects_rules = Some(rule_file(path.clone(), Author::Project, &project.permission));
            let screening = Screening::of(&mut project, Guarded::Keep);
            for key in screening.ignored {
                let name = printable(&key);
                remarks
                    .warnings
                    .push(format!("{}: `{name}` is ignored; it belongs in your own config", path.display()));
                self.left_out.push(key);
            }
            needing_trust.push((path, screening.needs_trust));
        }
        let trust = look_up_trust(home, directory, &needing_trust, &mut layers, &mut remarks);
        let opencodes = self.inherited.read(&layers, &trust);
        let is_trusted = matches!(trust, Trust::Given);
        self.rule_files.extend(projects_rules.map(|file| RuleFile { is_trusted, ..file }));
        if let Trust::Lacking(untrusted) = trust {
            self.withheld_servers = project.mcp.keys().cloned().collect();
            let withheld = Screening::of(&mut project, Guarded::Remove).withheld;
            // Denials hold with no trust, so a project that has nothing else waits for none.
            if !untrusted.settings.iter().all(|setting| agent::describes_denial(setting)) {
                self.left_out.extend(withheld);
                remarks.untrusted = Some(untrusted);
            }
        }

        self.inherits_model &= project.model.is_none();
        self.own_providers.extend(project.providers.0.keys().cloned());
        let users = std::mem::replace(&mut self.merged, opencodes);
        self.merged.overlay(users);
        self.merged.overlay(project);
        for path in project_files(home, directory).skip(1) {
            self.add_restrictions(path, &mut remarks);
        }
        self.other_servers = OtherServers::add(home, directory, &mut self.merged, &mut remarks);
        Ok(remarks)
    }

    /// Takes what restricts from a config that a nearer one replaces, so that no subfolder is a way out of it.
    fn add_restrictions(&mut self, path: PathBuf, remarks: &mut Remarks) {
        match File::read(&path) {
            Ok(file) => {
                self.merged.sandbox.hide.extend_from_slice(&file.sandbox.hide);
                self.rule_files.push(rule_file(path, Author::Project, &file.permission));
            }
            Err(error) => remarks.warnings.push(format!("the rules of a config further up do not hold: {error}")),
        }
    }

    /// Whether opencode's config keeps a provider from being offered. A table for it in skein's own outranks that.
    pub(crate) fn hides_provider(&self, name: &str) -> bool {
        let is_denied = self.inherited.provider_policies.iter().any(|policies| policies.denies(name));
        is_denied && !self.own_providers.iter().any(|own| own == name)
    }

    /// The agent that the user's own files begin with.
    pub(crate) fn users_agent(&self) -> &str {
        self.users_agent.as_deref().or(self.inherited.users_agent.as_deref()).unwrap_or("build")
    }

    /// The names of the MCP servers that a rule may speak of, whether or not they are in use.
    pub(crate) fn server_names(&self) -> Vec<String> {
        self.merged.mcp.keys().chain(&self.withheld_servers).chain(&self.other_servers.withheld).cloned().collect()
    }

    /// A rule that cannot match is added to `warnings`.
    pub(crate) fn rules(&self, warnings: &mut Vec<String>) -> AllRules {
        let servers = self.server_names();
        let mut all = AllRules { inherited: self.inherited.base_rules.clone(), ..AllRules::default() };
        for file in self.rule_files.iter().chain(&self.inherited.rule_files).chain(&self.other_servers.rule_files) {
            all.add(file, &servers, warnings);
        }
        for path in &self.unreadable {
            all.add_unreadable(path, warnings);
        }
        all
    }
}

/// The trust that skein's file, which `own` describes, has together with opencode's.
///
/// Release 0.1.0 read less of opencode's files. Trust that was given then still holds for what it covered, so `layers`
/// are cut down to that, and the rest waits.
fn look_up_trust(
    home: &Home,
    directory: &Path,
    own: &[(PathBuf, Vec<String>)],
    layers: &mut Vec<Layer>,
    remarks: &mut Remarks,
) -> Trust {
    let look_up = |layers: &[Layer]| {
        let projects = layers.iter().filter(|layer| layer.project.is_some());
        let theirs = projects.map(|layer| (layer.path.clone(), inherited::needs_trust(layer)));
        Trust::look_up(home, directory, own.iter().cloned().chain(theirs).collect())
    };
    let untrusted = match look_up(layers) {
        Trust::Lacking(untrusted) => untrusted,
        settled => return settled,
    };
    let cut_down = |layer: &Layer| if layer.project.is_some() { layer.as_released() } else { layer.clone() };
    let released: Vec<_> = layers.iter().map(cut_down).collect();
    if !matches!(look_up(&released), Trust::Given) {
        return Trust::Lacking(untrusted);
    }
    *layers = released;
    remarks.untrusted = Some(untrusted);
    Trust::Given
}

fn rule_file(path: PathBuf, author: Author, permissions: &Permissions) -> RuleFile {
    RuleFile {
        path,
        author,
        convention: rules::Convention::Skein,
        is_trusted: author == Author::User,
        rules: agent::rules(permissions),
        more: opencode::MoreRules::default(),
    }
}

/// The nearest `.skein/config.toml` at or above `directory`, within its repository if it is in one.
pub fn project_file(home: &Home, directory: &Path) -> Option<PathBuf> {
    project_files(home, directory).next()
}

fn project_files(home: &Home, directory: &Path) -> impl Iterator<Item = PathBuf> {
    let users = home.config_file().canonicalize().ok();
    let candidates = host::files::up_to_repository(directory).map(|above| above.join(".skein/config.toml"));
    let linked = Linked::around(directory);
    let candidates = candidates.map(move |path| match &linked {
        Some(linked) => linked.own_or_mains(path),
        None => path,
    });
    candidates.filter(move |path| path.canonicalize().is_ok_and(|real| Some(real) != users))
}
