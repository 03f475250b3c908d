//! What the deterministic crates need to know of this replica, from `broker.conf` and the host.

use std::net::SocketAddr;
use std::sync::Arc;

use duemq_core::replication::FollowerSettings;
use duemq_host::config::Config;
use duemq_host::storage::file_system;
use duemq_model::metrics::Metrics;
use duemq_node::replication::{OtherReplicas, ReplicaSettings, ReplicaSetup};
use duemq_store::Mender;

use super::network::ShipperClient;

/// `address` is the one that other replicas know this broker by.
pub fn replica_setup(config: &Config, address: SocketAddr, boot_id: u64, metrics: Metrics) -> ReplicaSetup {
    let replication = &config.replication;
    let settings = ReplicaSettings {
        address,
        route_address: Some(config.network.route_address()).filter(|route| *route != address.to_string()),
        ships: replication.ships,
        replica_of: replication.replica_of.clone(),
        is_grouped: replication.etcd.is_some(),
        followers: FollowerSettings {
            broker_name: config.broker_name.clone(),
            min_in_sync: replication.min_in_sync,
            may_start_alone: replication.may_start_alone,
            silence_timeout: replication.silence_timeout,
        },
        scrub: config.scrub,
    };
    let storage = file_system();
    let layout = config.store.clone();
    let network = Box::new(ShipperClient::new(config));
    let other_replicas = Arc::new(OtherReplicas::new(network, &settings, storage.clone(), layout.clone()));
    // A broker that no longer has replicas may still remember some.
    let mender = match settings.ships {
        true => Mender::new(other_replicas.clone(), metrics),
        false => Mender::alone(metrics),
    };
    ReplicaSetup { settings, storage, layout, boot_id, mender, other_replicas }
}
