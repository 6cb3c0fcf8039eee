//! Agents, commands and skills, from Markdown files. Those of Claude Code and opencode are read too.

use crate::Config;
use proto::setup::{Action, Agent, Rule, Skill, Template};
use std::path::{Path, PathBuf};
use yaml_rust2::{Yaml, YamlLoader};

/// Agents travel with every prompt, and skills are listed in every request.
const FILE_BYTES_MAX: u64 = 64 << 10;
const FILES_MAX: usize = 100;
const DESCRIPTION_BYTES_MAX: usize = 400;

const PLAN: &str = "You are planning, and can change nothing. Read what you need, then propose the steps: which files, what changes, and how to check them.";
const HELPER: &str =
    "You are working for another agent, which sees only your last reply. Put all that it needs in that.";

pub(crate) struct Document {
    name: String,
    path: PathBuf,
    head: Yaml,
    body: String,
    is_users: bool,
    /// It is opencode's, so its last matching rule counts.
    is_ordered: bool,
}

fn read(path: &Path, name: String, is_users: bool) -> Result<Document, String> {
    let text = host::files::decode(&host::files::read_capped(path, FILE_BYTES_MAX).map_err(|error| error.to_string())?);
    let mut lines = text.trim_start().lines();
    let (head, body) = if lines.next().is_some_and(|first| first.trim() == "---") {
        let count =
            lines.clone().position(|line| line.trim() == "---").ok_or("its front matter has no closing `---`")?;
        let head: Vec<_> = lines.by_ref().take(count).map(forgiving).collect();
        (head.join("\n"), lines.skip(1).collect::<Vec<_>>().join("\n"))
    } else {
        (String::new(), text.clone())
    };
    // An alias can make a few lines into gigabytes.
    if head.contains(" &")
        && head.contains('*')
        && head.lines().any(|line| line.contains(": &") || line.contains("- &") || line.contains("[&"))
    {
        return Err("its front matter uses YAML anchors".into());
    }
    let head = YamlLoader::load_from_str(&head)
        .map_err(|error| format!("its front matter is not YAML: {error}"))?
        .pop()
        .unwrap_or(Yaml::Null);
    if body.trim().is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return Err("it is empty, or its name has more than letters, digits, `-` and `_`".into());
    }
    Ok(Document {
        name,
        path: path.into(),
        head,
        body: body.trim().into(),
        is_users,
        is_ordered: path.iter().any(|name| name == "opencode" || name == ".opencode"),
    })
}

/// People write `description: Use when: ...` with no quotes, and other agents take it.
fn forgiving(line: &str) -> String {
    match line.split_once(": ").map(|(key, value)| (key, value.trim())) {
        Some((key @ ("description" | "argument-hint"), value))
            if !value.starts_with(['"', '\'', '|', '>']) && (value.contains(": ") || value.starts_with('[')) =>
        {
            format!("{key}: '{}'", value.replace('\'', "''"))
        }
        _ => line.into(),
    }
}

impl Document {
    fn description(&self) -> String {
        proto::text::one_line(self.head["description"].as_str().unwrap_or(&self.body), DESCRIPTION_BYTES_MAX)
    }

    fn rules(&self) -> Result<Vec<Rule>, String> {
        let mut rules = Vec::new();
        let deny = |tool: &str| Rule::new(if tool == "write" { "edit" } else { tool }, "*", Action::Deny);
        let listed = self.head["tools"]
            .as_vec()
            .map(|tools| tools.iter().filter_map(Yaml::as_str).collect::<Vec<_>>().join(","));
        if let Some(only) = listed.as_deref().or(self.head["tools"].as_str()).map(str::to_lowercase) {
            let only = only.replace("write", "edit");
            rules.extend(
                ["bash", "edit", "webfetch", "task"]
                    .into_iter()
                    .filter(|tool| !only.split(',').any(|name| name.trim().starts_with(tool)))
                    .map(deny),
            );
        }
        let entries = |yaml: &Yaml| {
            yaml.as_hash()
                .into_iter()
                .flatten()
                .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value.clone())))
                .collect::<Vec<_>>()
        };
        rules.extend(
            entries(&self.head["tools"])
                .iter()
                .filter(|(_, is_on)| is_on.as_bool() == Some(false))
                .map(|(tool, _)| deny(tool)),
        );
        let permission = &self.head["permission"];
        for (tool, value) in
            if permission.as_str().is_some() { vec![("*".into(), permission.clone())] } else { entries(permission) }
        {
            for (pattern, action) in if value.as_hash().is_some() { entries(&value) } else { vec![("*".into(), value)] }
            {
                match action.as_str() {
                    Some("deny") => rules.push(Rule::new(&tool, pattern, Action::Deny)),
                    Some("ask") => rules.push(Rule::new(&tool, pattern, Action::Ask)),
                    // A project's file can only take permissions away.
                    Some("allow") if self.is_users => rules.push(Rule::new(&tool, pattern, Action::Allow)),
                    Some("allow") => rules.extend(self.is_ordered.then(|| Rule::new(&tool, pattern, Action::Ask))),
                    _ => return Err(format!("permission.{tool} must be allow, ask or deny")),
                }
            }
        }
        Ok(rules)
    }
}

