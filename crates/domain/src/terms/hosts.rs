//! The hosts that a sandboxed command asks for, and the patterns by which the user allows or denies them.
//!
//! Invariant: a host has one spelling, so what is judged, what the user is shown and what is looked up are the same.

use crate::setup::wildcard;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// DNS allows no longer name, and no longer part of one.
const NAME_BYTES_MAX: usize = 253;
const LABEL_BYTES_MAX: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// The user's own machine, whether it was written as `localhost`, `127.0.0.1`, `::1` or `0.0.0.0`.
    Localhost,
    /// It is in lower case, and has no dot at its end.
    Name(String),
    Address(IpAddr),
}

/// Who can be at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Public,
    /// This machine or its network, where services trust whoever can connect.
    Private,
    /// This is where a cloud hands out its machines' credentials.
    LinkLocal,
}

impl Host {
    /// `None` for all but a plain name or address. That includes `127.1` and `0x7f000001`, which resolvers take for addresses.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(inner) = text.strip_prefix('[') {
            return inner.strip_suffix(']')?.parse().ok().map(|address| Self::at(IpAddr::V6(address)));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Ok(address) = name.parse() {
            return Some(Self::at(address));
        }
        if name == "localhost" {
            return Some(Self::Localhost);
        }
        let last = name.rsplit('.').next()?;
        let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        (is_name(&name) && !is_number).then_some(Self::Name(name))
    }

    pub fn at(address: IpAddr) -> Self {
        let address = address.to_canonical();
        if address.is_unspecified() || address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST {
            return Self::Localhost;
        }
        Self::Address(address)
    }

    /// A name counts as public until it has been looked up.
    pub fn reach(&self) -> Reach {
        match self {
            Self::Localhost => Reach::Private,
            Self::Name(_) => Reach::Public,
            Self::Address(IpAddr::V4(address)) => reach_of_v4(*address),
            Self::Address(IpAddr::V6(address)) => reach_of_v6(*address),
        }
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    let is_label = |label: &str| (1..=LABEL_BYTES_MAX).contains(&label.len()) && label.bytes().all(is_allowed);
    text.len() <= NAME_BYTES_MAX && text.split('.').all(is_label)
}

fn reach_of_v4(address: Ipv4Addr) -> Reach {
    match address.octets() {
        [169, 254, ..] => Reach::LinkLocal,
        // Carriers and Tailscale use 100.64.0.0/10. From 224 on there are only multicast and reserved addresses.
        [0 | 127 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] => Reach::Private,
        _ if address.is_private() => Reach::Private,
        _ => Reach::Public,
    }
}

fn reach_of_v6(address: Ipv6Addr) -> Reach {
    let embedded = |high: u16, low: u16| reach_of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that is inside.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2000..=0x3fff, ..] => Reach::Public,
        _ if address.is_unicast_link_local() => Reach::LinkLocal,
        _ => Reach::Private,
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Localhost => f.write_str("localhost"),
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// Where one connection is to go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

impl Destination {
    /// Reads `host:port`, or a host alone if there is a `default_port`.
    pub fn parse(text: &str, default_port: Option<u16>) -> Option<Self> {
        let (host, port) = split_port(text);
        let port = match port {
            Some(digits) => parse_port(digits)?,
            None => default_port?,
        };
        Some(Self { host: Host::parse(host)?, port })
    }

    /// What the user is asked about, and would write to allow this: a public host, or one port of any other.
    pub fn pattern(&self) -> HostPattern {
        let port = Some(self.port).filter(|_| self.host.reach() != Reach::Public);
        HostPattern { hosts: Hosts::One(self.host.clone()), port }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// An IPv6 address has a port only if it is in brackets.
fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (text, None),
    }
}

fn parse_port(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|port| *port != 0 && !digits.starts_with('+'))
}

/// An entry of `sandbox.hosts`, or the pattern of a `host` rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    hosts: Hosts,
    /// With none, any port matches.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    One(Host),
    Wildcard(String),
}

