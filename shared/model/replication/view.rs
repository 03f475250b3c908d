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

/// By topic.
pub type Routes = BTreeMap<String, QueueData>;

/// It lasts for as long as its member renews its lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    pub member: Replica,
    pub has_store: bool,
    /// The epoch in which it leads.
    pub leads: Option<u32>,
    pub lag_bytes: u64,
    pub trouble: Option<String>,
}

/// What is known of one group.
#[derive(Clone, Default)]
pub struct GroupView {
    /// With its revision.
    pub group: Option<(ReplicaGroup, i64)>,
    pub present: BTreeMap<SocketAddr, Presence>,
    pub routes: Arc<Routes>,
}

impl GroupView {
    pub fn presence(&self, member: &Replica) -> Option<&Presence> {
        self.present.get(&member.address).filter(|presence| presence.member == *member)
    }

    pub fn live_leader(&self) -> Option<Replica> {
        self.group.as_ref().map(|(group, _)| group.leader).filter(|leader| self.presence(leader).is_some())
    }
}
