//! `skein top`: `ps` and its history, redrawn each second.

use crate::history::Chart;
use crate::out::Out;
use crate::terminal::{Farewells, Taken, forward_keys};
use anyhow::Result;
use host::Home;
use std::collections::VecDeque;
use std::time::Duration;
use supervisor::HistoryRow;
use tokio::io::AsyncReadExt;

const REFRESH: Duration = Duration::from_secs(1);

/// The live chart's span, which also bounds the samples held.
const LIVE_SECONDS: u64 = 119;

/// The record gains a sample this often.
const RECORD_REFRESHES: u64 = 60;

pub(crate) async fn show(home: &Home) -> Result<()> {
    crate::ps::status(home).await?;
    let mut farewells = Farewells::listen()?;
    crate::terminal::require_terminal("top", "`skein ps`")?;
    let _taken = Taken::take(false)?;
    let mut keys = tokio::net::unix::pipe::Receiver::from_owned_fd(forward_keys()?.0.into())?;
    let (mut out, mut live, mut recorded) = (Out::new(), VecDeque::<HistoryRow>::new(), Vec::new());
    let mut refresh = tokio::time::interval(REFRESH);
    refresh.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let draw = async {
        for frame in 0.. {
            refresh.tick().await;
            if frame % RECORD_REFRESHES == 0 {
                recorded = Chart::recorded(home, 24).map(|chart| chart.lines()).unwrap_or_default();
            }
            let status = crate::ps::status(home).await;
            let now = host::now_ms() / 1000;
            live.retain(|row| (now.saturating_sub(LIVE_SECONDS)..now).contains(&row.time_seconds));
            live.extend(status.iter().flat_map(HistoryRow::of));
            let start = live.front().map_or(now, |row| row.time_seconds);
            let chart = Chart::of(start, now.max(start + 23), live.iter().cloned()).lines();
            let tree = status.map_or_else(|error| vec![error.to_string()], |status| crate::ps::draw(&status, false));
            paint(&mut out, [vec!["skein top (q quits)".into()], chart, tree, recorded.clone()].join(&String::new()))?;
        }
        Ok(())
    };
    // Where a terminal tells all keys apart, ctrl+c and esc are sequences that end in `u`.
    tokio::select! {
        drawn = draw => drawn,
        () = farewells.next() => Ok(()),
        () = async { while keys.read_u8().await.is_ok_and(|key| !b"q\x03\x04u".contains(&key)) {} } => Ok(()),
    }
}

fn paint(out: &mut Out, lines: Vec<String>) -> Result<()> {
    let (columns, rows) = host::terminal::size(std::io::stdout());
    out.raw("\x1b[?25l\x1b[?7l")?;
    for row in 0..usize::from(rows) {
        out.raw(&format!("\x1b[{};1H\x1b[K", row + 1))?;
        out.text(&lines.get(row).map_or("", String::as_str).chars().take(columns.into()).collect::<String>())?;
    }
    Ok(out.flush()?)
}
