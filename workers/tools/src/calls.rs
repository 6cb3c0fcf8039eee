//! The root actor, which knows every call of this incarnation and every workspace.

mod connections;
mod diagnose;
mod feed;
mod grants;
mod hooks;
mod input;
mod inspect;
mod jobs;
mod peer;
mod reconcile;
mod recorded;
mod requests;
mod run;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use input::Input;

use crate::builtin::Context as CallContext;
use crate::error::ToolError;
use crate::exec::{COMMANDS_MAX, Commands, JOBS_MAX};
use crate::mcp::SERVERS_MAX;
use crate::queues::{FETCHES_MAX, Queues, Requester, SESSIONS_MAX};
use crate::workspace::{WORKSPACES_MAX, Workspaces};
use domain::{Incarnation, SessionId};
use feed::Feed;
use grants::Grants;
use host::Home;
use input::{Greeting, Status};
use mailbox::{Actor, ActorId, Address, Context, Limits, Listener, Share, Spec};
use proto::hooks::Hooking;
use proto::link::CommandLimits;
use proto::tools::{CallKey, CallOrder, ToolControl, ToolResult};
use reconcile::Holdings;
use std::sync::Arc;
use std::time::{Duration, Instant};
use table::{Admission, CallTable, RUNNING_MAX};
use tokio::sync::oneshot;

const LIMITS: Limits = Limits { count: 64, bytes: 2 * mailbox::FRAME_BYTES_MAX as u32 };

/// Every call that the table can hold has a connection, and so has a request from each client of the session server.
/// With fewer, a session could be kept from joining a call that is running.
const CONNECTIONS_MAX: usize = RUNNING_MAX + 512;

/// A connection takes one descriptor, a fetch one more, a command or a job five and an MCP server six.
const DESCRIPTORS_MAX: u64 = host::process::DESCRIPTORS_MAX;
const _: () = assert!(
    CONNECTIONS_MAX + FETCHES_MAX + 5 * (COMMANDS_MAX + JOBS_MAX) + 6 * SERVERS_MAX + crate::network::DESCRIPTORS_MAX
        < DESCRIPTORS_MAX as usize
);

// Even if each of these is in a directory of its own, a new call finds room for its workspace.
const _: () = assert!(SESSIONS_MAX + JOBS_MAX + SERVERS_MAX < WORKSPACES_MAX);

/// The process exits after this long with nothing to do. Starting again takes milliseconds, so this only spares a turn
/// doing so for each call.
const IDLE_TIME: Duration = Duration::from_secs(15);
const TIDY_EVERY: Duration = Duration::from_secs(3);

struct Calls {
    home: Home,
    incarnation: Incarnation,
    table: CallTable,
    grants: Grants,
    workspaces: Workspaces,
    commands: Commands,
    queues: Arc<Queues>,
    /// Each open connection holds a clone.
    connected: Arc<()>,
    last_used: Instant,
    is_retiring: bool,
}

type Cx = Context<Input>;

/// Starts the actor. The future ends when it does, with true if it stopped of its own accord.
pub(crate) fn start(
    listener: Listener,
    home: Home,
    limits: CommandLimits,
) -> (Address<Input>, impl Future<Output = bool>) {
    mailbox::start(Spec { name: "calls", session: None, limits: LIMITS }, move |cx| {
        let queues = Arc::new(Queues::new());
        let serve = {
            let calls = cx.address();
            let home = home.clone();
            let queues = queues.clone();
            move |connection| connections::serve(connection, calls.clone(), home.clone(), queues.clone())
        };
        cx.spawn(listener.admitting(CONNECTIONS_MAX).serve(serve)).detach();
        let commands = Commands::new(limits);
        cx.spawn(commands.clone().watch_memory()).detach();
        cx.spawn(reconcile::run(home.clone(), cx.address(), commands.jobs().clone())).detach();
        cx.after(TIDY_EVERY, Input::Tidy).detach();
        Calls {
            incarnation: Incarnation(host::new_id("tools")),
            table: CallTable::new(),
            grants: Grants::default(),
            workspaces: Workspaces::new(home.clone()),
            commands,
            queues,
            connected: Arc::default(),
            last_used: Instant::now(),
            is_retiring: false,
            home,
        }
    })
}

