//! Sizes and times, as people write them.

use std::time::Duration;

/// Adds up numbers that are each followed by a unit. `None` unless the sum is positive and below `max`.
fn sum(text: &str, max: f64, unit: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let text = text.to_lowercase();
    let mut rest = text.trim();
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, after_number) = rest.split_at(rest.find(char::is_alphabetic)?);
        let name_bytes = after_number.find(|c: char| !c.is_alphabetic()).unwrap_or(after_number.len());
        let (name, after_name) = after_number.split_at(name_bytes);
        let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        total += number * unit(name)?;
        rest = after_name;
    }
    (total > 0.0 && total < max).then_some(total)
}

pub fn size(text: &str) -> Option<u64> {
    let unit = |name: &str| {
        let prefix = name.trim_end_matches("ib").trim_end_matches('b');
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
        Some(1024f64.powi(power as i32))
    };
    sum(text, 2f64.powi(56), unit).map(|bytes| bytes as u64)
}

pub fn span(text: &str) -> Option<Duration> {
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
    sum(text, SECONDS_MAX, unit).map(Duration::from_secs_f64)
}
