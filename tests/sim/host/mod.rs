//! A host with its disk, its clock and its processes, and the supervisor that restarts those.

mod driver;
mod environment;
mod ingest;
mod process;
#[cfg(test)]
mod regressions;
mod sessions;
mod workers;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::{Counter as Metric, Metrics};
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;
use duemq_store::{Layout, Mender, Store};
use fastrand::Rng;

pub use ingest::IngestEvent;
pub use process::{Death, ProcessEvent, ProcessId};
pub use workers::WorkerEvent;

use crate::clock::HostClock;
use crate::counters::Counter;
use crate::disk::{Disk, Trap};
use crate::faults::{Flaw, OldCopy, Remedy};
use crate::judge::Disturbance;
use crate::scenario::Scenario;
use crate::trace::trace;
use crate::world::{Event, World};
use ingest::Ingest;
use process::Process;
use workers::WorkerProcess;

/// The directory that exists on a new disk, and the store that ingest makes in it.
pub const HOME: &str = "/var";
const STORE: &str = "/var/duemq";
/// What sends have to leave free of a disk.
pub const MIN_FREE_BYTES: u64 = 1 << 20;

/// A place in [`World::hosts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub usize);

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "host{}", self.0)
    }
}

pub struct Host {
    pub is_on: bool,
    pub clock: HostClock,
    pub disk: Disk,
    pub layout: Layout,
    pub is_disk_full: bool,
    /// The trap that the next compaction runs into.
    pub compaction_trap: Option<Trap>,
    pub old_copy: Option<OldCopy>,
    /// The damage in the log that may not be mended yet.
    pub flaws: Vec<Flaw>,
    /// Whether any segment has ever been damaged.
    pub was_damaged: bool,
    /// Whether a segment has been removed, cut or replaced by an older one.
    pub has_lost_a_file: bool,
    /// That of the store when the host last led, by which the faults read a store that is damaged.
    secret: Option<StoreSecret>,
    /// Ingest's counter file, which outlives a crash of ingest and not one of the host.
    pub ingest_metrics: Metrics,
    /// That of the present ingest, which keeps it from following to leading.
    pub mender: Mender,
    worker_metrics: Metrics,
    /// Every role that the supervisor keeps running, also while it is between two starts.
    processes: BTreeMap<Role, Process>,
    ingest: Option<Box<Ingest>>,
    workers: BTreeMap<Role, WorkerProcess>,
}

impl Host {
    /// A host that is off, with an empty disk.
    pub fn new(scenario: &Scenario, rng: &mut Rng) -> Host {
        Host {
            is_on: false,
            clock: HostClock::new(scenario.has_time_service),
            disk: Disk::new(HOME, scenario.disk, rng.u64(..)),
            layout: Layout::new(STORE.into(), None),
            is_disk_full: false,
            compaction_trap: None,
            old_copy: None,
            flaws: Vec::new(),
            was_damaged: false,
            has_lost_a_file: false,
            secret: None,
            ingest_metrics: Metrics::in_memory(),
            mender: Mender::alone(Metrics::in_memory()),
            worker_metrics: Metrics::in_memory(),
            processes: BTreeMap::new(),
            ingest: None,
            workers: BTreeMap::new(),
        }
    }

    pub fn roles(&self) -> Vec<Role> {
        self.processes.keys().copied().collect()
    }

    pub fn is_leading(&self) -> bool {
        self.ingest.is_some()
    }

    /// How far the log is committed, if the host leads.
    pub fn committed(&self) -> Option<Position> {
        self.ingest.as_ref().map(|ingest| ingest.committed())
    }

    /// Whether the host leads, and has this lane paused.
    pub fn is_paused(&self, lane: Lane) -> bool {
        self.ingest.as_ref().is_some_and(|ingest| ingest.is_paused(lane))
    }

    /// The store on the disk, if there is one.
    pub fn store(&self) -> Option<Store> {
        let storage = self.disk.storage();
        let found = self.layout.inspect(&storage).ok().flatten();
        found.or_else(|| Some(Store { layout: self.layout.clone(), secret: self.secret?, storage }))
    }

