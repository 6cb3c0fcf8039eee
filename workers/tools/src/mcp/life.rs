//! One MCP server, from its start to its end.
//!
//! Each function that runs a server returns why it has ended, in words that follow the server's name.

use super::catalog::{Catalog, NotListed};
use super::connection::{Closer, Connection, DISCOVER_TIME, Handshake};
use super::http::MeteredClient;
use super::inbox::Inbox;
use super::meter::{MESSAGE_BYTES_MAX, Meter};
use super::slots::ServerSlots;
use super::state::{Report, Reporter, State};
use super::transport::{Metered, MeteredLines};
use crate::exec::{Enclosure, outgrow, spec_of};
use crate::network::Pass;
use credentials::mcp::Login;
use domain::SessionId;
use domain::setup::{McpServer, Transport};
use domain::text::{size, span};
use host::log::{self, CappedFile};
use host::{Home, process};
use proto::Grant;
use reqwest::header::AUTHORIZATION;
use rmcp::service::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use sandbox::Duty;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::time::{sleep, timeout};
use tree::watched::{self, ExecSpec, Streams};

/// A server that has hung up is given this long to exit, since its exit status says more.
const EXIT_TIME: Duration = Duration::from_millis(250);

/// Its stderr is read this much at a time, and once it has ended no more often than a pipe's capacity needs.
const READ_BYTES: usize = 8 << 10;
const FINAL_READS_MAX: usize = 8;

pub(super) struct Life {
    pub(super) home: Home,
    pub(super) slots: ServerSlots,
    pub(super) enclosure: Enclosure,
    pub(super) session: SessionId,
    pub(super) grant: Arc<Grant>,
    pub(super) settings: McpServer,
    pub(super) reporter: Reporter,
}

/// One try at running a server.
struct Run {
    handshake: Handshake,
    meter: Meter,
    inbox: Inbox,
    has_shaken_hands: AtomicBool,
}

impl Run {
    fn new(handshake: Handshake) -> Self {
        Self { handshake, meter: Meter::new(), inbox: Inbox::default(), has_shaken_hands: AtomicBool::new(false) }
    }
}

impl Life {
    pub(super) async fn live(self) {
        let ending = loop {
            let slot = self.slots.take(&self.session, &self.reporter).await;
            self.reporter.send_modify(|report| report.state = State::Starting);
            tokio::select! {
                biased;
                () = self.until(|report| matches!(report.state, State::Resting(_))) => {}
                // This is boxed, so that a server that rests holds none of its memory.
                ending = Box::pin(self.run()) => break ending,
            }
            drop(slot);
            self.until(|report| report.calls > 0).await;
            self.reporter.send_modify(|report| report.state = State::Queued);
        };
        let needs_login = matches!(ending, Ending::NeedsLogin(_));
        let (Ending::Failed(why) | Ending::Refused(why) | Ending::NeedsLogin(why)) = ending;
        tracing::warn!("the MCP server {} {why}", self.settings.name);
        self.reporter.send_replace(Report { needs_login, ..Report::ended(why) });
    }

    async fn until(&self, holds: impl Fn(&Report) -> bool) {
        // This cannot fail, since `self` keeps the channel open.
        let _ = self.reporter.subscribe().wait_for(holds).await;
    }

    async fn run(&self) -> Ending {
        let mut run = Run::new(Handshake::Negotiate);
        loop {
            let ending = self.try_to_run(&run).await;
            let may_be_older = run.handshake == Handshake::Negotiate && !run.has_shaken_hands.load(Ordering::Relaxed);
            if !may_be_older || !matches!(ending, Ending::Failed(_)) {
                return ending;
            }
            run = Run::new(Handshake::Initialize);
        }
    }

    async fn try_to_run(&self, run: &Run) -> Ending {
        match &self.settings.transport {
            Transport::Stdio { command, env: own_env } => {
                let mut enclosed = None;
                if self.settings.is_sandboxed {
                    match self.enclosure.enclose(&self.home, &self.grant, Duty::Lasting, None).await {
                        Ok(made) => enclosed = Some(made),
                        Err(why) => {
                            return Ending::Refused(format!("was not started, since it is to be sandboxed and {why}"));
                        }
                    }
                }
                let words = command.iter().map(Into::into).collect();
                let mut spec = spec_of(&self.home, &self.grant, enclosed.as_ref(), words, Streams::Separate);
                spec.env.extend(own_env.iter().map(|(name, value)| (name.into(), value.into())));
                let pass = enclosed.as_ref().map(|enclosed| &*enclosed.pass);
                self.run_process(spec, pass, run)
                    .await
                    .unwrap_or_else(|error| Ending::Refused(format!("could not be started ({error})")))
            }
            Transport::Http { url, token, headers } => match http_client(&self.grant, url) {
                Ok(client) => {
                    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                    // Each message that waits there has been parsed, and may be large.
                    config.channel_buffer_capacity = 1;
                    config.auth_header = token.clone().map(|token| token.0);
                    config.custom_headers = headers
                        .iter()
                        .filter_map(|(name, value)| Some((name.parse().ok()?, value.0.parse().ok()?)))
                        .collect();
                    let has_own_token = token.is_some() || config.custom_headers.contains_key(&AUTHORIZATION);
                    let route = self.grant.loan.setup.route.clone();
                    let client = MeteredClient {
                        client,
                        meter: run.meter.clone(),
                        inbox: run.inbox.clone(),
                        name: self.settings.name.as_str().into(),
                        login: (!has_own_token).then(|| Arc::new(Login::new(&self.home, url, route))),
                    };
                    self.serve(StreamableHttpClientTransport::with_client(client, config), run).await
                }
                Err(error) => Ending::Refused(format!("cannot be reached ({error})")),
            },
        }
    }

