//! What a seed decides about replicas.

use std::time::Duration;

use duemq_model::units::MIB;
use fastrand::Rng;

use crate::faults::Fault;
use crate::random::Random;
use crate::scenario::Workload;
use crate::time::{MILLISECOND, SECOND};

/// One seed in so many has replicas. Its run takes several times as long as that of a single broker.
const SEEDS_PER_REPLICATED: u64 = 8;

/// Whether the broker of this seed has replicas.
pub fn is_replicated(seed: u64) -> bool {
    seed % SEEDS_PER_REPLICATED == SEEDS_PER_REPLICATED - 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A `SYNC_MASTER` and its standby, which an operator promotes.
    Standby,
    GroupOfTwo,
    GroupOfThree,
}

#[derive(Clone, Copy, Debug)]
pub struct ReplicaScenario {
    pub topology: Topology,
    pub min_in_sync: usize,
    pub silence_timeout: Duration,
    pub chunk_size: u64,
    /// The longest that a message takes between two hosts, or a call to etcd, while nothing is wrong.
    pub network_latency: Duration,
    /// How far each host's clock may be wrong from the start.
    pub max_skew: Duration,
}

impl ReplicaScenario {
    pub fn choose(rng: &mut Rng) -> ReplicaScenario {
        let (topology, min_in_sync) = rng.pick(&[
            (Topology::Standby, 2),
            (Topology::GroupOfTwo, 1),
            (Topology::GroupOfTwo, 2),
            (Topology::GroupOfThree, 1),
            (Topology::GroupOfThree, 1),
            (Topology::GroupOfThree, 2),
            (Topology::GroupOfThree, 2),
        ]);
        ReplicaScenario {
            topology,
            min_in_sync,
            silence_timeout: rng.pick(&[1000, 1500, 3000]) * MILLISECOND,
            chunk_size: rng.pick(&[1, 1000, MIB]),
            network_latency: rng.span(MILLISECOND / 10, 30 * MILLISECOND),
            max_skew: rng.pick(&[0, 0, 20, 3000]) * MILLISECOND,
        }
    }

    pub fn hosts(&self) -> usize {
        if self.topology == Topology::GroupOfThree { 3 } else { 2 }
    }

    /// Leases are renewed all the time, so a run with replicas cannot skip over idle years. Its delays and
    /// gaps are short, and its bursts slow enough to span some elections.
    pub fn adapt_workload(workload: &mut Workload, rng: &mut Rng) {
        workload.horizon = rng.pick(&[3, 3, 10]) * SECOND;
        workload.pace = rng.span(100 * MILLISECOND, 2 * SECOND);
    }

    /// Adds the faults between hosts, of which about half are on, and always one that changes the leader.
    pub fn adapt_faults(faults: &mut Vec<(Fault, u32)>, rng: &mut Rng) {
        for &(fault, weight) in Fault::BETWEEN_HOSTS {
            if rng.percent(60) {
                faults.push((fault, weight * rng.u32(1..=3)));
            }
        }
        faults.push((rng.pick(&[Fault::LeaderLoss, Fault::Handover]), 100));
    }
}
