//! The heads of the requests and responses that pass through the proxy. Nothing here does any I/O.
//!
//! Invariant: a head is passed on as it was understood and never as it came, so no server can read another host into it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use domain::hosts::Destination;
use httparse::{EMPTY_HEADER, Header, Status};

/// Servers commonly take a hundred headers, and 8 to 32 KB in all.
pub(super) const HEAD_BYTES_MAX: usize = 32 << 10;
const HEADERS_MAX: usize = 128;

/// These concern one connection, and are not passed on to the next.
const FOR_ONE_HOP: [&str; 5] = ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade"];

const NOT_HTTP: &str = "it is not an HTTP/1 request, or has too many headers";
const NO_HOST: &str = "it names no plain host name or address, with a port from 1 to 65535";
const UNCLEAR_LENGTH: &str = "the length of its body is unclear";

#[derive(Debug, PartialEq)]
pub struct Request {
    pub destination: Destination,
    /// The password that it came with.
    pub secret: Option<String>,
    /// A `CONNECT` has none.
    pub plain: Option<Plain>,
}

/// A request for an `http://` address.
#[derive(Debug, PartialEq)]
pub struct Plain {
    method: String,
    authority: String,
    path: String,
    minor_version: u8,
    headers: Vec<u8>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Bytes(u64),
    Chunked,
}

impl Request {
    /// The error says what is wrong with the request.
    pub fn parse(head: &[u8]) -> Result<Self, &'static str> {
        let mut headers = [EMPTY_HEADER; HEADERS_MAX];
        let mut parsed = httparse::Request::new(&mut headers);
        let (Ok(Status::Complete(_)), Some(method), Some(target), Some(minor_version)) =
            (parsed.parse(head), parsed.method, parsed.path, parsed.version)
        else {
            return Err(NOT_HTTP);
        };
        let secret = values(parsed.headers, "proxy-authorization").next().and_then(password);
        if method == "CONNECT" {
            return Ok(Self { destination: Destination::parse(target, None).ok_or(NO_HOST)?, secret, plain: None });
        }
        let Some((_, rest)) = target.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http")) else {
            return Err("it is neither a CONNECT nor for a whole http:// address");
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let destination = Destination::parse(authority, Some(80)).ok_or(NO_HOST)?;
        let plain = Plain {
            method: method.into(),
            authority: authority.into(),
            path: if path.starts_with('/') { path.into() } else { format!("/{path}") },
            minor_version,
            headers: passed_on(parsed.headers.iter().filter(|header| !header.name.eq_ignore_ascii_case("host"))),
            body: body_of(parsed.headers)?,
        };
        Ok(Self { destination, secret, plain: Some(plain) })
    }
}

impl Plain {
    /// The head for the server itself.
    pub fn for_server(&self) -> Vec<u8> {
        self.head(&self.path, "")
    }

    /// The head for the user's own proxy. `credentials` is a whole header line, or empty.
    pub fn for_proxy(&self, credentials: &str) -> Vec<u8> {
        self.head(&format!("http://{}{}", self.authority, self.path), credentials)
    }

    fn head(&self, target: &str, more: &str) -> Vec<u8> {
        let Self { method, authority, minor_version, .. } = self;
        let start = format!("{method} {target} HTTP/1.{minor_version}\r\nHost: {authority}\r\n{more}");
        [start.as_bytes(), &self.headers, b"Connection: close\r\n\r\n"].concat()
    }
}

fn values<'a>(headers: &'a [Header<'a>], name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
    named.map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
}

fn password(credentials: &str) -> Option<String> {
    let (_basic, encoded) = credentials.split_once(' ')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    Some(decoded.split_once(':')?.1.into())
}

