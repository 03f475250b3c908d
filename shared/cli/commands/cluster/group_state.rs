//! Reading who leads: from this broker's runtime directory, or from etcd.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_admin::local::replica_status;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_host::replication::open_registry;
use duemq_model::replication::{Registry, ReplicaStatus};

/// How long a command waits for a new leader to be at work.
pub const NEW_LEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// How often it looks meanwhile.
pub const NEW_LEADER_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// This broker's place among its replicas. Having none, or not running, is an error.
pub fn own_replica_status(config: &Config) -> Result<ReplicaStatus> {
    ensure!(
        config.replication.ships,
        "this broker has no replicas: its settings have none of brokerRole, replicaOf and etcdEndpoints"
    );
    replica_status(&Runtime::of_store(&config.store))
        .context("the broker is not running, or this user may not see it")
}

/// Reads the cluster's groups from the first etcd server that responds. `None` if the broker uses no etcd.
pub fn read_etcd(config: &Config) -> Result<Option<Registry>> {
    let Some(etcd) = &config.replication.etcd else { return Ok(None) };
    let mut registry = open_registry(etcd, &config.cluster_name)?;
    // After each failure, the registry turns to the next server.
    let mut servers_left = etcd.endpoints.len();
    loop {
        servers_left -= 1;
        match registry.refresh() {
            Ok(_) => return Ok(Some(registry)),
            Err(error) if servers_left == 0 => return Err(error.into()),
            Err(_) => {}
        }
    }
}
