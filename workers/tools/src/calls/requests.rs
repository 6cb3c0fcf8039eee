//! Work in a workspace that is no call: listing MCP tools, checkpoints, undo, diffs and worktrees.

use super::peer::Peer;
use crate::exec::Commands;
use crate::halt::{Halt, Reason};
use crate::mcp;
use crate::queues::{Queues, Requester};
use crate::workspace::{Scope, Snapshots, Workspace};
use crate::worktrees::Work;
use domain::SessionId;
use host::Home;
use mailbox::WireError;
use proto::Grant;
use proto::mcp::{McpQuery, PromptCall};
use proto::review::ReviewOrder;
use proto::tools::{FromTools, TurnKey, WorkspaceRequest};
use proto::worktrees::WorktreeOrder;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use tree::directories;

pub(super) struct Request<'a> {
    pub(super) home: &'a Home,
    pub(super) queues: &'a Arc<Queues>,
    pub(super) commands: &'a Commands,
    pub(super) workspace: Workspace,
    pub(super) grant: Arc<Grant>,
}

impl Request<'_> {
    /// If the work panics this hangs up, and the session server asks again.
    pub(super) async fn answer(&self, request: WorkspaceRequest, peer: &mut Peer) -> Result<FromTools, WireError> {
        match request {
            WorkspaceRequest::ListTools(query) => self.list_tools(&query, peer).await,
            WorkspaceRequest::GetPrompt(session, call) => self.get_prompt(&session, &call, peer).await,
            WorkspaceRequest::Checkpoint(turn) => {
                let session = turn.session.clone();
                self.finish_anyway(&session, Scope::OwnTurns, peer, move |snapshots| {
                    FromTools::Checkpointed(snapshots.finish(&turn))
                })
                .await
            }
            WorkspaceRequest::Restore(order) => {
                let session = order.session.clone();
                let restore = move |snapshots: Snapshots| match snapshots.restore(&order) {
                    Ok(report) => FromTools::Report(report),
                    Err(error) => FromTools::Failed(format!(
                        "nothing was changed, since the present files could not be saved first ({error}); \
                         make room where skein keeps its data, and ask again"
                    )),
                };
                self.finish_anyway(&session, Scope::Everything, peer, restore).await
            }
            WorkspaceRequest::Diff(turns) => {
                self.read(&session_of(&turns), peer, move |snapshots| Ok(FromTools::Report(snapshots.diff(&turns))))
                    .await
            }
            WorkspaceRequest::CountLines(turns) => {
                let session = session_of(&turns);
                self.read(&session, peer, move |snapshots| Ok(FromTools::Lines(snapshots.count_lines(&turns)))).await
            }
            WorkspaceRequest::Patch(turns) => {
                self.read(&session_of(&turns), peer, move |snapshots| snapshots.patch(&turns).map(FromTools::Patch))
                    .await
            }
            WorkspaceRequest::Review(order) => Box::pin(self.review(order, peer)).await,
            WorkspaceRequest::ListSaved(session) => {
                self.read(&session.clone(), peer, move |snapshots| Ok(FromTools::Saved(snapshots.list_saved(&session))))
                    .await
            }
            WorkspaceRequest::Recover { session, number, folder } => {
                let owner = session.clone();
                let recover =
                    move |snapshots: Snapshots| snapshots.recover(&session, number, &folder).map(FromTools::Report);
                self.read(&owner, peer, recover).await
            }
            WorkspaceRequest::Worktree(session, order) => self.work_on_worktree(&session, order, peer).await,
        }
    }

    /// If the session server hangs up, a set-up or a check is ended, and git finishes the step that it is at.
    async fn work_on_worktree(
        &self,
        session: &SessionId,
        order: WorktreeOrder,
        peer: &mut Peer,
    ) -> Result<FromTools, WireError> {
        let work = self.work(session);
        let mut working = Box::pin(work.carry_out(order));
        match peer.attend(&work.requester.waiting, &mut working).await {
            Ok(Ok(answer)) => Ok(FromTools::Worktree(answer.into())),
            Ok(Err(error)) => Ok(FromTools::Failed(format!("{error:#}"))),
            Err(error) => {
                work.halt.raise(Reason::Cancelled);
                let _ = working.await;
                Err(error)
            }
        }
    }

    fn work(&self, session: &SessionId) -> Work<'_> {
        Work {
            home: self.home,
            grant: self.grant.clone(),
            commands: self.commands,
            requester: Requester::new(session, self.queues),
            halt: Halt::default(),
        }
    }

    async fn review(&self, order: ReviewOrder, peer: &mut Peer) -> Result<FromTools, WireError> {
        let ReviewOrder { session, turns, worktree } = order;
        let mut pending = None;
        if let Some(worktree) = worktree {
            let work = self.work(&session);
            match peer.attend(&work.requester.waiting, Box::pin(work.pending(*worktree))).await? {
                Ok(found) => pending = Some(found),
                Err(error) => return Ok(FromTools::Failed(format!("{error:#}"))),
            }
        }
        let write = move |snapshots: Snapshots| {
            Ok(match snapshots.review(&turns, pending) {
                Ok(review) => FromTools::Review(review.into()),
                Err(error) => FromTools::Failed(format!(
                    "the review could not be written ({error}); make room where skein keeps its data, or use `skein diff`"
                )),
            })
        };
        self.read(&session, peer, write).await
    }

    fn snapshots(&self) -> Snapshots {
        Snapshots::new(self.home, &self.grant, &Halt::default())
    }

    /// For work that is dropped if the session server hangs up before it has begun.
    async fn read(
        &self,
        session: &SessionId,
        peer: &mut Peer,
        work: impl FnOnce(Snapshots) -> io::Result<FromTools> + Send + 'static,
    ) -> Result<FromTools, WireError> {
        let requester = Requester::new(session, self.queues);
        let snapshots = self.snapshots();
        let reading = self.workspace.snapshot(&requester, Scope::OwnTurns, move || work(snapshots));
        let answer = peer.attend(&requester.waiting, reading).await?.map_err(|_| WireError::HungUp)?;
        Ok(answer.unwrap_or_else(|error| FromTools::Failed(error.to_string())))
    }

    /// For work that is done even if the session server hangs up, unless the directory has stopped answering.
    async fn finish_anyway(
        &self,
        session: &SessionId,
        scope: Scope,
        peer: &mut Peer,
        work: impl FnOnce(Snapshots) -> FromTools + Send + 'static,
    ) -> Result<FromTools, WireError> {
        let requester = Requester::new(session, self.queues);
        let snapshots = self.snapshots();
        let mut working = pin!(self.workspace.snapshot(&requester, scope, move || work(snapshots)));
        if let Ok(answer) = peer.attend(&requester.waiting, &mut working).await {
            return answer.map_err(|_| WireError::HungUp);
        }
        tokio::select! {
            _ = working => {}
            _ = directories::silence(self.directory()) => {}
        }
        Err(WireError::HungUp)
    }

    fn directory(&self) -> &Path {
        self.grant.profile.directory.as_ref()
    }

    async fn list_tools(&self, query: &McpQuery, peer: &mut Peer) -> Result<FromTools, WireError> {
        let requester = Requester::new(&query.session, self.queues);
        let listing = async {
            // A server that hangs as it starts would only keep a slot from others.
            requester.reach(self.directory()).await;
            mcp::list(&self.workspace, &self.grant, query, &requester.waiting).await
        };
        peer.attend(&requester.waiting, listing).await.map(FromTools::Listed)
    }

    async fn get_prompt(&self, owner: &SessionId, call: &PromptCall, peer: &mut Peer) -> Result<FromTools, WireError> {
        let Some(settings) = self.grant.loan.setup.servers.iter().find(|server| server.name == call.server) else {
            return Ok(FromTools::Failed("That server is no longer configured.".into()));
        };
        let requester = Requester::new(owner, self.queues);
        let fetching = async {
            requester.reach(self.directory()).await;
            let server = self.workspace.server(owner, &self.grant, settings, mcp::Start::IfNeeded).await;
            server.prompt(call, &requester.waiting).await
        };
        Ok(match peer.attend(&requester.waiting, fetching).await? {
            Ok(text) => FromTools::Prompt(text),
            Err(why) => FromTools::Failed(why.to_string()),
        })
    }
}

/// Whose share a request about these turns uses.
fn session_of(turns: &[TurnKey]) -> SessionId {
    turns.first().map_or(SessionId::from(""), |turn| turn.session.clone())
}