/// Two ends that disagreed about where a body ends would take part of it for another request.
fn body_of(headers: &[Header<'_>]) -> Result<Body, &'static str> {
    let lengths: Vec<_> = values(headers, "content-length").collect();
    let codings: Vec<_> = values(headers, "transfer-encoding").collect();
    match (&lengths[..], &codings[..]) {
        ([], []) => Ok(Body::Bytes(0)),
        ([length], []) if !length.starts_with('+') => length.parse().map(Body::Bytes).map_err(|_| UNCLEAR_LENGTH),
        ([], [coding]) if coding.eq_ignore_ascii_case("chunked") => Ok(Body::Chunked),
        _ => Err(UNCLEAR_LENGTH),
    }
}

fn passed_on<'a>(headers: impl Iterator<Item = &'a Header<'a>>) -> Vec<u8> {
    let mut lines = Vec::new();
    for header in headers.filter(|header| !FOR_ONE_HOP.iter().any(|name| header.name.eq_ignore_ascii_case(name))) {
        lines.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    lines
}

pub struct Response {
    pub status: u16,
    /// The head for the client. A final one says that the connection is not to be used again.
    pub head: Vec<u8>,
}

impl Response {
    pub fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [EMPTY_HEADER; HEADERS_MAX];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(head).ok().filter(Status::is_complete)?;
        // A status with a leading zero would be passed on without it, and would count as an interim one.
        let status = parsed.code.filter(|status| *status >= 100)?;
        let start = format!("HTTP/1.{} {status} {}\r\n", parsed.version?, parsed.reason?);
        let end = if status < 200 { "\r\n" } else { "Connection: close\r\n\r\n" };
        Some(Self { status, head: [start.as_bytes(), &passed_on(parsed.headers.iter()), end.as_bytes()].concat() })
    }
}

/// A whole response of the proxy's own. Few clients show the body of a refused `CONNECT`, so the status line says why too.
pub(super) fn refusal(status: &str, why: &str) -> Vec<u8> {
    let phrase: String = why.chars().map(|letter| if letter.is_ascii_graphic() { letter } else { ' ' }).collect();
    let challenge = if status.starts_with("407") { "Proxy-Authenticate: Basic realm=\"skein\"\r\n" } else { "" };
    let length = why.len() + 1;
    let headers = format!("Content-Type: text/plain; charset=utf-8\r\nContent-Length: {length}\r\nConnection: close");
    format!("HTTP/1.1 {status}: {phrase}\r\n{challenge}{headers}\r\n\r\n{why}\n").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_request_is_passed_on_for_the_host_that_was_judged_and_without_the_pass() {
        let head = "POST http://A.test:81?x HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: Basic c2tlaW46czM=\r\n\
            Connection: keep-alive\r\nContent-Length: 3\r\n\r\n";
        let Request { destination, secret, plain } = Request::parse(head.as_bytes()).unwrap();
        let plain = plain.unwrap();
        assert_eq!(
            (destination.to_string(), secret, plain.body),
            ("a.test:81".into(), Some("s3".into()), Body::Bytes(3))
        );
        let wanted = "POST /?x HTTP/1.1\r\nHost: A.test:81\r\nContent-Length: 3\r\nConnection: close\r\n\r\n";
        assert_eq!(String::from_utf8(plain.for_server()).unwrap(), wanted);
    }

    #[test]
    fn a_request_that_could_be_read_in_two_ways_is_refused() {
        for start in [
            "GET / HTTP/1.1\r\nHost: a.test",
            "GET https://a.test/ HTTP/1.1",
            "GET http://a.test@b.test/ HTTP/1.1",
            "GET http://b.test#.a.test/ HTTP/1.1",
            "GET http://b.test\\.a.test/ HTTP/1.1",
            "CONNECT a.test HTTP/1.1",
            "CONNECT b.test\0.a.test:443 HTTP/1.1",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
            "PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: identity",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length : 1",
        ] {
            assert!(Request::parse(format!("{start}\r\n\r\n").as_bytes()).is_err(), "{start:?}");
        }
    }

    #[test]
    fn a_response_whose_status_is_below_100_is_not_http() {
        assert!(Response::parse(b"HTTP/1.1 020 OK\r\n\r\n").is_none());
        assert!(Response::parse(b"HTTP/1.1 100 Continue\r\n\r\n").is_some());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_words_add_a_header_to_a_refusal(why in "(.|\r|\n){0,40}") {
            let refusal = refusal("403 Forbidden", &why);
            let mut headers = [EMPTY_HEADER; 3];
            let head_bytes = httparse::Response::new(&mut headers).parse(&refusal).unwrap().unwrap();
            let body = why + "\n";
            prop_assert_eq!(&refusal[head_bytes..], body.as_bytes());
        }
    }
}
