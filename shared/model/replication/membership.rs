//! What a replica remembers of itself.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::Replica;

/// The contents of `commitlog/membership`. The file is beside the log and in no backup, so it goes when the
/// log does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    /// A random number that tells this replica from earlier ones at the same address.
    pub id: u32,
    /// Whether the log is a copy that has never caught up.
    pub is_partial: bool,
    /// Whether this replica has followed another since it last led.
    pub has_followed: bool,
    /// How far this host's clock was ahead of the last leader's time, in microseconds.
    pub clock_lead: i64,
    /// Whether this replica has been in a group. If so it must not found the group again when etcd forgets
    /// it, as other replicas may have more.
    pub has_been_grouped: bool,
    /// The `replicaOf` that this standby had when it was promoted. It leads for as long as `replicaOf` says
    /// the same, and that broker has not come back to follow it.
    pub promoted_from: Option<String>,
    /// Whether this standby was promoted, and no other has caught up with it since.
    pub is_alone: bool,
}

impl Membership {
    /// The name under which the others know this replica.
    pub fn replica(&self, address: SocketAddr) -> Replica {
        Replica { address, id: self.id }
    }
}
