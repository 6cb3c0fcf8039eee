//! Requests to whoever issues an MCP server's tokens.

use anyhow::{Context, Result, anyhow, bail, ensure};
use domain::text::one_line;
use domain::{McpLogin, OAuthClient, Route, Secret};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

const ANSWER_TIME: Duration = Duration::from_secs(20);

/// Metadata and tokens are a few kilobytes.
const ANSWER_BYTES_MAX: usize = 128 << 10;

/// An error's code is a word or three.
pub(super) const CODE_BYTES_MAX: usize = 80;

/// A token with less time left could expire while its request is on the way.
const MARGIN_MS: u64 = 60_000;

pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";
const NONE: &str = "none";

/// The issuer has understood, and says no with this code of OAuth's.
#[derive(Debug)]
pub(super) struct Refused {
    pub(super) code: String,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it was refused ({})", self.code)
    }
}

impl std::error::Error for Refused {}

#[derive(Deserialize)]
struct Granted {
    access_token: String,
    refresh_token: Option<String>,
    /// Some issuers write it as a string.
    #[serde(default)]
    expires_in: serde_json::Value,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

#[derive(Serialize)]
struct Registration<'a> {
    client_name: &'a str,
    application_type: &'a str,
    redirect_uris: [&'a str; 1],
    grant_types: [&'a str; 2],
    response_types: [&'a str; 1],
    token_endpoint_auth_method: &'a str,
}

/// Registers skein by RFC 7591. `methods` are the ways in which the issuer lets a client prove who it is.
pub(super) async fn register(endpoint: &str, redirect: &str, methods: &[String], route: &Route) -> Result<OAuthClient> {
    let is_offered = |method: &&str| methods.iter().any(|offered| offered == method);
    let method = [NONE, BASIC, POST].into_iter().find(is_offered).unwrap_or(NONE);
    let registration = Registration {
        client_name: "skein",
        application_type: "native",
        redirect_uris: [redirect],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: method,
    };
    let post = request(route, Method::POST, &Url::parse(endpoint)?)?.header(CONTENT_TYPE, "application/json");
    let registered: Registered = read(send(post.body(serde_json::to_vec(&registration)?)).await?).await?;
    let method = registered.token_endpoint_auth_method.as_deref().unwrap_or(method);
    // An issuer that gives a secret and says nothing of it expects it, by the standard's default.
    let secret = registered.client_secret.filter(|_| registered.token_endpoint_auth_method.as_deref() != Some(NONE));
    Ok(OAuthClient {
        posts_secret: method != BASIC,
        id: registered.client_id,
        secret: secret.map(Secret),
        ..OAuthClient::default()
    })
}

/// Gets tokens, and puts them in `login`.
pub(super) async fn grant(login: &mut McpLogin, grant: &[(&str, &str)], route: &Route) -> Result<()> {
    let mut form = grant.to_vec();
    form.push(("resource", &login.resource));
    let granted: Granted = read(send(post(&login.token_endpoint, &login.client, form, route)?).await?).await?;
    ensure!(!granted.access_token.is_empty(), "the token is empty");
    let seconds = granted.expires_in.as_u64().or_else(|| granted.expires_in.as_str()?.parse().ok());
    let lifetime_ms = seconds.map(|seconds| seconds.saturating_mul(1000));
    login.renew_ms = lifetime_ms.map(|lifetime| host::now_ms().saturating_add(lifetime - MARGIN_MS.min(lifetime / 2)));
    login.access = Some(Secret(granted.access_token));
    if let Some(token) = granted.refresh_token {
        login.refresh = Some(Secret(token));
    }
    Ok(())
}

pub(super) async fn revoke(login: &McpLogin, route: &Route) -> Result<()> {
    let Some(Secret(token)) = login.refresh.as_ref().or(login.access.as_ref()) else { return Ok(()) };
    let endpoint = login.revocation_endpoint.as_ref().context("the server offers no way to revoke a token")?;
    let status = send(post(endpoint, &login.client, vec![("token", token)], route)?).await?.status();
    ensure!(status.is_success(), "the answer was HTTP {status}");
    Ok(())
}

/// A field of `form` that is empty is left out.
fn post<'a>(
    endpoint: &str,
    client: &'a OAuthClient,
    mut form: Vec<(&'a str, &'a str)>,
    route: &Route,
) -> Result<RequestBuilder> {
    let mut url = Url::parse(endpoint)?;
    let mut post = request(route, Method::POST, &url)?.header(ACCEPT, "application/json");
    // A form is encoded as a query is, and so is each half of the credentials in a header.
    let mut encode = |pairs: &[(&str, &str)]| {
        url.query_pairs_mut().clear().extend_pairs(pairs);
        url.query().unwrap_or_default().to_owned()
    };
    match &client.secret {
        Some(Secret(secret)) if client.posts_secret => {
            form.extend([("client_id", client.id.as_str()), ("client_secret", secret.as_str())]);
        }
        Some(Secret(secret)) => {
            let pair = encode(&[(&client.id, secret)]);
            let (id, secret) = pair.split_once('=').unwrap_or_default();
            post = post.basic_auth(id, Some(secret));
        }
        None => form.push(("client_id", &client.id)),
    }
    form.retain(|(_, value)| !value.is_empty());
    Ok(post.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(encode(&form)))
}

pub(super) fn request(route: &Route, method: Method, url: &Url) -> Result<RequestBuilder> {
    Ok(models::client(route, url)?.request(method, url.clone()).timeout(ANSWER_TIME))
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| {
        let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
        anyhow!("{host} could not be reached: {}", models::root_cause(&error.without_url()))
    })
}

/// The error never quotes the answer, which may hold tokens.
pub(super) async fn read<T: DeserializeOwned>(mut response: Response) -> Result<T> {
    #[derive(Deserialize)]
    struct Failure {
        error: String,
    }
    let mut body = Vec::new();
    models::read_body(&mut response, &mut body, ANSWER_BYTES_MAX).await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    // GitHub refuses with a status of 200.
    if let Ok(Failure { error }) = serde_json::from_slice(&body)
        && !status.is_server_error()
    {
        bail!(Refused { code: one_line(&error, CODE_BYTES_MAX) });
    }
    ensure!(status.is_success(), "the answer was HTTP {status}");
    serde_json::from_slice(&body).map_err(|_| anyhow!("the answer could not be read"))
}
