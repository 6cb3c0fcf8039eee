//! `skein hooks`.

use super::trust;
use crate::args::HooksAction;
use crate::output::{Out, note, notes};
use anyhow::Result;
use config::{Config, HookState, ListedHook};
use host::Home;

pub(crate) fn run(home: &Home, action: Option<HooksAction>, json: bool) -> Result<()> {
    let directory = profile::project_directory(None)?;
    let config = Config::of_project(home, directory.as_ref())?;
    match action {
        None => list(home, &config, json),
        Some(HooksAction::Trust { revoke: true }) if config::revoke_consent(home) => {
            note("the hooks in other programs' settings no longer run; `skein trust --revoke` does that for a project");
            Ok(())
        }
        Some(HooksAction::Trust { revoke: true }) => {
            note("no hooks in other programs' settings were trusted; `skein trust --revoke` is for a project's");
            Ok(())
        }
        Some(HooksAction::Trust { revoke: false }) => {
            let waiting: Vec<_> = config.hooks.awaiting_consent().chain(config.hooks.awaiting_trust()).collect();
            if waiting.is_empty() {
                note("no hooks wait for your trust");
                return Ok(());
            }
            trust::show_and_trust(&waiting, "They run until one of them changes.")
        }
    }
}

fn list(home: &Home, config: &Config, json: bool) -> Result<()> {
    notes(&config.hooks.warnings());
    for item in config.hooks.unsupported().iter().filter(|item| item.key.starts_with("hooks")) {
        note(format_args!("{}: not supported: {}", item.source, item.key));
    }
    let hooks = config.hooks.listed();
    let mut out = Out::new();
    if json {
        out.json(&hooks)?;
    } else if hooks.is_empty() {
        note(format_args!(
            "there are no hooks; yours go in {}",
            home.config_file().with_file_name("hooks.json").display()
        ));
    } else {
        print(&mut out, &hooks)?;
    }
    Ok(out.flush()?)
}

pub(super) fn print(out: &mut Out, hooks: &[ListedHook]) -> Result<()> {
    for ListedHook { event, matcher, command, source, state, .. } in hooks {
        let state = match state {
            HookState::Active => "",
            HookState::Untrusted => ", not trusted",
            HookState::Disabled => ", turned off by disableAllHooks",
        };
        let occasion = if matcher.is_empty() { event.to_string() } else { format!("{event} {matcher:?}") };
        out.line(format_args!("{:<56}  # {source}{state}", format!("{occasion} runs {command:?}")))?;
    }
    Ok(())
}
