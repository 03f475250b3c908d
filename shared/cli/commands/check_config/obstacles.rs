//! The settings under which a broker starts, and then takes no send.

use std::path::Path;

use anyhow::Result;
use duemq_host::config::Config;
use duemq_host::storage::FileSystem;
use duemq_model::access::{Account, Perm};
use duemq_model::names::group_of;
use duemq_model::state::{PERM_WRITE, State};
use duemq_store::Disk;
use indicatif::HumanBytes;

/// A sentence on each thing that keeps a broker which is started alone from taking sends.
///
/// `state` is that of its store, if it has one already.
pub fn to_sends(config: &Config, state: Option<&State>) -> Result<Vec<String>> {
    let obstacles = [
        missing_replicas(config),
        closed_broker(config),
        no_topic(config, state),
        no_sending_account(config)?,
        full_disk(config),
    ];
    Ok(obstacles.into_iter().flatten().collect())
}

fn missing_replicas(Config { replication, .. }: &Config) -> Option<String> {
    if let Some(leader) = &replication.replica_of {
        return Some(format!(
            "replicaOf is set: unless it has been promoted, the broker is a standby, \
             and takes no send while {leader} is away"
        ));
    }
    let in_sync_min = if replication.may_start_alone { 1 } else { replication.min_in_sync };
    match (&replication.etcd, in_sync_min) {
        (None, 1) => None,
        (None, _) => Some(format!(
            "brokerRole is SYNC_MASTER: the broker takes no send until it has {}; \
             start duemq with replicaOf on another host, or remove brokerRole",
            if in_sync_min == 2 { "a standby" } else { "two standbys" }
        )),
        (Some(_), 1) => Some(
            "etcdEndpoints is set: the broker takes no send until etcd has given its group a leader".into(),
        ),
        (Some(_), _) => Some(format!(
            "minInSyncReplicas is {}: the broker takes no send until etcd has given its group a leader and \
             that many replicas are in sync",
            in_sync_min
        )),
    }
}

fn closed_broker(config: &Config) -> Option<String> {
    let perm = config.perm;
    (perm & PERM_WRITE == 0)
        .then(|| format!("brokerPermission is {perm}: the broker takes no send until it is 6"))
}

fn no_topic(config: &Config, state: Option<&State>) -> Option<String> {
    let mut topics = state.into_iter().flat_map(|state| state.topics.iter());
    if config.auto_create_topics || topics.any(|topic| group_of(&topic.config.name).is_none()) {
        return None;
    }
    let obstacle = "autoCreateTopicEnable is false and there is no topic: \
        the broker takes no send until `duemq topic create` makes one";
    Some(obstacle.into())
}

fn no_sending_account(config: &Config) -> Result<Option<String>> {
    let Some(rules) = config.security.read_rules()? else { return Ok(None) };
    if !rules.trusted.texts.is_empty() || rules.accounts.values().any(|account| may_send(account)) {
        return Ok(None);
    }
    Ok(Some("no account in the ACL file has PUB on any topic: the broker takes no send from a client".into()))
}

fn may_send(account: &Account) -> bool {
    let mut perms = account.topics.listed.values().chain([&account.topics.default]);
    account.may_do_anything() || perms.any(|&perm| perm == Perm::PUB || perm == Perm::BOTH)
}

fn full_disk(config: &Config) -> Option<String> {
    // Before the first start, the store's directories are yet to be made.
    let disk_of = |directory: &Path| {
        directory.ancestors().find_map(|existing| Disk::of(&FileSystem, existing, config.min_free_bytes).ok())
    };
    let mut disks = [config.store.root(), config.store.log()].into_iter().filter_map(disk_of);
    let full = disks.find(|disk| disk.free < disk.floor)?;
    let free = HumanBytes(full.free);
    let floor = HumanBytes(full.floor);
    Some(format!(
        "the store's disk has {free} free: the broker takes no send until it has more than {floor} \
         (diskMinFreeBytes)"
    ))
}
