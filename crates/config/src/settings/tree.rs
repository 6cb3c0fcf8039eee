//! The settings of the tree itself, with their defaults filled in.

use super::history::retention;
use crate::file::top::File;
use crate::file::tree::{Service, Worker};
use std::collections::BTreeMap;
use std::time::Duration;

/// Some fifty times what a worker uses: room for many full contexts at once, and still harmless to a laptop.
const WORKER_BYTES: u64 = 256 << 20;

/// No handler takes a tenth of this, even on a slow disk.
const WEDGE_TIMEOUT: Duration = Duration::from_secs(10);

/// On a large machine, a twentieth of its memory is more than the system needs to stay responsive.
const RESERVE_BYTES_MAX: u64 = 512 << 20;

/// A large model takes minutes to load.
const READY_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq)]
pub struct TreeSettings {
    pub session: WorkerLimits,
    pub renderer: WorkerLimits,
    pub tools: WorkerLimits,
    pub relay: WorkerLimits,
    pub summarizer: WorkerLimits,
    pub gateway: WorkerLimits,
    pub retention: proto::history::Retention,
    pub commands_bytes: u64,
    /// For workers, services and commands together.
    pub budget_bytes: u64,
    /// The machine is short when less than this is available.
    pub reserve_bytes: u64,
    pub services: BTreeMap<String, ServiceSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkerLimits {
    pub hard_bytes: u64,
    pub soft_bytes: u64,
    pub wedge_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceSettings {
    pub command: Vec<String>,
    pub directory: Option<String>,
    pub env: BTreeMap<String, String>,
    pub memory_bytes: u64,
    pub ready_url: Option<String>,
    pub ready_command: Option<Vec<String>>,
    pub ready_timeout: Duration,
}

impl TreeSettings {
    /// The settings that hold with no config file.
    pub fn defaults(machine_bytes: u64) -> Self {
        Self::new(&File::default(), machine_bytes)
    }

    pub(crate) fn new(file: &File, machine_bytes: u64) -> Self {
        // A quarter of the machine is left for everything else, and a third of our share for a local model.
        let budget_bytes = file.memory.budget.map_or(machine_bytes / 4 * 3, |size| size.0);
        let commands_bytes = file.commands.memory_limit.map_or(machine_bytes / 2, |size| size.0);
        let usual_reserve_bytes = (machine_bytes / 20).min(RESERVE_BYTES_MAX);
        let services = file.services.iter();
        Self {
            session: WorkerLimits::new(&file.workers.session),
            renderer: WorkerLimits::new(&file.workers.renderer),
            tools: WorkerLimits::new(&file.workers.tools),
            relay: WorkerLimits::new(&file.workers.relay),
            summarizer: WorkerLimits::new(&file.workers.summarizer),
            gateway: WorkerLimits::new(&file.workers.gateway),
            retention: retention(file),
            commands_bytes,
            budget_bytes,
            reserve_bytes: file.memory.reserve.map_or(usual_reserve_bytes, |size| size.0),
            services: services.map(|(name, it)| (name.clone(), ServiceSettings::new(it, budget_bytes))).collect(),
        }
    }
}

impl WorkerLimits {
    fn new(worker: &Worker) -> Self {
        let hard_bytes = worker.memory_limit.map_or(WORKER_BYTES, |size| size.0);
        Self {
            hard_bytes,
            soft_bytes: worker.soft_memory_limit.map_or(hard_bytes / 4 * 3, |size| size.0.min(hard_bytes)),
            wedge_timeout: worker.wedge_timeout.map_or(WEDGE_TIMEOUT, |span| span.0),
        }
    }
}

impl ServiceSettings {
    fn new(service: &Service, budget_bytes: u64) -> Self {
        Self {
            command: service.command.0.clone(),
            directory: service.directory.clone(),
            env: service.env.clone(),
            memory_bytes: service.memory_limit.map_or(budget_bytes, |size| size.0),
            ready_url: service.ready_url.clone().map(|address| address.0),
            ready_command: service.ready_command.clone().map(|line| line.0),
            ready_timeout: service.ready_timeout.map_or(READY_TIMEOUT, |span| span.0),
        }
    }
}
