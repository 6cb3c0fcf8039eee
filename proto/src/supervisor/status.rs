//! What `skein ps` shows. As JSON these are part of the contract, and are read across versions.

use crate::admin::Build;
use domain::{SessionId, Weigh};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TreeStatus {
    pub workers: Vec<WorkerStatus>,
    pub build: Build,
    pub memory_budget_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerStatus {
    pub name: String,
    pub role: String,
    pub pid: Option<u32>,
    pub state: String,
    pub uptime_seconds: u64,
    pub restarts: u32,
    pub last_exit: Option<String>,
    pub memory_bytes: u64,
    pub memory_limit_bytes: u64,
    pub heap_bytes: u64,
    /// The heap that no actor accounts for.
    pub unaccounted_bytes: u64,
    pub actors: Vec<ActorStatus>,
    pub gauges: Vec<GaugeStatus>,
    pub allocations: Vec<Allocation>,
    pub commands: Vec<CommandStatus>,
}

/// A process's answer to a probe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vitals {
    pub heap_bytes: u64,
    pub actors: Vec<ActorStatus>,
    pub gauges: Vec<GaugeStatus>,
    pub allocations: Vec<Allocation>,
    pub commands: Vec<CommandStatus>,
    /// The MCP servers that it runs.
    pub servers: Vec<WorkerStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActorStatus {
    pub name: String,
    pub session: Option<SessionId>,
    pub mailbox_depth: u64,
    pub mailbox_bytes: u64,
    pub mailbox_depth_cap: u64,
    pub mailbox_bytes_cap: u64,
    /// The live heap that the actor and its tasks allocated.
    pub retained_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GaugeStatus {
    pub name: String,
    pub used: u64,
    pub cap: u64,
    /// `bytes`, or what is counted.
    pub unit: String,
}

/// The live heap that one actor or subsystem allocated.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocation {
    pub owner: String,
    pub session: Option<SessionId>,
    pub bytes: u64,
}

/// A command of the model's, with all its descendants. Its text is left out, since it may hold a secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandStatus {
    pub session: Option<SessionId>,
    pub pid: u32,
    pub processes: u32,
    pub memory_bytes: u64,
    /// The shell has exited and left these behind.
    pub background: bool,
}

impl WorkerStatus {
    pub fn with_vitals(self, vitals: Vitals) -> Self {
        let Vitals { heap_bytes, actors, gauges, allocations, commands, .. } = vitals;
        let unaccounted_bytes = heap_bytes.saturating_sub(actors.iter().map(|actor| actor.retained_bytes).sum());
        Self { heap_bytes, unaccounted_bytes, actors, gauges, allocations, commands, ..self }
    }

    pub fn commands_bytes(&self) -> u64 {
        self.commands.iter().map(|command| command.memory_bytes).sum()
    }
}

impl TreeStatus {
    /// Workers, services and commands together.
    pub fn memory_bytes(&self) -> u64 {
        self.workers.iter().map(|worker| worker.memory_bytes + worker.commands_bytes()).sum()
    }
}

impl Weigh for Vitals {
    fn weight(&self) -> usize {
        /// A row and its name.
        const ROW: usize = 160;
        ROW * (self.actors.len() + self.gauges.len() + self.allocations.len() + self.commands.len())
    }
}
