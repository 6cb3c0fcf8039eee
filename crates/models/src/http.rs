//! One streamed request over HTTP.

use crate::error::root_cause;
use crate::{ModelError, Piece, Request, chat, sse};
use proto::Model;
use proto::Weigh;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response, Url};
use std::sync::OnceLock;
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};

const CONNECT_TIME: Duration = Duration::from_secs(20);

/// An error's body is read this far, and for this long.
const ERROR_BYTES_MAX: usize = 16 << 10;
const ERROR_TIME: Duration = Duration::from_secs(10);

/// Once a reply has finished, only its usage is still to come.
const USAGE_TIME: Duration = Duration::from_secs(5);

/// Tokens are passed on in batches, about as often as a screen is drawn, since each costs two writes and a wake-up.
const BATCH_TIME: Duration = Duration::from_millis(40);
const BATCH_BYTES: usize = 16 << 10;

/// Built on first use. One for this machine skips the system's certificates, which cost memory and may be absent, and
/// any proxy, which could not reach it.
fn client(url: &Url) -> Result<&'static Client, ModelError> {
    static CLIENTS: [OnceLock<Client>; 4] = [const { OnceLock::new() }; 4];
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let local = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    let plain = url.scheme() == "http";
    let slot = &CLIENTS[usize::from(local) * 2 + usize::from(plain)];
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    // A redirect would turn the POST into a GET, or carry the conversation to another host.
    let mut builder = Client::builder()
        .user_agent(concat!("skein/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(2);
    if local {
        builder = builder.no_proxy();
    }
    if plain {
        builder = builder.tls_certs_only([]);
    }
    let client = builder.build().map_err(|error| {
        ModelError::Fatal(format!(
            "Could not set up HTTPS: {}. Install the system's CA certificates.",
            root_cause(&error)
        ))
    })?;
    Ok(slot.get_or_init(|| client))
}

pub(crate) struct Stream {
    model: Model,
    response: Response,
    parser: sse::Parser,
    decoder: chat::Decoder,
    /// The start of the body until an event is seen, to explain one that is no event stream.
    preamble: Option<Vec<u8>>,
    /// Whether the model has begun to write. Until then it may be reading a long prompt.
    begun: bool,
    /// Met after pieces that had yet to be delivered.
    failure: Option<ModelError>,
    next_batch: Instant,
}

impl Stream {
    pub(crate) async fn start(model: &Model, request: Request) -> Result<Self, ModelError> {
        let bad_url =
            || ModelError::Fatal(format!("The base URL of {} is not an http:// or https:// address.", model.provider));
        let mut url = Url::parse(&model.base_url).map_err(|_| bad_url())?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(chat::PATH.split('/'));
        let body = chat::body(model, &request)
            .map_err(|error| ModelError::Fatal(format!("Could not write the request: {error}.")))?;
        drop(request);

        let mut post = client(&url)?.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if let Some(key) = &model.key {
            post = post.bearer_auth(&key.0);
        }
        let response = timeout(model.first_byte_timeout, post.send())
            .await
            .map_err(|_| ModelError::silent(model, "first_byte_timeout", model.first_byte_timeout))?
            .map_err(|error| ModelError::unreachable(model, &error))?;
        if !response.status().is_success() {
            return Err(refusal(model, response).await);
        }
        let (parser, decoder) = Default::default();
        Ok(Self {
            model: model.clone(),
            response,
            parser,
            decoder,
            preamble: Some(Vec::new()),
            begun: false,
            failure: None,
            next_batch: Instant::now(),
        })
    }

    pub(crate) async fn next(&mut self) -> Result<Vec<Piece>, ModelError> {
        let mut pieces = Vec::new();
        while pieces.is_empty() {
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            self.failure = self.read(&mut pieces).await.err();
        }
        self.begun = true;
        let wants_more = |pieces: &[Piece]| {
            !matches!(pieces.last(), Some(Piece::End { .. }))
                && pieces.iter().map(Weigh::weight).sum::<usize>() < BATCH_BYTES
        };
        while self.failure.is_none()
            && wants_more(&pieces)
            && let Ok(read) = timeout_at(self.next_batch, self.read(&mut pieces)).await
        {
            self.failure = read.err();
            if Instant::now() >= self.next_batch {
                break;
            }
        }
        self.next_batch = Instant::now() + BATCH_TIME;
        Ok(pieces)
    }

    async fn read(&mut self, pieces: &mut Vec<Piece>) -> Result<(), ModelError> {
        let Self { model, response, parser, decoder, preamble, begun, .. } = self;
        let finished = decoder.end().is_some();
        let (setting, limit) = if *begun {
            ("idle_timeout", model.idle_timeout)
        } else {
            ("first_byte_timeout", model.first_byte_timeout)
        };
        let bytes = match timeout(if finished { USAGE_TIME } else { limit }, response.chunk()).await {
            Ok(Ok(bytes)) => bytes,
            _ if finished => None,
            Ok(Err(error)) => return Err(ModelError::unreachable(model, &error)),
            Err(_) => return Err(ModelError::silent(model, setting, limit)),
        };
        if let (Some(start), Some(bytes)) = (&mut *preamble, &bytes) {
            start.extend(bytes.iter().take(ERROR_BYTES_MAX - start.len()));
        }

        let mut decoded = Ok(());
        let event = |data: &[u8]| {
            *preamble = None;
            if decoded.is_ok() {
                decoded = decoder.event(model, data, pieces);
            }
        };
        match &bytes {
            Some(bytes) => parser.feed(bytes, event).map_err(|sse::EventTooLong| {
                let limit = proto::text::size(sse::EVENT_BYTES_MAX as u64);
                ModelError::Fatal(format!(
                    "{} sent an event of over {limit}. Check that it is a model server.",
                    model.provider
                ))
            })?,
            None => parser.finish(event),
        }
        decoded?;

        if bytes.is_none() || decoder.is_done() {
            pieces.push(decoder.end().ok_or_else(|| match preamble {
                Some(body) if body.trim_ascii().first().is_some_and(|first| *first != b':') => {
                    ModelError::refused(model, Some(response.status().as_u16()), &String::from_utf8_lossy(body), None)
                }
                _ => ModelError::transient(format!("{} hung up before the reply was complete.", model.provider)),
            })?);
        }
        Ok(())
    }
}

async fn refusal(model: &Model, mut response: Response) -> ModelError {
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    let mut body = Vec::new();
    let _ = timeout(ERROR_TIME, async {
        while body.len() < ERROR_BYTES_MAX
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend(bytes.iter().take(ERROR_BYTES_MAX - body.len()));
        }
    })
    .await;
    let retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    ModelError::refused(model, Some(response.status().as_u16()), &String::from_utf8_lossy(&body), retry_after)
}