impl Calls {
    /// Starts the call, unless it is known already.
    fn admit(&mut self, order: CallOrder, cx: &mut Cx) -> Feed {
        let CallOrder { key, name, input, grant, turn, approver, hooking } = order;
        let feed = Feed::new(Requester::new(&turn.session, &self.queues));
        let halt = match self.table.admit(&key, input.len(), &feed, Instant::now()) {
            Admission::New(halt) => halt,
            Admission::Known(feed) => return feed,
        };
        host::fault::point("tools.before_run");
        let Some(workspace) = self.workspaces.enter(&grant.profile.directory, cx) else {
            let why = format!("{WORKSPACES_MAX} other directories are in use; try again later");
            self.finish(&key, ToolError::not_run(why).into(), None, cx);
            return feed;
        };
        let context = Arc::new(CallContext {
            home: self.home.clone(),
            session: key.session.clone(),
            turn,
            grant: self.grants.share(&key.session, grant),
            approver,
            workspace,
            commands: self.commands.clone(),
            halt,
            progress: feed.progress(),
            questions: feed.questions.clone(),
            requester: feed.requester.clone(),
            image_room: Default::default(),
            walls: Default::default(),
        });
        let calls = cx.address();
        cx.spawn(async move {
            let result = match hooking {
                Hooking::Ruled(_) => run::run(name, input, &context).await,
                Hooking::Run(order) => Box::pin(hooks::run(*order, name, input, &context)).await,
            };
            let result = result.unwrap_or_else(ToolResult::from);
            let room = context.take_image_room();
            drop(context);
            let _ = calls.send(Input::Finished(key, result, room)).await;
        })
        .detach();
        feed
    }

    fn finish(&mut self, key: &CallKey, result: ToolResult, room: Option<Share>, cx: &mut Cx) {
        host::fault::point("tools.before_result");
        let hold = |room| async move {
            tokio::time::sleep(peer::COLLECT_TIME).await;
            drop(room);
        };
        self.table.finish(key, result, room.map(|room| cx.spawn(hold(room))), Instant::now());
    }

    fn release(&mut self, session: &SessionId, cx: &mut Cx) {
        self.table.cancel(|key| key.session == *session);
        for workspace in self.workspaces.all() {
            let session = session.clone();
            cx.spawn(async move { workspace.release(session).await }).detach();
        }
    }

    fn end_servers(&self, name: &str, cx: &mut Cx) {
        for workspace in self.workspaces.all() {
            let name = name.to_owned();
            cx.spawn(async move { workspace.end_servers(name).await }).detach();
        }
    }

    fn report_status(&self, reply: oneshot::Sender<Status>, cx: &mut Cx) {
        let commands = self.commands.status();
        let workspaces = self.workspaces.all();
        cx.spawn(async move {
            let mut servers = Vec::new();
            for workspace in workspaces {
                servers.extend(workspace.server_status().await);
            }
            let _ = reply.send((commands, servers));
        })
        .detach();
    }

    fn tidy(&mut self, cx: &mut Cx) {
        self.table.abandon_unclaimed(Instant::now());
        self.grants.tidy();
        self.workspaces.stop_idle();
        let has_connections = Arc::strong_count(&self.connected) > 1;
        let is_idle = self.table.is_empty() && self.workspaces.are_idle() && !has_connections;
        if is_idle && (self.is_retiring || self.last_used.elapsed() >= IDLE_TIME) {
            cx.stop();
        }
        host::heap::trim();
        cx.after(TIDY_EVERY, Input::Tidy).detach();
    }
}

impl Actor for Calls {
    type Message = Input;

    fn handle(&mut self, input: Input, cx: &mut Cx) {
        host::fault::point("tools.handle");
        match input {
            Input::Connect(reply) => {
                let greeting = Greeting {
                    incarnation: self.incarnation.clone(),
                    commands: self.commands.clone(),
                    _connected: self.connected.clone(),
                };
                let _ = reply.send(greeting);
            }
            Input::Run(order, reply) => {
                let _ = reply.send(self.admit(*order, cx));
            }
            Input::Finished(key, result, room) => self.finish(&key, result, room, cx),
            Input::Ack(key) => {
                self.last_used = Instant::now();
                self.table.acknowledge(&key);
            }
            Input::Control(ToolControl::Cancel(cancelled)) => self.table.cancel(|key| *key == cancelled),
            Input::Control(ToolControl::Answer { key, detail, answer }) => self.table.answer(&key, &detail, answer),
            Input::Holdings(reply) => {
                let _ = reply.send(Holdings { callers: self.table.callers(), workspaces: self.workspaces.all() });
            }
            Input::Release(session) => self.release(&session, cx),
            Input::Enter(directory, reply) => {
                let _ = reply.send(self.workspaces.enter(&directory, cx));
            }
            Input::Limits(limits) => self.commands.set_limits(limits),
            Input::Status(reply) => self.report_status(reply, cx),
            Input::EndServers(name) => self.end_servers(&name, cx),
            Input::Retire => self.is_retiring = true,
            Input::Tidy => self.tidy(cx),
        }
        self.table.update_gauges();
    }

    fn child_ended(&mut self, _workspace: ActorId, panic: Option<String>, _cx: &mut Cx) {
        // Its calls hold its locks and expect its servers, so the whole process is replaced, as after any other bug.
        if let Some(panic) = panic {
            panic!("a workspace panicked: {panic}");
        }
    }
}
