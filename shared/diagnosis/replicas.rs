//! The replicas of a group, as one of them or etcd sees them.

use duemq_host::config::Config;
use duemq_model::replication::{GroupView, ReplicaStatus};
use serde::Serialize;

/// What a replica is doing. The names are part of `--json`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplicaRole {
    Leader,
    Follower,
    /// The replica belongs to the group, and is not heard from.
    Absent,
}

impl ReplicaRole {
    /// The role as `--json` spells it.
    pub fn name(self) -> &'static str {
        match self {
            ReplicaRole::Leader => "leader",
            ReplicaRole::Follower => "follower",
            ReplicaRole::Absent => "absent",
        }
    }
}

/// A replica as `duemq cluster status` and the console show it.
#[derive(Serialize)]
pub struct ReplicaRow {
    /// The `brokerName` that the replicas of a group share.
    pub broker: String,
    pub address: String,
    pub role: ReplicaRole,
    pub epoch: u32,
    pub in_sync: bool,
    /// How much of the committed log the replica lacks. Unknown for one that is absent.
    pub lag_bytes: Option<u64>,
    /// What keeps the replica from leading or copying.
    pub trouble: Option<String>,
}

impl ReplicaRow {
    fn absent(broker: &str, epoch: u32, address: String) -> ReplicaRow {
        ReplicaRow {
            broker: broker.into(),
            address,
            role: ReplicaRole::Absent,
            epoch,
            in_sync: false,
            lag_bytes: None,
            trouble: None,
        }
    }
}

/// The group as the broker on this host sees it: its leader, itself, and its followers.
pub fn replicas_seen_locally(config: &Config, status: &ReplicaStatus) -> Vec<ReplicaRow> {
    let absent = |address| ReplicaRow::absent(&config.broker_name, status.epoch, address);
    let mut rows = Vec::new();
    if let Some(leader) = status.leader.clone().filter(|_| !status.is_leader) {
        rows.push(match status.trouble {
            None => {
                ReplicaRow { role: ReplicaRole::Leader, in_sync: true, lag_bytes: Some(0), ..absent(leader) }
            }
            Some(_) => absent(leader),
        });
    }
    let own_address = config.network.advertised().unwrap_or(config.network.local());
    rows.push(ReplicaRow {
        role: if status.is_leader { ReplicaRole::Leader } else { ReplicaRole::Follower },
        in_sync: status.is_in_sync,
        lag_bytes: Some(status.lag_bytes),
        trouble: status.trouble.clone(),
        ..absent(own_address.to_string())
    });
    rows.extend(status.followers.iter().map(|follower| ReplicaRow {
        role: if follower.is_connected { ReplicaRole::Follower } else { ReplicaRole::Absent },
        in_sync: follower.is_in_sync,
        lag_bytes: follower.is_connected.then_some(follower.lag_bytes),
        ..absent(follower.address.to_string())
    }));
    rows
}

/// The group of `broker` as etcd has it: the replicas that are present, then the absent ones in sync.
pub fn replicas_in_etcd(broker: &str, view: &GroupView) -> Vec<ReplicaRow> {
    let group = view.group.as_ref().map(|(group, _)| group);
    let epoch = group.map_or(0, |group| group.epoch);
    let present = view.present.values().map(|presence| ReplicaRow {
        broker: broker.into(),
        address: presence.member.address.to_string(),
        role: if presence.leads == Some(epoch) { ReplicaRole::Leader } else { ReplicaRole::Follower },
        epoch,
        in_sync: group.is_some_and(|group| group.in_sync.contains(&presence.member)),
        lag_bytes: Some(presence.lag_bytes),
        trouble: presence.trouble.clone(),
    });
    let absent =
        group.iter().flat_map(|group| &group.in_sync).filter(|replica| view.presence(replica).is_none()).map(
            |replica| ReplicaRow {
                in_sync: true,
                ..ReplicaRow::absent(broker, epoch, replica.address.to_string())
            },
        );
    present.chain(absent).collect()
}
