//! Brokers with replicas: the shells around the product's follower, fetcher, elector and shipper, and the
//! network and the etcd between them.

mod commits;
mod elector;
mod etcd;
mod excerpts;
mod faults;
mod follower;
mod network;
mod operator;
#[cfg(test)]
mod regressions;
mod scenario;
mod shipper;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use duemq_core::replication::FollowerSettings;
use duemq_model::link::Role;
use duemq_model::replication::EpochHistory;
use duemq_model::state::HoldCause;
use duemq_node::MaintenanceTask;
use duemq_node::replication::{
    FollowerCompaction, InitialRole, OtherReplicas, ReplicaSettings, ReplicaSetup,
};
use duemq_store::Mender;
use fastrand::Rng;

pub use scenario::{ReplicaScenario, is_replicated};

use crate::counters::Counter;
use crate::host::{HostId, ProcessId};
use crate::scenario::{BROKER_NAME, Scenario};
use crate::time::SimTime;
use crate::world::World;
use commits::CommitHistory;
use elector::ElectorThread;
use etcd::SimEtcd;
use excerpts::{ReachableReplicas, ShipperClient};
use follower::FollowerProcess;
use network::{ConnectionId, Network, ToFollower, ToLeader};
use operator::GroupOperator;
use scenario::Topology;
use shipper::ShipperProcess;

/// How far a follower can overstate its clock's lead, when faults hold up the messages that measure it.
const MAX_LEAD_ERROR: Duration = Duration::from_secs(30);

/// An event for a replica's ingest or shipper.
pub enum ReplicaEvent {
    FromLeader(ConnectionId, ToFollower),
    FromFollower(ConnectionId, ToLeader),
    /// The rest of a chunk has arrived, and the follower syncs it.
    FinishChunk(ConnectionId),
    /// The elector's wake-up that was set for this time.
    ElectorStep(SimTime),
    RunCompaction,
    RunMaintenance(MaintenanceTask),
}

/// What replication adds to the world.
pub struct Replicas {
    scenario: ReplicaScenario,
    /// In the order of `World::hosts`.
    hosts: Vec<ReplicaHost>,
    network: Network,
    reachable: ReachableReplicas,
    etcd: SimEtcd,
    operator: GroupOperator,
    commits: CommitHistory,
}

/// What replication adds to a host.
#[derive(Default)]
struct ReplicaHost {
    /// `replicaOf` in the host's `broker.conf`.
    replica_of: Option<HostId>,
    /// Ingest, while it follows.
    follower: Option<Box<FollowerProcess>>,
    /// It lasts as long as ingest's process, and so does `compaction`.
    elector: Option<Box<ElectorThread>>,
    compaction: Option<FollowerCompaction>,
    shipper: Option<Box<ShipperProcess>>,
}

impl Replicas {
    /// `None` for a single broker.
    pub fn new(scenario: &Scenario, rng: &mut Rng) -> Option<Replicas> {
        let scenario = scenario.replicas?;
        let etcd = SimEtcd::new(rng.u64(..));
        let mut hosts: Vec<_> = (0..scenario.hosts()).map(|_| ReplicaHost::default()).collect();
        if scenario.topology == Topology::Standby {
            hosts[1].replica_of = Some(HostId(0));
        }
        Some(Replicas {
            scenario,
            hosts,
            network: Network::default(),
            reachable: ReachableReplicas::default(),
            operator: GroupOperator::new(&etcd),
            etcd,
            commits: CommitHistory::default(),
        })
    }
}

/// The address that clients and other replicas know a host's broker by.
pub fn address_of(host: HostId) -> SocketAddr {
    SocketAddr::from(([10, 0, 0, 1 + host.0 as u8], 10911))
}

impl World {
    /// Starts ingest as the leader or as a follower, as its settings and its membership say.
    pub fn start_replica(&mut self, id: ProcessId) {
        let setup = self.replica_setup(id.host);
        self.hosts[id.host.0].mender = setup.mender.clone();
        let new_id = self.rng.u32(..);
        let role = self.as_process(id, || {
            setup.layout.create_directories(&*setup.storage)?;
            Ok(setup.initial_role(new_id)?)
        });
        match role {
            Ok(InitialRole::Leader(leadership)) => self.start_leader(id, leadership),
            Ok(InitialRole::Follower(membership)) => self.start_follower(id, setup, membership),
            Err(death) => self.end_process(id, death),
        }
    }

