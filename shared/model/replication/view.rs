//! What replicas publish about themselves in etcd.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Replica, ReplicaGroup};

/// The part of a route that tells a topic's queues on one broker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueData {
    pub broker_name: String,
    pub perm: u8,
    pub read_queue_nums: u16,
    #[serde(default)]
    pub topic_sys_flag: i32,
    pub write_queue_nums: u16,
}

/// A group's queues, by topic.
pub type Routes = BTreeMap<String, QueueData>;

/// What a replica shows of itself. It stays in etcd for as long as that replica renews its lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    pub member: Replica,
    /// Whether the replica has a log.
    pub has_store: bool,
    /// The epoch in which the replica leads, if it does.
    pub leads: Option<u32>,
    /// The bytes of the committed log that the replica lacks.
    pub lag_bytes: u64,
    /// Why a leader refuses requests, or that a follower does not copy.
    pub trouble: Option<String>,
}

/// What etcd shows of one group.
#[derive(Clone, Debug, Default)]
pub struct GroupView {
    /// The group's record, with its revision.
    pub group: Option<(ReplicaGroup, i64)>,
    /// The replicas that are alive, by address.
    pub present: BTreeMap<SocketAddr, Presence>,
    pub routes: Arc<Routes>,
}

impl GroupView {
    /// `None` if the replica is not alive, or another has its address now.
    pub fn presence(&self, replica: &Replica) -> Option<&Presence> {
        self.present.get(&replica.address).filter(|presence| presence.member == *replica)
    }

    /// The record's leader, if that still has its lease.
    pub fn live_leader(&self) -> Option<Replica> {
        self.group.as_ref().map(|(group, _)| group.leader).filter(|leader| self.presence(leader).is_some())
    }
}
