//! Sending the user to a browser to sign in, and waiting for them to come back.

use crate::output::note;
use anyhow::{Result, bail, ensure};
use credentials::{Callback, Redirect};
use host::process;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::time::Duration;
use tokio::sync::mpsc;
use tree::watched::{self, Containment, ExecSpec, Streams};

/// After this the user has gone, and the port is closed.
const TIME_MAX: Duration = Duration::from_secs(10 * 60);

/// Several times the address that the browser comes back with.
const LINE_BYTES_MAX: u64 = 16 << 10;

/// `lines` are those of [`typed_lines`].
pub(super) async fn visit(address: &str, redirect: &Redirect, lines: &mut mpsc::Receiver<String>) -> Result<Callback> {
    writeln!(io::stderr(), "\nOpen this in a browser:\n\n{address}\n")?;
    writeln!(io::stderr(), "If the browser is on another machine, it ends at a page that does not load.")?;
    writeln!(io::stderr(), "Paste that page's address here (it is not shown). Ctrl+C cancels.")?;
    open_browser(address);
    tokio::select! {
        callback = redirect.browser_returns() => Ok(callback?),
        callback = pasted(redirect, lines) => callback,
        () = tokio::time::sleep(TIME_MAX) => bail!("nobody came back within {}", domain::text::span(TIME_MAX)),
    }
}

/// The lines of standard input. A read cannot be cancelled, so it has a thread, which ends with the process.
pub(super) fn typed_lines() -> io::Result<mpsc::Receiver<String>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::Builder::new().spawn(move || {
        loop {
            let mut stdin = io::stdin().lock();
            let mut line = Vec::new();
            if stdin.is_terminal() {
                // One read is one line. Ctrl+C and Ctrl+D end it with no line feed.
                line = stdin.fill_buf().unwrap_or_default().into();
                stdin.consume(line.len());
                if !line.ends_with(b"\n") {
                    return;
                }
            } else if !matches!(stdin.take(LINE_BYTES_MAX).read_until(b'\n', &mut line), Ok(1..)) {
                return;
            }
            if sender.blocking_send(host::files::decode(&line)).is_err() {
                return;
            }
        }
    })?;
    Ok(receiver)
}

async fn pasted(redirect: &Redirect, lines: &mut mpsc::Receiver<String>) -> Result<Callback> {
    while let Some(line) = lines.recv().await {
        match redirect.pasted(&line) {
            Some(callback) => return Ok(callback),
            None => note("that is not the address of this sign-in; paste all of it, from http://127.0.0.1"),
        }
    }
    ensure!(!io::stdin().is_terminal(), "it was cancelled");
    // A pipe that has ended leaves the browser.
    std::future::pending().await
}

/// The address is on the screen, so nothing is lost if this fails.
fn open_browser(address: &str) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let opener = match std::env::consts::OS {
        _ if is_set("SSH_CONNECTION") || config::is_offline() => return,
        "macos" => "open",
        _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open",
        _ => return,
    };
    // The opener may become the browser, which must outlive this command.
    let words = ["/bin/sh", "-c", r#""$0" "$1" >/dev/null &"#, opener, address];
    let spec = ExecSpec {
        words: words.map(Into::into).into(),
        directory: "/".as_ref(),
        env: process::environment(),
        streams: Streams::Output,
        containment: Containment::Direct,
    };
    if let Ok(shell) = watched::spawn(&spec) {
        let _ = shell.collect(0, Duration::from_secs(2));
    }
}
