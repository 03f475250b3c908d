//! What ingest tells the tools about its place among its replicas.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::appended::or_default;

/// How one replica stands, by its own account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplicaStatus {
    pub is_leader: bool,
    pub epoch: u32,
    /// The leader's host and `listenPort`, if one is known.
    pub leader: Option<String>,
    /// Whether the replica has caught up at least once, so that its log makes sense by itself.
    pub is_whole: bool,
    /// Whether commits wait for the replica. A standby without etcd does not know that, and says whether it
    /// lacks nothing.
    pub is_in_sync: bool,
    /// The bytes of the committed log that the replica lacks.
    pub lag_bytes: u64,
    /// A leader's followers.
    pub followers: Vec<FollowerStatus>,
    /// Why a leader refuses requests, or a follower does not copy.
    pub trouble: Option<String>,
    /// Why the replica cannot work with etcd.
    pub etcd_trouble: Option<String>,
    /// Whether a standby knows that it has all that its leader has committed.
    #[serde(default, deserialize_with = "or_default")]
    pub has_every_commit: bool,
}

/// How a follower stands, by its leader's account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowerStatus {
    pub address: SocketAddr,
    /// Whether the follower has made progress within `haMaxTimeSlaveNotCatchup`.
    pub is_connected: bool,
    pub is_in_sync: bool,
    /// The bytes of the committed log that the follower lacks.
    pub lag_bytes: u64,
}
