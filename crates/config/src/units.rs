//! Values with units, as people write them.

use serde::de::{Deserialize, Deserializer, Error};
use std::time::Duration;

/// `"256MB"`, `"1.5 GiB"`. Either spelling means powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Size(pub(crate) u64);

/// `"10s"`, `"1h30m"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span(pub(crate) Duration);

/// Adds up numbers that are each followed by a unit. `None` unless the sum is positive and below `max`.
fn sum(text: &str, max: f64, unit: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.to_lowercase();
    let (mut rest, mut total) = (text.trim(), 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (name, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        total += number.trim().parse::<f64>().ok().filter(|n| *n >= 0.0)? * unit(name)?;
        rest = after;
    }
    (total > 0.0 && total < max).then_some(total)
}

fn size(text: &str) -> Option<Size> {
    let unit = |name: &str| {
        let prefix = name.trim_end_matches("ib").trim_end_matches('b');
        Some(1024f64.powi(["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)? as i32))
    };
    sum(text, 2f64.powi(56), unit).map(|bytes| Size(bytes as u64))
}

fn span(text: &str) -> Option<Span> {
    /// Ten years: a deadline this far off cannot overflow a clock.
    const SECONDS_MAX: f64 = 3.2e8;
    let unit = |name: &str| match name {
        "ms" => Some(0.001),
        "s" | "sec" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86400.0),
        _ => None,
    };
    sum(text, SECONDS_MAX, unit).map(|seconds| Span(Duration::from_secs_f64(seconds)))
}

fn read<'de, D: Deserializer<'de>, T>(from: D, parse: fn(&str) -> Option<T>, wanted: &str) -> Result<T, D::Error> {
    let text = String::deserialize(from).ok();
    text.as_deref().and_then(parse).ok_or_else(|| D::Error::custom(format!("expected {wanted}")))
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, size, r#"a size with its unit, in quotes, such as "256MB" or "4GB""#)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, span, r#"a time with its unit, in quotes, such as "10s" or "5m""#)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_spans_are_read_as_people_write_them() {
        for text in ["1536MB", " 1.5 GiB ", "1.5g", "1GB 512mb"] {
            assert_eq!(size(text), Some(Size(1536 << 20)), "{text}");
        }
        for text in ["90s", "1m30s", "1.5 min", "90000MS"] {
            assert_eq!(span(text), Some(Span(Duration::from_secs(90))), "{text}");
        }
        for text in ["", "5", "0s", "0MB", "-1m", "s", "inf s", "1,5m", "99999999999999999999m"] {
            assert_eq!((size(text), span(text)), (None, None), "{text}");
        }
    }
}
