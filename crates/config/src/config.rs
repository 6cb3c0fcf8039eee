//! The config that applies in one directory.

mod models;

use crate::error::Error;
use crate::file::top::File;
use crate::hooks::Hooks;
use crate::layers::listing::{Listing, Override};
use crate::layers::stack::{Remarks, Stack};
use crate::layers::trust::Untrusted;
use crate::markdown::agents::{agents, may_do_more};
use crate::markdown::commands::Commands;
use crate::markdown::inventory::Inventory;
use crate::markdown::library::Library;
use crate::markdown::models::Models;
use crate::markdown::skills;
use crate::models::consent::Choices;
use crate::models::known::KNOWN;
use crate::models::providers::Providers;
use crate::models::route;
use crate::others;
use crate::settings;
use crate::settings::tree::TreeSettings;
use documents::Reading;
use domain::Mode;
use domain::setup::{Agent, InstructionPlaces, Setup, Template};
use host::Home;
use host::project::Linked;
use proto::front::Interface;
use proto::history::Retention;
use std::path::{Path, PathBuf};

/// The user's config with a project's laid over it.
pub struct Config {
    home: Home,
    stack: Stack,
    /// The project's settings that wait for trust.
    pub untrusted: Option<Untrusted>,
    pub hooks: Hooks,
    /// Settings that were read and have no effect.
    pub warnings: Vec<String>,
    /// Rules that are idle here and do no harm. Only a command that is about the config's health shows these.
    pub remarks: Vec<String>,
    /// These are read together with the agents and the skills.
    templates: Vec<Template>,
    /// Only [`Self::check`] makes one.
    inventory: Option<Inventory>,
}

impl Config {
    /// The user's own config alone.
    pub fn of_user(home: &Home) -> Result<Self, Error> {
        Ok(Self::new(home, Stack::of_user(home)?, Remarks::default()))
    }

    fn new(home: &Home, stack: Stack, Remarks { untrusted, warnings }: Remarks) -> Self {
        Self {
            home: home.clone(),
            stack,
            untrusted,
            hooks: Hooks::default(),
            warnings,
            remarks: Vec::new(),
            templates: Vec::new(),
            inventory: None,
        }
    }