    async fn run_process(&self, spec: ExecSpec<'_>, pass: Option<&Pass>, run: &Run) -> io::Result<Ending> {
        let meter = &run.meter;
        let mut watched = watched::spawn(&spec)?;
        // The spec holds a copy of the environment, and the server may run for weeks.
        drop(spec);
        let leader = watched.leader();
        if let Some(pass) = pass {
            pass.attach(leader);
        }
        self.reporter.send_modify(|report| {
            report.leader = Some(leader);
            report.program_pid = watched.program_pid();
        });

        let mut errors = watched.take_errors()?;
        let log_path = log::path(&self.home.logs(), &format!("mcp:{}", self.settings.name));
        let mut log = CappedFile::new(log_path.clone(), log::FILE_BYTES_MAX);
        // The log is made at once, so that `skein logs` can tell a quiet server from a misspelt name.
        let _ = log.append(b"");
        let mut buffer = vec![0; READ_BYTES];
        let mut redactor = crate::exec::Redactor::new(&self.grant.loan.secrets);
        let keep_log = async {
            while let Ok(bytes @ 1..) = errors.read(&mut buffer).await
                && meter.count_bytes(bytes).is_ok()
            {
                let _ = log.append(&redactor.pass(&buffer[..bytes]));
                tokio::task::yield_now().await;
            }
            std::future::pending().await
        };
        let output = MeteredLines::new(watched.take_output()?, meter);
        let transport =
            AsyncRwTransport::new_client(output, watched.take_input()?).with_max_line_length(MESSAGE_BYTES_MAX);
        let talk = async {
            let ending = self.serve(transport, run).await;
            if matches!(ending, Ending::Failed(_)) {
                sleep(EXIT_TIME).await;
            }
            ending
        };
        let ending = tokio::select! {
            biased;
            why = outgrow_memory(leader, &self.settings) => Ending::Refused(why),
            ending = talk => ending,
            status = watched.exit() => Ending::Failed(match status {
                Some(status) => process::describe_exit(status).replace("killed", "was killed"),
                None => "was killed".into(),
            }),
            never = keep_log => never,
            never = keep_notes(pass, log_path) => never,
        };
        watched.end(Duration::ZERO).await;
        for _ in 0..FINAL_READS_MAX {
            let Ok(bytes @ 1..) = errors.try_read(&mut buffer) else { break };
            let _ = log.append(&redactor.pass(&buffer[..bytes]));
        }
        let _ = log.append(&redactor.finish());
        Ok(ending)
    }

    /// Connects, lists the tools, and stays until the connection ends or the server sends too much.
    async fn serve(&self, transport: impl rmcp::transport::Transport<RoleClient> + 'static, run: &Run) -> Ending {
        let McpServer { name, timeout: time, .. } = &self.settings;
        let Run { handshake, meter, inbox, has_shaken_hands } = run;
        let start = async {
            let transport = Metered { transport, meter: meter.clone(), inbox: inbox.clone() };
            let connection =
                Connection::open(name, &self.grant, *handshake, transport, inbox).await.map_err(NotListed::Failed)?;
            has_shaken_hands.store(true, Ordering::Relaxed);
            let catalog = Catalog::ask(&connection).await?;
            Ok((Closer(connection.into()), catalog))
        };
        let serving = async {
            let (open, catalog) = match timeout(*time, start).await {
                Ok(Ok(started)) => started,
                Ok(Err(NotListed::Failed(cause))) => {
                    return match inbox.refusal() {
                        Some(refusal) => Ending::NeedsLogin(refusal),
                        None => Ending::Failed(format!("failed to start ({cause})")),
                    };
                }
                Ok(Err(NotListed::TooMuch(what))) => {
                    return Ending::Refused(format!("was ended, since it lists {what}"));
                }
                Err(_) => {
                    let why = format!("did not start in {} (mcp.{name}.timeout)", span(*time));
                    // In so short a time, a server that ignores what it does not know was never sent `initialize`.
                    return if *time <= DISCOVER_TIME { Ending::Failed(why) } else { Ending::Refused(why) };
                }
            };
            let running = State::Running(open.0.clone(), catalog.into());
            self.reporter.send_modify(|report| report.state = running);
            tokio::select! {
                () = inbox.hung_up() => Ending::Failed("hung up".into()),
                never = open.0.listen() => never,
            }
        };
        tokio::select! {
            biased;
            excess = meter.exceeded() => Ending::Refused(format!("was ended, since {excess}")),
            ending = serving => ending,
        }
    }
}

/// Adds to a server's log each host that the sandbox refuses it. This never returns.
async fn keep_notes<T>(pass: Option<&Pass>, log_path: PathBuf) -> T {
    let Some(pass) = pass else { return std::future::pending().await };
    loop {
        pass.noted().await;
        let mut log = CappedFile::new(log_path.clone(), log::FILE_BYTES_MAX);
        for note in pass.take_notes() {
            let _ = log.append(format!("[{note}]\n").as_bytes());
        }
    }
}

/// Why the connection to a server is over.
enum Ending {
    /// The server may be exiting, and its exit status would then say more.
    Failed(String),
    /// It is ended for what it did, whatever it does next.
    Refused(String),
    NeedsLogin(String),
}

fn http_client(grant: &Grant, url: &str) -> anyhow::Result<reqwest::Client> {
    Ok(models::client(&grant.loan.setup.route, &reqwest::Url::parse(url)?)?)
}

/// Returns only if the server passes its memory limit.
async fn outgrow_memory(leader: u32, settings: &McpServer) -> String {
    let limit = settings.memory_bytes;
    outgrow(leader, limit).await;
    format!("was ended for memory, past the {} of mcp.{}.memory_limit", size(limit), settings.name)
}
