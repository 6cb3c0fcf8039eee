//! One attempt to log in to an MCP server: OAuth's authorization code, with PKCE.

use super::discovery::{Discovered, Issuer, discover};
use super::issuer::{self, BASIC, CODE_BYTES_MAX, POST, Refused};
use super::store::{self, Store};
use super::{Login, add_scopes};
use crate::callback::{Callback, Redirect};
use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use domain::text::one_line;
use domain::{McpLogin, OAuthClient};
use reqwest::Url;

/// An issuer that lists this scope gives a refresh token only when it is asked for.
const OFFLINE_SCOPE: &str = "offline_access";

/// What the user has said about a login.
pub struct Options {
    /// A client that is registered already. With none, that of the last login is used, or skein registers itself.
    pub client: Option<OAuthClient>,
    /// These are asked for in place of those that the server names.
    pub scopes: Vec<String>,
}

/// What a login needs next.
pub enum Plan {
    Browser(Box<Attempt>),
    /// The client's secret was enough, and the login is stored.
    Done,
}

/// Dropping this abandons the attempt, and leaves any earlier login as it was.
pub struct Attempt {
    /// The page for the user to open.
    pub address: String,
    pub redirect: Redirect,
    target: Login,
    login: McpLogin,
    /// The issuer's own name for itself.
    issuer: Option<String>,
    verifier: String,
}

impl Login {
    pub async fn begin(&self, options: Options) -> Result<Plan> {
        let Discovered { resource, scope, issuer } = discover(&self.url, &self.route).await?;
        // What was given to one issuer is not for another that the server names now.
        let earlier = store::read(&self.home, &self.url).filter(|login| login.token_endpoint == issuer.token_endpoint);
        let earlier = earlier.unwrap_or_default();
        let mut login = McpLogin {
            server: store::hash_of(&self.url),
            resource,
            token_endpoint: issuer.token_endpoint.clone(),
            revocation_endpoint: issuer.revocation_endpoint.clone(),
            ..McpLogin::default()
        };
        if options.scopes.is_empty() {
            login.scopes = earlier.scopes;
            add_scopes(&mut login.scopes, &scope);
        } else {
            add_scopes(&mut login.scopes, &options.scopes.join(" "));
        }
        if let Some(client) = options.client.or(Some(earlier.client).filter(|client| client.is_users)) {
            let offers = |method| issuer.token_endpoint_auth_methods_supported.iter().any(|offered| offered == method);
            login.client = OAuthClient { is_users: true, posts_secret: offers(POST) && !offers(BASIC), ..client };
        }
        if login.client.needs_no_user {
            let scope = login.scopes.join(" ");
            self.complete(login, &[("grant_type", "client_credentials"), ("scope", &scope)]).await?;
            return Ok(Plan::Done);
        }
        Ok(Plan::Browser(self.prepare_browser(login, issuer).await?.into()))
    }

    async fn prepare_browser(&self, mut login: McpLogin, issuer: Issuer) -> Result<Attempt> {
        let endpoint = issuer.authorization_endpoint.context("the server has no page to log in at")?;
        let has_pkce =
            issuer.code_challenge_methods_supported.is_none_or(|all| all.iter().any(|method| method == "S256"));
        ensure!(has_pkce, "the server lacks PKCE with S256, without which a login could be stolen");
        let redirect =
            Redirect::bind(login.client.port.unwrap_or(0)).await.context("could not listen for the browser")?;
        if !login.client.is_users {
            let cure = "register an app with it, and give its id with --client-id";
            let registration = issuer
                .registration_endpoint
                .with_context(|| format!("the server does not let skein register; {cure}"))?;
            let methods = &issuer.token_endpoint_auth_methods_supported;
            login.client = match issuer::register(&registration, &redirect.address, methods, &self.route).await {
                Ok(client) => client,
                Err(error) => bail!("skein could not register with the server, as {error:#}; {cure}"),
            };
        }
        if !login.scopes.is_empty() && issuer.scopes_supported.iter().any(|scope| scope == OFFLINE_SCOPE) {
            add_scopes(&mut login.scopes, OFFLINE_SCOPE);
        }
        let verifier = host::new_secret()? + &host::new_secret()?;
        let mut address = Url::parse(&endpoint)?;
        address.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &login.client.id),
            ("redirect_uri", &redirect.address),
            ("resource", &login.resource),
            ("state", &redirect.state),
            ("code_challenge_method", "S256"),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
        ]);
        if !login.scopes.is_empty() {
            address.query_pairs_mut().append_pair("scope", &login.scopes.join(" "));
        }
        Ok(Attempt { address: address.into(), redirect, target: self.clone(), login, issuer: issuer.issuer, verifier })
    }

    async fn complete(&self, mut login: McpLogin, grant: &[(&str, &str)]) -> Result<()> {
        issuer::grant(&mut login, grant, &self.route).await.context("there is no token")?;
        Ok(Store::lock(&self.home, &self.url).await?.save(&login)?)
    }
}

impl Attempt {
    /// Stores the login.
    pub async fn finish(self, Callback(query): Callback) -> Result<()> {
        if let (Some(expected), Some(named)) = (&self.issuer, query.get("iss")) {
            ensure!(expected == named, "the browser came back from another issuer");
        }
        match query.get("error").map(String::as_str) {
            Some("access_denied") => bail!("it was refused in the browser"),
            Some(code) => bail!(Refused { code: one_line(code, CODE_BYTES_MAX) }),
            None => {}
        }
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", query.get("code").context("the browser came back with no code")?),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect.address),
        ];
        self.target.complete(self.login, &grant).await
    }
}
