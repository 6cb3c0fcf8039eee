//! Who gets in. Whoever does can run commands.

use crate::Gateway;
use crate::error::Error;
use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use std::sync::Arc;
use subtle::ConstantTimeEq;

#[derive(Default, serde::Deserialize)]
struct Credentials {
    auth_token: Option<String>,
    ticket: Option<String>,
}

/// Any other name is a page that has pointed its own at this machine. The port may be a tunnel's.
fn is_local(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["localhost", "127.0.0.1", "[::1]"].iter().any(|local| name.eq_ignore_ascii_case(local))
}

fn is_let_in(gateway: &Gateway, request: &Request) -> bool {
    let Credentials { auth_token, ticket } =
        Query::try_from_uri(request.uri()).map(|query| query.0).unwrap_or_default();
    if let ["", "pty", _, "connect"] = request.uri().path().split('/').take(5).collect::<Vec<_>>()[..]
        && ticket.is_some()
    {
        // Its handler takes the ticket.
        return true;
    }
    let basic = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token =
        basic.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic")).map(|(_, token)| token.trim().to_owned());
    let given = token
        .or(auth_token.map(|token| token.replace(' ', "+")))
        .and_then(|token| base64::engine::general_purpose::STANDARD.decode(token).ok());
    given
        .unwrap_or_default()
        .ct_eq(format!("{}:{}", gateway.serving.user, gateway.serving.password.0).as_bytes())
        .into()
}

pub(crate) async fn guard(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    let [host, origin] = [header::HOST, header::ORIGIN]
        .map(|name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?").to_owned()));
    let host = host.unwrap_or_default();
    let listed = origin
        .as_ref()
        .filter(|origin| gateway.serving.origins.contains(origin))
        .and_then(|origin| origin.parse::<HeaderValue>().ok());
    let forbid = |why: &str| Error(StatusCode::FORBIDDEN, why.into()).into_response();
    let mut response = if !is_local(&host) {
        forbid("the Host must be localhost or 127.0.0.1")
    } else if listed.is_none() && origin.is_some_and(|origin| origin != format!("http://{host}")) {
        forbid("this origin is not allowed; `skein serve --cors ORIGIN` allows one")
    } else if listed.is_some() && request.method() == Method::OPTIONS {
        let headers = "authorization, content-type, x-opencode-directory, x-opencode-ticket";
        (
            StatusCode::NO_CONTENT,
            [
                (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE"),
                (header::ACCESS_CONTROL_ALLOW_HEADERS, headers),
            ],
        )
            .into_response()
    } else if is_let_in(&gateway, &request) {
        as_json(next.run(request).await).await
    } else {
        let error = Error(
            StatusCode::UNAUTHORIZED,
            "give the password that `skein serve` printed, or was given in SKEIN_SERVER_PASSWORD".into(),
        );
        ([(header::WWW_AUTHENTICATE, "Basic realm=\"Secure Area\"")], error).into_response()
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = listed {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("x-next-cursor"));
    }
    response
}

/// axum's own refusals are plain text.
async fn as_json(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    let words = axum::body::to_bytes(response.into_body(), 64 << 10).await.unwrap_or_default();
    Error(status, String::from_utf8_lossy(&words).into_owned()).into_response()
}
