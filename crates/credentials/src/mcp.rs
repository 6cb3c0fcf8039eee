//! Logins to MCP servers, by OAuth as MCP's specification has it.
//!
//! Invariants: a token is sent only to the URL that it was got for. A refresh token is used by one task at a time, and
//! is forgotten only when its issuer says that it is dead.

mod attempt;
mod challenge;
mod discovery;
mod issuer;
mod store;

pub use attempt::{Attempt, Options, Plan};
pub use challenge::Challenge;
pub use store::changed_at;

use anyhow::{Result, bail};
use domain::{McpLogin, Route, Secret};
use host::Home;
use issuer::Refused;
use store::Store;

/// With these codes an issuer says that only a new login will help.
const DEAD_CODES: [&str; 3] = ["invalid_grant", "invalid_client", "unauthorized_client"];

/// A server that wants more than this, one after another, is not telling the truth.
const SCOPES_MAX: usize = 200;

/// The login to the server at one URL. It is read anew for each request, so that every process has the newest.
#[derive(Clone)]
pub struct Login {
    home: Home,
    url: String,
    route: Route,
}

/// What logging out has done. In each case the tokens are forgotten.
pub enum LoggedOut {
    Revoked,
    /// The issuer did not confirm that it has revoked them, for this reason.
    Unconfirmed(String),
}

/// All that must not be shown of the login to the server at `url`.
pub fn secrets(home: &Home, url: &str) -> impl Iterator<Item = Secret> + use<> {
    store::read(home, url).into_iter().flat_map(McpLogin::secrets).filter(Secret::is_distinctive)
}

fn is_due(login: &McpLogin, refused: Option<&Secret>) -> bool {
    login.access.is_some()
        && (login.access.as_ref() == refused || login.renew_ms.is_some_and(|renew_ms| renew_ms <= host::now_ms()))
}

fn add_scopes(scopes: &mut Vec<String>, more: &str) {
    for scope in more.split_whitespace() {
        if scopes.len() < SCOPES_MAX && !scopes.iter().any(|other| other == scope) {
            scopes.push(scope.into());
        }
    }
}

impl Login {
    pub fn new(home: &Home, url: &str, route: Route) -> Self {
        Self { home: home.clone(), url: url.into(), route }
    }

    /// The access token, which is renewed first if it is about to expire or is the one that was `refused`. `None`
    /// means that the user must log in.
    pub async fn token(&self, refused: Option<Secret>) -> Result<Option<Secret>> {
        let Some(login) = store::read(&self.home, &self.url) else { return Ok(None) };
        if !is_due(&login, refused.as_ref()) {
            return Ok(login.access);
        }
        // A token that is only old may still be taken.
        let old = login.access.filter(|_| refused.is_none());
        // This goes on if the call is interrupted. Once the issuer has answered, the old refresh token is spent.
        match tokio::spawn(self.clone().renew(refused)).await? {
            Ok(token) => Ok(token),
            Err(_) if old.is_some() => Ok(old),
            Err(error) => bail!("its login could not be renewed: {error:#}"),
        }
    }

    async fn renew(self, refused: Option<Secret>) -> Result<Option<Secret>> {
        let store = Store::lock(&self.home, &self.url).await?;
        let Some(mut login) = store::read(&self.home, &self.url) else { return Ok(None) };
        if !is_due(&login, refused.as_ref()) {
            return Ok(login.access);
        }
        let refresh = login.refresh.clone();
        let scope = login.scopes.join(" ");
        let grant = match &refresh {
            Some(Secret(token)) => [("grant_type", "refresh_token"), ("refresh_token", token.as_str())],
            None if login.client.needs_no_user => [("grant_type", "client_credentials"), ("scope", scope.as_str())],
            None => return Ok(login.access.filter(|_| refused.is_none())),
        };
        // On a full disk this fails now, while the stored token still works.
        store.save(&login)?;
        if let Err(error) = issuer::grant(&mut login, &grant, &self.route).await {
            if !error.downcast_ref().is_some_and(|Refused { code, .. }| DEAD_CODES.contains(&code.as_str())) {
                return Err(error);
            }
            login.access = None;
            login.refresh = None;
        }
        store.save(&login)?;
        Ok(login.access)
    }

    /// Has the next login ask for these scopes too.
    pub async fn want_scope(&self, scope: &str) -> Result<()> {
        let store = Store::lock(&self.home, &self.url).await?;
        let Some(mut login) = store::read(&self.home, &self.url) else { bail!("there is no login") };
        let count = login.scopes.len();
        add_scopes(&mut login.scopes, scope);
        if login.scopes.len() > count {
            store.save(&login)?;
        }
        Ok(())
    }

    /// `None` if there was no login.
    pub async fn log_out(&self) -> Result<Option<LoggedOut>> {
        let store = Store::lock(&self.home, &self.url).await?;
        let login = store::read(&self.home, &self.url);
        store.remove()?;
        let Some(login) = login else { return Ok(None) };
        Ok(Some(match issuer::revoke(&login, &self.route).await {
            Ok(()) => LoggedOut::Revoked,
            Err(error) => LoggedOut::Unconfirmed(format!("{error:#}")),
        }))
    }
}