    /// A host's ingest has written its term, the last of `history`, and is about to take its first turn.
    pub fn note_term(&mut self, id: ProcessId, history: &EpochHistory) {
        let Some(replicas) = &mut self.replicas else { return };
        let term = *history.terms.last().expect("a broker with replicas keeps its terms");
        if replicas.commits.last_leader().is_some_and(|last| last != id.host) {
            self.counters.count(Counter::Failovers);
            // A new leader knows the last one's time only by a measurement, which errs on the late side.
            self.judge.allow_hold(HoldCause::Clock);
            self.judge.timeline.clock_lag += MAX_LEAD_ERROR;
            let committed = replicas.commits.committed();
            let mut followers = replicas.hosts.iter().filter_map(|host| host.follower.as_ref());
            let is_in_catch_up = followers.any(|follower| follower.progress().end < committed);
            self.counters.add(Counter::ElectionInCatchUp, is_in_catch_up.into());
        }
        replicas.commits.begin_term(id, term);
        self.finish_promotion(id.host);
    }

    pub fn handle_replica_event(&mut self, id: ProcessId, event: ReplicaEvent) {
        match event {
            ReplicaEvent::FromLeader(connection, message) => self.hear_leader(id, connection, message),
            ReplicaEvent::FromFollower(connection, message) => self.hear_follower(id, connection, message),
            ReplicaEvent::FinishChunk(connection) => self.finish_chunk(id, connection),
            ReplicaEvent::ElectorStep(time) => self.step_elector(id, time),
            ReplicaEvent::RunCompaction => self.run_follower_compaction(id),
            ReplicaEvent::RunMaintenance(task) => self.run_follower_maintenance(id, &task),
        }
    }

    /// Drops what replication keeps of a process that has ended.
    pub fn tear_down_replica(&mut self, id: ProcessId) {
        if self.replicas.is_none() {
            return;
        }
        match id.role {
            Role::Ingest => {
                self.tear_down_follower(id);
                self.replica_host(id.host).elector = None;
                self.replica_host(id.host).compaction = None;
            }
            Role::Shipper => self.tear_down_shipper(id),
            _ => {}
        }
    }

    /// Whether one replica leads and every other copies from it without lag, as has to be once faults stop.
    pub fn replicas_are_in_sync(&self) -> bool {
        let Some(replicas) = &self.replicas else { return true };
        let leaders = self.hosts.iter().filter(|host| host.is_leading()).count();
        let followers = replicas.hosts.iter().filter_map(|host| host.follower.as_ref());
        leaders == 1 && followers.filter(|follower| follower.is_in_sync()).count() == self.hosts.len() - 1
    }

    pub fn replica_setup(&mut self, host: HostId) -> ReplicaSetup {
        let scenario = self.replicas().scenario;
        let settings = ReplicaSettings {
            address: address_of(host),
            route_address: None,
            ships: true,
            replica_of: self.replica_host(host).replica_of.map(|leader| address_of(leader).to_string()),
            is_grouped: scenario.topology != Topology::Standby,
            followers: FollowerSettings {
                broker_name: BROKER_NAME.into(),
                min_in_sync: scenario.min_in_sync,
                may_start_alone: false,
                silence_timeout: scenario.silence_timeout,
            },
            scrub: self.scenario.settings.scrub,
        };
        let reachable = self.replicas().reachable.clone();
        let host = &self.hosts[host.0];
        let (storage, layout) = (host.disk.storage(), host.layout.clone());
        let network = Box::new(ShipperClient { reachable, layout: layout.clone() });
        let other_replicas =
            Arc::new(OtherReplicas::new(network, &settings, storage.clone(), layout.clone()));
        let mender = Mender::new(other_replicas.clone(), host.ingest_metrics.clone());
        ReplicaSetup { settings, storage, layout, mender, other_replicas, boot_id: host.clock.boot_id() }
    }

    fn replicas(&mut self) -> &mut Replicas {
        self.replicas.as_mut().expect("the broker has replicas")
    }

    fn replica_host(&mut self, host: HostId) -> &mut ReplicaHost {
        &mut self.replicas().hosts[host.0]
    }
}
