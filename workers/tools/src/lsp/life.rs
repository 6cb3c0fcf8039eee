//! One language server, from its start until it fails or has been idle for long enough.

use super::Ended;
use super::client::Client;
use super::connection::{Connection, FloodMeter, HUNG_UP};
use super::findings::Findings;
use super::servers::{Server, lock};
use crate::exec::{Confinement, Enclosed, Enclosure, Redactor, outgrow, spec_of};
use crate::queues::CALLS_MAX;
use domain::text::size;
use host::log::{self, CappedFile};
use host::{Home, process};
use mailbox::{FairPool, PoolLimits};
use proto::Grant;
use sandbox::Duty;
use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::sleep;
use tree::watched::{self, Streams};

/// A server may take gigabytes, and each task's worktree wants its own. More wait their turn.
const RUNNING_LIMITS: PoolLimits = PoolLimits { total: 16, each: 8, waiters: CALLS_MAX };

/// A server that has hung up is given this long to exit, since its exit status says more.
const EXIT_TIME: Duration = Duration::from_millis(250);

/// An idle server looks this often at whether another waits for its place, and then gives it up.
const YIELD_LOOK: Duration = Duration::from_secs(5);

const READ_BYTES: usize = 8 << 10;

static PLACES: LazyLock<FairPool> = LazyLock::new(|| FairPool::new("language servers", "servers", RUNNING_LIMITS));

/// What a server is started with, which is that of the first call that needs it.
pub(crate) struct Launch {
    pub(crate) home: Home,
    pub(crate) grant: Arc<Grant>,
    pub(crate) enclosure: Enclosure,
    pub(crate) confinement: Confinement,
    /// This keeps the workspace for as long as the server runs.
    pub(crate) _workspace: Arc<()>,
}

pub(super) struct Life {
    pub(super) server: Arc<Server>,
    pub(super) launch: Launch,
    pub(super) findings: Arc<Mutex<Findings>>,
}

impl Life {
    pub(super) async fn live(self) {
        loop {
            let _place = PLACES.take(&self.launch.grant.profile.directory, 1).await;
            if let Err(why) = self.run().await {
                let name = &self.server.settings.name;
                tracing::warn!("the language server {name} {why}");
                for check in self.server.note_failure(&why) {
                    lock(&self.findings).add_trouble(
                        &check.session,
                        name,
                        format!("{why}, so a change was not checked"),
                    );
                }
            }
            if !self.server.note_stop() {
                return;
            }
        }
    }

    async fn enclose(&self) -> Result<Option<Enclosed>, Ended> {
        let Launch { home, grant, enclosure, confinement, .. } = &self.launch;
        if *confinement == Confinement::Outside {
            return Ok(None);
        }
        // Where there is no sandbox a command is asked about, and nobody would be asked about this.
        let not_enclosed = |why| format!("was not started, since it is to be sandboxed and {why}");
        enclosure.enclose(home, grant, Duty::Lasting, None).await.map(Some).map_err(not_enclosed)
    }

    async fn run(&self) -> Result<(), Ended> {
        let settings = &self.server.settings;
        let not_started = |error: io::Error| format!("could not be started ({error})");
        let enclosed = self.enclose().await?;
        let words = settings.command.iter().map(Into::into).collect();
        let mut spec = spec_of(&self.launch.home, &self.launch.grant, enclosed.as_ref(), words, Streams::Separate);
        spec.env.extend(settings.env.iter().map(|(name, value)| (name.into(), value.into())));
        let mut watched = watched::spawn(&spec).map_err(not_started)?;
        drop(spec);
        let leader = watched.leader();
        if let Some(enclosed) = &enclosed {
            enclosed.pass.attach(leader);
        }
        self.server.state().process = Some((leader, watched.program_pid()));

        let connection =
            Connection::new(watched.take_input().map_err(not_started)?, watched.take_output().map_err(not_started)?);
        let errors = watched.take_errors().map_err(not_started)?;
        let talk = async {
            let outcome = self.serve(connection).await;
            if outcome.as_ref().is_err_and(|why| why == HUNG_UP) {
                sleep(EXIT_TIME).await;
            }
            outcome
        };
        let outcome = tokio::select! {
            biased;
            () = outgrow(leader, settings.memory_bytes) => {
                let limit = size(settings.memory_bytes);
                Err(format!("was ended for memory, past the {limit} of lsp.{}.memory_limit", settings.name))
            }
            why = self.keep_log(errors) => Err(why),
            outcome = talk => outcome,
            status = watched.exit() => {
                let how = status.map_or("killed".into(), process::describe_exit).replace("killed", "was killed");
                Err(format!("{how} (see `skein logs {}`)", self.server.name()))
            }
        };
        watched.end(EXIT_TIME).await;
        outcome
    }

    /// Answers checks until the server is idle.
    async fn serve(&self, connection: Connection) -> Result<(), Ended> {
        let settings = &self.server.settings;
        let mut client = Client::start(connection, self.launch.grant.profile.directory.as_ref()).await?;
        self.server.state().is_ready = true;
        loop {
            while let Some(check) = self.server.next_check() {
                for (file, comparison) in check.files.iter().zip(client.compare(&check.files).await?) {
                    lock(&self.findings).add_errors(&check.session, &settings.name, &file.name, comparison);
                }
                drop(check);
                self.server.finish_check();
                client.settle().await?;
            }
            tokio::select! {
                why = client.listen() => return Err(why),
                () = self.server.has_work.notified() => {}
                () = sleep(settings.idle_timeout) => return Ok(()),
                () = until_place_is_wanted() => return Ok(()),
            }
        }
    }

    /// Copies the server's stderr to its log. Returns only if that is a flood.
    async fn keep_log(&self, mut errors: pipe::Receiver) -> Ended {
        let mut log = CappedFile::new(log::path(&self.launch.home.logs(), &self.server.name()), log::FILE_BYTES_MAX);
        // The log is made at once, so that `skein logs` can tell a quiet server from a misspelt name.
        let _ = log.append(b"");
        let mut redactor = Redactor::new(&self.launch.grant.loan.secrets);
        let mut meter = FloodMeter::new();
        let mut buffer = vec![0; READ_BYTES];
        while let Ok(bytes @ 1..) = errors.read(&mut buffer).await {
            if let Err(why) = meter.count(bytes) {
                return why;
            }
            let _ = log.append(&redactor.pass(&buffer[..bytes]));
            tokio::task::yield_now().await;
        }
        let _ = log.append(&redactor.finish());
        std::future::pending().await
    }
}

async fn until_place_is_wanted() {
    sleep(YIELD_LOOK).await;
    while PLACES.waiters() == 0 {
        sleep(YIELD_LOOK).await;
    }
}
