//! One run of one of the user's services: its process, its log and its readiness check.

use crate::child::{ChildId, Process};
use crate::input::{Cx, Input};
use crate::machine::lifecycle::{Cause, Kind};
use crate::spec::ChildSpec;
use ::tree::Patience;
use ::tree::watched::{self, Containment, ExecSpec, Streams, Watched};
use config::ServiceSettings;
use domain::text::{one_line, span};
use host::log::{self, CappedFile};
use host::{Home, process};
use mailbox::queue;
use proto::link::{FromWorker, ToWorker};
use std::io;
use std::path::PathBuf;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// One check that hangs must not use up the whole wait.
const CHECK_TIME: Duration = Duration::from_secs(5);

/// The wait for the end of its output, since a daemon that it started may hold the pipe open for ever.
const LAST_OUTPUT_TIME: Duration = Duration::from_millis(100);

/// The end of its output usually says why it failed.
const LAST_WORDS_BYTES: usize = 200;

fn start(home: &Home, service: &ServiceSettings, words: &[String]) -> io::Result<(Watched, pipe::Receiver)> {
    let user_home = std::env::home_dir().unwrap_or_else(|| "/".into());
    let expand = |word: &str| word.strip_prefix("~/").map_or_else(|| PathBuf::from(word), |rest| user_home.join(rest));
    let directory = user_home.join(expand(service.directory.as_deref().unwrap_or(".")));
    let env =
        process::environment().into_iter().chain(service.env.iter().map(|(name, value)| (name.into(), value.into())));
    let spec = ExecSpec {
        words: words.iter().map(|word| expand(word).into()).collect(),
        directory: &directory,
        env: env.collect(),
        streams: Streams::Merged,
        containment: Containment::Watcher(home),
    };
    let mut watched = watched::spawn(&spec)?;
    let output = watched.take_output()?;
    Ok((watched, output))
}

pub(crate) fn spawn(
    home: &Home,
    id: ChildId,
    spec: &ChildSpec,
    service: &ServiceSettings,
    cx: &mut Cx,
) -> io::Result<Process> {
    let (mut watched, mut output) = start(home, service, &service.command)?;
    let (sender, mut orders) = queue(format!("to {}", spec.name), super::ORDER_LIMITS);
    let (kill, killed) = oneshot::channel();
    let process = Process { program_pid: watched.program_pid(), ..Process::new(watched.leader(), sender, kill) };
    let mut file = CappedFile::new(log::path(&home.logs(), &spec.name), log::FILE_BYTES_MAX);
    // The log is made at once, so that `skein logs` can tell a quiet service from a misspelt name.
    let _ = file.append(b"");
    let home = home.clone();
    let service = service.clone();
    let supervisor = cx.address();
    let grace = spec.policy.stop_timeout;

    let run = async move {
        let mut last_words = Vec::new();
        let keep_log = async {
            let mut buffer = vec![0; 8 << 10];
            while let Ok(bytes @ 1..) = output.read(&mut buffer).await {
                let _ = file.append(&buffer[..bytes]);
                last_words.extend(&buffer[..bytes]);
                last_words.drain(..last_words.len().saturating_sub(LAST_WORDS_BYTES));
            }
        };
        let become_ready = async {
            if timeout(service.ready_timeout, wait_until_ready(&home, &service)).await.is_ok() {
                let _ = supervisor.send(Input::Worker(id, FromWorker::Ready)).await;
                std::future::pending().await
            }
        };
        let told_to_stop = async { while !matches!(orders.recv().await, None | Some(ToWorker::Stop)) {} };
        let live = async {
            let (why, grace) = tokio::select! {
                status = watched.exit() => (status.map_or("its watcher was killed".into(), process::describe_exit), ::tree::watched::GRACE),
                () = become_ready => (format!("was not ready after {} (ready_timeout)", span(service.ready_timeout)), grace),
                () = told_to_stop => ("stopped".into(), grace),
                _ = killed => ("killed".into(), Duration::ZERO),
            };
            watched.end(grace).await;
            why
        };
        let why = {
            let mut keep_log = std::pin::pin!(keep_log);
            let mut live = std::pin::pin!(live);
            tokio::select! {
                () = &mut keep_log => live.await,
                why = &mut live => {
                    let _ = timeout(LAST_OUTPUT_TIME, keep_log).await;
                    why
                }
            }
        };
        let said = String::from_utf8_lossy(&last_words);
        let said = said
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| format!(": {}", one_line(line, LAST_WORDS_BYTES)));
        let _ = supervisor.send(Input::Exited(id, Cause::new(Kind::Fault, why + &said.unwrap_or_default()))).await;
    };
    cx.spawn(run).detach();
    Ok(process)
}

async fn wait_until_ready(home: &Home, service: &ServiceSettings) {
    let mut patience = Patience::new(Duration::MAX);
    while timeout(CHECK_TIME, is_ready(home, service)).await != Ok(true) {
        patience.wait().await;
    }
}

async fn is_ready(home: &Home, service: &ServiceSettings) -> bool {
    if let Some(url) = &service.ready_url
        && !answers(url).await.unwrap_or(false)
    {
        return false;
    }
    match &service.ready_command {
        Some(words) => succeeds(home, service, words).await.unwrap_or(false),
        None => true,
    }
}

async fn succeeds(home: &Home, service: &ServiceSettings, words: &[String]) -> io::Result<bool> {
    let (mut check, mut output) = start(home, service, words)?;
    let mut sink = tokio::io::sink();
    let status = tokio::select! {
        status = check.exit() => status,
        _ = tokio::io::copy(&mut output, &mut sink) => check.exit().await,
    };
    check.end(Duration::ZERO).await;
    Ok(status.is_some_and(|status| status.success()))
}

/// Whether a GET gives a 2xx status. An HTTP client would cost the supervisor more memory than all else in it.
async fn answers(url: &str) -> io::Result<bool> {
    let rest = url.trim_start_matches("http://");
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let mut stream =
        tokio::net::TcpStream::connect(format!("{authority}{}", if has_port { "" } else { ":80" })).await?;
    stream
        .write_all(format!("GET /{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n\r\n").as_bytes())
        .await?;
    let mut status = [0; "HTTP/1.1 2".len()];
    stream.read_exact(&mut status).await?;
    Ok(status.starts_with(b"HTTP/") && status.ends_with(b" 2"))
}
