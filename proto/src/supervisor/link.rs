//! Between the supervisor and a worker, on a connection that the worker inherits. It never carries transcript data.

use crate::front::{Attachment, Change, Changed, Leave};
use crate::status::Vitals;
use crate::{Coalesce, Lease};
use domain::{PromptId, SessionId, Weigh};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// The first frame on a link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Welcome {
    Session {
        /// How many orders follow that it must take before any client: an `Adopt` for each lease, and each `Incident`
        /// that it has missed. Together they would not fit one frame.
        backlog: usize,
        detached: bool,
        services_starting: bool,
        wedge_timeout: Duration,
        retention: crate::history::Retention,
    },
    Gateway(Box<crate::front::Serving>),
    /// For a role that is told what to do by its clients.
    Plain,
    Tools {
        limits: CommandLimits,
    },
    Renderer {
        attachment: Box<Attachment>,
    },
}

/// A process or an actor that served a session was replaced, and the session should record it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub session: SessionId,
    pub worker: String,
    pub reason: String,
    /// The session was the cause.
    pub blamed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandLimits {
    /// `commands.memory_limit`.
    pub limit_bytes: u64,
    /// What `memory.budget` leaves once workers and services are counted.
    pub budget_left_bytes: u64,
    /// `memory.reserve`: the machine is short when less than this is available.
    pub reserve_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// To be answered only after each of the worker's actors has.
    Probe,
    /// Past the soft limit: drop every cache.
    Shed,
    /// Exit at the next moment at which nothing would be thrown away.
    Retire,
    Stop,
    /// A lease from an earlier supervisor or session server.
    Adopt(Lease),
    /// The tree now stays up when it is idle.
    Detached,
    Incident(Incident),
    RestartActor(SessionId),
    /// Ends the MCP servers of this name. Each starts again when it is needed.
    EndServers(String),
    /// Whether a service is starting. One of them may be the model's server.
    ServicesStarting(bool),
    Limits(CommandLimits),
    Resized,
    /// The whole tree's memory, which the footer shows.
    TreeMemory(u64),
    Changed(Changed),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromWorker {
    Ready,
    Vitals(Vitals),
    /// The worker is about to exit, for this reason.
    Fatal(String),
    /// Whether any session is in memory, or any client is connected.
    Busy(bool),
    Hold(Lease),
    Release(SessionId, PromptId),
    /// Every process that has the journal open now has the wrong one.
    JournalDeleted,
    NeedTools,
    NeedRelay,
    ActorRestarted {
        session: SessionId,
        error: Option<String>,
    },
    Leave(Leave),
    Change(Change),
    /// The renderer keeps its draft in this file now.
    Showing {
        view: PathBuf,
    },
}

impl Weigh for ToWorker {
    fn weight(&self) -> usize {
        match self {
            // Its grant is shared with the sender's table of leases, which has a limit of its own.
            Self::Adopt(_) => 0,
            Self::Changed(changed) => changed.weight(),
            _ => 0,
        }
    }
}

impl Coalesce for ToWorker {
    fn absorb(&mut self, next: &Self) -> bool {
        let same = matches!((&*self, next), (Self::Resized, Self::Resized) | (Self::Limits(_), Self::Limits(_)));
        if same {
            self.clone_from(next);
        }
        same
    }
}

impl Weigh for FromWorker {
    fn weight(&self) -> usize {
        match self {
            Self::Vitals(vitals) => vitals.weight(),
            // Its grant is shared with the sender's table of leases, which has a limit of its own.
            Self::Hold(_) => 0,
            Self::Fatal(text) => text.len(),
            _ => 0,
        }
    }
}
