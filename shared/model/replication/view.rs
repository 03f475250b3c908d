//! What replicas publish about themselves in etcd.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Ballot, Replica, ReplicaGroup};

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
    /// Whether the replica casts ballots. Release 0.1.0 does not.
    #[serde(default)]
    pub votes: bool,
    #[serde(default)]
    pub ballot: Option<Ballot>,
    /// The host and the port that clients are given, if that is not the member's address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route_address: Option<String>,
}

impl Presence {
    /// A follower that has a log, lacks nothing and has not voted.
    pub fn of(member: Replica) -> Presence {
        Presence {
            member,
            has_store: true,
            leads: None,
            lag_bytes: 0,
            trouble: None,
            votes: true,
            ballot: None,
            route_address: None,
        }
    }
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
    pub fn record(&self) -> Option<&ReplicaGroup> {
        self.group.as_ref().map(|(record, _)| record)
    }

    /// The revision of the record, or 0 if there is none.
    pub fn revision(&self) -> i64 {
        self.group.as_ref().map_or(0, |(_, revision)| *revision)
    }

    /// Whether the group needs a leader, as the follower at `own` sees it, which knows
    /// of epochs up to `max_epoch`.
    pub fn needs_election(&self, own: SocketAddr, max_epoch: u32) -> bool {
        match self.record().filter(|record| record.epoch >= max_epoch) {
            Some(record) => record.leader.address == own || self.live_leader().is_none(),
            None => !self.present.values().any(|presence| presence.leads >= Some(max_epoch)),
        }
    }

    /// `None` if the replica is not alive, or another has its address now.
    pub fn presence(&self, replica: &Replica) -> Option<&Presence> {
        self.present.get(&replica.address).filter(|presence| presence.member == *replica)
    }

    /// The record's leader, if that still has its lease and has not started again as a follower.
    pub fn live_leader(&self) -> Option<Replica> {
        let record = self.record()?;
        // The ballot that a leader was elected with knows only earlier epochs.
        let ballot = self.presence(&record.leader)?.ballot.as_ref();
        ballot.is_none_or(|ballot| ballot.max_epoch < record.epoch).then_some(record.leader)
    }
}
