//! The settings of the tree itself, with their defaults filled in.

use crate::file::{File, Worker};
use std::collections::BTreeMap;
use std::time::Duration;

/// Some fifty times what a worker uses: room for many full contexts at once, and still harmless to a laptop.
const WORKER_BYTES: u64 = 256 << 20;

/// No handler takes a tenth of this, even on a slow disk.
const WEDGE_TIMEOUT: Duration = Duration::from_secs(10);

/// A large model takes minutes to load.
const READY_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq)]
pub struct TreeSettings {
    pub session: WorkerLimits,
    pub renderer: WorkerLimits,
    pub tools: WorkerLimits,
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

impl From<Worker> for WorkerLimits {
    fn from(worker: Worker) -> Self {
        let hard_bytes = worker.memory_limit.map_or(WORKER_BYTES, |size| size.0);
        Self {
            hard_bytes,
            soft_bytes: worker.soft_memory_limit.map_or(hard_bytes / 4 * 3, |size| size.0.min(hard_bytes)),
            wedge_timeout: worker.wedge_timeout.map_or(WEDGE_TIMEOUT, |span| span.0),
        }
    }
}

impl TreeSettings {
    /// As with no config file.
    pub fn defaults(machine_bytes: u64) -> Self {
        Self::new(&File::default(), machine_bytes)
    }

    pub(crate) fn new(file: &File, machine_bytes: u64) -> Self {
        let worker =
            |pick: fn(&crate::file::Workers) -> Worker| file.workers.as_ref().map(pick).unwrap_or_default().into();
        let memory = file.memory.as_ref();
        // A quarter of the machine is left for everything else, and a third of our share for a local model.
        let budget_bytes = memory.and_then(|memory| memory.budget).map_or(machine_bytes / 4 * 3, |size| size.0);
        let commands = file.commands.as_ref().and_then(|commands| commands.memory_limit);
        let services = file.services.iter().map(|(name, service)| {
            let settings = ServiceSettings {
                command: service.command.0.clone(),
                directory: service.directory.clone(),
                env: service.env.clone(),
                memory_bytes: service.memory_limit.map_or(budget_bytes, |size| size.0),
                ready_url: service.ready_url.clone(),
                ready_command: service.ready_command.clone().map(|line| line.0),
                ready_timeout: service.ready_timeout.map_or(READY_TIMEOUT, |span| span.0),
            };
            (name.clone(), settings)
        });
        Self {
            session: worker(|workers| workers.session),
            renderer: worker(|workers| workers.renderer),
            tools: worker(|workers| workers.tools),
            summarizer: worker(|workers| workers.summarizer),
            gateway: worker(|workers| workers.gateway),
            retention: file.retention.unwrap_or_default().into(),
            commands_bytes: commands.map_or(machine_bytes / 2, |size| size.0),
            budget_bytes,
            reserve_bytes: memory
                .and_then(|memory| memory.reserve)
                .map_or((machine_bytes / 20).min(512 << 20), |size| size.0),
            services: services.collect(),
        }
    }
}
