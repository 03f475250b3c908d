//! What the leader's side of replication hears and says.

use std::collections::BTreeMap;
use std::sync::Arc;

use duemq_model::link::{FromShipper, Shipment};
use duemq_model::replication::{
    GroupView, Membership, Proposal, Replica, ReplicaGroup, ReplicaStatus, Routes,
};

/// An event for `Followers::receive`.
#[derive(Debug)]
pub enum ReplicationInput {
    ShipperConnected,
    ShipperGone,
    FromShipper(FromShipper),
    Election(ElectionNews),
}

/// What `Followers` wants done.
#[derive(Debug)]
pub enum ReplicationOutput {
    /// A message for the shipper.
    Ship(Shipment),
    /// The node writes this to the disk before it takes the next output. A failure ends ingest.
    SaveMembership(Membership),
    ToElector(ToElector),
    /// What the tools are shown. It comes only when it has changed.
    Status(ReplicaStatus),
}

/// What the elector has last seen in etcd.
#[derive(Clone, Debug, Default)]
pub struct ElectionNews {
    /// The cluster's groups, by `brokerName`.
    pub groups: Arc<BTreeMap<String, GroupView>>,
    /// Why the elector's last round failed, if it did.
    pub etcd_trouble: Option<String>,
}

/// What a leader wants in etcd. Each message replaces the last of its kind.
#[derive(Clone, Debug)]
pub enum ToElector {
    /// The change of the in-sync set that is wanted, if any.
    Propose(Option<Proposal>),
    Routes(Arc<Routes>),
    /// The leader's presence: its epoch, and why it refuses requests.
    Leading {
        epoch: u32,
        trouble: Option<String>,
    },
}

/// An election that this replica has won.
#[derive(Clone, Debug)]
pub struct WonElection {
    /// The group's record as the winner wrote it.
    pub record: ReplicaGroup,
    pub revision: i64,
    /// The leader whose place the winner has taken, if its lease has run out.
    pub replaced: Option<Replica>,
}