    /// What applies in `directory`: opencode's config, then the user's, then the project's.
    pub fn of_project(home: &Home, directory: &Path) -> Result<Self, Error> {
        let mut stack = Stack::of_user(home)?;
        let users = Choices::of(&stack.merged);
        let hooks = Hooks::read(home, &stack.merged, directory);
        let remarks = stack.add_project(home, directory)?;
        let mut config = Self { hooks, ..Self::new(home, stack, remarks) };
        for provider in Choices::of(config.file()).providers() {
            if let Some(unchosen) = config.all_providers().unchosen(provider, &users) {
                config.warnings.extend(users.restore(&mut config.stack.merged, &unchosen));
            }
        }
        // opencode's model may be one that only opencode can reach, which must not keep skein from starting.
        if config.stack.inherits_model
            && let Some(name) = config.model_name()
            && let Err(error) = config.model(name)
        {
            config.warnings.push(format!("opencode's model is not used: {error}"));
            config.stack.merged.model = None;
        }
        Ok(config)
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    fn file(&self) -> &File {
        &self.stack.merged
    }

    /// The `agent` key. A project's is passed over, with a warning, if it names one that may do more than the user's.
    pub fn agent_name(&mut self, agents: &[Agent]) -> Option<String> {
        let name = self.file().agent.clone()?;
        let named = |name: &str| Agent::find(agents, name);
        let Some(users) = named(self.stack.users_agent()) else { return Some(name) };
        let is_freer = match named(&name).filter(|agent| agent.can_lead()) {
            Some(agent) => may_do_more(agent, users),
            // With no such agent `build` would be used.
            None => named("build").is_some_and(|agent| may_do_more(agent, users)),
        };
        if !is_freer {
            return Some(name);
        }
        self.warnings.push(domain::text::printable(&format!(
            "the project's choice of the agent {name} is not used, since that may do more than {}; --agent chooses it",
            users.name
        )));
        Some(users.name.clone())
    }

    /// Claude Code's folder. `None` if `claude.config = false`, and then none of its files may be read.
    pub fn claude_home(&self) -> Option<PathBuf> {
        others::claude_home(self.file())
    }

    /// The `approval` key.
    pub fn mode(&self) -> Mode {
        self.file().approval.map(Mode::from).unwrap_or_default()
    }

    /// The `model` key.
    pub fn model_name(&self) -> Option<&str> {
        self.file().model.as_deref()
    }

    /// The `small_model` key.
    pub fn small_model_name(&self) -> Option<&str> {
        self.file().small_model.as_deref()
    }

    /// The `fallback_model` key.
    pub fn fallback_model_name(&self) -> Option<&str> {
        self.file().fallback_model.as_deref()
    }

    pub fn tree(&self, machine_bytes: u64) -> TreeSettings {
        TreeSettings::new(self.file(), machine_bytes)
    }

    pub fn interface(&self) -> Interface {
        settings::interface::interface(self.file())
    }

    pub fn retention(&self) -> Retention {
        settings::history::retention(self.file())
    }

    pub fn shared_limits(&mut self) -> domain::SharedLimits {
        settings::tasks::limits(&self.stack.merged, self.stack.config_written, &mut self.warnings)
    }

    /// What the agent works with. A broken agent or skill, and a rule that cannot match, is added to the warnings.
    pub fn setup(&mut self, project: &Path) -> Setup {
        let limits = self.shared_limits();
        let file = &self.stack.merged;
        let providers = Providers { home: &self.home, file, untrusted: self.untrusted.as_ref() };
        let mut rules = self.stack.rules(&mut self.warnings);
        self.hooks.add_rules(&mut rules, &self.stack.server_names(), &mut self.warnings);
        self.warnings.extend(self.hooks.warnings());
        let mut library = Library::new(&self.home, &self.stack, project, &mut self.warnings);
        library.inventory = self.inventory.take();
        let mut models = Models::new(&providers);
        let agents = agents(&mut library, &mut models);
        let mut commands = Commands::read(&mut library, &mut models, &agents);
        let skills = skills::skills(&mut library, &mut models, &mut commands, &mut rules.constraints);
        self.templates = commands.finish(&mut library);
        self.inventory = library.inventory;
        self.remarks = [rules.remarks, library.remarks].concat();
        let setup = Setup {
            fallback_model: None,
            agents,
            skills,
            models: models.named,
            rules: rules.own,
            inherited: rules.inherited,
            instructions: self.stack.inherited.instructions.clone(),
            places: self.instruction_places(),
            summary: settings::history::summary(file),
            servers: settings::agent::servers(file),
            after_edit: file.after_edit.iter().cloned().map(Into::into).collect(),
            hooks: self.hooks.active(),
            language_servers: crate::file::lsp::enabled(&file.lsp),
            route: route::route_to_anywhere(&self.home, file),
            notify_command: file.notify_command.clone().filter(|command| !command.trim().is_empty()),
            keep_awake: file.keep_awake.unwrap_or(false),
            approval_timeout: settings::agent::approval_timeout(file),
            sandbox: settings::agent::sandbox(file),
            limits,
            project: Linked::around(project).map(|linked| linked.in_main(project).to_string_lossy().into()),
            constraints: rules.constraints,
            worktree: settings::agent::worktree(file, self.untrusted.as_ref()),
        };
        self.warnings.extend(settings::hosts::warnings(&setup));
        setup
    }

    fn instruction_places(&self) -> InstructionPlaces {
        let mut folders = vec![others::shared_home(), others::codex_home()];
        folders.extend(self.file().reads_opencode().then(opencode::config_directory));
        InstructionPlaces { user_home: std::env::home_dir(), claude: self.claude_home(), others: folders }
    }

    /// The commands and the skills that the user can call, as [`Self::setup`] has found them.
    pub fn take_templates(&mut self) -> Vec<Template> {
        std::mem::take(&mut self.templates)
    }

    /// Reads the rules, instructions, agents, skills and commands whole, for the warnings and for the listing.
    pub fn check(&mut self, project: &Path) {
        self.inventory = Some(Inventory::default());
        let setup = self.setup(project);
        let reading = Reading {
            home: &self.home,
            setup: &setup,
            agent: &Agent::default(),
            directory: project,
            is_hidden: &|_| false,
        };
        let instructions = reading.for_session();
        self.warnings.extend(instructions.problems);
        let inventory = self.inventory.get_or_insert_default();
        for (path, remark) in instructions.files {
            inventory.add_file("instructions", &path, remark);
        }
        let plugins = setup.places.claude.map(|folder| folder.join("plugins/installed_plugins.json"));
        if let Some(plugins) = plugins.filter(|path| path.exists()) {
            let remark = "not honoured: link a plugin's agents, commands and skills into your own folders";
            inventory.add_file("plugins", &plugins, Some(remark.into()));
        }
    }

    /// What `skein config` shows.
    pub fn listing(&self, directory: &Path) -> Listing {
        let mut overrides = vec![Override { variable: "SKEIN_MODEL", key: "model".into() }];
        for known in KNOWN {
            if let Some(variable) = known.url_variable {
                overrides.push(Override { variable, key: format!("providers.{}.base_url", known.name) });
            }
        }
        let mut listing = Listing::new(&self.home, directory, &self.stack, &overrides);
        listing.hooks = self.hooks.listed();
        listing.unsupported.extend(self.hooks.unsupported());
        listing.documents = self.inventory.as_ref().map(|inventory| inventory.entries.clone()).unwrap_or_default();
        listing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::table::{Guarded, Overlay, Screening};

    fn parse(text: &str) -> File {
        File::parse(Path::new("config.toml"), text).unwrap()
    }

    #[test]
    fn the_defaults_in_the_schema_are_the_real_ones() {
        let nowhere = Path::new("/nonexistent");
        let settings_of = |file| {
            let mut config = Config::of_user(&Home::at(nowhere)).unwrap();
            config.stack.merged = file;
            format!("{:?}", (config.tree(1 << 30), config.interface(), config.setup(nowhere)))
        };
        let spelled_out: File = serde_json::from_value(crate::file::schema::defaults()).unwrap();
        assert!(spelled_out.workers.tools.is_set());
        assert_eq!(settings_of(spelled_out), settings_of(File::default()));
    }

    #[test]
    fn a_later_file_changes_a_provider_key_by_key_and_a_server_whole() {
        let mut file = parse(
            "mouse = false
            providers.a = { parallel = 2, models.m = { context = 1, output = 2 } }
            mcp.s = { command = ['old'], timeout = '1s' }
            after_edit = [{ files = '*', command = 'first' }]",
        );
        file.overlay(parse(
            "providers.a.models.m.context = 3
            mcp.s = { command = ['new'] }
            after_edit = [{ files = '*', command = 'second' }]",
        ));
        let wanted = parse(
            "mouse = false
            providers.a = { parallel = 2, models.m = { context = 3, output = 2 } }
            mcp.s = { command = ['new'] }
            after_edit = [{ files = '*', command = 'first' }, { files = '*', command = 'second' }]",
        );
        assert_eq!(format!("{file:?}"), format!("{wanted:?}"));
    }

    /// These lines are stored as the record of the user's trust, so they must stay as release 0.1.0 wrote them.
    #[test]
    fn what_needs_trust_is_described_as_released_and_withheld() {
        let harmless = "model = 'a/m'\nproviders.b.parallel = 2\n";
        let guarded = "mcp.local = { command = ['x'], env = { K = 'v' } }
            mcp.remote = { url = 'https://m.example', token_env = 'T' }
            after_edit = [{ files = '*.rs', command = 'fmt' }]
            permission = { write = 'allow', bash = { 'git *' = 'ask' } }
            providers.a = { api_key_env = 'KEY', base_url = 'http://a.example', parallel = 1 }
            retention.events = 100";
        let mut project = parse(&format!("{harmless}{guarded}"));
        let screening = Screening::of(&mut project, Guarded::Remove);
        let released = [
            r#"providers.a.base_url = "http://a.example""#,
            r#"providers.a.api_key_env = "KEY""#,
            r#"permission.bash."git *" = Ask"#,
            r#"permission.edit."*" = Allow"#,
            r#"after_edit "*.rs" runs "fmt""#,
            r#"mcp.local runs ["x"] with {"K": "v"}"#,
            r#"mcp.remote connects to "https://m.example" with the token in Some("T") and {}"#,
        ];
        assert_eq!(screening.needs_trust, released);
        assert_eq!(screening.ignored, [["retention"]]);
        assert_eq!(format!("{project:?}"), format!("{:?}", parse(harmless)));
    }
}
