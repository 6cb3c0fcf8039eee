//! What passes through the sandbox's proxy. The input is tried as the head of a request, and as that of a response.

use domain::hosts::{Destination, HostPattern};
use httparse::{EMPTY_HEADER, Status};
use tools::parsers::{Plain, Request, Response};

/// The proxy adds headers of its own, so it would not take back a head that is near its limit.
const LINES_MAX: usize = 120;

pub(crate) fn check(head: &[u8]) {
    let request = Request::parse(head);
    let response = Response::parse(head);
    if head.split(|byte| *byte == b'\n').count() > LINES_MAX {
        return;
    }
    if let Ok(Request { destination, plain, .. }) = &request {
        check_destination(destination);
        if let Some(plain) = plain {
            check_passed_on(plain, destination);
        }
    }
    if let Some(response) = response {
        let again = Response::parse(&response.head).expect("a response that is passed on cannot be read");
        assert_eq!((again.status, again.head), (response.status, response.head), "a response does not read back");
    }
}

fn check_destination(destination: &Destination) {
    let shown = destination.to_string();
    assert_eq!(Destination::parse(&shown, None).as_ref(), Some(destination), "the user is shown another host");
    let advised = HostPattern::parse_allowing(&destination.pattern().to_string());
    assert!(advised.is_ok_and(|pattern| pattern.allows(destination)), "the advised pattern does not allow {shown}");
}

fn check_passed_on(plain: &Plain, destination: &Destination) {
    let again = Request::parse(&plain.for_proxy("")).expect("a request that is passed on cannot be read");
    assert_eq!(again.destination, *destination, "the next proxy is asked for another host");
    assert_eq!(again.plain.as_ref(), Some(plain), "a request does not read back");

    let head = plain.for_server();
    let mut headers = [EMPTY_HEADER; 2 * LINES_MAX];
    let mut parsed = httparse::Request::new(&mut headers);
    assert_eq!(parsed.parse(&head), Ok(Status::Complete(head.len())), "the server gets more or less than one head");
    let values = |name: &str| -> Vec<_> {
        let named = parsed.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| String::from_utf8_lossy(header.value)).collect()
    };
    let hosts: Vec<_> = values("host").iter().map(|host| Destination::parse(host, Some(80))).collect();
    assert_eq!(hosts, [Some(destination.clone())], "the server is asked for another host");
    assert!(values("proxy-authorization").is_empty(), "the server is given the password");
}