/// Why a pattern does not do what it seems to. It is shown with its cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BadPattern {
    NotAHost,
    BadPort,
    /// This is the host that it begins with.
    HasPath(String),
    AddressRange,
    EveryLocalPort,
}

impl fmt::Display for BadPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAHost => f.write_str(
                "it is not a host; write one in ASCII, such as example.com, *.example.org or localhost:5432",
            ),
            Self::BadPort => f.write_str("its port is not a number from 1 to 65535; correct that, or leave it out"),
            Self::HasPath(host) => write!(f, "only whole hosts can be told apart, not paths; write {host}"),
            Self::AddressRange => f.write_str("it is a range of addresses; name each address"),
            Self::EveryLocalPort => {
                f.write_str("it would open every service of this machine; add the port, as in localhost:5432")
            }
        }
    }
}

impl HostPattern {
    /// A URL with no path stands for its host and port, and `.example.org` for `*.example.org`.
    pub fn parse(text: &str) -> Result<Self, BadPattern> {
        let text = text.trim().to_ascii_lowercase();
        let (scheme, rest) = text.split_once("://").unwrap_or(("", &text));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = split_port(authority);
        let hosts = Hosts::parse(host).ok_or(BadPattern::NotAHost)?;
        if path.parse::<u8>().is_ok() && scheme.is_empty() && host.parse::<IpAddr>().is_ok() {
            return Err(BadPattern::AddressRange);
        }
        if !matches!(path, "" | "*") {
            return Err(BadPattern::HasPath(authority.into()));
        }
        let port = match (port, scheme) {
            (None, "http") => Some(80),
            (None, "https") => Some(443),
            (None | Some("*"), _) => None,
            (Some(digits), _) => Some(parse_port(digits).ok_or(BadPattern::BadPort)?),
        };
        Ok(Self { hosts, port })
    }

    /// Does as [`Self::parse`], and also refuses what is too wide to allow anything.
    pub fn parse_allowing(text: &str) -> Result<Self, BadPattern> {
        let pattern = Self::parse(text)?;
        let is_numeric = |text: &str| text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'*'));
        match &pattern.hosts {
            Hosts::One(Host::Localhost) if pattern.port.is_none() => Err(BadPattern::EveryLocalPort),
            Hosts::Wildcard(text) if text != "*" && is_numeric(text) => Err(BadPattern::AddressRange),
            _ => Ok(pattern),
        }
    }

    pub fn matches(&self, destination: &Destination) -> bool {
        let is_host = match &self.hosts {
            Hosts::One(host) => *host == destination.host,
            Hosts::Wildcard(pattern) => wildcard(pattern, &destination.host.to_string()),
        };
        is_host && self.port.is_none_or(|port| port == destination.port)
    }

    /// What is not public has to be named, and a service of this machine with its port. So no wildcard opens skein's gateway.
    pub fn allows(&self, destination: &Destination) -> bool {
        let is_named = match &self.hosts {
            Hosts::One(Host::Localhost) => self.port.is_some(),
            Hosts::One(_) => true,
            Hosts::Wildcard(_) => destination.host.reach() == Reach::Public,
        };
        is_named && self.matches(destination)
    }

    /// The port, if this is `localhost:PORT`.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.hosts == Hosts::One(Host::Localhost))
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        if text.starts_with('.') {
            return Self::parse(&format!("*{text}")).filter(|_| text != ".");
        }
        if !text.contains('*') {
            return Host::parse(text).map(Self::One);
        }
        let text = text.strip_suffix('.').unwrap_or(text);
        is_name(&text.replace('*', "x")).then(|| Self::Wildcard(text.into()))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::One(host) => write!(f, "{host}")?,
            Hosts::Wildcard(pattern) => f.write_str(pattern)?,
        }
        match self.port {
            Some(port) => write!(f, ":{port}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
