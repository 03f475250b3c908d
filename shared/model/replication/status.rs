//! What ingest tells the tools about its place among its replicas.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplicaStatus {
    pub is_leader: bool,
    pub epoch: u32,
    pub leader: Option<String>,
    /// It has caught up at least once, so its log makes sense by itself.
    pub is_whole: bool,
    /// Commits wait for it. A standby without etcd does not know that, and says whether it lacks nothing.
    pub is_in_sync: bool,
    /// What it lacks of the committed log.
    pub lag_bytes: u64,
    pub followers: Vec<FollowerStatus>,
    /// Why a leader refuses requests, or a follower does not copy.
    pub trouble: Option<String>,
    pub etcd_trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowerStatus {
    pub address: SocketAddr,
    pub is_connected: bool,
    pub is_in_sync: bool,
    pub lag_bytes: u64,
}
