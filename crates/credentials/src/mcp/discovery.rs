//! Finding out from an MCP server who issues its tokens, and where.

use super::challenge::Challenge;
use super::issuer::{self, request};
use anyhow::{Context, Result, bail, ensure};
use domain::Route;
use domain::text::one_line;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::net::IpAddr;

/// This changes nothing, begins no session, and needs a login wherever anything does.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#;

/// An address from a server is quoted only this far.
const SHOWN_BYTES_MAX: usize = 200;

/// The metadata of a protected resource, by RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

/// The metadata of an authorization server, by RFC 8414.
#[derive(Default, Deserialize)]
pub(super) struct Issuer {
    pub(super) issuer: Option<String>,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    pub(super) revocation_endpoint: Option<String>,
    #[serde(default)]
    pub(super) scopes_supported: Vec<String>,
    #[serde(default)]
    pub(super) token_endpoint_auth_methods_supported: Vec<String>,
    pub(super) code_challenge_methods_supported: Option<Vec<String>>,
}

pub(super) struct Discovered {
    pub(super) resource: String,
    /// The scopes that the server asks for, with spaces between them.
    pub(super) scope: String,
    pub(super) issuer: Issuer,
}

pub(super) async fn discover(url: &str, route: &Route) -> Result<Discovered> {
    let mut server = Url::parse(url)?;
    let probe = request(route, Method::POST, &server)?.header(CONTENT_TYPE, "application/json").body(PROBE);
    let response = issuer::send(probe.header(ACCEPT, "application/json, text/event-stream")).await?;
    let is_protected = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let challenge = Challenge::of(response.headers());
    drop(response);
    // The query may hold a key, which is not for the issuer.
    server.set_query(None);
    server.set_fragment(None);

    let mut places = Vec::new();
    if let Some(named) = &challenge.metadata {
        places.push(trusted(named, &server)?);
    }
    places.push(well_known(&server, "oauth-protected-resource", server.path()));
    places.push(well_known(&server, "oauth-protected-resource", ""));
    let found = match first_found::<Resource>(places, route).await? {
        Some(found) => found,
        None if is_protected => return discover_older(&server, challenge, route).await,
        None => bail!("the server does not ask for a login"),
    };
    ensure!(
        Url::parse(&found.resource).is_ok_and(|resource| covers(&resource, &server)),
        "the server wants a token for {:?}, which is not its own address",
        one_line(&found.resource, SHOWN_BYTES_MAX)
    );
    let address =
        trusted(found.authorization_servers.first().context("the server names nobody to log in at")?, &server)?;
    let issuer = find_issuer(&address, &server, route).await?;
    let issuer = issuer.with_context(|| format!("{address} does not say how to log in"))?;
    let scope = challenge.scope.unwrap_or_else(|| found.scopes_supported.join(" "));
    Ok(Discovered { resource: found.resource, scope, issuer })
}

/// In the protocol of 2025-03-26 a server is its own issuer, and may have no metadata at all.
async fn discover_older(server: &Url, challenge: Challenge, route: &Route) -> Result<Discovered> {
    let root = server.join("/")?;
    let issuer = find_issuer(&root, server, route).await?.unwrap_or_else(|| Issuer {
        authorization_endpoint: Some(format!("{root}authorize")),
        token_endpoint: format!("{root}token"),
        registration_endpoint: Some(format!("{root}register")),
        ..Issuer::default()
    });
    let resource = server.as_str().trim_end_matches('/').into();
    Ok(Discovered { resource, scope: challenge.scope.unwrap_or_default(), issuer })
}

async fn find_issuer(address: &Url, server: &Url, route: &Route) -> Result<Option<Issuer>> {
    let mut appended = address.clone();
    appended.set_path(&format!("{}/.well-known/openid-configuration", address.path().trim_end_matches('/')));
    let places = vec![
        well_known(address, "oauth-authorization-server", address.path()),
        well_known(address, "openid-configuration", address.path()),
        appended,
    ];
    let Some(found) = first_found::<Issuer>(places, route).await? else { return Ok(None) };
    // Issuers with many tenants name themselves by another path.
    let is_own = |named: &String| Url::parse(named).is_ok_and(|named| named.origin() == address.origin());
    ensure!(found.issuer.iter().all(is_own), "{address} names another server as the issuer");
    let optional = [&found.authorization_endpoint, &found.registration_endpoint, &found.revocation_endpoint];
    for endpoint in optional.into_iter().flatten().chain([&found.token_endpoint]) {
        trusted(endpoint, server)?;
    }
    Ok(Some(found))
}

async fn first_found<T: DeserializeOwned>(mut places: Vec<Url>, route: &Route) -> Result<Option<T>> {
    places.dedup();
    for place in places {
        let response = issuer::send(request(route, Method::GET, &place)?.header(ACCEPT, "application/json")).await?;
        // Some servers answer any address with a page.
        if let Ok(found) = issuer::read(response).await {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn well_known(base: &Url, name: &str, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url
}

/// Whether a token for `resource` is one for the server.
fn covers(resource: &Url, server: &Url) -> bool {
    let rest = server.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// An address that the server has named. Without TLS it must be where the server itself is, so that a server cannot
/// have a secret sent in the clear, nor have skein make requests of this machine's own services.
fn trusted(address: &str, server: &Url) -> Result<Url> {
    let is_trusted = |url: &Url| match url.scheme() {
        _ if is_loopback(url) && !is_loopback(server) => false,
        "https" => true,
        "http" => is_loopback(url) || (server.scheme() == "http" && url.host() == server.host()),
        _ => false,
    };
    let url = Url::parse(address).ok().filter(is_trusted);
    url.with_context(|| {
        format!("the server names {:?}, which is no remote https address", one_line(address, SHOWN_BYTES_MAX))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_resource_covers_only_what_is_under_it() {
        let covered = |resource| covers(&url(resource), &url("https://a.example/team/mcp"));
        assert!(
            ["https://a.example", "https://a.example/team/", "https://a.example/team/mcp"].into_iter().all(covered)
        );
        assert!(!["https://a.example/te", "https://a.example:8443", "https://b.example"].into_iter().any(covered));
    }

    #[test]
    fn a_remote_server_may_name_only_remote_https_addresses() {
        let is_trusted = |address| trusted(address, &url("https://a.example/mcp")).is_ok();
        assert!(is_trusted("https://b.example/token"));
        assert!(
            !["http://a.example", "https://localhost", "http://[::1]", "file:///a", "-x"].into_iter().any(is_trusted)
        );
    }
}
