//! The faults of replication that the simulator has found, each as a short script that needs no seed.

use duemq_model::metrics::Metrics;
use duemq_model::replication::{Presence, Registry, Replica};
use duemq_model::units::Monotonic;
use duemq_node::replication::{Candidacy, Elector, ElectorOutput};

use super::address_of;
use super::etcd::SimEtcd;
use crate::host::HostId;
use crate::scenario::{BROKER_NAME, CLUSTER_NAME};
use crate::time::MILLISECOND;

/// The epoch that a new ingest without a store wins within ten seconds, if it wins one.
fn epoch_won_without_a_store(etcd: &SimEtcd, id: u32) -> Option<u32> {
    let presence = Presence::of(Replica { address: address_of(HostId(0)), id });
    let presence = Presence { has_store: false, ..presence };
    let candidacy = Candidacy { presence, last_epoch: 0, may_found: true, forced_at: None };
    let registry = Registry::new(etcd.connect(None), CLUSTER_NAME);
    let mut elector = Elector::new(registry, BROKER_NAME.into(), Metrics::in_memory(), candidacy);
    (0..1000).find_map(|step| {
        let mut won = None;
        elector.step(Monotonic::default() + step * 10 * MILLISECOND, &mut |output| {
            if let ElectorOutput::Won(election) = output {
                won = Some(election.record.epoch);
            }
        });
        won
    })
}

#[test]
fn founder_that_ended_before_it_had_a_store_founds_the_group_again() {
    let etcd = SimEtcd::new(0);
    assert_eq!(epoch_won_without_a_store(&etcd, 7), Some(1));
    assert_eq!(epoch_won_without_a_store(&etcd, 7), Some(2));
    assert_eq!(epoch_won_without_a_store(&etcd, 8), None, "a new disk does not know what the old one had");
}
