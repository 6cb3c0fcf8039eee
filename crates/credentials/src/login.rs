//! Sign in with ChatGPT, by OpenAI's flow for open-source clients. skein registers under its own name, once for an account.
//!
//! Invariants: a refresh token is used by one process at a time, and is forgotten only when OpenAI says that it is dead.

mod attempt;
mod identity;
mod issuer;
mod store;

pub use attempt::{Attempt, Server};

use domain::{Login, ModelError, Route, Secret, Tokens};
use host::Home;
use issuer::{Failure, Issuer};
use store::Store;

/// A token with less time left could expire while its request is on the way.
const MARGIN_MS: u64 = 60_000;

/// With these codes OpenAI says that a refresh token will never work again.
const DEAD_TOKEN_CODES: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];

fn usable(login: &Login, refused: Option<&Secret>) -> Option<Secret> {
    let Tokens { access, expires_ms, .. } = login.tokens.as_ref()?;
    (Some(access) != refused && *expires_ms > host::now_ms() + MARGIN_MS).then(|| access.clone())
}

/// The login's access token, which is refreshed first if it is about to expire or is the one that was `refused`.
pub(crate) async fn access_token(home: &Home, route: &Route, refused: Option<&Secret>) -> Result<Secret, ModelError> {
    if let Some(token) = usable(&store::read(home), refused) {
        return Ok(token);
    }
    // This goes on if the turn is interrupted. Once OpenAI has answered, the old refresh token is spent.
    let refreshing = tokio::spawn(refresh(home.clone(), route.clone(), refused.cloned()));
    refreshing.await.map_err(|error| ModelError::Fatal(format!("The login could not be renewed: {error}.")))?
}

async fn refresh(home: Home, route: Route, refused: Option<Secret>) -> Result<Secret, ModelError> {
    let passing = |error: &dyn std::fmt::Display| {
        ModelError::transient(format!("The login to ChatGPT could not be renewed: {error}."))
    };
    let mut store = Store::lock(&home).await.map_err(|error| passing(&error))?;
    if let Some(token) = usable(&store.login, refused.as_ref()) {
        return Ok(token);
    }
    let Login { tokens: Some(tokens), client_id: Some(client_id), resource, issuer, .. } = store.login.clone() else {
        return Err(ModelError::Fatal("You are not signed in to ChatGPT. Run `skein auth chatgpt`.".into()));
    };
    // On a full disk this fails now, while the stored token still works.
    store.save().map_err(|error| passing(&error))?;
    let form = [
        ("grant_type", "refresh_token"),
        ("client_id", &client_id),
        ("refresh_token", &tokens.refresh.0),
        ("resource", &resource),
    ];
    match async { Issuer::discover(&issuer, &route).await?.grant(&form).await }.await {
        Ok(granted) => {
            let tokens = granted.tokens(Some(tokens.refresh));
            store.login.tokens = Some(tokens.clone());
            store.save().map_err(|error| passing(&error))?;
            Ok(tokens.access)
        }
        Err(Failure::Refused { code }) if DEAD_TOKEN_CODES.contains(&code.as_str()) => {
            store.login.tokens = None;
            store.save().map_err(|error| passing(&error))?;
            let cure = "Run `skein auth chatgpt` to sign in again.";
            Err(ModelError::Fatal(format!("The login to ChatGPT has expired or was revoked ({code}). {cure}")))
        }
        Err(failure @ Failure::Refused { .. }) => {
            Err(ModelError::Fatal(format!("The login could not be renewed: {failure}. Run `skein auth chatgpt`.")))
        }
        Err(failure) => Err(passing(&failure)),
    }
}

/// What signing out has done.
pub enum SignedOut {
    /// OpenAI has revoked the tokens, and they are forgotten.
    Revoked,
    /// The tokens are forgotten, but OpenAI did not confirm that it has revoked them, for this reason.
    Unconfirmed(String),
    /// There were no tokens, so the account's registration is forgotten.
    Unregistered,
}

pub async fn sign_out(home: &Home, route: &Route) -> anyhow::Result<SignedOut> {
    let mut store = Store::lock(home).await?;
    let Some(client_id) = store.login.client_id.clone() else { anyhow::bail!("you are not signed in to ChatGPT") };
    let Some(tokens) = store.login.tokens.take() else {
        store.login = Login { host_id: store.login.host_id.clone(), ..Login::default() };
        store.save()?;
        return Ok(SignedOut::Unregistered);
    };
    store.save()?;
    let revoking =
        async { Issuer::discover(&store.login.issuer, route).await?.revoke(&client_id, &tokens.refresh).await };
    Ok(match revoking.await {
        Ok(()) => SignedOut::Revoked,
        Err(failure) => SignedOut::Unconfirmed(failure.to_string()),
    })
}
