//! One attempt to sign in: OAuth's authorization code, with PKCE.

use super::identity::{self, Expected};
use super::issuer::{self, CODE_BYTES_MAX, Failure, Issuer};
use super::store::Store;
use crate::callback::{Callback, Redirect};
use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use domain::text::one_line;
use domain::{PlanModel, Route, Secret};
use host::Home;
use reqwest::{Method, Url};
use serde::Deserialize;

/// A client that has no id yet gives this one, and OpenAI issues it its own.
const UNREGISTERED: &str = "dynamic_agent_client";

const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const OTHER_SCOPES: &str = "openid profile email offline_access resource.invoke";

/// A plan has about ten, and they must fit in the login's file.
const MODELS_MAX: usize = 200;
const ID_BYTES_MAX: usize = 199;

/// Who is signed in to.
pub struct Server {
    pub issuer: String,
    resource: String,
}

impl Server {
    /// OpenAI; or for a test, the port on loopback that `SKEIN_CHATGPT_PORT` names.
    pub fn from_env() -> Self {
        match std::env::var("SKEIN_CHATGPT_PORT").ok().and_then(|port| port.parse::<u16>().ok()) {
            Some(port) => {
                Self { issuer: format!("http://127.0.0.1:{port}"), resource: format!("http://127.0.0.1:{port}/v1") }
            }
            None => Self { issuer: "https://auth.openai.com".into(), resource: "https://api.openai.com/v1".into() },
        }
    }
}

/// Dropping this abandons the attempt, and leaves any earlier login as it was.
pub struct Attempt {
    /// The page for the user to open.
    pub address: String,
    home: Home,
    issuer: Issuer,
    resource: String,
    pub redirect: Redirect,
    client_id: Option<String>,
    nonce: String,
    verifier: String,
}

impl Attempt {
    pub async fn begin(home: &Home, server: Server, route: &Route) -> Result<Self> {
        let issuer = Issuer::discover(&server.issuer, route).await?;
        let mut store = Store::lock(home).await?;
        if store.login.host_id.is_empty() {
            store.login.host_id = new_host_id()?;
            store.save()?;
        }
        let client_id = store.login.client_id.clone();
        let redirect = Redirect::bind(0).await.context("could not listen for the browser")?;
        let nonce = host::new_secret()?;
        let verifier = host::new_secret()? + &host::new_secret()?;

        let mut address = Url::parse(&issuer.endpoints.authorization_endpoint)?;
        address.query_pairs_mut().extend_pairs([
            ("client_id", client_id.as_deref().unwrap_or(UNREGISTERED)),
            ("ext_agent_host_id", &store.login.host_id),
            ("response_type", "code"),
            ("redirect_uri", &redirect.address),
            ("scope", &format!("{OTHER_SCOPES} {PLAN_SCOPE}")),
            ("resource", &server.resource),
            ("state", &redirect.state),
            ("nonce", &nonce),
            ("code_challenge_method", "S256"),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
        ]);
        if client_id.is_none() {
            address.query_pairs_mut().append_pair("agent_name_hint", "skein");
        } else if store.login.subject.is_none() {
            // The last attempt did not end well, perhaps because the plan was not shared. OpenAI would not ask again.
            address.query_pairs_mut().append_pair("prompt", "consent");
        }
        let Server { resource, .. } = server;
        Ok(Self { address: address.into(), home: home.clone(), issuer, resource, redirect, client_id, nonce, verifier })
    }

    /// Stores the login, and gives the name of the account.
    pub async fn finish(self, Callback(query): Callback) -> Result<String> {
        match query.get("error").map(String::as_str) {
            Some("access_denied") => bail!("it was refused in the browser"),
            Some(code) => bail!(Failure::Refused { code: one_line(code, CODE_BYTES_MAX) }),
            None => {}
        }
        let code = query.get("code").context("OpenAI sent no code")?;
        let client_id = self.register(query.get("client_id")).await?;
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", &client_id),
            ("code", code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect.address),
            ("resource", &self.resource),
        ];
        let granted = match self.issuer.grant(&form).await {
            Err(Failure::Refused { code }) if code == "invalid_grant" => {
                bail!("the code has expired, or the account has no plan that can be shared ({code})")
            }
            granted => granted?,
        };
        let Issuer { endpoints, route } = &self.issuer;
        let keys = issuer::json(issuer::request(route, Method::GET, &endpoints.jwks_uri)?).await?;
        let expected =
            Expected { issuer: &endpoints.issuer, client_id: &client_id, nonce: &self.nonce, now_ms: host::now_ms() };
        let claims = identity::verify(&granted.id_token, &keys, &expected).context("the ID token is not valid")?;
        ensure!(granted.scope.split(' ').any(|scope| scope == PLAN_SCOPE), "skein was not allowed to use the plan");
        let tokens = granted.tokens(None);
        ensure!(!tokens.access.0.is_empty() && !tokens.refresh.0.is_empty(), "OpenAI sent no tokens");
        let models = self.plan_models(&tokens.access).await.context("the plan's models could not be listed")?;

        let mut store = Store::lock(&self.home).await?;
        ensure!(
            store.login.subject.as_ref().is_none_or(|subject| *subject == claims.sub),
            "that is another account than before; `skein auth chatgpt --remove`, twice, forgets the first"
        );
        store.login.subject = Some(claims.sub);
        store.login.issuer.clone_from(&endpoints.issuer);
        store.login.resource.clone_from(&self.resource);
        store.login.tokens = Some(tokens);
        store.login.models = models;
        store.save()?;
        Ok(one_line(claims.email.as_deref().unwrap_or("your account"), ID_BYTES_MAX))
    }

    /// A new id is stored at once, so that a failure from here on does not make the next attempt register skein again.
    async fn register(&self, issued: Option<&String>) -> Result<String> {
        if let Some(known) = &self.client_id {
            ensure!(issued.is_none_or(|issued| issued == known), "OpenAI answered for another client");
            return Ok(known.clone());
        }
        let issued = issued.filter(|id| *id != UNREGISTERED && (1..=ID_BYTES_MAX).contains(&id.len()));
        let issued = issued.context("OpenAI did not register skein")?;
        let mut store = Store::lock(&self.home).await?;
        ensure!(store.login.client_id.is_none(), "another sign-in has been made meanwhile");
        store.login.client_id = Some(issued.clone());
        store.save()?;
        Ok(issued.clone())
    }

    async fn plan_models(&self, token: &Secret) -> Result<Vec<PlanModel>, Failure> {
        #[derive(Deserialize)]
        struct List {
            models: Vec<Row>,
        }
        #[derive(Deserialize)]
        struct Row {
            slug: String,
            visibility: Option<String>,
            context_window: Option<u64>,
        }
        let request = issuer::request(&self.issuer.route, Method::GET, &format!("{}/models", self.resource))?;
        let list: List = issuer::json(request.bearer_auth(&token.0)).await?;
        let is_offered = |row: &Row| row.visibility.as_deref() == Some("list") && row.slug.len() <= ID_BYTES_MAX;
        let offered = list.models.into_iter().filter(is_offered).take(MODELS_MAX);
        Ok(offered
            .map(|row| PlanModel { id: row.slug, context: row.context_window.filter(|tokens| *tokens > 0) })
            .collect())
    }
}

/// A random UUID, of version 4.
fn new_host_id() -> Result<String> {
    let hex = host::new_secret()?;
    Ok(format!("urn:uuid:{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]))
}
