//! `duemq cluster status`: each replica's role, epoch and lag.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use duemq_diagnosis::replicas::{ReplicaRole, ReplicaRow, replicas_in_etcd, replicas_seen_locally};
use duemq_host::config::Config;
use indicatif::HumanBytes;

use super::group_state::{own_replica_status, read_etcd};
use crate::options::GlobalOptions;
use crate::table::Column::{self, Left, Right};
use crate::table::{or_dash, yes_or_no};

const COLUMNS: [Column; 7] = [
    Left("BROKER"),
    Left("REPLICA"),
    Left("ROLE"),
    Right("EPOCH"),
    Left("IN SYNC"),
    Right("LAG"),
    Left("TROUBLE"),
];

/// Prints the replicas, and fails if a group has no leader at work, or if etcd does not respond.
pub fn run(options: &GlobalOptions, config: &Config) -> Result<()> {
    let seen_locally = || own_replica_status(config).map(|status| replicas_seen_locally(config, &status));
    let registry = read_etcd(config);
    let replicas = match &registry {
        Ok(Some(registry)) => {
            registry.groups().iter().flat_map(|(name, view)| replicas_in_etcd(name, view)).collect()
        }
        Ok(None) => seen_locally()?,
        Err(_) => seen_locally().unwrap_or_default(),
    };
    options.print_table(&replicas, &COLUMNS, cells)?;

    registry.context("this is only what this broker knows")?;
    ensure!(!replicas.is_empty(), "etcd knows no broker of the cluster {}", config.cluster_name);
    let led: BTreeSet<_> = replicas
        .iter()
        .filter(|replica| replica.role == ReplicaRole::Leader && replica.trouble.is_none())
        .map(|leader| &leader.broker)
        .collect();
    for replica in &replicas {
        ensure!(led.contains(&replica.broker), "{} has no leader at work", replica.broker);
    }
    Ok(())
}

fn cells(replica: &ReplicaRow) -> Vec<String> {
    vec![
        replica.broker.clone(),
        replica.address.clone(),
        replica.role.name().into(),
        replica.epoch.to_string(),
        yes_or_no(replica.in_sync),
        or_dash(replica.lag_bytes.map(HumanBytes)),
        replica.trouble.clone().unwrap_or_default(),
    ]
}
