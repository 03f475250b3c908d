//! How a replica's mender reaches the shippers of the others. An answer comes at once, or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use duemq_model::link::Role;
use duemq_node::replication::ReplicaNetwork;
use duemq_store::{Excerpt, ExcerptRequest, Layout};

use super::address_of;
use crate::disk::Disk;
use crate::host::HostId;
use crate::world::World;

/// The hosts that the ingest which is at work can reach.
#[derive(Clone, Default)]
pub struct ReachableReplicas(Arc<Mutex<Vec<(HostId, Disk)>>>);

/// One ingest's way to them. All hosts have the same layout.
pub struct ShipperClient {
    pub reachable: ReachableReplicas,
    pub layout: Layout,
}

impl ReachableReplicas {
    fn hosts(&self) -> MutexGuard<'_, Vec<(HostId, Disk)>> {
        self.0.lock().expect("a panic ends the run")
    }
}

impl ReplicaNetwork for ShipperClient {
    fn ask(&self, replicas: &BTreeSet<String>, request: &ExcerptRequest) -> BTreeMap<String, Excerpt> {
        let answer = |(host, disk): &(HostId, Disk)| {
            let address = replicas.get(&address_of(*host).to_string())?.clone();
            match self.layout.inspect(&disk.storage()).ok()? {
                Some(store) => Some((address, request.answer(&store).ok()?)),
                None => Some((address, Excerpt::default())),
            }
        };
        self.reachable.hosts().iter().filter_map(answer).collect()
    }
}

impl World {
    /// Comes before each piece of work of the ingest on `host`.
    pub fn find_reachable_replicas(&self, host: HostId) {
        let Some(replicas) = &self.replicas else { return };
        let is_open = |from, to| replicas.network.next_opening(from, to, self.now) == self.now;
        let answers = |&other: &HostId| {
            self.running_process(other, Role::Shipper).is_some()
                && !self.hosts[other.0].is_frozen(Role::Shipper)
                && is_open(host, other)
                && is_open(other, host)
        };
        let mut reachable = replicas.reachable.hosts();
        reachable.clear();
        reachable
            .extend(self.host_ids().filter(answers).map(|other| (other, self.hosts[other.0].disk.clone())));
    }
}
