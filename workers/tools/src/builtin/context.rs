//! All that a running call has to work with.

use crate::error::{Result, ToolError};
use crate::exec::{CaptureStore, Commands, Confinement, Progress, Script, Shell};
use crate::files::{Apply, Place, Walls};
use crate::halt::Halt;
use crate::network::Questions;
use crate::queues::Requester;
use crate::workspace::{Snapshots, Workspace};
use domain::SessionId;
use host::Home;
use host::heap::Owner;
use mailbox::Share;
use proto::Grant;
use proto::tools::{Approver, ToolResult, TurnKey};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use tokio::time::sleep;

/// The name under which `skein ps` shows the memory of blocking work.
const HEAP_OWNER: &str = "file tools";

/// A change that has begun takes milliseconds, unless its disk has stopped answering. A cancel waits this long for it.
const CHANGE_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Context {
    pub(crate) home: Home,
    pub(crate) session: SessionId,
    /// For a subagent, this is its parent's.
    pub(crate) turn: TurnKey,
    pub(crate) grant: Arc<Grant>,
    pub(crate) approver: Approver,
    pub(crate) workspace: Workspace,
    pub(crate) commands: Commands,
    pub(crate) halt: Halt,
    pub(crate) progress: Progress,
    pub(crate) questions: Questions,
    pub(crate) requester: Requester,
    /// The call's share of the images in flight, which goes with its result.
    pub(crate) image_room: Mutex<Option<Share>>,
    /// These are set before a sandboxed call reads or changes a file.
    pub(crate) walls: OnceLock<Box<Walls>>,
}

impl Context {
    pub(crate) fn place(&self) -> Place<'_> {
        Place::new(&self.home, &self.session, &self.grant, &self.halt).within(self.walls.get().map(Box::as_ref))
    }

    /// Puts a file tool under the sandbox's policy, if the session has one. `path` is what the model named.
    pub(crate) async fn raise_walls(self: &Arc<Self>, path: Option<&str>) -> Result<()> {
        let directory = self.place().directory;
        // A file that the user names in a prompt is theirs to choose, unless a command could have put a link there.
        let is_users_choice = self.approver == Approver::Typist && !self.place().target(path).starts_with(directory);
        if !self.grant.profile.is_sandboxed() || is_users_choice {
            return Ok(());
        }
        if let Some(walls) = self.read_files(directory, |context| Ok(Walls::of(&context.home, &context.grant))).await? {
            self.walls.get_or_init(|| walls.into());
        }
        Ok(())
    }

    pub(crate) fn captures(&self) -> CaptureStore {
        CaptureStore::of(&self.home, &self.grant)
    }

    /// Runs quick blocking work that changes nothing at `path`. A cancel does not wait for it.
    pub(crate) async fn read_files<T: Send + 'static>(
        self: &Arc<Self>,
        path: &Path,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let reading = Box::pin(self.requester.look(path, self.for_thread(work)));
        self.halt.unless_raised(reading).await.ok_or(ToolError::Interrupted)??
    }

    /// Does as [`Self::read_files`] for work that may be long, and so takes its turn among the searches.
    pub(super) async fn search_files<T: Send + 'static>(
        self: &Arc<Self>,
        path: &Path,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let searching = self.requester.run_heavy(&self.requester.queues.searches, path, self.for_thread(work));
        self.halt.unless_raised(searching).await.ok_or(ToolError::Interrupted)??
    }

    /// Runs blocking work on the journal, in its turn among the searches. A cancel does not wait for it.
    pub(super) async fn search_history<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let searching = async {
            let _place = self.requester.take(&self.requester.queues.searches, 1).await;
            tree::directories::run_sharing_descriptors(self.home.data(), self.for_thread(work)).await
        };
        self.halt.unless_raised(searching).await.ok_or(ToolError::Interrupted)??
    }

    /// Plans a change to the files `names` and makes it, with no other call's change between the two.
    pub(super) async fn change_files<C: Apply>(
        self: &Arc<Self>,
        names: Vec<String>,
        plan: impl FnOnce(&Place<'_>) -> Result<C> + Send + 'static,
    ) -> Result<ToolResult> {
        let path = self.place().target(names.first().map(String::as_str));
        let locking = async {
            // A file on some other mount that is dead must not hang with the lock that the whole directory shares.
            for name in &names {
                self.requester.reach(&self.place().resolve(name)).await;
            }
            self.workspace.lock_files(&self.requester).await
        };
        let files = self.halt.unless_raised(locking).await.ok_or(ToolError::InterruptedBeforeRun)?;
        let change = self.for_thread(move |context| {
            let change = plan(&context.place())?;
            if context.halt.is_raised() {
                return Err(ToolError::InterruptedBeforeRun);
            }
            let snapshots = Snapshots::new(&context.home, &context.grant, &context.halt);
            let write = || change.apply(&context.place());
            snapshots.around_write(&context.turn, &change.files(), write).unwrap_or_else(|error| {
                let names = names.join(", ");
                Err(ToolError::new(format!(
                    "{names} was not changed, since it could not be saved for undo first: {error}."
                )))
            })
        });
        let give_up = async {
            self.halt.raised().await;
            sleep(CHANGE_TIME).await;
        };
        tokio::select! {
            changed = self.requester.waiting.watching(&path, files.run(&path, change)) => changed?,
            () = give_up => Err(ToolError::OutcomeUnknown("it was interrupted while the disk did not answer".into())),
        }
    }

    fn for_thread<T, F: FnOnce(&Self) -> T>(self: &Arc<Self>, work: F) -> impl FnOnce() -> T + use<T, F> {
        let context = self.clone();
        move || Owner::new(HEAP_OWNER, None).run(|| work(&context))
    }

    pub(super) fn hold_image_room(&self, room: Share) {
        *self.image_room.lock().unwrap_or_else(PoisonError::into_inner) = Some(room);
    }

    pub(crate) fn take_image_room(&self) -> Option<Share> {
        self.image_room.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Whether the call's commands run in the sandbox.
    pub(crate) fn confinement(&self) -> Confinement {
        let profile = &self.grant.profile;
        if self.approver == Approver::Typist || !profile.is_sandboxed() {
            Confinement::Outside
        } else if profile.needs_sandbox {
            Confinement::Required
        } else {
            Confinement::WherePossible
        }
    }

    /// Runs a shell command, and hands whatever it leaves running to the workspace.
    pub(crate) async fn run_script(self: &Arc<Self>, script: Script) -> Result<ToolResult> {
        let find_shell = |context: &Self| Ok(host::process::shell(&context.grant.loan.env));
        let program = &self.read_files(self.place().directory, find_shell).await?;
        let Self { home, session, turn, grant, commands, halt, progress, questions, .. } = &**self;
        let enclosure = self.workspace.enclosure();
        let shell = Shell {
            program,
            home,
            session,
            owner: &turn.session,
            grant,
            enclosure,
            commands,
            halt,
            progress,
            questions,
        };
        let (result, job) = shell.run(script).await?;
        if let Some(job) = job {
            self.workspace.adopt(job).await;
        }
        Ok(result)
    }
}
