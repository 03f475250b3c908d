//! What a replica remembers of itself.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Replica, ReplicaSet};
use crate::appended::or_default;

/// The contents of `commitlog/membership`. The file is beside the log and in no backup, so it goes when the
/// log does. The order of the fields is the format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    /// A random number that tells this replica from earlier ones at the same address.
    pub id: u32,
    /// Whether the log is a copy that has never caught up.
    pub is_partial: bool,
    /// Whether this replica has followed another since it last led.
    pub has_followed: bool,
    /// The most that this host's clock can have been ahead of the last leader's time, in microseconds.
    pub clock_lead: i64,
    /// Whether this replica has been in a group. If so it must not found the group again when etcd forgets
    /// it, as other replicas may have more.
    pub has_been_grouped: bool,
    /// The `replicaOf` that this standby had when it was promoted. It leads for as long as `replicaOf` says
    /// the same, and that broker has not come back to follow it.
    pub promoted_from: Option<String>,
    /// Whether this standby was promoted, and no other has caught up with it since.
    pub is_alone: bool,
    /// In a group, the in-sync set as this replica last knew it while it led or copied. Without etcd, the
    /// standbys that this replica has had as a leader.
    #[serde(deserialize_with = "or_default")]
    pub peers: ReplicaSet,
    /// Whether the group has had a second member since it was founded, or shrunk on purpose.
    #[serde(deserialize_with = "or_default")]
    pub has_had_peer: bool,
    /// Whether an operator has told this replica to lead without etcd, although it may lack commits.
    /// The start of its term turns that into a hold.
    #[serde(deserialize_with = "or_default")]
    pub may_lack_commits: bool,
    /// Whether this replica was elected, found that it could not replay its log whole, and made way.
    #[serde(deserialize_with = "or_default")]
    pub has_failed_replay: bool,
}

impl Membership {
    /// Whether this replica may write its group's first record to etcd: it has never had to do with another.
    pub fn may_found(&self) -> bool {
        !(self.has_been_grouped || self.has_followed || self.is_partial)
    }

    /// The name under which the others know this replica.
    pub fn replica(&self, address: SocketAddr) -> Replica {
        Replica { address, id: self.id }
    }
}
