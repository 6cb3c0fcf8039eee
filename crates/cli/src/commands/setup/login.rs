//! `skein auth chatgpt`: the user's side of signing in and out.

use super::browser::{self, typed_lines};
use crate::output::note;
use anyhow::{Context, Result, bail, ensure};
use config::Config;
use credentials::login::{Attempt, Server, SignedOut};
use std::io::{self, IsTerminal, Write};

const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

/// OpenAI asks for the user's express consent to work in the background.
const CONSENT: &str = "\
Requests to chatgpt/ models will count against your ChatGPT plan. That includes the tasks, loops and subagents
that you start, which go on in the background. The tokens are stored on this machine, which must be yours alone.
Continue with ChatGPT? [y/N] ";

/// Gives a sentence that says who is signed in.
pub(super) async fn sign_in(config: &Config) -> Result<String> {
    // The pasted address holds a code. With typing hidden, Ctrl+C also ends a line and not this process.
    let _hidden = io::stdin().is_terminal().then(host::terminal::hide_typing).transpose()?;
    let mut lines = typed_lines()?;
    write!(io::stderr(), "{CONSENT}")?;
    let answer = lines.recv().await.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "cancelled; nothing was changed");

    let signing_in = async {
        let server = Server::from_env();
        let route = config.route(&server.issuer);
        let attempt = Attempt::begin(config.home(), server, &route).await?;
        let callback = browser::visit(&attempt.address, &attempt.redirect, &mut lines).await?;
        attempt.finish(callback).await
    };
    match signing_in.await {
        Ok(account) => Ok(format!("signed in as {account}; {USAGE_PAGE} shows and limits what skein uses")),
        Err(error) => bail!("the sign-in did not succeed: {error:#}. `skein auth chatgpt` tries again"),
    }
}

pub(super) async fn sign_out(config: &Config) -> Result<()> {
    let route = config.route(&Server::from_env().issuer);
    match credentials::login::sign_out(config.home(), &route).await.context("nothing was removed")? {
        SignedOut::Revoked => note("signed out. To use another account, run this once more"),
        SignedOut::Unconfirmed(why) => note(format_args!(
            "signed out here, but the login may not have been revoked: {why}. Disconnect skein in ChatGPT's settings"
        )),
        SignedOut::Unregistered => note("the account is forgotten, and the next sign-in may be with any"),
    }
    Ok(())
}