    /// Whether the process is linked to ingest, or is ingest, and is not frozen.
    fn is_at_work(&self, role: Role) -> bool {
        let is_ready = match role {
            Role::Ingest => self.is_leading(),
            _ => self.workers.get(&role).is_some_and(WorkerProcess::is_linked),
        };
        is_ready && !self.is_frozen(role)
    }

    pub fn is_frozen(&self, role: Role) -> bool {
        self.processes.get(&role).is_some_and(Process::is_frozen)
    }
}

impl World {
    pub fn boot(&mut self, host: HostId) {
        trace!("{host} boots");
        let boot_id = self.new_id();
        let machine = &mut self.hosts[host.0];
        machine.is_on = true;
        machine.clock.reboot(self.now, boot_id);
        machine.ingest_metrics = Metrics::in_memory();
        for role in [Role::Ingest, Role::Dispatcher, Role::Delivery] {
            self.supervise(host, role);
        }
        if self.replicas.is_some() {
            self.supervise(host, Role::Shipper);
        }
        self.review_health();
    }

    /// Ends every process of the host at once, and boots it again after `downtime`.
    pub fn cut_power(&mut self, host: HostId, downtime: Duration) {
        if !self.hosts[host.0].is_on {
            return;
        }
        trace!("{host} loses power for {downtime:?}");
        self.counters.count(Counter::Crashes);
        self.counters.count(Counter::PowerCuts);
        self.counters.add(Counter::IngestCrashes, self.running_process(host, Role::Ingest).is_some().into());
        self.hosts[host.0].is_on = false;
        for role in self.hosts[host.0].roles() {
            self.dismiss(host, role);
        }
        self.hosts[host.0].disk.cut_power();
        self.judge.timeline.note_power_cut();
        self.review_flaws(host);
        self.schedule(self.now + downtime, Event::Remedy(Remedy::PowerOn(host)));
    }

    /// Takes what the host's processes have counted since the last call.
    pub fn collect_metrics(&mut self, host: HostId) {
        let Host { ingest_metrics, worker_metrics, .. } = &self.hosts[host.0];
        let take = |metrics: &Metrics, metric| {
            let count = metrics.get(metric);
            metrics.set(metric, 0);
            count
        };
        self.counters.add(Counter::AbsorbedResend, take(ingest_metrics, Metric::Resends));
        self.counters.add(Counter::Reclaim, take(ingest_metrics, Metric::ReclaimedBytes).min(1));
        self.judge
            .damage_counted(take(ingest_metrics, Metric::Damaged) + take(worker_metrics, Metric::Damaged));
    }

    /// An ingest that takes clients, if there is one.
    pub fn leader(&mut self) -> Option<ProcessId> {
        let leading: Vec<_> = self.host_ids().filter(|host| self.hosts[host.0].is_leading()).collect();
        let host = self.rng.choice(leading)?;
        self.running_process(host, Role::Ingest)
    }

    /// Tells the judge what may hold up releases now.
    pub fn review_health(&mut self) {
        let leader = self.hosts.iter().find(|host| host.is_leading());
        let is_healthy = leader.is_some_and(|host| {
            host.is_at_work(Role::Ingest) && host.is_at_work(Role::Dispatcher) && !host.is_disk_full
        });
        let is_disturbed = !is_healthy || !self.replicas_are_in_sync();
        self.judge.timeline.set_disturbed(Disturbance::Broker, is_disturbed);
        let Some(host) = leader else { return };
        for &role in host.processes.keys() {
            if let Role::Scheduler(lane) = role {
                self.judge.timeline.set_disturbed(Disturbance::Scheduler(lane), !host.is_at_work(role));
            }
        }
    }

    /// Runs a scheduler for each of `lanes`, and for no other.
    fn supervise_schedulers(&mut self, host: HostId, lanes: &[Lane]) {
        for role in self.hosts[host.0].roles() {
            if let Role::Scheduler(lane) = role
                && !lanes.contains(&lane)
            {
                self.dismiss(host, role);
                // If the lane has messages all the same, the broker is at fault.
                self.judge.timeline.set_disturbed(Disturbance::Scheduler(lane), false);
            }
        }
        for &lane in lanes {
            self.supervise(host, Role::Scheduler(lane));
        }
    }
}
