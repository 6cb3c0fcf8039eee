//! `skein auth`.

use super::{login, trial};
use crate::args::AuthArgs;
use crate::launch;
use crate::output::{Out, note};
use anyhow::{Context, Result, bail, ensure};
use config::{Config, Trial};
use domain::{Login, Model, Secret};
use host::Home;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, IsTerminal, Read, Write};

/// How connecting has ended. With `--json` this is printed, and the interface reads it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// The model that has been seen to work.
    pub(crate) model: Option<String>,
    pub(crate) message: String,
}

pub(crate) async fn run(home: &Home, args: AuthArgs) -> Result<()> {
    let Some(provider) = &args.provider else { return list(home, &args) };
    if args.remove {
        return remove(home, provider).await;
    }
    let outcome = connect(home, provider, &args).await;
    if args.json {
        let mut out = Out::new();
        match &outcome {
            Ok(outcome) => out.json(outcome)?,
            Err(error) => out.json(&Outcome { model: None, message: format!("{error:#}") })?,
        }
        out.flush()?;
    }
    note(outcome?.message);
    Ok(())
}

fn list(home: &Home, args: &AuthArgs) -> Result<()> {
    let config = launch::config_here(home)?;
    let usual = config.providers();
    let mut all: Vec<_> = config.every_provider().iter().filter_map(|name| config.provider_status(name)).collect();
    all.retain(|status| args.all || usual.contains(&status.name) || status.name == Login::PROVIDER);
    let mut out = Out::new();
    if args.json {
        out.json(&all)?;
    } else {
        let width = all.iter().map(|status| status.name.len()).fold(12, usize::max);
        for status in all {
            out.line(format_args!("{:<width$} {}", status.name, status.source))?;
        }
    }
    Ok(out.flush()?)
}

async fn remove(home: &Home, provider: &str) -> Result<()> {
    if config::remove_key(home, provider) {
        return Ok(());
    }
    ensure!(provider == Login::PROVIDER, "no key is stored for {provider}; `skein auth` lists them");
    login::sign_out(&Config::of_user(home)?).await
}

async fn connect(home: &Home, provider: &str, args: &AuthArgs) -> Result<Outcome> {
    let config = launch::config_here(home)?;
    ensure!(
        config.every_provider().iter().any(|known| known == provider),
        "there is no provider {provider:?}; there are {} and those that `skein auth --all` lists, and the config can add others",
        config.providers().join(", ")
    );
    if config.uses_login(provider) {
        let message = login::sign_in(&config).await?;
        if !args.check {
            return Ok(Outcome { model: None, message });
        }
        let first = config.listed().into_iter().find(|listed| listed.name.starts_with(&format!("{provider}/")));
        let model = config.model(&first.context("you are signed in, but the plan has no models")?.name)?;
        let tried = trial::try_model(home, &model).await;
        return Ok(after_trial(message, &model, tried.err()));
    }

    let key = config::pasted_key(&read_key(provider)?).context("the key was not stored")?;
    let store = || store(&config, provider, &key);
    if !args.check {
        return Ok(Outcome { model: None, message: format!("{}. `skein models` lists what can be used", store()?) });
    }
    let model = match model_to_try(&config, provider, key.clone()).await {
        Ok(model) => model,
        Err(why) => return Ok(Outcome { model: None, message: format!("{}. It was not checked: {why}", store()?) }),
    };
    note(format_args!("trying {}", model.name()));
    match trial::try_model(home, &model).await {
        Err(refusal) if refusal.is_of_key => bail!("the key was not stored: {}", refusal.error),
        tried => Ok(after_trial(store()?, &model, tried.err())),
    }
}

fn after_trial(done: String, model: &Model, refusal: Option<models::Refusal>) -> Outcome {
    let name = model.name();
    match refusal {
        None => Outcome { message: format!("{done}. {name} answered, and called a tool."), model: Some(name) },
        Some(refusal) => Outcome { message: format!("{done}. Trying {name} failed: {}", refusal.error), model: None },
    }
}

/// Stores the key, and says so.
fn store(config: &Config, provider: &str, key: &Secret) -> Result<String> {
    config::store_key(config.home(), provider, &key.0).context("the key was not stored")?;
    Ok(match config.key(provider) {
        _ if config.has_key_command(provider) => "the key is stored; but its key_command comes first".into(),
        (_, Some(variable)) => format!("the key is stored; but {variable} is set, and comes first"),
        (_, None) => "the key is stored".into(),
    })
}

async fn model_to_try(config: &Config, provider: &str, key: Secret) -> Result<Model> {
    let Trial { server, mut id, is_guess } = config.trial(provider, key)?;
    if is_guess || id.is_none() {
        let listed = models::probe(&server).await.into_iter().flat_map(|found| found.models);
        let served: Vec<_> = listed.map(|served| served.id).filter(|id| !id.contains("embed")).collect();
        // A server that refuses the key lists nothing, and trying the guess then finds that out.
        if !id.as_ref().is_some_and(|guess| served.contains(guess)) {
            id = served.into_iter().next().or(id);
        }
    }
    let id = id.context("the server listed no model for it; name one in `model`, and run `skein doctor --models`")?;
    Ok(config.model_at(server, &id)?)
}

/// A key is piped in, or typed unseen. It is never an argument, which other users and the shell's history would see.
fn read_key(provider: &str) -> Result<String> {
    let mut stdin = io::stdin().lock().take(config::KEY_BYTES_MAX);
    let mut key = Vec::new();
    if io::stdin().is_terminal() {
        let _hidden = host::terminal::hide_typing()?;
        write!(io::stderr(), "Key for {provider} (it is not shown): ")?;
        // One read is one line. Ctrl+C and Ctrl+D end it with no line feed.
        key = stdin.fill_buf()?.into();
        if !key.ends_with(b"\n") {
            writeln!(io::stderr())?;
            bail!("cancelled; no key was stored");
        }
    } else {
        stdin.read_to_end(&mut key)?;
    }
    Ok(host::files::decode(&key))
}
