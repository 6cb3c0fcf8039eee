//! Carries out an action on a task.
//!
//! Those that need the config of the task's own project run as skein's commands, so that no config is ever loaded
//! here, and so that a key and a command do exactly the same.

use super::input::{Cx, Input};
use crate::app::Message;
use crate::app::board::action::{Action, Done};
use anyhow::{Context, Result, bail};
use client::Connection;
use host::Home;
use proto::Grant;
use proto::request::{Create, OrderTask};
use std::process::Stdio;

/// The action goes on when the board is closed, or another session is opened.
pub(super) fn start(action: Action, home: Home, grant: Grant, cx: &mut Cx) {
    let renderer = cx.address();
    let act = async move {
        let outcome = carry_out(&action, &home, grant).await.map_err(|error| sentences(&format!("{error:#}")));
        let _ = renderer.send(Input::Message(Message::Acted(action, outcome))).await;
    };
    cx.spawn(act).detach();
}

async fn carry_out(action: &Action, home: &Home, grant: Grant) -> Result<Done> {
    let said = match action.clone() {
        Action::Order(session, order) => {
            Connection::lending(home, &grant).await?.ask(OrderTask { session, order }).await?
        }
        Action::Review(target, order) => return super::review::carry_out(target, order, home, grant).await,
        Action::Spawn(spawn) => {
            let arguments: Vec<_> = ["spawn"].into_iter().chain(spawn.arguments.iter().map(String::as_str)).collect();
            // Its output is the id, which the user has no need of here.
            format!("The task has started.\n{}", run(&grant, &arguments).await?.notes)
        }
        Action::Loop(command) => {
            // The command finds only a session that is stored, and a new one is not until its first prompt.
            if let Some(session) = command.session.clone() {
                let create = Create { session, directory: grant.profile.directory.clone(), title: String::new() };
                Connection::lending(home, &grant).await?.ask(create).await?;
            }
            let arguments: Vec<_> = ["loop"].into_iter().chain(command.arguments.iter().map(String::as_str)).collect();
            let place = if command.session.is_some() { "" } else { " as a task" };
            format!("The loop has started{place}.\n{}", run(&grant, &arguments).await?.notes)
        }
        Action::Merge(session) => run(&grant, &["merge", &session.0]).await?.all(),
        Action::HandBack(session) => run(&grant, &["hand-back", &session.0]).await?.all(),
        Action::Drop(session) => run(&grant, &["drop", &session.0]).await?.all(),
        Action::DropByForce(session) => run(&grant, &["drop", "--force", &session.0]).await?.all(),
    };
    Ok(Done::Said(sentences(&said)))
}

struct Printed {
    output: String,
    notes: String,
}

impl Printed {
    fn all(self) -> String {
        self.output + &self.notes
    }
}

/// These commands print a few lines. They have no time limit here, since a set-up or a check has its own.
async fn run(grant: &Grant, arguments: &[&str]) -> Result<Printed> {
    let mut command = tokio::process::Command::from(host::process::own_command());
    // The terminal's directory may be a worktree that has been dropped, and none of these commands needs it.
    command.args(arguments).current_dir("/");
    command.env_clear().envs(grant.loan.env.iter().cloned());
    let ran = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let ran = ran.with_context(|| format!("`skein {}` could not be run", arguments[0]))?;
    let printed = Printed {
        output: String::from_utf8_lossy(&ran.stdout).into(),
        notes: String::from_utf8_lossy(&ran.stderr).into(),
    };
    if !ran.status.success() {
        // The error is last. What comes before it, such as the output of a check, the board shows in its own way.
        let said = printed.notes.rsplit("\nskein: ").next().unwrap_or_default().to_owned();
        if said.trim().is_empty() {
            bail!("`skein {}` {}", arguments[0], host::process::describe_exit(ran.status));
        }
        bail!(said);
    }
    Ok(printed)
}

/// What a command has printed, without the name of the program before each line.
fn sentences(printed: &str) -> String {
    printed.trim().lines().map(|line| line.strip_prefix("skein: ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
