//! Calls are judged against a scratch home and project. Nothing is run.

mod commands;
mod paths;
mod readers;

use super::{Policy, Ruling};
use crate::files::Place;
use crate::halt::Halt;
use domain::SessionId;
use domain::setup::{Action, Rule, Setup};
use host::Home;
use proto::Grant;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;

/// A user's home directory, with skein's own in `skein` and a repository in `project`.
struct Scene {
    user_home: PathBuf,
    home: Home,
    grant: Grant,
    _directory: TempDir,
}

impl Scene {
    /// Each is the name of an empty file in the project, or `link -> target`.
    fn with(files: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let user_home = directory.path().canonicalize().unwrap();
        let mut grant = Grant::default();
        grant.loan.env.push(("HOME".into(), user_home.clone().into()));
        let mut scene = Self { home: Home::at(&user_home.join("skein")), user_home, grant, _directory: directory };
        fs::create_dir_all(scene.path(".git/refs")).unwrap();
        for file in files {
            scene.add(file);
        }
        scene.start_in("");
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        super::paths::tidy(&self.user_home.join("project").join(name))
    }

    fn add(&self, file: &str) {
        let (name, target) = file.split_once(" -> ").unwrap_or((file, ""));
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        match target {
            "" => fs::write(self.path(name), "").unwrap(),
            _ => std::os::unix::fs::symlink(target, self.path(name)).unwrap(),
        }
    }

    fn start_in(&mut self, folder: &str) {
        self.grant.profile.directory = self.path(folder).to_str().unwrap().into();
    }

    /// `ROOT` in a text stands for the user's home directory.
    fn fill(&self, text: &str) -> String {
        text.replace("ROOT", self.user_home.to_str().unwrap())
    }

    /// Each is written as `ACTION TOOL PATTERN`.
    fn parse(&self, rules: &[&str]) -> Vec<Rule> {
        let parse = |rule: &&str| {
            let [action, tool, pattern] = rule.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{rule}") };
            Rule::new(tool, self.fill(pattern), serde_json::from_value(action.into()).unwrap())
        };
        rules.iter().map(parse).collect()
    }

    fn setup(&mut self) -> &mut Setup {
        Arc::make_mut(&mut self.grant.loan.setup)
    }

    fn set_rules(&mut self, rules: &[&str]) -> &mut Self {
        self.setup().rules = self.parse(rules);
        self
    }

    /// A call is `@read PATH`, `@write PATH`, or else a command.
    fn judge(&self, call: &str) -> Ruling {
        let text = self.fill(call);
        let (name, input) = match text.split_once(' ') {
            Some(("@read", path)) => ("read", serde_json::json!({ "filePath": path })),
            Some(("@write", path)) => ("write", serde_json::json!({ "filePath": path, "content": "" })),
            _ => ("bash", serde_json::json!({ "command": text })),
        };
        let call = toolspec::parse(name, &input.to_string()).unwrap();
        let session = SessionId::from("s");
        let halt = Halt::default();
        Policy::of(&self.home, &self.grant).judge(&call, &Place::new(&self.home, &session, &self.grant, &halt))
    }

    fn action(&self, call: &str) -> Action {
        match self.judge(call) {
            Ruling::Allow => Action::Allow,
            Ruling::Ask(_) => Action::Ask,
            Ruling::Deny(_) => Action::Deny,
        }
    }

    #[track_caller]
    fn check(&self, wanted: Action, calls: &[&str]) {
        let wrong: Vec<_> = calls.iter().map(|call| (call, self.action(call))).filter(|got| got.1 != wanted).collect();
        let rules: Vec<_> = self.grant.loan.setup.rules.iter().map(Rule::to_string).collect();
        assert!(wrong.is_empty(), "not {wanted:?} under {rules:?}: {wrong:?}");
    }
}