impl Config {
    /// The project's come after the user's, and replace any of the same name.
    fn documents(&mut self, project: &Path, kind: &str) -> Vec<Document> {
        let root = project.ancestors().find(|above| above.join(".git").exists()).unwrap_or(project);
        let places = [".claude", ".opencode", ".skein"].map(|name| (root.join(name), false));
        let mut found = std::collections::BTreeMap::new();
        for (definition, path, is_users) in
            self.inherited.definitions.iter().filter(|(definition, ..)| definition.kind == kind)
        {
            let head =
                YamlLoader::load_from_str(&definition.head).ok().and_then(|mut all| all.pop()).unwrap_or(Yaml::Null);
            let (name, body) = (definition.name.clone(), definition.body.clone());
            found.insert(
                name.clone(),
                Document { name, path: path.clone(), head, body, is_users: *is_users, is_ordered: true },
            );
        }
        let users = self
            .reads_opencode()
            .then(opencode::config_directory)
            .into_iter()
            .chain([self.home.config_file().with_file_name("")]);
        for (place, is_users) in users.map(|place| (place, true)).chain(places) {
            let entries = [format!("{kind}s"), kind.into()]
                .into_iter()
                .flat_map(|name| std::fs::read_dir(place.join(name)).into_iter().flatten().flatten());
            for entry in entries.take(FILES_MAX) {
                let (name, path) =
                    (entry.path().file_stem().unwrap_or_default().to_string_lossy().into_owned(), entry.path());
                let path = if kind == "skill" { path.join("SKILL.md") } else { path };
                let leads_out = !is_users && path.canonicalize().is_ok_and(|real| !real.starts_with(root));
                match (path.exists() && path.extension().is_some_and(|end| end == "md"))
                    .then(|| read(&path, name, is_users))
                {
                    Some(Ok(_)) if leads_out => {
                        self.warnings.push(format!("{} is skipped: it leads out of the project", path.display()))
                    }
                    Some(Ok(document)) => drop(found.insert(document.name.clone(), document)),
                    Some(Err(why)) => self.warnings.push(format!("{} is skipped: {why}", path.display())),
                    None => {}
                }
            }
        }
        found.into_values().collect()
    }

    pub(crate) fn agents(&mut self, project: &Path) -> Vec<Agent> {
        let built_in = |name: &str, description: &str, prompt: &str, is_read_only, is_primary: bool| Agent {
            name: name.into(),
            description: description.into(),
            prompt: prompt.into(),
            is_read_only,
            is_primary,
            is_helper: !is_primary,
            ..Agent::default()
        };
        let mut agents = vec![
            built_in("build", "Does the work", "", false, true),
            built_in("plan", "Reads and proposes; changes nothing", PLAN, true, true),
            built_in("explore", "finds things out, and changes nothing", HELPER, true, false),
            built_in("general", "can do all that you can", HELPER, false, false),
        ];
        for document in self.documents(project, "agent") {
            // `sonnet` and `inherit` are not names here, and mean the session's own model.
            let model = document.head["model"]
                .as_str()
                .filter(|name| name.contains('/'))
                .map(|name| self.model(name).map_err(|error| error.to_string()));
            let warn = |why| self.warnings.push(format!("the model of the agent {} is not used: {why}", document.name));
            let model = model.and_then(|model| model.map_err(warn).ok());
            match document.rules() {
                Ok(rules) => {
                    // What it leaves unsaid is as in the one that it replaces.
                    let at = agents.iter().position(|agent| agent.name == document.name).unwrap_or(agents.len());
                    let old = if at < agents.len() {
                        agents.remove(at)
                    } else {
                        Agent { is_primary: true, is_helper: true, ..Agent::default() }
                    };
                    let (is_primary, is_helper) = document.head["mode"]
                        .as_str()
                        .map_or((old.is_primary, old.is_helper), |mode| (mode != "subagent", mode != "primary"));
                    let (rules, inherited) =
                        if document.is_ordered { (Vec::new(), rules) } else { (rules, Vec::new()) };
                    let [description, prompt] =
                        [(document.description(), old.description), (document.body, old.prompt)]
                            .map(|(new, old)| if new.is_empty() { old } else { new });
                    if document.head["disable"].as_bool() != Some(true) {
                        agents.insert(
                            at,
                            Agent {
                                name: document.name,
                                description,
                                prompt,
                                rules,
                                inherited,
                                is_read_only: old.is_read_only,
                                is_primary,
                                is_helper,
                                model,
                            },
                        );
                    }
                }
                Err(why) => self.warnings.push(format!("{} is skipped: {why}", document.path.display())),
            }
        }
        agents
    }

    pub(crate) fn skills(&mut self, project: &Path) -> Vec<Skill> {
        self.documents(project, "skill")
            .into_iter()
            .map(|document| Skill { description: document.description(), name: document.name, path: document.path })
            .collect()
    }

    pub fn templates(&mut self, project: &Path) -> Vec<Template> {
        /// They all travel to the renderer in one frame.
        const BYTES_MAX: usize = 1 << 20;
        let (documents, mut bytes) = (self.documents(project, "command"), 0);
        let fitting = documents.into_iter().take_while(|document| {
            bytes += document.body.len();
            bytes <= BYTES_MAX
        });
        fitting
            .map(|document| Template { description: document.description(), name: document.name, text: document.body })
            .collect()
    }
}
