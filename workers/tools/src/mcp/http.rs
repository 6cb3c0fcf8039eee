//! The requests of MCP's HTTP transport. The library's own client parses a response before it could be metered.

use super::inbox::Inbox;
use super::meter::{Framing, MESSAGE_BYTES_MAX, Meter, Scanner};
use credentials::mcp::{Challenge, Login};
use domain::Secret;
use domain::text::one_line;
use futures_util::stream::{BoxStream, StreamExt, try_unfold};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

/// The start of an error page is enough to tell what it is.
const REFUSAL_BYTES_MAX: usize = 200;

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct MeteredClient {
    pub(super) client: reqwest::Client,
    pub(super) meter: Meter,
    pub(super) inbox: Inbox,
    /// The server's name.
    pub(super) name: Arc<str>,
    /// `None` if the config gives the server a token.
    pub(super) login: Option<Arc<Login>>,
}

impl MeteredClient {
    async fn send(
        &self,
        mut request: RequestBuilder,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Response, Error> {
        // A stream that is opened again and again is a flood too.
        self.meter.count_message().map_err(io::Error::other)?;
        request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = self.send_as_user(request.headers(HeaderMap::from_iter(headers))).await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(self.session_expired());
        }
        Ok(response)
    }

    /// Sends the login's token, if there is one. If the server refuses that, it is renewed and sent once more.
    async fn send_as_user(&self, request: RequestBuilder) -> Result<Response, Error> {
        let Some(login) = &self.login else { return Ok(request.send().await?) };
        let Some(Secret(token)) = login.token(None).await.map_err(io::Error::other)? else {
            return Ok(request.send().await?);
        };
        let again = request.try_clone();
        let response = request.bearer_auth(&token).send().await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(again) = again
            && let Some(Secret(next)) = login.token(Some(Secret(token))).await.map_err(io::Error::other)?
        {
            return Ok(again.bearer_auth(next).send().await?);
        }
        Ok(response)
    }

    /// If the response asks for a login, says so in words that follow the server's name.
    async fn refusal(&self, status: StatusCode, challenge: Challenge) -> Option<String> {
        let login = self.login.as_ref()?;
        let cure = format!("run `skein mcp login {}`", self.name);
        if status == StatusCode::UNAUTHORIZED {
            return Some(format!("needs a login; {cure}"));
        }
        let scope = challenge.scope.filter(|_| status == StatusCode::FORBIDDEN && challenge.is_about_scope)?;
        Some(match login.want_scope(&scope).await {
            Ok(()) => format!("needs a login with more permissions ({scope}); {cure}"),
            Err(_) => format!("needs a login with more permissions ({scope}); {cure} with those as --scope"),
        })
    }

    /// The library then begins a new session, and sends the request again. A restarted server may have other tools.
    fn session_expired(&self) -> Error {
        self.inbox.note_change();
        Error::SessionExpired
    }

    fn events(&self, response: Response) -> Events {
        let scanner = Scanner::new(&self.meter, Framing::Events);
        let chunks = try_unfold((response, scanner), |(mut response, mut scanner)| async move {
            let Some(chunk) = response.chunk().await.map_err(io::Error::other)? else { return Ok(None) };
            scanner.scan(&chunk).map_err(io::Error::other)?;
            io::Result::Ok(Some((chunk, (response, scanner))))
        });
        SseStream::from_bytes_stream(chunks).boxed()
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        if !models::read_body(&mut response, &mut body, MESSAGE_BYTES_MAX).await? {
            return Err(Error::ResponseBodyTooLarge { max_size: MESSAGE_BYTES_MAX });
        }
        Scanner::new(&self.meter, Framing::Whole).scan(&body).map_err(io::Error::other)?;
        Ok(body)
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}

fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE))
}

/// The protocol says 404 for a session that the server does not know, but many that have been restarted answer 400.
/// The only other cause of a 400 is the request itself, and the error then answers that by its id.
fn is_about_session(body: &[u8]) -> bool {
    let words = String::from_utf8_lossy(body).to_lowercase();
    let answers_request = matches!(serde_json::from_slice::<ServerJsonRpcMessage>(body), Ok(JsonRpcMessage::Error(error)) if error.id.is_some());
    !answers_request || words.contains("session") || words.contains("initializ")
}

impl StreamableHttpClient for MeteredClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let request = self.client.post(&*uri).header(CONTENT_TYPE, JSON_MIME_TYPE).body(serde_json::to_vec(&message)?);
        let had_session = session.is_some();
        self.inbox.set_refusal(None);
        let response = self.send(request, session, token, headers).await?;
        let status = response.status();
        if let Some(refusal) = self.refusal(status, Challenge::of(response.headers())).await {
            self.inbox.set_refusal(Some(refusal.clone()));
            return Err(io::Error::other(refusal).into());
        }
        let is_discovery = matches!(&message, JsonRpcMessage::Request(ours) if matches!(ours.request, ClientRequest::DiscoverRequest(_)));
        if is_discovery && status == StatusCode::ACCEPTED {
            // No answer will come, and the library would wait for one.
            return Err(Error::UnexpectedEndOfStream);
        }
        let wants_answer = matches!(message, JsonRpcMessage::Request(_));
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) || (status.is_success() && !wants_answer) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let session = header(&response, HEADER_SESSION_ID).filter(|_| !is_discovery);
        if status.is_success() && is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(self.events(response), session));
        }
        let body = self.body(response).await?;
        if had_session && status == StatusCode::BAD_REQUEST && is_about_session(&body) {
            return Err(self.session_expired());
        }
        match serde_json::from_slice::<ServerJsonRpcMessage>(&body) {
            Ok(answer) if status.is_success() => Ok(StreamableHttpPostResponse::Json(answer, session)),
            // An error that does not say which request it answers would leave that request waiting.
            Ok(JsonRpcMessage::Error(error)) if error.id.is_some() => {
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(error), session))
            }
            _ => {
                let words = one_line(&String::from_utf8_lossy(&body), REFUSAL_BYTES_MAX);
                Err(Error::UnexpectedServerResponse(format!("HTTP {status}: {words}").into()))
            }
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let mut request = self.client.get(&*uri);
        if let Some(last_event) = last_event {
            request = request.header(HEADER_LAST_EVENT_ID, last_event);
        }
        let response = self.send(request, session, token, headers).await?;
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            return Err(Error::ServerDoesNotSupportSse);
        }
        let response = response.error_for_status()?;
        if !is_event_stream(&response) {
            return Err(Error::UnexpectedContentType(header(&response, CONTENT_TYPE.as_str())));
        }
        Ok(self.events(response))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        // The server forgets the session by itself in time, so its answer does not matter.
        self.send(self.client.delete(&*uri), Some(session), token, headers).await?;
        Ok(())
    }
}
